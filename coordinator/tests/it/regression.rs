//! Recorded hits with their right findings, through the ledger in any order.
//! `docs/extending.md` says how to add one.

mod replay;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use npufuzz_model::{Case, Hit, Reliability, Severity, Soc, Status, Trigger};
use npufuzz_policy::{Effect, Excuse, GROUPING_RULES, Mapped, Region, grouping_rules, habit_of};
use serde::Deserialize;

use replay::{Outcome, replay};

const ORDERS: u64 = 12;
const REFRESH: &str = "NPUFUZZ_REFRESH";

/// A hit as triage left it, and a model's label.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Record {
    name: String,
    /// Records of one operator with the same bug belong in one finding, of this status and severity.
    bug: String,
    status: Status,
    severity: Severity,
    #[serde(default, rename = "why")]
    _why: String,
    hit: Hit,
    #[serde(default)]
    control: Option<Case>,
    #[serde(default)]
    trigger: Option<Trigger>,
    reliability: Reliability,
    #[serde(default)]
    needs_history: bool,
}

/// Each file is one library, since habits count its operators.
fn libraries() -> Vec<(PathBuf, Vec<Record>)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/regression");
    let mut files = Vec::from_iter(fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()));
    files.retain(|file| file.extension().is_some_and(|it| it == "jsonl"));
    assert!(!files.is_empty());
    let read = |file: PathBuf| {
        let text = fs::read_to_string(&file).unwrap();
        let parse = |(number, line)| {
            serde_json::from_str(line)
                .unwrap_or_else(|error| panic!("{}:{number}: {error}", file.display()))
        };
        let records = (1..).zip(text.lines()).map(parse).collect();
        (file, records)
    };
    files.into_iter().map(read).collect()
}

/// A line for each finding, which says where it departs from the labels.
fn describe(records: &[Record], outcomes: &[Outcome]) -> String {
    let bug = |record: &Record| (record.hit.signature.operator.clone(), record.bug.clone());
    let mut lines = Vec::new();
    for Outcome { members, status, severity, group } in outcomes {
        let members = Vec::from_iter(members.iter().map(|&member| &records[member]));
        let (first, bugs) = (members[0], BTreeSet::from_iter(members.iter().map(|it| bug(it))));
        let labelled = records.iter().filter(|record| bugs.contains(&bug(record))).count();
        let wrong = [
            (bugs.len() > 1).then(|| "holds two bugs".to_owned()),
            (labelled > members.len()).then(|| "is part of a bug".to_owned()),
            (first.status != *status).then(|| format!("should be {}", first.status)),
            (first.severity != *severity).then(|| format!("should be {}", first.severity)),
        ];
        let wrong = wrong.into_iter().flatten().map(|what| format!("  WRONG: {what}"));
        let names = Vec::from_iter(members.iter().map(|record| record.name.as_str())).join(" ");
        // The group is that of a finding's leading case, which among equals is the first to come.
        let group = group.as_ref().filter(|_| members.len() == 1);
        let group = group.map(|group| format!(" ({group})")).unwrap_or_default();
        let (operator, wrong) = (&first.hit.signature.operator, String::from_iter(wrong));
        lines.push(format!("{operator} {names}: {status}, {severity}{group}{wrong}\n"));
    }
    lines.sort();
    lines.concat()
}

#[test]
fn every_order_gives_the_expected_findings() {
    let mut departures = Vec::new();
    for (file, records) in libraries() {
        let expected_file = file.with_extension("expected");
        if std::env::var_os(REFRESH).is_some() {
            fs::write(&expected_file, describe(&records, &replay(&records, 0))).unwrap();
        }
        let expected = fs::read_to_string(&expected_file).unwrap_or_default();
        for seed in 0..ORDERS {
            let found = describe(&records, &replay(&records, seed));
            let [expected, found] = [&expected, &found].map(|it| BTreeSet::from_iter(it.lines()));
            departures.extend(expected.difference(&found).map(|line| format!("- {line}")));
            departures.extend(found.difference(&expected).map(|line| format!("+ {line}")));
        }
    }
    departures.sort_by(|left, right| left[1..].cmp(&right[1..]));
    departures.dedup();
    assert!(departures.is_empty(), "{}\nIf that is right, set {REFRESH}=1.", departures.join("\n"));
}

/// A rule is needed if some bug's records fall apart without it.
#[test]
fn the_corpus_needs_every_grouping_rule() {
    let mut needed = BTreeMap::new();
    for (_, records) in libraries() {
        let regions = Vec::from_iter(records.iter().map(|it| Region::of(it.trigger.as_ref()?)));
        let mut bugs = BTreeMap::<_, Vec<Mapped<'_>>>::new();
        for (record, region) in records.iter().zip(&regions) {
            let (hit, control, soc) = (&record.hit, record.control.as_ref(), Soc::Ascend910B);
            let mapped = region.as_ref().map(|region| Mapped { hit, region, control, soc });
            bugs.entry((&hit.signature.operator, &record.bug)).or_default().extend(mapped);
        }
        for (bug, hits) in bugs {
            let pairs = (0..hits.len()).flat_map(|one| (0..one).map(move |other| [one, other]));
            let ties = Vec::from_iter(pairs.flat_map(|pair| {
                grouping_rules(hits[pair[0]], hits[pair[1]]).map(move |rule| (rule, pair))
            }));
            for (rule, _) in &ties {
                let others = ties.iter().filter(|tie| tie.0 != *rule);
                if parts(hits.len(), others) > parts(hits.len(), ties.iter()) {
                    needed.insert(*rule, format!("{bug:?}"));
                }
            }
        }
    }
    assert_eq!(needed.len(), GROUPING_RULES, "only these are needed: {needed:#?}");
}

fn parts<'a>(count: usize, ties: impl Iterator<Item = &'a (&'a str, [usize; 2])>) -> usize {
    let mut labels = Vec::from_iter(0..count);
    for (_, pair) in ties {
        let [kept, gone] = pair.map(|position| labels[position]);
        labels.iter_mut().filter(|label| **label == gone).for_each(|label| *label = kept);
    }
    BTreeSet::from_iter(labels).len()
}

#[test]
fn the_corpus_needs_every_habit() {
    let records = libraries().into_iter().flat_map(|(_, records)| records);
    let excused = records.filter(|it| it.status == Status::Suspect && it.hit.doubt.is_none());
    let needed = Vec::from_iter(excused.filter_map(|record| habit_of(&record.hit)));
    for habit in Excuse::ALL.iter().filter(|excuse| excuse.effect == Effect::Habit) {
        assert!(needed.contains(&habit), "no record needs {habit:?}");
    }
}
