//! Simpler neighbours of a case, for shrinking.

use npufuzz_contract::{Facet, Judgement};
use npufuzz_model::{Arg, CType, Case, Dtype, Format, Number, Slot, Tensor};

use super::{Editor, pins_for};
use crate::draw::SEEDS;
use crate::fit::{Fit, Params, Pins};
use crate::place::{FactorKind, Place, slots};
use crate::plan::{self, Plan};
use crate::ties::{Reach, Ties};
use crate::view::reshape;

/// How far a case is from the plainest call. Shrinking ends because each step lowers it.
pub fn complexity(case: &Case) -> u64 {
    let members = slots(case).map(|(_, arg)| match arg {
        Arg::Tensor(tensor) => tensor_complexity(tensor),
        Arg::Scalar(scalar) => 8 + rarity(scalar.dtype) + number_complexity(scalar.value),
        Arg::Null => 0,
        other => 2 + other.as_number().map_or(0, number_complexity),
    });
    members.fold(u64::from(case.deterministic), u64::saturating_add)
}

/// The case with other pseudo-random floats for each `filling` but 0, and of the same complexity.
pub fn refilled(case: &Case, filling: u32) -> Case {
    let mut refilled = case.clone();
    let step = u64::from(filling) * case.args.len() as u64 * SEEDS;
    for (slot, _) in case.tensors().filter(|(_, tensor)| tensor.dtype.is_float()) {
        if let Some(tensor) = refilled.tensor_mut(slot) {
            tensor.seed = tensor.seed.wrapping_add(step);
        }
    }
    refilled
}

fn tensor_complexity(tensor: &Tensor) -> u64 {
    // An empty tensor's other lengths count too.
    let elements =
        tensor.shape.iter().fold(1u64, |n, &length| n.saturating_mul(length.max(1) as u64));
    let lengths = tensor.shape.iter().fold(0u64, |n, &length| n.saturating_add(length.abs_diff(1)));
    let values: u64 = match tensor.range.is_some() && tensor.bounds().is_none() {
        // A recipe or shared memory counts as more than any two numbers that could replace it.
        true => 300,
        false => tensor.values.iter().map(|&value| 2 + number_complexity(value)).sum(),
    };
    let view = 4 * u64::from(tensor.strides.is_some()) + 2 * u64::from(tensor.offset != 0);
    let details = 32 + 8 * tensor.rank() as u64 + rarity(tensor.dtype) + values + view;
    let extras =
        u64::from(tensor.format != Format::Nd) + u64::from(!tensor.seed.is_multiple_of(SEEDS));
    elements.saturating_add(lengths).saturating_mul(4).saturating_add(details + extras)
}

fn rarity(dtype: Dtype) -> u64 {
    u64::from(dtype != Dtype::Float32)
}

fn number_complexity(number: Number) -> u64 {
    let value = number.as_f64();
    let size =
        if value.is_finite() { (value.abs() + 1.0).log2().ceil().min(64.0) as u64 } else { 65 };
    if value == 1.0 {
        0
    } else {
        1 + 2 * size + u64::from(value < 0.0) + u64::from(value.fract() != 0.0)
    }
}

enum Step {
    Set(Place, Arg),
    /// With another guess at what is tied.
    SetTied(Place, Arg, Reach),
    /// A named size, to the nearest value that its rules allow.
    Resize(usize, i64),
    /// Gives an output memory of its own.
    Unshare(Slot),
    /// Removes an axis, after multiplying its length into the next one or not.
    DropAxis {
        slot: Slot,
        axis: usize,
        merges: bool,
    },
    DropMember {
        param: usize,
        member: usize,
    },
}

impl Editor<'_> {
    /// Cases of lower [`complexity`] that break no rule which this one keeps, the boldest first.
    pub fn smaller(&self, case: &Case) -> impl Iterator<Item = Case> + use<'_> {
        let (case, editor) = (case.clone(), *self);
        let (judgement, limit) = (self.contract.judge(&case, self.soc), complexity(&case));
        let (mut seen, latent) = (Vec::new(), self.broken_in_nearest_modes(&case));
        self.steps(&case).into_iter().filter_map(move |step| {
            let smaller = editor.take(&case, &step, &judgement)?;
            let is_good = complexity(&smaller) < limit
                && !seen.contains(&smaller)
                && editor.breaks_no_more(&smaller, &judgement)
                && editor.broken_in_nearest_modes(&smaller).iter().all(|id| latent.contains(id));
            is_good.then(|| {
                seen.push(smaller.clone());
                smaller
            })
        })
    }

    /// A call in no described mode breaks no rule of any, yet should stay as near to one as it is.
    fn broken_in_nearest_modes(&self, case: &Case) -> Vec<String> {
        Plan::of(self.contract, case, self.soc).map_or_else(Vec::new, |plan| {
            let scope = plan::scope(self.contract, case, self.soc, Some(&plan));
            self.contract.judge_in(&scope).broken_ids()
        })
    }

    fn steps(&self, case: &Case) -> Vec<Step> {
        let factors: Vec<_> = self.factors(case).iter().map(|factor| factor.place()).collect();
        let is_size =
            |place: &&Place| matches!(place.kind, FactorKind::Length { .. } | FactorKind::Count);
        let mut sizes: Vec<_> =
            factors.iter().filter(is_size).filter_map(|&p| Some((p, p.int(case)?))).collect();
        sizes.sort_by_key(|&(place, size)| {
            (place.kind != FactorKind::Count, std::cmp::Reverse(size))
        });
        let (mut steps, mut later) = (Vec::new(), Vec::new());
        let named = Plan::of(self.contract, case, self.soc).into_iter().flat_map(|plan| plan.sizes);
        let mut named =
            Vec::from_iter(named.enumerate().filter_map(|(at, size)| Some((at, size?))));
        named.sort_by_key(|&(_, value)| std::cmp::Reverse(value));
        for (size, value) in named {
            let (bold, cautious) = shorter(value);
            steps.extend(bold.into_iter().map(|value| Step::Resize(size, value)));
            later.extend(cautious.into_iter().map(|value| Step::Resize(size, value)));
        }
        let sharers = case.tensors().filter(|(_, tensor)| tensor.shares().is_some());
        steps.extend(sharers.map(|(slot, _)| Step::Unshare(slot)));
        for &(place, size) in &sizes {
            let (bold, cautious) = shorter(size);
            steps.extend(bold.iter().map(|&size| Step::Set(place, size.into())));
            later.extend(cautious.into_iter().map(|size| Step::Set(place, size.into())));
            if !self.contract.spec.complete {
                let guesses =
                    |size: i64| Reach::ALL.map(|reach| Step::SetTied(place, size.into(), reach));
                later.extend(bold.into_iter().take(3).flat_map(guesses));
            }
        }
        for &place in &factors {
            steps.extend(self.plainer(case, place));
        }
        steps.extend(later);
        steps
    }

    fn plainer(&self, case: &Case, place: Place) -> Vec<Step> {
        let set =
            |values: Vec<Arg>| values.into_iter().map(|value| Step::Set(place, value)).collect();
        let (text, count) =
            (|name: &str| vec![Arg::Text(name.to_owned())], place.int(case).unwrap_or(0) as usize);
        match place.kind {
            FactorKind::Presence | FactorKind::Deterministic => set(vec![Arg::Bool(false)]),
            FactorKind::Dtype => set(vec![Dtype::Float32.into()]),
            FactorKind::Format => set(text("ND")),
            FactorKind::Layout => set(text("contiguous")),
            FactorKind::Rank => {
                let drop = |axis, merges| Step::DropAxis { slot: place.slot(), axis, merges };
                (0..count).flat_map(|axis| [drop(axis, false), drop(axis, true)]).collect()
            }
            FactorKind::Count => (0..count.min(16))
                .map(|member| Step::DropMember { param: place.param, member })
                .collect(),
            FactorKind::Contents => {
                let values = place.read(case).unwrap_or(Arg::Null);
                let (values, list) =
                    (values.members(), |values: &[Arg]| Arg::List(values.to_vec()));
                let singles = values.chunks(1).take(16).filter(|_| values.len() > 1);
                let halves = values.chunks(values.len().div_ceil(2).max(1));
                set([&[][..]].into_iter().chain(singles).chain(halves).map(list).collect())
            }
            FactorKind::Value => {
                let known = self.contract.example().and_then(|example| place.read(example));
                let own = place.arg(case).and_then(Arg::as_number).map(Number::as_i128);
                let parts = own.into_iter().flat_map(|own| [own / 256, own / 2, own]).map(Arg::Int);
                set([1, 0, 2, -1].map(Arg::from).into_iter().chain(known).chain(parts).collect())
            }
            FactorKind::Length { .. } => Vec::new(),
        }
    }

    fn take(&self, case: &Case, step: &Step, old: &Judgement) -> Option<Case> {
        match *step {
            Step::Set(place, ref value) => self.set_place(case, place, value, old),
            Step::SetTied(place, ref value, reach) => {
                let ties = Ties::new(self.contract, case, place, reach);
                self.changed(case, &ties, value, &pins_for(place, old))
            }
            Step::Resize(size, value) => {
                let (plan, pins) = (Plan::of(self.contract, case, self.soc)?, Pins::broken_in(old));
                let (mut changed, mut new) = (case.clone(), plan.clone());
                new.sizes[size] = Some(value);
                Fit { before: Some(case), ..self.fit(&pins) }.follow(
                    &mut changed,
                    &plan,
                    &mut new,
                    0,
                    0,
                );
                Some(changed)
            }
            Step::Unshare(slot) => {
                let mut changed = case.clone();
                changed.tensor_mut(slot)?.set_shares(None);
                Some(changed)
            }
            Step::DropAxis { slot, axis, merges } => self.drop_axis(case, slot, axis, merges, old),
            Step::DropMember { param, member } => {
                let ties = Ties::new(
                    self.contract,
                    case,
                    Place::whole(param, FactorKind::Count),
                    Reach::Aligned,
                );
                let is_list = self.contract.signature.params[param].ctype == CType::TensorList;
                let params =
                    ties.places().map(|place| place.param).filter(|&p| is_list || p == param);
                let mut changed = case.clone();
                let params =
                    params.fold(0, |all, param| all | remove_member(&mut changed, param, member));
                let pins = Pins::broken_in(old);
                Fit { before: Some(case), ..self.fit(&pins) }.spread(&mut changed, params);
                Some(changed)
            }
        }
    }

    /// In all tensors of that rank, and in the arrays that have a member for each axis.
    fn drop_axis(
        &self,
        case: &Case,
        slot: Slot,
        axis: usize,
        merges: bool,
        old: &Judgement,
    ) -> Option<Case> {
        let (mut changed, rank) = (case.clone(), case.tensor(slot)?.rank());
        let (ties, mut params) =
            (Ties::new(self.contract, case, Place::at(slot, FactorKind::Rank), Reach::Aligned), 0);
        let pins = Pins::broken_in(old);
        let is_wrong = |param| pins.holds(param, 0, Facet::Shape);
        for place in ties.places().filter(|place| is_wrong(place.param) == is_wrong(slot.param)) {
            let tensor = changed.tensor_mut(place.slot())?;
            let mut shape = tensor.shape.clone();
            let length = shape.remove(axis);
            if merges {
                *shape.get_mut(axis)? = shape.get(axis)?.checked_mul(length)?;
            }
            reshape(tensor, shape);
            params |= 1 << place.param;
        }
        let scope = self.contract.scope(case, self.soc);
        for param in (0..case.args.len()).filter(|_| !is_wrong(slot.param)) {
            let is_per_axis = self.contract.signature.params[param].ctype == CType::IntArray
                && self.contract.reads(param) & params != 0
                && self.contract.facets(param, &scope).axis_of.is_none()
                && case.args[param].members().len() == rank;
            params |= if is_per_axis { remove_member(&mut changed, param, axis) } else { 0 };
        }
        Fit { before: Some(case), moved_axis: axis, ..self.fit(&pins) }
            .spread(&mut changed, params);
        Some(changed)
    }
}

fn remove_member(case: &mut Case, param: usize, member: usize) -> Params {
    match &mut case.args[param] {
        Arg::List(members) if member < members.len() => drop(members.remove(member)),
        _ => return 0,
    }
    1 << param
}

/// Bold sizes, then cautious ones. A bug at a tile boundary survives only a step from one multiple
/// of the tile to another, so the multiples next to the size are divided by their prime factors.
fn shorter(size: i64) -> (Vec<i64>, Vec<i64>) {
    let mut bold = vec![1, 2, size % 8, size % 64, size / 16, size / 2];
    for rest in [size % 8, size % 8 - 8].into_iter().filter(|_| size > 64) {
        let multiple = size.saturating_sub(rest);
        bold.extend(prime_factors(multiple).into_iter().rev().map(|prime| multiple / prime + rest));
    }
    let mut cautious: Vec<_> = (0..63)
        .rev()
        .map(|bit| 1i64 << bit)
        .filter(|&step| step < size / 2)
        .map(|step| size - step)
        .collect();
    cautious.push(size - 1);
    for sizes in [&mut bold, &mut cautious] {
        sizes.retain(|&shorter| 0 < shorter && shorter < size.max(2));
        sizes.dedup();
    }
    (bold, cautious)
}

/// Those below 4096, which is enough for the tiles in any tensor that fits in memory.
fn prime_factors(mut number: i64) -> Vec<i64> {
    let mut primes = Vec::new();
    for prime in 2..number.min(4096) {
        if number % prime == 0 {
            primes.push(prime);
        }
        while number % prime == 0 {
            number /= prime;
        }
    }
    primes
}
