// What the scenarios of the vector core share. Each prints what it sees, for vector_core.rs to judge.
#pragma once
#include <cstring>
#include <iostream>
#include <string>
#include <vector>

#include "acl/acl.h"
#include "npufuzz/vector_core.h"

bool add_scenario(const char* name, void (*body)());
#define SCENARIO(name)                                          \
    static void name();                                         \
    static const bool name##_is_added = add_scenario(#name, name); \
    static void name()

// The scenario's own words from the command line.
extern std::vector<std::string> words;

template <class... T>
void say(const T&... values) {
    ((std::cout << values << ' '), ...) << std::flush;
}

// Values in an allocation of their own.
template <class T>
struct Array {
    uint64_t address;
    size_t len;

    Array(const std::vector<T>& values) : len(values.size()) {
        aclrtMalloc(reinterpret_cast<void**>(&address), bytes(), ACL_MEM_MALLOC_HUGE_FIRST);
        aclrtMemcpy(device(), bytes(), values.data(), bytes(), ACL_MEMCPY_HOST_TO_DEVICE);
    }
    size_t bytes() const { return len * sizeof(T); }
    void* device() const { return reinterpret_cast<void*>(address); }
    T* global() const { return static_cast<T*>(vcGlobal(address)); }
    std::vector<T> read() const {
        std::vector<T> values(len);
        aclrtMemcpy(values.data(), bytes(), device(), bytes(), ACL_MEMCPY_DEVICE_TO_HOST);
        return values;
    }
    void print() const {
        for (T value : read()) say(+value);
    }
};

template <class T>
Array<T> zeros(size_t len) {
    return std::vector<T>(len);
}

// What a kernel captures by value becomes its arguments.
template <class Body>
int enqueue(uint32_t cores, Body body, std::vector<vcExtent> extents = {}, bool is_batch_mode = false) {
    auto entry = [](void* arguments) { (*static_cast<Body*>(arguments))(); };
    vcKernel kernel{"Demo", 10000000007, cores, entry, &body, sizeof body, extents.data(), extents.size(), "harness.h",
                    is_batch_mode};
    return vcLaunch(&kernel, nullptr);
}

template <class Body>
int run(uint32_t cores, Body body, std::vector<vcExtent> extents = {}) {
    int status = enqueue(cores, body, extents);
    return status != 0 ? status : aclrtSynchronizeDevice();
}

// Like a toolkit's functions, these put frames of their own between a kernel and the core.
inline void load(const void* from, uint32_t bytes, size_t place = 0, uint32_t bursts = 1, uint64_t gap = 0) {
    vcTransfer transfer{vcBuffer() + place, from, VC_GLOBAL_TO_BUFFER, bursts, bytes, gap, 0, 1, 0, 0};
    vcTransferData(&transfer);
}

inline void store(void* to, uint32_t bytes) {
    vcTransfer transfer{to, vcBuffer(), VC_BUFFER_TO_GLOBAL, 1, bytes, 0, 0, 1, 0, 0};
    vcTransferData(&transfer);
}

inline void say_error() {
    const char* text = aclGetRecentErrMsg();
    say(text ? text : "");
}

inline void say_trace() {
    const char* text = npufuzzTakeTrace();
    std::cout << (text ? text : "null") << std::endl;
}
