//! Where the installers of releases 8.2 to 9.1 put CANN and the driver.

use std::env;
use std::env::consts::ARCH;
use std::path::{Path, PathBuf};

use crate::installation::{RUNTIME_NAMES, entries, file_name, setting};

const SYSTEM_ROOT: &str = "/usr/local/Ascend";
/// The release in use: from 8.5 on, and then as the packages before it have it.
const LINKS: [&str; 5] = ["cann", "ascend-toolkit/latest", "latest", "nnae/latest", "nnrt/latest"];

/// The installation that the environment names, or else the user's own, or else the host's.
pub fn find_cann_home() -> Option<PathBuf> {
    let named = ["ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME"].into_iter().filter_map(env::var_os);
    named.map(PathBuf::from).find(|home| !home.as_os_str().is_empty()).or_else(|| {
        // The installer notes the path that it was given.
        let noted = |folder: &Path| {
            let note = folder.join("ascend_cann_install.info");
            ["Install_Path", "Toolkit_InstallPath"].into_iter().find_map(|key| setting(&note, key))
        };
        let own = env::home_dir().map(|home| home.join("Ascend"));
        let roots = [
            own.as_deref().and_then(noted).map(PathBuf::from),
            own,
            noted(Path::new("/etc/Ascend")).map(PathBuf::from),
            Some(SYSTEM_ROOT.into()),
        ];
        roots.into_iter().flatten().find_map(|root| home_within(&root))
    })
}

/// The folder itself, or the installation in it: the one in use, or else the newest.
pub(crate) fn home_within(folder: &Path) -> Option<PathBuf> {
    let by_version = || {
        let mut homes = [entries(folder), entries(&folder.join("ascend-toolkit"))].concat();
        homes.retain(|home| !version_of(home).is_empty());
        homes.sort_by_key(|home| version_of(home));
        homes.into_iter().rfind(|home| library_folder(home).is_some())
    };
    let mut homes = [folder.to_owned()].into_iter().chain(LINKS.map(|link| folder.join(link)));
    homes.find(|home| library_folder(home).is_some()).or_else(by_version)
}

/// The leading numbers of a name such as `cann-9.0.1` or `8.2.RC1`.
fn version_of(home: &Path) -> Vec<u32> {
    let name = file_name(home);
    name.trim_start_matches("cann-").split(['.', '-']).map_while(|part| part.parse().ok()).collect()
}

pub(crate) fn library_folder(home: &Path) -> Option<PathBuf> {
    let folders = ["lib64", &format!("{ARCH}-linux/lib64"), "lib"].map(|folder| home.join(folder));
    folders
        .into_iter()
        .find(|folder| RUNTIME_NAMES[..2].iter().any(|name| folder.join(name).is_file()))
}

pub(crate) fn driver_folder() -> PathBuf {
    driver_folder_by(Path::new("/etc/ascend_install.info"))
}

/// A container may have the host's note, but the driver at the usual place.
fn driver_folder_by(note: &Path) -> PathBuf {
    let noted =
        setting(note, "Driver_Install_Path_Param").map(|root| Path::new(&root).join("driver"));
    noted.filter(|folder| folder.is_dir()).unwrap_or_else(|| Path::new(SYSTEM_ROOT).join("driver"))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_release_in_use_comes_before_the_newest() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("cann-11.0.0")).unwrap();
        assert_eq!(home_within(root.path()), None);
        for home in
            ["ascend-toolkit/8.2.RC1", "cann-9.1.0", "cann-10.0.0", "ascend-toolkit/latest", "cann"]
        {
            let home = root.path().join(home);
            fs::create_dir_all(home.join("lib64")).unwrap();
            fs::write(home.join("lib64/libascendcl.so"), "").unwrap();
            assert_eq!(home_within(root.path()), Some(home));
        }
    }

    #[test]
    fn the_driver_is_where_its_installer_noted() {
        let root = tempfile::tempdir().unwrap();
        let note = root.path().join("ascend_install.info");
        fs::write(&note, format!("Driver_Install_Path_Param={}\n", root.path().display())).unwrap();
        assert_eq!(driver_folder_by(&note), Path::new("/usr/local/Ascend/driver"));
        fs::create_dir(root.path().join("driver")).unwrap();
        assert_eq!(driver_folder_by(&note), root.path().join("driver"));
    }
}
