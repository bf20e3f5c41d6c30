//! The order of findings, and the first screen of them: the same in a terminal and on the web.

mod since;
#[cfg(test)]
mod tests;
mod words;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use npufuzz_model::{Assessed, Finding, Status};

pub use since::Since;
pub use words::{actual, counted, region_expression, title, utc_time};

const FIRST_SCREEN_ROWS: usize = 20;
/// An operator's rows past these wait for those of all other operators.
const ROWS_PER_OPERATOR: usize = 3;
/// And past these, for the suspect ones too.
const MOST_ROWS_PER_OPERATOR: usize = FIRST_SCREEN_ROWS / 2;
const FOLDED_GROUPS_NAMED: usize = 3;

/// One finding, or all that share a cause across operators.
pub struct Row<'a> {
    /// In order of rank; at least one.
    members: Vec<&'a Assessed>,
    operators: usize,
}

/// The rows that are shown, in order of rank, and those that are only counted.
#[non_exhaustive]
pub struct Screen<'a> {
    pub rows: Vec<Row<'a>>,
    folded: Vec<Row<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Certainty {
    Confirmed,
    Unsettled,
    Suspect,
    Closed,
}

impl<'a> Screen<'a> {
    /// The twenty rows that matter most.
    pub fn first(findings: impl IntoIterator<Item = &'a Assessed>) -> Self {
        let rows = grouped(ranked(findings));
        let mut earlier_rows = HashMap::<&str, usize>::new();
        let mut turns = Vec::from_iter(rows.iter().enumerate().map(|(position, row)| {
            let earlier = earlier_rows.entry(&row.lead().operator).or_default();
            let turn = match (certainty(row.lead()) < Certainty::Suspect, *earlier) {
                (true, ..ROWS_PER_OPERATOR) => 0,
                (true, ..MOST_ROWS_PER_OPERATOR) => 1,
                (false, ..ROWS_PER_OPERATOR) => 2,
                _ => 3,
            };
            *earlier += 1;
            (turn, position)
        }));
        turns.sort_unstable();
        let shown = BTreeSet::from_iter(turns.iter().take(FIRST_SCREEN_ROWS).map(|turn| turn.1));
        let mut screen = Self { rows: Vec::new(), folded: Vec::new() };
        for (position, row) in rows.into_iter().enumerate() {
            if shown.contains(&position) { &mut screen.rows } else { &mut screen.folded }.push(row);
        }
        screen
    }

    /// A row for every finding.
    pub fn unfolded(findings: impl IntoIterator<Item = &'a Assessed>) -> Self {
        let rows = ranked(findings).into_iter().map(|finding| Row::of(vec![finding]));
        Self { rows: rows.collect(), folded: Vec::new() }
    }

    /// How many findings of each status have no row.
    pub fn folded(&self) -> Vec<(Status, usize)> {
        count_by_status(self.folded.iter().flat_map(|row| row.members.iter().copied()))
    }

    /// The largest confirmed groups that have no row.
    pub fn folded_groups(&self) -> Vec<&Row<'a>> {
        let mut groups = Vec::from_iter(
            self.folded
                .iter()
                .filter(|row| row.operators > 1 && certainty(row.lead()) == Certainty::Confirmed),
        );
        groups.sort_by_key(|row| Reverse(row.operators));
        groups.truncate(FOLDED_GROUPS_NAMED);
        groups
    }
}

impl<'a> Row<'a> {
    fn of(members: Vec<&'a Assessed>) -> Self {
        let operators = BTreeSet::from_iter(members.iter().map(|it| &it.operator)).len();
        Self { members, operators }
    }

    /// The finding that stands for the row.
    pub fn lead(&self) -> &'a Assessed {
        self.members[0]
    }

    pub fn operators(&self) -> usize {
        self.operators
    }

    pub fn hits(&self) -> u64 {
        self.members.iter().map(|finding| finding.hits).fold(0, u64::saturating_add)
    }
}

pub fn is_closed(finding: &Finding) -> bool {
    certainty(finding) == Certainty::Closed
}

pub fn count_by_status<'a>(
    findings: impl IntoIterator<Item = &'a Assessed>,
) -> Vec<(Status, usize)> {
    let mut counts = BTreeMap::new();
    for finding in findings {
        *counts.entry((certainty(finding), finding.status)).or_default() += 1;
    }
    counts.into_iter().map(|((_, status), count)| (status, count)).collect()
}

/// Keeps the group of the finding whose id is `text`, or else the groups whose names hold `text`.
pub fn keep_group(findings: &mut Vec<Assessed>, text: &str) {
    match findings.iter().find(|finding| finding.id == text).cloned() {
        Some(named) => findings.retain(|it| it.id == named.id || is_in_group_of(it, &named)),
        None => findings.retain(|it| it.group.as_ref().is_some_and(|name| name.contains(text))),
    }
}

pub(crate) fn is_in_group_of(finding: &Finding, other: &Finding) -> bool {
    finding.group.is_some() && (&finding.group, finding.kind) == (&other.group, other.kind)
}

fn ranked<'a>(findings: impl IntoIterator<Item = &'a Assessed>) -> Vec<&'a Assessed> {
    let mut findings = Vec::from_iter(findings);
    findings.sort_by_cached_key(|&finding| (rank(finding), finding.first_seen, &finding.id));
    findings
}

/// The least comes first.
fn rank(finding: &Finding) -> impl Ord + use<> {
    let mut calls = finding.hit.iter().chain(&finding.variants);
    let needs_an_invalid_call = finding.hit.is_some() && calls.all(|hit| !hit.broken.is_empty());
    (
        (certainty(finding), needs_an_invalid_call, finding.severity),
        (finding.status != Status::Regressed, finding.known_issue.is_some(), finding.simulated),
    )
}

fn certainty(finding: &Finding) -> Certainty {
    match finding.status {
        Status::Confirmed | Status::Regressed => Certainty::Confirmed,
        Status::New | Status::Flaky => Certainty::Unsettled,
        Status::Suspect => Certainty::Suspect,
        Status::Fixed | Status::Dismissed => Certainty::Closed,
    }
}

/// A group takes the place of its best member, and among equals the larger comes first.
fn grouped(ranked: Vec<&Assessed>) -> Vec<Row<'_>> {
    let (mut groups, mut singles) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for finding in ranked {
        // Those that still wait for triage join the confirmed ones.
        let standing = certainty(finding).max(Certainty::Unsettled);
        match &finding.group {
            Some(name) => groups.entry((standing, finding.kind, name)).or_default().push(finding),
            None => singles.push(finding),
        }
    }
    let (mut rows, of_one_operator): (Vec<_>, Vec<_>) =
        groups.into_values().map(Row::of).partition(|row| row.operators > 1);
    singles.extend(of_one_operator.into_iter().flat_map(|row| row.members));
    rows.extend(singles.into_iter().map(|finding| Row::of(vec![finding])));
    rows.sort_by_cached_key(|row| {
        let lead = row.lead();
        (rank(lead), Reverse(row.operators), lead.first_seen, &lead.id)
    });
    rows
}
