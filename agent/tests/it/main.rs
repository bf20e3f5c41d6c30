//! The agent against the simulator, in real sandbox processes.

mod false_alarms;
mod fuzz;
mod planted;
mod pytorch;
mod relations;
mod rig;
mod triage;

npufuzz_sandbox::serve_from_test_binary!();
