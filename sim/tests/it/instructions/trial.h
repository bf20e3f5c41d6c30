// One instruction on random operands, run on the core and by hand on a copy of the buffer.
#pragma once
#include <initializer_list>

#include "numbers.h"

// Each operand lies in an area of its own, unless a trial makes two overlap.
constexpr int AREA_BYTES = 8192, WINDOW_BYTES = 3 * AREA_BYTES;
constexpr int TRIALS = 24;

uint64_t random_bits();
inline int below(int limit) { return random_bits() % limit; }
// Often a limit, a zero, a tie of some rounding or not a number.
uint64_t random_value(int dtype);

class Trial {
public:
    // Fills the areas, and picks a mask or a count, repeats and strides.
    Trial(int operation, int mode, int to, int from);

    vcInstruction instruction;
    vcVectorRegisters& registers;
    // What the registers should hold afterwards.
    vcVectorRegisters expected;
    // Lanes in a repeat.
    int width;
    // How many steps of its type a float result may be off.
    int tolerance = 0;

    bool counts() const { return registers.control & VC_COUNTER_MODE; }
    int repeats() const { return counts() ? (registers.mask[0] + width - 1) / width : instruction.repeats; }
    bool is_active(int repeat, int lane) const;
    void use_scalar();
    void set_control(uint64_t bit, bool on);
    void set_mask(uint64_t low, uint64_t high);
    // Sometimes moves the target onto a source.
    void overlap();

    // Positions count bits from the start of the buffer.
    static int at(const void* address) { return 8 * (static_cast<const uint8_t*>(address) - vcBuffer()); }
    static int at(const vcOperand& operand, int repeat, int lane);

    uint64_t read(int position, int bits) const;
    Real value(const vcOperand& operand, int repeat, int lane) const;
    // Changes an input.
    void prepare(int position, int bits, uint64_t value);
    // These take effect at `end_repeat`. A number may come out as any NaN if it is one.
    void expect_bits(int position, int bits, uint64_t value);
    void expect_number(int position, int dtype, uint64_t value);
    void end_repeat();

    // Calls `visit(repeat, lane)` for the active lanes.
    template <class Visit>
    void each_lane(Visit visit) {
        for (int repeat = 0; repeat < repeats(); repeat++) {
            for (int lane = 0; lane < width; lane++)
                if (is_active(repeat, lane)) visit(repeat, lane);
            end_repeat();
        }
    }

    // Runs the instruction, and traps unless the whole window and the registers are as expected.
    void check();

private:
    struct Write { int position, bits, dtype; uint64_t value; };
    static constexpr int MAX_WRITES = 16384;
    static Write writes[MAX_WRITES];
    static uint8_t shadow[WINDOW_BYTES];
    int write_count = 0, applied = 0;
};

// Traps unless the condition holds.
void require(bool condition, const char* what);

void test_arithmetic();
void test_conversions();
void test_reductions();
void test_comparisons();
void test_movement();
void test_sorting();
// Runs an instruction at the edge of what the core takes. False if there is none of that name.
bool run_edge_case(const char* name);
