//! One supervisor per device; oracles and triage.

mod agent;
mod aside;
pub mod doctor;
pub mod fuzz;
pub mod lab;
mod link;
mod oracle;
pub mod pytorch;
mod supervisor;
pub mod triage;

pub use agent::{Agent, AgentError, AgentOptions, Capacity};
pub use aside::Sanitizer;
pub use supervisor::Manners;
