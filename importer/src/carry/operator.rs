//! One operator's contract for the new release: the new import, with what still holds of the old.

use npufuzz_contract::{Contract, Correction, Extension, Origin, Spec};
use npufuzz_corpus::{ContractFile, Corpus};

use super::facts::{Baseline, Facts, Moves};
use super::folder::HeldContract;
use super::report::{Outcome, Report};
use super::stamp::Author;

/// A contract on its way to its file.
pub struct Carried {
    pub spec: Spec,
    pub extension: Extension,
    /// For the head of the file: what went into it, and the reasons of its corrections.
    pub comments: Vec<String>,
    pub baseline: Option<Baseline>,
    pub author: Author,
}

pub struct Operator<'a> {
    pub name: &'a str,
    /// Absent if no page was found for it.
    pub new: Option<(&'a Spec, Facts)>,
    /// Absent if it is not shipped.
    pub shipped: Option<(&'a Spec, Facts)>,
    pub report: &'a mut Report,
}

impl Operator<'_> {
    pub fn note(&mut self, outcome: Outcome, detail: impl ToString) {
        self.report.note(outcome, self.name, detail);
    }

    pub fn new_baseline(&self) -> Option<Baseline> {
        self.new.as_ref().map(|(_, facts)| facts.baseline())
    }

    /// The facts in which the new page differs from the shipped import.
    fn changes(&self) -> Option<String> {
        let changes = self.shipped.as_ref()?.1.changes_to(&self.new.as_ref()?.1);
        (!changes.is_empty()).then(|| changes.join(", "))
    }

    pub fn note_changes(&mut self) {
        match (self.changes(), &self.new, &self.shipped) {
            (Some(changes), ..) => self.note(Outcome::Changed, changes),
            (None, Some((new, _)), None) => {
                self.note(Outcome::New, new.page.clone().unwrap_or_default())
            }
            _ => {}
        }
    }

    /// The new import with the shipped correction, or the shipped curated contract in its place.
    /// That is built on the families of `all`, which a user may have replaced.
    pub fn with_shipped(&mut self, shipped: &Corpus, all: &Corpus) -> Option<Carried> {
        let (spec, baseline) = (self.new.as_ref()?.0.clone(), self.new_baseline());
        let mut carried = Carried {
            spec,
            extension: Extension::default(),
            comments: Vec::new(),
            baseline,
            author: Author::Import,
        };
        shipped.corrections(self.name).iter().for_each(|file| self.correct(&mut carried, file));
        match shipped.file(self.name).map(|file| (file, all.parse(file))) {
            Some((file, Ok(contract))) if contract.spec.origin == Origin::Curated => {
                self.curate(&mut carried, &contract, file)
            }
            Some((_, Err(error))) => self.note(Outcome::Conflict, error),
            _ => {}
        }
        Some(carried)
    }

    fn curate(&mut self, carried: &mut Carried, curated: &Contract, file: &ContractFile) {
        let old = self.shipped.as_ref().map(|(_, facts)| facts.baseline());
        let Some((moves, unread)) = self.follow(old.as_ref(), file) else {
            let changes = self.changes().unwrap_or_default();
            let detail = format!(
                "the page changed in {changes}, so its import takes the place of {}",
                file.name()
            );
            return self.note(Outcome::Conflict, detail);
        };
        (carried.spec, carried.extension) = (curated.spec.clone(), curated.extension().clone());
        self.move_to_new_page(&mut carried.spec, &mut carried.extension, &moves);
        // Those lines may hold a new rule, so no call is known to be valid.
        carried.spec.complete &= unread.is_empty();
        carried.spec.unread.extend(unread);
        carried.comments.push(format!("From {}.", file.name()));
        self.note(Outcome::CarriedCurated, file.name());
    }

    /// If the new page has the facts of the old: where its lines went, and those to review.
    fn follow(&mut self, old: Option<&Baseline>, file: &ContractFile) -> Option<(Moves, Vec<u32>)> {
        let (old, new) = (old?, self.new_baseline()?);
        let moves = old.moves_to(&new)?;
        let unread = old.newly_unread(&new, &moves);
        if !unread.is_empty() {
            let name = file.name();
            let detail = format!("{name} may lack what the page adds in lines {unread:?}");
            self.note(Outcome::Review, detail);
        }
        Some((moves, unread))
    }

    fn move_to_new_page(&self, spec: &mut Spec, extension: &mut Extension, moves: &Moves) {
        let Some((new, _)) = &self.new else { return };
        spec.move_lines(&|line| moves.of(line));
        extension.move_lines(&|line| moves.of(line));
        (spec.release, spec.repository) = (new.release.clone(), new.repository.clone());
        (spec.revision, spec.page) = (new.revision.clone(), new.page.clone());
    }

    /// The page that a user's contract was written for.
    fn baseline_of(&self, own: &HeldContract<'_>) -> Option<Baseline> {
        let spec = own.spec.as_ref()?;
        let cites = |(import, _): &&(&Spec, Facts)| match (&spec.revision, &import.revision) {
            (Some(own), Some(other)) => own.starts_with(other) || other.starts_with(own),
            _ => false,
        };
        let is_of_shipped = |(import, _): &&(&Spec, Facts)| {
            spec.revision.is_none() && (spec.release.is_none() || spec.release == import.release)
        };
        let cited = self.new.iter().chain(&self.shipped).find(cites);
        let import = cited.or(self.shipped.as_ref().filter(is_of_shipped));
        let stamped = own.stamp.as_ref().and_then(|stamp| stamp.baseline.clone());
        stamped.or_else(|| import.map(|(_, facts)| facts.baseline()))
    }

    /// Where the lines of a user's contract went, if it still agrees with the page.
    pub fn follow_own(&mut self, own: &HeldContract<'_>) -> Option<Moves> {
        let (old, name) = (self.baseline_of(own), own.file.name());
        let moves = self.follow(old.as_ref(), own.file).map(|(moves, _)| moves);
        let (outcome, detail) = match (&moves, &own.spec, &self.new, old) {
            (_, None, ..) => (Outcome::Conflict, "does not load; `npufuzz check` says why"),
            (Some(_), ..) => (Outcome::CarriedOwn, "agrees with the page"),
            (_, _, None, _) => (Outcome::Kept, "has no page here"),
            (_, _, _, None) => (Outcome::Kept, "was written for a page that is not at hand"),
            _ => (Outcome::Conflict, "was written for other facts than the page has; it is kept"),
        };
        self.note(outcome, format!("{name} {detail}"));
        moves
    }

    /// A user's contract from another folder. One that is in conflict is still the user's word.
    pub fn copy_own(&mut self, own: &HeldContract<'_>) -> Option<Carried> {
        let (moves, mut spec) = (self.follow_own(own), own.spec.clone()?);
        let mut extension = own.extension.clone();
        let baseline = match &moves {
            Some(moves) => {
                self.move_to_new_page(&mut spec, &mut extension, moves);
                self.new_baseline()
            }
            None => self.baseline_of(own),
        };
        let comments = [format!("From {}.", own.file.name())].into_iter();
        let is_users = |line: &String| !line.starts_with(&ContractFile::IMPORT_MARK[2..]);
        let comments = comments.chain(comments_of(own.file).filter(is_users)).collect();
        Some(Carried { spec, extension, comments, baseline, author: Author::ImportForUser })
    }

    pub fn correct(&mut self, carried: &mut Carried, file: &ContractFile) {
        if let Some(corrected) = self.corrected(&carried.spec, &carried.extension, file) {
            (carried.spec, carried.extension) = corrected;
            carried.comments.push(format!("Corrected by {}.", file.name()));
            carried.comments.extend(comments_of(file));
            if file.is_own() {
                carried.author = Author::ImportForUser;
            }
        }
    }

    /// `None` if the correction is in conflict or changes nothing.
    pub fn corrected(
        &mut self,
        spec: &Spec,
        extension: &Extension,
        file: &ContractFile,
    ) -> Option<(Spec, Extension)> {
        let applied = Correction::parse(file.name(), file.text()).and_then(|mut correction| {
            if let Some(((_, old), (_, new))) = self.shipped.as_ref().zip(self.new.as_ref()) {
                let moves = old.moves_to(new);
                correction.move_lines(&|line| moves.of(line));
            }
            correction.apply_to_parts(spec, extension)
        });
        let corrected = applied.map_err(|error| self.note(Outcome::Conflict, error)).ok()?;
        let is_same = |before: Contract| before.meaning_hash() == corrected.meaning_hash();
        if Contract::from_parts(spec.clone(), extension.clone()).is_ok_and(is_same) {
            self.note(Outcome::Obsolete, format!("the contract has all that {} sets", file.name()));
            return None;
        }
        let outcome = if file.is_own() { Outcome::CarriedOwn } else { Outcome::CarriedCorrection };
        self.note(outcome, format!("{} applies", file.name()));
        let extension = corrected.extension().clone();
        Some((corrected.spec, extension))
    }
}

/// The comments at the head of a file.
pub fn comments_of(file: &ContractFile) -> impl Iterator<Item = String> {
    let comments = file.text().lines().map_while(|line| line.strip_prefix('#'));
    comments.map(|comment| comment.trim().to_owned())
}
