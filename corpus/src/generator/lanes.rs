//! What kind of case each index gets.

use npufuzz_model::{Dtype, Strategy, pattern_fraction};

use super::breach::Breach;
use super::draft::{Dependents, Draft};
use super::sweep::{Role, Stop, turn};
use super::twist::{Twist, early};
use super::{Generated, Generator};
use crate::dice::{Dice, key};
use crate::place::FactorKind;

/// Free rules and limits are met by trial.
const ATTEMPTS: u32 = 12;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Lane {
    /// Small valid calls.
    Plain,
    /// Valid calls with several twists at once, which covers pairs of them quickly.
    Twisted,
    /// Beside a multiple of many tiles.
    Multiple,
    /// Beside a counter width, a core split or one tile.
    Landmark,
    /// One change that may break a rule, alone or with one oddity.
    Breach,
    /// Wrong contents, which only the kernel sees, mostly in long rows.
    Control,
    Parent,
    /// Huge descriptors, and now and then a case with tiles on every core.
    Large,
}

use Lane::{Control, Landmark, Large, Multiple, Parent, Plain, Twisted};

#[rustfmt::skip]
const DEVICE_WHEEL: [Lane; 32] = [
    Plain, Twisted, Lane::Breach, Multiple, Twisted, Landmark, Lane::Breach, Multiple,
    Twisted, Control, Lane::Breach, Multiple, Plain, Twisted, Landmark, Parent,
    Plain, Twisted, Lane::Breach, Multiple, Twisted, Landmark, Lane::Breach, Multiple,
    Twisted, Control, Lane::Breach, Multiple, Plain, Twisted, Landmark, Large,
];

#[rustfmt::skip]
const HOST_WHEEL: [Lane; 16] = [
    Plain, Lane::Breach, Twisted, Lane::Breach, Plain, Lane::Breach, Landmark, Lane::Breach,
    Plain, Lane::Breach, Twisted, Lane::Breach, Parent, Lane::Breach, Twisted, Large,
];

/// Each with how often a twisted case has it. Those that change which lengths there are come first.
const STRUCTURE: [(Twist, f64); 3] =
    [(Twist::Rank, 0.12), (Twist::LongList, 0.15), (Twist::Format, 0.1)];
const SIZES: [Option<Twist>; 10] = {
    use Twist::{Blocks, Empty, LongRow, ManyRows};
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
const DETAILS: [(Twist, f64); 6] = [
    (Twist::ExtremeValue, 0.25),
    (Twist::Contents, 0.4),
    (Twist::Contents, 0.15),
    (Twist::View, 0.35),
    (Twist::View, 0.12),
    (Twist::Deterministic, 0.2),
];
/// All that the baseline and the mutation of parents choose from.
const UNGUIDED: [Twist; 13] = {
    use Twist::*;
    [
        Rank,
        Presence,
        Count,
        LongList,
        Value,
        Dtype,
        Format,
        Resize,
        Empty,
        ExtremeValue,
        View,
        Contents,
        Deterministic,
    ]
};

pub(super) fn case(generator: &Generator, seed: u64, index: u64) -> Option<Generated> {
    let wheel: &[Lane] = if generator.settings.host_only { &HOST_WHEEL } else { &DEVICE_WHEEL };
    let (lane, count) = turn(wheel, index);
    let mut run = Run { generator, dice: Dice::new(key((seed, index))), seed, count, attempt: 0 };
    match generator.settings.strategy {
        Strategy::Search => {
            let allowance = allowance(lane, seed, index);
            let fits =
                |new: &Generated| new.descriptors_only || new.case.bytes() <= Some(allowance);
            run.attempts(|run| run.lane(lane).filter(fits)).or_else(|| run.attempts(Run::plain))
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
    let chance = if index < OPENING_CASES { 0.0 } else { pattern_fraction(seed, index) };
    (favour * USUAL_BYTES / chance) as u64
}

struct Run<'a> {
    generator: &'a Generator,
    dice: Dice,
    seed: u64,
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
            Twisted => self.twisted(),
            Multiple => self.multiple(),
            Landmark => self.landmark(),
            Lane::Breach => self.breach(),
            Control => self.control(),
            Parent => self.child(),
            Large => self.large(),
        }
    }

    /// An ordinary call. One that starts from an accepted call is varied as the facets would.
    fn start(&mut self, dtype: Option<Dtype>) -> Draft<'_> {
        let prefers_model = self.attempt >= ATTEMPTS * 2 / 3;
        let mut draft = Draft::new(self.generator, &mut self.dice, dtype, prefers_model);
        if draft.has_model() {
            draft.reseed();
            let share = if dtype.is_some() { 0.0 } else { 0.6 };
            draft.maybe(&[(Twist::Dtype, share), (Twist::Resize, 0.9)]);
        }
        draft
    }

    fn plain(&mut self) -> Option<Generated> {
        if !self.generator.experience.is_needed || !self.dice.chance(0.4) {
            return self.start(None).valid();
        }
        // One change of structure by itself, so that an acceptance gives a new model.
        let mut draft = Draft::new(self.generator, &mut self.dice, None, true);
        let twist = draft.dice.one_of([
            Twist::Rank,
            Twist::Value,
            Twist::Value,
            Twist::Presence,
            Twist::Count,
            Twist::Format,
        ]);
        draft.twist(twist)?;
        draft.lesson.is_model = true;
        if twist == Twist::Rank {
            draft.lengthen_new_axes();
        }
        draft.valid()
    }

    fn twisted(&mut self) -> Option<Generated> {
        let mut draft = self.start(None);
        draft.maybe(&STRUCTURE);
        if let Some(twist) = draft.dice.one_of(SIZES).filter(|_| draft.case.tensors().count() < 32)
        {
            draft.twist(twist);
        }
        draft.maybe(&DETAILS);
        if draft.has_model() {
            draft.maybe(&[(Twist::Value, 0.3), (Twist::Presence, 0.3)]);
        }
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
        let mut draft =
            Draft::new(self.generator, &mut self.dice, Some(stop.dtype), attempt >= ATTEMPTS - 2);
        if draft.has_model() {
            draft.reseed();
            draft.maybe(&[(Twist::Value, 0.4)]);
        }
        let role = if attempt % 6 == 5 { Role::Any } else { stop.role };
        if role == Role::Row && attempt.is_multiple_of(2) && draft.dice.chance(0.8) {
            draft.name_first_axis();
        }
        // Rules may want the other lengths as they were drawn.
        let thins = attempt % 4 != 3;
        draft.stretch(role, (length + stop.neighbour).max(1), thins)?;
        if attempt < 2 {
            draft.maybe(&[
                (Twist::Contents, 0.15),
                (Twist::View, 0.08),
                (Twist::Deterministic, 0.15),
            ]);
        }
        draft.valid()
    }

    fn breach(&mut self) -> Option<Generated> {
        let (dependents, count) = turn(&[Dependents::Kept, Dependents::Recomputed], self.count);
        let all = &self.generator.breaches;
        let in_turn = all.get(count.checked_rem(all.len() as u64)? as usize);
        let breach = *if self.attempt < ATTEMPTS / 2 { in_turn } else { self.dice.pick(all) }?;
        let is_first_round = count < all.len() as u64;
        let has_oddity = !is_first_round && self.dice.chance(0.55);
        let mut draft = self.start(None);
        draft.is_sound().then_some(())?;
        if has_oddity {
            draft.oddity()?;
        }
        breach.apply(&mut draft, dependents)?;
        draft.finish()
    }

    fn control(&mut self) -> Option<Generated> {
        let controls = self.generator.breaches.iter().filter(|breach| breach.reaches_kernel());
        let Some(&breach) = self.dice.among(controls).filter(|_| self.attempt < 3) else {
            return self.extreme_in_long_row();
        };
        let mut draft = self.start(None);
        if let Some(twist) = draft.dice.one_of([
            Some(Twist::LongRow),
            Some(Twist::LongRow),
            Some(Twist::ManyRows),
            None,
        ]) {
            draft.twist(twist);
        }
        draft.is_sound().then_some(())?;
        breach.apply(&mut draft, Dependents::Kept)?;
        draft.finish()
    }

    fn extreme_in_long_row(&mut self) -> Option<Generated> {
        let mut draft = self.start(None);
        let size = draft.dice.one_of([Twist::LongRow, Twist::LongRow, Twist::ManyRows]);
        draft.twist(size)?;
        let detail = draft.dice.one_of([Twist::ExtremeValue, Twist::Contents, Twist::Contents]);
        draft.twist(detail)?;
        draft.valid()
    }

    fn child(&mut self) -> Option<Generated> {
        let Some(parent) = self.dice.pick(&self.generator.settings.parents) else {
            return self.twisted();
        };
        let mut draft = Draft::child_of(self.generator, &mut self.dice, parent);
        match draft.dice.below(4) {
            0 => draft.step_aside()?,
            1 => draft.any_breach()?,
            _ => draft.any_twist()?,
        }
        draft.maybe(&[(Twist::Value, 0.2), (Twist::LongRow, 0.1)]);
        draft.finish().filter(|child| child.case != *parent)
    }

    fn large(&mut self) -> Option<Generated> {
        let (generator, is_launched) = (self.generator, self.count % 4 == 3);
        if is_launched && !generator.settings.host_only {
            let stop = Stop::at(generator, self.count / 4);
            let tiles = &stop.lengths(generator).tiles;
            let cores = *self.dice.pick(generator.soc.vector_cores())? as i64;
            let tile = (0..4).map(|_| early(tiles, &mut self.dice)).find(|&tile| tile <= 12_288)?;
            let neighbour = stop.neighbour * self.dice.one_of([1, cores]);
            return self.at_stop(Stop { neighbour, ..stop }, cores * tile);
        }
        let mut draft = self.start(None);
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
        let mut draft = Draft::new(generator, &mut self.dice, Some(dtype), false);
        let width = i64::from(draft.lead_dtype().bits().div_ceil(8));
        let sizes = [1 << 32, 1 << 31, 1 << 31, (1 << 32) / width, (1 << 31) / width, 1 << 24];
        let size = sizes[attempt / 2 % sizes.len()] + draft.dice.between(1, 64);
        if attempt % 2 == 1 { draft.spread_out(size) } else { draft.enlarge(size) }?;
        draft.valid()
    }

    /// The same contract and the same changes, with no sweep, no weights and no feedback.
    fn uniform(&mut self) -> Option<Generated> {
        let mut draft = self.start(None);
        for _ in 0..draft.dice.below(3) {
            draft.any_twist();
        }
        if !draft.dice.chance(0.25) {
            return draft.valid();
        }
        draft.any_breach()?;
        draft.finish()
    }
}

impl Draft<'_> {
    fn maybe(&mut self, twists: &[(Twist, f64)]) {
        for &(twist, probability) in twists {
            if self.dice.chance(probability) {
                self.twist(twist);
            }
        }
    }

    fn any_twist(&mut self) -> Option<()> {
        let twist = self.dice.one_of(UNGUIDED);
        self.twist(twist)
    }

    fn any_breach(&mut self) -> Option<()> {
        let breach: Breach = *self.dice.pick(&self.generator.breaches)?;
        let dependents = self.dice.one_of([Dependents::Kept, Dependents::Recomputed]);
        breach.apply(self, dependents)
    }

    /// Something that takes another path through the checks, such as an early return.
    fn oddity(&mut self) -> Option<()> {
        use Twist::{Deterministic, ExtremeValue, LongList, Presence, Rank, View};
        if self.dice.chance(0.5) {
            return self.empty(true);
        }
        let twist = self.dice.one_of([
            ExtremeValue,
            ExtremeValue,
            ExtremeValue,
            Rank,
            Rank,
            View,
            Presence,
            LongList,
            Deterministic,
        ]);
        self.twist(twist)
    }

    /// Moves one length to a neighbour.
    fn step_aside(&mut self) -> Option<()> {
        let free = self.free_lengths();
        let longest = free.iter().max_by_key(|place| place.int(&self.case));
        let place = *if self.dice.chance(0.5) { longest } else { self.dice.pick(&free) }?;
        let own = place.int(&self.case).filter(|&own| own < 1 << 40)?;
        let length = self.dice.one_of([own - 1, own + 1, own - 8, own + 8, own * 2, own / 2]);
        self.lengthen(place, length.max(1))
    }

    /// Gives each axis of length 1 a length of its own, so that it is told from the others.
    fn lengthen_new_axes(&mut self) {
        let lead = self.lead();
        let is_new = |place: &crate::place::Place| {
            Some(place.slot()) == lead && place.int(&self.case) == Some(1)
        };
        let new: Vec<_> = self.free_lengths().into_iter().filter(is_new).collect();
        for (place, length) in new.into_iter().zip([3, 5]) {
            self.set(place, &length.into());
        }
    }

    /// So many elements along one axis, or as the product of two.
    fn enlarge(&mut self, elements: i64) -> Option<()> {
        let rows = self.dice.one_of([1, 1, 2, 1 << 10, 1 << 16]);
        let role = self.dice.one_of([Role::Row, Role::Named, Role::Any]);
        let length = elements / rows + i64::from(rows > 1);
        self.stretch(role, length, true).or_else(|| self.stretch(Role::Row, length, true))?;
        let free = self.free_lengths();
        let other =
            self.dice.among(free.into_iter().filter(|place| place.int(&self.case) != Some(length)));
        self.budget = 0;
        if rows > 1 { self.set(other?, &rows.into()) } else { Some(()) }
    }

    /// A small view whose last elements lie this far into its storage.
    fn spread_out(&mut self, distance: i64) -> Option<()> {
        let slot = self.pick(|draft, param, arg| {
            arg.as_tensor().is_some() && draft.facets(param).strided == Some(true)
        })?;
        let tensor = self.case.tensor_mut(slot).filter(|tensor| tensor.dtype.bits() >= 8)?;
        let axis = tensor.shape.iter().position(|&length| length > 1)?;
        let mut strides = tensor.effective_strides();
        strides[axis] = strides[axis].max(distance / (tensor.shape[axis] - 1) + 1);
        tensor.strides = Some(strides);
        self.pin(crate::place::Place::at(slot, FactorKind::Layout));
        Some(())
    }
}
