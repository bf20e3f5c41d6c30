//! `libopapi_math.so`. Each module holds an operator's first phase, `plan`, and its kernel.

mod abs;
mod add;
mod binary;
mod cast;
mod cat;
mod cholesky;
mod constant_pad;
mod cumsum;
mod exp;
mod mul;
mod neg;
mod reduce_sum;
mod repeat;

math_operators!(export);
