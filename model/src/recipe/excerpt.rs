//! A part of a blob. Shrinking changes which part, so it makes no new bytes to send or to store.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{BlobId, Dtype, Number, Tensor, limits};

/// By their JSON. A tensor has room for a position here, and not for a description. Each is a few
/// hundred bytes, and they are never dropped.
static DESCRIBED: LazyLock<Mutex<IndexMap<String, &'static Entry>>> = LazyLock::new(Mutex::default);

/// The positions from the first up to, and without, the second.
pub type Run = [u64; 2];

/// Which elements of which blob a tensor holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Excerpt(pub(crate) usize);

pub(crate) struct Entry {
    pub description: Description,
    /// By the shape that was read, since finding an outline takes a pass over the elements.
    pub outlines: Mutex<BTreeMap<Vec<u64>, Vec<Number>>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Description {
    pub id: BlobId,
    /// Of the blob's elements, which are packed in row-major order.
    pub dtype: Dtype,
    pub shape: Vec<u64>,
    /// For each axis, the positions that are left.
    pub runs: Vec<Vec<Run>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub only: Option<Only>,
}

/// The row-major positions in the blob that keep their elements. All others hold `fill`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Only {
    pub runs: Vec<Run>,
    pub fill: Number,
}

impl Excerpt {
    pub(crate) fn of(description: Description) -> Self {
        let key = serde_json::to_string(&description).unwrap_or_default();
        let mut described = described();
        let entry = described.entry(key);
        let position = entry.index();
        entry.or_insert_with(|| {
            Box::leak(Box::new(Entry { description, outlines: Mutex::default() }))
        });
        Self(position)
    }

    pub(crate) fn at(position: usize) -> Option<Self> {
        (position < described().len()).then_some(Self(position))
    }

    pub fn blob_id(self) -> &'static BlobId {
        &self.entry().description.id
    }

    pub(crate) fn entry(self) -> &'static Entry {
        described()[self.0]
    }
}

fn described() -> MutexGuard<'static, IndexMap<String, &'static Entry>> {
    DESCRIBED.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Description {
    pub fn whole(id: BlobId, dtype: Dtype, shape: Vec<u64>) -> Self {
        let runs = shape.iter().map(|&length| vec![[0, length]]).collect();
        Self { id, dtype, shape, runs, only: None }
    }

    /// The shape of what is left.
    pub fn lengths(&self) -> Vec<u64> {
        self.runs.iter().map(|runs| length_of(runs)).collect()
    }

    /// The size that the blob must have.
    pub fn bytes(&self) -> Option<u64> {
        let shape = self.shape.iter().map(|&length| length.try_into().ok());
        Tensor::new(self.dtype, shape.collect::<Option<_>>()?).storage_bytes()
    }

    fn is_sound(&self) -> bool {
        let lie_within = |runs: &[Run], length: u64| {
            runs.as_flattened().is_sorted()
                && runs.iter().all(|&[start, end]| start < end && end <= length)
        };
        let mut axes = self.runs.iter().zip(&self.shape);
        self.shape.len() <= limits::MAX_RANK
            && self.runs.len() == self.shape.len()
            && self.bytes().is_some_and(|bytes| bytes > 0)
            && axes.all(|(runs, &length)| !runs.is_empty() && lie_within(runs, length))
            && self.only.as_ref().is_none_or(|only| lie_within(&only.runs, u64::MAX))
    }
}

pub(crate) fn length_of(runs: &[Run]) -> u64 {
    runs.iter().map(|[start, end]| end - start).sum()
}

/// The part of `runs` that `wanted` picks, which counts in them as if they had no gaps.
pub fn pick_runs(runs: &[Run], wanted: &[Run]) -> Vec<Run> {
    let (mut picked, mut before) = (Vec::new(), 0);
    for &[start, end] in runs {
        for &[first, last] in wanted {
            let (first, last) = (first.max(before), last.min(before + end - start));
            if first < last {
                picked.push([start + first - before, start + last - before]);
            }
        }
        before += end - start;
    }
    picked
}

impl Serialize for Excerpt {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.entry().description.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Excerpt {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let description = Some(Description::deserialize(deserializer)?);
        let sound = description.filter(Description::is_sound);
        sound.map(Self::of).ok_or_else(|| de::Error::custom("`runs` must lie in order in `shape`"))
    }
}

impl fmt::Debug for Excerpt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.entry().description.fmt(formatter)
    }
}
