//! Following a campaign to its end, with a live line where standard error is a terminal.

use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use npufuzz_coordinator::{CampaignState, CampaignView};
use npufuzz_model::{Finding, Status};
use npufuzz_proto::request::Body;
use npufuzz_proto::{ListCampaigns, ListFindings};

use crate::store::Store;

const STEPS: u64 = 1000;
/// Listing findings costs more than the rest of a poll.
const COUNT_FINDINGS_EVERY: Duration = Duration::from_secs(1);

pub struct Progress {
    campaign: u64,
    bar: ProgressBar,
    findings: String,
    counted: Option<Instant>,
}

impl Progress {
    pub fn new(campaign: &CampaignView) -> anyhow::Result<Self> {
        let template = match campaign.budget_used() {
            Some(_) => "{spinner} {elapsed_precise} [{bar:24}] {wide_msg}",
            None => "{spinner} {elapsed_precise} {wide_msg}",
        };
        let style = ProgressStyle::with_template(template)?.progress_chars("=> ");
        let bar = ProgressBar::new(STEPS).with_style(style);
        Ok(Self { campaign: campaign.id, bar, findings: String::new(), counted: None })
    }

    /// Redraws the line, and says whether the campaign is over.
    pub fn poll(&mut self, store: &mut Store) -> anyhow::Result<bool> {
        let campaigns: Vec<CampaignView> = store.ask(Body::ListCampaigns(ListCampaigns {}))?;
        let Some(campaign) = campaigns.iter().find(|campaign| campaign.id == self.campaign) else {
            return Ok(true);
        };
        if !self.bar.is_hidden() {
            self.count_findings(store)?;
            self.draw(campaign);
        }
        Ok(campaign.state.is_over())
    }

    fn count_findings(&mut self, store: &mut Store) -> anyhow::Result<()> {
        if self.counted.is_none_or(|counted| counted.elapsed() > COUNT_FINDINGS_EVERY) {
            let findings: Vec<Finding> = store.ask(Body::ListFindings(ListFindings {}))?;
            let count = |status| findings.iter().filter(|finding| finding.status == status).count();
            let (confirmed, new) = (count(Status::Confirmed), count(Status::New));
            self.findings = format!("{confirmed} confirmed, {new} in triage");
            self.counted = Some(Instant::now());
        }
        Ok(())
    }

    fn draw(&self, campaign: &CampaignView) {
        let cases = campaign.counts.cases;
        let pace = match campaign.state {
            CampaignState::Running => {
                format!("{}/s", HumanCount((cases as f64 / campaign.seconds.max(0.1)) as u64))
            }
            state => state.to_string(),
        };
        self.bar.set_position((campaign.budget_used().unwrap_or(0.0) * STEPS as f64) as u64);
        self.bar.set_message(format!("{} cases, {pace}; {}", HumanCount(cases), self.findings));
        self.bar.tick();
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
