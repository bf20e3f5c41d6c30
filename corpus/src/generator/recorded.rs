//! Searching near the calls that a program makes.

use npufuzz_contract::Contract;
use npufuzz_model::Case;

use super::draft::Draft;
use super::mutation::Mutation;
use super::time_shares::Account;
use super::wheel::Lane;
use super::{Generated, Generator};
use crate::dice::{Dice, key};

const ATTEMPTS: u32 = 12;

impl Generator {
    /// Whether it was made for this version of the contract.
    pub fn is_for(&self, contract: &Contract) -> bool {
        self.contract.hash() == contract.hash()
    }

    /// Lets a conformed call that the library accepted stand in for the known-good one.
    pub fn learn_from_recorded(&mut self, call: &Case) {
        if self.experience.is_needed && self.contract.judge(call, self.soc).broken.is_empty() {
            self.experience.keep_model(call);
        }
    }

    /// One of the conformed calls with a change or two, mostly of a length or of its contents.
    pub fn near(&self, recorded: &[Case], seed: u64, index: u64) -> Option<Generated> {
        let mut dice = Dice::new(key((seed, index, "recorded")));
        let call = dice.pick(recorded)?;
        let new = (0..ATTEMPTS).find_map(|attempt| {
            let mut draft = Draft::neighbour_of(self, &mut dice, call);
            draft.budget = draft.budget.max(call.bytes()?.saturating_mul(2));
            // How the call differs from the known-good one is no guess.
            (draft.ignores_doubts, draft.heeds_rules) = (true, attempt % 2 == 1);
            vary(draft).filter(|new| new.case != *call)
        })?;
        Some(Generated { account: Account { lane: Lane::Neighbour, ..new.account }, ..new })
    }
}

fn vary(mut draft: Draft<'_>) -> Option<Generated> {
    let mut is_valid = draft.broken_rules() == 0;
    match draft.dice.below(10) {
        0..3 => draft.step_aside()?,
        3..6 => draft.wander()?,
        6 => draft.mutate(Mutation::Contents)?,
        7 => draft.any_mutation()?,
        _ => {
            is_valid = false;
            draft.any_violation()?;
        }
    }
    draft.maybe(&[(Mutation::Contents, 0.15), (Mutation::Value, 0.1), (Mutation::View, 0.05)]);
    if is_valid { draft.valid() } else { draft.finish() }
}
