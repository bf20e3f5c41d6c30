//! Jobs on calls that a user gave, and what became of each call.

use npufuzz_contract::{Broken, Consequence, Contract, Facet, Origin};
use npufuzz_model::{Case, Hit, Job, Soc};
use serde::{Deserialize, Serialize};

/// A job as it travels. The first release reads and writes the job alone.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Briefed {
    #[serde(flatten)]
    pub job: Job,
    /// Run a fuzz job's saved cases under every oracle, and no other case.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub examines: bool,
    /// A program's calls, near which a fuzz job is to search.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recorded: Vec<Case>,
    /// Other operators wait for their first cases, so a call that outlasts a short limit is to be
    /// reported as overdue instead of waited out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_hurried: bool,
    /// Such calls, which this job waits out in place of fuzzing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overdue: Vec<Case>,
}

/// What became of one given call.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Examined {
    /// Why the call was not made.
    pub obstacle: Option<String>,
    /// Such as `161002 from the first phase`.
    pub ending: String,
    pub was_accepted: bool,
    /// The first line of CANN's error text.
    pub message: String,
    pub broken: Vec<BrokenRule>,
    pub hits: Vec<Hit>,
    /// What keeps an objection from being a hit, or the call from being run in full.
    pub remarks: Vec<String>,
}

/// A rule that a call breaks, for its caller to read.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BrokenRule {
    pub id: String,
    /// What the call has, and what the rule wants.
    pub words: String,
    /// Whose fault that is, and what may follow.
    pub verdict: String,
    /// The rule's place in the page.
    pub link: Option<String>,
}

impl From<Job> for Briefed {
    fn from(job: Job) -> Self {
        Self { job, examines: false, recorded: Vec::new(), is_hurried: false, overdue: Vec::new() }
    }
}

impl Examined {
    pub fn not_run(obstacle: impl ToString) -> Self {
        Self { obstacle: Some(obstacle.to_string()), ..Self::default() }
    }
}

impl BrokenRule {
    /// `page` is the address of the contract's page.
    pub fn new(
        contract: &Contract,
        rule: &Broken,
        case: &Case,
        soc: Soc,
        page: Option<&str>,
    ) -> Self {
        let source =
            if contract.spec.origin == Origin::Package { "the package" } else { "the page" };
        let is_a_feature =
            matches!(rule.facet, Some(Facet::Empty | Facet::Strided | Facet::Format));
        let follows = match rule.consequence {
            Consequence::Rejected(Some(code)) => format!("demands a refusal with {code}"),
            Consequence::Rejected(None) => "demands a refusal".to_owned(),
            Consequence::Undefined => "lets anything happen".to_owned(),
            Consequence::Unspecified => {
                "promises no result, though a crash would still be a bug".to_owned()
            }
        };
        let mut verdict = match rule.consequence {
            Consequence::Unspecified if is_a_feature => {
                format!("The caller relies on more than {source} promises.")
            }
            Consequence::Unspecified
                if rule.line.is_none() && matches!(rule.facet, None | Some(Facet::Absent)) =>
            {
                "The contract does not describe such a call, so check it against the page."
                    .to_owned()
            }
            _ => format!("That is the caller's fault: {source} {follows}."),
        };
        if contract.spec.origin == Origin::Imported {
            verdict += " The rule was imported, so check it against the page.";
        }
        let link = match (page.or(contract.spec.page.as_deref()), rule.line) {
            (Some(address), Some(line)) if page.is_some() => Some(format!("{address}#L{line}")),
            (Some(path), Some(line)) => Some(format!("line {line} of {path}")),
            (None, Some(line)) => Some(format!("line {line} of the page")),
            (place, None) => place.map(str::to_owned),
        };
        Self { id: rule.id.clone(), words: contract.explain(rule, case, soc), verdict, link }
    }
}
