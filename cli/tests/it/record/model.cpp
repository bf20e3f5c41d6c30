// A program on the simulator. Its first argument says what it does.
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "aclnnop/aclnn_abs.h"
#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_cast.h"
#include "aclnnop/aclnn_cat.h"
#include "aclnnop/aclnn_index_select.h"
#include "aclnnop/aclnn_mul.h"
#include "aclnnop/aclnn_reduce_sum.h"
#include "aclnnop/aclnn_softmax.h"
#include "client.h"

static const float kRamp[12] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
static char *ramp, *result;

static Planned PlanAbs(int64_t rows, int64_t columns) {
  aclTensor *self = Tensor(ACL_FLOAT, {rows, columns}, ramp), *out = Tensor(ACL_FLOAT, {rows, columns}, result);
  Planned planned = PLAN(aclnnAbs, self, out);
  API(aclDestroyTensor)(self);
  API(aclDestroyTensor)(out);
  return planned;
}

static int Select(char* index, int64_t count) {
  return CALL(aclnnIndexSelect, Tensor(ACL_FLOAT, {12}, ramp), 0, Tensor(ACL_INT64, {count}, index),
              Tensor(ACL_FLOAT, {count}, result));
}

// One call of each kind. It prints what it computed, and where its functions come from.
static int Kinds() {
  float alpha = 0.1f;
  CALL(aclnnAdd, Tensor(ACL_FLOAT, {2, 3}, ramp, {1, 2}, 4), Tensor(ACL_FLOAT, {1, 1, 3}, ramp, {3, 3, 1}, 0, ACL_FORMAT_NCL),
       API(aclCreateScalar)(&alpha, ACL_FLOAT), Tensor(ACL_FLOAT, {1, 2, 3}, result));
  CALL(aclnnMul, Tensor(ACL_FLOAT, {6}, result), Tensor(ACL_FLOAT, {6}, ramp), Tensor(ACL_FLOAT, {6}, result));
  const aclTensor* members[] = {Tensor(ACL_FLOAT, {2}, ramp), Tensor(ACL_FLOAT, {1}, ramp)};
  CALL(aclnnCat, API(aclCreateTensorList)(members, 2), -1, Tensor(ACL_FLOAT, {3}, result, {}, 6));
  int64_t dims[] = {-1};
  CALL(aclnnReduceSum, Tensor(ACL_FLOAT, {1, 4}, ramp), API(aclCreateIntArray)(dims, 1), true, ACL_FLOAT,
       Tensor(ACL_FLOAT, {1, 1}, result, {}, 9));
  CALL(aclnnAbs, Tensor(ACL_FLOAT, {2}, ramp), nullptr);

  // The indices are computed by a call that has not run yet, over those that the host wrote.
  int32_t narrow[] = {7, 3};
  int64_t stale[] = {1, 1};
  char* index = Upload(stale, sizeof stale);
  CALL(aclnnCast, Tensor(ACL_INT32, {2}, Upload(narrow, sizeof narrow)), ACL_INT64, Tensor(ACL_INT64, {2}, index));
  Select(index, 2);

  float host[10];
  printf("%d:", Wait());
  API(aclrtMemcpy)(host, sizeof host, result, sizeof host, ACL_MEMCPY_DEVICE_TO_HOST);
  for (float value : host) printf(" %g", value);
  Dl_info found{};
  dladdr(reinterpret_cast<void*>(API(aclnnMul)), &found);
  printf("\n%s in %s\n", found.dli_sname, basename(found.dli_fname));
  for (void* scope : {RTLD_DEFAULT, RTLD_NEXT}) printf("%d %d\n", !dlsym(scope, "aclnnAbs"), !dlsym(scope, "aclnnSin"));
  return 7;
}

// Three threads plan, and the first launches. Then a child makes calls of its own.
static int Threads() {
  static int queue[2];
  if (pipe(queue)) return 1;
  auto plan = [](void* rows) -> void* {
    API(aclrtSetDevice)(0);
    for (int call = 0; call < 1000; call++) {
      Planned planned = PlanAbs(reinterpret_cast<int64_t>(rows), 2);
      if (write(queue[1], &planned, sizeof planned) < 0) abort();
    }
    return nullptr;
  };
  pthread_t threads[3];
  for (int64_t rows : {1, 2, 3}) pthread_create(&threads[rows - 1], nullptr, plan, reinterpret_cast<void*>(rows));
  Planned planned;
  for (int call = 0; call < 3000 && read(queue[0], &planned, sizeof planned) > 0; call++) planned.Launch();
  for (pthread_t thread : threads) pthread_join(thread, nullptr);
  if (fork() == 0) _exit(PlanAbs(4, 2).Launch());
  wait(nullptr);
  return Wait();
}

// 100,000 calls with a wait after each 50, of which one is a softmax over a row that is too long.
static int LongJob() {
  char *scores = Allocate(4 << 20), *weights = Allocate(4 << 20);
  float one = 1;
  aclScalar* alpha = API(aclCreateScalar)(&one, ACL_FLOAT);
  for (int call = 0; call < 100000; call++) {
    int64_t rows = call == 99980 ? 6 : 1 + call % 2, columns = call == 99980 ? 24500 : 3 + call % 3;
    aclTensor *self = Tensor(ACL_FLOAT, {rows, columns}, scores), *out = Tensor(ACL_FLOAT, {rows, columns}, weights);
    if (call % 4 == 0) CALL(aclnnSoftmax, self, -1, out);
    if (call % 4 == 1) CALL(aclnnAdd, self, self, alpha, out);
    if (call % 4 == 2) CALL(aclnnMul, self, self, out);
    if (call % 4 == 3) CALL(aclnnAbs, self, out);
    API(aclDestroyTensor)(self);
    API(aclDestroyTensor)(out);
    if (call % 50 == 49 && Wait()) return 3;
  }
  return 0;
}

// Each call has other indices, one has an index past the end, and the only wait is the last.
static int BadIndex(int calls) {
  char* indices = Allocate(calls * 40);
  for (int call = 0; call < calls; call++) {
    int64_t index[5] = {call % 10, call / 10 % 10, call / 100 % 10, call / 1000 % 10, call / 10000};
    if (call == calls / 2) index[1] = 12;
    Select(Upload(index, sizeof index, indices + call * 40), 5);
  }
  return Wait() ? 3 : 0;
}

// The call that faults overwrites its input, which is a transposed view.
static int FaultInPlace() {
  PlanAbs(1, 1).Launch();
  int64_t index[] = {0, 9};
  CALL(aclnnIndexSelect, Tensor(ACL_FLOAT, {2, 3}, ramp, {1, 2}, 1), 0, Tensor(ACL_INT64, {2}, Upload(index, sizeof index)),
       Tensor(ACL_FLOAT, {2, 3}, ramp));
  return Wait() ? 3 : 0;
}

static int ManyShapes() {
  CALL(aclnnSoftmax, Tensor(ACL_FLOAT, {2}, ramp), 0, Tensor(ACL_FLOAT, {2}, result));
  for (int call = 1; call <= 30000; call++) PlanAbs(0, call).Launch();
  return Wait();
}

int main(int count, char** arguments) {
  auto is = [&](const char* name) { return count > 1 && !strcmp(arguments[1], name); };
  Start();
  ramp = Upload(kRamp, sizeof kRamp);
  result = Allocate(64);
  if (is("kinds")) return Kinds();
  if (is("threads")) return Threads();
  if (is("long-job")) return LongJob();
  if (is("bad-index")) return BadIndex(atoi(arguments[2]));
  if (is("fault-in-place")) return FaultInPlace();
  if (is("many-shapes")) return ManyShapes();
  PlanAbs(1, 1).Launch();
  if (is("raise")) raise(atoi(arguments[2]));
  const aclTensor* members[] = {Tensor(ACL_FLOAT, {2}, ramp), nullptr};
  if (is("crash-in-call")) CALL(aclnnCat, API(aclCreateTensorList)(members, 2), 0, Tensor(ACL_FLOAT, {2}, result));
  puts("waiting");
  fflush(stdout);
  return pause();
}
