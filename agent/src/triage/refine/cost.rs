//! How unlikely a claim is before any evidence.

use super::claim::Claim;
use super::evidence::Evidence;

/// Of each comparison in a condition, beside what its letters cost.
const COMPARISON_COST: f32 = 5.0;
const LETTERS_PER_UNIT: f32 = 6.0;
/// Limits are round numbers, so each significant bit of a bound counts against it.
const BIT_COST: f32 = 0.4;

impl Claim {
    /// How unlikely it is beforehand, and the letters that it takes.
    pub fn cost(&self, evidence: &Evidence) -> (f32, usize) {
        let rarity_of = |quantity: &usize| evidence.quantities[*quantity].term.rarity;
        let (text, rarity) = match self {
            // These are most of all claims, and have their text already.
            Self::Has(traits) if traits.len() == 1 => {
                let only = &evidence.traits[traits[0]].0;
                return (
                    spelling_cost(&only.condition.text) + only.rarity,
                    only.condition.text.len(),
                );
            }
            Self::Has(traits) => (self.condition(evidence).text, -2.0 * (traits.len() - 1) as f32),
            Self::Within(quantity, from, to) => {
                (self.condition(evidence).text, bound_rarity(evidence, *quantity, *from, *to))
            }
            Self::Residues { quantity, .. } => (self.condition(evidence).text, rarity_of(quantity)),
            Self::Among { .. } => (self.condition(evidence).text, 0.5),
        };
        (spelling_cost(&text) + rarity, text.len())
    }

    /// A size has no end, so the greatest that was tried is no condition.
    pub fn can_be_challenged(&self, evidence: &Evidence) -> bool {
        match self {
            Self::Within(quantity, None, Some(2..)) => {
                evidence.quantities[*quantity].term.is_a_rank()
            }
            Self::Has(traits) => traits.len() == 1,
            _ => true,
        }
    }

    /// Whether it is on whole blocks of bytes, on a layout, or on the axis that is worked along.
    pub fn is_a_trait_of_kernels(&self, evidence: &Evidence) -> bool {
        matches!(self, Self::Has(traits) if evidence.traits[traits[0]].0.rarity <= 0.25)
    }
}

fn bound_rarity(evidence: &Evidence, quantity: usize, from: Option<i64>, to: Option<i64>) -> f32 {
    let term = &evidence.quantities[quantity].term;
    let (side, first) = match (from, to) {
        (_, Some(0)) => (0.5, 0),
        (Some(from), None) => (0.5, from),
        (None, to) => (3.0, to.unwrap_or(0).saturating_add(1)),
        (Some(only), Some(_)) => (5.0, only),
    };
    let follows_a_tile =
        to.is_none() && evidence.periods.contains(&(quantity, first.saturating_sub(1)));
    let is_a_limit_per_core =
        term.is_per_core() && first >= 64 && roundness_cost(first) <= BIT_COST;
    term.rarity
        + side
        + if follows_a_tile || is_a_limit_per_core { -3.0 } else { roundness_cost(first) }
}

/// Of a bound whose upper side starts at `first`.
pub(super) fn roundness_cost(first: i64) -> f32 {
    BIT_COST * significant_bits(first).min(significant_bits(first.saturating_sub(1))) as f32
}

fn spelling_cost(text: &str) -> f32 {
    let comparisons = 1 + text.matches(" && ").count() + text.matches(" || ").count();
    COMPARISON_COST * comparisons as f32 + text.len() as f32 / LETTERS_PER_UNIT
}

fn significant_bits(number: i64) -> u32 {
    let size = number.unsigned_abs();
    (u64::BITS - size.leading_zeros()).saturating_sub(size.trailing_zeros())
}
