//! The source of the simulator's shared libraries.
//!
//! `sim/build.rs` compiles this crate once per library, with `--cfg library="NAME"`. Cargo builds
//! only the catalog, and Clippy sees everything. The libraries share Rust values (the devices,
//! handles, plans), which is sound because one compiler builds them all from this one source.
//!
//! Every exported function asks of its caller what CANN's function of that name asks.

#[macro_use]
pub mod catalog;

#[cfg(any(clippy, library))]
#[macro_use]
mod device;
#[cfg(any(clippy, library))]
#[macro_use]
mod kit;

#[cfg(any(clippy, library = "acl_rt"))]
mod acl_rt;
#[cfg(any(clippy, library = "opapi_math"))]
mod math;
#[cfg(any(clippy, library = "opapi_nn"))]
mod nn;
#[cfg(any(clippy, library = "nnopbase"))]
mod nnopbase;
#[cfg(any(clippy, library = "opapi"))]
mod opapi;
#[cfg(any(clippy, library = "vector_core"))]
mod vector_core;
