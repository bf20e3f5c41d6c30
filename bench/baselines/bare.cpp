// The limit for any tester: the sandbox's runtime calls on ready-made cases, with no checks.
//
//   bare CALLS IMAGES PASSES LIBRARY...
//
// After each pass it prints the seconds taken and the number of calls accepted.
// `bench/src/speed/script.rs` describes the two files.

#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

namespace {

using Word = int64_t;
// Pointers and integers travel alike, and both supported ABIs ignore surplus arguments.
using Function = Word (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word);

constexpr Word kToDevice = 1, kToHost = 2, kFront = 512, kTail = 4096, kWaitMs = 5625;

[[noreturn]] void Fail(const std::string& why) {
    std::fprintf(stderr, "%s\n", why.c_str());
    std::exit(1);
}

Word W(const void* pointer) { return reinterpret_cast<Word>(pointer); }

struct Symbol {
    Function function = nullptr;

    Symbol() = default;
    Symbol(const std::string& name, bool optional = false)
        : function(reinterpret_cast<Function>(dlsym(RTLD_DEFAULT, name.c_str()))) {
        if (!function && !optional) Fail("no library has " + name);
    }
    Word Handle(Word a = 0, Word b = 0, Word c = 0, Word d = 0, Word e = 0, Word f = 0, Word g = 0,
                Word h = 0, Word i = 0) const {
        return function ? function(a, b, c, d, e, f, g, h, i) : 0;
    }
    template <typename... Words>
    int Status(Words... words) const {
        return static_cast<int>(Handle(words...));
    }
};

void Require(int status, const char* what) {
    if (status != 0) Fail(std::string(what) + " returned " + std::to_string(status));
}

struct Argument {
    char kind;
    std::vector<Word> words;
};

struct Call {
    Symbol first, second;
    Word launches, arena_bytes;
    std::vector<char> image;
    std::vector<Argument> arguments;
};

std::vector<Call> ReadCalls(const char* calls_path, const char* images_path) {
    std::ifstream text(calls_path), images(images_path, std::ios::binary);
    std::vector<Call> calls;
    for (std::string name; text >> name;) {
        Call call{Symbol(name + "GetWorkspaceSize"), Symbol(name), 0, 0, {}, {}};
        size_t image_bytes, count;
        text >> call.launches >> call.arena_bytes >> image_bytes >> count;
        call.image.resize(image_bytes);
        images.read(call.image.data(), image_bytes);
        call.arguments.resize(count);
        for (Argument& argument : call.arguments) {
            text >> argument.kind >> count;
            argument.words.resize(count);
            for (Word& word : argument.words) text >> word;
        }
        if (!text || !images || call.arguments.size() > 7) Fail("cannot read a call of " + name);
        calls.push_back(std::move(call));
    }
    return calls;
}

class Device {
public:
    explicit Device(Word arena_bytes) : back_(std::max(arena_bytes, kTail)) {
        Require(Symbol("aclInit").Status(), "aclInit");
        Require(Symbol("aclrtSetDevice").Status(0), "aclrtSetDevice");
        Require(Symbol("aclrtCreateStream").Status(W(&stream_)), "aclrtCreateStream");
        Require(malloc_.Status(W(&arena_), arena_bytes + kTail), "aclrtMalloc");
    }

    bool Run(const Call& call) {
        Copy(arena_, W(call.image.data()), call.image.size(), kToDevice);
        Word words[9] = {}, size = 0, executor = 0;
        size_t count = 0;
        for (const Argument& argument : call.arguments) words[count++] = Create(argument);
        words[count] = W(&size);
        words[count + 1] = W(&executor);
        int status = call.first.Status(words[0], words[1], words[2], words[3], words[4], words[5],
                                       words[6], words[7], words[8]);
        if (status == 0 && executor) {
            status = call.launches ? Launch(call, size, executor) : destroy_executor_.Status(executor);
        }
        error_text_.Handle();
        for (size_t at = 0; at < count; ++at) Destroy(call.arguments[at].kind, words[at]);
        return status == 0;
    }

private:
    int Launch(const Call& call, Word size, Word executor) {
        if (size > workspace_bytes_) {
            if (workspace_) free_.Status(workspace_);
            workspace_bytes_ = 2 * size;
            Require(malloc_.Status(W(&workspace_), kFront + 2 * size + kTail), "aclrtMalloc");
        }
        const Word back = W(back_.data()), start = size ? workspace_ + kFront : 0;
        if (size) {
            Copy(workspace_, back, kFront, kToDevice);
            Copy(start + size, back, kTail, kToDevice);
        }
        const int status = call.second.Status(start, size, executor, stream_);
        Require(synchronize_.Status(stream_, kWaitMs), "the synchronise");
        if (status != 0) return status;
        Copy(back, arena_, call.image.size(), kToHost);
        if (size) {
            Copy(back, workspace_, kFront, kToHost);
            Copy(back, start + size, kTail, kToHost);
        }
        return 0;
    }

    void Copy(Word to, Word from, Word bytes, Word kind) {
        if (bytes) Require(memcpy_.Status(to, bytes, from, bytes, kind), "aclrtMemcpy");
    }

    Word Create(const Argument& argument) {
        const Word* w = argument.words.data();
        const Word count = argument.words.size();
        switch (argument.kind) {
            case 't': {
                const Word rank = w[8], *shape = w + 9, *storage = shape + 2 * rank;
                return create_tensor_.Handle(W(shape), rank, w[0], W(shape + rank), w[2], w[1],
                                             W(storage), w + count - storage, arena_ + w[3]);
            }
            case 's': return create_scalar_.Handle(W(w + 1), w[0]);
            case 'a': return create_array_.Handle(W(w), count);
            default: return w[0];
        }
    }

    void Destroy(char kind, Word handle) {
        if (kind == 't') destroy_tensor_.Status(handle);
        if (kind == 's') destroy_scalar_.Status(handle);
        if (kind == 'a') destroy_array_.Status(handle);
    }

    Symbol malloc_{"aclrtMalloc"}, free_{"aclrtFree"}, memcpy_{"aclrtMemcpy"};
    Symbol synchronize_{"aclrtSynchronizeStreamWithTimeout", true};
    Symbol create_tensor_{"aclCreateTensor"}, destroy_tensor_{"aclDestroyTensor"};
    Symbol create_scalar_{"aclCreateScalar"}, destroy_scalar_{"aclDestroyScalar"};
    Symbol create_array_{"aclCreateIntArray"}, destroy_array_{"aclDestroyIntArray"};
    Symbol destroy_executor_{"aclDestroyAclOpExecutor", true};
    Symbol error_text_{"aclGetRecentErrMsg", true};
    Word stream_ = 0, arena_ = 0, workspace_ = 0, workspace_bytes_ = 0;
    std::vector<char> back_;
};

}  // namespace

int main(int argc, char** argv) {
    if (argc < 5) Fail("usage: bare CALLS IMAGES PASSES LIBRARY...");
    for (int at = 4; at < argc; ++at) {
        if (!dlopen(argv[at], RTLD_LAZY | RTLD_GLOBAL)) Fail(dlerror());
    }
    const std::vector<Call> calls = ReadCalls(argv[1], argv[2]);
    Word arena_bytes = 0;
    for (const Call& call : calls) arena_bytes = std::max(arena_bytes, call.arena_bytes);
    Device device(arena_bytes);
    for (int pass = std::atoi(argv[3]); pass > 0; --pass) {
        const auto started = std::chrono::steady_clock::now();
        int accepted = 0;
        for (const Call& call : calls) accepted += device.Run(call);
        const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started;
        std::printf("%.9f %d\n", taken.count(), accepted);
        std::fflush(stdout);
    }
}
