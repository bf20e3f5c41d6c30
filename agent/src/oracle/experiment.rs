//! The further calls that the conditions of excuses ask for.

use npufuzz_model::{Ending, Hit, Slot, StraySite};
use npufuzz_policy::{Experiment, Fact, Facts, Ruling};

use super::hang::Timing;
use super::unwritten::purpose;
use super::{
    Objection, Trial, accepted, guards, hang, promise, refused, round_up, stray, values, vary,
};
use crate::lab::{DeviceError, Lab};

/// Puts an objection through the table of excuses.
pub(super) fn judge(
    lab: &mut Lab<'_>,
    trial: &Trial<'_>,
    Objection { fact, hit }: &Objection,
) -> Result<Ruling, DeviceError> {
    let (contract, build) = (lab.contract().clone(), lab.build().clone());
    let facts =
        Facts { fact, hit, contract: &contract, judgement: &trial.judgement, build: &build };
    // Two experiments read the one measurement, which takes several time-outs.
    let mut measured = None;
    let mut timing = |lab: &mut Lab<'_>| match measured {
        Some(timing) => Ok(timing),
        None => hang::time(lab, trial).map(|timing| *measured.insert(timing)),
    };
    npufuzz_policy::judge(&facts, |experiment| {
        use Experiment::*;
        Ok(match experiment {
            ExampleIsRefused => refused::example_is_refused(lab, trial)?,
            ExampleHasNoExecutor => !accepted::gives_executors(lab)?,
            ExampleChangesTheInput => match *fact {
                Fact::ChangedInput { param, .. } => guards::example_changes(lab, param)?,
                _ => false,
            },
            ExampleVaries => !values::repeat::example_is_steady(lab, 0)?,
            ExampleDependsOnPoison => !values::repeat::example_is_steady(lab, 1)?,
            RepairedCallIsRefusedAlike => {
                refused::is_refused_anyway(lab, trial.case, &trial.observation)?
            }
            PlainIntegersBehave => plain_integers_behave(lab, hit, &facts.unknown_integers())?,
            UsesMoreThanTheExample => {
                !promise::used_by(&contract, trial.case, build.soc).is_empty()
            }
            OtherLengthsOverrunToo => round_up::may_explain(lab, trial)?,
            NoOtherLengthFillsTheOutput => match *fact {
                Fact::Gap { slot, count, elements, .. } => {
                    !purpose::is_to_be_filled(lab, trial.case, slot, [count, elements])?
                }
                _ => false,
            },
            OrdinaryContentsAgree => !values::survives_ordinary_contents(lab, trial, hit)?,
            SizeExplainsTheWait => timing(lab)? == Timing::Slow,
            NoSmallerCallReturns => {
                !lab.fits_in_memory(trial.case) && timing(lab)? == Timing::Unknown
            }
        })
    })
}

/// 0 is a valid index, and 1 a valid count. If either behaves, the contents were the cause.
fn plain_integers_behave(
    lab: &mut Lab<'_>,
    hit: &Hit,
    integers: &[Slot],
) -> Result<bool, DeviceError> {
    for value in [0i64, 1] {
        let plain = vary::map_tensors(&hit.case, |slot, tensor| {
            if integers.contains(&slot) {
                tensor.values = vec![value.into()];
            }
        });
        let Trial { observation: seen, trace, .. } = lab.try_out(&plain, lab.options(&plain))?;
        let shows = match StraySite::of(&hit.signature) {
            Some(site) => stray::goes_far(&trace, site, lab.soc()),
            None => !guards::named_overruns(&plain, &seen).is_empty(),
        };
        if seen.ending == Ending::Completed && !shows {
            return Ok(true);
        }
    }
    Ok(false)
}
