//! The vendor's pages, packages and case files as contracts and cases.

mod draft;
mod example;
mod page;
mod prototype;
mod reading;
mod render;
mod tree;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{fs, io};

use npufuzz_contract::Spec;

/// What was made of some folders.
#[derive(Debug, Default)]
pub struct Import {
    /// By operator.
    pub contracts: BTreeMap<String, Spec>,
    pub pages: usize,
    pub skipped: Vec<Skipped>,
}

/// A file, or an operator in it, that gave nothing.
#[derive(Debug)]
pub struct Skipped {
    pub path: PathBuf,
    pub reason: String,
}

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("cannot write {}: {source}", path.display())]
    Write { path: PathBuf, source: io::Error },
}

/// Reads every operator page under the folders.
pub fn import(folders: &[PathBuf]) -> Result<Import, ImportError> {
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
    let headers = tree::headers(&files);
    for path in files.iter().filter(|path| tree::is_named(path, pattern!(r"^aclnn[A-Z].*\.md$"))) {
        import.pages += 1;
        tree::import_page(path, &headers, &mut import);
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
            let text = render::render(spec, "").map_err(io::Error::other);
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
