//! A file with a contract or a correction, as far as it is read before it is parsed.

use std::borrow::Cow;
use std::path::Path;

use npufuzz_contract::{Contract, ContractError, Correction};

use crate::embedded::Embedded;

#[derive(Debug, Clone)]
pub struct ContractFile {
    name: Cow<'static, str>,
    text: Cow<'static, str>,
    is_own: bool,
}

/// Of two contracts for one operator in one folder, the later kind wins.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Precedence {
    Imported,
    /// A whole copy of an import, in a folder `corrected`.
    CorrectedCopy,
    Written,
}

impl ContractFile {
    /// How `npufuzz import` starts the files that it writes, whatever their origin.
    pub const IMPORT_MARK: &str = "# Written by `npufuzz import`";

    pub(crate) fn shipped(file: &Embedded) -> Self {
        Self { name: file.file.into(), text: file.text.into(), is_own: false }
    }

    pub(crate) fn own(path: &Path, text: String) -> Self {
        Self { name: path.display().to_string().into(), text: text.into(), is_own: true }
    }

    /// Its path.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether it comes from a user's folder.
    pub fn is_own(&self) -> bool {
        self.is_own
    }

    pub(crate) fn is_correction(&self) -> bool {
        self.heading_text("corrects").is_some()
    }

    pub(crate) fn operator(&self) -> Result<String, ContractError> {
        match self.heading("operator").or_else(|| self.heading("corrects")) {
            Some(name) => Ok(name.to_owned()),
            None if self.is_correction() => {
                Ok(Correction::parse(&self.name, &self.text)?.operator().to_owned())
            }
            None => Ok(Contract::parse(&self.name, &self.text)?.spec.operator),
        }
    }

    pub(crate) fn precedence(&self) -> Precedence {
        let folder = Path::new(self.name()).parent();
        let is_imported =
            self.heading("origin") == Some("imported") || self.text.starts_with(Self::IMPORT_MARK);
        match (is_imported, folder.is_some_and(|folder| folder.ends_with("corrected"))) {
            (true, false) => Precedence::Imported,
            (true, true) => Precedence::CorrectedCopy,
            (false, _) => Precedence::Written,
        }
    }

    /// The line of a top-level key, or the first.
    pub(crate) fn line_of(&self, key: &str) -> usize {
        let has_key = |line: &str| line.split_once('=').is_some_and(|pair| pair.0.trim() == key);
        self.text.lines().position(has_key).unwrap_or(0) + 1
    }

    /// A string among the first keys, where it is plainly written: a folder may hold a thousand
    /// contracts, of which a command needs one.
    fn heading(&self, key: &str) -> Option<&str> {
        self.heading_text(key)?.split(['"', '\'']).nth(1).filter(|value| !value.is_empty())
    }

    fn heading_text(&self, key: &str) -> Option<&str> {
        let lines = self.text.lines().map(str::trim).take_while(|line| !line.starts_with('['));
        let mut pairs = lines.filter_map(|line| line.split_once('='));
        pairs.find(|(found, _)| found.trim() == key).map(|(_, value)| value)
    }
}
