#include "trial.h"

static uint64_t converted(int from, int to, Real x, int rounding) {
    // Within floats it rounds to a whole number, and the sum makes a zero positive.
    return from == to ? encode(to, whole(x, rounding) + 0) : encode(to, x, rounding);
}

static void test(int from, int to, int last_rounding) {
    for (int rounding = 0; rounding <= last_rounding; rounding++) {
        for (int round = 0; round < TRIALS; round++) {
            Trial trial(VC_CONVERT, rounding, to, from);
            const vcInstruction& instruction = trial.instruction;
            if (from == I4 || to == I4) {
                // Both lanes of a byte are active, or neither.
                const uint64_t even = ~0ull / 3, *mask = trial.registers.mask;
                if (trial.counts()) trial.set_mask(mask[0] & ~1ull, 0);
                else trial.set_mask((mask[0] & even) * 3, (mask[1] & even) * 3);
            }
            trial.set_control(VC_KEEP_NON_FINITE, round % 4 != 1);
            trial.set_control(VC_WRAP_CONVERSIONS, round % 4 == 2);
            trial.overlap();
            trial.each_lane([&](int repeat, int lane) {
                const uint64_t bits = converted(from, to, trial.value(instruction.first, repeat, lane), rounding);
                trial.expect_number(Trial::at(instruction.to, repeat, lane), to, bits);
            });
            trial.check();
        }
    }
}

static void test_scalar(int from, int to, uint64_t bits, int rounding) {
    const uint64_t want = encode(to, decode(from, bits), rounding), got = vcConvertScalar(bits, from, to, rounding);
    require(want == got || (isnan(decode(to, want)) && isnan(decode(to, got))), "a scalar converts as a lane does");
}

// One value takes the portable code even on a processor that converts halves itself.
static void test_scalars() {
    vcRegisters()->control = VC_KEEP_NON_FINITE;
    for (uint64_t half = 0; half <= 0xffff; half++) {
        test_scalar(F16, F32, half, VC_TO_NEAREST_EVEN);
        test_scalar(F32, F16, random_value(F32), VC_TO_NEAREST_EVEN);
        test_scalar(F32, F16, random_value(F32), half % (VC_TO_ODD + 1));
        test_scalar(F32, I32, random_value(F32), half % VC_TO_ODD);
    }
}

static void test_scaling_to_halves() {
    Trial trial(VC_DEQUANTIZE, 0, F16, I32);
    const vcInstruction& instruction = trial.instruction;
    trial.registers.scale = trial.expected.scale = random_value(F16);
    trial.each_lane([&](int repeat, int lane) {
        const Real x = rounded(F32, trial.value(instruction.first, repeat, lane)) * decode(F16, trial.registers.scale);
        trial.expect_number(Trial::at(instruction.to, repeat, lane), F16, encode(F16, rounded(F32, x)));
    });
    trial.check();
}

static void test_scaling_to_bytes(int mode, int to) {
    Trial trial(VC_DEQUANTIZE, mode, to, I16);
    vcInstruction& instruction = trial.instruction;
    if (instruction.to.repeat_stride == 4) instruction.to.repeat_stride = 8;
    Real scales[16], offsets[16];
    for (int entry = 0; entry < 16; entry++) {
        scales[entry] = (below(4095) - 2047) / 4096.0L;
        offsets[entry] = below(512) - 256;
        const uint64_t ignored_fraction = scales[entry] == 0 ? 0 : below(1 << 13);
        const uint64_t packed = encode(F32, scales[entry]) | ignored_fraction | uint64_t(int(offsets[entry]) & 511) << 37 |
                                uint64_t(to == I8) << 46;
        trial.prepare(Trial::at(instruction.second.address) + 64 * entry, 64, packed);
        if (entry == 0) trial.registers.scale = mode & VC_SCALE_TABLE ? uint64_t(instruction.second.address) : packed;
    }
    trial.expected.scale = trial.registers.scale;
    trial.each_lane([&](int repeat, int lane) {
        const int entry = mode & VC_SCALE_TABLE ? lane % 16 : 0;
        const Real x = trial.value(instruction.first, repeat, lane) * scales[entry] + offsets[entry];
        const int byte = lane / 16 * 32 + (mode & VC_INTO_HIGH_HALF ? 16 : 0) + lane % 16;
        trial.expect_bits(Trial::at(instruction.to, repeat, byte), 8, encode(to, x));
    });
    trial.check();
}

void test_conversions() {
    test(F32, F16, VC_TO_ODD);
    for (int to : {F32, BF16, I16, I32, I64}) test(F32, to, VC_TO_ZERO);
    for (int to : {I4, I8, U8, I16, I32}) test(F16, to, VC_TO_ZERO);
    test(BF16, I32, VC_TO_ZERO);
    test(I16, F16, VC_TO_ZERO);
    for (int from : {I32, I64}) test(from, F32, VC_TO_ZERO);
    for (int from : {F16, BF16, I16}) test(from, F32, VC_TO_NEAREST_EVEN);
    for (int from : {I4, I8, U8}) test(from, F16, VC_TO_NEAREST_EVEN);
    for (int to : {I16, I64}) test(I32, to, VC_TO_NEAREST_EVEN);
    test(I64, I32, VC_TO_NEAREST_EVEN);
    test_scalars();
    for (int round = 0; round < TRIALS; round++) {
        test_scaling_to_halves();
        for (int mode = 0; mode < 4; mode++) test_scaling_to_bytes(mode, round % 2 ? I8 : U8);
    }
}
