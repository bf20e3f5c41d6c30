#include "trial.h"

#include <stdio.h>
#include <string.h>

Trial::Write Trial::writes[MAX_WRITES];
uint8_t Trial::shadow[WINDOW_BYTES];

uint64_t random_bits() {
    static uint64_t state = 0x9e3779b97f4a7c15;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

uint64_t random_value(int dtype) {
    const uint64_t choice = random_bits(), any = random_bits() & ones(bits_of(dtype));
    const uint64_t sign = sign_bit(dtype), kind = choice & 7, pick = choice >> 8 & 0xffff, cut = choice >> 32;
    if (kind < 2) return any;
    if (!is_float(dtype)) {
        const uint64_t limits[] = {0, 1, sign - 1, sign, sign | (sign - 1)};
        if (kind == 2) return limits[pick % 5];
        const uint64_t size = any >> pick % bits_of(dtype) & ~ones(kind < 5 ? cut % bits_of(dtype) : 0);
        return (choice & 8 ? -size : size) & ones(bits_of(dtype));
    }
    const uint64_t infinity = infinity_bits(dtype), fraction = fraction_bits(dtype);
    const uint64_t limits[] = {0, 0, 1, infinity - 1, infinity, infinity + 1 + cut % ones(fraction)};
    if (kind == 2) return (any & sign) | limits[pick % 6];
    // Exponents near those of small integers, or over the whole range of a half.
    const uint64_t exponent = bias(dtype) + (kind == 3 && dtype != F16 ? pick % 64 - 28 : pick % 12 - 3);
    return (any & sign) | exponent << fraction | (any & ones(fraction) & ~ones(kind < 6 ? cut % (fraction + 1) : 0));
}

static uint64_t get(const uint8_t* memory, int position, int bits) {
    uint64_t value = 0;
    memcpy(&value, memory + position / 8, (bits + 7) / 8);
    return value >> position % 8 & ones(bits);
}

static void put(uint8_t* memory, int position, int bits, uint64_t value) {
    const uint64_t field = ones(bits) << position % 8;
    value = (get(memory, position & ~7, (bits + 7) & ~7) & ~field) | (value << position % 8 & field);
    memcpy(memory + position / 8, &value, (bits + 7) / 8);
}

void require(bool condition, const char* what) {
    if (!condition) vcTrap(what);
}

Trial::Trial(int operation, int mode, int to, int from) : registers(*vcRegisters()) {
    width = 2048 / (bits_of(to) > bits_of(from) ? bits_of(to) : bits_of(from));
    const bool dense = below(3) == 0;
    // Dense operands are long enough to be worked on in several pieces.
    instruction = {uint16_t(operation), uint16_t(mode), uint32_t(dense ? 1 + below(20) : below(6)), 0, {}, {}, {}};
    int area = 0;
    for (vcOperand* operand : {&instruction.to, &instruction.first, &instruction.second}) {
        const int dtype = area == 0 ? to : from, bits = bits_of(dtype);
        *operand = {vcBuffer() + area * AREA_BYTES + 32 * below(8), dtype, 1, uint16_t(width * bits / 256)};
        if (!dense && below(2)) operand->block_stride = area == 0 ? 1 + below(3) : below(4);
        if (!dense && below(2)) operand->repeat_stride = below(25);
        for (int position = 0; position < 8 * AREA_BYTES; position += bits)
            put(shadow + area * AREA_BYTES, position, bits, random_value(dtype));
        area++;
    }
    memcpy(vcBuffer(), shadow, WINDOW_BYTES);

    registers.control = VC_KEEP_NON_FINITE;
    registers.compare_mask[0] = random_bits();
    registers.compare_mask[1] = random_bits();
    const int lanes = 1 + below(width);
    switch (below(dense ? 2 : 5)) {
        case 0:
            registers.control |= VC_COUNTER_MODE;
            set_mask(below(instruction.repeats * width + 1), 0);
            instruction.repeats = below(2);
            break;
        case 1: set_mask(~0ull, ~0ull); break;
        case 2: set_mask(ones(lanes), lanes > 64 ? ones(lanes - 64) : 0); break;
        case 3: set_mask(random_bits(), random_bits()); break;
        default: set_mask(random_bits() & random_bits() & 0xffff0000ff00, random_bits() & 0xff0000);
    }
}

bool Trial::is_active(int repeat, int lane) const {
    if (counts()) return uint64_t(repeat * width + lane) < registers.mask[0];
    return registers.mask[lane / 64] >> lane % 64 & 1;
}

void Trial::use_scalar() {
    instruction.second = {nullptr, VC_SCALAR, 0, 0};
    instruction.scalar = random_value(instruction.first.dtype);
}

void Trial::set_control(uint64_t bit, bool on) {
    registers.control = expected.control = on ? registers.control | bit : registers.control & ~bit;
}

void Trial::set_mask(uint64_t low, uint64_t high) {
    registers.mask[0] = low;
    registers.mask[1] = high;
    expected = registers;
}

void Trial::overlap() {
    vcOperand &to = instruction.to, &first = instruction.first;
    if (below(3)) return;
    if (to.dtype == first.dtype) {
        // In place, or a few blocks on, so that a repeat reads what an earlier one wrote.
        to.address = static_cast<const uint8_t*>(first.address) + (below(2) ? 0 : 32 * below(10));
    } else if (repeats() == 1) {
        to.address = first.address;
    } else if (bits_of(to.dtype) < bits_of(first.dtype)) {
        first.block_stride = to.block_stride = 1;
        first.repeat_stride = 8;
        to.repeat_stride = width * bits_of(to.dtype) / 256;
        to.address = first.address;
    }
}

int Trial::at(const vcOperand& operand, int repeat, int lane) {
    const int bit = lane * bits_of(operand.dtype);
    return at(operand.address) + 256 * (repeat * operand.repeat_stride + bit / 256 * operand.block_stride) + bit % 256;
}

uint64_t Trial::read(int position, int bits) const { return get(shadow, position, bits); }

Real Trial::value(const vcOperand& operand, int repeat, int lane) const {
    if (operand.dtype == VC_SCALAR) return decode(instruction.first.dtype, instruction.scalar);
    return decode(operand.dtype, read(at(operand, repeat, lane), bits_of(operand.dtype)));
}

void Trial::prepare(int position, int bits, uint64_t value) {
    put(shadow, position, bits, value);
    put(vcBuffer(), position, bits, value);
}

void Trial::expect_bits(int position, int bits, uint64_t value) {
    require(write_count < MAX_WRITES && position + bits <= 8 * WINDOW_BYTES, "the trial fits its window");
    writes[write_count++] = {position, bits, U8, value};
}

void Trial::expect_number(int position, int dtype, uint64_t value) {
    expect_bits(position, bits_of(dtype), value);
    writes[write_count - 1].dtype = dtype;
}

void Trial::end_repeat() {
    for (; applied < write_count; applied++)
        put(shadow, writes[applied].position, writes[applied].bits, writes[applied].value);
}

void Trial::check() {
    end_repeat();
    const vcVectorRegisters before = registers;
    vcExecute(&instruction);
    for (const Write* write = writes; write < writes + write_count; write++) {
        const int64_t want = read(write->position, write->bits), got = get(vcBuffer(), write->position, write->bits);
        if (want == got || !is_float(write->dtype)) continue;
        const bool both_nan = isnan(decode(write->dtype, want)) && isnan(decode(write->dtype, got));
        if (both_nan || llabs(want - got) <= tolerance) put(shadow, write->position, write->bits, got);
    }
    const int dtype = instruction.first.dtype;
    for (auto field : {&vcVectorRegisters::sum, &vcVectorRegisters::extremum})
        if (isnan(decode(dtype, expected.*field)) && isnan(decode(dtype, registers.*field)))
            expected.*field = (expected.*field & ~ones(32)) | (registers.*field & ones(32));

    int byte = 0;
    while (byte < WINDOW_BYTES && shadow[byte] == vcBuffer()[byte]) byte++;
    const bool registers_differ = memcmp(&expected, &registers, sizeof registers);
    if (byte < WINDOW_BYTES || registers_differ) {
        printf("operation %d in mode %d from dtype %d to %d, control %lx, mask %lx %lx, %d repeats: ",
               instruction.operation, instruction.mode, dtype, instruction.to.dtype, before.control, before.mask[1],
               before.mask[0], instruction.repeats);
        if (registers_differ) puts("the registers differ");
        else printf("the word at %d is %lx, not %lx\n", byte & ~3, get(vcBuffer(), 8 * (byte & ~3), 32), read(8 * (byte & ~3), 32));
        vcTrap("the instruction does what the trial expects");
    }
    // The driver holds this list against the header's. A trial in which nothing happened does not count.
    static bool listed[256];
    if ((write_count > 0 || memcmp(&before, &registers, sizeof registers)) && !listed[instruction.operation]) {
        listed[instruction.operation] = true;
        printf("tested %d\n", instruction.operation);
    }
}
