#include "trial.h"

static void test_fill(int dtype) {
    Trial trial(VC_FILL, 0, dtype, dtype);
    trial.use_scalar();
    trial.each_lane([&](int repeat, int lane) {
        trial.expect_bits(Trial::at(trial.instruction.to, repeat, lane), bits_of(dtype), trial.instruction.scalar);
    });
    // An offset serves as an address.
    if (below(2)) trial.instruction.to.address = reinterpret_cast<void*>(Trial::at(trial.instruction.to.address) / 8l);
    trial.check();
}

// For the instructions whose count is the length of each repeat. Gives that length.
static int count_by_repeat(Trial& trial) {
    trial.instruction.repeats = below(4);
    trial.set_mask(below(3 * trial.width), 0);
    return trial.registers.mask[0];
}

static void test_copy(int dtype) {
    Trial trial(VC_COPY, 0, dtype, dtype);
    const vcInstruction& instruction = trial.instruction;
    const auto copy = [&](int repeat, int lane) {
        const uint64_t value = trial.read(Trial::at(instruction.first, repeat, lane), bits_of(dtype));
        trial.expect_bits(Trial::at(instruction.to, repeat, lane), bits_of(dtype), value);
    };
    if (trial.counts()) {
        const int lanes = count_by_repeat(trial);
        for (int lane = 0; lane < int(instruction.repeats) * lanes; lane++) copy(lane / lanes, lane % lanes);
    } else {
        trial.overlap();
        trial.each_lane(copy);
    }
    trial.check();
}

static void test_broadcast(int dtype) {
    Trial trial(VC_BROADCAST, 0, dtype, dtype);
    const vcInstruction& instruction = trial.instruction;
    const int bits = bits_of(dtype);
    for (int repeat = 0; repeat < int(instruction.repeats); repeat++) {
        for (int lane = 0; lane < trial.width; lane++) {
            const int element = 8 * repeat + lane * bits / 256;
            const uint64_t value = trial.read(Trial::at(instruction.first.address) + element * bits, bits);
            trial.expect_bits(Trial::at(instruction.to, repeat, lane), bits, value);
        }
    }
    trial.check();
}

// The offsets lie in the second area, and point to either side of the middle of the third.
constexpr int GATHER_BASE = 2 * AREA_BYTES + AREA_BYTES / 2;

static int prepare_offset(Trial& trial, int index, int bytes) {
    const int offset = below(AREA_BYTES / bytes) * bytes - AREA_BYTES / 2;
    trial.prepare(Trial::at(trial.instruction.first.address) + 32 * index, 32, offset);
    trial.instruction.scalar = uint32_t(uint64_t(vcBuffer() + GATHER_BASE));
    return 8 * (GATHER_BASE + offset);
}

static void test_gather(int dtype) {
    Trial trial(VC_GATHER, 0, dtype, dtype);
    // The offsets of more repeats would not fit their area. Those of inactive lanes stay wild.
    if (trial.counts()) trial.set_mask(trial.registers.mask[0] % (12 * trial.width), 0);
    else trial.instruction.repeats %= 12;
    const int bits = bits_of(dtype);
    trial.each_lane([&](int repeat, int lane) {
        const uint64_t value = trial.read(prepare_offset(trial, repeat * trial.width + lane, bits / 8), bits);
        trial.expect_bits(Trial::at(trial.instruction.to, repeat, lane), bits, value);
    });
    trial.check();
}

static void test_gather_blocks(int dtype) {
    Trial trial(VC_GATHER_BLOCKS, 0, dtype, dtype);
    vcOperand& to = trial.instruction.to;
    for (int block = 0; block < 8 * int(trial.instruction.repeats); block++) {
        const int from = prepare_offset(trial, block, 32), position = Trial::at(to, block / 8, block % 8 * trial.width / 8);
        for (int bit = 0; bit < 256; bit += 64) trial.expect_bits(position + bit, 64, trial.read(from + bit, 64));
    }
    // A stride of 0 stands for 1.
    if (to.block_stride == 1) to.block_stride = below(2);
    trial.check();
}

static void test_compress(int pattern, int dtype) {
    Trial trial(VC_COMPRESS, pattern, dtype, dtype);
    const vcInstruction& instruction = trial.instruction;
    const int lanes = trial.counts() ? count_by_repeat(trial) : trial.width, bits = bits_of(dtype);
    int kept = 0;
    for (int repeat = 0; repeat < int(instruction.repeats); repeat++) {
        for (int lane = 0; lane < lanes; lane++) {
            const bool keeps = pattern == 0   ? trial.read(Trial::at(instruction.second, repeat, 0) + lane, 1)
                               : pattern <= 2 ? lane % 2 == pattern - 1
                               : pattern <= 6 ? lane % 4 == pattern - 3
                                              : true;
            const uint64_t value = trial.read(Trial::at(instruction.first, repeat, lane), bits);
            if (keeps) trial.expect_bits(Trial::at(instruction.to.address) + kept++ * bits, bits, value);
        }
    }
    trial.expected.kept = kept;
    trial.check();
}

static void test_transpose() {
    Trial trial(VC_TRANSPOSE, 0, U16, U16);
    trial.overlap();
    const int from = Trial::at(trial.instruction.first.address), to = Trial::at(trial.instruction.to.address);
    for (int row = 0; row < 16; row++)
        for (int column = 0; column < 16; column++)
            trial.expect_bits(to + 256 * column + 16 * row, 16, trial.read(from + 256 * row + 16 * column, 16));
    trial.check();
}

static void test_transpose_blocks(int dtype, int mode) {
    Trial trial(VC_TRANSPOSE_BLOCKS, mode, dtype, dtype);
    vcInstruction& instruction = trial.instruction;
    instruction.repeats = below(4);
    uint8_t *targets[16], *sources[16];
    for (int row = 0; row < 16; row++) {
        targets[row] = vcBuffer() + 32 * (row * 7 % 16 * 3);
        sources[row] = vcBuffer() + AREA_BYTES + 32 * below(64);
    }
    instruction.to.address = targets;
    instruction.first.address = sources;
    const int bits = bits_of(dtype);
    for (int repeat = 0; repeat < int(instruction.repeats); repeat++) {
        const int step = instruction.repeats == 1 ? 1 : repeat;
        const int from = 256 * step * instruction.first.repeat_stride + (mode & VC_FROM_HIGH_HALF ? 128 : 0);
        const int to = 256 * step * instruction.to.repeat_stride + (mode & VC_TO_HIGH_HALF ? 128 : 0);
        for (int row = 0; row < 16; row++) {
            for (int column = 0; column < (bits == 32 ? 8 : 16); column++) {
                const int position = bits == 32 ? Trial::at(targets[2 * column + row / 8]) + row % 8 * bits
                                                : Trial::at(targets[column]) + row * bits;
                trial.expect_bits(position + to, bits, trial.read(Trial::at(sources[row]) + from + column * bits, bits));
            }
        }
    }
    trial.check();
}

void test_movement() {
    for (int round = 0; round < TRIALS; round++) {
        for (int dtype : {F16, BF16, I16, U16, F32, I32, U32}) test_fill(dtype);
        for (int dtype : {U16, U32}) {
            test_copy(dtype);
            test_broadcast(dtype);
            test_gather(dtype);
            test_gather_blocks(dtype);
            for (int pattern = 0; pattern < 8; pattern++) test_compress(pattern, dtype);
            test_transpose_blocks(dtype, 0);
        }
        test_transpose();
        for (int mode = 0; mode < 4; mode++) test_transpose_blocks(U8, mode);
    }
}
