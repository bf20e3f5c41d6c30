//! A set of ranks.

use std::fmt;
use std::str::FromStr;

use npufuzz_model::Arg;
use npufuzz_model::limits::MAX_RANK;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Written as `2`, `"1-8"` or `"0,3-4"`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ranks(u32);

impl Ranks {
    pub fn contains(self, rank: usize) -> bool {
        rank <= MAX_RANK && self.0 >> rank & 1 == 1
    }

    pub fn iter(self) -> impl Iterator<Item = usize> + Clone {
        (0..=MAX_RANK).filter(move |&rank| self.contains(rank))
    }
}

impl FromIterator<usize> for Ranks {
    fn from_iter<I: IntoIterator<Item = usize>>(ranks: I) -> Self {
        Self(
            ranks.into_iter().filter(|&rank| rank <= MAX_RANK).fold(0, |set, rank| set | 1 << rank),
        )
    }
}

impl FromStr for Ranks {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let run = |part: &str| {
            let (low, high) = part.split_once('-').unwrap_or((part, part));
            let (low, high) = (low.trim().parse().ok()?, high.trim().parse().ok()?);
            (low <= high && high <= MAX_RANK).then_some(low..=high)
        };
        let runs: Option<Vec<_>> = text.split(',').map(run).collect();
        runs.map(|runs| runs.into_iter().flatten().collect()).ok_or_else(expected)
    }
}

fn expected() -> String {
    format!(r#"expected ranks up to {MAX_RANK}, such as 2, "1-8" or "0,3-4""#)
}

impl fmt::Display for Ranks {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ranks: Vec<_> = self.iter().collect();
        let runs = ranks.chunk_by(|low, high| low + 1 == *high).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        formatter.write_str(&runs.collect::<Vec<_>>().join(","))
    }
}

impl Serialize for Ranks {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Ranks {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Arg::deserialize(deserializer)? {
            Arg::Int(rank) => rank.to_string().parse(),
            Arg::Text(text) => text.parse(),
            _ => Err(expected()),
        }
        .map_err(de::Error::custom)
    }
}
