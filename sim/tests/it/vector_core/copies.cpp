// Copies on the core, and the plain kernels.
#include <algorithm>
#include <complex>
#include <numeric>
#include <random>

#include "harness.h"

using Bytes = std::vector<uint8_t>;

static std::mt19937 dice(1);

static uint32_t below(uint32_t bound) { return dice() % bound; }

static Bytes random_bytes(size_t len) {
    Bytes bytes(len);
    for (auto& byte : bytes) byte = dice();
    return bytes;
}

// What a transfer makes of its target, byte by byte.
static void expect(const vcTransfer& t, uint64_t padding, const uint8_t* from, uint8_t* to) {
    bool is_load = t.direction == VC_GLOBAL_TO_BUFFER, is_padded = t.left_padding + t.right_padding > 0;
    for (uint32_t burst = 0; burst < t.bursts; burst++) {
        const uint8_t *first = from, *row = to;
        for (uint32_t i = 0; i < t.left_padding * t.element_bytes; i++) *to++ = padding >> i % t.element_bytes * 8;
        for (uint32_t i = 0; i < t.burst_bytes; i++) *to++ = *from++;
        for (uint32_t i = 0; i < t.right_padding * t.element_bytes; i++) *to++ = padding >> i % t.element_bytes * 8;
        for (uint32_t i = 0; (to - row) % 32 != 0 && t.direction != VC_BUFFER_TO_GLOBAL; i++, to++) {
            if (is_load) *to = is_padded ? padding >> i % t.element_bytes * 8 : first[i % t.element_bytes];
        }
        while (!is_load && (from - first) % 32 != 0) from++;
        from += t.from_gap_bytes;
        to += t.to_gap_bytes;
    }
}

SCENARIO(random_transfers) {
    const size_t len = 4096;
    int wrong = 0;
    for (int round = 0; round < 600; round++) {
        Bytes source = random_bytes(len), expected = random_bytes(len);
        Array<uint8_t> from(source), to(expected);
        int direction = round % 3;
        bool is_load = direction == VC_GLOBAL_TO_BUFFER, is_store = direction == VC_BUFFER_TO_GLOBAL;
        uint32_t element = 1 << below(3), most_padding = is_load && below(2) ? 8 : 1;
        uint32_t from_unit = is_load ? 1 : 32, to_unit = is_store ? 1 : 32;
        vcTransfer transfer{nullptr, nullptr, direction, below(6), (1 + below(40)) * element,
                            below(4) * from_unit, below(4) * to_unit, element, below(most_padding), below(most_padding)};
        size_t from_start = below(5) * from_unit, to_start = below(5) * to_unit;
        uint64_t padding = dice();
        wrong += run(1, [=]() mutable {
            uint8_t *low = vcBuffer(), *high = low + len;
            memcpy(low, from.global(), len);
            memcpy(high, to.global(), len);
            transfer.from = (is_load ? from.global() : low) + from_start;
            transfer.to = (is_store ? to.global() : high) + to_start;
            vcSetPadding(padding);
            vcTransferData(&transfer);
            if (!is_store) memcpy(to.global(), high, len);
        });
        expect(transfer, padding, &source[from_start], &expected[to_start]);
        wrong += to.read() != expected;
        aclrtFree(from.device());
        aclrtFree(to.device());
    }
    say(wrong);
}

// Each of four cores stores `values[core]`, and a plain store in the next launch replaces the result.
template <class T>
static void atomic(aclDataType dtype, T start, std::vector<T> values) {
    Array<T> from(values), to({start, start, start});
    run(4, [=] {
        load(from.global() + vcCoreIndex(), sizeof(T));
        for (int operation : {VC_ATOMIC_ADD, VC_ATOMIC_MAX, VC_ATOMIC_MIN}) {
            vcSetAtomic(operation, dtype);
            store(to.global() + operation - VC_ATOMIC_ADD, sizeof(T));
        }
    });
    to.print();
    run(1, [=] { load(from.global(), sizeof(T)), store(to.global(), sizeof(T)); });
    say(to.read()[0] == values[0] ? "|" : "still atomic");
}

SCENARIO(atomics) {
    atomic<float>(ACL_FLOAT, 0.5, {1, -2, 4, 8});
    atomic<int32_t>(ACL_INT32, 1, {100000, -2, 4, 8});
    atomic<int16_t>(ACL_INT16, 1, {1000, -2, 4, 8});
    atomic<int8_t>(ACL_INT8, 1, {100, -2, 4, 8});
    // 1, and then 1, -2, 4 and 8.
    std::cout << std::hex;
    atomic<uint16_t>(ACL_FLOAT16, 0x3c00, {0x3c00, 0xc000, 0x4400, 0x4800});
    atomic<uint16_t>(ACL_BF16, 0x3f80, {0x3f80, 0xc000, 0x4080, 0x4100});
}

SCENARIO(arguments_and_constants) {
    static const int32_t table[] = {7, 8};
    auto out = zeros<int32_t>(3);
    int32_t argument = 5;
    enqueue(1, [=] {
        load(&argument, 4), store(out.global(), 4);
        load(table, 8), store(out.global() + 1, 8);
    });
    out.print();
    say(aclrtSynchronizeDevice());
    out.print();
}

// A view with its axes in any order, some reversed or with gaps.
struct Layout {
    std::vector<int64_t> shape, strides;
    int64_t offset = 0, storage = 1;

    Layout(std::vector<int64_t> sizes) : shape(sizes), strides(sizes) {
        std::vector<size_t> order(shape.size());
        std::iota(order.rbegin(), order.rend(), 0);
        bool is_plain = below(3) == 0;
        if (!is_plain) std::shuffle(order.begin(), order.end(), dice);
        for (size_t axis : order) {
            strides[axis] = !is_plain && below(4) == 0 ? -storage : storage;
            if (strides[axis] < 0) offset += (shape[axis] - 1) * storage;
            storage *= shape[axis] + (is_plain ? 0 : below(2));
        }
        int64_t lead = below(9);
        offset += lead, storage += lead;
    }
    int64_t place(int64_t number) const {
        int64_t at = offset;
        for (size_t axis = shape.size(); axis-- > 0; number /= shape[axis]) at += number % shape[axis] * strides[axis];
        return at;
    }
    template <class T>
    vcView of(const Array<T>& array, int dtype) const {
        return {array.address + offset * sizeof(T), dtype, uint32_t(shape.size()), shape.data(), strides.data()};
    }
};

template <class From, class To>
static int wrong_views(aclDataType from_dtype, aclDataType to_dtype) {
    int wrong = 0;
    for (int round = 0; round < 40; round++) {
        std::vector<int64_t> shape(below(4));
        for (auto& size : shape) size = 1 + below(&size == &shape.back() ? 150 : 5);
        int64_t len = std::accumulate(shape.begin(), shape.end(), 1, std::multiplies<>());
        Layout in(shape), out(below(3) ? shape : std::vector(shape.rbegin(), shape.rend()));
        if (!shape.empty() && below(5) == 0) in.strides[0] = 0;
        std::vector<From> source(in.storage);
        for (auto& value : source) value = From(below(500) / 4.0);
        std::vector<To> expected(out.storage, To(127));
        Array<From> from(source);
        Array<To> to(expected);
        vcView to_view = out.of(to, to_dtype), from_view = in.of(from, from_dtype);

        wrong += vcCopyView(&to_view, &from_view, nullptr) || aclrtSynchronizeDevice();
        for (int64_t i = 0; i < len; i++) expected[out.place(i)] = To(source[in.place(i)]);
        wrong += to.read() != expected;

        To value(round);
        wrong += vcFill(&to_view, &value, nullptr) || aclrtSynchronizeDevice();
        for (int64_t i = 0; i < len; i++) expected[out.place(i)] = value;
        wrong += to.read() != expected;
    }
    return wrong;
}

SCENARIO(random_views) {
    say(wrong_views<uint8_t, uint8_t>(ACL_UINT8, ACL_UINT8), wrong_views<float, float>(ACL_FLOAT, ACL_FLOAT));
    say(wrong_views<float, int16_t>(ACL_FLOAT, ACL_INT16), wrong_views<int64_t, float>(ACL_INT64, ACL_FLOAT));
    say(wrong_views<double, std::complex<double>>(ACL_DOUBLE, ACL_COMPLEX128));
}

SCENARIO(view_at_an_odd_address) {
    Array<int32_t> source(std::vector<int32_t>{1, 2, 3, 4, 5, 6});
    auto between = zeros<uint8_t>(64);
    auto target = zeros<int32_t>(3);
    int64_t three = 3, one = 1, two = 2;
    vcView from{source.address, ACL_INT32, 1, &three, &two}, odd{between.address + 1, ACL_FLOAT, 1, &three, &one};
    vcView to{target.address, ACL_INT32, 1, &three, &one};
    say(vcCopyView(&odd, &from, nullptr) || vcCopyView(&to, &odd, nullptr) || aclrtSynchronizeDevice());
    say(target.read() == std::vector<int32_t>{1, 3, 5});
}

SCENARIO(refused_views) {
    auto data = zeros<int32_t>(8);
    int64_t four = 4, five = 5, one = 1, far = 1 << 30;
    vcView plain{data.address, ACL_INT32, 1, &four, &one}, longer = plain, packed = plain, wild = plain;
    longer.shape = &five, packed.dtype = ACL_INT4, wild.strides = &far;
    say(vcCopyView(&plain, &longer, nullptr), vcFill(&plain, nullptr, nullptr), vcCopyView(&packed, &plain, nullptr));
    say(vcCopyView(&plain, &wild, nullptr));
    say(aclrtSynchronizeDevice());
    say_error();
}
