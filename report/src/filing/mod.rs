//! Filing each finding exactly once.

mod config;
mod policy;
mod privacy;
mod record;

use std::collections::BTreeMap;
use std::sync::Arc;

use npufuzz_contract::Contract;
use npufuzz_model::{Assessed, Finding, Status};

use crate::tracker::{Listed, Tracker};
use crate::{Draft, DraftError, Issue, TrackerError, is_memory_safety};
pub use config::FilingConfig;
pub use record::{Filed, Filing, FilingState, Journal, Report, Step};

const DAY: u64 = 24 * 3600;

#[derive(Debug, thiserror::Error)]
pub enum FilingError {
    #[error("{0}")]
    Config(String),
    #[error("cannot record the filing: {0}")]
    Journal(String),
    #[error(transparent)]
    Tracker(#[from] TrackerError),
    #[error(transparent)]
    Draft(#[from] DraftError),
}

pub struct Filer {
    config: FilingConfig,
    tracker: Tracker,
    /// The end of a wait that the tracker asked for.
    not_before: u64,
}

/// One pass over the findings.
pub struct Round<'a> {
    pub findings: &'a [Finding],
    /// The ids to file; all, if empty.
    pub only: &'a [String],
    pub contract: &'a dyn Fn(&str) -> Option<Arc<Contract>>,
    pub dry_run: bool,
    pub simulated: bool,
    /// Seconds since the Unix epoch.
    pub clock: &'a dyn Fn() -> u64,
}

impl Filer {
    pub fn new(config: FilingConfig) -> Result<Self, FilingError> {
        if let Some(name) = config
            .repository
            .iter()
            .chain([&config.owner])
            .find(|name| !config::is_path_segment(name))
        {
            return Err(FilingError::Config(format!("{name:?} is no owner or repository name")));
        }
        let tracker = Tracker::new(
            config.service,
            config.api.as_deref(),
            &config.owner,
            config.token()?,
            config.timeout,
        );
        Ok(Self { config, tracker, not_before: 0 })
    }

    /// For findings of which nothing has been checked.
    pub fn file(
        &mut self,
        round: &Round<'_>,
        journal: &mut dyn Journal,
    ) -> Result<Vec<Report>, FilingError> {
        let findings = Vec::from_iter(round.findings.iter().cloned().map(Assessed::from));
        self.file_assessed(&findings, round, journal)
    }

    /// `findings` stand in place of the round's. Stops at the first failure that would hit every
    /// finding; the next round takes up from there.
    pub fn file_assessed(
        &mut self,
        findings: &[Assessed],
        round: &Round<'_>,
        journal: &mut dyn Journal,
    ) -> Result<Vec<Report>, FilingError> {
        let chosen =
            findings.iter().filter(|it| round.only.is_empty() || round.only.contains(&it.id));
        let mut pass = Pass::new(self, round, journal)?;
        Ok(pass
            .each(chosen.map(|it| (&it.id, it)), |pass, finding| pass.advance(finding, findings)))
    }

    /// Asks the tracker what became of each issue that got no answer. Nothing is sent.
    pub fn check_unanswered(
        &mut self,
        round: &Round<'_>,
        journal: &mut dyn Journal,
    ) -> Result<Vec<Report>, FilingError> {
        let mut pass = Pass::new(self, round, journal)?;
        let filings = Vec::from_iter(pass.filings.values().cloned());
        let unanswered =
            filings.iter().filter(|it| matches!(it.state, FilingState::Sending { .. }));
        Ok(pass.each(unanswered.map(|it| (&it.finding, it)), |pass, filing| {
            let step = pass.look_for(&filing.finding, filing.state.clone())?;
            Ok(step.unwrap_or_else(|| Step::NotFiled(policy::never_arrived(&filing.finding))))
        }))
    }
}

struct Pass<'a> {
    filer: &'a mut Filer,
    round: &'a Round<'a>,
    journal: &'a mut dyn Journal,
    filings: BTreeMap<String, Filing>,
    is_dry: bool,
}

impl<'a> Pass<'a> {
    fn new(
        filer: &'a mut Filer,
        round: &'a Round<'a>,
        journal: &'a mut dyn Journal,
    ) -> Result<Self, FilingError> {
        let filings = journal.filings().map_err(FilingError::Journal)?;
        let filings = filings.into_iter().map(|filing| (filing.finding.clone(), filing)).collect();
        let is_dry = round.dry_run || filer.config.dry_run;
        Ok(Self { filer, round, journal, filings, is_dry })
    }

    fn each<'i, T>(
        &mut self,
        items: impl Iterator<Item = (&'i String, T)>,
        mut act: impl FnMut(&mut Self, T) -> Result<Step, FilingError>,
    ) -> Vec<Report> {
        let mut reports = Vec::new();
        for (id, item) in items {
            let outcome = act(self, item);
            if let Err(FilingError::Tracker(TrackerError::RateLimited(wait))) = &outcome {
                self.filer.not_before = (self.round.clock)() + wait.as_secs().max(1);
            }
            let goes_on = matches!(
                outcome,
                Ok(_) | Err(FilingError::Draft(_) | FilingError::Tracker(TrackerError::Refused(_)))
            );
            let step = outcome.unwrap_or_else(|error| Step::Failed(error.to_string()));
            reports.push(Report { finding: id.clone(), step });
            if !goes_on {
                break;
            }
        }
        reports
    }

    fn advance(&mut self, finding: &Assessed, findings: &[Assessed]) -> Result<Step, FilingError> {
        // A finding that was filed and then merged away has filed this one too.
        let whole = |filings: &BTreeMap<String, Filing>| Filing::of(finding, |id| filings.get(id));
        let Filing { finding: id, state, .. } = whole(&self.filings);
        if let FilingState::Filed(filed) = state {
            return self.report_regression(finding, &id, filed);
        }
        if let Some(step) = self.look_for(&id, state)? {
            return Ok(step);
        }
        let (filing, contract) = (whole(&self.filings), self.round.contract);
        let rules = policy::Rules {
            service: self.filer.config.service,
            allows_simulated: self.round.simulated || self.filer.config.simulated,
        };
        let sent = || {
            let mut group = Draft::group(finding, findings, contract).into_iter();
            group.find(|other| {
                Filing::of(other, |id| self.filings.get(id)).state.sent_at().is_some()
            })
        };
        // The report has a row for each finding of the group.
        let private = || {
            let mut shown = [finding].into_iter().chain(Draft::group(finding, findings, contract));
            shown.find(|it| {
                privacy::may_be_private(it, self.journal.was_given_contents(&it.operator))
            })
        };
        if let Some(reason) = rules.objection(finding, &filing, sent, private) {
            return Ok(Step::NotFiled(reason));
        }
        let day_ago = (self.round.clock)().saturating_sub(DAY);
        let today =
            self.filings.values().filter(|filing| filing.state.sent_at() > Some(day_ago)).count();
        if today >= self.filer.config.daily_cap {
            return Ok(Step::NotFiled(format!(
                "the cap of {} a day is reached",
                self.filer.config.daily_cap
            )));
        }
        let own_repository = || contract(&finding.operator)?.spec.repository.clone();
        let repository = self.filer.config.repository.clone().or_else(own_repository);
        let Some(repository) = repository.filter(|name| config::is_path_segment(name)) else {
            return Ok(Step::NotFiled("its contract names no repository; set `repository`".into()));
        };
        let language = self.filer.config.language;
        let issue = Draft::issue_to_file(finding, findings, contract, filing.template, language)?;
        self.send(finding, filing.approved, repository, issue)
    }

    fn send(
        &mut self,
        finding: &Finding,
        is_approved: bool,
        repository: String,
        mut issue: Issue,
    ) -> Result<Step, FilingError> {
        let (id, marker) = (&finding.id, policy::marker(finding));
        let service = self.filer.config.service;
        let similar = self.tracker()?.search(&repository, &finding.operator)?;
        // After a restore from an older backup, the tracker remembers what the store does not.
        if let Some(own) = similar.iter().find(|listed| listed.body.contains(&marker)) {
            self.save(id, filed(&repository, own, 0))?;
            return Ok(Step::AlreadyFiled(own.url.clone()));
        }
        if let Some(duplicate) =
            similar.iter().find(|listed| !is_approved && policy::is_duplicate(listed, finding))
        {
            self.save(id, FilingState::Held { url: duplicate.url.clone() })?;
            return Ok(Step::NotFiled(policy::held_by(finding, &duplicate.url, service)));
        }
        issue.body += &format!("\n{marker}\n");
        let at = (self.round.clock)();
        self.save(id, FilingState::Sending { repository: repository.clone(), marker, at })?;
        if self.is_dry {
            let audience = if policy::is_private(finding, service) { "private" } else { "public" };
            return Ok(Step::WouldSend(format!(
                "to {repository}: {} (a {audience} issue)",
                issue.title
            )));
        }
        let created = self.filer.tracker.create(&repository, &issue, is_memory_safety(finding));
        match &created {
            Ok(created) => self.save(id, filed(&repository, created, at))?,
            Err(TrackerError::Unanswered(_)) => {}
            Err(TrackerError::Refused(reason)) => {
                self.save(id, FilingState::Refused { reason: reason.clone() })?
            }
            Err(_) => self.save(id, FilingState::Unfiled)?,
        }
        let created = created?;
        if policy::is_private(finding, service) && created.is_private == Some(false) {
            return Ok(Step::Failed(policy::made_public(&created.url)));
        }
        Ok(Step::Filed(created.url))
    }

    /// Looks for an issue that got no answer. `None` if there is none, or it never arrived.
    fn look_for(&mut self, id: &str, state: FilingState) -> Result<Option<Step>, FilingError> {
        let FilingState::Sending { repository, marker, at } = state else { return Ok(None) };
        // Decided before asking, so that the answer is younger than the wait.
        let may_be_under_way = self.may_be_under_way(at);
        // The day allows for clocks that disagree.
        let recent = self.tracker()?.since(&repository, at.saturating_sub(DAY))?;
        if let Some(own) = recent.iter().find(|listed| listed.body.contains(&marker)) {
            self.save(id, filed(&repository, own, at))?;
            return Ok(Some(Step::Filed(own.url.clone())));
        }
        if may_be_under_way {
            return Ok(Some(Step::NotFiled(policy::UNDER_WAY.into())));
        }
        self.save(id, FilingState::Unfiled).map(|()| None)
    }

    fn report_regression(
        &mut self,
        finding: &Finding,
        id: &str,
        mut filed: Filed,
    ) -> Result<Step, FilingError> {
        let Filed { repository, number, url, commenting_at, .. } = filed.clone();
        let regression =
            policy::regression(finding).filter(|_| finding.status == Status::Regressed);
        let Some(evidence) =
            regression.filter(|evidence| !filed.commented.contains(&evidence.build.id))
        else {
            return Ok(Step::AlreadyFiled(url));
        };
        if self.is_dry {
            return Ok(Step::WouldSend(format!("a comment on {url}")));
        }
        let (marker, comment) = policy::comment(finding, evidence, self.filer.config.language);
        let may_be_under_way = commenting_at.is_some_and(|at| self.may_be_under_way(at));
        if commenting_at.is_none() || !self.tracker()?.has_comment(&repository, number, &marker)? {
            if may_be_under_way {
                return Ok(Step::NotFiled(policy::UNDER_WAY.into()));
            }
            let commenting_at = Some((self.round.clock)());
            self.save(id, FilingState::Filed(Filed { commenting_at, ..filed.clone() }))?;
            self.tracker()?.comment(&repository, number, &comment)?;
        }
        filed.commented.push(evidence.build.id.clone());
        self.save(id, FilingState::Filed(Filed { commenting_at: None, ..filed }))?;
        Ok(Step::Commented(url))
    }

    fn may_be_under_way(&self, sent_at: u64) -> bool {
        (self.round.clock)() <= sent_at + 2 * self.filer.config.timeout.as_secs()
    }

    fn tracker(&mut self) -> Result<&mut Tracker, TrackerError> {
        match self.filer.not_before.saturating_sub((self.round.clock)()) {
            0 => Ok(&mut self.filer.tracker),
            wait => Err(TrackerError::RateLimited(std::time::Duration::from_secs(wait))),
        }
    }

    /// A dry run keeps its changes to itself, so that it still applies the cap and the groups.
    fn save(&mut self, id: &str, state: FilingState) -> Result<(), FilingError> {
        if !self.is_dry {
            self.journal.save(id, &state).map_err(FilingError::Journal)?;
        }
        let unfiled = || Filing { finding: id.to_owned(), ..Filing::default() };
        self.filings.entry(id.to_owned()).or_insert_with(unfiled).state = state;
        Ok(())
    }
}

fn filed(repository: &str, issue: &Listed, at: u64) -> FilingState {
    let (repository, number, url) = (repository.to_owned(), issue.number, issue.url.clone());
    FilingState::Filed(Filed { repository, number, url, at, ..Filed::default() })
}
