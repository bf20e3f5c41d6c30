//! Writing a draft for every confirmed finding, and filing it.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use npufuzz_contract::Contract;
use npufuzz_model::{Assessed, Finding, ReproducerState};
use npufuzz_proto::FileFindings;
use npufuzz_report::{
    Draft, Filer, Filing, FilingConfig, FilingState, Journal, Report, Round, Step, Template,
    is_confirmed,
};

use crate::{Coordinator, Error, unix_now};

const DRAFT_EVERY: Duration = Duration::from_secs(10);
/// After a failure that the tracker gave no time for, filing waits this many rounds.
const ROUNDS_AFTER_FAILURE: u32 = 6;

pub(crate) struct Desk {
    drafts: PathBuf,
    /// By folder name, a hash of what the draft was last written from, and whether that succeeded.
    attempts: Mutex<HashMap<String, (u64, bool)>>,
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
            attempts: Mutex::default(),
            filer: filer.map(Mutex::new),
        })
    }
}

impl Coordinator {
    /// For a state whose drafts nobody will read: agents then compile nothing.
    pub fn check_no_reproducers(&self) {
        self.farm().check_no_reproducers();
    }

    pub(crate) fn draft(&self, id: &str) -> Result<Draft, Error> {
        let mut finding = [self.finding(id)?];
        self.farm().mark_pending_checks(&mut finding);
        self.draft_among(&finding[0], &self.ledger().assessed())
    }

    pub(crate) fn file(&self, request: &FileFindings) -> Result<Vec<Report>, Error> {
        let only = request.ids.iter().map(|id| Ok(self.finding(id)?.finding.id));
        self.with_filer(request, |filer, round| {
            let only = only.collect::<Result<Vec<_>, Error>>()?;
            let (round, findings) = (Round { only: &only, ..round }, self.findings_to_report());
            filer.file_assessed(&findings, &round, &mut self.clone()).map_err(Error::refused)
        })
    }

    fn check_unanswered(&self) -> Result<Vec<Report>, Error> {
        self.with_filer(&FileFindings::default(), |filer, round| {
            filer.check_unanswered(&round, &mut self.clone()).map_err(Error::refused)
        })
    }

    fn with_filer(
        &self,
        request: &FileFindings,
        act: impl FnOnce(&mut Filer, Round<'_>) -> Result<Vec<Report>, Error>,
    ) -> Result<Vec<Report>, Error> {
        let unconfigured = || {
            Error::refused("filing is off; give the coordinator a --config with a [filing] table")
        };
        let filer = self.desk().filer.as_ref().ok_or_else(unconfigured)?;
        let round = Round {
            findings: &[],
            only: &[],
            contract: &|operator| self.contract_of_findings(operator),
            dry_run: request.dry_run,
            simulated: request.simulated,
            clock: &unix_now,
        };
        act(&mut filer.lock().unwrap_or_else(PoisonError::into_inner), round)
    }

    pub(crate) async fn keep_reporting(self) -> Result<(), Error> {
        let filing = self.config().filing.as_ref();
        let every = filing.map_or(DRAFT_EVERY, |it| it.every.max(Duration::from_millis(100)));
        let mut logged = Vec::new();
        loop {
            tokio::time::sleep(every).await;
            self.blocking(Self::write_drafts).await?;
            let reports = match filing.map(|filing| filing.automatic) {
                Some(true) => self.blocking(|it| it.file(&FileFindings::default())).await?,
                Some(false) => self.blocking(Self::check_unanswered).await?,
                None => continue,
            };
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

    /// A draft that cannot be written costs only itself, and is tried again in the next round.
    pub(crate) fn write_drafts(&self) -> Result<(), Error> {
        let (findings, desk) = (self.findings_to_report(), self.desk());
        let mut attempts = desk.attempts.lock().unwrap_or_else(PoisonError::into_inner);
        let contract = |operator: &str| self.contract_of_findings(operator);
        for finding in &findings {
            // A folder that exists stays true to its finding, whatever has become of that.
            let names = [&finding.id].into_iter().chain(&finding.merged);
            let mut names = Vec::from_iter(names.filter(|id| desk.drafts.join(id).is_dir()));
            if names.is_empty() && !is_confirmed(finding) {
                continue;
            }
            let group = Draft::group(finding, &findings, &contract);
            if is_confirmed(finding) && stands_for(finding, &group) && !names.contains(&&finding.id)
            {
                names.push(&finding.id);
            }
            let source = source_hash(finding, &group, self.template(&finding.id));
            names.retain(|name| attempts.get(*name) != Some(&(source, true)));
            for name in names {
                let write =
                    |draft: Draft| draft.write_to(&desk.drafts.join(name)).map_err(Error::refused);
                let written = self.draft_among(finding, &findings).and_then(write);
                let before = attempts.insert(name.clone(), (source, written.is_ok()));
                if let (Err(error), false) = (written, before == Some((source, false))) {
                    tracing::warn!("no draft for {name} yet: {error}");
                }
            }
        }
        Ok(())
    }

    fn findings_to_report(&self) -> Vec<Assessed> {
        let mut findings = self.ledger().assessed();
        self.farm().mark_pending_checks(&mut findings);
        findings
    }

    fn draft_among(&self, finding: &Assessed, findings: &[Assessed]) -> Result<Draft, Error> {
        let contract = |operator: &str| self.contract_of_findings(operator);
        Draft::of(finding, findings, &contract, self.template(&finding.id)).map_err(Error::refused)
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

/// The oldest finding of a group has the draft for all. One whose reproducer fails is in no table.
fn stands_for(finding: &Assessed, group: &[&Assessed]) -> bool {
    let is_older = |it: &&Assessed| (it.first_seen, &it.id) < (finding.first_seen, &finding.id);
    finding.assessment.reproducer == Some(ReproducerState::Fails) || !group.iter().any(is_older)
}

/// Of all that a draft says, but for counts that grow with every hit.
fn source_hash(finding: &Assessed, group: &[&Assessed], template: Template) -> u64 {
    let Finding { status, region, hit, control, variants, known_issue, simulated, .. } = &**finding;
    let builds =
        finding.evidence.iter().map(|it| (&it.build.id, it.reliability, it.clean, &it.log));
    let (builds, group) =
        (Vec::from_iter(builds), Vec::from_iter(group.iter().map(|it| (&it.id, &it.case))));
    let own = (status, region, hit, control, variants, known_issue, simulated);
    let mut hasher = DefaultHasher::new();
    npufuzz_proto::to_json(&(own, &finding.assessment, builds, group, template)).hash(&mut hasher);
    hasher.finish()
}

impl Journal for Coordinator {
    fn filings(&self) -> Result<Vec<Filing>, String> {
        Ok(self.farm().stored().filings.values().cloned().collect())
    }

    fn save(&mut self, finding: &str, state: &FilingState) -> Result<(), String> {
        self.farm().filing_mut(finding).state = state.clone();
        self.commit().map(drop).map_err(|error| error.to_string())
    }

    fn was_given_contents(&self, operator: &str) -> bool {
        self.farm().was_given_contents(operator)
    }
}
