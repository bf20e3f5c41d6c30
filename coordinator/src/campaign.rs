//! A campaign: what it may fuzz, its budgets, and how far it has come.

use std::collections::BTreeMap;
use std::time::Duration;

use globset::Glob;
use npufuzz_corpus::Corpus;
use npufuzz_model::{Counts, Soc};
use npufuzz_proto::steer_campaign::Action;
use npufuzz_proto::{Scope, random_id};
use serde::{Deserialize, Serialize};

use crate::{Error, unix_now};

const MAX_PATTERNS: usize = 4096;
const MAX_PATTERN_BYTES: usize = 256;

npufuzz_model::named_enum! {
    pub enum CampaignState as "campaign state" {
        Running = "running",
        Paused = "paused",
        /// A limit is reached; the campaign waits for its last jobs and for triage.
        Triaging = "triaging",
        Finished = "finished",
        Stopped = "stopped",
        /// None of its operators could run.
        Failed = "failed",
    }
}

impl CampaignState {
    pub fn is_over(self) -> bool {
        matches!(self, Self::Finished | Self::Stopped | Self::Failed)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Campaign {
    pub state: CampaignState,
    pub max_cases: Option<u64>,
    pub max_duration: Option<Duration>,
    pub triage_time: Duration,
    pub seed: u64,
    pub from_scratch: bool,
    pub soc: Option<Soc>,
    pub priority: i32,
    /// Seconds since the Unix epoch.
    pub started: u64,
    pub last_progress: u64,
    /// Time spent running, and then triaging; neither runs while the coordinator is down.
    pub fuzzed_for: Duration,
    pub triaged_for: Duration,
    pub counts: Counts,
    /// Cases in open leases.
    pub leased_cases: u64,
    /// Tile lengths that were known at the start, which a campaign from scratch must not use.
    pub hidden_tiles: Vec<u64>,
}

/// A campaign's operators, stored apart from it since the list is long and never changes.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Selection {
    pub patterns: Vec<String>,
    /// With whether the user named each, rather than matched it.
    pub operators: BTreeMap<String, bool>,
}

impl Campaign {
    pub fn new(scope: &Scope, known_tiles: Vec<u64>) -> Result<Self, Error> {
        Ok(Self {
            state: CampaignState::Running,
            max_cases: scope.cases,
            max_duration: scope.duration_millis.map(Duration::from_millis),
            triage_time: Duration::from_millis(scope.triage_millis),
            // Short enough to type again.
            seed: scope.seed.unwrap_or_else(|| random_id() % 1_000_000_000),
            from_scratch: scope.from_scratch,
            soc: scope.soc.as_deref().map(str::parse).transpose().map_err(Error::refused)?,
            priority: scope.priority,
            started: unix_now(),
            last_progress: unix_now(),
            fuzzed_for: Duration::ZERO,
            triaged_for: Duration::ZERO,
            counts: Counts::default(),
            leased_cases: 0,
            hidden_tiles: if scope.from_scratch { known_tiles } else { Vec::new() },
        })
    }

    pub fn steer(&mut self, action: Action) -> Result<(), String> {
        use CampaignState::{Paused, Running, Stopped, Triaging};
        self.state = match (action, self.state) {
            (Action::Pause, Running | Paused) => Paused,
            (Action::Resume, Running | Paused) => Running,
            (Action::Stop, Running | Paused | Triaging | Stopped) => Stopped,
            (Action::Unspecified, _) => return Err("can only pause, resume or stop".into()),
            (_, state) => return Err(format!("is already {state}")),
        };
        self.last_progress = unix_now();
        Ok(())
    }

    pub fn takes(&self, soc: Soc) -> bool {
        self.state == CampaignState::Running
            && self.soc.is_none_or(|wanted| wanted == soc)
            && self.cases_to_lease() > 0
            && !self.time_left().is_zero()
    }

    pub fn cases_to_lease(&self) -> u64 {
        self.max_cases.unwrap_or(u64::MAX).saturating_sub(self.counts.cases + self.leased_cases)
    }

    pub fn time_left(&self) -> Duration {
        self.max_duration.unwrap_or(Duration::MAX).saturating_sub(self.fuzzed_for)
    }

    pub fn reached_a_limit(&self) -> bool {
        self.max_cases.is_some_and(|most| self.counts.cases >= most) || self.time_left().is_zero()
    }
}

impl Selection {
    pub fn of(operators: BTreeMap<String, bool>) -> Self {
        Self { patterns: operators.keys().cloned().collect(), operators }
    }

    pub fn resolve(patterns: &[String], corpus: &Corpus) -> Result<Self, Error> {
        if patterns.len() > MAX_PATTERNS || patterns.iter().any(|p| p.len() > MAX_PATTERN_BYTES) {
            return Err(Error::Refused(format!(
                "give at most {MAX_PATTERNS} operators or patterns, of {MAX_PATTERN_BYTES} bytes each"
            )));
        }
        let given = patterns.iter().map(|pattern| pattern.trim().to_owned());
        let mut patterns: Vec<_> = given.filter(|pattern| !pattern.is_empty()).collect();
        if patterns.is_empty() {
            patterns.push("*".into());
        }
        let mut operators = BTreeMap::new();
        for pattern in &patterns {
            if pattern.contains(['*', '?']) {
                for name in matching(pattern, corpus)? {
                    operators.entry(name).or_insert(false);
                }
            } else {
                let contract = corpus.contract(pattern).map_err(Error::refused)?;
                operators.insert(contract.operator().to_owned(), true);
            }
        }
        Ok(Self { patterns, operators })
    }
}

fn matching(pattern: &str, corpus: &Corpus) -> Result<Vec<String>, Error> {
    let glob = Glob::new(pattern).map_err(Error::refused)?.compile_matcher();
    let names: Vec<_> = corpus.names().filter(|name| glob.is_match(name)).map(Into::into).collect();
    if names.is_empty() {
        return Err(Error::Refused(format!(
            "no operator matches `{pattern}`; `npufuzz operators` lists them"
        )));
    }
    Ok(names)
}
