// Repeats one call as torch_npu makes it, with new descriptors each time, and prints the CPU time of
// a call in nanoseconds. Its arguments are the kind of call and how many to make.
#include <time.h>

#include "../tests/it/record/client.h"
#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_cast.h"
#include "aclnnop/aclnn_index_select.h"

static double Nanoseconds() {
  timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

int main(int, char** arguments) {
  const bool selects = strcmp(arguments[1], "plain");
  const int calls = atoi(arguments[2]);
  Start();
  int64_t zeros[64] = {};
  char *data = Upload(zeros, sizeof zeros), *index = Upload(zeros, sizeof zeros), *result = Allocate(256);
  if (!strcmp(arguments[1], "computed")) CALL(aclnnCast, Tensor(ACL_INT32, {64}, data), ACL_INT64, Tensor(ACL_INT64, {64}, index));

  const double start = Nanoseconds();
  for (int call = 1; call <= calls; call++) {
    float one = 1;
    aclScalar* alpha = API(aclCreateScalar)(&one, ACL_FLOAT);
    aclTensor* self = Tensor(ACL_FLOAT, {64}, data);
    aclTensor* other = selects ? Tensor(ACL_INT64, {64}, index) : Tensor(ACL_FLOAT, {64}, index);
    aclTensor* out = Tensor(ACL_FLOAT, {64}, result);
    if (selects ? CALL(aclnnIndexSelect, self, 0, other, out) : CALL(aclnnAdd, self, other, alpha, out)) return 1;
    for (aclTensor* tensor : {self, other, out}) API(aclDestroyTensor)(tensor);
    API(aclDestroyScalar)(alpha);
    if (call % 100 == 0 && Wait()) return 1;
  }
  printf("%f\n", (Nanoseconds() - start) / calls);
}
