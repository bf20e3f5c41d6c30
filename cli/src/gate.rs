//! The merge gate: whether a run found something that the base build does not have.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use npufuzz_agent::lab::{Device, Lab, LabSettings, Notebook};
use npufuzz_agent::triage;
use npufuzz_coordinator::{CampaignState, CampaignView, Config, Coordinator};
use npufuzz_corpus::Corpus;
use npufuzz_model::{Finding, Reliability, Stage, Status, TriageWork};
use npufuzz_proto::request::Body;
use npufuzz_proto::{Backup, ListFindings};
use npufuzz_sandbox::Sandbox;

use crate::store::Store;
use crate::summary::Summary;
use crate::target::OpenTarget;

/// As the vendor's reproducers do.
const FOUND: u8 = 42;
const RUNS_ON_THE_BASE: u32 = 20;
const TIME_ON_THE_BASE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[command(next_help_heading = "Merge gate")]
pub struct GateArgs {
    /// Exit 42 for a finding that the base build lacks, and 1 if a named operator was not fuzzed;
    /// --state then holds the base build's findings, and is left as it is
    #[arg(long)]
    fail_on_new: bool,
    /// Try each new finding on this installation, without custom packages, before failing for it
    #[arg(long, value_name = "DIR", requires = "fail_on_new")]
    base: Option<PathBuf>,
    /// Exit 1 unless this custom package serves the operators
    #[arg(long, value_name = "NAME", requires_all = ["fail_on_new", "operators"])]
    vendor: Option<String>,
    /// Keep the saved and the new findings in this new folder, to draft reports from
    #[arg(long, value_name = "DIR", requires = "fail_on_new")]
    result_state: Option<PathBuf>,
}

pub struct Gate<'a> {
    args: &'a GateArgs,
    /// Where the run keeps its findings.
    pub state: PathBuf,
    saved: Vec<Finding>,
}

impl GateArgs {
    /// Copies the base's state: a change that is not merged must not mark anything fixed there,
    /// nor pass the gate the second time.
    pub fn open(&self, base: Option<&Path>, temporary: &Path) -> anyhow::Result<Option<Gate<'_>>> {
        if !self.fail_on_new {
            return Ok(None);
        }
        let state = self.result_state.clone().unwrap_or_else(|| temporary.join("gate"));
        let (mut saved, backup) = (Vec::new(), temporary.join("base.jsonl"));
        if let Some(base) = base.filter(|base| has_entries(base)) {
            let base = Coordinator::open_existing(base, Corpus::load(&[])?, Config::default())?;
            let mut base = Store::Local(base);
            saved = base.ask(Body::ListFindings(ListFindings {}))?;
            std::fs::write(&backup, base.ask_raw(Body::Backup(Backup {}))?)?;
            Coordinator::restore(&backup, &state)?;
        } else if let Some(base) = base {
            tracing::warn!("{} holds no findings of a base build", base.display());
        }
        Ok(Some(Gate { args: self, state, saved }))
    }
}

fn has_entries(folder: &Path) -> bool {
    folder.read_dir().is_ok_and(|mut entries| entries.next().is_some())
}

impl Gate<'_> {
    pub fn decide(
        &self,
        summary: &Summary,
        target: &OpenTarget,
        corpus: &Corpus,
    ) -> anyhow::Result<ExitCode> {
        let device = *target.devices.first().context("the installation has no device")?;
        let mut sandbox = Sandbox::start(&target.target, device)?;
        check_coverage(&summary.campaign)?;
        self.check_vendor(&summary.campaign, &mut sandbox, corpus)?;
        let build = sandbox.build().id.clone();
        drop(sandbox);

        let mut new = new_findings(&self.saved, &summary.findings, &build);
        if let Some(home) = self.args.base.as_ref().filter(|_| !new.is_empty()) {
            let mut base = target.target.clone().with_env("ASCEND_CUSTOM_OPP_PATH", "");
            base.cann_home.clone_from(home);
            let mut sandbox = Sandbox::start(&base, device).context("cannot open --base")?;
            let mut absent = Vec::new();
            for finding in new {
                if !shows(&mut sandbox, &LabSettings::from(&base), corpus, finding)? {
                    absent.push(finding);
                }
            }
            new = absent;
        }
        for Finding { id, operator, kind, status, .. } in &new {
            eprintln!("not in the base build: {id}, {kind} in {operator} ({status})");
        }
        Ok(if new.is_empty() { ExitCode::SUCCESS } else { FOUND.into() })
    }

    fn check_vendor(
        &self,
        campaign: &CampaignView,
        sandbox: &mut Sandbox,
        corpus: &Corpus,
    ) -> anyhow::Result<()> {
        let Some(expected) = &self.args.vendor else { return Ok(()) };
        for row in &campaign.operators {
            let served_by = sandbox.operator(&corpus.contract(&row.operator)?.signature)?;
            if served_by.vendor.as_ref() != Some(expected) {
                bail!(
                    "{} was served by {}, and not by the package `{expected}`; check ASCEND_CUSTOM_OPP_PATH",
                    row.operator,
                    served_by.library
                );
            }
        }
        Ok(())
    }
}

/// A gate that tested nothing must not pass.
fn check_coverage(campaign: &CampaignView) -> anyhow::Result<()> {
    if let Some(left_out) = campaign.left_out.iter().find(|left_out| left_out.named) {
        bail!("{} was left out: {}", left_out.operator, left_out.reason);
    }
    let mut named =
        campaign.operators.iter().filter(|row| campaign.patterns.contains(&row.operator));
    if let Some(row) = named.find(|row| row.counts.cases == 0) {
        bail!("{} got no cases; raise --cases or --duration", row.operator);
    }
    if campaign.state == CampaignState::Stopped {
        bail!("the run was stopped before its end");
    }
    Ok(())
}

/// What `build` shows, unless it may be innocent or the saved findings have it open.
fn new_findings<'a>(saved: &[Finding], now: &'a [Finding], build: &str) -> Vec<&'a Finding> {
    let shown_on = |finding: &Finding| {
        finding.evidence.iter().any(|evidence| evidence.build.id == build && evidence.shown())
    };
    // Whatever more is found on the very build that was saved, the base has it.
    if saved.iter().flat_map(|finding| &finding.evidence).any(|seen| seen.build.id == build) {
        return Vec::new();
    }
    let was_open = |finding: &Finding| {
        let same = |old: &&Finding| old.id == finding.id || finding.merged.contains(&old.id);
        saved.iter().filter(same).any(|old| old.status != Status::Fixed)
    };
    let counts = |finding: &Finding| !matches!(finding.status, Status::Suspect | Status::Dismissed);
    now.iter()
        .filter(|finding| shown_on(finding) && counts(finding) && !was_open(finding))
        .collect()
}

fn shows(
    sandbox: &mut Sandbox,
    settings: &LabSettings,
    corpus: &Corpus,
    finding: &Finding,
) -> anyhow::Result<bool> {
    let contract = corpus.contract(&finding.operator)?;
    let (Some(hit), Ok(_)) = (&finding.hit, sandbox.served_by(&contract.signature)?) else {
        return Ok(false);
    };
    let work = TriageWork {
        finding: finding.id.clone(),
        stage: Stage::Replay,
        hit: hit.clone(),
        reliability: Reliability::default(),
        related: Vec::new(),
        known_regions: Vec::new(),
        runs: RUNS_ON_THE_BASE,
    };
    let mut notebook = Notebook::default();
    let mut lab = Lab::new(sandbox, contract, settings, &mut notebook);
    Ok(triage::run(&mut lab, &work, Instant::now() + TIME_ON_THE_BASE)?.hit.is_some())
}
