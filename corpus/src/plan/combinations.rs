//! Choosing one mode of each group, so that they all go together.

use npufuzz_contract::{Modal, ModeSet};
use npufuzz_model::{Case, Soc};

use crate::dice::Dice;

/// Bounds a search among groups that exclude much of each other.
const MAX_STEPS: u32 = 4096;
/// Of the draws, those that go to a list in which each pair of modes occurs.
const PAIRWISE_SHARE: f64 = 0.35;

/// What a generator draws its modes from.
#[derive(Default)]
pub(crate) struct Combinations {
    allowed: ModeSet,
    /// Each pair of modes that can occur together does so in one of these.
    covering: Vec<ModeSet>,
}

impl Combinations {
    pub fn new(modal: &Modal, allowed: ModeSet) -> Self {
        let (mut covering, mut met) = (Vec::new(), [0 as ModeSet; ModeSet::BITS as usize]);
        for first in Modal::members(allowed) {
            for second in Modal::members(allowed & modal.companions(first)) {
                if met[first] >> second & 1 == 1 {
                    continue;
                }
                // Each further mode is the one that adds the most new pairs.
                let gain =
                    |mode: usize, chosen: ModeSet| f64::from((met[mode] & chosen).count_ones());
                let within = allowed & modal.companions(first) & modal.companions(second);
                if let Some(found) =
                    first_found(modal, &Vec::from_iter(modal.groups()), within, &gain)
                {
                    Modal::members(found).for_each(|mode| met[mode] |= found);
                    covering.push(found);
                }
            }
        }
        Self { allowed, covering }
    }

    /// The modes that some combination has.
    pub fn reachable(&self) -> ModeSet {
        self.covering.iter().fold(0, |all, one| all | one)
    }

    /// By the modes' shares, or else from the covering list.
    pub fn draw(&self, modal: &Modal, dice: &mut Dice) -> ModeSet {
        let listed = dice.pick(&self.covering).copied().unwrap_or(0);
        if dice.chance(PAIRWISE_SHARE) {
            return listed;
        }
        // The earliest of exponential waiting times falls to each mode as its share says.
        let mut waits = [0.0; ModeSet::BITS as usize];
        for mode in Modal::members(self.allowed) {
            waits[mode] = -(1.0 - dice.fraction()).ln() / modal.share(mode);
        }
        let groups = Vec::from_iter(modal.groups());
        first_found(modal, &groups, self.allowed, &|mode, _| waits[mode]).unwrap_or(listed)
    }
}

/// Takes the groups in order, and in each the mode of least rank that leaves a way on.
fn first_found(
    modal: &Modal,
    groups: &[ModeSet],
    within: ModeSet,
    rank: &dyn Fn(usize, ModeSet) -> f64,
) -> Option<ModeSet> {
    let (mut waiting, mut steps) = (vec![(0, ModeSet::MIN, within)], 0..MAX_STEPS);
    while let Some((depth, chosen, within)) = steps.next().and(waiting.pop()) {
        let Some(group) = groups.get(depth) else { return Some(chosen) };
        if groups[depth..].iter().all(|group| group & within != 0) {
            let mut modes = Vec::from_iter(Modal::members(group & within));
            modes.sort_by(|&left, &right| rank(left, chosen).total_cmp(&rank(right, chosen)));
            let next =
                |mode: usize| (depth + 1, chosen | 1 << mode, within & modal.companions(mode));
            waiting.extend(modes.into_iter().rev().map(next));
        }
    }
    None
}

/// The combination whose modes cost the least in all.
pub(crate) fn cheapest(
    modal: &Modal,
    within: ModeSet,
    cost: impl Fn(usize) -> u64,
) -> Option<ModeSet> {
    let (groups, mut costs) = (Vec::from_iter(modal.groups()), [0; ModeSet::BITS as usize]);
    Modal::members(within).for_each(|mode| costs[mode] = cost(mode));
    let (mut waiting, mut steps, mut best) =
        (vec![(0, 0, within, 0)], 0..MAX_STEPS, (u64::MAX, None::<ModeSet>));
    while let Some((depth, chosen, within, spent)) = steps.next().and(waiting.pop()) {
        let least = |group: &ModeSet| Modal::members(group & within).map(|mode| costs[mode]).min();
        let rest: Option<u64> = groups[depth..].iter().map(least).sum();
        match groups.get(depth) {
            _ if rest.is_none_or(|rest| spent + rest >= best.0) => {}
            None => best = (spent, Some(chosen)),
            Some(group) => {
                let mut modes = Vec::from_iter(Modal::members(group & within));
                modes.sort_by_key(|&mode| costs[mode]);
                waiting.extend(modes.into_iter().rev().map(|mode| {
                    (
                        depth + 1,
                        chosen | 1 << mode,
                        within & modal.companions(mode),
                        spent + costs[mode],
                    )
                }));
            }
        }
    }
    best.1
}

/// The combination that takes the least change to a call. `weight` says how much it counts to
/// change a parameter, or its presence; ties go to the `preferred` modes.
pub(crate) fn nearest_modes(
    modal: &Modal,
    soc: Soc,
    case: &Case,
    preferred: ModeSet,
    weight: impl Fn(usize, bool) -> u64,
) -> ModeSet {
    let cost = |mode: usize| {
        let misfits = modal.misfits(mode, case).map(|(param, presence)| weight(param, presence));
        2 * misfits.sum::<u64>() + u64::from(preferred >> mode & 1 == 0)
    };
    cheapest(modal, modal.on(soc), cost).unwrap_or(preferred)
}
