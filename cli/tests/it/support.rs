//! Running the binary as a user would.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::Value;

/// Long enough for a machine that is badly overloaded.
pub const PATIENCE: Duration = Duration::from_secs(300);
/// A look may start a process, so a long wait looks seldom.
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

pub fn npufuzz(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_npufuzz"));
    command.args(args).env_remove("ASCEND_HOME_PATH").env_remove("ASCEND_CUSTOM_OPP_PATH");
    command.env_remove("ASCEND_TOOLKIT_HOME");
    command
}

/// The standard output of a command that must succeed.
#[track_caller]
pub fn text(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn json(command: &mut Command) -> Value {
    serde_json::from_str(&text(command.arg("--json"))).unwrap()
}

/// The members of a JSON array; none for anything else.
pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[track_caller]
pub fn word(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "waited in vain for {what}");
        std::thread::sleep((start.elapsed() / 4).clamp(Duration::from_millis(10), LONGEST_PAUSE));
    }
}
