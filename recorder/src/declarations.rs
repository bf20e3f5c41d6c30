//! Where an operator's signature comes from: its contract, or the header of the library in use.

use std::collections::HashMap;
use std::env::consts::ARCH;
use std::fs;
use std::path::{Path, PathBuf};

use npufuzz_corpus::{Corpus, CorpusError};
use npufuzz_importer::declared_signature;
use npufuzz_model::{Direction, Signature, SignatureError};
use walkdir::WalkDir;

pub(crate) struct Declarations {
    corpus: Corpus,
    installed_includes: Vec<PathBuf>,
    /// By include folder and operator: the headers that name its first phase.
    headers: HashMap<PathBuf, HashMap<String, Vec<PathBuf>>>,
}

pub(crate) struct Declaration {
    pub signature: Signature,
    /// It is from a header that shows no output, so any tensor may be written.
    pub has_unknown_outputs: bool,
}

impl Declarations {
    pub fn new(corpus: Corpus, cann_home: Option<&Path>) -> Self {
        let includes =
            |home: &Path| [home.join("include"), home.join(format!("{ARCH}-linux/include"))];
        let installed_includes = cann_home.into_iter().flat_map(includes).collect();
        Self { corpus, installed_includes, headers: HashMap::new() }
    }

    /// The header outranks a contract that was written for another release.
    pub fn find(&mut self, operator: &str, library: &Path) -> Result<Declaration, String> {
        let (signature, is_from_header) =
            match (self.corpus.contract(operator), self.header(operator, library)) {
                (Ok(contract), Some(Ok(declared))) if !declared.same_abi(&contract.signature) => {
                    (declared, true)
                }
                (Ok(contract), _) => (contract.signature.clone(), false),
                (Err(_), Some(Ok(declared))) => (declared, true),
                (Err(_), Some(Err(error))) => return Err(format!("in its header, {error}")),
                (Err(CorpusError::UnknownOperator { .. }), None) => {
                    return Err(
                        "no contract or header declares it; see --cann-home and --corpus".into()
                    );
                }
                (Err(error), None) => return Err(error.to_string()),
            };
        let has_output = signature.params.iter().any(|param| param.direction == Direction::Out);
        Ok(Declaration { signature, has_unknown_outputs: is_from_header && !has_output })
    }

    /// Installations and custom packages have `include` beside the folder of their libraries. So a
    /// package is found even if the program itself adds it to the environment.
    fn header(
        &mut self,
        operator: &str,
        library: &Path,
    ) -> Option<Result<Signature, SignatureError>> {
        let beside = library
            .parent()
            .into_iter()
            .flat_map(|folder| [folder.with_file_name("include"), folder.join("../include")]);
        let folders = beside.chain(self.installed_includes.iter().cloned());
        folders.filter_map(|folder| folder.canonicalize().ok()).find_map(|folder| {
            let index = self.headers.entry(folder).or_insert_with_key(|folder| index(folder));
            let texts = index.get(operator)?.iter().map(|header| read(header));
            texts.filter_map(|text| declared_signature(&text, operator)).min_by_key(Result::is_err)
        })
    }
}

fn index(include: &Path) -> HashMap<String, Vec<PathBuf>> {
    let walk = WalkDir::new(include).follow_links(true).sort_by_file_name().into_iter();
    let of_operators = walk.filter_entry(|entry| {
        entry.depth() != 1 || entry.file_type().is_file() || entry.file_name() == "aclnnop"
    });
    let mut index = HashMap::<_, Vec<_>>::new();
    for file in of_operators.flatten().map(walkdir::DirEntry::into_path) {
        let is_header = file.extension().is_some_and(|extension| extension == "h");
        let text = if is_header { read(&file) } else { continue };
        for (end, _) in text.match_indices("GetWorkspaceSize") {
            let mut words = text[..end].rsplit(|it: char| !it.is_alphanumeric() && it != '_');
            let headers = index.entry(words.next().unwrap_or_default().to_owned()).or_default();
            headers.extend((headers.last() != Some(&file)).then(|| file.clone()));
        }
    }
    index
}

fn read(header: &Path) -> String {
    String::from_utf8_lossy(&fs::read(header).unwrap_or_default()).into_owned()
}
