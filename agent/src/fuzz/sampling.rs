//! Which of a job's cases the costly oracles see.

use npufuzz_contract::Facet;
use npufuzz_model::{CallOptions, Depth, pattern_fraction};

use super::source::Candidate;
use super::{Job, regions};

/// The shares of cases that the costly oracles see: at a boundary or with a view, and elsewhere.
const COSTLY_SHARE_AT_BOUNDARY: f64 = 0.5;
const COSTLY_SHARE: f64 = 0.125;
/// Among an operator's first cases, the costly oracles see all at a boundary.
const OPENING_CASES: u64 = 4096;
const CACHE_SHARE: f64 = 1.0 / 64.0;
const CACHE_SHARE_OF_BAD_VALUES: f64 = 0.5;
/// CANN caches only what was launched, and each try after a restart costs a second process.
const CACHE_SHARE_WITHOUT_LAUNCHES: f64 = 1.0 / 1024.0;

impl Job<'_, '_> {
    /// Results are read back for those cases.
    pub(super) fn plan(&self, candidate: &Candidate) -> CallOptions {
        let case = candidate.case();
        let mut options = self.lab.options(case);
        if candidate.descriptors_only() {
            options.depth = Depth::Descriptors;
        }

        let has_view = case.tensors().any(|(_, tensor)| tensor.strides.is_some());
        let share = match candidate.at_boundary() || has_view {
            _ if candidate.is_saved() => 1.0,
            true if self.work.first_index + candidate.consumed <= OPENING_CASES => 1.0,
            true => COSTLY_SHARE_AT_BOUNDARY,
            false => COSTLY_SHARE,
        };
        let read_back = options.depth == Depth::Launch
            && !self.work.always_on_only
            && candidate.judgement().rejected().next().is_none()
            && self.draw(candidate, 1) < share
            && (candidate.is_saved() || self.is_worth_comparing(candidate));
        let timeout = self.cut_off(candidate).map_or(options.timeout, |it| it.min(options.timeout));
        CallOptions { read_back, timeout, ..options }
    }

    /// In the region of a known wrong result, the costly oracles see only a sample.
    fn is_worth_comparing(&self, candidate: &Candidate) -> bool {
        regions::may_sample(self.progress.spent_on_known_values, self.spent())
            || !self.regions.has_known_values(self.lab, candidate.case(), candidate.judgement())
    }

    /// A fraction that depends only on the campaign's seed, the case's number and `purpose`.
    fn draw(&self, candidate: &Candidate, purpose: u64) -> f64 {
        let index = self.work.first_index + candidate.consumed;
        pattern_fraction(self.work.seed ^ purpose.wrapping_mul(0x5bd1_e995_9e37_79b9), index)
    }

    /// A generated case does not wait for the process whose cache is on.
    pub(super) fn tries_cache(&mut self, candidate: &Candidate) -> bool {
        self.draw(candidate, 2) < self.cache_share(candidate)
            && (candidate.is_saved() || self.lab.device().is_cache_warm(&candidate.case().operator))
    }

    fn cache_share(&self, candidate: &Candidate) -> f64 {
        // A stale cache shows on nearly every case, so once it is proved it is only sampled.
        let proofs = self.progress.spent_on_stale_caches;
        let is_due = proofs.is_zero() || regions::may_sample(proofs, self.spent());
        if self.work.always_on_only || !(is_due || candidate.is_saved()) {
            return 0.0;
        }
        // A cache hit skips every check, so a value that is refused is the plainest victim.
        let mut rejected = candidate.judgement().rejected();
        match self.lab.host_only() {
            _ if candidate.is_saved() => 1.0,
            true => CACHE_SHARE_WITHOUT_LAUNCHES,
            false if rejected.any(|rule| rule.facet == Some(Facet::Value)) => {
                CACHE_SHARE_OF_BAD_VALUES
            }
            false => CACHE_SHARE,
        }
    }
}
