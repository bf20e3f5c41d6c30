{% if "band" in needs or "ragged" in needs %}

// `keeps(row, column)` chooses between `hidden` and the elements of `kept`, which repeat.
template <class T, class Keeps> std::vector<T> Mask(size_t count, size_t columns, Keeps keeps, T hidden, std::vector<T> kept) {
  std::vector<T> values;
  for (size_t i = 0; i < count; i++) values.push_back(keeps(i / columns, i % columns) ? kept[i % kept.size()] : hidden);
  return values;
}
{% endif %}
{% if "band" in needs %}

auto Band(int64_t rows, int64_t before, int64_t after) {
  return [=](int64_t row, int64_t column) { return row % rows - column <= before && column - row % rows <= after; };
}
{% endif %}
{% if "ragged" in needs %}

// Each row keeps from `least` to `most` leading columns, but `empty` percent of the rows keep none.
auto Ragged(uint64_t least, uint64_t most, uint64_t empty, uint64_t seed) {
  return [=](uint64_t row, uint64_t column) {
    return SplitMix(~seed, row % 251 * 2) % 100 >= empty && column < least + SplitMix(~seed, row % 251 * 2 + 1) % (most - least + 1);
  };
}
{% endif %}
{% if "ids" in needs %}

// A permutation of [0, count).
uint64_t Shuffled(uint64_t x, uint64_t count, uint64_t key) {
  int bits = 4;
  while (bits < 64 && (count - 1) >> bits) bits++;
  do {
    for (int round = 0; round < 3; round++) {
      x = (x * (SplitMix(key, round) | 1) + (SplitMix(key, round) >> 32)) & ~0ull >> (64 - bits);
      x ^= x >> bits / 2;
    }
  } while (x >= count);
  return x;
}

// Ids in [low, low + span) that differ within each `group` of elements. The first group has both bounds.
auto Ids(int64_t low, uint64_t span, uint64_t group, uint64_t seed) {
  return [=](uint64_t i) -> int64_t {
    uint64_t key = SplitMix(seed, i / group % 251);
    if (i >= group || group < 2 || group >= span) return low + Shuffled(i % group % span, span, key);
    uint64_t place = Shuffled(i, group, key);
    return low + (place < 2 ? place * (span - 1) : 1 + Shuffled(place - 2, span - 2, ~key));
  };
}
{% endif %}
{% if "partition" in needs %}

// `total` is halved until one part is left. About `empty` percent of the parts are as small as they may be.
enum Form { kCounts, kEnds, kOffsets };
auto Partition(Form form, uint64_t total, uint64_t parts, uint64_t least, uint64_t most, uint64_t empty, bool even, uint64_t seed) {
  return [=](uint64_t i) -> int64_t {
    if (form == kOffsets && i-- == 0) return 0;
    __int128 first = 0, count = parts, start = 0, size = total;
    while (count > 1) {
      __int128 left = count / 2, right = count - left, fair = size * left / count, word = SplitMix(seed, first + left);
      __int128 cut = even ? fair : count <= 4 ? word % (size + 1) : fair - fair / 2 + word % (fair + 1);
      if (right == 1 && SplitMix(~seed, first + left) % 100 < empty) cut = size;
      if (left == 1 && SplitMix(~seed, first) % 100 < empty) cut = 0;
      cut = std::min({std::max({cut, left * least, size - right * most}), left * most, size - right * least});
      if (i < first + left) count = left, size = cut;
      else first += left, count = right, start += cut, size -= cut;
    }
    return form == kCounts ? size : start + size;
  };
}
{% endif %}
