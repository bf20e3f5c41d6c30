//! The merge gate: whether a run found something that the base build does not have.

mod state;
mod verdict;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use npufuzz_agent::lab::{Device, Lab, LabSettings, Notebook};
use npufuzz_agent::triage;
use npufuzz_coordinator::{CampaignState, CampaignView, Coordinator};
use npufuzz_corpus::Corpus;
use npufuzz_model::{Assessed, Finding, Reliability, Stage, TriageWork};
use npufuzz_sandbox::Sandbox;

use self::verdict::Judged;
pub use self::verdict::{Outcome, Standing, Verdict};
use crate::summary::Summary;
use crate::target::OpenTarget;

/// As the vendor's reproducers do.
pub const FOUND: u8 = 42;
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
    /// Keep the saved and the new findings in this folder, to draft reports from; an earlier
    /// gate's result there is replaced
    #[arg(long, value_name = "DIR", requires = "fail_on_new")]
    result_state: Option<PathBuf>,
}

pub struct Gate<'a> {
    args: &'a GateArgs,
    /// Where the run keeps its findings.
    pub state: PathBuf,
    saved: Vec<Assessed>,
    _claim: File,
}

impl GateArgs {
    pub fn keeps_result(&self) -> bool {
        self.result_state.is_some()
    }

    /// Copies the base's state: a change that is not merged must not mark anything fixed there,
    /// nor pass the gate the second time.
    pub fn open(&self, base: Option<&Path>, temporary: &Path) -> anyhow::Result<Option<Gate<'_>>> {
        if !self.fail_on_new {
            base.map(state::release_result).transpose()?;
            return Ok(None);
        }
        let read = base.map(state::read_base).transpose()?;
        let state = self.result_state.clone().unwrap_or_else(|| temporary.join("gate"));
        let claim = state::claim_result(&state, base)?;
        let (saved, backup) = read.unzip();
        if let Some((base, backup)) = base.zip(backup) {
            let file = temporary.join("base.jsonl");
            fs::write(&file, backup)?;
            Coordinator::restore(&file, &state)?;
            state::copy_contents(base, &state).context("cannot copy the contents of --state")?;
        }
        Ok(Some(Gate { args: self, state, saved: saved.unwrap_or_default(), _claim: claim }))
    }
}

impl Gate<'_> {
    /// Puts its verdict into the summary, also where it gives an error. `run` is how the run ended.
    pub fn decide(
        &self,
        summary: &mut Summary,
        run: anyhow::Result<()>,
        target: &OpenTarget,
        corpus: &Corpus,
    ) -> anyhow::Result<()> {
        let mut judged = Vec::new();
        let decided = run.and_then(|()| self.judge(summary, target, corpus, &mut judged));
        summary.gate = Some(Verdict::new(judged, decided.as_ref().err()));
        decided
    }

    fn judge(
        &self,
        Summary { campaign, findings, .. }: &Summary,
        target: &OpenTarget,
        corpus: &Corpus,
        judged: &mut Vec<Judged>,
    ) -> anyhow::Result<()> {
        let device = *target.devices.first().context("the installation has no device")?;
        let mut sandbox = Sandbox::start(&target.target, device)?;
        *judged = verdict::compare(&self.saved, findings, &sandbox.build().id);
        check_coverage(campaign)?;
        self.check_vendor(campaign, &mut sandbox, corpus)?;
        drop(sandbox);

        let mut new = Vec::from_iter(judged.iter_mut().zip(findings));
        new.retain(|(judged, _)| judged.verdict == Standing::New);
        if let Some(home) = self.args.base.as_ref().filter(|_| !new.is_empty()) {
            let mut base = target.target.clone().with_env("ASCEND_CUSTOM_OPP_PATH", "");
            base.cann_home.clone_from(home);
            let mut sandbox = Sandbox::start(&base, device).context("cannot open --base")?;
            for (judged, finding) in &mut new {
                if shows(&mut sandbox, &LabSettings::from(&base), corpus, finding)? {
                    judged.verdict = Standing::InBase;
                }
            }
        }
        for (_, finding) in new.iter().filter(|(judged, _)| judged.verdict == Standing::New) {
            let Finding { id, operator, kind, status, .. } = &finding.finding;
            eprintln!("not in the base build: {id}, {kind} in {operator} ({status})");
        }
        Ok(())
    }

    fn check_vendor(
        &self,
        campaign: &CampaignView,
        sandbox: &mut Sandbox,
        corpus: &Corpus,
    ) -> anyhow::Result<()> {
        let Some(expected) = &self.args.vendor else { return Ok(()) };
        for row in campaign.operators.iter().filter(|row| row.counts.cases > 0) {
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
    if campaign.counts.cases == 0 {
        bail!("no operator got a case; raise --cases or --duration");
    }
    if campaign.state == CampaignState::Stopped {
        bail!("the run was stopped before its end");
    }
    Ok(())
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
