// aclnnCoreAdd: the sum of two float32 tensors of one shape, in tiles that the cores take in turn.
#include "package.h"

namespace {

constexpr int64_t TILE = 2048;

struct Add {
    uint64_t self, other, out;
    int64_t len;

    void run() const {
        int32_t *left = buffer(0), *right = buffer(TILE);
        vcOperand first{left, ACL_FLOAT, 1, 8}, second{right, ACL_FLOAT, 1, 8};
        vcInstruction add{VC_ADD, 0, 1, 0, first, first, second};
        vcRegisters()->control |= VC_COUNTER_MODE;
        for (int64_t start = vcCoreIndex() * TILE; start < len; start += vcCoreCount() * TILE) {
            int64_t count = std::min(TILE, len - start);
            copy_in(left, self, start, count);
            copy_in(right, other, start, count);
            vcRegisters()->mask[0] = count;
            vcExecute(&add);
            // The bug: a tail that follows whole tiles is stored with one vector too many.
            copy_out(out, start, left, HAS_BUGS && start > 0 && count < TILE ? count + 64 : count);
        }
    }
};

}  // namespace

extern "C" aclnnStatus aclnnCoreAddGetWorkspaceSize(const aclTensor* self, const aclTensor* other, aclTensor* out,
                                                    uint64_t* size, aclOpExecutor** executor) {
    if (!self || !other || !out) return NULL_ARGUMENT;
    Tensor left(self), right(other), sum(out);
    for (const Tensor* tensor : {&left, &right, &sum}) {
        if (tensor->dtype != ACL_FLOAT || tensor->shape != sum.shape) return INVALID_ARGUMENT;
    }
    if (sum.shape.size() > 8 || !sum.is_dense()) return INVALID_ARGUMENT;

    // An input with strides is first copied to the workspace.
    uint64_t bytes = ceil_div(sum.len * ELEMENT_BYTES, 512) * 512;
    int copies = !left.is_dense() + !right.is_dense();
    return plan(copies * bytes, size, executor, [=](uint64_t workspace, aclrtStream stream) mutable {
        for (Tensor* input : {&left, &right}) {
            if (input->is_dense()) continue;
            vcView from = input->view(), to = sum.view();
            to.address = input->address = workspace;
            workspace += bytes;
            if (int status = vcCopyView(&to, &from, stream)) return status;
        }
        Add tiling{left.address, right.address, sum.address, sum.len};
        return launch("CoreAdd", sum.len % TILE != 0, std::min(CORES, ceil_div(sum.len, TILE)), tiling,
                      {left.extent("x1"), right.extent("x2"), sum.extent("y")}, stream);
    });
}

SECOND_PHASE(aclnnCoreAdd)
