//! The executor cache on against off, after a call that differs in one argument.
//!
//! A cache whose key lacks that argument replays the other call's launch, and skips every check.

use npufuzz_contract::Tag;
use npufuzz_model::{
    Against, Arg, CallOptions, Case, Depth, Direction, Ending, Hit, Kind, Mismatch, Number,
    Observation, Scalar, Tensor, pattern_fraction,
};
use npufuzz_policy::Fact;

use super::Found;
use super::results::{Deviation, Subject, is_steady};
use crate::lab::{DeviceError, Lab, Thoroughness};
use crate::oracle::outcome::describe;
use crate::oracle::trial::breaks_no_promise;
use crate::oracle::{Inquiry, Objection, Outcome, Trial, guards};

/// Calls that a sampled case is tried after.
const SAMPLED_PRIMERS: usize = 3;

/// The call that fills the cache, and the argument in which it differs.
struct Primer {
    param: usize,
    case: Case,
}

pub(in crate::oracle) fn check(lab: &mut Lab<'_>, inquiry: &Inquiry<'_>) -> Found {
    let Inquiry { trial, thoroughness, like, .. } = *inquiry;
    let mut primers =
        like.map_or_else(|| primers(lab, trial), |like| primers_like(lab, trial, like));
    if thoroughness != Thoroughness::Everything && !primers.is_empty() {
        let turn = pattern_fraction(trial.case.bytes().unwrap_or(0), 1) * primers.len() as f64;
        primers.rotate_left(turn as usize);
        primers.truncate(SAMPLED_PRIMERS);
    }
    for primer in primers {
        if collides(lab, trial, &primer)?
            && let Some(hit) = prove(lab, trial, &primer)?
        {
            return Ok(Some(Objection { fact: Fact::StaleCache, hit }));
        }
    }
    Ok(None)
}

/// Only for the argument that `like` blames, starting with the value that its primer had.
fn primers_like(lab: &Lab<'_>, trial: &Trial<'_>, like: &Hit) -> Vec<Primer> {
    let name = like.signature.cause.as_str();
    let Some(param) = trial.case.args.get_index_of(name) else { return Vec::new() };
    let known = like.compared_with.first().and_then(|primer| primer.args.get(name));
    let known = known.filter(|arg| arg.as_tensor().is_none() && **arg != trial.case.args[param]);
    let known = known.map(|arg| Primer::new(trial.case, param, arg.clone()));
    let others = primers(lab, trial).into_iter().filter(|primer| primer.param == param);
    known.into_iter().chain(others).collect()
}

/// In a cache that has been in use, either of the two calls may be the one that is replayed.
fn collides(lab: &mut Lab<'_>, trial: &Trial<'_>, primer: &Primer) -> Result<bool, DeviceError> {
    let uncached = CallOptions { timeout: lab.cut_off(&primer.case), ..trial.options };
    let first = lab.try_out(&primer.case, uncached)?;
    if first.outcome() != Outcome::Accepted || !first.observation.has_executor {
        return Ok(false);
    }
    Ok(departure(lab, &first)?.is_some() || departure(lab, trial)?.is_some())
}

/// In fresh processes: the case behaves with an empty cache, and departs after the primer.
fn prove(
    lab: &mut Lab<'_>,
    trial: &Trial<'_>,
    primer: &Primer,
) -> Result<Option<Hit>, DeviceError> {
    lab.restart()?;
    for _ in 0..2 {
        if departure(lab, trial)?.is_some() {
            return Ok(None);
        }
    }
    lab.restart()?;
    lab.call(&primer.case, &CallOptions { executor_cache: true, ..trial.options })?;
    let Some(Departure { actual, mismatch, code }) = departure(lab, trial)? else {
        return Ok(None);
    };
    // Results that depend on what the workspace held differ from process to process anyway.
    let subject = Subject::new(lab, trial, &trial.observation).filter(|_| mismatch.is_some());
    if departure(lab, trial)?.is_none() || !subject.map_or(Ok(true), |own| is_steady(lab, &own))? {
        return Ok(None);
    }
    let name = &lab.contract().signature.params[primer.param].name;
    let expected = format!("the same as with the cache off, after a call with another `{name}`");
    Ok(Some(Hit {
        actual,
        mismatch,
        code,
        compared_with: vec![primer.case.clone()],
        ..trial.hit(Kind::StaleCache, name, expected)
    }))
}

/// How a call with the cache on differs from the trial.
struct Departure {
    actual: String,
    mismatch: Option<Mismatch>,
    code: Option<i32>,
}

fn departure(lab: &mut Lab<'_>, trial: &Trial<'_>) -> Result<Option<Departure>, DeviceError> {
    let cached = lab.call(trial.case, &CallOptions { executor_cache: true, ..trial.options })?;
    let (with, without) = (Outcome::of(&cached), trial.outcome());
    let is_refused = |outcome| matches!(outcome, Outcome::Refused(_));
    let code = if let Ending::Failed { code, .. } = cached.ending { Some(code) } else { None };
    let told = |actual| Some(Departure { actual, mismatch: None, code });
    Ok(if with == Outcome::Void || is_refused(with) && is_refused(without) {
        None
    } else if with != without {
        let [with, without] = [&cached, &trial.observation].map(|seen| describe(&seen.ending));
        told(format!("{with}, against {without} with the cache off"))
    } else if guards::passes_padding(&cached, lab.soc()) {
        told("a write outside the outputs".to_owned())
    } else {
        changed_results(lab, trial, &cached)
    })
}

fn changed_results(lab: &Lab<'_>, trial: &Trial<'_>, cached: &Observation) -> Option<Departure> {
    let contract = lab.contract();
    let varies = contract.has_tag(Tag::Nondeterministic) && contract.has_tag(Tag::Indexed);
    if cached.ending != Ending::Completed || varies || !super::are_comparable(lab, trial) {
        return None;
    }
    let subject = Subject::new(lab, trial, &trial.observation)?;
    let Deviation { slot, difference } = subject.mismatch(cached, &trial.observation)?;
    let actual = format!("in `{}`, {difference}", trial.case.slot_name(slot));
    Some(Departure {
        actual,
        mismatch: Some(difference.mismatch(slot, Against::Known)),
        code: None,
    })
}

/// Calls that the contract allows. If the case breaks a rule, they are those that mend it.
fn primers(lab: &Lab<'_>, trial: &Trial<'_>) -> Vec<Primer> {
    let (contract, case) = (lab.contract(), trial.case);
    let is_comparable = matches!(trial.outcome(), Outcome::Accepted | Outcome::Refused(_));
    if !is_comparable || trial.options.depth == Depth::Descriptors || trial.exempts_kernel() {
        return Vec::new();
    }
    let (scope, mut primers) = (contract.scope(case, lab.soc()), Vec::new());
    for (param, arg) in case.args.values().enumerate() {
        let is_input = contract.signature.params[param].direction == Direction::In;
        let mut others = alternatives(arg, is_input);
        let listed = contract.facets(param, &scope).one_of.clone();
        if let Some(Ok(listed)) = listed.as_ref().map(|listed| listed.eval(&scope)) {
            let words = listed.members().iter().filter_map(|word| word.text().ok());
            others.extend(words.map(|word| Arg::Text(word.to_owned())));
        }
        let usual = contract.example().map(|example| &example.args[param]);
        others.extend(
            usual.filter(|usual| usual.members().iter().all(|m| m.as_tensor().is_none())).cloned(),
        );
        others.retain(|other| other != arg);
        others.dedup();
        let allowed =
            others.into_iter().map(|other| Primer::new(case, param, other)).filter(|primer| {
                lab.fits_in_memory(&primer.case) && breaks_no_promise(&lab.judge(&primer.case))
            });
        primers.extend(allowed.take(2));
    }
    primers
}

impl Primer {
    fn new(case: &Case, param: usize, arg: Arg) -> Self {
        let mut case = case.clone();
        case.args[param] = arg;
        Self { param, case }
    }
}

/// Values near an argument's, of which some leave the other arguments valid.
fn alternatives(arg: &Arg, is_input: bool) -> Vec<Arg> {
    match arg {
        Arg::Null | Arg::Text(_) => Vec::new(),
        Arg::Bool(flag) => vec![Arg::Bool(!flag)],
        // Towards zero, so that each fits the C type.
        Arg::Int(0) => vec![Arg::Int(1)],
        Arg::Int(value) => vec![Arg::Int(value - value.signum()), Arg::Int(0), Arg::Int(1)],
        Arg::Float(value) => [value / 2.0, 0.5, 1.0].map(Arg::Float).into(),
        Arg::Scalar(scalar) => [2i64, 1, 0]
            .map(|value| Scalar { value: scalar.dtype.round(Number::from(value)), ..*scalar })
            .map(Arg::Scalar)
            .into(),
        Arg::Tensor(tensor) => other_tensors(tensor, is_input).map(Arg::Tensor).collect(),
        Arg::List(members) => {
            let ends =
                [members.len().wrapping_sub(1), 0].into_iter().filter(|&at| at < members.len());
            let changed = ends.flat_map(|at| {
                alternatives(&members[at], is_input).into_iter().map(move |other| {
                    let mut members = members.clone();
                    members[at] = other;
                    members
                })
            });
            // The same members in other places leave a sum, such as a padded length, as it is.
            let mut swapped = members.clone();
            swapped.chunks_mut(2).for_each(<[Arg]>::reverse);
            std::iter::once(swapped).chain(changed).map(Arg::List).collect()
        }
    }
}

/// Another layout; for an input, also one with an axis cut to 1, which may broadcast.
fn other_tensors(tensor: &Tensor, is_input: bool) -> impl Iterator<Item = Tensor> {
    let reversed: Vec<_> = tensor.shape.iter().rev().copied().collect();
    let transposed = Tensor::contiguous_strides(&reversed).into_iter().rev().collect();
    let strides = tensor.is_contiguous().then_some(transposed);
    let relaid = Tensor {
        strides,
        offset: i64::from(tensor.rank() < 2 && tensor.offset == 0),
        ..tensor.clone()
    };
    let narrowed =
        tensor.shape.iter().position(|&length| length > 1).filter(|_| is_input).map(|axis| {
            let mut narrowed = Tensor { strides: None, ..tensor.clone() };
            narrowed.shape[axis] = 1;
            narrowed
        });
    std::iter::once(relaid).chain(narrowed)
}
