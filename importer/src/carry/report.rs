//! What an import did with the contracts that were there before it.

use std::fmt;

/// Shown as a line for each thing to look at, then the counts.
#[derive(Debug, Default)]
pub struct Report {
    notes: Vec<(Outcome, String, String)>,
    /// Shipped operators that the import has no page for.
    pub(super) without_page: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Outcome {
    CarriedCorrection,
    CarriedCurated,
    CarriedOwn,
    /// No shipped contract has its name.
    New,
    /// The page's facts differ from those of the shipped import.
    Changed,
    /// Carried, but the page has more lines that were not understood.
    Review,
    /// A user's contract that cannot be compared with a page.
    Kept,
    /// A file was moved out of the way.
    SetAside,
    Obsolete,
    Conflict,
}

impl Report {
    pub(super) fn note(&mut self, outcome: Outcome, subject: &str, detail: impl ToString) {
        self.notes.push((outcome, subject.to_owned(), detail.to_string()));
    }

    /// The operators with this outcome.
    pub fn operators(&self, outcome: Outcome) -> Vec<&str> {
        self.notes.iter().filter(|note| note.0 == outcome).map(|note| note.1.as_str()).collect()
    }
}

impl Outcome {
    /// What its line starts with, if it gets one.
    fn label(self) -> Option<&'static str> {
        Some(match self {
            Self::CarriedCorrection | Self::CarriedCurated => return None,
            Self::CarriedOwn => "carried",
            Self::New => "new",
            Self::Changed => "changed",
            Self::Review => "review",
            Self::Kept => "kept",
            Self::SetAside => "set aside",
            Self::Obsolete => "obsolete",
            Self::Conflict => "conflict",
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Outcome::*;
        let mut notes = Vec::from_iter(&self.notes);
        notes.sort_by_key(|note| note.0);
        for (outcome, operator, detail) in notes {
            if let Some(label) = outcome.label() {
                writeln!(out, "{label} {operator}: {detail}")?;
            }
        }
        let count = |outcome| self.operators(outcome).len();
        let [corrections, curated, own] =
            [CarriedCorrection, CarriedCurated, CarriedOwn].map(count);
        let [new, changed, review, kept, aside, obsolete, conflicts] =
            [New, Changed, Review, Kept, SetAside, Obsolete, Conflict].map(count);
        writeln!(out, "Carried: {corrections} corrections, {curated} curated, {own} of your own")?;
        writeln!(out, "Conflicts: {conflicts}, obsolete: {obsolete}, to review: {review}")?;
        if kept + aside > 0 {
            writeln!(out, "Kept as they are: {kept}, set aside: {aside}")?;
        }
        writeln!(
            out,
            "Against the shipped import: {changed} changed, {new} new, {} with no page here",
            self.without_page
        )
    }
}
