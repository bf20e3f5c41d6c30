//! The oracles. Each states facts about a call, and the table of excuses then says which of them are
//! hits. `docs/oracles.md` is the manual.

mod accepted;
mod applied;
mod cause;
mod compare;
mod control;
mod experiment;
mod failure;
mod guards;
mod hang;
mod harm;
mod outcome;
mod pace;
mod promise;
mod refused;
mod round_up;
mod stray;
mod trial;
mod unwritten;
mod values;
mod vary;

use npufuzz_model::{CallOptions, Case, Hit, Kind, Observation, StraySite};
use npufuzz_policy::{Fact, Ruling, excuses_of, leaves_results_sound};

pub(crate) use applied::Applied;
pub(crate) use cause::gist;
pub(crate) use control::lifts;
pub(crate) use outcome::Outcome;
pub use outcome::describe;
pub(crate) use pace::Pace;
pub(crate) use refused::{is_refused_anyway, refuses_example};
pub(crate) use trial::{Trial, lacks_kernel};
pub(crate) use values::reference::is_blind_to;
use values::{Comparison, Results, axis, batch, broadcast, cache, layout, reference, repeat};
pub(crate) use values::{Lessons, contradict, first_related_call, witness};

use crate::lab::{DeviceError, Lab, Thoroughness};
use Oracle::{Cache, Call, Launch, Relation, Rerun, Trace};

/// Causes come before their effects, and the first hit that spoils the results ends the search. So
/// one cause gives one hit.
const ORACLES: &[(&str, Oracle)] = &[
    ("crash", Call(failure::crash)),
    ("fault", Launch(failure::fault)),
    ("hang", Call(hang::check)),
    ("wrong-code", Call(refused::wrong_code)),
    ("valid-rejected", Call(refused::allowed_call)),
    ("invalid-accepted", Call(accepted::forbidden_call)),
    ("unfinished-first-phase", Call(accepted::unfinished_first_phase)),
    ("overrun", Launch(guards::overrun)),
    ("changed-input", Launch(guards::changed_input)),
    ("unwritten", Launch(unwritten::check)),
    // A wrong stride reads poison too, and unsteady results fail every relation.
    ("layout", Rerun(layout::check)),
    ("repeat", Rerun(repeat::check)),
    ("broadcast", Relation(broadcast::check)),
    ("batch", Relation(batch::check)),
    ("axis", Relation(axis::check)),
    ("reference", Relation(reference::check)),
    ("cache", Cache(cache::check)),
    // Last, so that a stray access is reported by its effect where it has one.
    ("stray", Trace(stray::check)),
];

#[derive(Clone, Copy)]
enum Oracle {
    /// Sees every call. Of its objections, the least excused is the hit.
    Call(fn(&mut Lab<'_>, &Inquiry<'_>) -> Objections),
    /// Likewise, but only a launch gives it anything to object to.
    Launch(fn(&mut Lab<'_>, &Inquiry<'_>) -> Objections),
    /// Compares results with those of the same call, and settles by itself whether they are steady.
    Rerun(fn(&mut Lab<'_>, &Results<'_>) -> Found),
    /// Compares steady results with those of a related call or a reference.
    Relation(fn(&mut Lab<'_>, &Results<'_>) -> Found),
    Cache(fn(&mut Lab<'_>, &Inquiry<'_>) -> Found),
    /// Sees every call. Each of its objections is a hit.
    Trace(fn(&mut Lab<'_>, &Inquiry<'_>) -> Objections),
}

/// What an oracle saw, and the hit that it makes if nothing excuses it.
struct Objection {
    fact: Fact,
    hit: Hit,
}

type Found = Result<Option<Objection>, DeviceError>;
type Objections = Result<Vec<Objection>, DeviceError>;

/// A call, and how it is being looked at.
#[derive(Clone, Copy)]
struct Inquiry<'a> {
    trial: &'a Trial<'a>,
    thoroughness: Thoroughness,
    /// The hit that triage is looking for.
    like: Option<&'a Hit>,
    /// Whether a call that did not return had its whole time limit.
    was_waited_out: bool,
}

pub(crate) fn apply(
    lab: &mut Lab<'_>,
    trial: &Trial<'_>,
    thoroughness: Thoroughness,
) -> Result<Vec<Hit>, DeviceError> {
    run(lab, &Inquiry::new(trial, thoroughness), |oracle| match oracle {
        Call(_) | Launch(_) | Trace(_) => true,
        Rerun(_) | Relation(_) => thoroughness != Thoroughness::AlwaysOn,
        Cache(_) => thoroughness == Thoroughness::Everything,
    })
}

/// The always-on oracles, and the costly ones that could show a hit like this one.
pub(crate) fn apply_like(
    lab: &mut Lab<'_>,
    trial: &Trial<'_>,
    like: &Hit,
) -> Result<Vec<Hit>, DeviceError> {
    let inquiry = Inquiry::new(trial, Thoroughness::Everything);
    let inquiry = Inquiry { like: Some(like), was_waited_out: false, ..inquiry };
    run(lab, &inquiry, |oracle| match oracle {
        Call(_) | Launch(_) => true,
        Rerun(_) | Relation(_) => like.signature.kind.traits().compares_values,
        Cache(_) => like.signature.kind == Kind::StaleCache,
        Trace(_) => StraySite::of(&like.signature).is_some(),
    })
}

/// For a call that was cut off early.
pub(crate) fn apply_to_cut_off(
    lab: &mut Lab<'_>,
    trial: &Trial<'_>,
) -> Result<Vec<Hit>, DeviceError> {
    let inquiry = Inquiry { was_waited_out: false, ..Inquiry::new(trial, Thoroughness::AlwaysOn) };
    run(lab, &inquiry, |oracle| matches!(oracle, Call(_) | Launch(_)))
}

pub(crate) fn apply_cache_oracle(
    lab: &mut Lab<'_>,
    trial: &Trial<'_>,
    thoroughness: Thoroughness,
) -> Result<Vec<Hit>, DeviceError> {
    run(lab, &Inquiry::new(trial, thoroughness), |oracle| matches!(oracle, Cache(_)))
}

/// The options for a call that [`apply_like`] will look at.
pub(crate) fn options_like(lab: &Lab<'_>, case: &Case, like: &Hit) -> CallOptions {
    let (options, kind) = (lab.options(case), like.signature.kind);
    let timeout = if kind == Kind::Hang { lab.cut_off(case) } else { options.timeout };
    CallOptions { timeout, read_back: kind.traits().needs_contents, ..options }
}

/// Whether no always-on oracle objects to the observation of a valid call.
pub(crate) fn is_uneventful(observation: &Observation) -> bool {
    Outcome::of(observation) == Outcome::Accepted
        && observation.has_executor
        && observation.workspace_size.is_some()
        && observation.workspace_overrun.is_none()
        && observation
            .tensors
            .iter()
            .all(|seen| seen.overrun.is_none() && seen.marked_elements == 0)
}

fn run(
    lab: &mut Lab<'_>,
    inquiry: &Inquiry<'_>,
    is_wanted: impl Fn(Oracle) -> bool,
) -> Result<Vec<Hit>, DeviceError> {
    let (trial, mut hits) = (inquiry.trial, Vec::new());
    let mut comparison = Comparison::new(trial, inquiry.thoroughness);
    for &(name, oracle) in ORACLES.iter().filter(|(_, oracle)| is_wanted(*oracle)) {
        let (calls, comparisons) = (lab.calls(), comparison.count());
        let objections = match oracle {
            Call(check) | Launch(check) | Trace(check) => check(lab, inquiry)?,
            Rerun(_) | Relation(_) => Vec::from_iter(comparison.ask(lab, oracle)?),
            Cache(check) => Vec::from_iter(check(lab, inquiry)?),
        };
        if comparison.count() > comparisons || matches!(oracle, Cache(_)) && lab.calls() > calls {
            lab.applied().note_comparison(name);
        }
        let mut found = Vec::new();
        for objection in objections {
            found.extend(rule_on(lab, trial, objection)?);
        }
        if !matches!(oracle, Trace(_)) {
            found.sort_by_cached_key(|hit| (excuses_of(hit).len(), hit.severity));
            found.truncate(1);
            found.iter_mut().for_each(|hit| stray::explain(hit, trial, lab.soc()));
        }
        hits.append(&mut found);
        if !hits.iter().all(leaves_results_sound) {
            break;
        }
    }
    Ok(hits)
}

/// The hit with its excuses, unless one of them drops it.
fn rule_on(
    lab: &mut Lab<'_>,
    trial: &Trial<'_>,
    objection: Objection,
) -> Result<Option<Hit>, DeviceError> {
    Ok(match experiment::judge(lab, trial, &objection)? {
        Ruling::Hit(hit) => Some(*hit),
        Ruling::Dropped(excuse) => {
            lab.count_drop(excuse, objection.hit);
            None
        }
    })
}

impl<'a> Inquiry<'a> {
    fn new(trial: &'a Trial<'a>, thoroughness: Thoroughness) -> Self {
        Self { trial, thoroughness, like: None, was_waited_out: true }
    }
}
