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

const ON_THE_MODEL: &str = "on the vector core model";

impl ServedBy {
    /// Records, in `kernel_package`, that the kernels run on the vector core model.
    pub fn on_the_model(self) -> Self {
        let package = self.kernel_package.as_deref().unwrap_or("the library's own");
        Self { kernel_package: Some(format!("{package}, {ON_THE_MODEL}")), ..self }
    }

    pub fn is_on_the_model(&self) -> bool {
        self.kernel_package.as_ref().is_some_and(|package| package.ends_with(ON_THE_MODEL))
    }
}
