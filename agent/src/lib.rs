//! One supervisor per device; oracles and triage.

pub mod doctor;
pub mod fuzz;
pub mod lab;
mod oracle;
pub mod pytorch;
pub mod triage;
