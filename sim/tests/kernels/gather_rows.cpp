// aclnnCoreGatherRows: the rows of a float32 matrix that an int32 index names.
#include "package.h"

namespace {

constexpr int64_t TILE = 4096;
// The indices lie at the end of the buffer.
constexpr int64_t INDEX_TILE = 8, INDEX_PLACE = VC_BUFFER_BYTES / ELEMENT_BYTES - INDEX_TILE;

struct GatherRows {
    uint64_t self, index, out;
    int64_t rows, columns, picks, share;

    void run() const {
        int64_t begin = vcCoreIndex() * share, end = std::min(picks, begin + share);
        // The bug: a core loads its whole share of the indices at once.
        int64_t step = HAS_BUGS ? share : INDEX_TILE;
        for (int64_t first = begin; first < end; first += step) {
            int64_t count = std::min(step, end - first);
            copy_in(buffer(INDEX_PLACE), index, first, count);
            for (int64_t pick = 0; pick < count; pick++) copy_row(*buffer(INDEX_PLACE + pick), first + pick);
        }
    }

    void copy_row(int64_t from, int64_t to) const {
        if (from < 0 || from >= rows) vcTrap("the index is in range");
        for (int64_t start = 0; start < columns; start += TILE) {
            int64_t count = std::min(TILE, columns - start);
            copy_in(buffer(0), self, from * columns + start, count);
            copy_out(out, to * columns + start, buffer(0), count);
        }
    }
};

}  // namespace

extern "C" aclnnStatus aclnnCoreGatherRowsGetWorkspaceSize(const aclTensor* self, const aclTensor* index,
                                                           aclTensor* out, uint64_t* size, aclOpExecutor** executor) {
    if (!self || !index || !out) return NULL_ARGUMENT;
    Tensor matrix(self), picks(index), picked(out);
    if (!matrix.is_dense(ACL_FLOAT, 2) || !picks.is_dense(ACL_INT32, 1) || !picked.is_dense(ACL_FLOAT, 2) ||
        picked.shape != std::vector{picks.len, matrix.shape[1]}) {
        return INVALID_ARGUMENT;
    }
    return plan(0, size, executor, [=](uint64_t, aclrtStream stream) {
        int64_t share = ceil_div(picks.len, CORES);
        GatherRows tiling{matrix.address, picks.address, picked.address, matrix.shape[0], matrix.shape[1], picks.len, share};
        return launch("CoreGatherRows", 0, ceil_div(picks.len, share), tiling,
                      {matrix.extent("x"), picks.extent("indices"), picked.extent("y")}, stream);
    });
}

SECOND_PHASE(aclnnCoreGatherRows)
