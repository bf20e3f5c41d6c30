//! What fresh cases showed of a region.

use npufuzz_model::Score;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RegionTest {
    pub score: Score,
    /// The ids of the known regions whose calls lie in this one.
    pub covers: Vec<String>,
    /// Those in which the calls of this one lie.
    pub covered_by: Vec<String>,
}
