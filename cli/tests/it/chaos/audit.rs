//! Holds a store against what the agents' logs say that they did, and were told.

use std::collections::{BTreeMap, BTreeSet};

use npufuzz_sim::{BUGS, PlantedBug};
use serde_json::Value;

use super::doubles::are_doubles;
use crate::support::{list, word};

pub const STORED: &str = "report stored";

pub struct Audit {
    planted: Vec<&'static PlantedBug>,
    /// By lease, the fields of all its log lines.
    jobs: BTreeMap<u64, BTreeMap<String, String>>,
    acknowledged: BTreeSet<u64>,
    /// Findings that were on disk, or that a command returned.
    promised: BTreeSet<String>,
    audits: usize,
}

/// A range of an operator's case numbers, and the cases that it adds to the count.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Stretch {
    first: u64,
    length: u64,
    cases: u64,
}

impl Audit {
    pub fn expecting(bugs: &[&str]) -> Self {
        Self {
            planted: BUGS.iter().filter(|bug| bugs.contains(&bug.name)).collect(),
            jobs: BTreeMap::new(),
            acknowledged: BTreeSet::new(),
            promised: BTreeSet::new(),
            audits: 0,
        }
    }

    pub fn expect_finding(&mut self, id: &str) {
        assert!(self.promised.insert(id.to_owned()), "finding {id} is not new");
    }

    /// A log may be read again as it grows.
    pub fn read_log(&mut self, log: &str) {
        assert!(!log.contains("is damaged"), "a spooled report is damaged: {log}");
        for line in log.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
            let fields = line.split_whitespace().filter_map(|word| word.split_once('='));
            let fields: BTreeMap<_, _> =
                fields.map(|(k, v)| (k.to_owned(), v.to_owned())).collect();
            let Some(lease) = fields.get("lease").and_then(|id| id.parse().ok()) else { continue };
            self.jobs.entry(lease).or_default().extend(fields);
            if line.contains(STORED) {
                self.acknowledged.insert(lease);
            }
        }
    }

    /// Returns the figures of what it checked.
    pub fn check(&mut self, backup: &str, findings: &Value) -> String {
        let records: Vec<Value> = backup.lines().map(|line| line.parse().unwrap()).collect();
        self.audits += 1;
        self.no_finding_is_lost(list(findings));
        self.no_finding_is_double(list(findings));
        for (lease, _) in table(&records, "leases") {
            assert!(
                !self.acknowledged.contains(&number(&lease)),
                "{lease} was acknowledged too soon"
            );
        }
        let cases = self.no_job_counts_twice(&records);
        let lost: u64 = table(&records, "totals").map(|(_, all)| number(&all["jobs_lost"])).sum();
        format!(
            "{} audits, {cases} cases, {} acknowledged reports, {lost} lost jobs, {} findings",
            self.audits,
            self.acknowledged.len(),
            list(findings).len()
        )
    }

    pub fn all_confirmed(&self, findings: &Value) -> bool {
        self.planted.iter().all(|bug| {
            let is_it = |f: &&Value| f["operator"] == bug.operator && f["kind"] == bug.kind;
            list(findings).iter().filter(is_it).any(|finding| finding["status"] == "confirmed")
        })
    }

    fn no_finding_is_lost(&mut self, findings: &[Value]) {
        let ids = findings.iter().flat_map(|f| list(&f["merged"]).iter().chain([&f["id"]]));
        let ids: BTreeSet<_> = ids.map(|id| word(id).to_owned()).collect();
        let lost: Vec<_> = self.promised.difference(&ids).collect();
        assert!(lost.is_empty(), "findings {lost:?} are lost");
        self.promised.extend(findings.iter().map(|finding| word(&finding["id"]).to_owned()));

        let stored = self.acknowledged.iter().map(|lease| &self.jobs[lease]);
        for job in stored.filter(|job| job.get("hits").is_some_and(|hits| hits != "0")) {
            let is_kept = findings.iter().any(|finding| finding["operator"] == *job["operator"]);
            assert!(is_kept, "the hits of {job:?} are lost");
        }
    }

    /// Each operator has one bug at most, so a second finding is a double or was made by a kill.
    fn no_finding_is_double(&self, findings: &[Value]) {
        let mut operators = BTreeSet::new();
        for finding in findings.iter().filter(|finding| finding["status"] != "new") {
            assert!(operators.insert(word(&finding["operator"])), "a second finding: {finding}");
            let is_planted = self.planted.iter().any(|bug| finding["operator"] == bug.operator);
            assert!(is_planted, "a finding without a bug: {finding}");
        }
        let untriaged =
            Vec::from_iter(findings.iter().filter(|finding| finding["status"] == "new"));
        for (at, finding) in untriaged.iter().enumerate() {
            let double = untriaged[..at].iter().find(|other| are_doubles(finding, other));
            assert_eq!(double, None, "a second finding: {finding}");
        }
    }

    /// Each case number that was handed out is in exactly one counted report, or is still owed.
    /// So some choice of reports must cover the numbers without overlap, and add up to the count.
    fn no_job_counts_twice(&self, records: &[Value]) -> u64 {
        let mut total = 0;
        for (key, progress) in table(records, "progress") {
            let open = table(records, "leases").map(|(_, lease)| &lease["task"]["fuzz"]);
            let open = open.filter(|task| task["arm"] == key).map(|task| &task["turn"]["span"]);
            let owed = list(&progress["spare"]).iter().chain(list(&progress["parked"])).chain(open);
            let owed = owed.map(|span| Stretch {
                first: number(&span["first_index"]),
                length: number(&span["cases"]),
                cases: 0,
            });
            let stretches = owed.chain(self.reported(word(&key["operator"]))).collect();
            let possible = sums_of_covers(&stretches, number(&progress["next_index"]));
            let counted = number(&progress["counts"]["cases"]);
            assert!(possible.contains(&counted), "{key} has {progress}, not one of {possible:?}");
            total += counted;
        }
        let by_soc = table(records, "counts").map(|(_, counts)| number(&counts["cases"]));
        let by_campaign = table(records, "campaigns").map(|(_, c)| number(&c["counts"]["cases"]));
        assert_eq!((by_soc.sum(), by_campaign.sum()), (total, total));
        total
    }

    fn reported(&self, operator: &str) -> impl Iterator<Item = Stretch> {
        self.jobs
            .values()
            .filter(move |job| job.get("operator").is_some_and(|o| o == operator))
            .filter_map(|job| {
                let field = |name| job.get(name).map(|value: &String| value.parse().unwrap());
                Some(Stretch {
                    first: field("first_index")?,
                    length: field("indices")?,
                    cases: field("cases")?,
                })
            })
    }
}

/// The sums of cases over every way to lay stretches end to end from 0 to `end`.
fn sums_of_covers(stretches: &BTreeSet<Stretch>, end: u64) -> BTreeSet<u64> {
    let mut sums = BTreeMap::from([(0, BTreeSet::from([0]))]);
    for Stretch { first, length, cases } in stretches {
        let longer: Vec<_> = sums.get(first).into_iter().flatten().map(|sum| sum + cases).collect();
        sums.entry(first + length).or_default().extend(longer);
    }
    sums.remove(&end).unwrap_or_default()
}

fn table<'a>(records: &'a [Value], name: &'a str) -> impl Iterator<Item = (Value, &'a Value)> {
    records.iter().filter_map(move |record| {
        let key = record["key"].as_str()?.strip_prefix(name)?.strip_prefix('/')?;
        Some((key.parse().unwrap(), &record["value"]))
    })
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}
