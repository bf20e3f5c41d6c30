//! The same work with the usual findings and contracts, and with ten times as many.

use std::fs;
use std::path::Path;

use npufuzz_corpus::Corpus;
use regex::{Captures, Regex};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::processes::{Farm, Process, command, fetch};
use crate::support::{text, wait_for};
use crate::{resident_mib, start_agent, store_mib, verdict};

const TIMES: usize = 10;
/// The usual store has this many copies of the soak's findings.
const USUAL_COPIES: usize = 5;
/// Processor time is counted in ticks, and varies with what else runs.
const ALLOWED_RATIO: f64 = TIMES as f64 * 1.25;
const MS_PER_TICK: f64 = 10.0;
const REQUESTS: usize = 50;

/// Returns whether nothing grew faster than the input.
pub fn measure(backup: &str) -> bool {
    let (usual, large) = (costs(backup, 1), costs(backup, TIMES));
    println!("{:<44}{:>10}{:>10}{:>8}", "coordinator", "usual", "ten times", "ratio");
    let mut passed = true;
    for ((name, usual), (_, large)) in usual.iter().zip(large) {
        let fits = large / usual <= ALLOWED_RATIO;
        println!("{name:<44}{usual:>10.1}{large:>10.1}{:>8.1}  {}", large / usual, verdict(fits));
        passed &= fits;
    }
    passed
}

fn costs(backup: &str, times: usize) -> Vec<(&'static str, f64)> {
    let mut farm = Farm::start();
    farm.coordinator.end_with(Signal::TERM);
    let folder = farm.folder.path().to_owned();
    fs::remove_dir_all(folder.join("state")).unwrap();
    fs::write(folder.join("many.jsonl"), multiply_findings(backup, times)).unwrap();
    text(command("restore many.jsonl --state state").current_dir(&folder));
    let contracts = multiply_corpus(&folder.join("corpus"), times);
    farm.restart_with("--corpus corpus");

    let findings = farm.list("findings").len();
    // Drafts are written once, in the background, and belong to the start.
    wait_for("the coordinator to settle", || {
        let busy = processor_ms(&farm, || std::thread::sleep(std::time::Duration::from_secs(11)));
        (busy < 1000.0).then_some(())
    });
    let start = used_ms(&farm.coordinator);
    let page = |path: &str| {
        let get = |_| drop(fetch(&format!("{}{path}", farm.http)).unwrap());
        processor_ms(&farm, || (0..REQUESTS).for_each(get)) / REQUESTS as f64
    };
    let (scrape, list) = (page("/metrics"), page("/findings"));
    let agent = start_agent(&farm, "910b", "--host-only");
    let campaign = "campaign start --cases 50000 --seed 2 --triage-time 0s --wait";
    let campaign = processor_ms(&farm, || drop(farm.json(campaign)));
    vec![
        ("findings", findings as f64),
        ("added contracts", contracts as f64),
        ("processor ms to start and write drafts", start),
        ("processor ms for a scrape", scrape),
        ("processor ms for the page of findings", list),
        ("processor ms for 50,000 cases", campaign),
        ("resident MiB after them", resident_mib(farm.coordinator.id())),
        ("store MiB after them", store_mib(&farm)),
        ("the agent's processor ms", used_ms(&agent)),
        ("the agent's resident MiB", resident_mib(agent.id())),
    ]
}

/// The backup's findings alone, under new ids, and spread over the copies of their operators.
fn multiply_findings(backup: &str, times: usize) -> String {
    let is = |line: &str, table: &str| line.starts_with(&format!("{{\"key\":\"{table}"));
    let own = |line: &&str| is(line, r#"findings/\"entry/"#) || is(line, r#"findings/\"tally/"#);
    let id = Regex::new(r#"(["/][0-9a-f]{8})(\\?")"#).unwrap();
    let mut records: Vec<String> = backup
        .lines()
        .filter(|line| is(line, "findings/") && !own(line))
        .map(String::from)
        .collect();
    for copy in 0..USUAL_COPIES * times {
        let renumber = |found: &Captures| format!("{}-{copy}{}", &found[1], &found[2]);
        let lines = backup.lines().filter(own);
        records.extend(lines.map(|line| rename(&id.replace_all(line, renumber), copy % times)));
    }
    let end: Value = json!({"records": records.len()});
    format!("{}\n{}\n{end}\n", backup.lines().next().unwrap(), records.join("\n"))
}

/// Gives the number of copies. An agent gets one job for each before it can say that it lacks it.
fn multiply_corpus(folder: &Path, times: usize) -> usize {
    let corpus = Corpus::load(&[]).unwrap();
    fs::create_dir(folder).unwrap();
    for name in corpus.names() {
        let contract = corpus.contract(name).unwrap();
        for copy in 1..=times {
            let file = folder.join(format!("{name}Copy{copy}.toml"));
            fs::write(file, rename(contract.text(), copy)).unwrap();
        }
    }
    corpus.names().count() * times
}

/// Copy 0 keeps the real names.
fn rename(text: &str, copy: usize) -> String {
    static OPERATOR: std::sync::LazyLock<Regex> =
        std::sync::LazyLock::new(|| Regex::new(r"aclnn[A-Z]\w*").unwrap());
    match copy {
        0 => text.to_owned(),
        _ => OPERATOR.replace_all(text, format!("${{0}}Copy{copy}")).into_owned(),
    }
}

/// What the coordinator spends while `work` runs.
fn processor_ms(farm: &Farm, work: impl FnOnce()) -> f64 {
    let before = used_ms(&farm.coordinator);
    work();
    used_ms(&farm.coordinator) - before
}

fn used_ms(process: &Process) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{}/stat", process.id())).unwrap();
    let user_and_system = stat.split(' ').skip(13).take(2);
    let ticks: f64 = user_and_system.map(|ticks| ticks.parse::<f64>().unwrap()).sum();
    ticks * MS_PER_TICK
}
