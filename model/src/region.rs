//! Trigger regions: when a finding fires.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One way to set a finding off. A region is the disjunction of its triggers.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trigger {
    /// All of these hold.
    pub conditions: Vec<Condition>,
    /// Whether time ran out before every factor was varied.
    pub partial: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Condition {
    /// An expression that can stand as an operand of `&&`.
    pub text: String,
    /// What it constrains, such as `self.shape[1]`.
    pub term: String,
    pub pattern: Pattern,
}

/// The gist of a condition, by which two descriptions of one cause are recognised.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pattern {
    /// Breaks the rule with this id.
    Breaks(String),
    /// A length at some residues of this period.
    Periodic(u64),
    /// A length from this one up.
    LengthFrom(u64),
    /// Lengths within bounds, or too irregular to describe.
    LengthWithin,
    Empty,
    RankZero,
    Null,
    /// A view that is strided or offset.
    View,
    /// Two operands of different shapes.
    Broadcast,
    /// Values inside a tensor.
    Contents,
    /// The value of a number, or of an array's element.
    Value,
    /// Ordinary choices that select a code path: a dtype, format, rank, flag or mode.
    Path,
}

impl Trigger {
    /// The expression that holds where any of `triggers` does.
    pub fn region<'a>(triggers: impl IntoIterator<Item = &'a Self>) -> Option<String> {
        let mut terms: Vec<Vec<&str>> = Vec::new();
        for trigger in triggers {
            let texts: Vec<_> = trigger.conditions.iter().map(|c| c.text.as_str()).collect();
            let implies = |narrow: &[&str], wide: &[&str]| wide.iter().all(|c| narrow.contains(c));
            if !terms.iter().any(|known| implies(&texts, known)) {
                terms.retain(|known| !implies(known, &texts));
                terms.push(texts);
            }
        }
        let mut shared = terms.first()?.clone();
        shared.retain(|text| terms.iter().all(|term| term.contains(text)));
        if terms.len() == 1 {
            return Some(conjunction(&shared));
        }
        let variants = terms.iter().map(|term| {
            let own: Vec<_> = term.iter().copied().filter(|text| !shared.contains(text)).collect();
            if own.len() > 1 { format!("({})", conjunction(&own)) } else { conjunction(&own) }
        });
        let variants = variants.collect::<Vec<_>>().join(" || ");
        Some(match shared.as_slice() {
            [] => variants,
            shared => format!("{} && ({variants})", conjunction(shared)),
        })
    }
}

impl fmt::Display for Trigger {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&Self::region([self]).unwrap_or_default())
    }
}

fn conjunction(texts: &[&str]) -> String {
    if texts.is_empty() { "true".to_owned() } else { texts.join(" && ") }
}

/// Passing and failing cases along the factor that matters most.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Sweep {
    pub term: String,
    /// Each value of the term that was tried, ascending, and whether the finding showed.
    pub points: Vec<(i64, bool)>,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn region(triggers: &[&[&str]]) -> Option<String> {
        let condition = |text: &&str| Condition {
            text: (*text).to_owned(),
            term: String::new(),
            pattern: Pattern::Path,
        };
        let trigger = |texts: &&[&str]| Trigger {
            conditions: texts.iter().map(condition).collect(),
            partial: false,
        };
        Trigger::region(&triggers.iter().map(trigger).collect::<Vec<_>>())
    }

    #[test]
    fn shared_conditions_stand_once_and_narrower_variants_vanish() {
        assert_eq!(region(&[]), None);
        assert_eq!(region(&[&["a"], &[]]).unwrap(), "true");
        assert_eq!(region(&[&["a", "b"], &["a"], &["a", "c"]]).unwrap(), "a");
        assert_eq!(region(&[&["a"], &["b"]]).unwrap(), "a || b");
        assert_eq!(region(&[&["a", "b"], &["a", "c", "d"]]).unwrap(), "a && (b || (c && d))");
    }
}
