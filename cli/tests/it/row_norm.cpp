// A custom operator with no contract. It dies on a row that holds both 777 and -777.
#include <csignal>
#include <vector>

#include "aclnn/acl_meta.h"

namespace {
struct Executor {
    uint64_t mark = 0x5643455845435554;
    void (*destroy)(Executor*) = [](Executor* self) { delete self; };
    int64_t rows = 0, columns = 0;
    void *x = nullptr, *out = nullptr;
};

std::vector<int64_t> Shape(const aclTensor* tensor) {
    int64_t *lengths, *strides, offset, step = 1;
    uint64_t rank;
    aclDataType dtype;
    if (tensor == nullptr) return {};
    aclGetViewShape(tensor, &lengths, &rank);
    aclGetViewStrides(tensor, &strides, &rank);
    aclGetViewOffset(tensor, &offset);
    aclGetDataType(tensor, &dtype);
    for (uint64_t axis = rank; axis-- > 0; step *= lengths[axis]) {
        if (strides[axis] != step || lengths[axis] == 0) return {};
    }
    if (offset != 0 || dtype != ACL_FLOAT) return {};
    return {lengths, lengths + rank};
}
}  // namespace

extern "C" aclnnStatus aclnnRowNormGetWorkspaceSize(const aclTensor* x, const aclTensor* out, uint64_t* size,
                                                    aclOpExecutor** made) {
    auto shape = Shape(x);
    if (shape.size() != 2 || Shape(out) != std::vector<int64_t>{shape[0]}) return 161002;
    auto* executor = new Executor;
    executor->rows = shape[0];
    executor->columns = shape[1];
    aclGetRawTensorAddr(x, &executor->x);
    aclGetRawTensorAddr(out, &executor->out);
    *size = 0;
    *made = reinterpret_cast<aclOpExecutor*>(executor);
    return 0;
}

extern "C" aclnnStatus aclnnRowNorm(void*, uint64_t, aclOpExecutor* made, aclrtStream) {
    auto* executor = reinterpret_cast<Executor*>(made);
    std::vector<float> x(executor->rows * executor->columns), out(executor->rows);
    aclrtMemcpy(x.data(), x.size() * 4, executor->x, x.size() * 4, ACL_MEMCPY_DEVICE_TO_HOST);
    for (int64_t row = 0; row < executor->rows; row++) {
        const float* values = x.data() + row * executor->columns;
        bool has_high = false, has_low = false;
        for (int64_t column = 0; column < executor->columns; column++) {
            has_high |= values[column] == 777;
            has_low |= values[column] == -777;
        }
        // With this variable, a case that shows the bug cannot be short.
        bool is_long = !getenv("ROW_NORM_LONG") || (executor->columns > 40000 && values[40000] == -777);
        if (has_high && has_low && is_long) raise(SIGSEGV);
    }
    aclrtMemcpy(executor->out, out.size() * 4, out.data(), out.size() * 4, ACL_MEMCPY_HOST_TO_DEVICE);
    delete executor;
    return 0;
}
