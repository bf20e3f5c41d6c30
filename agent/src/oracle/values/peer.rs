//! A call's results against those of another SoC.

use base64::prelude::{BASE64_STANDARD, Engine};
use npufuzz_contract::Verdict;
use npufuzz_model::{Against, CallOptions, Case, Doubt, Ending, Hit, Kind, Witness};

use super::reference::is_per_soc;
use super::results::{Deviation, Subject, contents};
use super::{Found, are_promised, with_ordinary_contents};
use crate::lab::{DeviceError, Lab, Thoroughness};
use crate::oracle;

/// The results of the case with ordinary contents, if they are fit to be compared.
pub(crate) fn witness(lab: &mut Lab<'_>, case: &Case) -> Result<Option<Witness>, DeviceError> {
    let case = with_ordinary_contents(case);
    with_sound_results(lab, &case, |lab, subject| {
        let shared = subject.outputs().filter(|(slot, _)| !is_per_soc(lab, subject, *slot));
        let outputs = shared.filter_map(|(slot, _)| {
            Some((slot, BASE64_STANDARD.encode(contents(subject.seen, slot)?)))
        });
        Some(Witness { soc: lab.soc(), case: case.clone(), outputs: outputs.collect() })
    })
}

/// No reference says which SoC is right, or it would have objected to one of them before.
pub(crate) fn contradict(lab: &mut Lab<'_>, witness: &Witness) -> Found {
    let mut case = witness.case.clone();
    if lab.contract().signature.conform(&mut case).is_err() {
        return Ok(None);
    }
    with_sound_results(lab, &case, |lab, subject| {
        let deviation =
            witness.outputs.iter().filter(|(slot, _)| !is_per_soc(lab, subject, *slot)).find_map(
                |&(slot, ref theirs)| {
                    let (ours, theirs) =
                        (contents(subject.seen, slot)?, BASE64_STANDARD.decode(theirs).ok()?);
                    Some(Deviation { slot, difference: subject.difference(slot, ours, &theirs)? })
                },
            )?;
        let hit = subject.hit(
            Kind::WrongValue,
            "another SoC",
            &format!("on the {}", witness.soc),
            &deviation,
        );
        let mismatch = Some(deviation.difference.mismatch(deviation.slot, Against::Known));
        Some(Hit { mismatch, doubt: Some(Doubt::SocsDisagree), ..hit })
    })
}

/// What the other oracles object to is theirs to report, when the search comes to it.
fn with_sound_results<T>(
    lab: &mut Lab<'_>,
    case: &Case,
    read: impl FnOnce(&Lab<'_>, &Subject<'_>) -> Option<T>,
) -> Result<Option<T>, DeviceError> {
    let judgement = lab.judge(case);
    if !judgement.fits || judgement.verdict == Verdict::Invalid || !lab.fits_in_memory(case) {
        return Ok(None);
    }
    let options = CallOptions { read_back: true, timeout: lab.cut_off(case), ..lab.options(case) };
    let trial = lab.try_out(case, options)?;
    if trial.observation.ending != Ending::Completed
        || !are_promised(lab, &trial)
        || !oracle::leave_results_sound(&oracle::apply(lab, &trial, Thoroughness::Sampled)?)
    {
        return Ok(None);
    }
    let repoisoned = lab.call(case, &CallOptions { poison: 1, ..options })?;
    let steady = |subject: &Subject<'_>| subject.mismatch(subject.seen, &repoisoned).is_none();
    Ok(Subject::new(lab, &trial, &repoisoned)
        .filter(steady)
        .and_then(|subject| read(lab, &subject)))
}
