//! What users do to findings.

use globset::Glob;
use npufuzz_contract::Expr;
use npufuzz_model::{Kind, nearest};
use serde::{Deserialize, Serialize};

use super::entry::{Entry, holds};
use super::{Key, Ledger};

const MAX_REASON_BYTES: usize = 2000;
const MAX_SUPPRESSIONS: usize = 256;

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
    Unsuppress {
        expression: String,
    },
}

/// Dismisses every finding, present or future, whose cases all satisfy an expression.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Suppression {
    pub expression: String,
    /// A name, or a pattern such as `aclnnForeach*`.
    pub operators: String,
    pub kind: Option<Kind>,
    pub reason: String,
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
        match action {
            Action::Dismiss { id, reason } => {
                check_reason(&reason)?;
                self.edit(&self.root_id(&id)?, |entry| entry.dismissed = Some(reason));
            }
            Action::Reopen { id } => {
                let root = self.root_id(&id)?;
                self.entries[&root].dismissed.as_ref().ok_or(LedgerError::NotDismissed(id))?;
                self.edit(&root, |entry| entry.dismissed = None);
            }
            Action::Merge { id, into } => self.merge(id, into)?,
            Action::Unmerge { id } => {
                if self.root_id(&id)? == id {
                    return Err(LedgerError::NotMerged(id));
                }
                self.edit(&id, |entry| {
                    (entry.merged_into, entry.placed_by_user, entry.provisional) =
                        (None, true, false);
                });
            }
            Action::Suppress(suppression) => self.suppress(suppression)?,
            Action::Unsuppress { expression } => {
                if !self.suppressions.iter().any(|known| known.expression == expression) {
                    return Err(LedgerError::UnknownSuppression(expression));
                }
                self.suppressions.retain(|known| known.expression != expression);
                self.changed.insert(Key::Suppressions);
            }
        }
        Ok(())
    }

    fn merge(&mut self, id: String, into: String) -> Result<(), LedgerError> {
        let (absorbed, root) = (self.root_id(&id)?, self.root_id(&into)?);
        let [left, right] = [&absorbed, &root].map(|id| self.entries[id].operator().to_owned());
        if absorbed == root {
            return Err(LedgerError::AlreadyMerged(id, into));
        }
        if left != right {
            return Err(LedgerError::DifferentOperators(left, right));
        }
        for member in self.family(&self.entries[&absorbed]).ids() {
            self.edit(&member, |entry| entry.placed_by_user = true);
        }
        self.absorb(&absorbed, &root);
        Ok(())
    }

    fn suppress(&mut self, suppression: Suppression) -> Result<(), LedgerError> {
        check_reason(&suppression.reason)?;
        Expr::parse(&suppression.expression)
            .map_err(|error| LedgerError::Expression(error.to_string()))?;
        Glob::new(&suppression.operators)
            .map_err(|error| LedgerError::Operators(error.to_string()))?;
        if self.suppressions.len() >= MAX_SUPPRESSIONS {
            return Err(LedgerError::TooManySuppressions);
        }
        self.suppressions.retain(|known| *known != suppression);
        self.suppressions.push(suppression);
        self.changed.insert(Key::Suppressions);
        Ok(())
    }

    fn root_id(&self, id: &str) -> Result<String, LedgerError> {
        let entry = self.entries.get(id).ok_or_else(|| {
            let listed = self.entries.values().filter(|entry| !entry.provisional);
            let nearest = nearest(id, listed.map(|entry| entry.id.as_str())).map(str::to_owned);
            LedgerError::UnknownId { id: id.to_owned(), nearest }
        })?;
        Ok(self.family(entry).root().id.clone())
    }
}

fn check_reason(reason: &str) -> Result<(), LedgerError> {
    let fits = (1..=MAX_REASON_BYTES).contains(&reason.trim().len());
    fits.then_some(()).ok_or(LedgerError::Reason)
}

impl Suppression {
    pub(super) fn covers(&self, entry: &Entry) -> bool {
        let names = |glob: Glob| glob.compile_matcher().is_match(entry.operator());
        self.kind.is_none_or(|kind| kind == entry.kind())
            && Expr::parse(&self.expression).is_ok_and(|expr| holds(&expr, &entry.hit, entry.soc))
            && Glob::new(&self.operators).is_ok_and(names)
    }
}
