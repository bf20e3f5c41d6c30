//! What fresh cases showed of a region.

use npufuzz_model::{Case, Score};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RegionTest {
    pub score: Score,
    /// Some of the hits outside, each with the rules that it breaks.
    pub misses: Vec<(Case, Vec<String>)>,
    /// The ids of the known regions whose calls lie in this one.
    pub covers: Vec<String>,
    /// Those in which the calls of this one lie.
    pub covered_by: Vec<String>,
}

impl RegionTest {
    /// Without the hits outside that have since got a region of their own.
    pub fn score_beside(&self, is_explained: impl Fn(&Case, &[String]) -> bool) -> Score {
        let explained = self.misses.iter().filter(|(case, broken)| is_explained(case, broken));
        let mut score = self.score;
        let share = u64::from(score.outside_shown) * explained.count() as u64;
        let gone = share.checked_div(self.misses.len() as u64).unwrap_or(0) as u32;
        score.outside = score.outside.saturating_sub(gone);
        score.outside_shown -= gone;
        score
    }
}
