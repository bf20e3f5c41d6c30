// Runs a family of trials, or one edge case, as a kernel. Prints how the launch ended.
#include <acl/acl.h>
#include <stdio.h>
#include <string.h>

#include "trial.h"

static const char* scenario;

static void kernel(void*) {
    const struct {
        const char* name;
        void (*test)();
    } families[] = {{"arithmetic", test_arithmetic},   {"conversions", test_conversions}, {"reductions", test_reductions},
                    {"comparisons", test_comparisons}, {"movement", test_movement},       {"sorting", test_sorting}};
    for (const auto& family : families)
        if (strcmp(scenario, family.name) == 0) return family.test();
    require(run_edge_case(scenario), "the scenario exists");
}

int main(int, char** arguments) {
    scenario = arguments[1];
    aclrtStream stream;
    vcKernel launch = {};
    launch.name = scenario;
    launch.cores = 1;
    launch.entry = kernel;
    if (aclInit(nullptr) || aclrtSetDevice(0) || aclrtCreateStream(&stream) || vcLaunch(&launch, stream)) return 2;
    const int status = aclrtSynchronizeStream(stream);
    puts(status == 0 ? "completed" : aclGetRecentErrMsg());
}
