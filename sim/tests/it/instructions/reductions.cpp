#include "trial.h"

// With a special value in every repeat, almost every result would be NaN.
static void tame(Trial& trial) {
    const int dtype = trial.instruction.first.dtype, bits = bits_of(dtype), kind = below(4);
    trial.set_control(VC_KEEP_NON_FINITE, below(4));
    for (int position = 8 * AREA_BYTES; kind > 0 && position < 16 * AREA_BYTES; position += bits) {
        // The first kind is full of ties.
        if (kind == 1) trial.prepare(position, bits, encode(dtype, below(5) - 2));
        else if (!(fabsl(decode(dtype, trial.read(position, bits))) < 1000)) trial.prepare(position, bits, 0);
    }
}

// False if none of the lanes is active.
static bool fold(const Trial& trial, int repeat, int first, int lanes, Real& result) {
    const vcInstruction& instruction = trial.instruction;
    if (lanes == 1) {
        result = trial.value(instruction.first, repeat, first);
        return trial.is_active(repeat, first);
    }
    Real a, b;
    const bool has_a = fold(trial, repeat, first, lanes / 2, a), has_b = fold(trial, repeat, first + lanes / 2, lanes / 2, b);
    switch (instruction.operation) {
        case VC_BLOCK_MAX: result = larger(has_a ? a : b, has_b ? b : a); break;
        case VC_BLOCK_MIN: result = smaller(has_a ? a : b, has_b ? b : a); break;
        default: result = rounded(instruction.first.dtype, (has_a ? a : -0.0L) + (has_b ? b : -0.0L));
    }
    return has_a || has_b;
}

static void test_fold(int operation, int mode, int dtype) {
    Trial trial(operation, mode, dtype, dtype);
    tame(trial);
    vcOperand& to = trial.instruction.to;
    const int bits = bits_of(dtype);
    const int group = operation == VC_SUM ? trial.width : operation == VC_PAIR_SUM ? 2 : 256 / bits;
    const int results = trial.width / group;
    to.repeat_stride = below(3);
    to.address = vcBuffer() + below(8) * results * bits / 8;
    Real total = -0.0L;
    bool any = false;
    for (int repeat = 0; repeat < trial.repeats(); repeat++) {
        for (int index = 0; index < results; index++) {
            Real result;
            if (!fold(trial, repeat, index * group, group, result)) continue;
            any = true;
            total = rounded(dtype, total + result);
            const int position = Trial::at(to.address) + (repeat * to.repeat_stride * results + index) * bits;
            if (mode == 0) trial.expect_number(position, dtype, encode(dtype, result));
        }
    }
    if (mode == 1) trial.expected.sum = any ? encode(dtype, total) : 0;
    trial.check();
}

static void test_extremum(int operation, int layout, int dtype) {
    Trial trial(operation, layout, dtype, dtype);
    tame(trial);
    vcOperand& to = trial.instruction.to;
    const int bits = bits_of(dtype), result_bits = layout == VC_VALUE ? bits : layout == VC_INDEX ? 32 : 2 * bits;
    to.repeat_stride = below(3);
    to.address = vcBuffer() + below(8) * result_bits / 8;
    const auto beats = [&](Real x, Real best) {
        return !isnan(best) && (isnan(x) || (operation == VC_REDUCE_MAX ? x > best : x < best));
    };
    bool any = false;
    Real overall = 0;
    for (int repeat = 0; repeat < trial.repeats(); repeat++) {
        int index = -1;
        const auto value = [&](int lane) { return trial.value(trial.instruction.first, repeat, lane); };
        for (int lane = 0; lane < trial.width; lane++)
            if (trial.is_active(repeat, lane) && (index < 0 || beats(value(lane), value(index)))) index = lane;
        if (index < 0) continue;
        const uint64_t best = encode(dtype, value(index));
        const int position = Trial::at(to.address) + repeat * to.repeat_stride * result_bits;
        if (layout != VC_INDEX) trial.expect_number(position + (layout == VC_INDEX_VALUE) * bits, dtype, best);
        if (layout != VC_VALUE)
            trial.expect_bits(position + (layout == VC_VALUE_INDEX) * bits, layout == VC_INDEX ? 32 : bits, index);
        if (!any || beats(decode(dtype, best), overall)) {
            overall = decode(dtype, best);
            trial.expected.extremum = best | uint64_t(repeat * trial.width + index) << 32;
        }
        any = true;
    }
    trial.check();
}

void test_reductions() {
    for (int round = 0; round < TRIALS; round++) {
        for (int dtype : {F16, F32}) {
            for (int operation : {VC_SUM, VC_BLOCK_SUM, VC_BLOCK_MAX, VC_BLOCK_MIN, VC_PAIR_SUM})
                test_fold(operation, 0, dtype);
            test_fold(VC_SUM, 1, dtype);
            for (int operation : {VC_REDUCE_MAX, VC_REDUCE_MIN})
                for (int layout = 0; layout <= VC_INDEX; layout++) test_extremum(operation, layout, dtype);
        }
    }
}
