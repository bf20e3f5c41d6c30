// A kernel in a library of its own, built with optimisation.
#include "harness.h"

__attribute__((always_inline)) inline void copy_in(uint8_t* data) {
    load(data, 100);  // inner
}

extern "C" void late_kernel(uint8_t* data) {
    copy_in(data);  // outer
    vcBarrier();
}
