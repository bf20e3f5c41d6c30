#include "trial.h"

static Real relu(Real x) { return larger(x, 0); }

// An intermediate result in `dtype`. Integers wrap, unless they are told to saturate.
static Real held(int dtype, Real x, bool saturates) {
    return is_float(dtype) ? rounded(dtype, x) : decode(dtype, encode_integer(dtype, x, VC_DOWN, !saturates));
}

static Real result(const vcInstruction& instruction, Real a, Real b, Real d) {
    const int from = instruction.first.dtype, to = instruction.to.dtype;
    const bool saturates = vcRegisters()->control & VC_SATURATE_INTEGERS || to == I8;
    const Real power = ldexp(1, instruction.scalar & 63);
    switch (instruction.operation) {
        case VC_ABS: return fabsl(a);
        case VC_RELU: return relu(a);
        case VC_EXP: return exp(double(a));
        case VC_LOG: return log(double(a));
        case VC_RECIPROCAL: return 1 / a;
        case VC_SQRT: return sqrtl(a);
        case VC_RSQRT: return 1 / sqrtl(a);
        case VC_NOT: return held(from, -1 - a, false);
        case VC_ADD: return held(from, a + b, saturates);
        case VC_SUBTRACT: return held(from, a - b, saturates);
        case VC_MULTIPLY: return held(from, a * b, saturates);
        case VC_DIVIDE: return a / b;
        case VC_MAX: return larger(a, b);
        case VC_MIN: return smaller(a, b);
        case VC_AND: return int(a) & int(b);
        case VC_OR: return int(a) | int(b);
        case VC_SHIFT_LEFT: return held(from, a * power, false);
        case VC_SHIFT_RIGHT: return floorl(a / power + (instruction.mode == 1 && !is_unsigned(from) ? 0.5 : 0));
        case VC_LEAKY_RELU: return signbit(a) ? a * b : a;
        case VC_ADD_RELU: return relu(held(from, a + b, saturates));
        case VC_SUBTRACT_RELU: return relu(held(from, a - b, saturates));
        case VC_ADD_PRODUCT: return rounded(to, a * b) + d;
        case VC_SCALE_ADD: return rounded(to, a * d) + b;
        default: return relu(rounded(to, a * d) + b);
    }
}

static void test(int operation, int from, int to) {
    for (int round = 0; round < TRIALS; round++) {
        Trial trial(operation, 0, to, from);
        vcInstruction& instruction = trial.instruction;
        const bool shifts = operation == VC_SHIFT_LEFT || operation == VC_SHIFT_RIGHT;
        if (shifts || round % 3 == 0) trial.use_scalar();
        if (shifts) instruction.scalar = round < 4 ? round / 2 * bits_of(from) : below(bits_of(from) + 1);
        if (operation == VC_SHIFT_RIGHT) instruction.mode = round % 2;
        trial.set_control(VC_KEEP_NON_FINITE, round % 4 != 1);
        trial.set_control(VC_SATURATE_INTEGERS, round % 4 == 2);
        trial.tolerance = operation == VC_EXP || operation == VC_LOG || operation == VC_RSQRT;
        // An error within the tolerance must not be fed to a later repeat.
        if (!trial.tolerance) trial.overlap();
        trial.each_lane([&](int repeat, int lane) {
            Real x = result(instruction, trial.value(instruction.first, repeat, lane),
                            trial.value(instruction.second, repeat, lane), trial.value(instruction.to, repeat, lane));
            if (bits_of(to) < bits_of(from) && isnan(x)) x = 0;
            trial.expect_number(Trial::at(instruction.to, repeat, lane), to, encode(to, x));
        });
        trial.check();
    }
}

static void test(std::initializer_list<int> operations, std::initializer_list<int> dtypes) {
    for (int operation : operations)
        for (int dtype : dtypes) test(operation, dtype, dtype);
}

void test_arithmetic() {
    test({VC_ABS, VC_EXP, VC_LOG, VC_RECIPROCAL, VC_SQRT, VC_RSQRT, VC_DIVIDE, VC_LEAKY_RELU}, {F16, F32});
    test({VC_ADD_PRODUCT, VC_SCALE_ADD, VC_SCALE_ADD_RELU}, {F16, F32});
    test({VC_RELU}, {F16, F32, I32});
    test({VC_ADD, VC_SUBTRACT, VC_MULTIPLY, VC_MAX, VC_MIN}, {F16, F32, I16, I32});
    test({VC_ADD_RELU, VC_SUBTRACT_RELU}, {F16, F32, I16});
    test({VC_NOT, VC_AND, VC_OR}, {I16, U16});
    test({VC_SHIFT_LEFT, VC_SHIFT_RIGHT}, {I16, U16, I32, U32});
    test(VC_MULTIPLY, F16, I8);
    test(VC_MULTIPLY, F16, U8);
    test(VC_ADD_PRODUCT, F16, F32);
    for (int operation : {VC_ADD_RELU, VC_SUBTRACT_RELU}) {
        test(operation, F32, F16);
        test(operation, F16, I8);
        test(operation, I16, I8);
    }
}
