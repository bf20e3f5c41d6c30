//! What a campaign did and found, as tables or as JSON.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::bail;
use indicatif::HumanCount;
use npufuzz_coordinator::{CampaignState, CampaignView, LeftOut, OperatorView};
use npufuzz_model::Finding;
use npufuzz_proto::request::Body;
use npufuzz_proto::{ListFindings, ShowCampaign};
use serde::Serialize;

use crate::store::Store;
use crate::table::table;

/// With more operators than this, only those with findings get a row.
const MAX_OPERATOR_ROWS: usize = 40;
const MAX_REASONS: usize = 12;
const NAMES_PER_REASON: usize = 4;

#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub campaign: CampaignView,
    pub findings: Vec<Finding>,
}

impl Summary {
    pub fn of(store: &mut Store, id: u64) -> anyhow::Result<Self> {
        Ok(Self {
            campaign: store.ask(Body::ShowCampaign(ShowCampaign { id }))?,
            findings: store.ask(Body::ListFindings(ListFindings {}))?,
        })
    }

    /// A campaign that could run nothing is an error, and not an empty success.
    pub fn check(&self) -> anyhow::Result<()> {
        if self.campaign.state == CampaignState::Failed {
            bail!(
                "no operator could be fuzzed; `npufuzz doctor` checks the installation\n{}",
                reasons(&self.campaign.left_out).join("\n")
            );
        }
        Ok(())
    }

    pub fn print(&self, json: bool) -> anyhow::Result<()> {
        let mut out = io::stdout().lock();
        if json {
            for LeftOut { operator, reason, .. } in
                self.campaign.left_out.iter().filter(|o| o.named)
            {
                tracing::warn!("{operator} was left out: {reason}");
            }
            return Ok(writeln!(out, "{}", serde_json::to_string(self)?)?);
        }
        self.write_operators(&mut out)?;
        self.write_omissions(&mut out)?;
        self.write_findings(&mut out)?;
        let CampaignView { counts, operators, seconds, seed, .. } = &self.campaign;
        let (cases, operators) = (HumanCount(counts.cases), operators.len());
        let noun = if operators == 1 { "operator" } else { "operators" };
        Ok(writeln!(
            out,
            "\n{cases} cases of {operators} {noun} in {seconds:.1} s, with seed {seed}."
        )?)
    }

    fn write_operators(&self, out: &mut impl Write) -> io::Result<()> {
        let all = &self.campaign.operators;
        let findings_of = |row: &OperatorView| {
            self.findings.iter().filter(|finding| finding.operator == row.operator).count()
        };
        let shown = all.iter().filter(|row| all.len() <= MAX_OPERATOR_ROWS || findings_of(row) > 0);
        let rows: Vec<_> = shown
            .map(|row| {
                let counts = &row.counts;
                let share = (100 * counts.meant_valid_accepted).checked_div(counts.meant_valid);
                [
                    row.operator.clone(),
                    counts.cases.to_string(),
                    share.map_or("-".to_owned(), |share| format!("{share}%")),
                    row.behaviours.to_string(),
                    format!("{:.1} s", row.device_seconds),
                    findings_of(row).to_string(),
                ]
            })
            .collect();
        let hidden = all.len() - rows.len();
        let header = ["OPERATOR", "CASES", "VALID ACCEPTED", "BEHAVIOURS", "TIME", "FINDINGS"];
        if !rows.is_empty() {
            writeln!(out, "{}", table(header, rows))?;
        }
        if hidden > 0 {
            writeln!(out, "{hidden} operators without findings are listed by --json.")?;
        }
        Ok(())
    }

    fn write_omissions(&self, out: &mut impl Write) -> io::Result<()> {
        if !self.campaign.left_out.is_empty() {
            writeln!(out, "\nLeft out:\n{}", reasons(&self.campaign.left_out).join("\n"))?;
        }
        self.campaign.parked.iter().try_for_each(|job| {
            let (operator, cases, first) = (&job.operator, job.cases, job.first_index);
            writeln!(out, "Parked after three losses: {cases} cases of {operator}, from {first}.")
        })
    }

    fn write_findings(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out)?;
        crate::finding_table::write(out, &self.findings)
    }
}

/// A line for each reason, first those that concern operators which the user named.
fn reasons(left_out: &[LeftOut]) -> Vec<String> {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for LeftOut { operator, soc, reason, named } in left_out {
        by_reason.entry((!named, reason, soc)).or_default().push(operator.as_str());
    }
    let line =
        |((_, reason, soc), operators): (&(bool, &String, _), &Vec<&str>)| match operators.len() {
            ..=NAMES_PER_REASON => format!("  {} on {soc}: {reason}", operators.join(", ")),
            count => format!("  {count} operators on {soc}, such as {}: {reason}", operators[0]),
        };
    let mut lines: Vec<_> = by_reason.iter().take(MAX_REASONS).map(line).collect();
    if by_reason.len() > MAX_REASONS {
        lines.push(format!(
            "  and more, for {} other reasons; see --json",
            by_reason.len() - MAX_REASONS
        ));
    }
    lines
}
