//! Dashboards and alerts, against a real Prometheus that scrapes a live campaign.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use super::{free_port, matches, read, shipped};
use crate::processes::{Farm, Process, fetch, files_in};
use crate::support::{list, text, wait_for, word};

#[test]
#[ignore = "needs promtool"]
fn the_alert_rules_pass_their_tests() {
    let folder = shipped("deploy/prometheus");
    text(Command::new("promtool").args(["check", "config", "prometheus.yml"]).current_dir(&folder));
    text(Command::new("promtool").args(["test", "rules", "alerts.test.yml"]).current_dir(&folder));
    let tests = read("deploy/prometheus/alerts.test.yml");
    for alert in matches(r"Npufuzz\w+", &read("deploy/prometheus/alerts.yml")) {
        assert!(tests.contains(alert), "{alert} has no test");
    }
}

#[test]
fn panels_use_the_provisioned_data_source() {
    let source = read("grafana/provisioning/datasources/npufuzz.yaml");
    for panel in dashboards().iter().flat_map(|dashboard| list(&dashboard["panels"])) {
        let uid = panel["datasource"]["uid"].as_str().unwrap();
        assert!(source.contains(&format!("uid: {uid}\n")), "{}", panel["title"]);
    }
    let scraping = read("deploy/prometheus/prometheus.yml");
    let interval = matches(r"scrape_interval: \w+", &scraping)[0];
    assert!(source.contains(&interval.replace("scrape_interval", "timeInterval")));
}

#[test]
#[ignore = "needs prometheus"]
fn every_panel_has_data_and_every_link_leads_to_a_page() {
    let farm = Farm::start();
    let prometheus = Prometheus::scraping(&farm);
    wait_for("the first scrape", || prometheus.query("npufuzz_build_info").pop());
    let bugs = [("NPUFUZZ_SIM_BUGS", "repeat-early-return,top-k-zero")];
    let mut agent = farm.agent("--name first --devices 0 --memory-limit 256KiB", &bugs);
    farm.json("campaign start --operators aclnnRepeat,aclnnTopKTopPSample --duration 1h --seed 1");

    let firing = r#"ALERTS{alertname="NpufuzzNewSevereFinding", kind="device-fault"}"#;
    wait_for("the alert of the new finding", || prometheus.query(firing).pop());
    for dashboard in dashboards() {
        for link in list(&dashboard["links"]).iter().filter(|link| link["type"] == "link") {
            follow(&farm, link, &Value::Null);
        }
        for variable in list(&dashboard["templating"]["list"]) {
            for metric in matches(r"npufuzz_\w+", &variable["query"].to_string()) {
                assert!(
                    prometheus.query(metric)[0]["metric"].get(word(&variable["name"])).is_some()
                );
            }
        }
        list(&dashboard["panels"]).iter().for_each(|panel| check(panel, &prometheus, &farm));
    }
    for metric in matches(r"npufuzz_\w+", &read("deploy/prometheus/alerts.yml")) {
        assert!(!prometheus.query(metric).is_empty(), "an alert reads {metric}, which is absent");
    }

    agent.end_with(Signal::KILL);
    let lost = r#"ALERTS{alertname="NpufuzzAgentLost", agent="first"}"#;
    wait_for("the alert of the lost agent", || prometheus.query(lost).pop());
}

fn check(panel: &Value, prometheus: &Prometheus, farm: &Farm) {
    assert!(!list(&panel["targets"]).is_empty(), "{}", panel["title"]);
    for target in list(&panel["targets"]) {
        let query = (word(&target["expr"]).replace("$soc", ".*"))
            .replace("$__rate_interval", "1m")
            .replace("$__range", "1h");
        let is_number =
            |series: &Value| word(&series["value"][1]).parse().is_ok_and(f64::is_finite);
        let series = wait_for(&query, || prometheus.query(&query).into_iter().find(is_number));
        for label in matches(r"\{\{\w+", word(&target["legendFormat"])) {
            assert!(series["metric"].get(&label[2..]).is_some(), "{query} lacks {label}");
        }
        for link in list(&panel["fieldConfig"]["defaults"]["links"]) {
            follow(farm, link, &series["metric"]);
        }
    }
}

/// Fills in the link as Grafana does for a click on a series with these labels.
fn follow(farm: &Farm, link: &Value, labels: &Value) {
    let mut url = word(&link["url"]).replace("${coordinator:raw}", &farm.http);
    for (name, value) in labels.as_object().into_iter().flatten() {
        url = url.replace(&format!("${{__field.labels.{name}}}"), word(value));
    }
    assert!(url.starts_with(&farm.http) && !url.contains('$'), "{url}");
    let page = fetch(&url).unwrap_or_else(|| panic!("{url} is no page"));
    if let Some((field, _)) = url.split_once('?').and_then(|(_, filter)| filter.split_once('=')) {
        assert!(page.contains(&format!("name=\"{field}\"")), "{url} has no such filter");
    }
}

struct Prometheus {
    address: String,
    _process: Process,
}

impl Prometheus {
    /// With the shipped configuration and rules, at a faster pace.
    fn scraping(farm: &Farm) -> Self {
        let config = (read("deploy/prometheus/prometheus.yml").replace("15s", "1s"))
            .replace("127.0.0.1:7471", farm.http.trim_start_matches("http://"));
        fs::write(farm.folder.path().join("prometheus.yml"), config).unwrap();
        let rules = read("deploy/prometheus/alerts.yml");
        fs::write(farm.folder.path().join("alerts.yml"), rules).unwrap();
        let address = format!("127.0.0.1:{}", free_port());
        let mut command = Command::new("prometheus");
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=prometheus"]);
        command.args(["--web.listen-address", &address]).current_dir(&farm.folder);
        Self { _process: Process::start(&mut command), address }
    }

    fn query(&self, query: &str) -> Vec<Value> {
        let query =
            percent_encoding::utf8_percent_encode(query, percent_encoding::NON_ALPHANUMERIC);
        let reply = fetch(&format!("http://{}/api/v1/query?query={query}", self.address));
        let reply: Value = reply.map_or(Value::Null, |text| serde_json::from_str(&text).unwrap());
        list(&reply["data"]["result"]).to_vec()
    }
}

fn dashboards() -> Vec<Value> {
    let parse = |path| serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let all: Vec<Value> = files_in(&shipped("grafana/dashboards")).into_iter().map(parse).collect();
    let uids: BTreeSet<_> = all.iter().map(|dashboard| word(&dashboard["uid"])).collect();
    assert_eq!((all.len(), uids.len()), (3, 3));
    all
}
