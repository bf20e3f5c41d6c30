//! Whether the contracts describe this installation.

use std::collections::BTreeMap;
use std::sync::Arc;

use npufuzz_contract::Contract;
use npufuzz_corpus::Corpus;
use npufuzz_sandbox::{Sandbox, SandboxError};

use super::{Check, Report, release, some_of};

/// Returns the contracts of the operators that can be called.
pub(super) fn check(
    sandbox: &mut Sandbox,
    corpus: &Corpus,
    installed: Option<&str>,
    report: &mut Report,
) -> Result<Vec<Arc<Contract>>, SandboxError> {
    let (mut usable, mut broken, mut differing) = (Vec::new(), Vec::new(), Vec::new());
    let (mut by_library, mut declared) = (BTreeMap::<_, usize>::new(), 0);
    for name in corpus.names() {
        if !sandbox.has_symbol(name)? {
            continue;
        }
        let Ok(contract) = corpus.contract(name).map_err(|error| broken.push(error.to_string()))
        else {
            continue;
        };
        match sandbox.operator(&contract.signature) {
            Ok(served_by) => {
                declared += usize::from(served_by.header.is_some());
                *by_library.entry(served_by.library).or_default() += 1;
                usable.push(contract);
            }
            Err(SandboxError::Unavailable(why)) => differing.push(why),
            Err(error) => return Err(error),
        }
    }
    report(count_operators(&by_library, corpus.names().count()));
    if !broken.is_empty() {
        report(Check::failed(
            "contracts",
            some_of(&broken),
            "Correct the files; `npufuzz check` reads them all",
        ));
    }
    report(compare_headers(declared, &differing, installed));
    if !sandbox.build().simulated && !usable.is_empty() {
        let described = usable.iter().filter_map(|contract| contract.spec.release.as_deref());
        report(release::compare(described.collect(), installed));
    }
    Ok(usable)
}

fn count_operators(by_library: &BTreeMap<String, usize>, contracts: usize) -> Check {
    if by_library.is_empty() {
        return Check::failed(
            "operators",
            format!("none of the {contracts} operators with a contract can be called"),
            "Install CANN's ops package for this chip, name your own package in \
             ASCEND_CUSTOM_OPP_PATH, or pass its contracts as --corpus DIR",
        );
    }
    let installed: usize = by_library.values().sum();
    let lines: String =
        by_library.iter().map(|(library, count)| format!("\n{count} in {library}")).collect();
    Check::ok(
        "operators",
        format!("{installed} of the {contracts} with a contract are installed{lines}"),
    )
}

fn compare_headers(declared: usize, differing: &[String], installed: Option<&str>) -> Check {
    match (declared, differing.len()) {
        (0, 0) => Check::warning(
            "headers",
            "no header declares an installed operator, so the contracts' signatures are unchecked",
            "Install the toolkit's headers; drafted reproducers need them too",
        ),
        (_, 0) => Check::ok("headers", format!("{declared} signatures agree with their contracts")),
        (_, count) => Check::warning(
            "headers",
            format!(
                "{declared} signatures agree with their contracts; {count} do not\n{}",
                some_of(differing)
            ),
            release::import_commands(installed),
        ),
    }
}
