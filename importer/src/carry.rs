//! Writing an import without losing the work on earlier ones. `docs/import.md` has the rules.

mod edit;
mod facts;
mod folder;
mod operator;
mod report;
mod stamp;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use npufuzz_contract::{Correction, Origin, Spec};
use npufuzz_corpus::{ContractFile, Corpus, CorpusError};

use crate::render::render_parts;
use crate::{Import, ImportError, rule_ids, tree};
use facts::Facts;
use folder::{Held, HeldContract};
use operator::{Carried, Operator, comments_of};
pub use report::{Outcome, Report};
use stamp::{Author, Stamp};

const USERS: [Author; 2] = [Author::User, Author::ImportForUser];

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CarryError {
    #[error(transparent)]
    Import(#[from] ImportError),
    #[error(transparent)]
    Corpus(#[from] CorpusError),
}

/// All that was there before the import.
struct Earlier<'a> {
    out: &'a Path,
    imported: Corpus,
    shipped: Corpus,
    /// With the folders that the user named.
    given: Corpus,
    in_out: Corpus,
    /// With both.
    all: Corpus,
}

impl Import {
    /// Like [`Self::write`], with the shipped corrections and curated contracts and with the user's
    /// own, from `folders` and from `out` itself, wherever they agree with the new pages.
    pub fn write_carrying(&self, out: &Path, folders: &[PathBuf]) -> Result<Report, CarryError> {
        let earlier = Earlier::load(self, out, folders)?;
        let mut report = Report::default();
        let is_given = |name: &str| earlier.given.file(name).is_some_and(ContractFile::is_own);
        self.only(|spec| spec.origin == Origin::Package && !is_given(&spec.operator)).write(out)?;
        let own = earlier.given.own_names().chain(earlier.in_out.own_names());
        for name in BTreeSet::from_iter(self.contracts.keys().map(String::as_str).chain(own)) {
            let new = self.contracts.get(name);
            if new.is_none_or(|new| new.origin != Origin::Package) || is_given(name) {
                earlier.carry(
                    name,
                    new.filter(|new| new.origin != Origin::Package),
                    &mut report,
                )?;
            }
        }
        report.without_page =
            earlier.imported.names().filter(|name| !self.contracts.contains_key(*name)).count();
        Ok(report)
    }

    /// Like [`Self::write`], but a file that may hold a user's work is first moved away. Gives
    /// the places of those.
    pub fn write_plain(&self, out: &Path) -> Result<Vec<PathBuf>, CarryError> {
        let (earlier, mut set_aside) = (Earlier::load(self, out, &[])?, Vec::new());
        for (name, new) in self.contracts.iter().filter(|(_, new)| new.origin != Origin::Package) {
            let shipped = earlier.imported.contract(name).ok();
            let imports = Vec::from_iter(shipped.iter().map(|old| &old.spec).chain([new]));
            let (held, path) = (Held::new(&earlier.in_out, name, &imports), earlier.path_of(name));
            if path.exists() && !held.contract_by(&[Author::Import]).is_some_and(is_at(&path)) {
                set_aside.push(folder::set_aside(&path, out)?);
            }
        }
        self.write(out)?;
        Ok(set_aside)
    }

    fn only(&self, is_wanted: impl Fn(&Spec) -> bool) -> Self {
        let wanted = self.contracts.iter().filter(|(_, spec)| is_wanted(spec));
        let contracts = wanted.map(|(name, spec)| (name.clone(), spec.clone())).collect();
        Self { contracts, ..Self::default() }
    }
}

impl<'a> Earlier<'a> {
    fn load(import: &Import, out: &'a Path, folders: &[PathBuf]) -> Result<Self, CorpusError> {
        let real = |path: &Path| fs::canonicalize(path).ok();
        let is_in_out = |folder: &&PathBuf| {
            real(folder).zip(real(out)).is_some_and(|(folder, out)| folder.starts_with(out))
        };
        let folders: Vec<_> = folders.iter().filter(|folder| !is_in_out(folder)).cloned().collect();
        let given = load_given(import, &folders)?;
        // `out` may be missing or hold other files. Those stay, or are set aside.
        let (in_out, _) = Corpus::load_leniently(&[out.to_owned()]);
        let (all, _) = Corpus::load_leniently(&[&folders[..], &[out.to_owned()]].concat());
        let (imported, shipped) = (Corpus::shipped_import(), Corpus::load(&[])?);
        Ok(Self { out, imported, shipped, given, in_out, all })
    }

    fn path_of(&self, operator: &str) -> PathBuf {
        self.out.join(format!("{operator}.toml"))
    }

    fn carry(&self, name: &str, new: Option<&Spec>, report: &mut Report) -> Result<(), CarryError> {
        let shipped = self.imported.contract(name).ok();
        let shipped = shipped.as_ref().map(|contract| &contract.spec);
        let imports = Vec::from_iter(shipped.into_iter().chain(new));
        let [in_out, given] = [&self.in_out, &self.given].map(|own| Held::new(own, name, &imports));
        let [new, shipped] = [new, shipped].map(|spec| spec.map(|spec| (spec, Facts::of(spec))));
        let mut operator = Operator { name, new, shipped, report };
        operator.note_changes();

        let given_contract = given.contract_by(&USERS);
        let sources = given_contract.iter().map(|own| own.file).chain(given.corrections.clone());
        let sources: Vec<_> = sources.collect();
        // A copy of a user's files gives way to those files.
        let stays = in_out.contract_by(if sources.is_empty() { &USERS } else { &[Author::User] });
        let parts = if let Some(own) = stays {
            for file in sources.iter().filter(|file| file.text() != own.file.text()) {
                let detail = format!("{} is kept, without {}", own.file.name(), file.name());
                operator.note(Outcome::Conflict, detail);
            }
            update_in_place(&mut operator, own)?;
            own.spec.clone().map(|spec| (spec, own.extension.clone()))
        } else {
            let carried = match given_contract {
                Some(own) => operator.copy_own(own),
                None => operator.with_shipped(&self.shipped, &self.all),
            };
            let without_page = || self.without_page(name).filter(|_| !sources.is_empty());
            let Some(mut carried) = carried.or_else(without_page) else { return Ok(()) };
            given.corrections.iter().for_each(|file| operator.correct(&mut carried, file));
            if let Some(previous) = in_out.contract.as_ref().or(given.contract.as_ref()) {
                keep_ids(&mut carried.spec, previous, operator.new.as_ref().map(|new| new.0));
            }
            self.write(&mut operator, &carried, &in_out)?;
            Some((carried.spec, carried.extension))
        };
        // These stay where they are, and apply whenever the folder is loaded.
        in_out.corrections.iter().fold(parts, |parts, file| {
            parts.map(|parts| operator.corrected(&parts.0, &parts.1, file).unwrap_or(parts))
        });
        Ok(())
    }

    /// The shipped contract, for a user's corrections to apply to.
    fn without_page(&self, name: &str) -> Option<Carried> {
        let shipped = self.shipped.contract(name).ok()?;
        let (spec, extension) = (shipped.spec.clone(), shipped.extension().clone());
        let baseline = self.imported.contract(name).ok().map(|old| Facts::of(&old.spec).baseline());
        Some(Carried { spec, extension, comments: Vec::new(), baseline, author: Author::Import })
    }

    fn write(
        &self,
        operator: &mut Operator<'_>,
        carried: &Carried,
        in_out: &Held<'_>,
    ) -> Result<(), ImportError> {
        let mut path = self.path_of(operator.name);
        if let Some(held) = &in_out.contract {
            path = held.file.name().into();
        } else if path.exists() && self.is_in_use(&path, operator.name) {
            path.set_extension("imported.toml");
        }
        let head = format!("{}. An edit here survives the next import.", ContractFile::IMPORT_MARK);
        let text = render_parts(&carried.spec, &carried.extension, &carried.comments.join("\n"))
            .map_err(|error| ImportError::Write {
                path: path.clone(),
                source: std::io::Error::other(error),
            })?;
        let stamp = Stamp { baseline: carried.baseline.clone(), author: carried.author };
        let text = stamp.put_on(&format!("{head}\n{text}"));
        // A copy names the user's files that went into it, and not all may be given this time.
        let loses_nothing = |held: &HeldContract<'_>| match held.author {
            Some(Author::Import) => true,
            Some(Author::ImportForUser) => comments_of(held.file).all(|line| text.contains(&line)),
            _ => false,
        };
        let is_same = tree::read_text(&path).is_ok_and(|old| old == text);
        if path.exists() && !is_same && !in_out.contract.as_ref().is_some_and(loses_nothing) {
            let place = folder::set_aside(&path, self.out)?;
            let detail = format!("{} may hold work of yours", place.display());
            operator.note(Outcome::SetAside, detail);
        }
        folder::write(&path, &text)
    }

    /// Whether the file holds a correction, or another operator than its name says.
    fn is_in_use(&self, path: &Path, operator: &str) -> bool {
        let names = self.in_out.own_names().chain([operator]);
        let of = |name| self.in_out.corrections(name).iter().chain(self.in_out.file(name));
        names.flat_map(of).any(|file| Path::new(file.name()) == path)
    }
}

/// A mistake in a folder that the user named stops the import before anything is written.
fn load_given(import: &Import, folders: &[PathBuf]) -> Result<Corpus, CorpusError> {
    let (given, problems) = Corpus::load_leniently(folders);
    // An operator that only this import has can be corrected too.
    let corrections = || import.contracts.keys().flat_map(|name| given.corrections(name));
    let awaits_import = |problem: &CorpusError| matches!(problem, CorpusError::Contract(error) if corrections().any(|file| file.name() == error.file));
    if let Some(problem) = problems.into_iter().find(|problem| !awaits_import(problem)) {
        return Err(problem);
    }
    for name in given.own_names().chain(import.contracts.keys().map(String::as_str)) {
        for file in given.corrections(name).iter().filter(|file| file.is_own()) {
            Correction::parse(file.name(), file.text())?;
        }
    }
    for file in given.own_names().filter_map(|name| given.file(name)) {
        given.parse(file)?;
    }
    Ok(given)
}

fn is_at(path: &Path) -> impl Fn(&HeldContract<'_>) -> bool {
    move |held| Path::new(held.file.name()) == path
}

fn update_in_place(operator: &mut Operator<'_>, own: &HeldContract<'_>) -> Result<(), ImportError> {
    let moved = operator.follow_own(own).zip(operator.new.as_ref());
    let text = moved.and_then(|(moves, (new, _))| edit::update(own.file.text(), new, &moves));
    let author = own.author.unwrap_or(Author::User);
    let stamp = Stamp { baseline: operator.new_baseline(), author };
    text.map_or(Ok(()), |text| folder::write(Path::new(own.file.name()), &stamp.put_on(&text)))
}

/// A user's store has the ids of the user's last import, which may differ from the shipped ones.
fn keep_ids(spec: &mut Spec, previous: &HeldContract<'_>, plain: Option<&Spec>) {
    let is_import = |spec: &&Spec| spec.origin == Origin::Imported;
    let Some(previous) = previous.spec.as_ref().filter(is_import) else { return };
    let is_taken = |id: &str| {
        // A rule that a correction rewrites is still the rule of the page.
        let [earlier, uncorrected] =
            [Some(previous), plain].map(|spec| spec?.rules.get(id).map(rule_ids::content));
        earlier.is_some() && earlier != uncorrected
    };
    if is_import(&&*spec) {
        rule_ids::keep(spec, previous, is_taken);
    }
}
