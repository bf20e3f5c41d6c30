//! Whether a report would show the contents of a user's own tensors.

use npufuzz_model::{Case, Finding, Tensor};

/// The fuzzer never makes a blob, so one is always a user's data. It does make `values`, but a
/// user's pass into mutations, parents and controls, so only their operator tells the two apart.
pub(super) fn may_be_private(finding: &Finding, was_given_contents: bool) -> bool {
    if was_given_contents {
        has_contents(finding)
    } else {
        tensors(finding).any(|tensor| tensor.blob_id().is_some())
    }
}

pub(super) fn has_contents(finding: &Finding) -> bool {
    tensors(finding).any(Tensor::has_given_contents)
}

/// Of every call that its report or its reproducer may hold.
fn tensors(finding: &Finding) -> impl Iterator<Item = &Tensor> {
    let hits = finding.hit.iter().chain(&finding.variants);
    let of_hits = hits.flat_map(|it| it.history.iter().chain(&it.compared_with).chain([&it.case]));
    let cases = finding.case.iter().chain(&finding.control).chain(of_hits);
    cases.flat_map(Case::tensors).map(|(_, tensor)| tensor)
}
