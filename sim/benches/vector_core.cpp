// Launches a second of processor time, each with its synchronise and its trace.
#include <algorithm>
#include <cstdlib>
#include <ctime>

#include "acl/acl.h"
#include "npufuzz/vector_core.h"

constexpr uint64_t MOST_BYTES = 16 << 20, TILE_BYTES = 32 << 10;

// Copies `bytes` through the buffer, a share on each core.
struct Copy {
    uint64_t from, to, bytes;
    bool has_barrier;

    static void run(void* arguments) {
        auto [from, to, bytes, has_barrier] = *static_cast<Copy*>(arguments);
        uint64_t end = bytes * (vcCoreIndex() + 1) / vcCoreCount();
        for (uint64_t start = bytes * vcCoreIndex() / vcCoreCount(); start < end; start += TILE_BYTES) {
            uint32_t len = std::min(TILE_BYTES, end - start);
            vcTransfer in{vcBuffer(), vcGlobal(from + start), VC_GLOBAL_TO_BUFFER, 1, len, 0, 0, 1, 0, 0};
            vcTransfer out{vcGlobal(to + start), vcBuffer(), VC_BUFFER_TO_GLOBAL, 1, len, 0, 0, 1, 0, 0};
            vcTransferData(&in);
            vcTransferData(&out);
        }
        if (has_barrier) vcBarrier();
    }
};

template <class Launch>
double rate(Launch launch) {
    auto repeat = [&](int times) {
        clock_t start = clock();
        while (times-- > 0) {
            if (launch() != 0 || aclrtSynchronizeDevice() != 0) fputs(aclGetRecentErrMsg(), stderr), exit(1);
            npufuzzTakeTrace();
        }
        return double(clock() - start) / CLOCKS_PER_SEC;
    };
    repeat(1);
    for (int times = 1;; times *= 2) {
        if (double seconds = repeat(times); seconds > 0.1) return times / seconds;
    }
}

void print_row(const char* label, Copy copy, uint64_t input_bytes) {
    printf("%8lu bytes%-12s", copy.bytes, label);
    vcExtent extents[] = {{"x", copy.from, input_bytes}, {"y", copy.to, copy.bytes}};
    for (uint32_t cores : {1, 8, 40}) {
        vcKernel kernel{"Copy", 0, cores, Copy::run, &copy, sizeof copy, extents, 2, nullptr};
        printf("%10.0f", rate([&] { return vcLaunch(&kernel, nullptr); }));
    }
    puts("");
}

int main() {
    uint64_t from, to;
    aclInit(nullptr);
    aclrtSetDevice(0);
    for (uint64_t* address : {&from, &to}) {
        aclrtMalloc(reinterpret_cast<void**>(address), MOST_BYTES, ACL_MEM_MALLOC_HUGE_FIRST);
        aclrtMemset(reinterpret_cast<void*>(*address), MOST_BYTES, 1, MOST_BYTES);
    }
    printf("%-26s%10s%10s%10s\n", "launches a second", "1 core", "8 cores", "40 cores");
    for (uint64_t bytes : {1 << 12, 1 << 16, 1 << 20, 1 << 24}) print_row("", {from, to, bytes, false}, bytes);
    print_row(", barrier", {from, to, 4096, true}, 4096);
    print_row(", over-read", {from, to, 4096, false}, 0);

    int64_t shape[] = {2048, 2048}, by_rows[] = {2048, 1}, by_columns[] = {1, 2048};
    vcView source{from, ACL_FLOAT, 2, shape, by_rows}, transposed{from, ACL_FLOAT, 2, shape, by_columns};
    vcView target{to, ACL_FLOAT, 2, shape, by_rows}, halves{to, ACL_FLOAT16, 2, shape, by_rows};
    auto print = [](const char* label, double launches) { printf("%-26s%10.1f\n", label, launches * MOST_BYTES / 1e9); };
    printf("\n%-26s%10s\n", "float32 [2048, 2048]", "GB/s");
    print("copy", rate([&] { return vcCopyView(&target, &source, nullptr); }));
    print("transpose", rate([&] { return vcCopyView(&target, &transposed, nullptr); }));
    print("cast to float16", rate([&] { return vcCopyView(&halves, &source, nullptr); }));
    print("fill", rate([&] { return vcFill(&target, shape, nullptr); }));
}
