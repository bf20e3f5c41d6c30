// Every type's values as long doubles, which hold them all exactly, and rounding by its definition.
#pragma once
#include <math.h>
#include <npufuzz/vector_core.h>

using Real = long double;

enum Dtype { F32 = 0, F16 = 1, I8 = 2, I32 = 3, U8 = 4, I16 = 6, U16 = 7, U32 = 8, I64 = 9, BF16 = 27, I4 = 29 };

inline int bits_of(int dtype) {
    switch (dtype) {
        case I4: return 4;
        case I8: case U8: return 8;
        case F32: case I32: case U32: return 32;
        case I64: return 64;
        default: return 16;
    }
}

inline bool is_float(int dtype) { return dtype == F32 || dtype == F16 || dtype == BF16; }
inline bool is_unsigned(int dtype) { return dtype == U8 || dtype == U16 || dtype == U32; }
inline uint64_t ones(int count) { return count >= 64 ? ~0ull : (1ull << count) - 1; }
inline int fraction_bits(int dtype) { return dtype == F32 ? 23 : dtype == F16 ? 10 : 7; }
inline int bias(int dtype) { return dtype == F16 ? 15 : 127; }
inline uint64_t sign_bit(int dtype) { return 1ull << (bits_of(dtype) - 1); }
inline uint64_t infinity_bits(int dtype) { return (2ull * bias(dtype) + 1) << fraction_bits(dtype); }

inline Real decode(int dtype, uint64_t bits) {
    bits &= ones(bits_of(dtype));
    const bool negative = !is_unsigned(dtype) && bits & sign_bit(dtype);
    if (!is_float(dtype)) return negative ? Real(int64_t(bits | ~ones(bits_of(dtype)))) : Real(bits);
    const uint64_t size = bits & ~sign_bit(dtype);
    const int fraction = fraction_bits(dtype), exponent = size >> fraction;
    Real value = size > infinity_bits(dtype) ? NAN : INFINITY;
    if (size < infinity_bits(dtype)) {
        const uint64_t significand = (size & ones(fraction)) | uint64_t(exponent > 0) << fraction;
        value = ldexp(double(significand), (exponent ? exponent : 1) - bias(dtype) - fraction);
    }
    return negative ? -value : value;
}

inline Real whole(Real x, int rounding) {
    switch (rounding) {
        case VC_TO_NEAREST_EVEN: return rintl(x);
        case VC_TO_NEAREST_AWAY: return roundl(x);
        case VC_DOWN: return floorl(x);
        case VC_UP: return ceill(x);
        case VC_TO_ZERO: return truncl(x);
        default: return fmodl(floorl(x), 2) != 0 ? floorl(x) : ceill(x);
    }
}

inline uint64_t encode_float(int dtype, Real x, int rounding, bool saturates) {
    if (isnan(x)) return saturates ? 0 : infinity_bits(dtype) + 1;
    const uint64_t sign = signbit(x) ? sign_bit(dtype) : 0, largest = infinity_bits(dtype) - 1;
    if (isinf(x)) return sign | (largest + !saturates);
    const int lowest = 1 - bias(dtype), exponent = x == 0 || ilogbl(x) < lowest ? lowest : ilogbl(x);
    const Real steps = fabsl(whole(ldexpl(x, fraction_bits(dtype) - exponent), rounding));
    const uint64_t size = (uint64_t(exponent - lowest) << fraction_bits(dtype)) + uint64_t(steps);
    if (size <= largest) return sign | size;
    const bool outward = rounding <= VC_TO_NEAREST_AWAY || rounding == (sign ? VC_DOWN : VC_UP);
    return sign | (largest + (outward && !saturates));
}

inline uint64_t encode_integer(int dtype, Real x, int rounding, bool wraps) {
    if (isnan(x)) return 0;
    const Real span = Real(sign_bit(dtype)) * 2, lowest = is_unsigned(dtype) ? 0 : -span / 2;
    x = whole(x, rounding);
    x = wraps && isfinite(x) ? fmodl(x, span) : fminl(fmaxl(x, lowest), lowest + span - 1);
    return uint64_t(x < 0 ? x + span : x);
}

// Under the core's present `control`.
inline uint64_t encode(int dtype, Real x, int rounding = VC_TO_NEAREST_EVEN) {
    const uint64_t control = vcRegisters()->control;
    if (!is_float(dtype)) return encode_integer(dtype, x, rounding, control & VC_WRAP_CONVERSIONS);
    return encode_float(dtype, x, rounding, dtype != F32 && !(control & VC_KEEP_NON_FINITE));
}

inline Real rounded(int dtype, Real x) { return decode(dtype, encode(dtype, x)); }

// NaN wins, and +0 is above -0.
inline Real larger(Real a, Real b) {
    if (isnan(a) || isnan(b)) return NAN;
    return a > b || (a == b && signbit(b)) ? a : b;
}

inline Real smaller(Real a, Real b) { return -larger(-a, -b); }
