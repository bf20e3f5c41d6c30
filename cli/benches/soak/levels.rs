//! One long campaign, sampled once a second.

use std::time::Duration;
use std::{fs, thread};

use crate::processes::{Farm, Process, fetch};
use crate::support::text;
use crate::{resident_mib, start_agent, store_mib, verdict};

const GAUGES: [&str; 6] =
    ["coordinator", "store", "agent", "sandbox", "host agent", "host sandbox"];
const TENTHS: usize = 10;
/// The peak of the last three tenths may pass that of the three before them by this factor.
const ALLOWED_GROWTH: f64 = 1.1;

type Sample = [f64; GAUGES.len()];

/// Returns whether everything levelled off, and a backup of the final store.
pub fn measure(cases: u64) -> (bool, String) {
    let farm = Farm::start();
    // Most cases come from the second, whose calls cost less.
    let agents = [start_agent(&farm, "910b", ""), start_agent(&farm, "950", "--host-only")];
    farm.json(&format!("campaign start --cases {cases} --seed 1"));

    println!("peak MiB up to: {}", GAUGES.map(|name| format!("{name:>13}")).concat());
    let mut peaks = Vec::new();
    for tenth in 1..=TENTHS as u64 {
        let (goal, mut peak) = (cases * tenth / TENTHS as u64, [0.0_f64; GAUGES.len()]);
        loop {
            let now = sample(&farm, &agents);
            peak = std::array::from_fn(|gauge| peak[gauge].max(now[gauge]));
            let campaign = &farm.json("campaign list")[0];
            if campaign["cases"].as_u64().unwrap() >= goal {
                break;
            }
            assert_eq!(campaign["state"], "running");
            thread::sleep(Duration::from_secs(1));
        }
        println!("{goal:>14}  {}", peak.map(|mib| format!("{mib:>13.1}")).concat());
        peaks.push(peak);
    }

    let mut passed = true;
    for (gauge, name) in GAUGES.iter().enumerate() {
        let peak = |tenths: &[Sample]| tenths.iter().map(|peak| peak[gauge]).fold(0.0, f64::max);
        let growth = peak(&peaks[7..]) / peak(&peaks[4..7]);
        println!("{name} grew by a factor of {growth:.2}: {}", verdict(growth <= ALLOWED_GROWTH));
        passed &= growth <= ALLOWED_GROWTH;
    }
    let seconds = farm.json("campaign list")[0]["seconds"].as_f64().unwrap();
    let (launching, findings) = (launching_agent_s_cases(&farm), farm.list("findings").len());
    println!("{launching} cases on the agent that launches, {findings} findings, {seconds:.0} s\n");
    text(&mut farm.command("backup soak.jsonl"));
    (passed, fs::read_to_string(farm.folder.path().join("soak.jsonl")).unwrap())
}

fn sample(farm: &Farm, [launching, host_only]: &[Process; 2]) -> Sample {
    let own = |process: &Process| {
        let mib = resident_mib(process.id());
        assert!(mib > 0.0, "a process has ended");
        mib
    };
    let sandbox =
        |agent: &Process| agent.children().into_iter().map(resident_mib).fold(0.0, f64::max);
    [
        own(&farm.coordinator),
        store_mib(farm),
        own(launching),
        sandbox(launching),
        own(host_only),
        sandbox(host_only),
    ]
}

fn launching_agent_s_cases(farm: &Farm) -> u64 {
    let metrics = fetch(&format!("{}/metrics", farm.http)).unwrap();
    let counts = metrics.lines().filter(|line| line.starts_with("npufuzz_cases_total"));
    let counts = counts.filter_map(|line| line.split_once("soc=\"910b\"} "));
    counts.map(|(_, count)| count.parse::<u64>().unwrap()).sum()
}
