//! A coordinator and its agents as users run them.

use std::fs;
use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::bad_host::{Disk, Loss};
use crate::processes::{Farm, Process, command, failure_of, fetch, files_in};
use crate::support::{json, wait_for};

const ONE_BUG: (&str, &str) = ("NPUFUZZ_SIM_BUGS", "repeat-early-return");
const NO_BUGS: (&str, &str) = ("NPUFUZZ_SIM_BUGS", "none");

/// Returns the agents too, which stay connected.
fn find_one_bug_on_two_socs(farm: &Farm) -> (Vec<Value>, [Process; 2]) {
    let agents = ["910b", "950"].map(|soc| {
        farm.agent(&format!("--name {soc} --devices 0"), &[ONE_BUG, ("NPUFUZZ_SIM_SOC", soc)])
    });
    wait_for("both agents", || {
        let devices = farm.list("devices");
        (devices.iter().filter(|device| device["state"] == "idle").count() == 2).then_some(())
    });
    let summary = farm.json(
        "campaign start --operators aclnnRepeat --cases 1500 --seed 1 --triage-time 10m --wait",
    );
    assert_eq!(summary["cases"], 1500);
    let findings = farm.list("findings");
    assert_eq!(findings.len(), 1, "{findings:?}");
    assert_eq!(findings[0]["status"], "confirmed");
    assert_eq!(findings[0]["socs"], json!(["910b", "950"]));
    (findings, agents)
}

#[test]
fn a_bug_that_two_socs_hit_is_one_finding_and_outlives_the_coordinator() {
    let mut farm = Farm::start();
    let (findings, mut agents) = find_one_bug_on_two_socs(&farm);
    assert!(farm.command("backup farm.jsonl").status().unwrap().success());

    farm.coordinator.end_with(Signal::KILL);
    farm.restart();
    assert_eq!(farm.list("findings"), findings);
    let again = farm.json("campaign start --operators aclnnRepeat --cases 100 --soc 950 --wait");
    assert_eq!(again["cases"], 100, "the agents have come back");

    for agent in &mut agents {
        assert!(agent.end_with(Signal::TERM).success());
        assert_eq!(agent.temporary_files(), [] as [std::path::PathBuf; 0]);
    }
    assert!(farm.coordinator.end_with(Signal::TERM).success());
    let restore = command("restore farm.jsonl --state restored").current_dir(&farm.folder).status();
    assert!(restore.unwrap().success());
    let restored = json(command("findings --state restored").current_dir(&farm.folder));
    assert_eq!(restored, json!(findings));
}

#[test]
#[ignore = "needs prometheus"]
fn prometheus_scrapes_the_finding_after_a_restart() {
    let mut farm = Farm::start();
    drop(find_one_bug_on_two_socs(&farm));
    farm.coordinator.end_with(Signal::TERM);
    farm.restart();

    let target = farm.http.trim_start_matches("http://");
    let job = json!({"job_name": "farm", "scrape_interval": "1s", "static_configs": [{"targets": [target]}]});
    fs::write(
        farm.folder.path().join("prometheus.yml"),
        json!({"scrape_configs": [job]}).to_string(),
    )
    .unwrap();
    // Some packages default to the system's configuration and data.
    let flags = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=tsdb",
        "--web.listen-address=127.0.0.1:0",
    ];
    let mut command = Command::new("prometheus");
    let mut prometheus = Process::start(command.args(flags).current_dir(&farm.folder));
    let line = prometheus.says("msg=\"Listening on\"");
    let address = line.split_whitespace().find_map(|word| word.strip_prefix("address=")).unwrap();
    let value_of = |query: &str| {
        wait_for(query, || {
            let reply = fetch(&format!("http://{address}/api/v1/query?query={query}"))?;
            let reply: Value = serde_json::from_str(&reply).unwrap();
            reply["data"]["result"][0]["value"][1].as_str().map(String::from)
        })
    };
    assert_eq!(value_of("sum(npufuzz_findings%7Bstatus=%22confirmed%22%7D)"), "1");
    assert_eq!(value_of("sum(npufuzz_cases_total)"), "1500");
    assert_eq!(value_of("count(count(npufuzz_cases_total)by(soc))"), "2");
}

#[test]
fn a_killed_agent_s_cases_go_to_another_and_are_counted_once() {
    let farm = Farm::start();
    let slow = [NO_BUGS, ("NPUFUZZ_SIM_LAUNCH_US", "100000"), ("NPUFUZZ_SIM_WAIT", "sleep")];
    let mut first = farm.agent("--name first --devices 0", &slow);
    farm.json("campaign start --operators aclnnRepeat --cases 500");
    farm.device_becomes("busy");
    first.end_with(Signal::KILL);
    assert_eq!(farm.device_becomes("lost")["agent"], "first");
    let _second = farm.agent("--name second --devices 0", &[NO_BUGS]);
    let finished =
        || Some(farm.json("campaign show 1")).filter(|shown| shown["state"] == "finished");
    assert_eq!(wait_for("the end", finished)["cases"], 500);
}

#[test]
fn hits_wait_on_disk_and_outlive_their_agent_and_a_power_cut() {
    let (mut farm, disk) = (Farm::start(), Disk::new());
    let start_agent = |farm: &Farm, (name, value): (&str, &str)| {
        let mut agent = farm.command("agent --sim --spool spool --devices 0");
        Process::start(disk.serve(&mut agent).env(name, value))
    };
    // A coordinator that is slow to write is killed with reports that it has not acknowledged.
    farm.coordinator.end_with(Signal::TERM);
    let config = "[storage]\nflush_every = '10s'\nmax_write_kib_per_second = 1\n";
    let quick = fs::read(farm.folder.path().join("farm.toml")).unwrap();
    fs::write(farm.folder.path().join("farm.toml"), config).unwrap();
    farm.restart();
    let mut agent = start_agent(&farm, ONE_BUG);
    farm.json("campaign start --operators aclnnRepeat");
    let spool = disk.path("spool");
    let spooled = || files_in(&spool).iter().flat_map(|farm| files_in(farm)).count();
    wait_for("a spooled report", || (spooled() > 0).then_some(()));
    farm.coordinator.end_with(Signal::KILL);
    agent.says("cannot reach the coordinator");
    assert!(agent.end_with(Signal::TERM).success());
    let before = spooled();
    disk.cut_power(Loss::Everything);
    assert_eq!(spooled(), before);

    fs::write(farm.folder.path().join("farm.toml"), quick).unwrap();
    farm.restart();
    farm.json("campaign stop 1");
    let _healthy = start_agent(&farm, NO_BUGS);
    wait_for("the spool to empty", || (spooled() == 0).then_some(()));
    assert_eq!(farm.list("findings")[0]["kind"], "invalid-accepted");
}

#[test]
fn a_sick_device_is_quarantined_reset_and_retried_and_produces_no_findings() {
    for code in ["507035", "507054"] {
        let farm = Farm::start();
        let sick = farm.folder.path().join("sick");
        let mut command =
            farm.command("agent --sim --spool spool --devices 0,1 --quarantine 200ms");
        command.args(["--reset-command", "echo {card} >> resets"]).envs([
            NO_BUGS,
            ("NPUFUZZ_SIM_LAUNCH_US", "2000"),
            ("NPUFUZZ_SIM_DEVICES", "2"),
            ("NPUFUZZ_SIM_SICK_DEVICE", "1"),
            ("NPUFUZZ_SIM_SICK_CODE", code),
            ("NPUFUZZ_SIM_SICK_WHILE", sick.to_str().unwrap()),
        ]);
        let _agent = Process::start(&mut command);
        farm.json("campaign start --operators aclnnRepeat,aclnnAscendQuant");
        let both_busy =
            || farm.list("devices").iter().filter(|d| d["state"] == "busy").count() == 2;
        wait_for("both devices at work", || both_busy().then_some(()));

        fs::write(&sick, "").unwrap();
        assert_eq!(farm.device_becomes("quarantined")["device"], 1);
        let resets = || fs::read_to_string(farm.folder.path().join("resets")).unwrap_or_default();
        wait_for("two resets", || resets().starts_with("1\n1\n").then_some(()));
        fs::remove_file(&sick).unwrap();
        wait_for("its return", || both_busy().then_some(()));
        assert_eq!(farm.json("findings"), json!([]));
    }
}

#[test]
fn a_card_is_locked_and_rests_after_too_many_faults() {
    let farm = Farm::start();
    let flags = "--devices 0 --lock-dir locks --faults-per-hour 2";
    let _agent = farm.agent(flags, &[("NPUFUZZ_SIM_BUGS", "top-k-zero")]);
    farm.json("campaign start --operators aclnnTopKTopPSample --seed 1");
    let resting = farm.device_becomes("resting");
    assert!(resting["detail"].as_str().unwrap().contains("too many faults"));
    let refusal = failure_of(&mut farm.command(&format!("agent --sim --spool spool {flags}")));
    assert!(refusal.contains("card 0 is in use by another npufuzz"), "{refusal}");
}

#[test]
fn an_agent_with_the_wrong_token_is_told_so_and_ends() {
    let folder = tempfile::tempdir().unwrap();
    let mut serve = command("coordinator --state . --listen 127.0.0.1:0 --http 127.0.0.1:0");
    let secret = "correct-horse-battery-staple";
    let mut coordinator = Process::start(serve.current_dir(&folder).env("NPUFUZZ_TOKEN", secret));
    let url = coordinator.says("connect to ");
    let mut agent = command(&format!("agent --sim --spool spool --coordinator {url}"));
    let refusal = failure_of(agent.current_dir(&folder));
    assert!(refusal.contains("the token is missing or wrong"), "{refusal}");

    fs::write(folder.path().join("token"), format!("\u{feff}{secret}\r\n")).unwrap();
    let mut findings = command(&format!("findings --token-file token --coordinator {url}"));
    assert_eq!(json(findings.current_dir(&folder)), json!([]));
    assert!(!coordinator.log().contains(secret));
}

#[test]
fn bad_input_gets_one_message_that_says_what_to_do() {
    let farm = Farm::start();
    let taken = farm.url.trim_start_matches("http://");
    for (line, advice) in [
        ("run --sim --state state", "is in use by another npufuzz"),
        ("findings --state state", "reach it with --coordinator URL"),
        ("findings --state nowhere", "nowhere holds no store"),
        ("run --sim --operators aclnnRepaet", "did you mean `aclnnRepeat`?"),
        ("run --sim --corpus nowhere", "cannot read nowhere"),
        ("run --cann-home nowhere", "is not a CANN installation"),
        ("run --sim --operators aclnnTopk", "aclnnTopk on 910b: it is not installed"),
        ("coordinator --state other --config nowhere.toml", "the configuration nowhere.toml"),
        (&format!("coordinator --state other --listen {taken}"), "choose another address"),
        (&format!("campaign list --coordinator {}", farm.http), "its --listen address"),
        (&format!("campaign stop 7 --coordinator {}", farm.url), "there is no campaign 7"),
    ] {
        let message = failure_of(command(line).current_dir(&farm.folder));
        assert!(message.contains(advice), "{line}: {message}");
        assert_eq!(
            message.lines().filter(|line| line.starts_with("error:")).count(),
            1,
            "{line}: {message}"
        );
    }
    assert!(!farm.folder.path().join("nowhere").exists());
}

#[test]
fn a_sick_device_is_known_at_its_start_though_most_operators_have_no_kernel() {
    let farm = Farm::start();
    let _agent = farm.agent(
        "--devices 0",
        &[
            NO_BUGS,
            ("NPUFUZZ_SIM_KERNELS", "aclnnMul,aclnnReduceSum,aclnnRepeat,aclnnSoftmax"),
            ("NPUFUZZ_SIM_SICK_DEVICE", "0"),
            ("NPUFUZZ_SIM_SICK_CODE", "507035"),
        ],
    );
    let device = farm.device_becomes("quarantined");
    assert!(device["detail"].as_str().unwrap().contains("operators fault"), "{device}");
}
