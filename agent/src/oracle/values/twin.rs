//! Learning whether a relation holds, from small ordinary twins of the very call that broke it.
//!
//! A twin keeps the call's ranks, dtypes, modes and tied lengths. An operator that normalises,
//! accumulates or looks at positions breaks a relation at every size, so its twins break it too.
//! A bug in a tile or a tail leaves some twin alone.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use npufuzz_model::{Arg, Case, Dtype, Number, PATTERN_LENGTH, Tensor, pattern_fraction};
use npufuzz_policy::{holds_data, may_hold_indices};

use super::results::{self, Subject, contents};
use crate::lab::{DeviceError, Lab};
use crate::oracle::trial::with_facets;
use crate::oracle::vary::{self, MAX_MODE};

/// A twin's axes grow only while it stays below this.
const MAX_TWIN_BYTES: u64 = 256 << 10;
/// The axis that is cut may go further. All axes of its length grow with it, so it needs a bound.
const MAX_CUT_TWIN_BYTES: u64 = 2 << 20;
/// A relation that failed this often for a kind of call, and never held, is no longer sampled.
const HOPELESS_FAILURES: u8 = 3;
const MORE_FILLINGS: u64 = 3;
/// By filling. An `or` or an `and` of many even bits has one result, wherever it reads them.
const TRUE_SHARES: [f64; 3] = [0.5, 0.0625, 0.9375];
const MAX_LESSONS: usize = 4096;

/// Two lengths for the axis that is cut, and those that the other axes take in turn. All are twice any
/// mode, so that a diagonal or a shift of that size shows.
const FAMILIES: [([i64; 2], &[i64]); 4] = [
    ([128, 256], &[16, 32, 24, 48]),
    ([16, 48], &[64, 32, 24, 48]),
    ([16, 48], &[]),
    ([19, 29], &[21, 27, 18, 23]),
];

pub(super) trait Relation {
    /// Whether it holds for a twin; `None` if the related calls cannot be made.
    fn agrees(&self, lab: &mut Lab<'_>, twin: &Subject<'_>) -> Result<Option<bool>, DeviceError>;

    /// The length that matters most to it.
    fn axis_length(&self, case: &Case) -> Option<i64> {
        vary::longest_axis(case)
    }
}

/// `case` is the subject's call, or one with the same outputs.
pub(super) fn holds(
    lab: &mut Lab<'_>,
    subject: &Subject<'_>,
    case: &Case,
    relation: &dyn Relation,
) -> Result<bool, DeviceError> {
    let main = relation.axis_length(case);
    for ([first, second], others) in FAMILIES {
        // A shift by a whole length moves nothing, but not at two lengths.
        let sibling = resized(lab, case, main, second, others.get(1..).unwrap_or_default());
        let twins = [resized(lab, case, main, first, others), sibling];
        if holds_in_family(lab, subject, &twins, relation)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// An operator may look at other slices only past a threshold, such as a greatest norm or a far
/// diagonal. So the twin is also tried with large contents, small scalars and the call's contents.
fn holds_in_family(
    lab: &mut Lab<'_>,
    subject: &Subject<'_>,
    [twin, sibling]: &[Case; 2],
    relation: &dyn Relation,
) -> Result<bool, DeviceError> {
    let filled = |size, round| with_contents(lab, twin, size, round);
    let (ordinary, large) = (filled(None, 0), filled(Some(1000.0), 0));
    let mut members = vec![ordinary.clone(), tamed(&ordinary, 2), tamed(&large, 3), large];
    members.extend([twin.clone(), with_contents(lab, sibling, None, 0)]);
    // Where few elements are affected, or a dtype has few values, one filling may agree by chance.
    members
        .extend((1..=MORE_FILLINGS).flat_map(|round| [filled(None, round), turned(twin, round)]));
    members.dedup();
    let mut is_telling = false;
    for (position, member) in members.iter().enumerate() {
        let Some(seen) = results::run(lab, member)? else {
            if position == 0 {
                return Ok(false);
            }
            continue;
        };
        let member = subject.standing_for(member, &seen);
        if relation.agrees(lab, &member)? != Some(true) {
            return Ok(false);
        }
        is_telling |= member.outputs().all(|(slot, tensor)| {
            contents(&seen, slot).is_some_and(|packed| varies(tensor.dtype, packed))
        });
    }
    Ok(is_telling)
}

/// Far closer than the tolerance: slices that are independent come out alike but for a rare last
/// bit, while a norm over other slices may move every element only a little.
pub(super) fn is_tight(dtype: Dtype, found: &[u8], expected: &[u8]) -> bool {
    if found == expected {
        return true;
    }
    let last_bits = if dtype.component().bits() >= 32 { 1e-5 } else { 1e-2 };
    // Against a fixed floor, results that are all tiny would agree whatever they are.
    let sizes = dtype.decode_all(expected).map(|value| value.as_f64().abs());
    let floor = 1e-2 * sizes.filter(|size| size.is_finite()).fold(0.0, f64::max).min(1.0);
    let (mut count, mut unequal) = (0, 0);
    for (found, expected) in dtype.decode_all(found).zip(dtype.decode_all(expected)) {
        let (found, expected) = (found.as_f64(), expected.as_f64());
        count += 1;
        if found != expected && !(found.is_nan() && expected.is_nan()) {
            unequal += 1;
            let is_near = (found - expected).abs() <= last_bits * expected.abs().max(floor);
            if !is_near || !expected.is_finite() || dtype.integer_range().is_some() {
                return false;
            }
        }
    }
    found.len() == expected.len() && (last_bits < 1e-3 || unequal * 4 <= count)
}

fn varies(dtype: Dtype, packed: &[u8]) -> bool {
    let mut elements = packed.chunks((dtype.bits() as usize).div_ceil(8));
    elements.next().is_some_and(|first| elements.any(|other| other != first))
}

/// Lengths that are equal stay equal, 1 stays 1, and one that the contract needs stays too.
fn resized(lab: &Lab<'_>, case: &Case, main: Option<i64>, length: i64, others: &[i64]) -> Case {
    let lengths = |case: &Case| -> Vec<i64> {
        case.tensors().flat_map(|(_, tensor)| tensor.shape.iter().rev().copied()).collect()
    };
    let mut twin = vary::map_tensors(case, |_, tensor| {
        (tensor.strides, tensor.offset) = (None, 0);
        if may_hold_indices(tensor) && !vary::has_structure(tensor) {
            tensor.values = tensor.pattern().into_iter().map(small_index).collect();
        }
    });
    let mut rest = lengths(case);
    rest.retain(|&from| from > 1 && Some(from) != main);
    // Shrinking comes first, so that there is room to grow.
    rest.sort_by_key(|&from| from <= 64);
    let (long, short) = rest.split_at(rest.partition_point(|&from| from > 64));
    let mut done = Vec::new();
    for &from in long.iter().chain(&main).chain(short) {
        let taken = lengths(&twin);
        let mut choices = match Some(from) == main {
            true => vec![length, length * 3 / 2, length * 2],
            false => others.to_vec(),
        };
        choices.retain(|to| *to == from || !taken.contains(to));
        let Some(&to) = choices.first().filter(|_| !done.contains(&from)) else { continue };
        done.extend([from, to]);
        let next = vary::relength(&twin, from, to);
        let room = if Some(from) == main { MAX_CUT_TWIN_BYTES } else { MAX_TWIN_BYTES };
        let may_grow = to <= from || next.bytes().is_some_and(|bytes| bytes <= room);
        if may_grow && lab.judge(&next).rejected().next().is_none() {
            twin = next;
        }
    }
    twin
}

/// Within every axis of a twin that the index was within in the call.
fn small_index(index: Number) -> Number {
    let (index, most) = (index.as_i128(), i128::from(MAX_MODE));
    Number::Int(if index.abs() > most { index.signum() * (index.abs() % most + 1) } else { index })
}

/// Pseudo-random contents, of a size if one is given. What may be indices keeps its own, and a
/// recipe gets another seed.
fn with_contents(lab: &Lab<'_>, twin: &Case, size: Option<f64>, round: u64) -> Case {
    vary::map_tensors(twin, |slot, tensor| {
        if vary::has_structure(tensor) {
            return tensor.seed = tensor.seed.wrapping_add(round);
        }
        let is_data =
            with_facets(lab.contract(), twin, lab.soc(), slot, |facets, _| holds_data(facets));
        if may_hold_indices(tensor) && !is_data {
            return;
        }
        let range = match tensor.dtype.integer_range() {
            None => size.map(|size| [(-size).into(), size.into()]),
            Some((_, greatest)) => (greatest >= 7).then(|| [2, 7].map(Number::Int)),
        };
        let seed = (slot.param + slot.member.unwrap_or(0) * 64) as u64 + (round << 32);
        let plain = Tensor::new(tensor.dtype, tensor.shape.clone());
        *tensor = Tensor { range, seed, format: tensor.format, ..plain };
        if tensor.dtype.is_complex() {
            tensor.values = tensor.pattern();
        }
        if tensor.dtype == Dtype::Bool {
            let share = TRUE_SHARES[round as usize % TRUE_SHARES.len()];
            let is_true = |at| i64::from(pattern_fraction(seed, at) < share).into();
            tensor.values = (0..PATTERN_LENGTH as u64).map(is_true).collect();
        }
    })
}

/// The call's own values, at other positions.
fn turned(twin: &Case, round: u64) -> Case {
    vary::map_tensors(twin, |_, tensor| {
        if vary::has_structure(tensor) {
            return tensor.seed = tensor.seed.wrapping_add(round);
        }
        tensor.values = tensor.pattern();
        let by = (round as usize * 5).checked_rem(tensor.values.len()).unwrap_or(0);
        tensor.values.rotate_left(by);
    })
}

/// Scalars past the size of a mode become ±`size`. If they repeat a length, the call is refused.
fn tamed(twin: &Case, size: i8) -> Case {
    let mut tame = twin.clone();
    for arg in tame.args.values_mut().flat_map(Arg::members_mut) {
        let Some(number) = arg.as_number() else { continue };
        let value = number.as_f64();
        if value.abs() > MAX_MODE as f64 {
            let small = match number {
                Number::Int(_) => Number::Int(i128::from(size) * value.signum() as i128),
                Number::Float(_) => Number::Float(f64::from(size) * value.signum()),
            };
            match arg {
                Arg::Scalar(scalar) => scalar.value = small,
                other => *other = small.into(),
            }
        }
    }
    tame
}

/// Which relations, or searches for a control, are not worth sampling, by the kind of call.
#[derive(Default)]
pub(crate) struct Lessons {
    /// `None` once the relation has held.
    failures: HashMap<u64, Option<u8>>,
}

impl Lessons {
    pub fn is_hopeless(&self, case: &Case, relation: &impl Hash) -> bool {
        let failures = self.failures.get(&kind_of_call(case, relation)).copied().flatten();
        failures >= Some(HOPELESS_FAILURES)
    }

    pub fn note(&mut self, case: &Case, relation: &impl Hash, held: bool) {
        if self.failures.len() >= MAX_LESSONS {
            self.failures.clear();
        }
        let failures = self.failures.entry(kind_of_call(case, relation)).or_insert(Some(0));
        *failures = failures.filter(|_| !held).map(|count| count.saturating_add(1));
    }
}

/// Ranks, flags and the integers that may be axes or modes.
fn kind_of_call(case: &Case, relation: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    relation.hash(&mut hasher);
    for arg in case.args.values().flat_map(Arg::members) {
        match arg {
            Arg::Tensor(tensor) => tensor.rank().hash(&mut hasher),
            Arg::Bool(flag) => flag.hash(&mut hasher),
            Arg::Int(value) if value.abs() <= MAX_MODE.into() => value.hash(&mut hasher),
            _ => {}
        }
    }
    hasher.finish()
}
