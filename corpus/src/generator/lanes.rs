//! The case that each lane makes.

mod sizes;

use npufuzz_contract::Modal;
use npufuzz_model::{Dtype, Strategy, pattern_fraction};

use super::draft::{Dependents, Draft, Start};
use super::mutation::Mutation;
use super::sweep::turn;
use super::time_shares::Account;
use super::wheel::Lane::{
    Control, Landmark, Large, Multiple, Mutated, Neighbour, Parent, Plain, Values,
};
use super::wheel::{self, Lane};
use super::{Generated, Generator};
use crate::dice::{Dice, key};

/// Free rules and limits are met by trial.
const ATTEMPTS: u32 = 12;
/// So many indices in a row, which the wheels give to different lanes, start from one call.
const NEIGHBOURS: u64 = 4;

/// Each with how often a mutated case has it. Those that change which lengths there are come first.
const STRUCTURE: [(Mutation, f64); 3] =
    [(Mutation::Rank, 0.12), (Mutation::LongList, 0.15), (Mutation::Format, 0.1)];
const SIZES: [Option<Mutation>; 10] = {
    use Mutation::{Blocks, Empty, LongRow, ManyRows};
    [
        Some(LongRow),
        Some(LongRow),
        Some(ManyRows),
        Some(ManyRows),
        Some(Blocks),
        Some(Empty),
        None,
        None,
        None,
        None,
    ]
};
const DETAILS: [(Mutation, f64); 7] = [
    (Mutation::Signs, 0.25),
    (Mutation::ExtremeValue, 0.25),
    (Mutation::Contents, 0.4),
    (Mutation::Contents, 0.15),
    (Mutation::View, 0.35),
    (Mutation::View, 0.12),
    (Mutation::Deterministic, 0.2),
];

pub(super) fn case(generator: &Generator, seed: u64, index: u64) -> Option<Generated> {
    let (lane, count) = wheel::lane(generator, seed, index);
    let mut run =
        Run { generator, dice: Dice::new(key((seed, index))), seed, index, count, attempt: 0 };
    match generator.settings.strategy {
        Strategy::Search => {
            let afforded = |lane: Lane, new: Generated| {
                let account = Account { lane, ..new.account };
                generator.time_shares.affords_call(account).then_some(Generated { account, ..new })
            };
            let most = |lane: Lane| {
                // Thinning by size would starve the modes that have no small call.
                let has_modes =
                    generator.contract.modal().is_some() && lane != Multiple && lane != Landmark;
                if has_modes { u64::MAX } else { allowance(lane, seed, index) }
            };
            let stand_in = matches!(lane, Lane::Variant | Lane::Ladder).then_some(Neighbour);
            let mut lanes = [lane].into_iter().chain(stand_in);
            // A plain case is made whatever it costs, so that some call is.
            lanes
                .find_map(|lane| run.attempts(most(lane), |run| afforded(lane, run.lane(lane)?)))
                .or_else(|| run.attempts(u64::MAX, Run::plain))
        }
        Strategy::Uniform => run.attempts(u64::MAX, Run::uniform),
        Strategy::Slow => run.attempts(u64::MAX, Run::slow),
    }
}

/// The bytes that a case may take. Past the opening, one of n times `USUAL_BYTES` gets through one
/// time in n: every size stays in reach, and the largest no longer take most of the time.
fn allowance(lane: Lane, seed: u64, index: u64) -> u64 {
    const OPENING_CASES: u64 = 2048;
    const USUAL_BYTES: f64 = 65_536.0;
    // This sweep never repeats a length, so a case that is left out is lost.
    let favour = if lane == Multiple { 3.0 } else { 1.0 };
    // These lanes are there for their size, and only their share of the time limits them.
    let is_free = index < OPENING_CASES
        || matches!(lane, Lane::Grid | Lane::Crowd | Neighbour | Lane::Variant | Lane::Ladder);
    let chance = if is_free { 0.0 } else { pattern_fraction(seed, index) };
    (favour * USUAL_BYTES / chance) as u64
}

struct Run<'a> {
    generator: &'a Generator,
    dice: Dice,
    seed: u64,
    index: u64,
    /// The earlier cases of this lane.
    count: u64,
    attempt: u32,
}

impl Run<'_> {
    /// Lanes try smaller cases in the second half of their attempts. Where large cases are being
    /// thinned out, and another lane takes their place, drafts that are too large end a half.
    fn attempts(
        &mut self,
        most_bytes: u64,
        make: impl Fn(&mut Self) -> Option<Generated>,
    ) -> Option<Generated> {
        let Generator { ceiling, settings, .. } = self.generator;
        ceiling.set(most_bytes.min(settings.max_bytes));
        let mut made = None;
        self.attempt = 0;
        while made.is_none() && self.attempt < ATTEMPTS {
            made = make(self);
            self.attempt += 1;
            if most_bytes < settings.max_bytes && ceiling.is_in_the_way() {
                self.attempt = self.attempt.next_multiple_of(ATTEMPTS / 2);
            }
        }
        ceiling.set(u64::MAX);
        made
    }

    fn lane(&mut self, lane: Lane) -> Option<Generated> {
        match lane {
            Plain => self.plain(),
            Mutated => self.discovery().or_else(|| self.mutated()),
            Values => self.values(),
            Multiple => self.multiple(),
            Landmark => self.landmark(),
            Lane::Violation => self.violation(),
            Control => self.control(),
            Lane::Grid => self.grid(),
            Lane::Crowd => self.crowd().or_else(|| (self.attempt >= 3).then(|| self.mutated())?),
            Parent => self.child(),
            Neighbour => self.neighbour(),
            Lane::Variant => self.generator.frontier.next(self.generator, &mut self.dice),
            Lane::Ladder => self.rung(),
            Large => self.large(),
        }
    }

    /// An ordinary call. One that starts from an accepted call is varied as the facets would.
    fn start(&mut self) -> Draft<'_> {
        let prefers_model = self.attempt >= ATTEMPTS * 2 / 3;
        let is_shared = self.attempt == 0 && self.generator.settings.strategy == Strategy::Search;
        let start = match is_shared {
            true => Start::Shared(key((self.index / NEIGHBOURS, self.seed, "shared")), None),
            false => Start::Drawn,
        };
        let mut draft = Draft::new(self.generator, &mut self.dice, start, prefers_model);
        if draft.has_model() {
            draft.reseed();
            draft.maybe(&[(Mutation::Dtype, 0.6), (Mutation::Resize, 0.9)]);
        }
        draft
    }

    fn plain(&mut self) -> Option<Generated> {
        let has_modes = self.generator.contract.modal().is_some();
        if !self.generator.experience.is_needed || has_modes || !self.dice.chance(0.6) {
            return self.start().valid();
        }
        // One change of structure by itself, so that an acceptance gives a new model.
        let mut draft = Draft::new(self.generator, &mut self.dice, Start::Drawn, true);
        let mutation = draft.dice.one_of([
            Mutation::Rank,
            Mutation::Value,
            Mutation::Value,
            Mutation::Presence,
            Mutation::Count,
            Mutation::Format,
        ]);
        draft.mutate(mutation)?;
        draft.lesson.is_model = true;
        if mutation == Mutation::Rank {
            draft.lengthen_new_axes();
        }
        draft.valid()
    }

    /// Half of the lane's turns are tries at a goal, for as long as there is one.
    fn discovery(&mut self) -> Option<Generated> {
        let experience = &self.generator.experience;
        (self.count % 2 == 1 && self.attempt == 0).then_some(())?;
        let (position, goal) = experience.open_goal(&mut self.dice)?;
        (0..4).find_map(|_| {
            let start = experience.model(&mut self.dice)?.clone();
            let mut draft = Draft::of(self.generator, &mut self.dice, start);
            draft.budget = draft.budget.max(draft.case.bytes()?.saturating_mul(4));
            draft.pursue(position, goal)
        })
    }

    fn mutated(&mut self) -> Option<Generated> {
        let mut draft = self.start();
        draft.maybe(&STRUCTURE);
        if let Some(mutation) =
            draft.dice.one_of(SIZES).filter(|_| draft.case.tensors().count() < 32)
        {
            draft.mutate(mutation);
        }
        draft.maybe(&DETAILS);
        if draft.has_model() {
            draft.maybe(&[(Mutation::Value, 0.3), (Mutation::Presence, 0.3)]);
        }
        draft.valid()
    }

    fn values(&mut self) -> Option<Generated> {
        // The wheel favours the floats that kernels are written for; the widest integers are as
        // likely to pass through one.
        let wheel = &self.generator.dtypes;
        let wide = wheel.iter().filter(|dtype| matches!(dtype, Dtype::Int32 | Dtype::Int64));
        let in_turn = wheel[(self.count / 3 + self.seed % 64) as usize % wheel.len()];
        let dtype = match self.count % 3 {
            0 => in_turn,
            1 => *self.dice.pick(wheel)?,
            _ => self.dice.among(wide).copied().unwrap_or(in_turn),
        };
        let mut draft = Draft::new(self.generator, &mut self.dice, Start::Typed(dtype), false);
        if draft.has_model() {
            draft.reseed();
        }
        draft.maybe(&[
            (Mutation::Value, 0.3),
            (Mutation::Signs, 0.15),
            (Mutation::ExtremeValue, 0.6),
        ]);
        draft.maybe(&[
            (Mutation::Contents, 0.9),
            (Mutation::Contents, 0.6),
            (Mutation::Contents, 0.3),
        ]);
        draft.valid()
    }

    fn violation(&mut self) -> Option<Generated> {
        let (dependents, count) = turn(&[Dependents::Kept, Dependents::Recomputed], self.count);
        let all = &self.generator.violations;
        let in_turn = all.get(count.checked_rem(all.len() as u64)? as usize);
        let violation = *if self.attempt < ATTEMPTS / 2 { in_turn } else { self.dice.pick(all) }?;
        let is_first_round = count < all.len() as u64;
        let has_oddity = !is_first_round && self.dice.chance(0.55);
        let mut draft = self.start();
        draft.is_sound().then_some(())?;
        if has_oddity {
            draft.oddity()?;
        }
        violation.apply(&mut draft, dependents)?;
        draft.finish()
    }

    fn control(&mut self) -> Option<Generated> {
        let controls =
            self.generator.violations.iter().filter(|violation| violation.reaches_kernel());
        let Some(&violation) = self.dice.among(controls).filter(|_| self.attempt < 3) else {
            return self.extreme_in_long_row();
        };
        let mut draft = self.start();
        if let Some(mutation) = draft.dice.one_of([
            Some(Mutation::LongRow),
            Some(Mutation::LongRow),
            Some(Mutation::ManyRows),
            None,
        ]) {
            draft.mutate(mutation);
        }
        draft.is_sound().then_some(())?;
        violation.apply(&mut draft, Dependents::Kept)?;
        draft.finish()
    }

    fn extreme_in_long_row(&mut self) -> Option<Generated> {
        let has_turn = self.count % 3 == 2 && self.attempt < ATTEMPTS / 2;
        let mut draft = self.start();
        if has_turn && draft.has_scores() {
            draft.masked_scores()?;
            return draft.valid();
        }
        let size = draft.dice.one_of([Mutation::LongRow, Mutation::LongRow, Mutation::ManyRows]);
        draft.mutate(size)?;
        let detail =
            draft.dice.one_of([Mutation::ExtremeValue, Mutation::Contents, Mutation::Contents]);
        draft.mutate(detail)?;
        draft.valid()
    }

    fn child(&mut self) -> Option<Generated> {
        let Some(parent) = self.dice.pick(&self.generator.settings.parents) else {
            return self.mutated();
        };
        let mut draft = Draft::child_of(self.generator, &mut self.dice, parent);
        let modes = Modal::members(draft.other_modes());
        match draft.dice.below(4) {
            2 if modes.clone().next().is_some() => {
                let mode = draft.dice.among(modes)?;
                draft.enter_mode(mode)?
            }
            0 => draft.step_aside()?,
            1 => draft.any_violation()?,
            _ => draft.any_mutation()?,
        }
        draft.maybe(&[(Mutation::Value, 0.2), (Mutation::LongRow, 0.1)]);
        draft.finish().filter(|child| child.case != *parent)
    }

    fn neighbour(&mut self) -> Option<Generated> {
        let pioneer = self.generator.paths.pioneer(&mut self.dice)?;
        let mut draft = Draft::neighbour_of(self.generator, &mut self.dice, pioneer);
        draft.heeds_rules = self.attempt % 2 == 1;
        draft.wander()?;
        if draft.dice.chance(0.3) {
            draft.wander();
        }
        draft.maybe(&[(Mutation::Contents, 0.15), (Mutation::View, 0.08)]);
        draft.valid().filter(|new| new.case != *pioneer)
    }

    /// The same contract and the same changes, with no sweep, no weights and no feedback.
    fn uniform(&mut self) -> Option<Generated> {
        let mut draft = self.start();
        for _ in 0..draft.dice.below(3) {
            draft.any_mutation();
        }
        if !draft.dice.chance(0.25) {
            return draft.valid();
        }
        draft.any_violation()?;
        draft.finish()
    }
}
