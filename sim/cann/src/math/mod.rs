//! `libopapi_math.so`. Each module holds an operator's first phase, `plan`, and its kernel.

mod repeat;

math_operators!(export);
