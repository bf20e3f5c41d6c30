//! Measures how many generated calls an installation's first phase accepts.
//!
//! Usage: `acceptance CANN_HOME CASES [OPERATOR...]`. With operators named, refusals are printed.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::io::{Write, stdout};
use std::sync::Arc;
use std::time::Duration;

use npufuzz_contract::{Contract, Origin, Tag};
use npufuzz_corpus::{Corpus, Generated, Generator, Settings};
use npufuzz_model::{Arg, CallOptions, Case, Depth, Ending};
use npufuzz_sandbox::{CHILD_COMMAND, Sandbox, Target, child_main};

/// Calls in flight, and so the delay with which the generator learns.
const BATCH: u64 = 32;

/// By call, whether it was accepted.
#[derive(Default)]
struct Answers {
    meant_valid: HashMap<String, bool>,
    /// Doubtful guesses included.
    within_rules: HashMap<String, bool>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    if args.first().is_some_and(|first| first == CHILD_COMMAND) {
        child_main();
    }
    let [home, cases, named @ ..] = args.as_slice() else {
        return Err("usage: acceptance CANN_HOME CASES [OPERATOR...]".into());
    };
    let target = Target { host_only: true, ..Target::new(std::env::current_exe()?, home) };
    let (mut sandbox, corpus) = (Sandbox::start(&target, 0)?, Corpus::load(&[])?);
    let mut by_origin = BTreeMap::<Origin, Vec<Answers>>::new();
    for name in corpus.names().filter(|name| named.is_empty() || named.iter().any(|n| n == name)) {
        let contract = corpus.contract(name)?;
        let is_meant = contract.supports(sandbox.build().soc) != Some(false)
            && !contract.has_tag(Tag::Collective);
        if is_meant && sandbox.has_symbol(name)? && sandbox.operator(&contract.signature).is_ok() {
            let answers = measure(&mut sandbox, &contract, cases.parse()?, !named.is_empty())?;
            let (calls, accepted) = (answers.meant_valid.len(), share(&answers.meant_valid));
            writeln!(
                stdout(),
                "{name}\t{}\t{calls}\t{accepted:.3}\t{:.3}",
                contract.spec.origin,
                share(&answers.within_rules)
            )?;
            by_origin.entry(contract.spec.origin).or_default().push(answers);
        }
    }
    for (origin, all) in by_origin {
        let mean =
            |of: fn(&Answers) -> f64| 100.0 * all.iter().map(of).sum::<f64>() / all.len() as f64;
        writeln!(
            stdout(),
            "{origin}: {} operators, {} accept some call; accepted: {:.1}% meant valid, {:.1}% within the rules",
            all.len(),
            all.iter().filter(|answers| share(&answers.within_rules) > 0.0).count(),
            mean(|answers| share(&answers.meant_valid)),
            mean(|answers| share(&answers.within_rules)),
        )?;
    }
    Ok(())
}

fn measure(
    sandbox: &mut Sandbox,
    contract: &Arc<Contract>,
    cases: u64,
    is_verbose: bool,
) -> Result<Answers, Box<dyn Error>> {
    let settings = Settings { host_only: true, ..Settings::default() };
    let mut generator = Generator::new(contract.clone(), sandbox.build().soc, settings);
    let options = CallOptions {
        depth: Depth::FirstPhase,
        poison: 0,
        poison_workspace: false,
        read_back: false,
        executor_cache: false,
        timeout: Duration::from_secs(1),
    };
    let (mut answers, restarts) = (Answers::default(), sandbox.restarts());
    // An operator that dies on every call would take minutes, and its share is plain by then.
    for first in (0..cases).step_by(BATCH as usize) {
        if sandbox.restarts() > restarts + 8 {
            break;
        }
        let batch = (first..cases.min(first + BATCH)).filter_map(|index| generator.case(1, index));
        let is_within_rules = |new: &Generated| new.judgement.fits && !new.descriptors_only;
        let batch: Vec<_> = batch.filter(is_within_rules).collect();
        batch
            .iter()
            .try_for_each(|new| sandbox.submit(&contract.signature, &new.case, &options))?;
        for generated in batch {
            let observation = sandbox.collect()?;
            let accepted = observation.ending == Ending::Accepted;
            generator.learn(&generated, accepted);
            if generated.meant_valid {
                answers.meant_valid.insert(identity(&generated.case), accepted);
            }
            answers.within_rules.insert(identity(&generated.case), accepted);
            if is_verbose && generated.meant_valid && !accepted {
                writeln!(
                    stdout(),
                    "{}\n  {:.80} {:.400}",
                    generated.case,
                    format!("{:?}", observation.ending),
                    observation.message.replace('\n', " ")
                )?;
            }
        }
    }
    Ok(answers)
}

/// Calls that differ only in their tensors' contents count as one.
fn identity(case: &Case) -> String {
    let mut case = case.clone();
    for tensor in case.args.values_mut().flat_map(Arg::members_mut).filter_map(Arg::as_tensor_mut) {
        (tensor.values, tensor.range, tensor.seed) = (Vec::new(), None, 0);
    }
    case.to_string()
}

fn share(answers: &HashMap<String, bool>) -> f64 {
    answers.values().filter(|&&accepted| accepted).count() as f64 / answers.len().max(1) as f64
}
