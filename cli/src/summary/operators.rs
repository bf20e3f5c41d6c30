//! What the summary says of operators: which were tested, and which were not.

use std::collections::BTreeMap;
use std::io::{self, Write};

use npufuzz_coordinator::listing::{counted, is_closed};
use npufuzz_coordinator::{LeftOut, OperatorView};
use npufuzz_model::Status;

use super::Summary;
use crate::finding_table::printable;
use crate::table::table;

/// With more operators than this, the table would push the findings off the screen.
const MAX_OPERATOR_ROWS: usize = 40;
const MAX_NAMES: usize = 12;
const MAX_REASONS: usize = 12;
const NAMES_PER_REASON: usize = 4;

impl Summary {
    pub(super) fn untested(&self) -> Vec<&str> {
        let rows = self.campaign.operators.iter().filter(|row| row.counts.cases == 0);
        rows.map(|row| row.operator.as_str()).collect()
    }

    /// The fewest first.
    pub(super) fn with_few_cases(&self) -> Vec<&OperatorView> {
        let few = 1..self.campaign.enough_cases();
        let rows = self.campaign.operators.iter();
        let mut rows = Vec::from_iter(rows.filter(|row| few.contains(&row.counts.cases)));
        rows.sort_by_key(|row| row.counts.cases);
        rows
    }

    pub(super) fn write_operators(&self, out: &mut impl Write) -> io::Result<()> {
        let (all, enough) = (&self.campaign.operators, self.campaign.enough_cases());
        let mut open = BTreeMap::<&str, usize>::new();
        for finding in self.findings.iter().filter(|finding| !is_closed(finding)) {
            *open.entry(&finding.operator).or_default() += 1;
        }
        let findings_of = |row: &OperatorView| open.get(row.operator.as_str()).copied();
        if all.len() > MAX_OPERATOR_ROWS {
            return writeln!(out, "{}", self.count_operators());
        }
        let rows = all.iter().map(|row| {
            let counts = &row.counts;
            let share = (100 * counts.meant_valid_accepted).checked_div(counts.meant_valid);
            let findings = match findings_of(row) {
                Some(count) => count.to_string(),
                None if counts.cases == 0 => "untested".to_owned(),
                None if counts.cases < enough => "too few cases".to_owned(),
                None => "0".to_owned(),
            };
            [
                row.operator.clone(),
                counts.cases.to_string(),
                share.map_or("-".to_owned(), |share| format!("{share}%")),
                row.behaviours.to_string(),
                format!("{:.1} s", row.device_seconds),
                findings,
            ]
        });
        let header = ["OPERATOR", "CASES", "VALID ACCEPTED", "BEHAVIOURS", "TIME", "FINDINGS"];
        writeln!(out, "{}", table(header, rows))
    }

    fn count_operators(&self) -> String {
        // By operator, whether all its open findings are suspect.
        let mut suspect = BTreeMap::<&str, bool>::new();
        for finding in self.findings.iter().filter(|finding| !is_closed(finding)) {
            *suspect.entry(&finding.operator).or_insert(true) &= finding.status == Status::Suspect;
        }
        let enough = self.campaign.enough_cases();
        let [mut found, mut doubted, mut clean, mut unknown] = [0; 4];
        for row in &self.campaign.operators {
            match suspect.get(row.operator.as_str()) {
                Some(false) => found += 1,
                Some(true) => doubted += 1,
                None if row.counts.cases >= enough => clean += 1,
                None => unknown += 1,
            }
        }
        format!(
            "Operators: {found} with findings, {doubted} with only suspect ones, {clean} without \
             findings, {unknown} with too few cases to tell. --json has the figures of each."
        )
    }

    /// All that the campaign was asked for, and did not test.
    pub(super) fn write_gaps(&self, out: &mut impl Write) -> io::Result<()> {
        if !self.campaign.left_out.is_empty() {
            writeln!(out, "Left out:\n{}", reasons(&self.campaign.left_out).join("\n"))?;
        }
        for job in &self.campaign.parked {
            let (operator, cases, first) =
                (&job.operator, counted(job.cases, "case"), job.first_index);
            writeln!(out, "Parked after three losses: {cases} of {operator}, from {first}.")?;
        }
        let untested = self.untested().into_iter().map(str::to_owned).collect();
        write_names(out, "got no case, and went untested", untested)?;
        let few = self.with_few_cases().into_iter();
        let few = few.map(|row| format!("{} ({})", row.operator, row.counts.cases)).collect();
        write_names(out, &format!("got few cases, under {}", self.campaign.enough_cases()), few)
    }
}

fn write_names(out: &mut impl Write, what: &str, mut names: Vec<String>) -> io::Result<()> {
    let count = names.len();
    if count > MAX_NAMES {
        names.truncate(MAX_NAMES);
        names.push(format!("and {} more that --json names", count - MAX_NAMES));
    }
    if count > 0 {
        writeln!(out, "{} {what}: {}.", counted(count, "operator"), names.join(", "))?;
    }
    Ok(())
}

/// A line for each reason, first those that concern operators which the user named.
pub(super) fn reasons(left_out: &[LeftOut]) -> Vec<String> {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for LeftOut { operator, soc, reason, named } in left_out {
        by_reason.entry((!named, printable(reason), soc)).or_default().push(operator.as_str());
    }
    let line =
        |((_, reason, soc), operators): (&(bool, String, _), &Vec<&str>)| match operators.len() {
            ..=NAMES_PER_REASON => format!("  {} on {soc}: {reason}", operators.join(", ")),
            count => format!("  {count} operators on {soc}, such as {}: {reason}", operators[0]),
        };
    let mut lines: Vec<_> = by_reason.iter().take(MAX_REASONS).map(line).collect();
    if by_reason.len() > MAX_REASONS {
        let others = counted(by_reason.len() - MAX_REASONS, "other reason");
        lines.push(format!("  and more, for {others}; see --json"));
    }
    lines
}
