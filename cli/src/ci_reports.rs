//! A run's outcome in the formats that CI systems show.

mod junit;
mod sarif;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use npufuzz_coordinator::listing::{Screen, counted, is_closed};
use npufuzz_model::{Assessed, Status};

use crate::gate::Standing;
use crate::summary::Summary;

#[derive(clap::Args)]
#[command(next_help_heading = "Reports for CI")]
pub struct CiArgs {
    /// Write JUnit XML, with a test for each operator
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write SARIF 2.1.0, with a result for each open finding that is not suspect
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
}

#[derive(Default)]
struct Report<'a> {
    operators: BTreeMap<&'a str, Operator<'a>>,
    /// Why the run as a whole failed.
    error: Option<String>,
    has_gate: bool,
    seconds: f64,
    properties: Vec<(&'static str, String)>,
}

#[derive(Default)]
struct Operator<'a> {
    cases: u64,
    seconds: f64,
    /// Why it says nothing that it has no finding.
    gap: Option<String>,
    /// The gate does not pass with this gap.
    is_gap_an_error: bool,
    /// In order of rank, as are those that the base has too.
    failures: Vec<&'a Assessed>,
    known: Vec<&'a Assessed>,
    suspects: usize,
}

impl CiArgs {
    /// A wrong path fails before the run does, and a run that dies leaves no older pass behind.
    pub fn begin(&self) -> anyhow::Result<()> {
        ensure!(
            self.junit.is_none() || self.junit != self.sarif,
            "give --junit and --sarif a file each"
        );
        let error = Some("the run did not reach its end; its log says why".to_owned());
        // A pipe or a terminal would get two reports in a row.
        self.save(&Report { error, ..Report::default() }, |path| {
            path.metadata().map_or(true, |found| found.is_file() || found.is_dir())
        })
    }

    pub fn write(&self, summary: &Summary, error: Option<&anyhow::Error>) -> anyhow::Result<()> {
        let error = error.map(|error| format!("{error:#}"));
        self.save(&Report { error, ..Report::of(summary) }, |_| true)
    }

    fn save(&self, report: &Report<'_>, is_due: fn(&Path) -> bool) -> anyhow::Result<()> {
        if let Some(path) = self.junit.as_ref().filter(|path| is_due(path)) {
            save(path, &junit::render(report)?)?;
        }
        if let Some(path) = self.sarif.as_ref().filter(|path| is_due(path)) {
            save(path, &serde_json::to_vec_pretty(&sarif::log(report))?)?;
        }
        Ok(())
    }
}

fn save(path: &Path, contents: &[u8]) -> anyhow::Result<()> {
    let written =
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, contents));
    written.with_context(|| format!("cannot write {}", path.display()))
}

impl<'a> Report<'a> {
    fn of(summary: &'a Summary) -> Self {
        let Summary { campaign, gate, triage_left, .. } = summary;
        let mut operators = Self::operators(summary);
        let open = summary.findings.iter().filter(|finding| !is_closed(finding));
        for finding in Screen::unfolded(open).rows.iter().map(|row| row.lead()) {
            let standing = gate.as_ref().and_then(|verdict| verdict.standing(&finding.id));
            // The state may hold findings of other operators, and a replay may bring one back.
            if standing != Some(Standing::New) && !operators.contains_key(finding.operator.as_str())
            {
                continue;
            }
            let operator = operators.entry(&finding.operator).or_default();
            match standing {
                _ if finding.status == Status::Suspect => operator.suspects += 1,
                Some(Standing::New) | None => operator.failures.push(finding),
                Some(_) => operator.known.push(finding),
            }
        }
        let properties = vec![
            ("seed", campaign.seed.to_string()),
            ("cases", campaign.counts.cases.to_string()),
            ("triage", triage_left.to_string()),
        ];
        Self {
            operators,
            error: None,
            has_gate: gate.is_some(),
            seconds: campaign.seconds,
            properties,
        }
    }

    fn operators(Summary { campaign, gate, .. }: &'a Summary) -> BTreeMap<&'a str, Operator<'a>> {
        let (mut operators, enough) = (BTreeMap::<_, Operator<'_>>::new(), campaign.enough_cases());
        for row in &campaign.operators {
            let (operator, cases) =
                (operators.entry(row.operator.as_str()).or_default(), row.counts.cases);
            (operator.cases, operator.seconds) = (cases, row.device_seconds);
            operator.gap = (cases < enough).then(|| match cases {
                0 => "untested: it got no case".to_owned(),
                _ => format!("barely tested: it got only {}", counted(cases, "case")),
            });
            operator.is_gap_an_error =
                gate.is_some() && cases == 0 && campaign.patterns.contains(&row.operator);
        }
        for left_out in campaign.left_out.iter().filter(|left_out| !left_out.is_out_of_scope()) {
            let operator = operators.entry(&left_out.operator).or_default();
            operator.gap = Some(format!("left out: {}", left_out.reason));
            operator.is_gap_an_error = gate.is_some() && left_out.named;
        }
        operators
    }
}
