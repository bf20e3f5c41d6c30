//! What counts as new behaviour: a return code, an error text without its numbers, or a workspace
//! size off its trend.

use std::collections::HashSet;

use npufuzz_model::{Case, Ending, Observation};

use super::coverage::hash;
use crate::oracle::gist;

/// An operator that words every error differently stops being news here.
const MAX_BEHAVIOURS: usize = 512;
/// Many operators ask for a multiple of this for the system, whatever the call.
const SYSTEM_WORKSPACE: u64 = 16 << 20;
/// Below this, a workspace's size is rounding.
const SMALL_WORKSPACE: u64 = 4096;

#[derive(Default)]
pub(super) struct Behaviours(HashSet<u64>);

impl Behaviours {
    /// The behaviour's hash, if it is new.
    pub fn note(&mut self, case: &Case, observation: &Observation) -> Option<u64> {
        if self.0.len() >= MAX_BEHAVIOURS {
            return None;
        }
        let code = if let Ending::Failed { code, .. } = observation.ending { code } else { 0 };
        let workspace = observation.workspace_size.map_or(0, |size| workspace_class(case, size));
        let text = gist(&observation.message).into_bytes().into_iter().map(u64::from);
        let hash = hash([code as u64, workspace].into_iter().chain(text));
        self.0.insert(hash).then_some(hash)
    }
}

/// A workspace is a constant, or grows in step with the tensors. Its class is the constant's size,
/// or that ratio to within a factor of two; a kernel that takes another path leaves its class.
fn workspace_class(case: &Case, size: u64) -> u64 {
    let (has_system, own) =
        (size >= SYSTEM_WORKSPACE, size.checked_sub(SYSTEM_WORKSPACE).unwrap_or(size));
    let tensors = case.bytes().unwrap_or(u64::MAX).max(SMALL_WORKSPACE);
    let class = match own {
        0 => 1,
        1..SMALL_WORKSPACE => 2,
        _ => (i64::from(own.ilog2()) - i64::from(tensors.ilog2())).clamp(-4, 4) + 8,
    };
    class as u64 * 2 + u64::from(has_system)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workspace_in_step_with_the_tensors_keeps_its_class() {
        let class = |elements: u64, size| {
            let args = format!(r#"{{"x":{{"dtype":"int8","shape":[{elements}]}}}}"#);
            let case = Case::from_json(&format!(r#"{{"operator":"aclnnX","args":{args}}}"#));
            workspace_class(&case.unwrap(), size)
        };
        assert_eq!(class(10, SYSTEM_WORKSPACE), class(1 << 22, SYSTEM_WORKSPACE));
        assert_eq!(class(10_000, 20_000), class(100_000, 200_000));
        assert_ne!(class(10_000, 20_000), class(10_000, 0));
        assert_ne!(class(10_000, 20_000), class(10_000, 90_000));
    }
}
