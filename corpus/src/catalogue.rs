//! The contracts and saved cases by operator: the shipped ones, and those of users' folders.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use npufuzz_contract::{Contract, ContractError, Correction};
use npufuzz_model::{BlobId, Case, CaseError, nearest};
use walkdir::WalkDir;

use crate::case_file::{CaseFileError, CaseLines, read_cases};
use crate::contract_file::ContractFile;
use crate::embedded::{self, Embedded};

/// More than any contract may have, so that the parser is the one to refuse a longer file.
const MAX_FILE_BYTES: u64 = 2 << 20;

/// A contract is parsed when it is first asked for.
pub struct Corpus {
    contracts: BTreeMap<Cow<'static, str>, Entry>,
    /// By operator, in the order in which they apply.
    corrections: BTreeMap<Cow<'static, str>, Vec<ContractFile>>,
    families: BTreeMap<Cow<'static, str>, Cow<'static, str>>,
    own_case_files: Vec<PathBuf>,
    saved: OnceLock<BTreeMap<String, Vec<Case>>>,
}

#[derive(Debug, thiserror::Error)]
pub enum CorpusError {
    #[error(
        "no contract for operator `{name}`; did you mean `{nearest}`? `npufuzz operators` lists them, and `--corpus DIR` adds your own"
    )]
    UnknownOperator { name: String, nearest: String },
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{} holds no contract (*.toml) and no cases (*.jsonl)", .0.display())]
    Empty(PathBuf),
    #[error("{first} and {second} are both contracts for {operator}; keep one")]
    Twice { operator: String, first: String, second: String },
    #[error(transparent)]
    Contract(#[from] ContractError),
    #[error(transparent)]
    Cases(#[from] CaseFileError),
    #[error(transparent)]
    Case(#[from] CaseError),
}

struct Entry {
    file: ContractFile,
    parsed: OnceLock<Result<Arc<Contract>, ContractError>>,
}

/// What one folder holds, by operator.
#[derive(Default)]
struct Folder {
    contracts: BTreeMap<String, ContractFile>,
    corrections: Vec<(String, ContractFile)>,
}

impl Corpus {
    /// The shipped corpus, with what `folders` hold at any depth: contracts and corrections
    /// (`*.toml`), families (`families/*.toml`) and saved cases (`*.jsonl`). A later folder's
    /// contract replaces an earlier one with its corrections.
    pub fn load(folders: &[PathBuf]) -> Result<Self, CorpusError> {
        let (corpus, problems) = Self::load_leniently(folders);
        problems.into_iter().next().map_or(Ok(corpus), Err)
    }

    /// Like [`Self::load`], but a file that cannot be listed costs only itself.
    pub fn load_leniently(folders: &[PathBuf]) -> (Self, Vec<CorpusError>) {
        let mut corpus = Self::shipped_import();
        corpus.contracts.extend(embedded::CURATED.iter().map(Entry::shipped));
        let correction = |file: &Embedded| (file.name.into(), vec![ContractFile::shipped(file)]);
        corpus.corrections = embedded::CORRECTED.iter().map(correction).collect();
        let problems = folders.iter().flat_map(|folder| corpus.add_folder(folder)).collect();
        (corpus, problems)
    }

    /// The shipped contracts as the importer wrote them, with none corrected or curated.
    pub fn shipped_import() -> Self {
        Self {
            contracts: embedded::IMPORTED.iter().map(Entry::shipped).collect(),
            corrections: BTreeMap::new(),
            families: embedded::FAMILIES.iter().map(|f| (f.name.into(), f.text.into())).collect(),
            own_case_files: Vec::new(),
            saved: OnceLock::new(),
        }
    }

    /// Adds a contract that a program made, in the place of any for that operator.
    pub fn add_contract(&mut self, contract: Contract) {
        let operator = contract.operator().to_owned();
        let file = ContractFile::own(Path::new(&operator), contract.text().to_owned());
        self.corrections.remove(operator.as_str());
        self.contracts.insert(operator.into(), Entry { file, parsed: Ok(contract.into()).into() });
    }

    /// In alphabetical order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.contracts.keys().map(AsRef::as_ref)
    }

    /// The operators whose contracts or corrections come from users' folders.
    pub fn own_names(&self) -> impl Iterator<Item = &str> {
        let is_own = |name: &&str| {
            self.corrections(name).last().or(self.file(name)).is_some_and(ContractFile::is_own)
        };
        self.names().filter(is_own)
    }

    pub fn contract(&self, name: &str) -> Result<Arc<Contract>, CorpusError> {
        let entry = self.contracts.get(name).ok_or_else(|| self.unknown(name))?;
        let parse = || {
            self.corrections(name).iter().try_fold(self.parse(&entry.file)?, |contract, file| {
                Correction::parse(file.name(), file.text())?
                    .apply_to_parts(&contract.spec, contract.extension())
            })
        };
        Ok(entry.parsed.get_or_init(|| parse().map(Arc::new)).clone()?)
    }

    /// The file with an operator's contract.
    pub fn file(&self, name: &str) -> Option<&ContractFile> {
        self.contracts.get(name).map(|entry| &entry.file)
    }

    /// The files that correct it. After [`Self::load_leniently`] the contract may be missing.
    pub fn corrections(&self, name: &str) -> &[ContractFile] {
        self.corrections.get(name).map_or(&[], Vec::as_slice)
    }

    /// The contract in one file, with its families and without corrections.
    pub fn parse(&self, file: &ContractFile) -> Result<Contract, ContractError> {
        let family = |name: &str| self.families.get(name).map(ToString::to_string);
        Contract::parse_with_families(file.name(), file.text(), &family)
    }

    /// Fits a case to its operator's signature, and gives the contract.
    pub fn conform(&self, case: &mut Case) -> Result<Arc<Contract>, CorpusError> {
        let contract = self.contract(&case.operator)?;
        contract.signature.conform(case)?;
        Ok(contract)
    }

    /// The operator's saved cases, conformed.
    pub fn saved_cases(&self, name: &str) -> Result<Vec<Case>, CorpusError> {
        Ok(self.saved()?.get(name).cloned().unwrap_or_default())
    }

    /// The blobs that saved cases name, which only those of users' folders can.
    pub fn blob_ids(&self) -> Vec<&'static BlobId> {
        let saved = (!self.own_case_files.is_empty()).then(|| self.saved().ok()).flatten();
        saved.into_iter().flat_map(BTreeMap::values).flatten().flat_map(Case::blob_ids).collect()
    }

    fn saved(&self) -> Result<&BTreeMap<String, Vec<Case>>, CaseFileError> {
        match self.saved.get() {
            Some(saved) => Ok(saved),
            None => self.read_saved().map(|saved| self.saved.get_or_init(|| saved)),
        }
    }

    /// What is wrong with the saved cases of users' folders.
    pub fn case_problems(&self) -> Vec<CaseFileError> {
        let problems = |path: &PathBuf| match read_cases(path) {
            Ok(lines) => self.conformed(lines).filter_map(Result::err).collect(),
            Err(error) => vec![error],
        };
        self.own_case_files.iter().flat_map(problems).collect()
    }

    /// `FILE:LINE` of a top-level key in an operator's contract.
    pub fn locate(&self, name: &str, key: &str) -> Option<String> {
        let entry = self.contracts.get(name)?;
        // Of a shipped contract, a user can only change the correction.
        let own =
            self.corrections(name).last().filter(|file| file.is_own() && !entry.file.is_own());
        let file = own.unwrap_or(&entry.file);
        Some(format!("{}:{}", file.name(), file.line_of(key)))
    }

    fn read_saved(&self) -> Result<BTreeMap<String, Vec<Case>>, CaseFileError> {
        let mut cases = Vec::new();
        for file in embedded::CASES {
            // A user's contract may have another signature than the shipped cases were written for.
            let lines = CaseLines::new(Path::new(file.file), Box::new(file.text.as_bytes()));
            cases.extend(self.conformed(lines).flatten());
        }
        for path in &self.own_case_files {
            cases.extend(self.conformed(read_cases(path)?).collect::<Result<Vec<_>, _>>()?);
        }
        let mut saved = BTreeMap::<_, Vec<_>>::new();
        for case in cases {
            saved.entry(case.operator.clone()).or_default().push(case);
        }
        Ok(saved)
    }

    fn conformed(&self, mut lines: CaseLines) -> impl Iterator<Item = Result<Case, CaseFileError>> {
        std::iter::from_fn(move || {
            Some(lines.next()?.and_then(|mut read| match self.conform(&mut read.case) {
                Ok(_) => Ok(read.case),
                Err(error) => Err(lines.error(read.line, error.to_string())),
            }))
        })
    }

    fn unknown(&self, name: &str) -> CorpusError {
        let stem = name.trim().trim_end_matches("GetWorkspaceSize");
        let prefix = if stem.to_lowercase().starts_with("acl") { "" } else { "aclnn" };
        let meant: String = prefix.chars().chain(stem.chars().take(128)).collect();
        let nearest = nearest(&meant, self.names()).unwrap_or_default().to_owned();
        CorpusError::UnknownOperator { name: name.chars().take(128).collect(), nearest }
    }

    fn add_folder(&mut self, folder: &Path) -> Vec<CorpusError> {
        let (mut held, mut problems, mut is_empty) = (Folder::default(), Vec::new(), true);
        let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
        // Editors and Kubernetes volumes keep second copies under names that start with a dot.
        let is_hidden = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(b".");
        for found in walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.file_name()))
        {
            let added = match found {
                Ok(entry) if !entry.file_type().is_file() => Ok(false),
                Ok(entry) => self.add_file(entry.path(), &mut held),
                Err(error) => Err(CorpusError::Read {
                    path: error.path().unwrap_or(folder).to_owned(),
                    cause: error.into_io_error().unwrap_or(io::Error::other("links form a loop")),
                }),
            };
            is_empty &= matches!(added, Ok(false));
            problems.extend(added.err());
        }
        for (operator, file) in held.contracts {
            self.corrections.remove(operator.as_str());
            self.contracts.insert(operator.into(), Entry::new(file));
        }
        for (operator, file) in held.corrections {
            if self.file(&operator).is_none() {
                let (line, problem) =
                    (file.line_of("corrects"), self.unknown(&operator).to_string());
                problems.push(ContractError { file: file.name().to_owned(), line, problem }.into());
            }
            self.corrections.entry(operator.into()).or_default().push(file);
        }
        problems.extend(is_empty.then(|| CorpusError::Empty(folder.to_owned())));
        problems
    }

    /// Whether the file is one that a corpus holds.
    fn add_file(&mut self, path: &Path, held: &mut Folder) -> Result<bool, CorpusError> {
        let has_extension =
            |wanted| path.extension().is_some_and(|e| e.eq_ignore_ascii_case(wanted));
        if has_extension("jsonl") {
            self.own_case_files.push(path.to_owned());
        } else if !has_extension("toml") {
            return Ok(false);
        } else if path.parent().is_some_and(|folder| folder.ends_with("families")) {
            let name = path.file_stem().unwrap_or_default().display().to_string();
            self.families.insert(name.into(), read_text(path)?.into());
        } else {
            held.add(ContractFile::own(path, read_text(path)?))?;
        }
        Ok(true)
    }
}

impl Folder {
    fn add(&mut self, file: ContractFile) -> Result<(), CorpusError> {
        let operator = file.operator()?;
        match self.contracts.get(&operator) {
            _ if file.is_correction() => self.corrections.push((operator, file)),
            Some(first) if first.precedence() == file.precedence() => {
                let (first, second) = (first.name().to_owned(), file.name().to_owned());
                return Err(CorpusError::Twice { operator, first, second });
            }
            Some(first) if first.precedence() > file.precedence() => {}
            _ => drop(self.contracts.insert(operator, file)),
        }
        Ok(())
    }
}

impl Entry {
    fn new(file: ContractFile) -> Self {
        Self { file, parsed: OnceLock::new() }
    }

    fn shipped(file: &Embedded) -> (Cow<'static, str>, Self) {
        (file.name.into(), Self::new(ContractFile::shipped(file)))
    }
}

fn read_text(path: &Path) -> Result<String, CorpusError> {
    let mut text = String::new();
    let read =
        File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_string(&mut text));
    read.map_err(|cause| CorpusError::Read { path: path.to_owned(), cause })?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
