// What the recorded programs share. They link the libraries, or with -DLOOK_UP find each function
// by dlsym in a library that is opened with RTLD_LOCAL, as torch_npu does.
#pragma once
#include <dlfcn.h>

#include <cstdio>
#include <cstring>
#include <initializer_list>

#include "aclnn/aclnn_base.h"

#ifdef LOOK_UP
inline void* LookUp(const char* name) {
  for (const char* library : {"libcust_opapi.so", "libopapi.so", "libnnopbase.so", "libascendcl.so"}) {
    void* handle = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
    if (void* found = handle ? dlsym(handle, name) : nullptr) return found;
  }
  fprintf(stderr, "no library has %s\n", name);
  exit(99);
}
#define API(name) ([] { static auto found = reinterpret_cast<decltype(&name)>(LookUp(#name)); return found; }())
#else
#define API(name) name
#endif

using Numbers = std::initializer_list<int64_t>;

inline aclrtStream stream;

inline void Start() {
  API(aclInit)(nullptr);
  API(aclrtSetDevice)(0);
  API(aclrtCreateStream)(&stream);
}

inline int Wait() { return API(aclrtSynchronizeStream)(stream); }

inline char* Allocate(size_t bytes) {
  void* memory = nullptr;
  API(aclrtMalloc)(&memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
  return static_cast<char*>(memory);
}

inline char* Upload(const void* host, size_t bytes, char* memory = nullptr) {
  if (!memory) memory = Allocate(bytes);
  API(aclrtMemcpy)(memory, bytes, host, bytes, ACL_MEMCPY_HOST_TO_DEVICE);
  return memory;
}

// The storage is one flat axis, as in torch_npu.
inline aclTensor* Tensor(aclDataType dtype, Numbers shape, void* memory, Numbers strides = {}, int64_t offset = 0,
                         aclFormat format = ACL_FORMAT_ND) {
  int64_t storage = 1 << 20;
  return API(aclCreateTensor)(shape.begin(), shape.size(), dtype, strides.size() ? strides.begin() : nullptr, offset,
                              format, &storage, 1, memory);
}

// A call between its two phases.
struct Planned {
  aclnnStatus status;
  aclnnStatus (*second_phase)(void*, uint64_t, aclOpExecutor*, aclrtStream);
  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;

  aclnnStatus Launch() const {
    static char* workspace = Allocate(16 << 20);
    return status ? status : second_phase(workspace, size, executor, stream);
  }
};

#define PLAN(name, ...)                                                                          \
  [&] {                                                                                          \
    Planned planned{0, API(name)};                                                               \
    planned.status = API(name##GetWorkspaceSize)(__VA_ARGS__, &planned.size, &planned.executor); \
    return planned;                                                                              \
  }()
#define CALL(...) PLAN(__VA_ARGS__).Launch()
