//! The files in `deploy/` and `grafana/`, checked with the programs that read them.

mod kubernetes;
mod monitoring;

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use npufuzz_coordinator::Config;
use regex::Regex;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{npufuzz, text};

fn shipped(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

fn read(path: &str) -> String {
    fs::read_to_string(shipped(path)).unwrap()
}

/// For a server that cannot say which port it took.
fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn matches<'a>(pattern: &str, text: &'a str) -> Vec<&'a str> {
    Regex::new(pattern).unwrap().find_iter(text).map(|found| found.as_str()).collect()
}

#[test]
fn the_binary_takes_every_flag_and_variable_that_is_deployed() {
    let files = [
        ("coordinator", "deploy/kubernetes/base/coordinator.yaml"),
        ("coordinator", "deploy/kubernetes/tls/kustomization.yaml"),
        ("coordinator", "deploy/systemd/npufuzz-coordinator.service"),
        ("agent", "deploy/kubernetes/base/agent/agent.yaml"),
        ("agent", "deploy/systemd/npufuzz-agent.service"),
    ];
    let help_of = |command| text(&mut npufuzz(&[command, "--help"]));
    let (flag, variable) = (r"--[a-z][a-z-]+", r"NPUFUZZ_[A-Z_]+");
    let both = help_of("coordinator") + &help_of("agent");
    for (command, path) in files {
        let (file, help) = (read(path), help_of(command));
        assert!(matches(flag, &file).len() >= 2, "{path}");
        for (pattern, help) in [(flag, &help), (variable, &both)] {
            let known = matches(pattern, help);
            for used in matches(pattern, &file) {
                assert!(known.contains(&used), "{path} uses {used}, which `{command}` lacks");
            }
        }
    }
    Config::read(&shipped("deploy/kubernetes/base/coordinator.toml")).unwrap();
}

#[test]
fn the_agent_s_unit_makes_no_mount_namespace_and_keeps_its_other_hardening() {
    // systemd has dozens of settings that make one, so each that is used must be known not to.
    let without_mounts = "After CapabilityBoundingSet Description Environment EnvironmentFile \
        ExecStart KillMode LimitCORE LoadCredential LockPersonality NoNewPrivileges OOMPolicy Restart \
        RestartPreventExitStatus RestartSec RestrictNamespaces RestrictSUIDSGID StateDirectory \
        StateDirectoryMode SupplementaryGroups SystemCallErrorNumber SystemCallFilter TimeoutStopSec \
        User WantedBy Wants";
    let unit = read("deploy/systemd/npufuzz-agent.service");
    for setting in matches(r"(?m)^\w+", &unit) {
        assert!(without_mounts.split_whitespace().any(|known| known == setting), "{setting}");
    }
    for kept in ["User=npufuzz-agent", "CapabilityBoundingSet=", "NoNewPrivileges=yes"] {
        assert!(unit.lines().any(|line| line == kept), "{kept}");
    }
}

#[test]
fn no_agent_is_tied_to_the_folder_of_one_release() {
    for path in ["deploy/systemd/npufuzz-agent.service", "deploy/kubernetes/base/agent/agent.yaml"]
    {
        assert!(!read(path).contains("/usr/local/Ascend/"), "{path}");
    }
}

#[test]
#[ignore = "needs kubectl"]
fn the_volcano_component_hands_it_the_agents_alone() {
    let folder = TempDir::new().unwrap();
    text(Command::new("cp").arg("-r").arg(shipped("deploy/kubernetes")).arg(folder.path()));
    let site = folder.path().join("kubernetes/site");
    fs::write(site.join("token"), "0123456789abcdef").unwrap();
    let settings = read("deploy/kubernetes/site/kustomization.yaml") + "components: [../volcano]\n";
    fs::write(site.join("kustomization.yaml"), settings).unwrap();
    let manifests = text(Command::new("kubectl").arg("kustomize").arg(site));
    assert_eq!(manifests.matches("schedulerName: volcano").count(), 2);
}

#[test]
#[ignore = "needs systemd-analyze"]
fn systemd_has_no_complaint_about_the_units() {
    let folder = TempDir::new().unwrap();
    for name in ["npufuzz-coordinator.service", "npufuzz-agent.service"] {
        let unit = read(&format!("deploy/systemd/{name}"));
        let unit = unit.replace("/usr/local/bin/npufuzz", env!("CARGO_BIN_EXE_npufuzz"));
        let path = folder.path().join(name);
        fs::write(&path, unit).unwrap();
        let output = Command::new("systemd-analyze").arg("verify").arg(path).output().unwrap();
        // An unknown key is only a warning.
        let complaints = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !complaints.contains(name), "{complaints}");
    }

    fs::create_dir(folder.path().join("etc")).unwrap();
    let mut sysusers = Command::new("systemd-sysusers");
    text(sysusers.arg("--root").arg(folder.path()).arg(shipped("deploy/systemd/npufuzz.sysusers")));
    let users = fs::read_to_string(folder.path().join("etc/passwd")).unwrap();
    assert_eq!(matches("(?m)^[^:]+", &users), ["npufuzz", "npufuzz-agent"]);
}

#[test]
#[ignore = "needs docker-compose"]
fn compose_mounts_files_that_exist() {
    let mut compose = Command::new("docker-compose");
    compose.arg("--file").arg(shipped("deploy/compose.yaml")).args(["config", "--format=json"]);
    let project: Value = serde_json::from_str(&text(compose.env("GRAFANA_PASSWORD", "x"))).unwrap();
    let services = project["services"].as_object().unwrap().values();
    let volumes = services.flat_map(|service| service["volumes"].as_array().unwrap());
    let mounted: Vec<_> = volumes.filter(|volume| volume["type"] == "bind").collect();
    assert_eq!(mounted.len(), 3);
    for volume in mounted {
        assert!(Path::new(volume["source"].as_str().unwrap()).is_dir(), "{volume}");
    }
}
