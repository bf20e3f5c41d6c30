// aclnnCoreRowSum: the sum of each row of an int32 matrix. The cores share out the columns, leave their
// partial sums in the workspace, meet at a barrier, and then share out the rows.
#include <numeric>

#include "package.h"

namespace {

constexpr int64_t TILE = 1024;

struct RowSum {
    uint64_t self, out, workspace;
    int64_t rows, columns;

    void run() const {
        int64_t core = vcCoreIndex(), cores = vcCoreCount();
        int32_t *values = buffer(8), *total = buffer(0);
        for (int64_t row = 0; row < rows; row++) {
            *total = 0;
            for (int64_t start = core * TILE; start < columns; start += cores * TILE) {
                int64_t count = std::min(TILE, columns - start);
                // The bug: a tail that follows whole tiles is loaded with a kilobyte more, which no sum shows.
                int64_t loaded = HAS_BUGS && start > 0 && count < TILE ? count + 256 : count;
                copy_in(values, self, row * columns + start, loaded);  // over-read
                *total = std::accumulate(values, values + count, uint32_t(*total));
            }
            copy_out(workspace, row * cores + core, total, 1);
        }
        vcBarrier();
        for (int64_t row = core; row < rows; row += cores) {
            copy_in(values, workspace, row * cores, cores);
            *total = std::accumulate(values, values + cores, 0u);
            copy_out(out, row, total, 1);
        }
    }
};

}  // namespace

extern "C" aclnnStatus aclnnCoreRowSumGetWorkspaceSize(const aclTensor* self, aclTensor* out, uint64_t* size,
                                                       aclOpExecutor** executor) {
    if (!self || !out) return NULL_ARGUMENT;
    Tensor matrix(self), sums(out);
    if (!matrix.is_dense(ACL_INT32, 2) || !sums.is_dense(ACL_INT32, 1) || sums.len != matrix.shape[0]) {
        return INVALID_ARGUMENT;
    }
    int64_t rows = matrix.shape[0], columns = matrix.shape[1], cores = std::min(CORES, ceil_div(columns, TILE));
    uint64_t bytes = rows * cores * ELEMENT_BYTES;
    return plan(bytes, size, executor, [=](uint64_t workspace, aclrtStream stream) {
        RowSum tiling{matrix.address, sums.address, workspace, rows, columns};
        return launch("CoreRowSum", cores > 1, cores, tiling,
                      {matrix.extent("x"), sums.extent("y"), {"workspace", workspace, bytes}}, stream);
    });
}

SECOND_PHASE(aclnnCoreRowSum)
