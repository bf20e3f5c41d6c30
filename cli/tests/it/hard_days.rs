//! What a farm meets in weeks on a real host.

mod connections;
mod endless;
mod power;
mod signals;
mod store;

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::processes::command;

/// A sanitizer log that gives each of these operators a finding.
fn write_log(file: &Path, operators: impl IntoIterator<Item = impl std::fmt::Display>) {
    let report = |operator| {
        format!("====== ERROR: illegal write of size 4\n======    at 0x100 on GM in {operator}\n\n")
    };
    fs::write(file, String::from_iter(operators.into_iter().map(report))).unwrap();
}

/// `script` is a line for the shell, in which `"$@"` is the command.
fn in_shell(script: &str, line: &str) -> Command {
    let (mut shell, inner) = (Command::new("sh"), command(line));
    shell.args(["-c", script, "sh"]).arg(inner.get_program()).args(inner.get_args());
    shell
}
