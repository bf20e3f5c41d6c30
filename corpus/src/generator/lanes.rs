//! The case that each lane makes.

use npufuzz_model::{Dtype, Strategy, pattern_fraction};

use super::crowd::Crowd;
use super::draft::{Dependents, Draft, Start};
use super::grid::Grid;
use super::mutation::{Mutation, early};
use super::sweep::{Role, Stop, turn};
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

#[rustfmt::skip]
const GRIDS: [Grid; 11] = [
    Grid::Tokens, Grid::Cores, Grid::Any, Grid::Tokens, Grid::Image, Grid::Tall,
    Grid::Tokens, Grid::Cores, Grid::Image, Grid::Tokens, Grid::Any,
];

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
                let allowance = allowance(lane, seed, index);
                let bytes = if new.descriptors_only { 0 } else { new.case.bytes()? };
                let account = Account { lane, ..new.account };
                (bytes <= allowance && generator.time_shares.affords_call(account))
                    .then_some(Generated { account, ..new })
            };
            let stand_in = matches!(lane, Lane::Variant | Lane::Ladder).then_some(Neighbour);
            let mut lanes = [lane].into_iter().chain(stand_in);
            // A plain case is made whatever it costs, so that some call is.
            lanes
                .find_map(|lane| run.attempts(|run| afforded(lane, run.lane(lane)?)))
                .or_else(|| run.attempts(Run::plain))
        }
        Strategy::Uniform => run.attempts(Run::uniform),
        Strategy::Slow => run.attempts(Run::slow),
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
    fn attempts(&mut self, make: impl Fn(&mut Self) -> Option<Generated>) -> Option<Generated> {
        (0..ATTEMPTS).find_map(|attempt| {
            self.attempt = attempt;
            make(self)
        })
    }

    fn lane(&mut self, lane: Lane) -> Option<Generated> {
        match lane {
            Plain => self.plain(),
            Mutated => self.mutated(),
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
            true => Start::Shared(key((self.index / NEIGHBOURS, self.seed, "shared"))),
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
        if !self.generator.experience.is_needed || !self.dice.chance(0.6) {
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

    fn multiple(&mut self) -> Option<Generated> {
        let stop = self.stop();
        let multiples = &stop.lengths(self.generator).multiples;
        let multiple = multiples.get(stop.position % multiples.len())?;
        // Long multiples are dear, and the rarer dtypes make do with single tiles.
        let is_main = self.generator.dtypes.iter().take(3).any(|&dtype| dtype == stop.dtype);
        let is_whole = is_main && self.attempt < ATTEMPTS / 2;
        self.at_stop(stop, if is_whole { multiple.length } else { multiple.tile })
    }

    fn landmark(&mut self) -> Option<Generated> {
        let (settings, spec) = (&self.generator.settings, &self.generator.contract.spec);
        let hints = spec.tile_hints.iter().filter(|_| settings.use_hints);
        let known: Vec<_> = hints
            .chain(&settings.tile_lengths)
            .filter_map(|&tile| i32::try_from(tile).ok())
            .collect();
        let stop = self.stop();
        if let Some(&tile) = self.dice.pick(&known).filter(|_| self.dice.chance(0.2)) {
            let length = i64::from(tile) * self.dice.one_of([1, 1, 2, 3]);
            return self.at_stop(stop, length);
        }
        let landmarks = &stop.lengths(self.generator).landmarks;
        self.at_stop(stop, *landmarks.get(stop.position % landmarks.len())?)
    }

    /// The seed decides which cell has its turn first.
    fn stop(&self) -> Stop {
        const CELLS: u64 = 12;
        Stop::at(
            self.generator,
            self.count / CELLS * CELLS + (self.count % CELLS + self.seed % CELLS) % CELLS,
        )
    }

    fn at_stop(&mut self, stop: Stop, length: i64) -> Option<Generated> {
        let bytes = stop.dtype.bytes_of(length.unsigned_abs())?;
        // Under a low limit most stops are out of reach, and drafting them would take the time.
        (bytes <= self.generator.settings.max_bytes).then_some(())?;
        let attempt = self.attempt;
        let mut draft = Draft::new(
            self.generator,
            &mut self.dice,
            Start::Typed(stop.dtype),
            attempt >= ATTEMPTS - 2,
        );
        if draft.has_model() {
            draft.reseed();
            draft.maybe(&[(Mutation::Value, 0.4)]);
        }
        let role = if attempt % 6 == 5 { Role::Any } else { stop.role };
        if role == Role::Row && attempt.is_multiple_of(2) && draft.dice.chance(0.8) {
            // For any other axis an operator often transposes, and its kernel then writes to a
            // temporary where a wrong tail goes unseen.
            draft.name_axis(0);
        }
        // Rules may want the other lengths as they were drawn.
        let thins = attempt % 4 != 3;
        draft.stretch(role, (length + stop.neighbour).max(1), thins)?;
        if attempt < 2 {
            draft.maybe(&[
                (Mutation::Contents, 0.15),
                (Mutation::View, 0.08),
                (Mutation::Deterministic, 0.15),
            ]);
        }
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
        let mut draft = self.start();
        let size = draft.dice.one_of([Mutation::LongRow, Mutation::LongRow, Mutation::ManyRows]);
        draft.mutate(size)?;
        let detail =
            draft.dice.one_of([Mutation::ExtremeValue, Mutation::Contents, Mutation::Contents]);
        draft.mutate(detail)?;
        draft.valid()
    }

    /// A call with any dtypes, flags, modes and optional inputs: a tiling key is their product.
    fn any_variant(&mut self) -> Draft<'_> {
        let dtype = self.dice.pick(&self.generator.dtypes).filter(|_| self.dice.chance(0.5));
        let start = dtype.map_or(Start::Drawn, |&dtype| Start::Typed(dtype));
        let is_careful = self.attempt % 2 == 1 && !self.generator.contract.spec.complete;
        let is_bold = self.attempt < ATTEMPTS / 2;
        let mut draft = Draft::new(self.generator, &mut self.dice, start, is_careful);
        draft.heeds_rules = is_careful;
        if draft.has_model() {
            draft.reseed();
        }
        if is_bold && !draft.contract.spec.complete {
            draft.maybe(&[
                (Mutation::Presence, 0.5),
                (Mutation::Presence, 0.2),
                (Mutation::Dtype, 0.3),
            ]);
            draft.maybe(&[(Mutation::Value, 0.5), (Mutation::Value, 0.2), (Mutation::Format, 0.1)]);
            draft.toss_flags();
        }
        draft
    }

    fn grid(&mut self) -> Option<Generated> {
        let attempt = self.attempt;
        let in_turn = turn(&GRIDS, self.count + self.seed % 64).0;
        let grid = if attempt < ATTEMPTS * 2 / 3 { in_turn } else { Grid::Any };
        let mut draft = self.any_variant();
        // Rules may want the other lengths as they were drawn.
        draft.grid(grid, attempt % 4 != 2)?;
        draft.maybe(&[
            (Mutation::Contents, 0.15),
            (Mutation::View, 0.08),
            (Mutation::Deterministic, 0.15),
        ]);
        draft.valid()
    }

    fn crowd(&mut self) -> Option<Generated> {
        let mut draft = self.any_variant();
        draft.heeds_rules = false;
        let was_sound = draft.broken_rules() == 0;
        let crowd = draft.crowd()?;
        // A page's limit on groups is often what the buffer holds, and nothing checks it.
        if was_sound && matches!(crowd, Crowd::Groups(_)) && draft.broken_rules() == 1 {
            return draft.finish();
        }
        draft.valid()
    }

    fn child(&mut self) -> Option<Generated> {
        let Some(parent) = self.dice.pick(&self.generator.settings.parents) else {
            return self.mutated();
        };
        let mut draft = Draft::child_of(self.generator, &mut self.dice, parent);
        match draft.dice.below(4) {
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

    fn rung(&mut self) -> Option<Generated> {
        let Generator { ladder, paths, dtypes, .. } = self.generator;
        if self.attempt == 0 {
            ladder.climb();
        }
        let pioneer = paths.pioneer(&mut self.dice)?;
        let mut draft = Draft::neighbour_of(self.generator, &mut self.dice, pioneer);
        draft.heeds_rules = self.attempt.is_multiple_of(2);
        let (dtype, length) = ladder.rung(dtypes);
        draft.stand_on(dtype, length)?;
        // A guess at ties may have left the other lengths as they were, and so may a rule.
        let is_thin = draft.case.tensor(draft.lead()?)?.numel()? <= 3 * length.unsigned_abs();
        (is_thin || self.attempt >= ATTEMPTS / 2).then_some(())?;
        draft.valid()
    }

    fn large(&mut self) -> Option<Generated> {
        let (generator, is_launched) = (self.generator, self.count % 4 == 3);
        if is_launched && generator.settings.host_only {
            // Tiling is part of the first phase.
            return self.grid();
        }
        if is_launched {
            let stop = Stop::at(generator, self.count / 4);
            let tiles = &stop.lengths(generator).tiles;
            let cores = *self.dice.pick(generator.soc.vector_cores())? as i64;
            let tile = (0..4).map(|_| early(tiles, &mut self.dice)).find(|&tile| tile <= 12_288)?;
            let neighbour = stop.neighbour * self.dice.one_of([1, cores]);
            return self.at_stop(Stop { neighbour, ..stop }, cores * tile);
        }
        let mut draft = self.start();
        let elements =
            (1 << draft.dice.one_of([31, 31, 31, 32, 32, 33, 40])) + draft.dice.between(-1, 1);
        draft.enlarge(elements)?;
        draft.may_be_huge = true;
        draft.finish().filter(|generated| generated.descriptors_only)
    }

    /// Past 2^32 or 2^31 elements, else past as many bytes, else as far as the limit allows.
    fn slow(&mut self) -> Option<Generated> {
        let (generator, attempt) = (self.generator, self.attempt as usize);
        let narrowest = generator
            .dtypes
            .iter()
            .copied()
            .filter(|dtype| dtype.bits() >= 8)
            .min_by_key(|dtype| dtype.bits());
        let dtype = narrowest
            .filter(|_| attempt < 4)
            .or_else(|| self.dice.pick(&generator.dtypes).copied())?;
        let mut draft = Draft::new(generator, &mut self.dice, Start::Typed(dtype), false);
        let width = i64::from(draft.lead_dtype().bits().div_ceil(8));
        let sizes = [1 << 32, 1 << 31, 1 << 31, (1 << 32) / width, (1 << 31) / width, 1 << 24];
        let size = sizes[attempt / 2 % sizes.len()] + draft.dice.between(1, 64);
        if attempt % 2 == 1 { draft.spread_out(size) } else { draft.enlarge(size) }?;
        draft.valid()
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
