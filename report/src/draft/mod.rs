//! The folder that a maintainer gets: the report in two languages, the case and a reproducer.

mod arguments;
mod case_files;
mod facets;
mod formula;
mod group;
mod issue;
mod leftovers;
mod manifest;
mod outcome;
mod rules;
mod source;
mod title;
mod ttk;
mod wording;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use npufuzz_contract::Contract;
use npufuzz_model::{Assessed, CaseError, Depth, Finding, Hit, ReproducerState, Severity, Status};
use serde::{Deserialize, Serialize};

use crate::repro::{Reproducer, SCRIPT};
use crate::templates;
use group::are_grouped;
pub use rules::page_link;
pub(crate) use wording::{symptom_of, symptom_words};

/// The contract of an operator.
pub(crate) type Contracts<'a> = &'a dyn Fn(&str) -> Option<Arc<Contract>>;

/// What a draft is about.
pub struct Subject<'a> {
    pub finding: &'a Finding,
    /// All findings, among which its group is looked for.
    pub findings: &'a [Finding],
    pub contract: &'a dyn Fn(&str) -> Option<Arc<Contract>>,
}

impl<'a> Subject<'a> {
    /// The other confirmed findings of the same repository that make the same mistake.
    pub fn group(&self) -> impl Iterator<Item = &'a Finding> {
        let (own, contract) = (self.finding, self.contract);
        let is_alike = move |other: &&Finding| are_grouped(own, other, contract);
        let is_shared = self.findings.iter().filter(is_alike).any(|it| it.operator != own.operator);
        self.findings.iter().filter(move |other| is_shared && is_alike(other))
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
    /// For findings of which nothing has been checked.
    pub fn new(subject: &Subject<'_>, template: Template) -> Result<Self, DraftError> {
        let group = Vec::from_iter(subject.group().cloned().map(Assessed::from));
        Self::of(&subject.finding.clone().into(), &group, subject.contract, template)
    }

    /// `findings` are those among which its group is looked for.
    pub fn of(
        finding: &Assessed,
        findings: &[Assessed],
        contracts: Contracts<'_>,
        template: Template,
    ) -> Result<Self, DraftError> {
        let hit = finding.hit.as_ref().filter(|_| finding.case.is_some());
        let contract = contracts(&finding.operator);
        let no_contract = || DraftError::NoContract(finding.operator.clone());
        let call = hit.map(|hit| contract.as_deref().map(|it| (hit, it)).ok_or_else(no_contract));
        let call = call.transpose()?;
        let reproducer = call.map(|(hit, it)| reproducer(finding, hit, it)).transpose()?;
        let ttk = call.and_then(|(hit, contract)| ttk::table(&finding.id, contract, hit));
        let facts = issue::Facts {
            finding,
            group: &Self::group(finding, findings, contracts),
            contract: contract.as_deref(),
            contracts,
            reproducer: reproducer.as_ref(),
            ttk: ttk.as_deref(),
        };
        let (zh, en) = (facts.issue(Language::Zh, template)?, facts.issue(Language::En, template)?);

        let mut files = vec![("issue.zh.md", zh.file()), ("issue.en.md", en.file())];
        files.extend(ttk.clone().map(|table| ("ttk.csv", table)));
        if is_memory_safety(finding) {
            files.push(("security_email.txt", facts.email()?));
        }
        let manifest = reproducer.as_ref().map(|it| manifest::manifest(finding, it));
        files.extend(manifest.map(|it| ("repro_manifest.json", format!("{it:#}\n"))));
        let files = files.into_iter().map(|(name, text)| (name.to_owned(), text));
        let mut files = files.chain(reproducer.into_iter().flat_map(|it| it.files)).collect();
        for (stem, case) in [("case", &finding.case), ("control", &finding.control)] {
            case.iter().for_each(|case| case_files::add(&mut files, stem, case));
        }
        Ok(Self { files, zh, en })
    }

    /// The other findings that its report stands for, in a table. There are none unless another
    /// operator is among them, and one whose reproducer fails is left out.
    pub fn group<'a>(
        finding: &Finding,
        findings: &'a [Assessed],
        contracts: Contracts<'_>,
    ) -> Vec<&'a Assessed> {
        let mut group = Vec::from_iter(findings.iter().filter(|other| {
            other.assessment.reproducer != Some(ReproducerState::Fails)
                && are_grouped(finding, other, contracts)
        }));
        if group.iter().all(|other| other.operator == finding.operator) {
            group.clear();
        }
        group.sort_by_key(|&other| (&other.operator, &other.id));
        group
    }

    /// A tracker's list shows only titles, so there the title says if no hardware has shown it.
    pub(crate) fn issue_to_file(
        finding: &Assessed,
        findings: &[Assessed],
        contracts: Contracts<'_>,
        template: Template,
        language: Language,
    ) -> Result<Issue, DraftError> {
        let mut issue = Self::of(finding, findings, contracts, template)?.issue(language).clone();
        if finding.simulated {
            let group = Self::group(finding, findings, contracts);
            let mark = language.pick("[模拟] ", "[simulated] ");
            issue.title = title::title(finding, &group, mark, language, template);
        }
        Ok(issue)
    }

    pub fn issue(&self, language: Language) -> &Issue {
        language.pick(&self.zh, &self.en)
    }

    /// It replaces an earlier draft in the folder, and leaves other files alone.
    pub fn write_to(&self, folder: &Path) -> Result<(), DraftError> {
        write_files(&self.files, folder)?;
        leftovers::remove(folder, &self.files)
    }

    /// The Unix permissions of one of the files.
    pub fn mode(name: &str) -> u32 {
        if name == SCRIPT { 0o755 } else { 0o644 }
    }
}

fn reproducer(
    finding: &Assessed,
    hit: &Hit,
    contract: &Contract,
) -> Result<Reproducer, DraftError> {
    let stopped_at = hit.stopped_at.or(finding.host_only.then_some(Depth::FirstPhase));
    let hit = Hit { stopped_at, ..hit.clone() };
    let measured = finding.evidence.iter().map(|evidence| evidence.reliability);
    let rarest = measured
        .filter(|it| it.hits > 0)
        .max_by_key(|it| u64::from(it.runs) * 100 / u64::from(it.hits));
    let reads_contents = |region: &String| {
        [".values", ".min", ".max", ".has_nan", ".has_inf"].iter().any(|it| region.contains(it))
    };
    let is_exact = match finding.assessment.reproducer_run.as_ref().map(|run| (run.state, run)) {
        Some((ReproducerState::Reproduces, run)) => run.exact_contents,
        Some((ReproducerState::Fails, _)) => true,
        _ => finding.region.as_ref().is_some_and(reads_contents),
    };
    Reproducer::new(contract, &hit, finding.control.as_ref(), rarest.unwrap_or_default(), is_exact)
}

pub(crate) fn write_files(
    files: &BTreeMap<String, String>,
    folder: &Path,
) -> Result<(), DraftError> {
    let at = |path: &Path| {
        let path = path.to_owned();
        move |cause| DraftError::Write { path, cause }
    };
    fs::create_dir_all(folder).map_err(at(folder))?;
    for (name, text) in files {
        // A draft may come over the network, and its names must not lead out of the folder.
        let path = folder.join(Path::new(name).file_name().unwrap_or_default());
        fs::write(&path, text).map_err(at(&path))?;
        fs::set_permissions(&path, PermissionsExt::from_mode(Draft::mode(name)))
            .map_err(at(&path))?;
    }
    Ok(())
}

impl Issue {
    fn file(&self) -> String {
        format!("# {}\n\n{}", templates::escaped(&self.title), self.body)
    }
}

impl Language {
    pub(crate) fn pick<T>(self, zh: T, en: T) -> T {
        if self == Self::Zh { zh } else { en }
    }
}
