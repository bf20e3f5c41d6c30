/* The vector instructions of the core model, for kernels started by vcLaunch.
 * docs/vector-instructions.md lists the types that each operation takes.
 *
 * An instruction runs in repeats. A repeat covers 256 bytes of its widest operand, in blocks of
 * 32 bytes, and reads all its sources before it writes. */
#pragma once
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* a is a lane of `first`, b a lane of `second`, d the lane of `to` before the instruction. */
typedef enum {
    VC_ABS = 0,
    VC_RELU = 1,
    VC_EXP = 2,
    VC_LOG = 3,
    VC_RECIPROCAL = 4,
    VC_SQRT = 5,
    VC_RSQRT = 6,
    VC_NOT = 7,

    VC_ADD = 16,
    VC_SUBTRACT = 17,
    VC_MULTIPLY = 18, /* `to` may be narrower than the sources */
    VC_DIVIDE = 19,
    VC_MAX = 20,
    VC_MIN = 21,
    VC_AND = 22,
    VC_OR = 23,
    VC_SHIFT_LEFT = 24,      /* by `scalar` */
    VC_SHIFT_RIGHT = 25,     /* by `scalar`; mode 1 adds the last bit shifted out */
    VC_LEAKY_RELU = 26,      /* a * b if a has its sign bit set, else a */
    VC_ADD_RELU = 27,        /* `to` may be narrower than the sources */
    VC_SUBTRACT_RELU = 28,   /* `to` may be narrower than the sources */
    VC_ADD_PRODUCT = 29,     /* a * b + d; `to` may be wider than the sources */
    VC_SCALE_ADD = 30,       /* a * d + b */
    VC_SCALE_ADD_RELU = 31,

    VC_CONVERT = 48,    /* mode is a vcRounding */
    VC_DEQUANTIZE = 49, /* scales by the register `scale`; mode is a set of vcDequantizeFlag */

    /* For these, `to.repeat_stride` counts in the results of one repeat. */
    VC_SUM = 64,        /* mode 1 adds all repeats into the register `sum` and stores nothing */
    VC_REDUCE_MAX = 65, /* mode is a vcExtremumLayout */
    VC_REDUCE_MIN = 66,
    VC_BLOCK_SUM = 67,
    VC_BLOCK_MAX = 68,
    VC_BLOCK_MIN = 69,
    VC_PAIR_SUM = 70,

    VC_COMPARE = 80,             /* one bit a lane, packed at `to`; mode is a vcComparison */
    VC_COMPARE_TO_REGISTER = 81, /* the same into the register `compare_mask` */
    VC_SELECT = 82,              /* mode is a vcSelection */
    VC_LOAD_COMPARE_MASK = 83,   /* from `first` */
    VC_STORE_COMPARE_MASK = 84,

    VC_FILL = 96, /* with `scalar` */
    VC_COPY = 97,
    VC_BROADCAST = 98,     /* each of 8 elements fills a block */
    VC_GATHER = 99,        /* `first` holds byte offsets from the address in `scalar` */
    VC_GATHER_BLOCKS = 100,
    VC_COMPRESS = 101,     /* mode 0 keeps the lanes whose bit is set in `second`; 1 and 2 keep one
                              lane of two, 3 to 6 one of four, and 7 all */
    VC_TRANSPOSE = 102,    /* 16 by 16 elements of two bytes */
    VC_TRANSPOSE_BLOCKS = 103, /* `to` and `first` point at 16 block addresses each, as uint64_t;
                                  mode is a set of vcTransposeFlag */

    VC_SORT = 112, /* 32 scores in `first` and 32 indices in `second` become 8-byte records */
    VC_MERGE = 113 /* `first` points at 4 list addresses, and `scalar` holds their lengths in 16 bits
                      each; the low 4 bits of mode say which lists take part, and
                      VC_STOP_AT_EMPTY_LIST may be added */
} vcOperation;

typedef enum {
    VC_TO_NEAREST_EVEN = 0,
    VC_TO_NEAREST_AWAY = 1,
    VC_DOWN = 2,
    VC_UP = 3,
    VC_TO_ZERO = 4,
    VC_TO_ODD = 5
} vcRounding;

typedef enum { VC_INTO_HIGH_HALF = 1, VC_SCALE_TABLE = 2 } vcDequantizeFlag;
typedef enum { VC_TO_HIGH_HALF = 1, VC_FROM_HIGH_HALF = 2 } vcTransposeFlag;
enum { VC_STOP_AT_EMPTY_LIST = 16 };

typedef enum { VC_VALUE_INDEX = 0, VC_INDEX_VALUE = 1, VC_VALUE = 2, VC_INDEX = 3 } vcExtremumLayout;

typedef enum {
    VC_EQUAL = 0,
    VC_NOT_EQUAL = 1,
    VC_LESS = 2,
    VC_GREATER = 3,
    VC_LESS_EQUAL = 4,
    VC_GREATER_EQUAL = 5
} vcComparison;

/* A set bit picks a. */
typedef enum {
    VC_BY_REGISTER = 0,   /* `compare_mask` holds the bits of every repeat */
    VC_OR_SCALAR = 1,     /* `second` holds the bits, and `compare_mask` the other value */
    VC_BY_ADDRESS = 2     /* `compare_mask` holds the address of the bits */
} vcSelection;

/* As the dtype of `second`: b is `scalar` in every lane. */
#define VC_SCALAR (-1)

typedef struct {
    const void* address;    /* a pointer into the buffer, or an offset */
    int32_t dtype;          /* an aclDataType */
    uint16_t block_stride;  /* in blocks */
    uint16_t repeat_stride; /* in blocks */
} vcOperand;

typedef struct {
    uint16_t operation; /* a vcOperation */
    uint16_t mode;
    uint32_t repeats;
    uint64_t scalar; /* the bits of a value of the sources' type, unless the operation says more */
    vcOperand to, first, second;
} vcInstruction;

/* The bits of `control`. Only the first is set at launch. */
#define VC_KEEP_NON_FINITE (1ull << 48)   /* if clear, 16-bit floats saturate and NaN becomes 0 */
#define VC_SATURATE_INTEGERS (1ull << 53) /* in arithmetic, which otherwise wraps */
#define VC_COUNTER_MODE (1ull << 56)      /* `mask[0]` counts the lanes, and `repeats` is ignored */
#define VC_WRAP_CONVERSIONS (1ull << 59)  /* to integers, which otherwise saturate */

/* Where a register or `scalar` holds an address in the buffer, its low 32 bits are enough. */
typedef struct {
    uint64_t control;
    uint64_t mask[2]; /* one bit a lane; all set at launch */
    uint64_t compare_mask[2];
    uint64_t scale;    /* of VC_DEQUANTIZE, or the address of a table of 16 */
    uint64_t sum;      /* of VC_SUM */
    uint64_t extremum; /* of VC_REDUCE_MAX and VC_REDUCE_MIN: the value, and from bit 32 its index */
    uint64_t kept;     /* how many lanes VC_COMPRESS kept */
    uint64_t merged;   /* how many records VC_MERGE took from each list, in 16 bits each */
    uint64_t addresses[64]; /* for a kernel to build the lists of VC_TRANSPOSE_BLOCKS in */
} vcVectorRegisters;

/* The registers of the calling core. */
vcVectorRegisters* vcRegisters(void);

void vcExecute(const vcInstruction* instruction);

/* Converts the bits of one value as VC_CONVERT does. */
uint64_t vcConvertScalar(uint64_t bits, int32_t from_dtype, int32_t to_dtype, uint32_t rounding);

#ifdef __cplusplus
}
#endif
