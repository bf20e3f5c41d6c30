//! Counting the operators that share each habit.

use std::collections::{BTreeSet, HashMap};

use npufuzz_policy::{Excuse, HABIT_OPERATORS};

use super::entry::Entry;

/// By the id of the habit.
#[derive(Default)]
pub(super) struct Habits(HashMap<&'static str, BTreeSet<String>>);

pub(super) struct Habit {
    pub excuse: &'static Excuse,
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
        let Some(habit) = entry.derived.habit.filter(|_| stands) else { return };
        let operators = self.0.entry(habit.id).or_default();
        if !operators.contains(entry.operator()) {
            operators.insert(entry.operator().to_owned());
        }
    }

    /// The habit that explains an entry, if enough operators share it.
    pub fn of(&self, entry: &Entry) -> Option<Habit> {
        let excuse = entry.derived.habit?;
        let operators = self.0.get(excuse.id)?.len();
        (operators >= HABIT_OPERATORS).then_some(Habit { excuse, operators })
    }
}
