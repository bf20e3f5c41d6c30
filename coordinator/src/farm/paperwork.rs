//! The records behind drafts, filing and ingested logs.

use std::sync::Arc;

use npufuzz_contract::Contract;
use npufuzz_model::Finding;
use npufuzz_proto::ReviewFinding;
use npufuzz_report::{Cause, Filing, FilingState, Template};

use super::Farm;
use crate::{Error, unix_now};

impl Farm {
    pub fn finding(&self, id: &str) -> Result<Finding, Error> {
        let unknown = || {
            Error::refused(format!("no finding has the id {id:?}; `npufuzz findings` lists them"))
        };
        self.ledger().finding(id).ok_or_else(unknown)
    }

    pub(super) fn keep_contract(&mut self, operator: &str) {
        let Ok(contract) = self.corpus.contract(operator) else { return };
        if self.stored.contracts.get(operator).is_none_or(|kept| kept != contract.text()) {
            self.stored.contracts.insert(operator.to_owned(), contract.text().to_owned());
        }
    }

    /// The contract under which the operator's last hit was found.
    pub fn contract_of_findings(&self, operator: &str) -> Option<Arc<Contract>> {
        let loaded = self.corpus.contract(operator).ok();
        let kept = self.stored.contracts.get(operator);
        let differing =
            kept.filter(|kept| loaded.as_ref().is_none_or(|loaded| loaded.text() != *kept));
        differing.and_then(|text| Contract::parse(operator, text).ok()).map(Arc::new).or(loaded)
    }

    pub fn filing_mut(&mut self, id: &str) -> &mut Filing {
        let filing = self.stored.filings.or_default(id.to_owned());
        id.clone_into(&mut filing.finding);
        filing
    }

    pub fn review(&mut self, review: &ReviewFinding) -> Result<(), Error> {
        let id = self.finding(&review.id)?.id;
        let filing = self.filing_mut(&id);
        if let Some(documentation) = review.documentation {
            filing.template = if documentation { Template::Documentation } else { Template::Bug };
        }
        filing.approved = review.approved.unwrap_or(filing.approved);
        if review.approved == Some(true) && matches!(filing.state, FilingState::Refused { .. }) {
            filing.state = FilingState::Unfiled;
        }
        Ok(())
    }

    pub fn ingest(&mut self, causes: Vec<Cause>) -> Vec<Finding> {
        let ledger = self.ledger_mut();
        let record = |cause: Cause| ledger.record_log(cause.hit, cause.count, None, unix_now());
        let ids: std::collections::BTreeSet<_> = causes.into_iter().map(record).collect();
        self.ledger().findings().into_iter().filter(|finding| ids.contains(&finding.id)).collect()
    }
}
