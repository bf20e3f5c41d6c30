//! What the user is told when the program has ended.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;

use crate::table::{Call, Mark, Tally};

/// Of each kind of message. A program can give cause for any number.
const MAX_MESSAGES: usize = 16;
/// Operators that are named in one message.
const MAX_NAMED: usize = 8;
/// Reasons for one operator, which may quote its sizes.
const MAX_REASONS: usize = 4;

/// It is displayed as lines for standard error.
#[derive(Default)]
pub struct Summary {
    /// The program's, with 128 + N for a signal.
    pub exit_status: u8,
    /// Processes that the program left behind.
    pub(crate) still_running: usize,
    pub(crate) file: FileSummary,
    pub(crate) failures: Vec<Failure>,
    /// Calls that are not in the file.
    pub(crate) missed: Reasons,
    /// Calls that are in the file, with something that it does not say.
    pub(crate) remarks: Reasons,
    pub(crate) warnings: BTreeSet<String>,
}

/// Counts of calls, by operator and reason.
type Reasons = BTreeMap<String, BTreeMap<String, u64>>;

#[derive(Default)]
pub(crate) struct FileSummary {
    name: String,
    calls: u64,
    operators: usize,
    lines: usize,
    dropped: u64,
    /// Each with its line.
    faulted: Vec<(usize, Call, Mark)>,
}

/// A device error that no line is blamed for.
pub(crate) enum Failure {
    /// With the number of unfinished launches of each operator.
    AfterCalls {
        status: i32,
        operators: BTreeMap<String, u64>,
    },
    Unrecorded {
        operator: String,
        status: i32,
    },
}

impl Summary {
    pub(crate) fn describe_file(&mut self, path: &Path, lines: &[(Call, Tally)], dropped: u64) {
        let operators = BTreeSet::from_iter(lines.iter().map(|(call, _)| &call.arguments.operator));
        let faulted = (1..).zip(lines).filter(|(_, (_, tally))| tally.mark > Mark::Suspect);
        self.file = FileSummary {
            name: path.display().to_string(),
            calls: lines.iter().map(|(_, tally)| tally.count).sum::<u64>() + dropped,
            operators: operators.len(),
            lines: lines.len(),
            dropped,
            faulted: faulted
                .map(|(line, (call, tally))| (line, call.clone(), tally.mark))
                .collect(),
        };
    }

    pub(crate) fn fail(&mut self, failure: Failure) {
        self.failures.extend((self.failures.len() < MAX_MESSAGES).then_some(failure));
    }

    pub(crate) fn miss(&mut self, operator: &str, reason: &str) {
        count(&mut self.missed, operator, reason);
    }

    pub(crate) fn remark(&mut self, operator: &str, remark: &str) {
        count(&mut self.remarks, operator, remark);
    }

    pub(crate) fn warn(&mut self, warning: String) {
        self.warnings.extend((self.warnings.len() < MAX_MESSAGES).then_some(warning));
    }

    fn messages(&self) -> Vec<String> {
        let FileSummary { name, calls, operators, lines, dropped, faulted } = &self.file;
        let mut messages = vec![format!(
            "recorded {} of {} as {} in {name}",
            counted(*calls, "call"),
            counted(*operators as u64, "operator"),
            counted(*lines as u64, "line"),
        )];
        if *calls == 0 && self.missed.is_empty() {
            messages.push(
                "the program made no aclnn call through a shared library, or it dropped LD_PRELOAD, \
                 changed its user or could not load the recorder from TMPDIR"
                    .into(),
            );
        }
        if *dropped > 0 {
            let dropped = counted(*dropped, "older call");
            messages.push(format!("the file is at its limit, and leaves out {dropped}"));
        }
        if self.still_running > 0 {
            let running = self.still_running;
            messages.push(format!("processes still running, and no longer recorded: {running}"));
        }
        messages.extend(self.warnings.iter().cloned());
        messages.extend(listed(&self.missed).map(|missed| format!("not recorded: {missed}")));
        messages.extend(listed(&self.remarks));
        let failures =
            self.failures.iter().filter(|it| faulted.is_empty() || !it.is_without_calls());
        messages.extend(failures.map(Failure::to_string));
        messages.extend(faulted.iter().take(MAX_MESSAGES).map(|it| blame(name, it)));
        if *lines > 0 && (self.exit_status != 0 || !faulted.is_empty() || !self.failures.is_empty())
        {
            messages.push(format!("to find and shrink the fault, run: npufuzz triage {name}"));
        }
        messages
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.messages().iter().try_for_each(|message| writeln!(formatter, "npufuzz: {message}"))
    }
}

impl Failure {
    fn is_without_calls(&self) -> bool {
        matches!(self, Self::AfterCalls { operators, .. } if operators.is_empty())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unrecorded { operator, status } => {
                write!(
                    formatter,
                    "{operator} faulted with {status}, in a call that is not recorded"
                )
            }
            Self::AfterCalls { status, .. } if self.is_without_calls() => {
                write!(
                    formatter,
                    "the device failed with {status} while no recorded call was running"
                )
            }
            Self::AfterCalls { status, operators } => {
                let calls = counted(operators.values().sum(), "unfinished call");
                let mut names = Vec::from_iter(operators.keys().take(MAX_NAMED).cloned());
                let others = operators.len() - names.len();
                names.extend((others > 0).then(|| format!("{others} more")));
                write!(
                    formatter,
                    "the device failed with {status}, with {calls} of {}",
                    names.join(", ")
                )
            }
        }
    }
}

fn blame(file: &str, (line, call, mark): &(usize, Call, Mark)) -> String {
    let operator = &call.arguments.operator;
    let what = match mark {
        Mark::Faulted(status) => format!("{operator} faulted with {status}"),
        Mark::Hung => format!("{operator} did not return"),
        _ => format!("the process died in {operator}"),
    };
    let saved = match call.files.len() {
        0 => String::new(),
        count => format!("; saved {} beside it", counted(count as u64, "input")),
    };
    format!("{file}:{line}: {what}{saved}")
}

fn count(reasons: &mut Reasons, operator: &str, reason: &str) {
    let own = reasons.entry(operator.to_owned()).or_default();
    let has_room = own.len() < MAX_REASONS || own.contains_key(reason);
    *own.entry(if has_room { reason } else { "other reasons" }.to_owned()).or_default() += 1;
}

fn listed(reasons: &Reasons) -> impl Iterator<Item = String> {
    reasons.iter().flat_map(|(operator, own)| {
        own.iter()
            .map(move |(why, &count)| format!("{} of {operator}: {why}", counted(count, "call")))
    })
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
