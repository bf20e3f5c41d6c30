// Kernels that fail or stray. vector_core.rs finds a line by the name in its comment.
#include <dlfcn.h>
#include <unistd.h>

#include <csignal>

#include "harness.h"

static volatile int zero = 0, sink;

static int recurse(int depth) { return depth < 0 ? 0 : recurse(depth + 1) + zero; }

// Runs past an array on the stack, as a kernel does that keeps a flag for each of too many rows.
[[gnu::noinline]] static void smash(volatile uint8_t* global) {
    auto frame = static_cast<volatile uint64_t*>(__builtin_frame_address(0));
    for (int word = 0; word < 8; word++) frame[word] = 0x100000001;
    global[int64_t{1} << 34] = 1;
}

static void fail(const std::string& how, volatile uint8_t* global) {
    auto data = const_cast<uint8_t*>(global);
    if (how == "unmapped-copy") load(data + (1 << 30), 32);               // unmapped-copy
    if (how == "null-copy") store(vcGlobal(0), 32);                       // null-copy
    if (how == "unmapped-scalar") global[int64_t{1} << 34] = 1;           // unmapped-scalar
    if (how == "buffer-copy") load(data, 64, VC_BUFFER_BYTES - 32);       // buffer-copy
    if (how == "buffer-scalar") sink = vcBuffer()[VC_BUFFER_BYTES];       // buffer-scalar
    if (how == "buffer-wrap") sink = vcBuffer()[uint32_t(zero - 1)];      // buffer-wrap
    if (how == "misaligned") load(data, 32, 16);                          // misaligned
    if (how == "atomic") vcSetAtomic(VC_ATOMIC_ADD, 0), store(data + 2, 4);  // atomic
    if (how == "assertion") vcTrap("rows > 0");                           // assertion
    if (how == "division") sink = sink / zero;                            // division
    if (how == "deadlock") vcWait(2);                                     // deadlock
    while (how == "polling") vcYield();
    if (how == "loop") while (zero == 0) sink = 1;                        // loop
    if (how == "allocating") while (zero == 0) std::string(5000, 'x');
#ifdef __x86_64__
    if (how == "illegal") asm volatile("ud2");
#else
    if (how == "illegal") asm volatile(".inst 0");
#endif
    if (how == "smashed") smash(global);
    if (how == "recursion") sink = recurse(0);
}

// One of three cores fails. After a reset the same must happen again.
SCENARIO(fault) {
    uint64_t limit;
    aclrtSetOpExecuteTimeOutV2(std::stoull(words[1]), &limit);
    for (int round = 0; round < 2; round++) {
        auto data = zeros<uint8_t>(64);
        say(run(3, [=] { vcCoreIndex() == 1 ? fail(words[0], data.global()) : void(); }));
        say(enqueue(1, [] {}));
        aclrtResetDevice(0), aclrtSetDevice(0);
    }
    say_error();
}

SCENARIO(freed_memory) {
    auto data = zeros<uint8_t>(64);
    say(run(1, [=] { *data.global() = 1; }));
    aclrtFree(data.device());
    say(run(1, [=] { *data.global() = 1; }));
}

SCENARIO(endless_kernel_and_short_wait) {
    enqueue(1, [] { fail("loop", nullptr); });
    say(aclrtSynchronizeStreamWithTimeout(nullptr, 1));
}

SCENARIO(no_kernel) {
    auto count = zeros<int32_t>(1);
    say(enqueue(2, [] { vcUnsupported("vfancy"); }));
    say(run(1, [=] { *count.global() += 1; }));
    say(run(1, [=] { *count.global() += 10; }));
    count.print();
    say_error();
}

SCENARIO(host_crash) {
    if (words[0] == "handled") signal(SIGSEGV, [](int) { say("handler"), _exit(0); });
    auto data = zeros<uint8_t>(64);
    say(run(1, [=] { *data.global() = 1; }));
    if (words[1] == "sent") raise(SIGSEGV);
    if (words[1] == "pointer") sink = *static_cast<uint8_t*>(data.device());
}

SCENARIO(strays) {
    auto arena = zeros<uint8_t>(4096);
    std::vector<vcExtent> extents{{"x", arena.address + 512, 40}, {"y \"2\"", arena.address + 1088, 64}};
    say_trace();
    run(4, [=] {
        uint8_t *x = arena.global() + 512, *y = arena.global() + 1088;
        load(x, 8, 0, 2, 24);
        vcCheckScalar(y + 60, 4, true);
        load(x, 41 + vcCoreIndex());  // over-read
        if (vcCoreIndex() != 2) return;
        load(y - 8, 16);              // under-read
        load(x, 8, 0, 2, 600);        // strided
        vcCheckScalar(x + 300, 2, false);  // scalar
        memset(vcBuffer(), 9, 96);
        store(y, 96);                 // overrun
    }, extents);
    say_trace();
    say_trace();
    std::cout << "[" << arena.address << "," << +arena.read()[1088 + 95] << "]\n";
}

// Writes into the padding of many list members, and then one line that reads on both sides.
SCENARIO(strays_among_harmless_ones) {
    constexpr int MEMBERS = 1100, STEP = 512;
    auto arena = zeros<uint8_t>((MEMBERS + 2) * STEP);
    std::vector<vcExtent> extents;
    for (int member = 1; member <= MEMBERS; member++) extents.push_back({"member", arena.address + member * STEP, 40});
    run(1, [=] {
        for (int member = 1; member <= MEMBERS; member++) store(arena.global() + member * STEP, 64);
        for (int offset : {-8, 48}) load(arena.global() + STEP + offset, 16);
        load(arena.global() + 2 * STEP, 140);
    }, extents);
    say_trace();
}

SCENARIO(strays_without_extents) {
    auto data = zeros<uint8_t>(32);
    run(1, [=] { load(data.global(), 64); });
    run(1, [=] { load(data.global(), 70), load(data.global(), 64, VC_BUFFER_BYTES - 32); });
    say_trace();
}

SCENARIO(library_loaded_later) {
    auto data = zeros<uint8_t>(32);
    run(1, [=] { load(data.global(), 100); });
    npufuzzTakeTrace();
    auto kernel = reinterpret_cast<void (*)(uint8_t*)>(dlsym(dlopen("./liblate.so", RTLD_NOW), "late_kernel"));
    run(1, [=] { kernel(data.global()); });  // late call
    say_trace();
}
