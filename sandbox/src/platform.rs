//! What a runtime says of itself, and which of its devices to use.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::SandboxError;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Platform {
    /// Empty until a device has been opened.
    pub chip: String,
    /// Absent if the runtime cannot count them.
    pub devices: Option<u32>,
    /// By package, such as `runtime` or `ops-nn`.
    pub versions: BTreeMap<String, String>,
    /// The runtime's, then the operators' in the order in which they are searched.
    pub libraries: Vec<PathBuf>,
    /// The loader's complaint about each library that is there but does not load.
    pub load_failures: Vec<String>,
    /// Optional functions that the installation lacks.
    pub missing_functions: Vec<String>,
}

impl Platform {
    /// Checks the devices that the user gave. Without any, a host's only device is taken, or all
    /// of a simulator's; the cards of a shared host are never picked unasked.
    pub fn choose_devices(&self, given: &[u32]) -> Result<Vec<u32>, SandboxError> {
        let simulated = self.versions.values().any(|version| marks_simulator(version));
        let refuse = |problem: String| Err(SandboxError::Devices(problem));
        if let Some(at) = (1..given.len()).find(|&at| given[..at].contains(&given[at])) {
            return refuse(format!("--devices names device {} twice", given[at]));
        }
        match (self.devices, given.iter().max()) {
            (Some(0), _) => refuse(
                "the runtime sees no device. Check `npu-smi info` and ASCEND_RT_VISIBLE_DEVICES"
                    .to_owned(),
            ),
            (Some(count), Some(&id)) if id >= count => refuse(format!(
                "there is no device {id}: the runtime sees {count}, numbered from 0. Correct --devices"
            )),
            (_, Some(_)) => Ok(given.to_vec()),
            (Some(count @ 2..), None) if !simulated => refuse(format!(
                "this host has {count} devices; say which may be fuzzed, such as --devices 0,1"
            )),
            (count, None) => Ok((0..count.unwrap_or(1)).collect()),
        }
    }
}

pub(crate) fn marks_simulator(version: &str) -> bool {
    version.contains("simulated")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_host_must_be_told_its_devices() {
        let choose = |devices, version: &str, given: &[u32]| {
            let versions = [("runtime".to_owned(), version.to_owned())].into();
            Platform { devices, versions, ..Platform::default() }.choose_devices(given).ok()
        };
        assert_eq!(choose(Some(8), "9.1.0", &[]), None);
        assert_eq!(choose(Some(8), "9.1.0", &[7, 2]), Some(vec![7, 2]));
        assert_eq!(choose(Some(8), "9.1.0", &[8]), None);
        assert_eq!(choose(Some(8), "9.1.0", &[1, 1]), None);
        assert_eq!(choose(Some(0), "9.1.0", &[]), None);
        assert_eq!(choose(None, "9.1.0", &[]), Some(vec![0]));
        assert_eq!(choose(Some(2), "9.1.0-simulated", &[]), Some(vec![0, 1]));
    }
}
