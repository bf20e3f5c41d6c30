//! The `--corpus` flag.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use npufuzz_contract::{Contract, within_steps};
use npufuzz_corpus::{Corpus, CorpusError, Generator, Settings};
use npufuzz_model::Soc;

/// What a contract's expressions may take together for one case: about a second.
pub const MAX_STEPS_PER_CASE: usize = 60_000_000;

#[derive(clap::Args)]
pub struct CorpusArgs {
    /// A folder of contracts, corrections and saved cases that add to the shipped ones or replace them by name
    #[arg(long = "corpus", value_name = "DIR")]
    pub folders: Vec<PathBuf>,
}

impl CorpusArgs {
    pub fn load(&self) -> Result<Corpus, CorpusError> {
        Corpus::load(&self.folders)
    }

    /// For a campaign, which would otherwise go on for weeks without the operator.
    pub fn load_checked(&self) -> anyhow::Result<Corpus> {
        let corpus = self.load()?;
        corpus.own_names().try_for_each(|name| check_cost(&corpus.contract(name)?))?;
        corpus.case_problems().into_iter().next().map_or(Ok(corpus), |problem| Err(problem.into()))
    }
}

/// Refuses a contract that is too costly even for its known-good call, or else for its first case.
pub fn check_cost(contract: &Arc<Contract>) -> anyhow::Result<()> {
    afford(contract, &mut { MAX_STEPS_PER_CASE }, || {
        let generator = || Generator::new(contract.clone(), Soc::Ascend910B, Settings::default());
        let case = contract.example().cloned().or_else(|| Some(generator().case(0, 0)?.case));
        case.iter()
            .for_each(|case| Soc::ALL.iter().for_each(|soc| drop(contract.judge(case, *soc))));
    })
}

/// Takes the steps of the expressions that `work` evaluates from `steps`.
pub fn afford<T>(
    contract: &Contract,
    steps: &mut usize,
    work: impl FnOnce() -> T,
) -> anyhow::Result<T> {
    within_steps(steps, work)
        .with_context(|| format!("the contract of {} is too costly", contract.operator()))
}
