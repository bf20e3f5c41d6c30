#include "trial.h"

// Not NaN, and often equal to another.
static uint64_t random_score(int dtype) {
    const uint64_t bits = random_value(dtype);
    return below(2) || isnan(decode(dtype, bits)) ? encode(dtype, below(5) - 2) : bits;
}

// Where a record comes in a stable sort by falling score.
static int rank(const uint64_t* records, int count, int index, int dtype) {
    const Real score = decode(dtype, records[index]);
    int before = 0;
    for (int other = 0; other < count; other++) {
        const Real other_score = decode(dtype, records[other]);
        before += other_score > score || (other_score == score && other < index);
    }
    return before;
}

static void test_sort(int dtype) {
    Trial trial(VC_SORT, 0, dtype, dtype);
    const vcInstruction& instruction = trial.instruction;
    const int bits = bits_of(dtype);
    for (int start = 0; start < 32 * int(instruction.repeats); start += 32) {
        uint64_t records[32];
        for (int lane = 0; lane < 32; lane++) {
            const uint64_t score = random_score(dtype);
            trial.prepare(Trial::at(instruction.first.address) + (start + lane) * bits, bits, score);
            records[lane] = score | trial.read(Trial::at(instruction.second.address) + (start + lane) * 32, 32) << 32;
        }
        for (int lane = 0; lane < 32; lane++) {
            const int place = start + rank(records, 32, lane, dtype);
            trial.expect_bits(Trial::at(instruction.to.address) + 64 * place, 64, records[lane]);
        }
    }
    trial.check();
}

constexpr int LONGEST = 20;

static void test_merge(int dtype, int lists, bool stops, int repeats) {
    Trial trial(VC_MERGE, ones(lists) | (stops ? VC_STOP_AT_EMPTY_LIST : 0), dtype, dtype);
    vcInstruction& instruction = trial.instruction;
    instruction.repeats = repeats;
    uint8_t* starts[4];
    int lengths[4], total = 0;
    for (int list = 0; list < 4; list++) {
        lengths[list] = repeats > 1 && list > 0 ? lengths[0] : stops + below(LONGEST);
        starts[list] = vcBuffer() + AREA_BYTES + 8 * (repeats > 1 ? total : 2 * LONGEST * list + below(LONGEST));
        instruction.scalar |= uint64_t(lengths[list]) << 16 * list;
        if (list < lists) total += lengths[list];
    }
    instruction.first.address = starts;
    for (int repeat = 0; repeat < repeats; repeat++) {
        uint64_t records[4 * LONGEST], unsorted[LONGEST];
        int ends[4], count = 0;
        for (int list = 0; list < lists; list++) {
            for (int index = 0; index < lengths[list]; index++) unsorted[index] = random_score(dtype) | random_bits() << 32;
            for (int index = 0; index < lengths[list]; index++) {
                const int place = rank(unsorted, lengths[list], index, dtype);
                records[count + place] = unsorted[index];
                trial.prepare(Trial::at(starts[list]) + 64 * (repeat * total + place), 64, unsorted[index]);
            }
            ends[list] = count += lengths[list];
        }
        int taken = total;
        for (int list = 0; stops && list < lists; list++)
            taken = fmin(taken, rank(records, total, ends[list] - 1, dtype) + 1);
        trial.expected.merged = 0;
        for (int index = 0, list = 0; index < total; index++) {
            while (index >= ends[list]) list++;
            const int place = rank(records, total, index, dtype);
            if (place >= taken) continue;
            trial.expect_bits(Trial::at(instruction.to.address) + 64 * (repeat * total + place), 64, records[index]);
            trial.expected.merged += 1ull << 16 * list;
        }
    }
    trial.check();
}

void test_sorting() {
    for (int round = 0; round < TRIALS; round++) {
        for (int dtype : {F16, F32}) {
            test_sort(dtype);
            for (int lists = 2; lists <= 4; lists++) test_merge(dtype, lists, round % 2, 1);
            test_merge(dtype, 4, false, round % 4);
        }
    }
}
