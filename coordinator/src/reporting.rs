//! Writing a draft for every confirmed finding, and filing it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use npufuzz_contract::Contract;
use npufuzz_model::Finding;
use npufuzz_proto::FileFindings;
use npufuzz_report::{
    Draft, Filer, Filing, FilingConfig, FilingState, Journal, Report, Round, Step, Subject,
    Template, is_confirmed,
};

use crate::{Coordinator, Error, unix_now};

const DRAFT_EVERY: Duration = Duration::from_secs(10);
/// After a failure that the tracker gave no time for, automatic filing waits this many rounds.
const ROUNDS_AFTER_FAILURE: u32 = 6;

pub(crate) struct Desk {
    drafts: PathBuf,
    /// By id, what each draft on disk was written from.
    written: Mutex<HashMap<String, String>>,
    /// One round at a time, so that two cannot both find a finding unfiled.
    filer: Option<Mutex<Filer>>,
}

impl Desk {
    pub fn new(state: &Path, filing: Option<FilingConfig>) -> Result<Self, Error> {
        let filer = filing
            .map(Filer::new)
            .transpose()
            .map_err(|error| Error::refused(format!("[filing]: {error}")))?;
        Ok(Self {
            drafts: state.join("drafts"),
            written: Mutex::default(),
            filer: filer.map(Mutex::new),
        })
    }
}

impl Coordinator {
    pub(crate) fn draft(&self, id: &str) -> Result<Draft, Error> {
        let finding = self.finding(id)?;
        let findings = self.ledger().findings();
        self.draft_among(&finding, &findings)
    }

    pub(crate) fn file(&self, request: &FileFindings) -> Result<Vec<Report>, Error> {
        let unconfigured = || {
            Error::refused("filing is off; give the coordinator a --config with a [filing] table")
        };
        let filer = self.desk().filer.as_ref().ok_or_else(unconfigured)?;
        let mut filer = filer.lock().unwrap_or_else(PoisonError::into_inner);
        let only = request
            .ids
            .iter()
            .map(|id| Ok(self.finding(id)?.finding.id))
            .collect::<Result<Vec<_>, Error>>()?;
        let findings = self.ledger().findings();
        let round = Round {
            findings: &findings,
            only: &only,
            contract: &|operator| self.contract_of_findings(operator),
            dry_run: request.dry_run,
            simulated: request.simulated,
            clock: &unix_now,
        };
        filer.file(&round, &mut self.clone()).map_err(Error::refused)
    }

    pub(crate) async fn keep_reporting(self) -> Result<(), Error> {
        let automatic = self.config().filing.as_ref().filter(|filing| filing.automatic);
        let every =
            automatic.map_or(DRAFT_EVERY, |filing| filing.every.max(Duration::from_millis(100)));
        let mut logged = Vec::new();
        loop {
            tokio::time::sleep(every).await;
            self.blocking(Self::write_drafts).await?;
            if automatic.is_none() {
                continue;
            }
            let reports =
                self.blocking(|coordinator| coordinator.file(&FileFindings::default())).await?;
            let news =
                reports.iter().filter(|report| !matches!(report.step, Step::AlreadyFiled(_)));
            for report in news.filter(|report| !logged.contains(*report)) {
                tracing::info!("{}: {}", report.finding, report.step);
            }
            if reports.iter().any(|report| matches!(report.step, Step::Failed(_))) {
                tokio::time::sleep(every * (ROUNDS_AFTER_FAILURE - 1)).await;
            }
            logged = reports;
        }
    }

    /// A draft that cannot be written costs only itself: the finding is in the store.
    pub(crate) fn write_drafts(&self) -> Result<(), Error> {
        let findings = self.ledger().findings();
        let mut written = self.desk().written.lock().unwrap_or_else(PoisonError::into_inner);
        for finding in findings.iter().filter(|finding| is_confirmed(finding)) {
            let Finding { id, status, region, case, control, variants, evidence, .. } = finding;
            let contract = |operator: &str| self.contract_of_findings(operator);
            let subject = Subject { finding, findings: &findings, contract: &contract };
            // The draft of a group's oldest finding stands for the others.
            let age = |finding: &Finding| (finding.first_seen, finding.id.clone());
            if subject.group().any(|other| age(other) < age(finding)) {
                continue;
            }
            let (template, group) = (self.template(id), subject.group().count());
            let seen =
                (group, evidence.len(), finding.simulated, finding.clean_hardware().is_some());
            let source =
                format!("{:?}", (status, region, case, control, variants.len(), seen, template));
            if written.get(id) == Some(&source) {
                continue;
            }
            let write =
                |draft: Draft| draft.write_to(&self.desk().drafts.join(id)).map_err(Error::refused);
            written.insert(id.clone(), source);
            if let Err(error) = self.draft_among(finding, &findings).and_then(write) {
                tracing::warn!("no draft for {id}: {error}");
            }
        }
        Ok(())
    }

    fn draft_among(&self, finding: &Finding, findings: &[Finding]) -> Result<Draft, Error> {
        let contract = |operator: &str| self.contract_of_findings(operator);
        Draft::new(&Subject { finding, findings, contract: &contract }, self.template(&finding.id))
            .map_err(Error::refused)
    }

    /// The contract under which the operator's last hit was found.
    pub(crate) fn contract_of_findings(&self, operator: &str) -> Option<Arc<Contract>> {
        let (loaded, kept) =
            (self.corpus().contract(operator).ok(), self.farm().kept_contract(operator));
        let differing = kept.filter(|kept| loaded.as_ref().is_none_or(|it| it.text() != kept));
        differing.and_then(|text| Contract::parse(operator, &text).ok()).map(Arc::new).or(loaded)
    }

    fn template(&self, id: &str) -> Template {
        self.farm().stored().filings.get(id).map(|filing| filing.template).unwrap_or_default()
    }
}

impl Journal for Coordinator {
    fn filings(&self) -> Result<Vec<Filing>, String> {
        Ok(self.farm().stored().filings.values().cloned().collect())
    }

    fn save(&mut self, finding: &str, state: &FilingState) -> Result<(), String> {
        self.farm().filing_mut(finding).state = state.clone();
        self.commit().map(drop).map_err(|error| error.to_string())
    }
}
