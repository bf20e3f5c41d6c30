//! The vendor's pages, packages and case files as contracts and cases.

mod carry;
mod definition;
mod draft;
mod example;
mod installed;
mod package;
mod page;
mod prototype;
mod reading;
mod render;
mod rule_ids;
mod seeds;
mod syntax;
mod tree;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{fs, io};

use npufuzz_contract::{Origin, Spec};
use npufuzz_corpus::Corpus;
use npufuzz_model::Case;

pub use carry::{CarryError, Outcome, Report};
pub use installed::contracts_from_headers;
pub use prototype::declared_signature;
pub use seeds::{Contracts, SeedNote, Seeds, read_seeds, read_seeds_with_notes};

const ADVICE: &str =
    "Written from an installed package. Add the rules of the operator, such as ranks,
shapes and ranges; once all are here, set `complete = true`.";

/// What was made of some folders.
#[derive(Debug, Default)]
pub struct Import {
    /// By operator.
    pub contracts: BTreeMap<String, Spec>,
    pub pages: usize,
    pub skipped: Vec<Skipped>,
}

/// A file, or an operator or a part of one, that gave nothing.
#[derive(Debug, thiserror::Error)]
#[error("skipped {}: {reason}", path.display())]
pub struct Skipped {
    pub path: PathBuf,
    pub reason: String,
}

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("cannot read {}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("cannot write {}", path.display())]
    Write { path: PathBuf, source: io::Error },
    #[error("{}: {problem}", path.display())]
    Content { path: PathBuf, problem: String },
    #[error("cannot use the case for {operator}: {problem}")]
    Case { operator: String, problem: String },
}

/// Reads every operator page, definition and installed package under the folders. `cases` are
/// working calls of operators that have no page.
/// A rule that the shipped import has too keeps its id.
pub fn import(folders: &[PathBuf], cases: &[Case]) -> Result<Import, ImportError> {
    read(folders, cases, &Earlier { contracts: &Corpus::shipped_import(), fills_gaps: false })
}

/// Like [`import`], with the ids of an earlier import. That also stands in for the examples,
/// headers and sources that the folders lack, so that their absence changes no fact.
pub fn import_after(
    earlier: &Corpus,
    folders: &[PathBuf],
    cases: &[Case],
) -> Result<Import, ImportError> {
    read(folders, cases, &Earlier { contracts: earlier, fills_gaps: true })
}

struct Earlier<'a> {
    contracts: &'a Corpus,
    fills_gaps: bool,
}

fn read(folders: &[PathBuf], cases: &[Case], earlier: &Earlier<'_>) -> Result<Import, ImportError> {
    let mut import = Import::default();
    let mut files = Vec::new();
    for folder in folders {
        fs::metadata(folder)
            .map_err(|source| ImportError::Read { path: folder.clone(), source })?;
        for found in tree::files_under(folder) {
            match found {
                Ok(path) => files.push(path),
                Err(error) => import.skip(error.path().unwrap_or(folder), &error),
            }
        }
    }
    let headers = tree::headers(&files, &mut import);
    let is_page = pattern!(r"^(?i:aclnn)[A-Z].*\.(?i:md|markdown)$");
    let pages = files.iter().filter(|path| tree::is_named(path, is_page));
    for path in pages.clone() {
        import.pages += 1;
        tree::import_page(path, &headers, earlier, &mut import);
    }
    let defined = definition::import(&files, &headers, cases, &mut import)?;
    package::import(&files, &headers, cases, &defined, &mut import)?;
    if !defined.is_empty() {
        tree::list_unread(pages, &headers, &mut import);
    }
    Ok(import)
}

impl Import {
    /// Writes one file for each operator into the folder, which is created.
    pub fn write(&self, folder: &Path) -> Result<(), ImportError> {
        let failed = |path: &Path| {
            let path = path.to_owned();
            move |source| ImportError::Write { path, source }
        };
        fs::create_dir_all(folder).map_err(failed(folder))?;
        for (operator, spec) in &self.contracts {
            let path = folder.join(format!("{operator}.toml"));
            let is_to_edit = spec.origin == Origin::Package;
            let text = render::render(spec, if is_to_edit { ADVICE } else { "" })
                .map_err(io::Error::other);
            if is_to_edit
                && fs::read_to_string(&path)
                    .is_ok_and(|old| text.as_ref().is_ok_and(|new| *new != old))
            {
                let problem =
                    "it differs and may have been edited; move it away to have it written anew"
                        .into();
                return Err(ImportError::Content { path, problem });
            }
            text.and_then(|text| fs::write(&path, text)).map_err(failed(&path))?;
        }
        Ok(())
    }

    /// Of two pages for one operator, the one that supports more SoCs wins.
    fn add(&mut self, spec: Spec, path: &Path) {
        let worth =
            |spec: &Spec| (spec.socs.values().filter(|&&yes| yes).count(), spec.page.clone());
        if let Some(known) = self.contracts.get(&spec.operator) {
            let loser = std::cmp::min_by_key(known, &spec, |spec| worth(spec));
            let (page, is_kept) =
                (loser.page.clone().unwrap_or_default(), worth(known) >= worth(&spec));
            self.skip(path, format!("{} has two pages; {page} is left out", spec.operator));
            if is_kept {
                return;
            }
        }
        self.contracts.insert(spec.operator.clone(), spec);
    }

    fn skip(&mut self, path: &Path, reason: impl Display) {
        self.skipped.push(Skipped { path: path.to_owned(), reason: reason.to_string() });
    }
}

/// A pattern that is compiled on first use.
macro_rules! pattern {
    ($pattern:expr) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| $crate::compile($pattern));
        &*COMPILED
    }};
}
pub(crate) use pattern;

fn compile(text: &str) -> regex::Regex {
    regex::Regex::new(text).expect("patterns are part of the program")
}
