//! Whether a device runs a known-good call, and whether the guards work on it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use npufuzz_contract::{Contract, Origin, Tag};
use npufuzz_model::{CallOptions, Case, Depth, Direction, Ending, Observation, StatusClass};
use npufuzz_sandbox::{Sandbox, SandboxError};

use super::{Check, Report, some_of};

/// On a sound device an operator may be broken, and a whole package may lack its kernels. So all are
/// tried in turn, unless that takes so long.
const SEARCH_TIME: Duration = Duration::from_secs(120);
const LEAST_ATTEMPTS: usize = 8;
const NO_KERNEL: &str = "Install CANN's ops package for this chip, and check ASCEND_OPP_PATH";
const SICK: &str = "Look at `npu-smi info`, and leave the card out of --devices. A reset may reach every card of the host";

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

    let (mut problems, started) = (Vec::<Problem>::new(), Instant::now());
    for (contract, case) in candidates {
        let (seen, operator) =
            (sandbox.call(&contract.signature, case, &options)?, contract.operator());
        let Some(problem) = problem_with(contract, case, &seen, host_only) else {
            let how = if host_only { "passed its first phase" } else { "ran" };
            let detail = format!("the known-good call of {operator} {how} in {:.1?}", seen.elapsed);
            problems.retain(|problem| problem.remedy == NO_KERNEL);
            return Ok(match problems.len() {
                0 => Check::ok(topic, detail),
                count => {
                    let detail = format!(
                        "{detail}; no kernel for {count} tried before it\n{}",
                        listed(&problems)
                    );
                    Check::warning(topic, detail, NO_KERNEL)
                }
            });
        };
        let first_line: String =
            seen.message.lines().take(1).flat_map(str::chars).take(200).collect();
        let text = format!("{operator} {} {first_line}", problem.text).trim_end().to_owned();
        problems.push(Problem { text, ..problem });
        let is_sick = matches!(seen.ending, Ending::Failed { code, .. }
            if StatusClass::of(code, &seen.message) == StatusClass::Hardware);
        if is_sick || problems.len() >= LEAST_ATTEMPTS && started.elapsed() > SEARCH_TIME {
            break;
        }
    }
    // The commonest says more of the host than the first, but a sick device outweighs both.
    let weight = |problem: &&Problem| {
        let alike = problems.iter().filter(|other| other.remedy == problem.remedy).count();
        (problem.remedy == SICK, alike)
    };
    Ok(match problems.iter().max_by_key(weight) {
        Some(main) => Check::failed(
            topic,
            format!("no known-good call passed\n{}", listed(&problems)),
            main.remedy,
        ),
        None => Check::warning(
            topic,
            "no installed operator has a known-good call for this SoC",
            "Add an `example` to one contract, so that the device can be probed after a fault",
        ),
    })
}

fn listed(problems: &[Problem]) -> String {
    some_of(&problems.iter().map(|problem| problem.text.clone()).collect::<Vec<_>>())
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
                StatusClass::Environment | StatusClass::Ambiguous => NO_KERNEL,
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
            "Raise --timeout; if that does not help, look at `npu-smi info`",
        ),
        Ending::NotRun { reason } => problem(
            format!("did not run: {reason}."),
            "Free the device's memory, or raise --memory-limit",
        ),
    }
}
