// A client of the simulated installation. Each scenario prints what it observes.
#include <cstring>
#include <iostream>
#include <map>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "acl/acl.h"
#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_gather.h"
#include "aclnnop/aclnn_scatter.h"

namespace {
aclrtStream stream;

template <typename... Values>
void show(Values... values) {
    ((std::cout << values << ' '), ...);
    std::cout.flush();
}

bool error_says(const char* words) {
    const char* text = aclGetRecentErrMsg();
    return text && std::strstr(text, words);
}

void* allocate(size_t size) {
    void* address = nullptr;
    aclrtMalloc(&address, size, ACL_MEM_MALLOC_HUGE_FIRST);
    return address;
}

void* upload(std::vector<float> values) {
    size_t size = values.size() * sizeof(float);
    void* address = allocate(size);
    aclrtMemcpy(address, size, values.data(), size, ACL_MEMCPY_HOST_TO_DEVICE);
    return address;
}

float download(void* address, int index) {
    float value = 0;
    aclrtMemcpy(&value, 4, static_cast<float*>(address) + index, 4, ACL_MEMCPY_DEVICE_TO_HOST);
    return value;
}

aclTensor* tensor(void* address, int64_t length, aclDataType dtype = ACL_FLOAT) {
    return aclCreateTensor(&length, 1, dtype, nullptr, 0, ACL_FORMAT_ND, &length, 1, address);
}

// out = in + 2 * in
aclOpExecutor* plan_triple(void* in, void* out, int64_t length) {
    float alpha = 2;
    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    aclnnAddGetWorkspaceSize(tensor(in, length), tensor(in, length), aclCreateScalar(&alpha, ACL_FLOAT),
                             tensor(out, length), &size, &executor);
    return executor;
}

int triple(void* in, void* out, int64_t length) { return aclnnAdd(nullptr, 0, plan_triple(in, out, length), stream); }

void result_at_synchronise() {
    void *in = upload({1, 2}), *out = upload({9, 9});
    show(triple(in, out, 2));
    show(download(out, 1));
    show(aclrtSynchronizeStream(stream));
    show(download(out, 0), download(out, 1));
}

void cache_hit_takes_new_addresses() {
    for (float value : {1.0f, 5.0f}) {
        void* out = upload({0});
        triple(upload({value}), out, 1);
        aclrtSynchronizeStream(stream);
        show(download(out, 0));
    }
}

void overrun_lands_in_neighbour() {
    void *out = upload({0}), *neighbour = upload({0}), *in = upload(std::vector<float>(17, 1));
    triple(in, out, 17);
    aclrtSynchronizeStream(stream);
    show(download(neighbour, 0));
}

void fault_persists() {
    void* small = upload({1});
    show(triple(small, small, 1 << 20));
    show(aclrtSynchronizeStream(stream));
    show(error_says("error code = 0x800000,"));
    show(triple(small, small, 1));
    show(aclrtSynchronizeStream(stream));
}

void copy_limit() {
    char host[128] = {};
    void* device = allocate(1);
    for (size_t size : {32, 33, 64, 65}) show(aclrtMemcpy(device, size, host, size, ACL_MEMCPY_HOST_TO_DEVICE));
}

void errors_pile_up() {
    uint64_t size = 7;
    aclOpExecutor* executor = nullptr;
    show(aclnnGatherGetWorkspaceSize(nullptr, 0, nullptr, nullptr, &size, &executor));
    triple(upload({1}), upload({1}), 1);
    show(size, error_says("null"));
    show(aclGetRecentErrMsg() == nullptr);
}

void context_per_thread() {
    std::thread([] { show(aclrtSynchronizeStream(stream)); }).join();
}

void synchronise_with_timeout() {
    triple(upload({1}), upload({1}), 1);
    show(aclrtSynchronizeStreamWithTimeout(stream, 1));
}

void time_outs() {
    for (uint64_t asked : {200000, 5000000, 0}) {
        uint64_t actual = 0;
        aclrtSetOpExecuteTimeOutV2(asked, &actual);
        show(actual / 1000);
    }
}

// Two values race for one place, first outside deterministic mode and then in it.
void results_by_mode() {
    void *out = upload({0}), *index = upload({0, 0}), *source = upload({5, 7}), *workspace = allocate(1 << 25);
    for (int is_deterministic : {0, 1}) {
        aclrtSetSysParamOpt(ACL_OPT_DETERMINISTIC, is_deterministic);
        std::set<float> results;
        for (int round = 0; round < 100; round++) {
            uint64_t size = 0;
            aclOpExecutor* executor = nullptr;
            aclnnInplaceScatterGetWorkspaceSize(tensor(out, 1), 0, tensor(index, 2, ACL_INT32), tensor(source, 2), 0,
                                                &size, &executor);
            aclnnInplaceScatter(workspace, size, executor, stream);
            aclrtSynchronizeStream(stream);
            results.insert(download(out, 0));
        }
        show(results.size());
    }
}

void launch_twice() {
    aclOpExecutor* executor = plan_triple(upload({1}), upload({1}), 1);
    show(aclnnAdd(nullptr, 0, executor, stream));
    show(aclnnAdd(nullptr, 0, executor, stream));
}

void read_device_pointer() { show(*static_cast<volatile float*>(upload({1}))); }

void version() {
    char package[] = "ops-nn", text[ACL_PKG_VERSION_MAX_SIZE];
    aclsysGetVersionStr(package, text);
    show(text, aclrtGetSocName());
}
}  // namespace

#define SCENARIO(name) {#name, name}

int main(int, char** argv) {
    const std::map<std::string, void (*)()> scenarios = {
        SCENARIO(result_at_synchronise), SCENARIO(cache_hit_takes_new_addresses), SCENARIO(overrun_lands_in_neighbour),
        SCENARIO(fault_persists), SCENARIO(copy_limit), SCENARIO(errors_pile_up), SCENARIO(context_per_thread),
        SCENARIO(synchronise_with_timeout), SCENARIO(launch_twice), SCENARIO(read_device_pointer), SCENARIO(version),
        SCENARIO(time_outs), SCENARIO(results_by_mode),
    };
    if (aclInit(nullptr) || aclrtSetDevice(0) || aclrtCreateStream(&stream)) {
        show(aclGetRecentErrMsg());
        return 1;
    }
    scenarios.at(argv[1])();
}
