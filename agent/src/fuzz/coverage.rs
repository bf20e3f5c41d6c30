//! The tiling keys that a library's trace shows for the first time.

use std::collections::HashSet;

use npufuzz_model::{Case, Launch, Soc, pattern_fraction};

/// Some kernels spell a length in their key, and stop being news here.
const MAX_KEY_FEATURES: usize = 2048;

#[derive(Default)]
pub(super) struct Keys(HashSet<u64>);

impl Keys {
    /// The hash of a key that is new: by itself, with this dtype, or on one, some or all cores.
    pub fn note(&mut self, case: &Case, launches: &[Launch], soc: Soc) -> Option<u64> {
        if self.0.len() >= MAX_KEY_FEATURES {
            return None;
        }
        let dtype = case.tensors().next().map_or(0, |(_, tensor)| tensor.dtype as u64);
        let features = launches.iter().flat_map(|launch| {
            let has_all = soc.vector_cores().contains(&launch.cores.into());
            let cores = u64::from(launch.cores > 1) + u64::from(has_all);
            [hash([key(launch), 0, dtype]), hash([key(launch), 1, cores])]
        });
        features.filter(|&feature| self.0.insert(feature)).min()
    }
}

/// The kernels and keys of a call, however often each was launched.
pub(super) fn path(launches: &[Launch]) -> u64 {
    let mut keys: Vec<_> = launches.iter().map(key).collect();
    keys.sort_unstable();
    keys.dedup();
    hash(keys)
}

fn key(launch: &Launch) -> u64 {
    hash(launch.kernel.bytes().map(u64::from).chain([launch.tiling_key]))
}

/// Hashes are stored, so they are the same everywhere.
pub(super) fn hash(words: impl IntoIterator<Item = u64>) -> u64 {
    words.into_iter().fold(0, |hash, word| pattern_fraction(hash, word).to_bits())
}

#[cfg(test)]
mod tests {
    use npufuzz_model::Trace;

    use super::*;

    #[test]
    fn a_key_is_new_once_for_each_dtype_and_each_use_of_the_cores() {
        let mut keys = Keys::default();
        let mut is_new = |key: u64, dtype: &str, cores: u32| {
            let launch = format!(r#"{{"kernel":"K","tiling_key":{key},"cores":{cores}}}"#);
            let trace = Trace::from_json(format!(r#"{{"launches":[{launch}]}}"#).as_bytes());
            let args = format!(r#"{{"x":{{"dtype":"{dtype}","shape":[1]}}}}"#);
            let case = Case::from_json(&format!(r#"{{"operator":"aclnnX","args":{args}}}"#));
            keys.note(&case.unwrap(), &trace.unwrap().launches, Soc::Ascend910B).is_some()
        };
        assert!(is_new(10, "float32", 1) && !is_new(10, "float32", 1));
        assert!(is_new(11, "float32", 1) && is_new(10, "float16", 1));
        assert!(is_new(10, "float16", 7) && !is_new(10, "float32", 8));
        assert!(is_new(10, "float32", 40) && !is_new(10, "float32", 48));
    }
}
