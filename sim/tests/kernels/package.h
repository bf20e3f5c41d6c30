// What the operators of this custom package share. Each runs its kernel on the vector core model.
// With -DPLANTED_BUGS each has one bug.
#pragma once
#include <algorithm>
#include <functional>
#include <vector>

#include "aclnn/acl_meta.h"
#include "npufuzz/vector_core.h"

#ifdef PLANTED_BUGS
constexpr bool HAS_BUGS = true;
#else
constexpr bool HAS_BUGS = false;
#endif

constexpr aclnnStatus NULL_ARGUMENT = 161001, INVALID_ARGUMENT = 161002;
constexpr int64_t CORES = 40;
// Every dtype of the package has this size.
constexpr int64_t ELEMENT_BYTES = 4;

inline int64_t ceil_div(int64_t count, int64_t size) { return (count + size - 1) / size; }

struct Tensor {
    std::vector<int64_t> shape, strides;
    aclDataType dtype;
    // Of the first element.
    uint64_t address;
    // Zero if the tensor is empty or absurd.
    int64_t len = 1;

    explicit Tensor(const aclTensor* tensor)
        : shape(array(aclGetViewShape, tensor)), strides(array(aclGetViewStrides, tensor)) {
        int64_t offset;
        void* storage;
        aclGetDataType(tensor, &dtype);
        aclGetViewOffset(tensor, &offset);
        aclGetRawTensorAddr(tensor, &storage);
        address = reinterpret_cast<uint64_t>(storage) + uint64_t(offset) * ELEMENT_BYTES;
        for (int64_t size : shape) {
            if (size < 0 || __builtin_mul_overflow(len, size, &len) || len > INT64_MAX / 64) len = 0;
        }
    }

    bool is_dense() const {
        int64_t expected = 1;
        for (size_t axis = shape.size(); len > 0 && axis-- > 0; expected *= shape[axis]) {
            if (shape[axis] != 1 && strides[axis] != expected) return false;
        }
        return len > 0;
    }
    bool is_dense(aclDataType wanted, size_t rank) const { return dtype == wanted && shape.size() == rank && is_dense(); }
    vcExtent extent(const char* name) const { return {name, address, uint64_t(len * ELEMENT_BYTES)}; }
    vcView view() const { return {address, dtype, uint32_t(shape.size()), shape.data(), strides.data()}; }

private:
    static std::vector<int64_t> array(decltype(aclGetViewShape) get, const aclTensor* tensor) {
        int64_t* values;
        uint64_t count;
        get(tensor, &values, &count);
        std::vector<int64_t> copy(values, values + count);
        delete[] values;
        return copy;
    }
};

using Work = std::function<int(uint64_t workspace, aclrtStream stream)>;

struct aclOpExecutor : vcExecutor {
    Work work;
};

// Ends a first phase.
inline aclnnStatus plan(uint64_t workspace_bytes, uint64_t* size, aclOpExecutor** executor, Work work) {
    if (!size || !executor) return NULL_ARGUMENT;
    auto destroy = [](vcExecutor* own) { delete static_cast<aclOpExecutor*>(own); };
    *size = workspace_bytes;
    *executor = new aclOpExecutor{{VC_EXECUTOR_MARK, destroy}, std::move(work)};
    return 0;
}

#define SECOND_PHASE(name)                                                                            \
    extern "C" aclnnStatus name(void* workspace, uint64_t, aclOpExecutor* executor, aclrtStream stream) { \
        if (!executor) return NULL_ARGUMENT;                                                          \
        int status = executor->work(reinterpret_cast<uint64_t>(workspace), stream);                   \
        delete executor;                                                                              \
        return status;                                                                                \
    }

// A kernel is its tiling data, with a method `run`.
template <class Kernel>
int launch(const char* name, uint64_t tiling_key, int64_t cores, const Kernel& tiling, std::vector<vcExtent> extents,
           aclrtStream stream) {
    auto entry = [](void* arguments) { static_cast<const Kernel*>(arguments)->run(); };
    vcKernel kernel{name,          tiling_key,     uint32_t(cores), entry,      &tiling,
                    sizeof tiling, extents.data(), extents.size(),  "package.h"};
    return vcLaunch(&kernel, stream);
}

inline int32_t* buffer(int64_t element) { return reinterpret_cast<int32_t*>(vcBuffer()) + element; }

inline void copy_in(int32_t* to, uint64_t tensor, int64_t first, int64_t count) {
    void* from = vcGlobal(tensor + first * ELEMENT_BYTES);
    vcTransfer transfer{to, from, VC_GLOBAL_TO_BUFFER, 1, uint32_t(count * ELEMENT_BYTES), 0, 0, ELEMENT_BYTES, 0, 0};
    vcTransferData(&transfer);
}

inline void copy_out(uint64_t tensor, int64_t first, const int32_t* from, int64_t count) {
    void* to = vcGlobal(tensor + first * ELEMENT_BYTES);
    vcTransfer transfer{to, from, VC_BUFFER_TO_GLOBAL, 1, uint32_t(count * ELEMENT_BYTES), 0, 0, ELEMENT_BYTES, 0, 0};
    vcTransferData(&transfer);
}
