// The operators of package.cpp that have a header. None has a contract.
#pragma once
#include "aclnn/aclnn_base.h"

extern "C" {
aclnnStatus aclnnEveryTypeGetWorkspaceSize(
    const aclTensor* x, float f0, int8_t small, const char* mode, double d1, const aclFloatArray* floats, double d2,
    double d3, const aclBoolArray* flags, double d4, double d5, int32_t narrow, double d6, double d7, bool flag,
    float spilt, const aclScalarList* scalars, uint64_t wide, double last, const char* absent, const aclTensor* out,
    uint64_t* workspaceSize, aclOpExecutor** executor);
aclnnStatus aclnnEveryType(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream);
aclnnStatus aclnnPickGetWorkspaceSize(const aclTensor* index, const aclTensor* out, uint64_t* workspaceSize,
                                      aclOpExecutor** executor);
aclnnStatus aclnnPick(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream);
}
