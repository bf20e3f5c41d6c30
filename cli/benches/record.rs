//! What `npufuzz record` adds to a repeated call: `cargo bench -p npufuzz --bench record`.
//!
//! The exit status is 1 if that is 5 µs or more, the recorder's own process included.

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};

const NPUFUZZ: &str = env!("CARGO_BIN_EXE_npufuzz");
const CALLS: u32 = 300_000;
const ROUNDS: usize = 3;
const LIMIT_US: f64 = 5.0;
const KINDS: [(&str, &str); 3] = [
    ("plain", "three tensors and a scalar"),
    ("uploaded", "64 indices from the host"),
    ("computed", "64 indices from the device"),
];

fn main() -> ExitCode {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    npufuzz_sim::install(folder).unwrap();
    let mut compile = Command::new("c++");
    compile.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/record.cpp")).current_dir(folder);
    compile.args(["-std=c++17", "-O1", "-DLOOK_UP", "-Iinclude", "-ldl", "-o", "repeat"]);
    assert!(compile.status().unwrap().success());

    println!("CPU µs a call, the least of {ROUNDS} runs of {CALLS} calls");
    println!("{:28}{:>8}{:>18}{:>14}", "", "alone", "added in program", "added in all");
    let mut is_within_limit = true;
    for (kind, description) in KINDS {
        let (mut alone, mut recorded) = ([f64::MAX; 2], [f64::MAX; 2]);
        for _ in 0..ROUNDS {
            let mut recorder = Command::new(NPUFUZZ);
            recorder.args(["record", "--out", "calls.jsonl", "--", "./repeat"]);
            for (least, command) in
                [(&mut alone, Command::new("./repeat")), (&mut recorded, recorder)]
            {
                let [own, all] = measure(command, folder, kind);
                *least = [least[0].min(own), least[1].min(all)];
            }
            let file = fs::read_to_string(folder.join("calls.jsonl")).unwrap();
            assert!(file.contains(&format!("\"count\":{CALLS}")), "{file}");
        }
        let [own, all] = [0, 1].map(|at| recorded[at] - alone[at]);
        println!("{description:28}{:8.2}{own:18.2}{all:14.2}", alone[0]);
        is_within_limit &= all < LIMIT_US;
    }
    if is_within_limit { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Microseconds a call: in the program's loop, and in all processes from start to end.
fn measure(mut command: Command, folder: &Path, kind: &str) -> [f64; 2] {
    command.args([kind, &CALLS.to_string()]).current_dir(folder);
    command.env("LD_LIBRARY_PATH", folder.join("lib64")).env("NPUFUZZ_SIM_BUGS", "none");
    let before = children_microseconds();
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let own: f64 = String::from_utf8(output.stdout).unwrap().trim().parse().unwrap();
    [own / 1000.0, (children_microseconds() - before) / f64::from(CALLS)]
}

/// The user and system time of the children that have been waited for, which Linux counts in
/// hundredths of a second.
fn children_microseconds() -> f64 {
    let status = fs::read_to_string("/proc/self/stat").unwrap();
    let fields = status.rsplit_once(") ").unwrap().1.split(' ');
    fields.skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap() * 1e4).sum()
}
