//! The agent against the simulator, in real sandbox processes.

mod detours;
mod false_alarms;
mod fuzz;
mod layouts;
mod planted;
mod pytorch;
mod references;
mod relations;
mod rig;
mod runtime;
mod triage;

npufuzz_sandbox::serve_from_test_binary!();
