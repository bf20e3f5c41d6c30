// A custom package with a runtime of its own. It offers little more than an installation must, keeps
// an executor cache as torch_npu uses it, and reports a fault only once.
#include "package.h"

#include <cstdio>
#include <cstring>

static bool has_fault;
static uint64_t cached_key, current_key;

static aclnnStatus Plan(aclOpExecutor** executor) {
  *executor = static_cast<aclOpExecutor*>(malloc(1));
  return 0;
}

extern "C" {
aclError aclInit(const char*) { return 0; }
aclError aclrtSetDevice(int32_t) { return 0; }
aclError aclrtCreateStream(aclrtStream*) { return 0; }
aclError aclrtMalloc(void** memory, size_t size, aclrtMemMallocPolicy) { return !(*memory = calloc(size, 1)); }
aclError aclrtMemcpy(void* to, size_t, const void* from, size_t count, aclrtMemcpyKind) { return !memcpy(to, from, count); }
aclError aclrtSynchronizeStream(aclrtStream) { return has_fault ? (has_fault = false, 507035) : 0; }

aclTensor* aclCreateTensor(const int64_t*, uint64_t, aclDataType, const int64_t*, int64_t, aclFormat, const int64_t*,
                           uint64_t, void*) { return static_cast<aclTensor*>(malloc(1)); }
aclScalar* aclCreateScalar(void*, aclDataType) { return static_cast<aclScalar*>(malloc(1)); }
aclFloatArray* aclCreateFloatArray(const float*, uint64_t) { return static_cast<aclFloatArray*>(malloc(1)); }
aclBoolArray* aclCreateBoolArray(const bool*, uint64_t) { return static_cast<aclBoolArray*>(malloc(1)); }
aclScalarList* aclCreateScalarList(const aclScalar* const*, uint64_t) { return static_cast<aclScalarList*>(malloc(1)); }
aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor*) { return 0; }
aclnnStatus aclSetInputTensorAddr(aclOpExecutor*, size_t, aclTensor*, void*) { return 0; }

void InitPTACacheThreadLocal() {}
void AddTensorAddrToCachedList(void*) {}
void SetPTAHashKey(uint64_t key) { current_key = key; }
aclOpExecutor* PTAGetExecCache(uint64_t key, uint64_t*) {
  aclOpExecutor* executor = nullptr;
  if (key == cached_key) Plan(&executor);
  return executor;
}

aclnnStatus aclnnPickGetWorkspaceSize(const aclTensor* index, const aclTensor*, uint64_t*, aclOpExecutor** executor) {
  if (!index) throw 5;
  puts("planned");
  cached_key = current_key;
  return Plan(executor);
}
aclnnStatus aclnnPick(void*, uint64_t, aclOpExecutor*, aclrtStream) { return 0; }

aclnnStatus aclnnEveryTypeGetWorkspaceSize(
    const aclTensor* x, float f0, int8_t small, const char* mode, double d1, const aclFloatArray*, double, double,
    const aclBoolArray*, double, double, int32_t narrow, double, double d7, bool flag, float spilt, const aclScalarList*,
    uint64_t wide, double last, const char*, const aclTensor* out, uint64_t* size, aclOpExecutor** executor) {
  printf("%g %d %s %g %d %g %d %g %lu %g\n", f0, small, mode, d1, narrow, d7, flag, spilt, wide, last);
  return aclnnPickGetWorkspaceSize(x, out, size, executor);
}
aclnnStatus aclnnEveryType(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream) {
  return aclnnPick(workspace, size, executor, stream);
}

aclnnStatus aclnnSecretGetWorkspaceSize(int64_t, uint64_t*, aclOpExecutor** executor) { return Plan(executor); }
aclnnStatus aclnnSecret(void*, uint64_t, aclOpExecutor*, aclrtStream) { return !(has_fault = true); }
}
