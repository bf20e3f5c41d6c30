//! Cases that are chosen to prove a region wrong.
//!
//! Whatever all its hits have in common may be a condition that it lacks, or the true form of one
//! that it has. Drawn cases seldom tell, so each such rival gets a case of its own.

use std::collections::HashSet;

use fixedbitset::FixedBitSet;
use npufuzz_model::Case;

use super::claim::Claim;
use super::evidence::Evidence;
use super::steer::Goal;
use super::{CHALLENGE_REPEATS, Refiner};
use crate::triage::Stop;

const RIVALS_OF_A_CLAIM: usize = 3;
/// Bounds the search for the cases of all challenges.
const MAX_CHALLENGE_EDITS: u32 = 1200;

struct Challenge {
    rival: Claim,
    /// The claim that must fail while the rival holds. Without one, the rival alone must fail.
    doubted: Option<Claim>,
    /// The calls to start from.
    starts: Vec<usize>,
}

impl Refiner<'_, '_, '_> {
    /// Until one changes the region, and says whether one did.
    pub(super) fn challenge(&mut self) -> Result<bool, Stop> {
        self.absorb();
        for challenge in against(&self.evidence, &self.claims) {
            let is_spent =
                self.budget.challenges == 0 || self.challenge_edits > MAX_CHALLENGE_EDITS;
            if is_spent || self.budget.narrowings == 0 {
                break;
            }
            self.prober.check_budget()?;
            let mut disagreeing = None;
            for _ in 0..CHALLENGE_REPEATS {
                let Some(case) = self.case_for(&challenge) else { break };
                self.budget.challenges = self.budget.challenges.saturating_sub(1);
                match self.ask(&case)? {
                    Some(shows) if shows == challenge.doubted.is_some() => {
                        disagreeing = Some((case, shows))
                    }
                    _ => break,
                }
            }
            if let Some((case, shows)) = disagreeing
                && self.follow_up(case, shows)?
            {
                return Ok(true);
            }
            self.absorb();
        }
        Ok(false)
    }

    fn case_for(&mut self, challenge: &Challenge) -> Option<Case> {
        challenge.is_open(&self.evidence, &self.claims).then_some(())?;
        let rival = Goal::of(&challenge.rival.condition(&self.evidence))?;
        let failing =
            challenge.doubted.as_ref().map_or(Some(self.goals.len()), |it| self.place_of(it))?;
        let starts = Vec::from_iter(challenge.starts.iter().map(|row| &self.evidence.cases[*row]));
        let (goals, before) = ([&self.goals[..], &[rival]].concat(), self.fresh.edits());
        let case = self.fresh.aim(self.prober, &starts, &goals, failing);
        self.challenge_edits += self.fresh.edits() - before;
        case
    }
}

/// The likeliest to succeed come first.
fn against(evidence: &Evidence, claims: &[Claim]) -> Vec<Challenge> {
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
    fn is_open(&self, evidence: &Evidence, claims: &[Claim]) -> bool {
        evidence.within(&evidence.shown, claims).is_subset(&self.rival.rows(evidence))
    }
}
