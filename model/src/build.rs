//! What served a call.

use serde::{Deserialize, Serialize};

use crate::Soc;

/// A SoC and the packages of one installation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Build {
    /// A short hash over the SoC, the versions and the hashes of all packages.
    pub id: String,
    pub soc: Soc,
    /// As `aclrtGetSocName` gives it.
    pub chip: String,
    pub cann_version: Option<String>,
    pub driver_version: Option<String>,
    pub simulated: bool,
    /// The runtime has no function to switch it on, so a case's `deterministic` does nothing.
    #[serde(default)]
    pub lacks_deterministic_mode: bool,
}

/// The packages behind one operator; its API library and its kernels may come from different ones.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServedBy {
    pub library: String,
    pub library_sha256: String,
    /// The custom package that holds the library; absent for a built-in one.
    pub vendor: Option<String>,
    /// The folder and version of the kernels, where the installation tells.
    pub kernel_package: Option<String>,
    /// The header that declares the operator, as an `#include` names it.
    pub header: Option<String>,
}
