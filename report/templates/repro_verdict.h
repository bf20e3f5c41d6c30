{% set check = verdict.check %}
{% set value = verdict.value %}
{% if "guards" in needs or check in ["input", "unwritten"] %}

Bytes Download(const Buffer& buffer) {
  Bytes memory(buffer.before.size());
  CHECK(aclrtMemcpy(memory.data(), memory.size(), buffer.device, memory.size(), ACL_MEMCPY_DEVICE_TO_HOST));
  return memory;
}
{% endif %}
{% if "guards" in needs %}

// Counts the changed bytes that belong to no tensor.
size_t CountOverwritten() {
  size_t total = 0;
  for (auto& [name, buffer] : buffers) {
    Bytes after = Download(buffer);
    size_t count = 0;
    for (size_t i = 0; i < after.size(); i++) count += !buffer.isElement[i] && after[i] != buffer.before[i];
    if (count) printf("[repro] bytes overwritten outside %s: %zu\n", name.c_str(), count);
    total += count;
  }
  return total;
}
{% endif %}
{% if check == "input" %}

size_t CountChanged(const char* input) {
  const Buffer& buffer = buffers[input];
  Bytes after = Download(buffer);
  size_t count = 0;
  for (size_t i = 0; i < after.size(); i++) count += buffer.isElement[i] && after[i] != buffer.before[i];
  printf("[repro] bytes changed in the input %s: %zu\n", input, count);
  return count;
}
{% elif check == "unwritten" %}

// A byte that holds the filler after each of two calls with different fillers got no result.
bool Reproduces() {
  if (Call() != 0) return false;
  Bytes first = Download(buffers[{{ verdict.tensor }}]);
  filler = 0x78;
  if (Call() != 0) return false;
  Bytes second = Download(buffers[{{ verdict.tensor }}]), isElement = buffers[{{ verdict.tensor }}].isElement;
  size_t count = 0;
  for (size_t i = 0; i < first.size(); i++) count += isElement[i] && first[i] == 0xff && second[i] == 0x78;
  printf("[repro] bytes without a result in %s: %zu\n", {{ verdict.tensor }}, count);
  return count > 0;
}
{% elif check == "trace" %}

// The CPU model of the vector core lists out-of-bounds accesses as JSON. A device shows one only by a fault.
bool Reproduces() {
  if (Call() / 1000 == 507) return true;
  auto takeTrace = (const char* (*)())dlsym(RTLD_DEFAULT, "npufuzzTakeTrace");
  if (!takeTrace) puts("[repro] harness error: only the CPU model reports this access"), _exit(1);
  for (const char* at = takeTrace(); at && (at = strstr(at, "\"access\":")); at++) {
    auto value = [&](std::string key) {
      const char* found = strstr(at, (key = '"' + key + "\":").c_str());
      return found ? found + key.size() + strspn(found + key.size(), " \"") : "";
    };
    auto is = [&](const char* key, const char* text) { return !strncmp(value(key), text, strlen(text)); };
    auto number = [&](const char* key) { return strtoull(value(key), nullptr, 10); };
    if ({{ verdict.condition }}) return true;
  }
  return false;
}
{% elif value %}

double Element(size_t i) {
  {{ value.storage }} raw;
  uint8_t* address = {{ "buffers[" ~ verdict.tensor ~ "].device + kGuard" if "images" in needs else "addresses[" ~ verdict.tensor ~ "]" }} + i * {{ value.bits ~ " / 8" if value.bits < 8 else "sizeof raw" }};
  CHECK(aclrtMemcpy(&raw, sizeof raw, address, sizeof raw, ACL_MEMCPY_DEVICE_TO_HOST));
  {{ value.conversion }}
}

bool Differ(double actual, double expected) {
  printf("[repro] %s is %.9g, expected %.9g\n", {{ value.label }}, actual, expected);
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return false;
  return !(std::fabs(actual - expected) <= {{ value.tolerance }});
}
{% if check == "rerun" %}

// The inputs are the same in every run. Only what the other memory holds beforehand changes.
bool Reproduces() {
  if (Call() != 0) return false;
  double first = Element({{ value.place }});
  for (int run = 0; run < 20; run++) {
    filler = run % 2 ? 0xff : 0x78;
    if (Call() == 0 && Differ(Element({{ value.place }}), first)) return true;
  }
  return false;
}
{% elif check == "counterpart" %}

bool Reproduces() {
  if (Call() != 0) return false;
  double actual = Element({{ value.place }});
  return EquivalentCall() == 0 && Differ(actual, Element({{ value.other_place }}));
}
{% endif %}
{% endif %}
