//! Whether a device runs a known-good call, and whether the guards work on it.

use std::sync::Arc;

use npufuzz_contract::{Contract, Origin, Tag};
use npufuzz_model::{CallOptions, Case, Depth, Direction, Ending, Observation, StatusClass};
use npufuzz_sandbox::{Sandbox, SandboxError};

use super::{Check, Report, some_of};

/// One operator may be broken or lack its kernel on a sound device.
const ATTEMPTS: usize = 8;
const SICK: &str = "Look at `npu-smi info -t health`, reset the card if nobody uses it, or leave it out of --devices";

struct Problem {
    text: String,
    remedy: &'static str,
}

pub(super) fn check(
    sandbox: &mut Sandbox,
    topic: &str,
    usable: &[Arc<Contract>],
    report: &mut Report,
) -> Result<(), SandboxError> {
    report(match sandbox.test_guards()? {
        Ok(()) => {
            Check::ok(topic, "the guards caught a deliberate overrun and an unwritten element")
        }
        Err(problem) => {
            Check::failed(topic, format!("the guard self-test failed: {problem}"), SICK)
        }
    });
    if !usable.is_empty() {
        report(known_good_call(sandbox, topic, usable)?);
    }
    Ok(())
}

fn known_good_call(
    sandbox: &mut Sandbox,
    topic: &str,
    usable: &[Arc<Contract>],
) -> Result<Check, SandboxError> {
    let (soc, host_only) = (sandbox.build().soc, sandbox.target().host_only);
    let options = CallOptions {
        depth: if host_only { Depth::FirstPhase } else { Depth::Launch },
        poison: 0,
        poison_workspace: true,
        read_back: false,
        executor_cache: false,
        timeout: sandbox.target().timeout,
    };
    let mut candidates: Vec<_> = (usable.iter())
        .filter(|contract| {
            contract.supports(soc) != Some(false) && !contract.has_tag(Tag::Collective)
        })
        .filter_map(|contract| Some((contract, contract.example()?)))
        .collect();
    candidates.sort_by_key(|(contract, _)| {
        (contract.spec.origin != Origin::Curated, contract.spec.tags.len())
    });

    let mut problems = Vec::new();
    for (contract, case) in candidates.into_iter().take(ATTEMPTS) {
        let (observation, operator) =
            (sandbox.call(&contract.signature, case, &options)?, contract.operator());
        let Some(problem) = problem_with(contract, case, &observation, host_only) else {
            let how = if host_only { "passed its first phase" } else { "ran" };
            return Ok(Check::ok(
                topic,
                format!("the known-good call of {operator} {how} in {:.1?}", observation.elapsed),
            ));
        };
        let first_line: String =
            observation.message.lines().take(1).flat_map(str::chars).take(200).collect();
        problems.push((
            format!("{operator} {} {first_line}", problem.text).trim_end().to_owned(),
            problem.remedy,
        ));
    }
    let (texts, remedies): (Vec<_>, Vec<_>) = problems.into_iter().unzip();
    Ok(match remedies.first() {
        Some(&remedy) => {
            Check::failed(topic, format!("no known-good call passed\n{}", some_of(&texts)), remedy)
        }
        None => Check::warning(
            topic,
            "no installed operator has a known-good call for this SoC",
            "Add an `example` to one contract, so that the device can be probed after a fault",
        ),
    })
}

fn problem_with(
    contract: &Contract,
    case: &Case,
    seen: &Observation,
    host_only: bool,
) -> Option<Problem> {
    let problem = |text: String, remedy| Some(Problem { text, remedy });
    let mismatch = "Check that the toolkit, the ops package and the contracts are of one release";
    match &seen.ending {
        Ending::Accepted if host_only => None,
        Ending::Accepted => problem("gave no executor.".to_owned(), mismatch),
        Ending::Completed => {
            let outputs = (seen.tensors.iter()).filter(|tensor| {
                contract.signature.params[tensor.slot.param].direction == Direction::Out
            });
            let untouched: Vec<_> = outputs
                .map(|output| {
                    Some(output.marked_elements)
                        == case.tensor(output.slot).and_then(|tensor| tensor.numel())
                })
                .collect();
            let remedy = "This runtime launches no kernels; use --host-only";
            (!untouched.is_empty() && !untouched.contains(&false))
                .then(|| Problem { text: "wrote no output.".to_owned(), remedy })
        }
        Ending::Failed { phase, code } => {
            let remedy = match StatusClass::of(*code, &seen.message) {
                StatusClass::Environment | StatusClass::Ambiguous => {
                    "Install CANN's ops package for this chip, and check ASCEND_OPP_PATH"
                }
                class if class.spoils_process() => SICK,
                _ => mismatch,
            };
            problem(format!("returned {code} in {phase}."), remedy)
        }
        Ending::Crashed { phase, cause, .. } => {
            problem(format!("crashed in {phase} ({cause})."), mismatch)
        }
        Ending::TimedOut { phase, .. } => problem(
            format!("timed out in {phase}."),
            "Raise --timeout; if that does not help, reset the card",
        ),
        Ending::NotRun { reason } => problem(
            format!("did not run: {reason}."),
            "Free the device's memory, or raise --memory-limit",
        ),
    }
}
