//! The contracts and corrections that a user's folders hold, and writing among them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use npufuzz_contract::{Extension, Origin, Spec};
use npufuzz_corpus::{ContractFile, Corpus};

use super::stamp::{Author, Stamp};
use crate::render::render;
use crate::{ImportError, tree};

/// Within `--out`. Its files end in `.old`, so no corpus loads them.
const SET_ASIDE: &str = "replaced";

/// What some folders hold for one operator.
pub struct Held<'a> {
    pub contract: Option<HeldContract<'a>>,
    pub corrections: Vec<&'a ContractFile>,
}

pub struct HeldContract<'a> {
    pub file: &'a ContractFile,
    /// `None` if the file has a mistake.
    pub spec: Option<Spec>,
    pub extension: Extension,
    pub stamp: Option<Stamp>,
    /// `None` for a plain import of another revision, which may or may not have been edited.
    pub author: Option<Author>,
}

impl<'a> Held<'a> {
    /// `imports` are the plain imports of the operator that are at hand.
    pub fn new(corpus: &'a Corpus, operator: &str, imports: &[&Spec]) -> Self {
        let contract = corpus.file(operator).filter(|file| file.is_own()).map(|file| {
            let parsed = corpus.parse(file).ok();
            let extension = parsed.as_ref().map(|own| own.extension().clone()).unwrap_or_default();
            let spec = parsed.map(|contract| contract.spec);
            let stamp = Stamp::read(file.text());
            let author = match (&stamp, &spec) {
                (Some(stamp), _) => Some(stamp.author),
                (None, Some(spec)) => guess_author(file.text(), spec, imports),
                (None, None) => Some(Author::User),
            };
            HeldContract { file, spec, extension, stamp, author }
        });
        let corrections = corpus.corrections(operator).iter().filter(|file| file.is_own());
        Self { contract, corrections: corrections.collect() }
    }

    pub fn contract_by(&self, authors: &[Author]) -> Option<&HeldContract<'a>> {
        let is_theirs = |author| authors.contains(&author);
        self.contract.as_ref().filter(|held| held.author.is_some_and(is_theirs))
    }
}

fn guess_author(text: &str, spec: &Spec, imports: &[&Spec]) -> Option<Author> {
    let is_as_rendered = render(spec, "").is_ok_and(|plain| plain.lines().eq(text.lines()));
    if spec.origin != Origin::Imported || !is_as_rendered {
        Some(Author::User)
    } else if imports.contains(&spec) {
        Some(Author::Import)
    } else {
        let is_edit_of =
            |import: &&Spec| spec.revision.is_some() && import.revision == spec.revision;
        imports.iter().any(is_edit_of).then_some(Author::User)
    }
}

/// Replaces the file at once, so that an interruption leaves the old one.
pub fn write(path: &Path, text: &str) -> Result<(), ImportError> {
    if tree::read_text(path).is_ok_and(|old| old == text) {
        return Ok(());
    }
    // A link stays one.
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let partial = target.with_extension("partial");
    let written = fs::write(&partial, text).and_then(|()| fs::rename(&partial, &target));
    written.map_err(|source| ImportError::Write { path: path.to_owned(), source })
}

/// Moves a file to a name that is not yet taken, and gives that.
pub fn set_aside(path: &Path, out: &Path) -> Result<PathBuf, ImportError> {
    let (folder, name) = (out.join(SET_ASIDE), path.file_name().unwrap_or_default().display());
    let mut places = (1..).map(|number| folder.join(format!("{name}.{number}.old")));
    let place = places.find(|place| !place.exists()).unwrap_or_default();
    let moved: io::Result<()> = fs::create_dir_all(&folder).and_then(|()| fs::rename(path, &place));
    moved.map_err(|source| ImportError::Write { path: place.clone(), source })?;
    Ok(place)
}
