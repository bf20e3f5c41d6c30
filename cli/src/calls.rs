//! A file of a user's calls, for `triage` and `--seeds`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::bail;
use npufuzz_coordinator::MAX_GIVEN_CALLS;
use npufuzz_corpus::{CaseFileError, Corpus, RecordedCall, read_calls};
use npufuzz_importer::contracts_from_headers;
use npufuzz_sandbox::Target;

/// After so many bad lines with no good one, the file is of another kind.
const MAX_LEADING_ERRORS: usize = 20;

pub struct Calls {
    pub calls: Vec<RecordedCall>,
    /// Each has been reported.
    pub bad_lines: usize,
}

impl Calls {
    /// Fails if the file holds no call.
    pub fn read(path: &Path, memory_limit: u64) -> anyhow::Result<Self> {
        let (mut calls, mut bad_lines) = (Vec::new(), 0);
        for read in read_calls(path, memory_limit)? {
            match read {
                Ok(call) => calls.push(call),
                Err(error @ CaseFileError::Read { .. }) => return Err(error.into()),
                Err(error) => {
                    eprintln!("error: {}", crate::finding_table::printable(&error.to_string()));
                    bad_lines += 1;
                }
            }
            if calls.len() + bad_lines > MAX_GIVEN_CALLS {
                bail!("{} has over {MAX_GIVEN_CALLS} calls; split it", path.display());
            }
            if calls.is_empty() && bad_lines >= MAX_LEADING_ERRORS {
                break;
            }
        }
        if calls.is_empty() {
            bail!("{} holds no case that can be read", path.display());
        }
        Ok(Self { calls, bad_lines })
    }

    /// Adds a contract for each operator that has none, from its header in the installation.
    pub fn complete(&self, corpus: &mut Corpus, target: &Target) -> anyhow::Result<()> {
        let operators = self.calls.iter().map(|call| call.case.operator.as_str());
        let unknown = BTreeSet::from_iter(operators.filter(|name| corpus.file(name).is_none()));
        if unknown.is_empty() {
            return Ok(());
        }
        for (operator, contract) in contracts_from_headers(&target.declaration_folders()?, unknown)
        {
            match contract {
                Ok(contract) => {
                    tracing::info!("{operator} has no contract, so its header stands in for one");
                    corpus.add_contract(contract);
                }
                Err(problem) => tracing::warn!("the header of {operator} is of no use: {problem}"),
            }
        }
        Ok(())
    }
}
