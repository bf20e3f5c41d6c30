//! The records behind drafts, filing and ingested logs.

use std::collections::BTreeSet;

use npufuzz_model::Finding;
use npufuzz_proto::ReviewFinding;
use npufuzz_report::{Cause, Filing, FilingState, Template};

use super::Farm;
use crate::unix_now;

impl Farm {
    pub(super) fn keep_contract(&mut self, operator: &str) {
        let Ok(contract) = self.contract(operator) else { return };
        if self.stored.contracts.get(operator).is_none_or(|kept| kept != contract.text()) {
            self.stored.contracts.insert(operator.to_owned(), contract.text().to_owned());
        }
    }

    /// The text of the contract under which the operator's last hit was found.
    pub fn kept_contract(&self, operator: &str) -> Option<String> {
        self.stored.contracts.get(operator).cloned()
    }

    /// A finding's own choices, with the state of whichever part of it has come furthest.
    pub fn filing_of(&self, finding: &Finding) -> Filing {
        Filing::of(finding, |id| self.stored.filings.get(id))
    }

    pub fn filing_mut(&mut self, id: &str) -> &mut Filing {
        let filing = self.stored.filings.or_default(id.to_owned());
        id.clone_into(&mut filing.finding);
        filing
    }

    /// An approval is of the parts that the finding has now.
    pub fn review(&mut self, finding: &Finding, review: &ReviewFinding) {
        if let Some(documentation) = review.documentation {
            self.filing_mut(&finding.id).template =
                if documentation { Template::Documentation } else { Template::Bug };
        }
        let Some(approved) = review.approved else { return };
        for id in finding.merged.iter().chain([&finding.id]) {
            let filing = self.filing_mut(id);
            filing.approved = approved;
            if approved && matches!(filing.state, FilingState::Refused { .. }) {
                filing.state = FilingState::Unfiled;
            }
        }
    }

    /// Gives the ids of the findings.
    pub fn ingest(&mut self, causes: Vec<Cause>) -> BTreeSet<String> {
        let ledger = self.ledger_mut();
        let record = |cause: Cause| ledger.record_log(cause.hit, cause.count, None, unix_now());
        causes.into_iter().map(record).collect()
    }
}
