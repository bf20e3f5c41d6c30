// Appended to fixture.cpp: the optional exports, and an operator that fills them on request.
static std::string trace, error_text;
static uint8_t counters[100];

extern "C" {
const char* npufuzzTakeTrace() {
    static std::string taken;
    taken = std::exchange(trace, "");
    return taken.empty() ? nullptr : taken.c_str();
}
uint8_t* npufuzzBranchCounters(size_t* length) { *length = sizeof counters; return counters; }
const char* aclGetRecentErrMsg() {
    static std::string taken;
    return (taken = std::exchange(error_text, "")).c_str();
}

// In `text`, @ stands for the address of `out`, and $ for a mebibyte of letters.
// Branch 70 is taken `count` times, and the synchronise returns `code`.
int aclnnTraceGetWorkspaceSize(Tensor*, Tensor* out, const char* text, int64_t count, int64_t code, uint64_t* size,
                               Task** task) {
    std::string filled = text;
    if (size_t at = filled.find('@'); at != filled.npos) filled.replace(at, 1, std::to_string(uintptr_t(out->data)));
    if (size_t at = filled.find('$'); at != filled.npos) filled.replace(at, 1, 1 << 20, 'K');
    *size = 0;
    *task = new Task([=](char*) {
        trace = filled, counters[70] += count;
        if (code == 561000) error_text = "Cannot find binary for op Trace.";
        return int(code);
    });
    return 0;
}
SECOND_PHASE(aclnnTrace)
}
