//! Benchmarks. This crate alone may know which bugs the simulator holds.

pub mod bugs;
pub mod device_hour;
pub mod regions;
pub mod speed;
