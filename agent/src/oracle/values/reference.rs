//! A call's results against PyTorch's.

use npufuzz_contract::{Comparable, Verdict};
use npufuzz_model::{Against, Case, Hit, Kind, Slot};
use npufuzz_policy::Fact;

use super::results::{Deviation, Subject, contents};
use super::{Found, Results};
use crate::lab::Lab;
use crate::oracle::Objection;
use crate::oracle::trial::with_facets;
use crate::pytorch::{Precision, PyTorch};

const CAUSE: &str = "reference";
/// The worker serves all devices, so no case may hold it for long.
const MAX_BYTES: u64 = 4 << 20;
/// A call with a user's real contents is rare, and no smaller one stands in for it.
const MAX_BYTES_OF_A_REAL_CALL: u64 = 128 << 20;

pub(in crate::oracle) fn check(lab: &mut Lab<'_>, results: &Results<'_>) -> Found {
    let fact = Fact::Mismatch { is_relation_refuted: false };
    Ok(compare(lab, &results.subject).map(|hit| Objection { fact, hit }))
}

/// A kernel may compute in the call's dtypes or in wider ones, so agreeing with either passes.
fn compare(lab: &Lab<'_>, subject: &Subject<'_>) -> Option<Hit> {
    let function = &lab.contract().reference_for(subject.case, lab.soc())?.function;
    let is_real = subject.case.blob_ids().next().is_some();
    let limit = if is_real { MAX_BYTES_OF_A_REAL_CALL } else { MAX_BYTES };
    if subject.trial.judgement.verdict != Verdict::Valid || subject.case.bytes()? > limit {
        return None;
    }
    if !subject.case.tensors().all(|(_, tensor)| tensor.has_known_layout()) {
        return None;
    }
    let mut deviation = None;
    for precision in [Precision::Double, Precision::Native] {
        // PyTorch lacks some dtypes on the CPU, and refuses some calls that CANN allows.
        let Ok(expected) =
            PyTorch::shared().compute(lab.contract(), subject.case, lab.soc(), precision)
        else {
            continue;
        };
        let mut compared = expected.iter().filter(|(slot, _)| !is_per_soc(lab, subject, *slot));
        let found = compared.find_map(|&(slot, ref expected)| {
            Some(Deviation {
                slot,
                difference: subject.difference(slot, contents(subject.seen, slot)?, expected)?,
            })
        })?;
        deviation.get_or_insert(found);
    }
    let deviation = deviation?;
    let hit = subject.hit(Kind::WrongValue, CAUSE, &format!("`{function}`"), &deviation);
    Some(Hit {
        mismatch: Some(deviation.difference.mismatch(deviation.slot, Against::Known)),
        ..hit
    })
}

/// Whether a hit of this oracle could not have shown, since this agent cannot compute the call.
pub(crate) fn is_blind_to(lab: &Lab<'_>, case: &Case, like: &Hit) -> bool {
    let compute = |precision| PyTorch::shared().compute(lab.contract(), case, lab.soc(), precision);
    (like.signature.kind, like.signature.cause.as_str()) == (Kind::WrongValue, CAUSE)
        && lab.contract().reference_for(case, lab.soc()).is_some()
        && [Precision::Double, Precision::Native].into_iter().all(|it| compute(it).is_err())
}

pub(super) fn is_per_soc(lab: &Lab<'_>, subject: &Subject<'_>, slot: Slot) -> bool {
    with_facets(lab.contract(), subject.case, lab.soc(), slot, |facets, _| {
        facets.comparable == Some(Comparable::SameSoc)
    })
}
