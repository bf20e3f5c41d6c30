//! Habits: harmless departures from the pages that run through a whole library.
//!
//! One operator that takes rank 0 against its page has a lax check. When hundreds do, that is how
//! the library works, and no maintainer wants an issue for each.

use std::collections::{BTreeSet, HashMap};

use npufuzz_model::{Arg, Hit, Kind, Severity};

use super::entry::Entry;
use super::known_issues;

/// What so many operators share is a habit.
pub(super) const LEAST_OPERATORS: usize = 10;
const GREATEST_USUAL_RANK: usize = 8;

/// The operators that show each departure.
#[derive(Default)]
pub(super) struct Habits(HashMap<&'static str, BTreeSet<String>>);

pub(super) struct Habit {
    /// Completes "operators ...".
    pub conduct: &'static str,
    pub operators: usize,
}

impl Habits {
    pub fn among<'a>(entries: impl Iterator<Item = &'a Entry>) -> Self {
        let mut habits = Self::default();
        entries.for_each(|entry| habits.note(entry));
        habits
    }

    pub fn note(&mut self, entry: &Entry) {
        let stands = entry.obsolete.is_none() && entry.shows_alone();
        let Some(conduct) = conduct(&entry.hit).filter(|_| stands) else { return };
        let operators = self.0.entry(conduct).or_default();
        if !operators.contains(entry.operator()) {
            operators.insert(entry.operator().to_owned());
        }
    }

    /// The habit that explains an entry. What was publicly reported as a bug stays one.
    pub fn of(&self, entry: &Entry) -> Option<Habit> {
        let conduct = conduct(&entry.hit)?;
        let operators = self.0.get(conduct)?.len();
        (operators >= LEAST_OPERATORS && known_issues::address(entry).is_none())
            .then_some(Habit { conduct, operators })
    }
}

/// `None` for what is a bug however many operators do it.
pub(super) fn conduct(hit: &Hit) -> Option<&'static str> {
    match hit.signature.kind {
        Kind::InvalidAccepted
            if hit.severity == Severity::Medium
                && has_empty_tensor(hit)
                && hit.message.lines().count() == hit.model_notes().count() =>
        {
            Some("return early for an empty tensor, before they check the sizes of others")
        }
        // The call went on to do harm.
        _ if hit.severity != Severity::Low => None,
        Kind::WrongCode => Some("refuse with another code than the page's"),
        Kind::InvalidAccepted => leniency(hit),
        _ => None,
    }
}

fn leniency(hit: &Hit) -> Option<&'static str> {
    let facet_of = |rule| facet_of(hit, rule);
    let ranks = hit.broken.iter().filter_map(|rule| facet_of(rule).filter(|(_, f)| *f == "rank"));
    let tensors = ranks.flat_map(|(arg, _)| std::iter::once(arg).chain(arg.members()));
    let odd_rank = tensors.filter_map(|arg| match arg {
        Arg::Tensor(tensor) if tensor.rank() == 0 => Some("accept a tensor of rank 0"),
        Arg::Tensor(tensor) if tensor.rank() > GREATEST_USUAL_RANK => Some("accept a rank above 8"),
        _ => None,
    });
    odd_rank.min().or(match facet_of(&hit.signature.cause) {
        // A shape of the wrong size is harm, and does not get here.
        Some((_, "rank" | "shape")) => {
            Some("accept a view, a broadcast or a longer input for a shape")
        }
        _ if has_empty_tensor(hit) => Some("accept an empty tensor without the other checks"),
        Some((Arg::Scalar(_), "dtype" | "dtype-match")) => {
            Some("accept a scalar of an unlisted dtype")
        }
        Some((_, "dtype" | "dtype-match")) => Some("accept an unlisted dtype or mixture"),
        Some((_, "value" | "size")) => Some("accept a number outside the page's limits"),
        // An import gets other rules wrong too often for their number to say anything.
        _ => hit.doubt.is_none().then_some("let calls past a lesser rule of the page"),
    })
}

fn has_empty_tensor(hit: &Hit) -> bool {
    hit.case.tensors().any(|(_, tensor)| tensor.is_empty())
}

/// A rule that a facet makes is named for its argument and that facet.
pub(super) fn facet_of<'a>(hit: &'a Hit, rule: &'a str) -> Option<(&'a Arg, &'a str)> {
    let (argument, facet) = rule.split_once('-')?;
    Some((hit.case.args.get(argument)?, facet))
}
