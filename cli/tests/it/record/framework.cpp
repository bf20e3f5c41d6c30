// A program on package.cpp that reuses executors in both ways.
#include "client.h"
#include "package.h"

extern "C" {
aclnnStatus aclSetInputTensorAddr(aclOpExecutor*, size_t, aclTensor*, void*);
void InitPTACacheThreadLocal();
void AddTensorAddrToCachedList(void*);
void SetPTAHashKey(uint64_t);
aclOpExecutor* PTAGetExecCache(uint64_t, uint64_t*);
aclnnStatus aclnnSecretGetWorkspaceSize(int64_t, uint64_t*, aclOpExecutor**);
aclnnStatus aclnnSecret(void*, uint64_t, aclOpExecutor*, aclrtStream);
}

static char* Index(int64_t value) { return Upload(&value, sizeof value); }

static void PickThroughCache(char* index, char* out) {
  API(InitPTACacheThreadLocal)();
  for (char* address : {index, out}) API(AddTensorAddrToCachedList)(address);
  API(SetPTAHashKey)(77);
  Planned planned{0, API(aclnnPick)};
  planned.executor = API(PTAGetExecCache)(77, &planned.size);
  if (!planned.executor) planned = PLAN(aclnnPick, Tensor(ACL_INT64, {1}, index), Tensor(ACL_INT64, {1}, out));
  planned.Launch();
}

int main() {
  Start();
  char *weights = Allocate(4096), *out = Allocate(64);
  float floats[] = {0.5f, -2};
  bool flags[] = {true, false};
  uint16_t half = 0x3e00;
  int64_t least = INT64_MIN;
  const aclScalar* scalars[] = {API(aclCreateScalar)(&half, ACL_FLOAT16), API(aclCreateScalar)(&least, ACL_INT64)};
  CALL(aclnnEveryType, Tensor(ACL_FLOAT16, {32, 16}, weights, {}, 0, ACL_FORMAT_FRACTAL_NZ), 0.25f, -3, "a \"mode\"", 1,
       API(aclCreateFloatArray)(floats, 2), 2, 3, API(aclCreateBoolArray)(flags, 2), 4, 5, -70000, 6, 7, true, 8.5f,
       API(aclCreateScalarList)(scalars, 2), UINT64_MAX, -__builtin_inf(), nullptr, Tensor(ACL_FLOAT, {}, out));

  for (int64_t value : {1, 2, 2}) PickThroughCache(Index(value), out);
  // What a queued call writes cannot be read here, until the stream has been waited for.
  PickThroughCache(out, weights);
  Wait();
  PickThroughCache(out, weights);

  aclTensor* index = Tensor(ACL_INT64, {}, Index(3));
  Planned repeated = PLAN(aclnnPick, index, Tensor(ACL_INT64, {}, out));
  API(aclSetAclOpExecutorRepeatable)(repeated.executor);
  repeated.Launch();
  API(aclSetInputTensorAddr)(repeated.executor, 0, index, Index(4));
  repeated.Launch();
  repeated.Launch();

  try {
    CALL(aclnnPick, nullptr, nullptr);
  } catch (int) {
    puts("caught");
  }
  CALL(aclnnSecret, 1);
  printf("%d\n", Wait());
}
