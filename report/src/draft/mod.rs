//! The folder that a maintainer gets: the report in two languages, the case and a reproducer.

mod issue;
mod ttk;
mod wording;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use npufuzz_contract::Contract;
use npufuzz_model::{CaseError, Finding, Hit, Severity, Status};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{repro, templates};
pub use issue::page_link;
pub(crate) use wording::{symptom, symptom_words};

const SCRIPT: &str = "build_and_run_repro.sh";

/// What a draft is about.
pub struct Subject<'a> {
    pub finding: &'a Finding,
    /// All findings, among which its group is looked for.
    pub findings: &'a [Finding],
    pub contract: &'a dyn Fn(&str) -> Option<Arc<Contract>>,
}

impl<'a> Subject<'a> {
    /// The other confirmed findings of the same repository that make the same mistake. One draft
    /// stands for them all, so those that must stay private are apart from the others.
    pub fn group(&self) -> impl Iterator<Item = &'a Finding> {
        let own = self.finding;
        let is_alike = move |other: &&Finding| {
            other.group == own.group
                && other.kind == own.kind
                && other.operator != own.operator
                && is_memory_safety(other) == is_memory_safety(own)
        };
        let findings = if own.group.is_some() { self.findings } else { &[] };
        let alike = findings.iter().filter(is_alike).filter(|other| is_confirmed(other));
        alike.filter(move |other| self.repository(other) == self.repository(own))
    }

    pub(crate) fn repository(&self, finding: &Finding) -> Option<String> {
        (self.contract)(&finding.operator)?.spec.repository.clone()
    }
}

pub fn is_confirmed(finding: &Finding) -> bool {
    matches!(finding.status, Status::Confirmed | Status::Regressed)
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Template {
    #[default]
    Bug,
    /// The page is taken to be wrong, not the library.
    Documentation,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    #[default]
    Zh,
    En,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Issue {
    /// Plain text.
    pub title: String,
    pub label: String,
    /// Markdown.
    pub body: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    pub zh: Issue,
    pub en: Issue,
    /// By file name.
    pub files: BTreeMap<String, String>,
}

#[derive(Debug, thiserror::Error)]
pub enum DraftError {
    #[error("no contract for {0:?} is loaded, and a reproducer needs its signature; give --corpus")]
    NoContract(String),
    #[error("the finding's case no longer fits its contract: {0}")]
    Case(#[from] CaseError),
    #[error("cannot write {path}: {cause}")]
    Write { path: PathBuf, cause: std::io::Error },
    #[error(transparent)]
    Template(#[from] minijinja::Error),
}

/// Whether the vendor's policy wants the finding by private e-mail, as a suspected vulnerability.
pub fn is_memory_safety(finding: &Finding) -> bool {
    let overruns = |hit: &Hit| !hit.overruns.is_empty() && hit.severity <= Severity::High;
    let mut hits = finding.hit.iter().chain(&finding.variants);
    finding.kind.traits().is_memory_safety
        || hits.any(|hit| hit.signature.kind.traits().is_memory_safety || overruns(hit))
}

impl Draft {
    pub fn new(subject: &Subject<'_>, template: Template) -> Result<Self, DraftError> {
        let finding = subject.finding;
        let hit = finding.hit.as_ref().filter(|_| finding.case.is_some());
        let reproducer = hit.map(|hit| repro::write(subject, hit)).transpose()?;
        let contract = (subject.contract)(&finding.operator);
        let ttk = hit
            .zip(contract.as_ref())
            .and_then(|(hit, contract)| ttk::table(&finding.id, contract, hit));
        let facts =
            issue::Facts::new(subject, contract.as_deref(), reproducer.as_ref(), ttk.as_deref());
        let (zh, en) = (facts.issue(Language::Zh, template)?, facts.issue(Language::En, template)?);

        let mut files = vec![("issue.zh.md", zh.file()), ("issue.en.md", en.file())];
        files.extend(finding.case.as_ref().map(|case| ("case.json", format!("{case}\n"))));
        files.extend(finding.control.as_ref().map(|case| ("control.json", format!("{case}\n"))));
        files.extend(ttk.clone().map(|table| ("ttk.csv", table)));
        if is_memory_safety(finding) {
            files.push(("security_email.txt", facts.email()?));
        }
        if let Some(reproducer) = &reproducer {
            files.push(("repro.cpp", reproducer.source.clone()));
            files.push((SCRIPT, reproducer.script.clone()));
            files.push(("repro_manifest.json", format!("{:#}\n", manifest(finding))));
        }
        Ok(Self {
            files: files.into_iter().map(|(name, text)| (name.to_owned(), text)).collect(),
            zh,
            en,
        })
    }

    pub fn issue(&self, language: Language) -> &Issue {
        language.pick(&self.zh, &self.en)
    }

    pub fn write_to(&self, folder: &Path) -> Result<(), DraftError> {
        let at = |path: &Path| {
            let path = path.to_owned();
            move |cause| DraftError::Write { path, cause }
        };
        fs::create_dir_all(folder).map_err(at(folder))?;
        for (name, text) in &self.files {
            // A draft may come over the network, and its names must not lead out of the folder.
            let path = folder.join(Path::new(name).file_name().unwrap_or_default());
            fs::write(&path, text).map_err(at(&path))?;
            fs::set_permissions(&path, PermissionsExt::from_mode(Self::mode(name)))
                .map_err(at(&path))?;
        }
        Ok(())
    }

    /// The Unix permissions of one of the files.
    pub fn mode(name: &str) -> u32 {
        if name == SCRIPT { 0o755 } else { 0o644 }
    }
}

impl Issue {
    fn file(&self) -> String {
        let is_markup = |letter: char| "\\`*_<>&!#~@[(".contains(letter);
        let (prefix, rest) = self.title.split_at(self.title.find(": ").unwrap_or(0));
        let escaped = rest
            .chars()
            .flat_map(|letter| is_markup(letter).then_some('\\').into_iter().chain([letter]));
        format!("# {prefix}{}\n\n{}", templates::line(&escaped.collect::<String>()), self.body)
    }
}

impl Language {
    pub(crate) fn pick<T>(self, zh: T, en: T) -> T {
        if self == Self::Zh { zh } else { en }
    }
}

fn manifest(finding: &Finding) -> serde_json::Value {
    let served = finding.evidence.iter().filter(|evidence| evidence.shown());
    let served = served.map(|evidence| {
        json!({ "build": evidence.build, "served_by": evidence.served_by, "reliability": evidence.reliability })
    });
    json!({
        "format": 1,
        "finding": finding.id,
        "operator": finding.operator,
        "kind": finding.kind,
        "simulated": finding.simulated,
        "model": finding.is_from_model(),
        "region": finding.region,
        "case": finding.case,
        "control": finding.control,
        "seen_on": served.collect::<Vec<_>>(),
        "source": "repro.cpp",
        "script": SCRIPT,
        "exit_codes": { "reproduced": 42, "not_reproduced": 0, "harness_error": 1 },
    })
}
