//! The `--corpus` flag.

use std::path::PathBuf;

use npufuzz_corpus::{Corpus, CorpusError};

#[derive(clap::Args)]
pub struct CorpusArgs {
    /// A folder of contracts and saved cases that add to the shipped ones or replace them by name
    #[arg(long = "corpus", value_name = "DIR")]
    pub folders: Vec<PathBuf>,
}

impl CorpusArgs {
    pub fn load(&self) -> Result<Corpus, CorpusError> {
        Corpus::load(&self.folders)
    }
}
