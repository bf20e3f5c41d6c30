#include "trial.h"

static bool holds(const Trial& trial, int repeat, int lane) {
    const Real a = trial.value(trial.instruction.first, repeat, lane);
    const Real b = trial.value(trial.instruction.second, repeat, lane);
    if (isnan(a) || isnan(b)) return false;
    const bool by_comparison[] = {a == b, a != b, a < b, a > b, a <= b, a >= b};
    return by_comparison[trial.instruction.mode];
}

static void test_compare(int comparison, int dtype, bool scalar) {
    Trial trial(VC_COMPARE, comparison, dtype, dtype);
    if (scalar) trial.use_scalar();
    // Every lane of every repeat is compared, whatever the mask or count.
    for (int lane = 0; lane < int(trial.instruction.repeats) * trial.width; lane++) {
        const bool bit = holds(trial, lane / trial.width, lane % trial.width);
        trial.expect_bits(Trial::at(trial.instruction.to.address) + lane, 1, bit);
    }
    trial.check();
}

static void test_compare_to_register(int comparison, int dtype) {
    Trial trial(VC_COMPARE_TO_REGISTER, comparison, dtype, dtype);
    if (trial.counts()) trial.set_mask(below(trial.width + 1), 0);
    for (int lane = 0; lane < trial.width; lane++) {
        if (!trial.is_active(0, lane)) continue;
        uint64_t& word = trial.expected.compare_mask[lane / 64];
        word = (word & ~(1ull << lane % 64)) | uint64_t(holds(trial, 0, lane)) << lane % 64;
    }
    trial.check();
}

static void test_select(int selection, int dtype) {
    Trial trial(VC_SELECT, selection, dtype, dtype);
    const vcInstruction& instruction = trial.instruction;
    uint64_t* compare_mask = trial.registers.compare_mask;
    const void* stored = selection == VC_OR_SCALAR ? instruction.second.address : vcBuffer() + WINDOW_BYTES - 512;
    if (selection == VC_BY_ADDRESS) {
        // As a pointer, as 32 bits of one, and as an offset.
        const uint64_t forms[] = {uint64_t(stored), uint32_t(uint64_t(stored)) * 0x100000001ull, WINDOW_BYTES - 512};
        trial.expected.compare_mask[0] = compare_mask[0] = forms[below(3)];
    }
    trial.overlap();
    const int bits = bits_of(dtype);
    trial.each_lane([&](int repeat, int lane) {
        const bool picks_first = selection == VC_BY_REGISTER ? compare_mask[lane / 64] >> lane % 64 & 1
                                                             : trial.read(Trial::at(stored) + repeat * trial.width + lane, 1);
        uint64_t value = trial.read(Trial::at(picks_first ? instruction.first : instruction.second, repeat, lane), bits);
        if (!picks_first && selection == VC_OR_SCALAR) value = compare_mask[0];
        trial.expect_bits(Trial::at(instruction.to, repeat, lane), bits, value);
    });
    trial.check();
}

static void test_register_transfers() {
    Trial load(VC_LOAD_COMPARE_MASK, 0, U32, U32);
    load.instruction.first.address = vcBuffer() + 16 * below(8);
    for (int word : {0, 1})
        load.expected.compare_mask[word] = load.read(Trial::at(load.instruction.first.address) + 64 * word, 64);
    load.check();

    Trial store(VC_STORE_COMPARE_MASK, 0, U32, U32);
    store.instruction.to.address = vcBuffer() + 16 * below(8);
    for (int word : {0, 1})
        store.expect_bits(Trial::at(store.instruction.to.address) + 64 * word, 64, store.registers.compare_mask[word]);
    store.check();
}

void test_comparisons() {
    for (int round = 0; round < TRIALS; round++) {
        for (int dtype : {F16, F32}) {
            for (int comparison = 0; comparison <= VC_GREATER_EQUAL; comparison++) {
                test_compare(comparison, dtype, round % 2);
                test_compare_to_register(comparison, dtype);
            }
            for (int selection = 0; selection <= VC_BY_ADDRESS; selection++) test_select(selection, dtype);
        }
        test_compare(VC_EQUAL, I32, round % 2);
        test_compare_to_register(VC_EQUAL, I32);
        test_register_transfers();
    }
}
