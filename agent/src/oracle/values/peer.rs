//! A call's results against those of another SoC.

use base64::prelude::{BASE64_STANDARD, Engine};
use npufuzz_contract::Verdict;
use npufuzz_model::{Against, CallOptions, Case, Hit, Kind, Witness};
use npufuzz_policy::{Fact, leaves_results_sound};

use super::reference::is_per_soc;
use super::results::{Deviation, Subject, contents};
use super::{are_comparable, with_ordinary_contents};
use crate::lab::{DeviceError, Lab, Thoroughness};
use crate::oracle::{self, Objection};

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
pub(crate) fn contradict(lab: &mut Lab<'_>, witness: &Witness) -> Result<Option<Hit>, DeviceError> {
    let mut case = witness.case.clone();
    if lab.contract().signature.conform(&mut case).is_err() {
        return Ok(None);
    }
    let ruled = with_sound_results(lab, &case, |lab, subject| {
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
        let objection = Objection { fact: Fact::SocsDisagree, hit: Hit { mismatch, ..hit } };
        Some(oracle::rule_on(lab, subject.trial, objection))
    });
    Ok(ruled?.transpose()?.flatten())
}

/// What the other oracles object to is theirs to report, when the search comes to it.
fn with_sound_results<T>(
    lab: &mut Lab<'_>,
    case: &Case,
    read: impl FnOnce(&mut Lab<'_>, &Subject<'_>) -> Option<T>,
) -> Result<Option<T>, DeviceError> {
    let judgement = lab.judge(case);
    if !judgement.fits || judgement.verdict == Verdict::Invalid || !lab.fits_in_memory(case) {
        return Ok(None);
    }
    let options = CallOptions { read_back: true, timeout: lab.cut_off(case), ..lab.options(case) };
    let trial = lab.try_out(case, options)?;
    if !are_comparable(lab, &trial)
        || !oracle::apply(lab, &trial, Thoroughness::Sampled)?.iter().all(leaves_results_sound)
    {
        return Ok(None);
    }
    let repoisoned = lab.call(case, &CallOptions { poison: 1, ..options })?;
    let steady = |subject: &Subject<'_>| subject.mismatch(subject.seen, &repoisoned).is_none();
    Ok(Subject::new(lab, &trial, &repoisoned)
        .filter(steady)
        .and_then(|subject| read(lab, &subject)))
}
