//! One supervisor per device; oracles and triage.

pub mod lab;
mod oracle;
