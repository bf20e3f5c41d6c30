//! One long campaign, sampled once a second.

use std::time::Duration;
use std::{fs, thread};

use crate::processes::Farm;
use crate::support::text;
use crate::{resident_mib, start_agent, store_mib, verdict};

const GAUGES: [&str; 4] = ["coordinator", "agent", "sandbox", "store"];
const TENTHS: usize = 10;
/// The peak of the last three tenths may pass that of the three before them by this factor.
const ALLOWED_GROWTH: f64 = 1.1;

/// Returns whether everything levelled off, and a backup of the final store.
pub fn measure(cases: u64) -> (bool, String) {
    let farm = Farm::start();
    let agent = start_agent(&farm);
    farm.json(&format!("campaign start --cases {cases} --seed 1"));

    println!("peak MiB up to: {}", GAUGES.map(|name| format!("{name:>12}")).concat());
    let mut peaks = Vec::new();
    for tenth in 1..=TENTHS as u64 {
        let (goal, mut peak) = (cases * tenth / TENTHS as u64, [0.0_f64; GAUGES.len()]);
        loop {
            let sandbox = agent.children().into_iter().map(resident_mib).fold(0.0, f64::max);
            let [coordinator, agent] = [&farm.coordinator, &agent].map(|p| resident_mib(p.id()));
            assert!(coordinator > 0.0 && agent > 0.0, "a process has ended");
            let now = [coordinator, agent, sandbox, store_mib(&farm)];
            peak = std::array::from_fn(|gauge| peak[gauge].max(now[gauge]));
            let campaign = &farm.json("campaign list")[0];
            if campaign["cases"].as_u64().unwrap() >= goal {
                break;
            }
            assert_eq!(campaign["state"], "running");
            thread::sleep(Duration::from_secs(1));
        }
        println!("{goal:>14}  {}", peak.map(|mib| format!("{mib:>12.1}")).concat());
        peaks.push(peak);
    }

    let mut passed = true;
    for (gauge, name) in GAUGES.iter().enumerate() {
        let peak = |tenths: &[[f64; 4]]| tenths.iter().map(|peak| peak[gauge]).fold(0.0, f64::max);
        let growth = peak(&peaks[7..]) / peak(&peaks[4..7]);
        println!("{name} grew by a factor of {growth:.2}: {}", verdict(growth <= ALLOWED_GROWTH));
        passed &= growth <= ALLOWED_GROWTH;
    }
    let seconds = farm.json("campaign list")[0]["seconds"].as_f64().unwrap();
    println!("{} findings in {seconds:.0} s\n", farm.list("findings").len());
    text(&mut farm.command("backup soak.jsonl"));
    (passed, fs::read_to_string(farm.folder.path().join("soak.jsonl")).unwrap())
}
