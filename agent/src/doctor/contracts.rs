//! Whether the contracts describe this installation.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use npufuzz_contract::Contract;
use npufuzz_corpus::Corpus;
use npufuzz_model::Build;
use npufuzz_sandbox::{Sandbox, SandboxError};

use super::{Check, Report, some_of};

const REPOSITORIES: [&str; 4] = ["ops-math", "ops-nn", "ops-cv", "ops-transformer"];

/// Returns the contracts of the operators that can be called.
pub(super) fn check(
    sandbox: &mut Sandbox,
    corpus: &Corpus,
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
    report(compare_headers(declared, &differing, sandbox.build()));
    if !sandbox.build().simulated && !usable.is_empty() {
        report(compare_releases(&usable, sandbox.build()));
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

fn compare_headers(declared: usize, differing: &[String], build: &Build) -> Check {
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
            import_commands(build),
        ),
    }
}

fn compare_releases(contracts: &[Arc<Contract>], build: &Build) -> Check {
    let series = |release: &str| release.split('.').take(2).collect::<Vec<_>>().join(".");
    let described: BTreeSet<_> =
        contracts.iter().filter_map(|contract| contract.spec.release.as_deref()).collect();
    let Some(installed) = &build.cann_version else {
        let detail =
            "the installation does not name its release, so the contracts may describe another";
        return Check::warning("release", detail, import_commands(build));
    };
    let others: Vec<_> =
        described.into_iter().filter(|release| series(release) != series(installed)).collect();
    if others.is_empty() {
        return Check::ok(
            "release",
            format!("no contract describes another release than {installed}"),
        );
    }
    let detail = format!(
        "contracts describe CANN {}, but {installed} is installed; where they differ, findings stay suspect",
        others.join(" and ")
    );
    Check::warning("release", detail, import_commands(build))
}

fn import_commands(build: &Build) -> String {
    // The version goes into a command that users paste.
    let is_plain = |version: &&str| {
        version.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte))
    };
    let release = build.cann_version.as_deref().filter(is_plain).unwrap_or("RELEASE");
    let all = REPOSITORIES.join(" ");
    format!(
        "Import the pages of the installed release, and add `--corpus contracts-{release}` to each command:\n  \
         for name in {all}; do git clone --depth 1 -b v{release} https://gitcode.com/cann/$name.git; done\n  \
         npufuzz import {all} --out contracts-{release}"
    )
}
