//! Doubts that any oracle's hit may have.

use npufuzz_contract::{ArgSpec, Contents, Facet, Judgement, Verdict};
use npufuzz_model::{Doubt, Dtype, Ending, Hit, Slot, StraySite, Tensor};

use super::trial::{inputs, with_facets};
use super::{Trial, guards, stray, vary};
use crate::lab::{DeviceError, Lab};

/// Why what a kernel did may be the caller's fault, though no rule of the contract says so.
pub(super) fn of_contents(
    lab: &mut Lab<'_>,
    trial: &Trial<'_>,
    hit: &Hit,
) -> Result<Option<Doubt>, DeviceError> {
    let unknown = unknown_integers(lab, trial);
    if unknown.is_empty() {
        return Ok(None);
    }
    // No index is in range of an empty axis.
    if trial.case.tensors().any(|(_, tensor)| tensor.is_empty()) {
        return Ok(Some(Doubt::UnknownContents));
    }
    // 0 is a valid index, and 1 a valid count. If either behaves, the contents were the cause.
    for value in [0i64, 1] {
        let control = vary::map_tensors(trial.case, |slot, tensor| {
            if unknown.contains(&slot) {
                tensor.values = vec![value.into()];
            }
        });
        let Trial { observation: seen, trace, .. } =
            lab.try_out(&control, lab.options(&control))?;
        let shows = match StraySite::of(&hit.signature) {
            Some(site) => stray::goes_far(&trace, site, lab.soc()),
            None => !guards::named_overruns(&control, &seen).is_empty(),
        };
        if seen.ending == Ending::Completed && !shows {
            return Ok(Some(Doubt::UnknownContents));
        }
    }
    Ok(None)
}

/// Inputs that may be indices or counts, of which the contract says nothing.
pub(super) fn unknown_integers(lab: &Lab<'_>, trial: &Trial<'_>) -> Vec<Slot> {
    let (contract, case) = (lab.contract(), trial.case);
    if trial.judgement.verdict == Verdict::Valid {
        return Vec::new();
    }
    let is_unknown = |slot| {
        with_facets(contract, case, lab.soc(), slot, |facets, _| {
            facets.contents.is_none() && !holds_data(facets)
        })
    };
    let integers = inputs(contract, case).filter(|(_, tensor)| may_hold_indices(tensor));
    integers.map(|(slot, _)| slot).filter(|slot| is_unknown(*slot)).collect()
}

/// An argument that may as well be floats is no index.
pub(super) fn holds_data(facets: &ArgSpec) -> bool {
    match facets.contents {
        Some(contents) => matches!(contents, Contents::Data | Contents::Finite),
        None => facets.dtypes.iter().flatten().any(|dtype| dtype.is_float()),
    }
}

pub(super) fn may_hold_indices(tensor: &Tensor) -> bool {
    matches!(tensor.dtype, Dtype::Int32 | Dtype::Int64 | Dtype::Uint32 | Dtype::Uint64)
}

/// Whether the page promises anything of what an accepted call does to memory. Formats that only
/// name axes change nothing in that.
pub(super) fn effects_are_promised(trial: &Trial<'_>) -> bool {
    !trial.excuses_kernel() && breaks_no_promise(&trial.judgement)
}

pub(super) fn breaks_no_promise(judgement: &Judgement) -> bool {
    // A rule that has no value, as when a size overflows, may well be broken.
    judgement.all_evaluated && judgement.broken.iter().all(|rule| rule.facet == Some(Facet::Format))
}
