//! Cases that are chosen to prove a region wrong.
//!
//! Whatever all its hits have in common may be a condition that it lacks, or the true form of one
//! that it has. Drawn cases seldom tell, so each such rival gets a case of its own.

use std::collections::HashSet;

use fixedbitset::FixedBitSet;

use super::claim::Claim;
use super::evidence::Evidence;

const RIVALS_OF_A_CLAIM: usize = 3;

pub(super) struct Challenge {
    pub rival: Claim,
    /// The claim that must fail while the rival holds. Without one, the rival alone must fail.
    pub doubted: Option<Claim>,
    /// The calls to start from.
    pub starts: Vec<usize>,
}

/// The likeliest to succeed come first.
pub(super) fn against(evidence: &Evidence, claims: &[Claim]) -> Vec<Challenge> {
    let hits = evidence.within(&evidence.shown, claims);
    let mut rivals = Claim::around(evidence, &hits);
    rivals.retain(|rival| rival.can_be_challenged(evidence));
    let mut rivals =
        Vec::from_iter(rivals.into_iter().map(|it| (it.cost(evidence).0, it.rows(evidence), it)));
    rivals.sort_by(|a, b| a.0.total_cmp(&b.0));
    // What no known call lacks only restates validity, and a call without data seldom misbehaves.
    let is_empty = |row: usize| evidence.cases[row].tensors().any(|(_, tensor)| tensor.is_empty());
    let without_data = evidence.rows(|row| is_empty(row) && !is_empty(0));
    rivals.iter_mut().for_each(|(_, rows, _)| rows.union_with(&without_data));
    let mut effects = HashSet::from([evidence.rows(|_| true)]);
    rivals.retain(|(_, rows, rival)| !claims.contains(rival) && effects.insert(rows.clone()));

    let lacking = |rows: &FixedBitSet, rival: &Claim| Challenge {
        rival: rival.clone(),
        doubted: None,
        starts: rows.zeroes().collect(),
    };
    let mut challenges = Vec::new();
    for (at, claim) in claims.iter().enumerate() {
        let (own, others) = (claim.rows(evidence), [&claims[..at], &claims[at + 1..]].concat());
        let mut kept_out = evidence.within(&evidence.absent, &others);
        kept_out.difference_with(&own);
        kept_out.difference_with(&without_data);
        let as_good = rivals.iter().filter(|(_, rows, _)| rows.is_disjoint(&kept_out));
        for (_, rows, rival) in as_good.take(RIVALS_OF_A_CLAIM) {
            let starts = rows.difference(&own).filter(|row| !without_data.contains(*row)).collect();
            challenges.push(Challenge {
                rival: rival.clone(),
                doubted: Some(claim.clone()),
                starts,
            });
            challenges.push(lacking(rows, rival));
        }
    }
    let missing = rivals.iter().filter(|(.., rival)| rival.is_a_trait_of_kernels(evidence));
    let missing = missing.map(|(_, rows, rival)| lacking(rows, rival));
    let others = rivals.iter().map(|(_, rows, rival)| lacking(rows, rival));
    missing.chain(challenges).chain(others).collect()
}

impl Challenge {
    /// Not once a hit has lacked the rival.
    pub fn is_open(&self, evidence: &Evidence, claims: &[Claim]) -> bool {
        evidence.within(&evidence.shown, claims).is_subset(&self.rival.rows(evidence))
    }
}
