//! Which installation to call, and within which limits.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Debug, Clone)]
pub struct Target {
    /// A program that runs [`crate::child_main`] when given [`crate::CHILD_COMMAND`].
    pub executable: PathBuf,
    pub cann_home: PathBuf,
    /// Laid over the inherited environment; an empty value removes the variable.
    pub env: BTreeMap<OsString, OsString>,
    /// Never launch, whatever a call's options say.
    pub host_only: bool,
    /// The base from which callers derive each call's time-out.
    pub timeout: Duration,
    /// The most bytes that one call's tensors may take.
    pub memory_limit: u64,
    /// The most host memory that the library may take on top of what it holds after start-up.
    pub host_memory_limit: u64,
    /// A command that runs the sandbox process, such as `mssanitizer --`.
    pub wrapper: Vec<OsString>,
    /// One exact allocation for each tensor, and so no guards: a sanitizer needs to see the bounds.
    pub separate_allocations: bool,
}

impl Target {
    /// Where the installation has its operators' headers and its custom packages, the strongest first.
    pub fn declaration_folders(&self) -> Result<Vec<PathBuf>, crate::SandboxError> {
        let installation = crate::installation::Installation::find(self)?;
        Ok(installation.vendors.iter().cloned().chain(installation.include_folder()).collect())
    }

    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
    pub const DEFAULT_MEMORY_LIMIT: u64 = 1 << 30;
    pub const DEFAULT_HOST_MEMORY_LIMIT: u64 = 4 << 30;

    pub fn new(executable: impl Into<PathBuf>, cann_home: impl Into<PathBuf>) -> Self {
        Self {
            executable: executable.into(),
            cann_home: cann_home.into(),
            env: BTreeMap::new(),
            host_only: false,
            timeout: Self::DEFAULT_TIMEOUT,
            memory_limit: Self::DEFAULT_MEMORY_LIMIT,
            host_memory_limit: Self::DEFAULT_HOST_MEMORY_LIMIT,
            wrapper: Vec::new(),
            separate_allocations: false,
        }
    }

    pub fn with_env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// The folders that the vendor's `set_env.sh` puts on the library path.
    pub fn library_path(&self) -> Result<Vec<PathBuf>, crate::SandboxError> {
        Ok(crate::installation::Installation::find(self)?.library_path().collect())
    }

    /// A variable as the sandbox process would inherit it; an empty one counts as absent.
    pub(crate) fn var(&self, name: &str) -> Option<OsString> {
        let own = self.env.get(&OsString::from(name)).cloned();
        own.or_else(|| std::env::var_os(name)).filter(|value| !value.is_empty())
    }
}
