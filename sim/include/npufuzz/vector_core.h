/* A model of the Ascend 910B vector core, on which kernels that were built for the host run.
   Link with -lvector_core. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "vector_instructions.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { VC_BUFFER_BYTES = 196608, VC_BLOCK_BYTES = 32 };

/* ---- On the host. Functions that return an int give 0 or an aclError. ---- */

/* A tensor or workspace that a kernel may touch, at its device address. */
typedef struct {
    const char* name;
    uint64_t address;
    uint64_t bytes;
} vcExtent;

typedef struct {
    const char* name; /* the operator type, for fault texts and the trace */
    uint64_t tiling_key;
    uint32_t cores;                 /* the block dim */
    void (*entry)(void* arguments); /* runs once on each core, on a stack of its own */
    /* Copied at launch to a 64-byte boundary. The kernel may read them like device memory. */
    const void* arguments;
    size_t argument_bytes;
    /* Copied at launch. Without them, accesses are checked against allocations. */
    const vcExtent* extents;
    size_t extent_count;
    const char* toolkit_path; /* optional: frames whose file holds this text are left out of reports */
    /* Not 0: start only when enough cores are free, as after SetScheduleMode(1) in tiling. */
    uint32_t batch_mode;
} vcKernel;

/* Only enqueues, like the second phase of an aclnn operator. */
int vcLaunch(const vcKernel* kernel, void* stream);
/* The pointer by which a kernel reaches a device address; 0 gives null. Kernels may call it too. */
void* vcGlobal(uint64_t device_address);

/* dtype is an aclDataType. Strides count elements and may be 0 or negative. */
typedef struct {
    uint64_t address;
    int32_t dtype;
    uint32_t rank;
    const int64_t* shape;
    const int64_t* strides;
} vcView;

/* Enqueues a copy between views with equal element counts, in row-major order. It casts if the dtypes differ. */
int vcCopyView(const vcView* to, const vcView* from, void* stream);
/* Enqueues a fill with one element of the view's dtype, which is read from the host at once. */
int vcFill(const vcView* to, const void* element, void* stream);

/* A library that makes executors of its own starts each with this, so that the simulator's
   aclDestroyAclOpExecutor can release one that is never launched. */
#define VC_EXECUTOR_MARK 0x5643455845435554ull
typedef struct vcExecutor {
    uint64_t mark;
    void (*destroy)(struct vcExecutor* executor);
} vcExecutor;

/* The launches and stray accesses since the last call, as JSON that is valid until the next, or null. */
const char* npufuzzTakeTrace(void);

/* ---- Inside a kernel ---- */

uint32_t vcCoreIndex(void);
uint32_t vcCoreCount(void);
/* This core's own unified buffer, of VC_BUFFER_BYTES. */
uint8_t* vcBuffer(void);

/* Cross-core flags, 0 to 15. A flag is raised on every core of a scope once all of them have signalled it. */
enum { VC_SCOPE_ALL_CORES = 0, VC_SCOPE_PAIR = 1 };
void vcSignal(uint32_t scope, uint32_t flag);
void vcWait(uint32_t flag);
void vcBarrier(void);
/* Lets the other cores run. A loop that polls memory must call it. */
void vcYield(void);

/* A failed assertion of the kernel. */
__attribute__((noreturn)) void vcTrap(const char* assertion);
/* Ends the launch as one for which there is no kernel. */
__attribute__((noreturn)) void vcUnsupported(const char* instruction);

/* Optional: checks a scalar load or store, of global memory or the buffer, as copies are checked. */
void vcCheckScalar(const void* address, size_t bytes, int is_write);

enum { VC_GLOBAL_TO_BUFFER, VC_BUFFER_TO_GLOBAL, VC_BUFFER_TO_BUFFER };

typedef struct {
    void* to; /* each points into what vcGlobal or vcBuffer gives */
    const void* from;
    int32_t direction;
    uint32_t bursts;
    uint32_t burst_bytes;
    /* Between bursts. On the buffer's side a burst first takes whole 32-byte blocks. */
    uint64_t from_gap_bytes, to_gap_bytes;
    /* Padding counts elements and applies to copies into the buffer. vcSetPadding gives its value. */
    uint32_t element_bytes, left_padding, right_padding;
} vcTransfer;

void vcTransferData(const vcTransfer* transfer);
void vcSetPadding(uint64_t bits);

enum { VC_ATOMIC_NONE, VC_ATOMIC_ADD, VC_ATOMIC_MAX, VC_ATOMIC_MIN };
/* How this core's later copies to global memory combine with what is there. dtype is an aclDataType. */
void vcSetAtomic(int32_t operation, int32_t dtype);

#ifdef __cplusplus
}
#endif
