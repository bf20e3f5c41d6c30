// How cores take turns, and what their buffers hold.
#include <cmath>
#include <set>
#include <thread>

#include "harness.h"

// In each round every core takes its neighbour's value, which must be of the round before.
SCENARIO(barriers) {
    auto values = zeros<int32_t>(40);
    say(run(40, [=] {
        uint32_t own = vcCoreIndex();
        auto kept = reinterpret_cast<int32_t*>(vcBuffer());
        *kept = own;
        for (int round = 0; round < 3; round++) {
            store(values.global() + own, 4);
            vcBarrier();
            load(values.global() + (own + 1) % vcCoreCount(), 4);
            vcSignal(VC_SCOPE_ALL_CORES, 14);
            vcWait(14);
        }
        store(values.global() + own, 4);
    }));
    values.print();
}

// Only the first pair takes part, and a flag counts its signals.
SCENARIO(pair_flags) {
    auto values = zeros<int32_t>(4);
    say(run(4, [=] {
        uint32_t own = vcCoreIndex();
        if (own >= 2) return;
        values.global()[own] = 10 + own;
        vcSignal(VC_SCOPE_PAIR, 3), vcSignal(VC_SCOPE_PAIR, 3);
        vcWait(3), vcWait(3);
        values.global()[2 + own] = values.global()[1 - own];
    }));
    values.print();
}

SCENARIO(polling) {
    auto turn = zeros<uint32_t>(1);
    say(run(8, [=] {
        while (*turn.global() != 7 - vcCoreIndex()) vcYield();
        ++*turn.global();
    }));
    turn.print();
}

SCENARIO(waves) {
    auto sum = zeros<uint32_t>(1);
    say(run(1000, [=] { *sum.global() += vcCoreIndex(); }));
    sum.print();
    say(enqueue(0, [] {}), enqueue(65536, [] {}));
    say(run(41, [] { vcBarrier(); }));
}

SCENARIO(busy_cores) {
    auto meet = [] { vcBarrier(); };
    say(run(40, [] {}), run(32, meet));
    enqueue(40, meet, {}, true);
    say(aclrtSynchronizeDevice());
    say(run(33, meet));
    say_error();
}

SCENARIO(last_writers) {
    auto last = zeros<uint32_t>(1);
    for (int is_deterministic : {0, 1}) {
        aclrtSetSysParamOpt(ACL_OPT_DETERMINISTIC, is_deterministic);
        std::set<uint32_t> seen;
        for (int round = 0; round < 200; round++) {
            run(4, [=] { *last.global() = vcCoreIndex(); });
            seen.insert(last.read()[0]);
        }
        say(seen.size());
    }
}

// Each launch shows the whole buffer, and then clears the half that it may rely on.
SCENARIO(garbage) {
    const size_t len = VC_BUFFER_BYTES / 4;
    auto shown = zeros<float>(len), blank = zeros<float>(len / 2);
    std::set<std::string> starts, ends;
    size_t nans = 0, cleared = 0;
    for (int round = 0; round < 10; round++) {
        run(1, [=] { store(shown.global(), shown.bytes()), load(blank.global(), blank.bytes()); });
        std::vector<float> values = shown.read();
        for (float value : values) nans += std::isnan(value), cleared += value == 0;
        starts.emplace(reinterpret_cast<char*>(&values[0]), 32);
        ends.emplace(reinterpret_cast<char*>(&values[len - 8]), 32);
    }
    say(starts.size() > 5, ends.size() > 5, nans > len / 2, cleared < 100);
}

// The devices' allocations have equal addresses.
SCENARIO(two_devices) {
    int wrong[2] = {};
    auto work = [&](int device) {
        aclrtSetDevice(device);
        auto count = zeros<int32_t>(1);
        int32_t* global = count.global();
        for (int round = 0; round < 200; round++) wrong[device] += run(2, [=] { *global += device + 1; });
        wrong[device] += count.read()[0] != 400 * (device + 1);
    };
    std::thread first(work, 0), second(work, 1);
    first.join(), second.join();
    say(wrong[0], wrong[1]);
}

// Segments come back at other addresses and in other sizes, and after a reset.
SCENARIO(reallocation) {
    int wrong = 0;
    std::vector<void*> held;
    for (int round = 0; round < 24; round++) {
        Array<uint8_t> data(std::vector<uint8_t>((1 + round % 3) << 21, round));
        wrong += run(1, [=] { data.global()[0] = data.global()[data.len - 1] + 1; });
        wrong += data.read()[0] != round + 1;
        held.push_back(data.device());
        if (round % 4 != 0) aclrtFree(held.front()), held.erase(held.begin());
        if (round == 12) aclrtResetDevice(0), aclrtSetDevice(0), held.clear();
    }
    say(wrong);
}
