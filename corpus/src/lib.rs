//! The shipped contracts and saved cases; generating, mutating and shrinking.

mod case_file;
mod catalogue;
mod embedded;

pub use case_file::{CaseFileError, CaseLine, CaseLines, read_cases};
pub use catalogue::{Corpus, CorpusError};
