//! The process that calls CANN, and the handle that drives it.
//!
//! The parent lays each call out in shared memory and judges the bytes that come back; the child,
//! under `child/`, does little but call the library.

#![allow(unsafe_code)]

mod arena;
mod child;
mod death;
mod effects;
mod error;
mod headers;
mod history;
mod homes;
mod identity;
mod installation;
mod launcher;
mod logs;
mod memory;
mod patience;
mod plan;
mod platform;
mod poison;
mod pool;
mod process;
mod protocol;
mod queue;
mod release;
mod sandbox;
mod self_test;
mod shared;
mod stopping;
mod symbols;
mod target;
mod trace;
mod worker;

pub use child::child_main;
pub use error::SandboxError;
pub use homes::find_cann_home;
pub use plan::CallPlan;
pub use platform::Platform;
pub use protocol::{Descriptor, Value};
pub use release::Release;
pub use sandbox::{Sandbox, describe_platform};
pub use stopping::abandon_slow_starts;
pub use target::Target;

/// The first argument on which [`Target::executable`] must call [`child_main`].
pub const CHILD_COMMAND: &str = "sandbox-process";

/// Lets a test binary, whose `main` is the test harness's, be a [`Target::executable`].
#[macro_export]
macro_rules! serve_from_test_binary {
    () => {
        #[allow(unsafe_code)]
        #[used]
        #[unsafe(link_section = ".init_array")]
        static SERVE_AS_SANDBOX: extern "C" fn() = {
            extern "C" fn serve_if_asked() {
                if std::env::args_os().nth(1).is_some_and(|first| first == $crate::CHILD_COMMAND) {
                    $crate::child_main();
                }
            }
            serve_if_asked
        };
    };
}
