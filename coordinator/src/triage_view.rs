//! What came of the calls that a user gave for triage, for the terminal and the pages.

use std::collections::{BTreeMap, HashMap};

use npufuzz_model::Assessed;
use npufuzz_policy::Examined;
use serde::Serialize;

use crate::farm::GivenCall;
use crate::{Coordinator, Error};

/// So many lines of the file are named for one finding or note.
const SHOWN_LINES: usize = 5;

#[derive(Debug)]
#[non_exhaustive]
pub struct TriageView {
    pub calls: usize,
    /// Those that have run.
    pub examined: usize,
    /// Those that cannot.
    pub not_run: usize,
    /// Crashes first, and then the worst.
    pub findings: Vec<ShownFinding>,
    /// Calls of one operator that have the same to say share a note. Those that faulted come first.
    pub notes: Vec<Note>,
}

/// In JSON its keys stand beside the finding's own.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct ShownFinding {
    #[serde(flatten)]
    pub finding: Assessed,
    /// Whether the state had it before these calls ran.
    pub already_known: bool,
    /// Whether one of these calls itself dies of it, by a fault, a crash or a hang.
    pub is_crash: bool,
    /// Of the calls that showed it.
    pub lines: Vec<usize>,
}

/// What a user should know of some calls, whether or not they showed a finding.
#[derive(Debug)]
#[non_exhaustive]
pub struct Note {
    pub operator: String,
    pub lines: Vec<usize>,
    /// Of the first of those calls, in which backticks mark code.
    pub text: String,
    /// The page's place for a broken rule.
    pub link: Option<String>,
}

impl Coordinator {
    pub fn triage_view(&self, campaign: u64) -> Result<TriageView, Error> {
        let given = self.farm().given_calls(campaign);
        let (first_serial, mut calls) = given
            .ok_or_else(|| Error::Refused(format!("campaign {campaign} is no triage of calls")))?;
        calls.sort_by_key(|call| (!call.faulted, call.line));
        let (ledger, mut by_entry) = (self.ledger(), HashMap::new());
        let (mut findings, mut notes) = (BTreeMap::<_, ShownFinding>::new(), Notes::default());
        for call in &calls {
            for entry in &call.entries {
                let found = by_entry
                    .entry(entry)
                    .or_insert_with(|| ledger.finding_of_entry(entry, first_serial));
                match found {
                    Some((finding, already_known)) => {
                        let shown = findings.entry(finding.id.clone()).or_insert_with(|| {
                            let (finding, already_known) = (finding.clone(), *already_known);
                            ShownFinding {
                                finding,
                                already_known,
                                is_crash: false,
                                lines: Vec::new(),
                            }
                        });
                        shown.lines.push(call.line);
                        shown.is_crash |= dies_of(call, finding);
                    }
                    None if ledger.is_in_triage(entry) => notes.say(call, "its triage is not over"),
                    None => notes.say(call, "it misbehaved once, and not again in a fresh process"),
                }
            }
            call.examined.iter().for_each(|examined| notes.tell_of(call, examined));
        }
        let mut findings = Vec::from_iter(findings.into_values());
        findings.sort_by_key(|shown| (!shown.is_crash, shown.finding.severity, shown.lines[0]));
        for lines in findings.iter_mut().map(|shown| &mut shown.lines) {
            lines.sort_unstable();
            lines.dedup();
        }
        let count = |was_run: bool| {
            let examined = calls.iter().filter_map(|call| call.examined.as_ref());
            examined.filter(|examined| examined.obstacle.is_none() == was_run).count()
        };
        let (examined, not_run) = (count(true), count(false));
        Ok(TriageView { calls: calls.len(), examined, not_run, findings, notes: notes.all })
    }
}

/// The oracles also make related calls, and the death of one of those is not the user's crash.
fn dies_of(call: &GivenCall, finding: &Assessed) -> bool {
    let mut kinds = finding.variants.iter().map(|hit| hit.signature.kind).chain([finding.kind]);
    let has_failed = call.faulted || call.examined.as_ref().is_some_and(|it| !it.was_accepted);
    has_failed && kinds.any(|kind| kind.traits().ends_process)
}

/// Such as `lines 3, 8 and 12`.
pub fn name_lines(lines: &[usize]) -> String {
    let shown = Vec::from_iter(lines.iter().take(SHOWN_LINES).map(usize::to_string));
    match (shown.as_slice(), lines.len() - shown.len()) {
        ([others @ .., last], 0) if !others.is_empty() => {
            format!("lines {} and {last}", others.join(", "))
        }
        (_, 0) => format!("line {}", shown.concat()),
        (_, more) => format!("lines {} and {more} more", shown.join(", ")),
    }
}

#[derive(Default)]
struct Notes {
    all: Vec<Note>,
    /// By operator and topic.
    positions: HashMap<(String, String), usize>,
}

impl Notes {
    fn tell_of(&mut self, call: &GivenCall, examined: &Examined) {
        let Examined { obstacle, ending, was_accepted, message, broken, remarks, .. } = examined;
        let has_hits = !call.entries.is_empty() || !call.held.is_empty();
        // Each error text has its own time stamp, so it is no part of the topic.
        let said = if message.is_empty() { String::new() } else { format!(": {message}") };
        match obstacle {
            Some(why) => self.add(call, why, format!("not run: {why}{said}"), None),
            None if has_hits => {}
            None if !was_accepted => {
                self.add(call, ending, format!("it gets {ending}{said}"), None);
            }
            None if call.faulted => self.say(
                call,
                "it faulted when it was recorded, and behaves here. It may need its real contents, \
                 an earlier call or another installation",
            ),
            None => {}
        }
        for rule in broken {
            let text = format!("it breaks rule `{}`: {}. {}", rule.id, rule.words, rule.verdict);
            self.add(call, &rule.id, text, rule.link.clone());
        }
        remarks.iter().for_each(|remark| self.say(call, remark));
    }

    fn say(&mut self, call: &GivenCall, text: &str) {
        self.add(call, text, text.to_owned(), None);
    }

    fn add(&mut self, call: &GivenCall, topic: &str, text: String, link: Option<String>) {
        let key = (call.operator.clone(), topic.to_owned());
        let position = *self.positions.entry(key).or_insert(self.all.len());
        if position == self.all.len() {
            self.all.push(Note { operator: call.operator.clone(), lines: Vec::new(), text, link });
        }
        self.all[position].lines.push(call.line);
    }
}
