//! What a campaign did and found, as tables or as JSON.

mod operators;

use std::io::{self, Write};

use anyhow::bail;
use indicatif::HumanCount;
use npufuzz_coordinator::listing::{Since, counted};
use npufuzz_coordinator::{CampaignReport, CampaignState, CampaignView, LeftOut, TriageLeft};
use npufuzz_model::Assessed;
use npufuzz_proto::request::Body;
use npufuzz_proto::{ListFindings, ShowCampaign};
use serde::Serialize;

use crate::finding_table::{self, Titled};
use crate::gate::Verdict;
use crate::store::Store;

pub struct Summary {
    pub campaign: CampaignView,
    pub findings: Vec<Assessed>,
    pub triage_left: TriageLeft,
    /// Findings from this time on are listed again, apart from older ones.
    pub since: Since,
    pub gate: Option<Verdict>,
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    campaign: &'a CampaignView,
    untested: Vec<&'a str>,
    few_cases: Vec<&'a str>,
    triage_left: TriageLeft,
    #[serde(skip_serializing_if = "Option::is_none")]
    gate: Option<&'a Verdict>,
    findings: Vec<Titled<'a>>,
}

impl Summary {
    pub fn of(store: &mut Store, id: u64) -> anyhow::Result<Self> {
        let CampaignReport { campaign, triage_left, .. } =
            store.ask(Body::ShowCampaign(ShowCampaign { id }))?;
        let findings = store.ask(Body::ListFindings(ListFindings {}))?;
        Ok(Self { since: Since(campaign.started), campaign, findings, triage_left, gate: None })
    }

    /// A campaign that could run nothing is an error, and not an empty success.
    pub fn check(&self) -> anyhow::Result<()> {
        if self.campaign.state == CampaignState::Failed {
            bail!(
                "no operator could be fuzzed; `npufuzz doctor` checks the installation\n{}",
                operators::reasons(&self.campaign.left_out).join("\n")
            );
        }
        Ok(())
    }

    pub fn print(&self, json: bool) -> anyhow::Result<()> {
        let mut out = io::stdout().lock();
        if json {
            return Ok(writeln!(out, "{}", serde_json::to_string(&self.json())?)?);
        }
        self.write_operators(&mut out)?;
        writeln!(out)?;
        finding_table::write(&mut out, &self.findings)?;
        self.write_news(&mut out)?;
        writeln!(out)?;
        self.write_gaps(&mut out)?;
        writeln!(out, "{}", self.triage_left)?;
        let CampaignView { counts, operators, seconds, seed, .. } = &self.campaign;
        let cases = counted(HumanCount(counts.cases), "case");
        let operators = counted(operators.len() - self.untested().len(), "operator");
        writeln!(out, "{cases} of {operators} in {seconds:.1} s, with seed {seed}.")?;
        Ok(self.gate.iter().try_for_each(|verdict| writeln!(out, "{verdict}"))?)
    }

    fn json(&self) -> Json<'_> {
        for LeftOut { operator, reason, .. } in self.campaign.left_out.iter().filter(|it| it.named)
        {
            tracing::warn!("{operator} was left out: {reason}");
        }
        let untested = self.untested();
        if !untested.is_empty() {
            tracing::warn!("{} got no case; see `untested`", counted(untested.len(), "operator"));
        }
        Json {
            campaign: &self.campaign,
            untested,
            few_cases: self.with_few_cases().iter().map(|row| row.operator.as_str()).collect(),
            triage_left: self.triage_left,
            gate: self.gate.as_ref(),
            findings: finding_table::titled(&self.findings),
        }
    }

    fn write_news(&self, out: &mut impl Write) -> io::Result<()> {
        let news = self.findings.iter().filter(|finding| self.since.admits(finding));
        match Vec::from_iter(news.cloned()) {
            news if news.len() == self.findings.len() => Ok(()),
            news if news.is_empty() => writeln!(out, "None is new since {}.", self.since),
            news => {
                writeln!(out, "\nNew since {}:", self.since)?;
                finding_table::write(out, &news)
            }
        }
    }
}
