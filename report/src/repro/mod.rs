//! A stand-alone C++ program for a finding, and the script that builds it.

mod call;
mod check;
mod contents;

use std::collections::{BTreeMap, BTreeSet};

use npufuzz_model::{Case, Depth, Finding, Hit, Kind, Signature, StraySite};
use serde::Serialize;
use serde_json::json;

use crate::{DraftError, Subject, templates};
use check::Check;

const SCRIPT: &str = include_str!("../../templates/build_and_run_repro.sh");
const MAX_ATTEMPTS: u32 = 50;

pub(crate) struct Reproducer {
    pub source: String,
    pub script: String,
}

pub(crate) fn write(subject: &Subject<'_>, hit: &Hit) -> Result<Reproducer, DraftError> {
    let (finding, kind, check) = (subject.finding, subject.finding.kind, Check::of(hit));
    let priming = hit.compared_with.iter().take(usize::from(kind == Kind::StaleCache));
    let earlier: Vec<_> = (1..)
        .zip(hit.history.iter().chain(priming))
        .map(|(at, case)| (format!("Earlier{at}"), case))
        .collect();
    let named = [
        ("Control", finding.control.as_ref()),
        ("Counterpart", check.counterpart),
        ("Trigger", Some(&hit.case)),
    ];
    let named = named.into_iter().filter_map(|(name, case)| Some((name.to_owned(), case?)));

    let mut program = Program::default();
    for (name, case) in earlier.iter().cloned().chain(named) {
        program.add(subject, name, case)?;
    }
    let context = Context {
        operator: &hit.case.operator,
        kind,
        prototypes: program.signatures.values().map(prototype).collect(),
        calls: program.calls,
        needs: program.needs,
        earlier: earlier.into_iter().map(|(name, _)| name).collect(),
        has_control: finding.control.is_some(),
        // A missing kernel would otherwise pass for the refusal that is reported.
        control_fails: if kind == Kind::ValidRejected {
            "Make(Control).status != 0"
        } else {
            "Make(Control).status / 1000 == 507"
        },
        reproduced: match kind {
            Kind::HostCrash => "outcome == kCrashed",
            Kind::Hang => "outcome == kHung || outcome == kShown",
            _ => "outcome == kShown",
        },
        launches: hit.stopped_at.is_none() && !finding.host_only,
        descriptors_only: hit.stopped_at == Some(Depth::Descriptors),
        deterministic: hit.case.deterministic,
        guard_bytes: guard_bytes(hit),
        seconds: if kind == Kind::Hang { 20 } else { 600 },
        attempts: attempts(finding),
        check,
    };
    let switch = |is_on: bool| if is_on { "on" } else { "off" };
    let needs_mssanitizer = kind == Kind::Sanitizer && StraySite::of(&hit.signature).is_none();
    let script = SCRIPT
        .replacen("EXECUTOR_CACHE", switch(kind == Kind::StaleCache), 1)
        .replacen("SANITIZER", switch(needs_mssanitizer), 1)
        .replacen("OPERATORS", &Vec::from_iter(program.signatures.into_keys()).join(" "), 1);
    Ok(Reproducer { source: templates::render("repro", context)?, script })
}

#[derive(Serialize)]
struct Context<'a> {
    operator: &'a str,
    kind: Kind,
    prototypes: Vec<serde_json::Value>,
    calls: Vec<serde_json::Value>,
    #[serde(flatten)]
    needs: Needs,
    earlier: Vec<String>,
    has_control: bool,
    control_fails: &'static str,
    reproduced: &'static str,
    launches: bool,
    descriptors_only: bool,
    deterministic: bool,
    guard_bytes: u64,
    seconds: u32,
    attempts: u32,
    #[serde(flatten)]
    check: Check<'a>,
}

/// The parts of the harness that only some calls need.
#[derive(Default, Serialize)]
struct Needs {
    recipes: BTreeSet<&'static str>,
    has_tiles: bool,
    has_sharing: bool,
}

#[derive(Default)]
struct Program {
    needs: Needs,
    signatures: BTreeMap<String, Signature>,
    calls: Vec<serde_json::Value>,
}

impl Program {
    /// Names reach the source only through a contract, which has checked them.
    fn add(&mut self, subject: &Subject<'_>, name: String, case: &Case) -> Result<(), DraftError> {
        let contract = (subject.contract)(&case.operator)
            .ok_or_else(|| DraftError::NoContract(case.operator.clone()))?;
        let mut case = case.clone();
        contract.signature.conform(&mut case)?;
        for (_, tensor) in case.tensors() {
            self.needs.recipes.extend(contents::helper(tensor));
            self.needs.has_tiles |= tensor.is_tiled();
            self.needs.has_sharing |= tensor.shares().is_some();
        }
        self.calls.push(json!({ "name": name, "body": call::body(&contract.signature, &case) }));
        self.signatures.insert(contract.signature.operator.clone(), contract.signature.clone());
        Ok(())
    }
}

fn prototype(signature: &Signature) -> serde_json::Value {
    let types: Vec<_> = signature.params.iter().map(|param| call::declared(param.ctype)).collect();
    json!({ "operator": signature.operator, "parameters": types.join(", ") })
}

/// Wide enough for the overrun that was seen, and narrow where the access must leave mapped memory.
fn guard_bytes(hit: &Hit) -> u64 {
    let reach = hit.overruns.iter().map(|(_, overrun)| {
        (-overrun.first).max(overrun.last - overrun.storage_bytes as i64).max(0).unsigned_abs()
    });
    match hit.signature.kind {
        Kind::DeviceFault | Kind::Sanitizer => 512,
        _ => (reach.max().unwrap_or(0) + 1).next_multiple_of(64 << 10),
    }
}

/// Enough that a finding as reliable as measured is missed less than once in a hundred times.
fn attempts(finding: &Finding) -> u32 {
    let unreliable = finding.evidence.iter().map(|evidence| evidence.reliability);
    let unreliable = unreliable.filter(|seen| (1..seen.runs).contains(&seen.hits));
    unreliable.map(|seen| (5 * seen.runs).div_ceil(seen.hits).min(MAX_ATTEMPTS)).max().unwrap_or(1)
}
