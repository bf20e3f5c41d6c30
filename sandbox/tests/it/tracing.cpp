// Appended to fixture.cpp: the optional export, and an operator that fills it on request.
static std::string trace, error_text;

extern "C" {
const char* npufuzzTakeTrace() {
    static std::string taken;
    taken = std::exchange(trace, "");
    return taken.empty() ? nullptr : taken.c_str();
}
const char* aclGetRecentErrMsg() {
    static std::string taken;
    return (taken = std::exchange(error_text, "")).c_str();
}

// In `text`, @ stands for the address of `out`, and $ for a mebibyte of letters.
// The synchronise returns `code`.
int aclnnTraceGetWorkspaceSize(Tensor*, Tensor* out, const char* text, int64_t code, uint64_t* size, Task** task) {
    std::string filled = text;
    if (size_t at = filled.find('@'); at != filled.npos) filled.replace(at, 1, std::to_string(uintptr_t(out->data)));
    if (size_t at = filled.find('$'); at != filled.npos) filled.replace(at, 1, 1 << 20, 'K');
    *size = 0;
    *task = new Task([=](char*) {
        trace = filled;
        if (code == 561000) error_text = "Cannot find binary for op Trace.";
        return int(code);
    });
    return 0;
}
SECOND_PHASE(aclnnTrace)
}
