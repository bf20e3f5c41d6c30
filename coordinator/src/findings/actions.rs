//! What users do to findings. Each action has another that undoes it.

use npufuzz_model::nearest;
use serde::{Deserialize, Serialize};

use super::entry::{Entry, ids};
use super::{Ledger, Suppression};

const MAX_REASON_BYTES: usize = 2000;
pub(super) const MAX_SUPPRESSIONS: usize = 256;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Dismiss {
        id: String,
        reason: String,
    },
    /// Takes a dismissal back.
    Reopen {
        id: String,
    },
    Merge {
        id: String,
        into: String,
    },
    /// Makes a merged finding or variant a finding of its own.
    Unmerge {
        id: String,
    },
    Suppress(Suppression),
    /// Removes every suppression with this expression.
    Unsuppress {
        expression: String,
    },
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum LedgerError {
    #[error("no finding has the id `{id}`{}; `npufuzz findings` lists them", suggestion(nearest))]
    UnknownId { id: String, nearest: Option<String> },
    #[error("give a reason of 1 to {MAX_REASON_BYTES} bytes")]
    Reason,
    #[error("finding {0} is not dismissed by hand, so it cannot be reopened")]
    NotDismissed(String),
    #[error("{0} and {1} are one finding already")]
    AlreadyMerged(String, String),
    #[error("findings of different operators cannot be merged: {0} and {1}")]
    DifferentOperators(String, String),
    #[error("{0} is not merged into another finding; give one of the ids in a finding's `merged`")]
    NotMerged(String),
    #[error("cannot suppress by this expression: {0}")]
    Expression(String),
    #[error("not a pattern of operator names: {0}")]
    Operators(String),
    #[error("there are {MAX_SUPPRESSIONS} suppressions, which is the limit; remove one first")]
    TooManySuppressions,
    #[error("no suppression has the expression `{0}`")]
    UnknownSuppression(String),
}

fn suggestion(nearest: &Option<String>) -> String {
    nearest.as_ref().map(|id| format!(" (the nearest is {id})")).unwrap_or_default()
}

impl Ledger {
    pub fn act(&mut self, action: Action) -> Result<(), LedgerError> {
        self.perform(action).map(drop)
    }

    /// Also gives what the user should know of the outcome.
    pub(crate) fn perform(&mut self, action: Action) -> Result<Option<String>, LedgerError> {
        match action {
            Action::Dismiss { id, reason } => self.dismiss(&id, &reason),
            Action::Reopen { id } => self.reopen(id).map(|()| None),
            Action::Merge { id, into } => self.merge(id, into),
            Action::Unmerge { id } => self.unmerge(id).map(|()| None),
            Action::Suppress(suppression) => Ok(Some(match self.suppress(suppression)? {
                0 => "It matches no finding so far.".to_owned(),
                1 => "It matches 1 finding.".to_owned(),
                count => format!("It matches {count} findings."),
            })),
            Action::Unsuppress { expression } => {
                self.unsuppress(&expression, |_| true).map(|_| None)
            }
        }
    }

    /// An id that a user has merged away stands for what it named before that.
    fn dismiss(&mut self, id: &str, reason: &str) -> Result<Option<String>, LedgerError> {
        check_reason(reason)?;
        let root = self.root_id(id)?;
        let mut part = match root == id {
            true => self.now.family(self.now.entry(id)).members().collect(),
            false => self.now.groups_around(id).part_with(id),
        };
        if part.iter().any(|entry| entry.dismissed.is_none()) {
            part.retain(|entry| entry.dismissed.is_none());
        }
        let entries = self.now.entries_of(self.now.entry(id).operator());
        let number = entries.map(|entry| entry.dismissal_number).max().unwrap_or(0) + 1;
        for member in ids(part) {
            self.edit(&member, |entry| {
                (entry.dismissed, entry.dismissal_number) = (Some(reason.to_owned()), number);
            });
        }
        Ok(self.partly_dismissed(&root))
    }

    fn reopen(&mut self, id: String) -> Result<(), LedgerError> {
        let family = self.now.family(self.now.entry(&self.root_id(&id)?));
        let dismissed = || family.members().filter(|entry| entry.dismissed.is_some());
        let last = dismissed().map(|entry| entry.dismissal_number).max();
        let last = last.ok_or(LedgerError::NotDismissed(id))?;
        for member in ids(dismissed().filter(|entry| entry.dismissal_number == last)) {
            self.edit(&member, |entry| entry.dismissed = None);
        }
        Ok(())
    }

    fn merge(&mut self, id: String, into: String) -> Result<Option<String>, LedgerError> {
        let (absorbed, root) = (self.root_id(&id)?, self.root_id(&into)?);
        let [left, right] = [&absorbed, &root].map(|id| self.now.entry(id).operator().to_owned());
        if absorbed == root {
            return Err(LedgerError::AlreadyMerged(id, into));
        }
        if left != right {
            return Err(LedgerError::DifferentOperators(left, right));
        }
        let groups = self.now.groups_around(&absorbed);
        // The id that the user named holds the merge if it can, so that it also undoes it.
        let is_its_own = groups.led_by(&absorbed).iter().any(|entry| entry.id == id);
        let holder = if is_its_own { id } else { absorbed.clone() };
        if groups.was_taken_out_of(&absorbed, &root) {
            self.edit(&absorbed, |entry| entry.ties.is_kept_apart = false);
        } else {
            self.edit(&holder, |entry| entry.ties.merged_by_user = Some(root.clone()));
        }
        self.regroup(&absorbed);
        Ok(self.partly_dismissed(&root))
    }

    /// Takes back the merge that a user made of this id, or else takes one variant out.
    fn unmerge(&mut self, id: String) -> Result<(), LedgerError> {
        let root = self.root_id(&id)?;
        if root == id {
            return Err(LedgerError::NotMerged(id));
        }
        let members = ids(self.now.family(self.now.entry(&root)).members());
        let is_apart = |ledger: &Self| ledger.root_id(&id) != ledger.root_id(&root);
        for member in ids(self.now.groups_around(&id).led_by(&id)) {
            self.edit(&member, |entry| entry.ties.merged_by_user = None);
        }
        self.regroup(&id);
        let take_out = |entry: &mut Entry| {
            (entry.ties.is_kept_apart, entry.ties.merged_by_user) = (true, None);
        };
        if !is_apart(self) {
            self.edit(&id, take_out);
            self.regroup(&id);
        }
        if !is_apart(self) {
            // What was merged into it has since been tied to the rest, and stays there.
            let followers = self.now.entries_of(self.now.entry(&id).operator());
            let followers = followers.filter(|it| it.ties.merged_by_user.as_ref() == Some(&id));
            for follower in ids(followers) {
                self.edit(&follower, |entry| entry.ties.merged_by_user = Some(root.clone()));
            }
            self.edit(&id, take_out);
            self.regroup(&id);
        }
        // A part that hung on the finding only through this one stays in it.
        for member in members {
            let own = self.root_id(&member)?;
            if ![self.root_id(&id)?, self.root_id(&root)?].contains(&own) {
                self.edit(&own, |entry| entry.ties.merged_by_user = Some(root.clone()));
                self.regroup(&own);
            }
        }
        self.list(&id);
        Ok(())
    }

    fn partly_dismissed(&self, id: &str) -> Option<String> {
        let family = self.now.family(self.now.entry(id));
        let (closed, open): (Vec<_>, Vec<_>) =
            family.members().partition(|it| it.dismissed.is_some());
        let ([closed, open], root) =
            ([closed, open].map(|part| ids(part).join(", ")), family.root());
        (!closed.is_empty() && !open.is_empty()).then(|| {
            format!(
                "Finding {} stays open: it holds {open}, and only {closed} is dismissed.",
                root.id
            )
        })
    }

    fn root_id(&self, id: &str) -> Result<String, LedgerError> {
        let entry = self.now.find(id).ok_or_else(|| {
            let listed = self.now.all().filter(|entry| !entry.provisional);
            let nearest = nearest(id, listed.map(|entry| entry.id.as_str())).map(str::to_owned);
            LedgerError::UnknownId { id: id.to_owned(), nearest }
        })?;
        Ok(self.now.family(entry).root().id.clone())
    }
}

pub(super) fn check_reason(reason: &str) -> Result<(), LedgerError> {
    let fits = (1..=MAX_REASON_BYTES).contains(&reason.trim().len());
    fits.then_some(()).ok_or(LedgerError::Reason)
}
