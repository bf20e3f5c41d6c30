//! `libvector_core.so`: a model of the 910B's vector cores, on which kernels built for the host run.
//!
//! `include/npufuzz/vector_core.h` says what each exported function asks of its caller.

mod atomic;
mod control;
mod core;
mod coroutine;
mod flags;
mod garbage;
mod global;
mod instructions;
mod launch;
mod machine;
mod modules;
mod posix;
mod run;
mod signals;
mod sites;
mod trace;
mod transfer;
mod views;
