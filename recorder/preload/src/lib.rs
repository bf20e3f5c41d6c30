//! The library that `npufuzz record` loads into a program with `LD_PRELOAD`.
//!
//! It only tells what happens, in a journal that the recorder reads from outside the process.
//! `recorder/build.rs` compiles it with `--cfg library`, and so it uses no other crate. Cargo builds
//! only [`wire`], and Clippy sees everything.

pub mod wire;

#[cfg(any(clippy, library))]
mod calls;
#[cfg(any(clippy, library))]
mod journal;
#[cfg(any(clippy, library))]
mod linking;
#[cfg(any(clippy, library))]
mod memory;
#[cfg(any(clippy, library))]
mod role;
#[cfg(any(clippy, library))]
mod runtime;
#[cfg(any(clippy, library))]
mod state;
#[cfg(any(clippy, library))]
mod system;
