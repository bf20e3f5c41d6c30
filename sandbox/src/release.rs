//! Which release an installation is, and what follows from that.

use std::collections::HashSet;
use std::env::consts::ARCH;
use std::path::{Path, PathBuf};

use crate::installation::{Installation, setting};
use crate::{SandboxError, Target};

/// An installation as its files describe it. Nothing is loaded to learn this.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Release {
    pub home: PathBuf,
    /// As the vendor's downloads name it, such as `8.2.RC1` for version `8.2.0.0.201`.
    pub name: Option<String>,
    /// Each package's version file, with the version in it.
    pub packages: Vec<(PathBuf, String)>,
}

impl Release {
    pub fn of(target: &Target) -> Result<Self, SandboxError> {
        let installation = Installation::find(target)?;
        let files = installation.version_files().into_iter();
        let packages = files.filter_map(|file| Some((file.clone(), setting(&file, "version")?)));
        let mut seen = HashSet::new();
        let packages: Vec<_> = packages.filter(|(file, _)| seen.insert(file.clone())).collect();
        let home = installation.home;
        let toolkit = home.join(format!("{ARCH}-linux/ascend_toolkit_install.info"));
        let folder = packages.iter().find_map(|(file, _)| setting(file, "version_dir"));
        let name = setting(&toolkit, "version")
            .or_else(|| running_version(&home).map(|(_, name)| name))
            .or(folder.filter(|folder| Self::series(folder).is_some()))
            .or_else(|| packages.first().map(|(_, version)| version.clone()));
        Ok(Self { home, name, packages })
    }

    /// The first two numbers of a version or a name.
    pub fn series(version: &str) -> Option<[u32; 2]> {
        let mut numbers = version.split(['.', '-', '+']).map(str::parse);
        Some([numbers.next()?.ok()?, numbers.next()?.ok()?])
    }
}

/// Version and name from `version.cfg`, where releases before 8.5 have `[8.2.0.0.201:8.2.RC1]`.
pub(crate) fn running_version(home: &Path) -> Option<(String, String)> {
    let keys = ["runtime_running_version", "toolkit_running_version"];
    let entry = keys.iter().find_map(|key| setting(&home.join("version.cfg"), key))?;
    let entry = entry.trim_matches(['[', ']']);
    let (version, name) = entry.split_once(':').unwrap_or((entry, entry));
    Some((version.to_owned(), name.to_owned()))
}

/// Whether nnopbase of this version may read the option only once. It does up to the first beta of 9.1.
pub(crate) fn latches_deterministic_mode(version: Option<&String>) -> bool {
    version.is_none_or(|version| match Release::series(version) {
        Some([9, 1]) => version.contains("beta"),
        series => series < Some([9, 1]),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_release_known_to_be_late_enough_switches_modes_in_one_process() {
        let latches = |version: &str| latches_deterministic_mode(Some(&version.to_owned()));
        assert!(
            ["8.2.0.0.201", "8.5.0", "9.0.1", "9.1.0-beta.1", "nightly"].into_iter().all(latches)
        );
        assert!(!["9.1.0", "9.2.0-beta.1", "10.0.0"].into_iter().any(latches));
        assert!(latches_deterministic_mode(None));
    }
}
