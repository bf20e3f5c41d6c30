//! The `--corpus` flag.

use std::path::PathBuf;

use npufuzz_corpus::{Corpus, CorpusError};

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
    pub fn load_checked(&self) -> Result<Corpus, CorpusError> {
        let corpus = self.load()?;
        corpus.own_names().try_for_each(|name| corpus.contract(name).map(drop))?;
        corpus.case_problems().into_iter().next().map_or(Ok(corpus), |problem| Err(problem.into()))
    }
}
