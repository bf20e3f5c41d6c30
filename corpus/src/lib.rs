//! The shipped contracts and saved cases; generating, mutating and shrinking.

mod case_file;
mod catalogue;
mod contents_file;
mod contract_file;
mod dice;
mod domain;
mod draw;
mod editor;
mod embedded;
mod fit;
mod generator;
mod place;
mod plan;
mod quality;
mod retired;
mod structure;
mod ties;
mod view;

pub use case_file::{CaseFileError, CaseLine, CaseLines, RecordedCall, read_calls, read_cases};
pub use catalogue::{Corpus, CorpusError};
pub use contract_file::ContractFile;
pub use editor::{Editor, Factor, complexity, refilled};
pub use generator::{Generated, Generator, Settings, with_guessed_shapes};
pub use place::FactorKind;
pub use quality::{Quality, Weakness, untried, weaknesses};
pub use retired::retired_rules_broken;
