#include <string.h>

#include "trial.h"

bool run_edge_case(const char* name) {
    uint8_t *start = vcBuffer(), *last_block = start + VC_BUFFER_BYTES - 32;
    memset(start, 0, 1024);
    vcVectorRegisters& registers = *vcRegisters();
    const vcOperand dense = {start, F32, 1, 8};
    vcInstruction instruction = {VC_ADD, 0, 1, 0, dense, dense, dense};
    const auto is = [&](const char* other) { return strcmp(name, other) == 0; };
    const auto gather_from = [&](uint32_t offset) {
        instruction.operation = VC_GATHER;
        instruction.scalar = uint64_t(start);
        memcpy(start + 20, &offset, 4);
    };

    if (is("inactive_blocks_outside") || is("active_lane_outside")) {
        instruction.to.address = last_block;
        registers.mask[0] = is("active_lane_outside") ? 0x100 : 0xff;
    } else if (is("earlier_repeat_outside")) {
        // The last repeat is short and would fit.
        instruction.first = {last_block, F32, 1, 0};
        registers.control |= VC_COUNTER_MODE;
        registers.mask[0] = 65;
    } else if (is("misaligned") || is("misaligned_without_repeats")) {
        instruction.second.address = start + 16;
        instruction.repeats = is("misaligned");
    } else if (is("gather_last_word")) {
        gather_from(VC_BUFFER_BYTES - 4);
    } else if (is("gather_outside")) {
        gather_from(VC_BUFFER_BYTES);
    } else if (is("gather_misaligned")) {
        gather_from(2);
    } else if (is("missing_type")) {
        instruction.to.dtype = instruction.first.dtype = instruction.second.dtype = BF16;
    } else if (is("missing_rounding")) {
        instruction.operation = VC_CONVERT;
        instruction.mode = VC_TO_ODD;
    } else if (is("missing_operation")) {
        instruction.operation = 999;
    } else if (is("blocks_written_to_one")) {
        instruction.to.block_stride = 0;
    } else if (is("half_a_byte")) {
        instruction = {VC_CONVERT, 0, 1, 0, {start, I4, 1, 2}, {start, F16, 1, 8}, {}};
        registers.mask[0] = 7;
    } else if (is("sort_nan")) {
        instruction.operation = VC_SORT;
        memset(start, 0xff, 4);
    } else {
        return false;
    }
    vcExecute(&instruction);
    return true;
}
