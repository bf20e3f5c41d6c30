//! Does the farm's memory level off, and does its cost keep in proportion? See docs/endurance.md.
//!
//! `NPUFUZZ_SOAK_CASES` changes the length. The exit status is 1 if a check fails.

mod levels;
mod scale;

// The tests use more of these than this program does.
#[allow(dead_code)]
#[path = "../../tests/it/processes.rs"]
mod processes;
#[allow(dead_code)]
#[path = "../../tests/it/support.rs"]
mod support;

use std::process::ExitCode;
use std::{env, fs};

use rustix::process::Pid;

use processes::{Farm, Process, fetch};

const MIB: f64 = (1 << 20) as f64;

fn main() -> ExitCode {
    let cases = env::var("NPUFUZZ_SOAK_CASES").map_or(10_000_000, |cases| cases.parse().unwrap());
    let (levels_off, backup) = levels::measure(cases);
    let in_proportion = scale::measure(&backup);
    if levels_off && in_proportion { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Small cases make many of them cheap, and a short time-out does the same for the planted hangs.
fn start_agent(farm: &Farm, soc: &str, flags: &str) -> Process {
    let flags = format!("--name {soc} --devices 0 --memory-limit 16KiB --timeout 1s {flags}");
    farm.agent(&flags, &[("NPUFUZZ_SIM_SOC", soc)])
}

/// 0 for a process that has just ended.
fn resident_mib(process: Pid) -> f64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let kib = status.split_whitespace().skip_while(|word| *word != "VmRSS:").nth(1);
    kib.map_or(0.0, |kib| kib.parse::<f64>().unwrap() / 1024.0)
}

fn store_mib(farm: &Farm) -> f64 {
    support::wait_for("the store's size", || {
        let metrics = fetch(&format!("{}/metrics", farm.http))?;
        let size = metrics.lines().find_map(|line| line.strip_prefix("npufuzz_store_size_bytes "));
        Some(size?.parse::<f64>().unwrap() / MIB)
    })
}

fn verdict(passed: bool) -> &'static str {
    if passed { "ok" } else { "FAILED" }
}
