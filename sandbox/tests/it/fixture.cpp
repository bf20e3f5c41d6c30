// The least that an installation must offer, in one library, with operators that misbehave on request.
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fcntl.h>
#include <functional>
#include <mutex>
#include <sstream>
#include <stdexcept>
#include <string>
#include <sys/file.h>
#include <unistd.h>
#include <vector>

struct Tensor {
    std::vector<int64_t> shape, strides, storage;
    int dtype, format;
    int64_t offset;
    char* data;
};
struct Scalar { int dtype; double value; };
using Ints = std::vector<int64_t>;
using Floats = std::vector<float>;
using Bools = std::vector<bool>;
using Tensors = std::vector<Tensor*>;
using Scalars = std::vector<Scalar*>;
using Task = std::function<int(char* workspace)>;

static std::function<int()> queued;
static int live_handles;
static volatile int zero;
static std::mutex registry;
static volatile bool is_tainted;

template <class T> static T* made(T* handle) { ++live_handles; return handle; }
template <class T> static int gone(T* handle) { live_handles -= handle != nullptr; delete handle; return 0; }

static void show(std::ostream& out, int8_t value) { out << int(value); }
template <class T> static void show(std::ostream& out, T value) { out << value; }
static void show(std::ostream& out, const char* text) { out << (text ? text : "null"); }
static void show(std::ostream& out, Scalar* s) { s ? out << s->dtype << ':' << s->value : out << "null"; }
static void show(std::ostream& out, Tensor* tensor);
template <class T> static void show(std::ostream& out, std::vector<T>* items) {
    if (!items) return show(out, "null");
    out << '[';
    for (T item : *items) show(out, item), out << ',';
    out << ']';
}
static void show(std::ostream& out, Tensor* tensor) {
    if (!tensor) return show(out, "null");
    out << tensor->dtype << ':' << tensor->format << ':' << tensor->offset;
    for (Ints* dims : {&tensor->shape, &tensor->strides, &tensor->storage}) show(out, dims);
}
template <class... T> static void print(T... values) {
    std::ostringstream out;
    ((show(out, values), out << ' '), ...);
    puts(out.str().c_str());
    fflush(stdout);
}

static int recurse(int depth) { volatile char frame[512] = {}; return zero ? 0 : recurse(depth + 1) + frame[0]; }

namespace fixture {
static int misbehave(const std::string& how) {
    if (how == "locked") registry.lock();
    if (how == "tainting") is_tainted = true;
    if (how == "fragile" && is_tainted) abort();
    if (how == "divide") raise(SIGFPE);
    if (how == "wild") return *reinterpret_cast<volatile int*>(zero + (1L << 44));
    if (how == "segv" || how == "locked" || how == "tainting") return *reinterpret_cast<volatile int*>(zero + 8L);
    if (how == "abort") abort();
    if (how == "overflow") return recurse(0);
    if (how == "throw") throw std::runtime_error("thrown on request");
    if (how == "exit") exit(7);
    if (how == "heap") {
        char* block = static_cast<char*>(malloc(4000));
        memset(block - 8 + zero, 0xff, 8);
        free(block);
    }
    if (how == "spin") print("spinning");
    while (how == "spin") zero = 0;
    while (how == "sleep") sleep(1);
    while (how == "eat") memset(malloc(1 << 20), 1, 1 << 20), usleep(500);
    if (how == "leak") memset(malloc(1 << 20), 1, 1 << 20), usleep(1000);
    if (how == "fault") return 507035;
    if (how == "refuse") return 161002;
    return 0;
}
}  // namespace fixture

#define SECOND_PHASE(name)                                              \
    int name(char* workspace, uint64_t, Task* task, void*) {            \
        queued = [=, run = *task] { return run(workspace); };           \
        delete task;                                                    \
        return 0;                                                       \
    }

extern "C" {
int aclInit(const char*) { return 0; }
// With FIXTURE_DEVICE, opening is slow and adds a byte to that file. FIXTURE_EXCLUSIVE admits one
// process, and with FIXTURE_BULKY each takes 64 MiB.
int aclrtSetDevice(int32_t id) {
    static bool is_open;
    if (getenv("FIXTURE_DEVICE") && !is_open) {
        int device = open(getenv("FIXTURE_DEVICE"), O_WRONLY | O_APPEND);
        if (getenv("FIXTURE_EXCLUSIVE") && flock(device, LOCK_EX | LOCK_NB)) return 507033;
        if (getenv("FIXTURE_BULKY")) memset(malloc(64 << 20), 1, 64 << 20);
        usleep(1100000);
        is_open = write(device, "+", 1) == 1;
    }
    return id == 0 ? 0 : 107001;
}
const char* aclrtGetSocName() { return "Ascend910B3"; }
int aclrtCreateStream(void** stream) { *stream = &queued; return 0; }
int aclrtSynchronizeStream(void*) { return queued(); }
int aclrtMalloc(void** block, size_t bytes, int) { return bytes && !posix_memalign(block, 64, bytes) ? 0 : 100000; }
int aclrtFree(void* block) { free(block); return 0; }
int aclrtMemcpy(void* to, size_t, const void* from, size_t bytes, int) { memcpy(to, from, bytes); return 0; }

Tensor* aclCreateTensor(const int64_t* shape, uint64_t rank, int dtype, const int64_t* strides, int64_t offset,
                        int format, const int64_t* storage, uint64_t storage_rank, char* data) {
    return made(new Tensor{{shape, shape + rank}, {strides, strides + rank}, {storage, storage + storage_rank},
                           dtype, format, offset, data});
}
Scalar* aclCreateScalar(void* value, int dtype) {
    return made(new Scalar{dtype, dtype == 0 ? *static_cast<float*>(value) : double(*static_cast<int64_t*>(value))});
}
Ints* aclCreateIntArray(const int64_t* items, uint64_t n) { return made(new Ints(items, items + n)); }
Floats* aclCreateFloatArray(const float* items, uint64_t n) { return made(new Floats(items, items + n)); }
Bools* aclCreateBoolArray(const bool* items, uint64_t n) { return made(new Bools(items, items + n)); }
Tensors* aclCreateTensorList(Tensor* const* items, uint64_t n) { return made(new Tensors(items, items + n)); }
Scalars* aclCreateScalarList(Scalar* const* items, uint64_t n) { return made(new Scalars(items, items + n)); }
int aclDestroyTensor(Tensor* handle) { return gone(handle); }
int aclDestroyScalar(Scalar* handle) { return gone(handle); }
int aclDestroyIntArray(Ints* handle) { return gone(handle); }
int aclDestroyFloatArray(Floats* handle) { return gone(handle); }
int aclDestroyBoolArray(Bools* handle) { return gone(handle); }
int aclDestroyTensorList(Tensors* list) { for (auto* item : *list) gone(item); return gone(list); }
int aclDestroyScalarList(Scalars* list) { for (auto* item : *list) gone(item); return gone(list); }

// Prints its 45 arguments; with the last two, that is the vendor's longest signature.
#define GROUP(n) bool b##n, int8_t c##n, float f##n, int32_t i##n, double d##n, int64_t l##n
#define USE(n) b##n, c##n, f##n, i##n, d##n, l##n
int aclnnEchoGetWorkspaceSize(GROUP(0), GROUP(1), GROUP(2), GROUP(3), GROUP(4), Tensor* view, Tensor* absent,
                              Tensors* tensors, Tensors* no_list, Tensors* empty, Scalar* scalar, Scalars* scalars,
                              Ints* ints, Floats* floats, Bools* bools, const char* text, const char* no_text,
                              int dtype, int plain, uint64_t large, uint64_t* size, Task**) {
    print(USE(0), USE(1), USE(2), USE(3), USE(4), view, absent, tensors, no_list, empty, scalar, scalars, ints,
          floats, bools, text, no_text, dtype, plain, large);
    *size = live_handles;
    return 0;
}
SECOND_PHASE(aclnnEcho)

int aclnnMisbehaveGetWorkspaceSize(const char* how, bool late, uint64_t* size, Task** task) {
    registry.lock(), registry.unlock();
    if (!late) return fixture::misbehave(how);
    *size = 0;
    *task = new Task([how = std::string(how)](char*) { return fixture::misbehave(how); });
    return 0;
}
SECOND_PHASE(aclnnMisbehave)

// Writes `bytes` ones from byte `from` of a tensor's storage, or of the workspace for target 3.
int aclnnWriteGetWorkspaceSize(Tensor* in, Tensor* out, Tensor* next, int64_t target, int64_t from, int64_t bytes,
                               uint64_t* size, Task** task) {
    *size = 1001;
    *task = new Task([=](char* workspace) {
        char* starts[] = {in->data, out->data, next->data, workspace};
        memset(starts[target] + from, 1, bytes);
        return 0;
    });
    return 0;
}
SECOND_PHASE(aclnnWrite)

int aclnnGetenvGetWorkspaceSize(const char* name, uint64_t*, Task**) { return getenv(name) ? 0 : 161001; }
SECOND_PHASE(aclnnGetenv)

int aclnnInitGetWorkspaceSize(uint64_t*, Task**) { return 0; }
SECOND_PHASE(aclnnInit)
}
