//! What the ledger promises, over random hits, actions, contracts and restarts.

use std::collections::{BTreeMap, BTreeSet};

use npufuzz_model::Doubt;
use npufuzz_report::is_memory_safety;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;
use crate::findings::{Action, Suppression};

const SEEDS: u64 = 40;
const STEPS: usize = 60;

struct World {
    bench: Bench,
    random: Xoshiro256PlusPlus,
    hits: u64,
    /// The ids that a user has dismissed, each as part of what the page then showed.
    dismissed: BTreeSet<String>,
}

#[test]
fn actions_can_be_undone_no_hit_is_lost_holds_tighten_and_only_users_dismiss() {
    for seed in 0..SEEDS {
        let random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut world =
            World { bench: Bench::default(), random, hits: 0, dismissed: BTreeSet::new() };
        for step in 0..STEPS {
            let (before, place) = (world.findings(), format!("seed {seed}, step {step}"));
            match world.random.random_range(0..10) {
                0..4 => world.hit(),
                4 => world.change_contract(),
                5 => world.bench.restart(),
                _ => world.act(&place),
            }
            world.check(&before, &place);
        }
    }
}

impl World {
    fn findings(&self) -> Vec<Finding> {
        self.bench.ledger.findings()
    }

    /// Some of these are variants of each other, and some pairs are tied only through a third.
    fn hit(&mut self) {
        let period = *[600, 1376, 2752, 11_008].choose(&mut self.random).unwrap();
        let (length, tail) = (period - 1, tile_tail(period));
        let (hit, condition) = match self.random.random_range(0..6) {
            0 => (lax_rank(length), tail),
            1 => (hit(Kind::HostCrash, "frames", length), tail),
            2 => (hit(Kind::WrongValue, "reference", length), tail),
            3 => (hit(Kind::Hang, "kernel", period * 100), from(period * 100)),
            4 => (hit(Kind::OutOfBoundsWrite, "tensor", length), tail),
            _ => {
                let padding = hit(Kind::OutOfBoundsWrite, "padding", length);
                (Hit { doubt: Some(Doubt::Padding), ..padding }, tail)
            }
        };
        let known = BTreeSet::from_iter(self.bench.ledger.now.all().map(|entry| entry.id.clone()));
        self.bench.find(&hit, &[condition]);
        // A new variant of what a user dismissed was never listed, and is dismissed with it.
        let new = self.bench.ledger.now.all().filter(|entry| !known.contains(&entry.id));
        let variants =
            new.filter(|it| it.ties.same_cause.iter().any(|id| self.dismissed.contains(id)));
        self.dismissed.extend(Vec::from_iter(variants.map(|entry| entry.id.clone())));
        self.hits += 1;
    }

    /// Imports, of which some lack the rule. A curated contract would be a user's word.
    fn change_contract(&mut self) {
        let ranks = ["0-8", "2-8", "2-7"].choose(&mut self.random).unwrap();
        self.bench.change_contract(&contract("origin = 'imported'", ranks));
        self.bench.triage(&base());
    }

    /// Does something, sees that its opposite undoes it, and does it again.
    fn act(&mut self, place: &str) {
        let before = self.findings();
        let Some([action, opposite]) = self.action(&before) else { return };
        if self.bench.ledger.act(action.clone()).is_err() {
            return assert_eq!(self.findings(), before, "{place}: a refusal changes nothing");
        }
        let after = self.findings();
        self.bench.restart();
        self.bench.ledger.act(opposite).unwrap();
        assert_same(&self.findings(), &before, &format!("{place}: undoing {action:?}"));
        self.bench.ledger.act(action.clone()).unwrap();
        assert_same(&self.findings(), &after, &format!("{place}: redoing {action:?}"));
        if let Action::Dismiss { id, .. } = action {
            let finding = before.iter().find(|finding| finding.id == id).unwrap();
            self.dismissed.extend(parts(finding).cloned());
        }
    }

    fn action(&mut self, findings: &[Finding]) -> Option<[Action; 2]> {
        let finding = findings.choose(&mut self.random)?;
        let (id, reason) = (finding.id.clone(), "by design".to_owned());
        let (dismiss, reopen) = (
            Action::Dismiss { id: id.clone(), reason: reason.clone() },
            Action::Reopen { id: id.clone() },
        );
        let is_dismissed = |id: &String| self.bench.ledger.now.entry(id).dismissed.is_some();
        let is_all_dismissed = parts(finding).all(is_dismissed);
        Some(match self.random.random_range(0..4) {
            0 if is_all_dismissed => [reopen, dismiss],
            0 => [dismiss, reopen],
            1 => {
                let into = findings.choose(&mut self.random)?.id.clone();
                [Action::Merge { id: id.clone(), into }, Action::Unmerge { id }]
            }
            2 => {
                let part = finding.merged.choose(&mut self.random)?.clone();
                [Action::Unmerge { id: part.clone() }, Action::Merge { id: part, into: id }]
            }
            _ => {
                let expression = format!("self.numel == {}", finding.case.as_ref()?.bytes()? / 4);
                let operators = "*".to_owned();
                let rule =
                    Suppression { expression: expression.clone(), operators, kind: None, reason };
                let is_there = self.bench.ledger.suppressions().contains(&rule);
                let mut pair = [Action::Suppress(rule), Action::Unsuppress { expression }];
                pair.rotate_left(usize::from(is_there));
                pair
            }
        })
    }

    fn check(&self, before: &[Finding], place: &str) {
        let (findings, ledger) = (self.findings(), &self.bench.ledger);
        assert_eq!(findings.iter().map(|it| it.hits).sum::<u64>(), self.hits, "{place}: hits");
        let holders =
            findings.iter().flat_map(|finding| parts(finding).map(move |id| (id, finding)));
        let holders = BTreeMap::from_iter(holders);
        for (id, finding) in &holders {
            let is_dangerous = ledger.now.entry(id).kind().traits().is_memory_safety;
            assert!(!is_dangerous || is_memory_safety(finding), "{place}: the hold on {id}");
        }
        for id in before.iter().flat_map(parts) {
            let Some(Finding { status: Status::Dismissed, .. }) = holders.get(id) else {
                assert!(holders.contains_key(id), "{place}: {id} leads to no finding");
                continue;
            };
            let is_suppressed = ledger.now.entry(id).derived.suppressed.is_some();
            assert!(self.dismissed.contains(id) || is_suppressed, "{place}: {id} was dismissed");
        }
    }
}

/// The outline fails first, since it is short enough to read.
fn assert_same(found: &[Finding], expected: &[Finding], place: &str) {
    let outline = |all: &[Finding]| {
        Vec::from_iter(all.iter().map(|it| format!("{} {} {:?}", it.id, it.status, it.merged)))
    };
    assert_eq!(outline(found), outline(expected), "{place}");
    assert_eq!(found, expected, "{place}");
}

fn parts(finding: &Finding) -> impl Iterator<Item = &String> {
    finding.merged.iter().chain([&finding.id])
}
