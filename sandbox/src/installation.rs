//! Where an installation keeps its libraries, and the order in which they are searched.

use std::env::consts::ARCH;
use std::env::split_paths;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::homes::{driver_folder, home_within, library_folder};
use crate::{SandboxError, Target};

pub(crate) const RUNTIME_NAMES: [&str; 3] = ["libacl_rt.so", "libascendcl.so", "libnnopbase.so"];
const LEGACY_NAMES: [&str; 7] = [
    "libopapi.so",
    "libaclnn_ops_infer.so",
    "libaclnn_ops_train.so",
    "libaclnn_math.so",
    "libaclnn_sparse.so",
    "libaclnn_fft.so",
    "libaclnn_rand.so",
];

#[derive(Debug)]
pub(crate) struct Installation {
    pub home: PathBuf,
    /// The tree of kernels and tiling.
    pub opp: PathBuf,
    /// The roots of custom packages, the strongest first.
    pub vendors: Vec<PathBuf>,
    pub runtime_libraries: Vec<PathBuf>,
    /// In torch_npu's order.
    pub operator_libraries: Vec<PathBuf>,
    library_folder: PathBuf,
}

impl Installation {
    pub fn find(target: &Target) -> Result<Self, SandboxError> {
        let missing =
            |problem| SandboxError::NoInstallation { home: target.cann_home.clone(), problem };
        let given = &target.cann_home;
        let problem = || match fs::read_dir(given).map_err(|error| error.kind()) {
            Ok(_) => "it has neither lib64/libacl_rt.so nor lib64/libascendcl.so",
            Err(ErrorKind::PermissionDenied) => "this user may not read it",
            Err(_) => "there is no such folder",
        };
        let found = home_within(given).and_then(|home| home.canonicalize().ok());
        let (library_folder, home) = found
            .and_then(|home| Some((library_folder(&home)?, home)))
            .ok_or_else(|| missing(problem()))?;
        let opp = opp_folder(target, &home);
        let vendors = vendors(target, &opp);
        let named = |name: &str| library_folder.join(name);
        let operator_libraries = (vendors.iter())
            .map(|root| root.join("op_api/lib/libcust_opapi.so"))
            .chain(entries(&library_folder).into_iter().filter(|path| {
                let name = file_name(path);
                name.starts_with("libopapi_") && name.ends_with(".so")
            }))
            .chain(LEGACY_NAMES.map(named))
            .filter(|path| path.is_file())
            .collect();
        let runtime_libraries =
            RUNTIME_NAMES.map(named).into_iter().filter(|path| path.is_file()).collect();
        Ok(Self { home, opp, vendors, runtime_libraries, operator_libraries, library_folder })
    }

    pub fn libraries(&self) -> impl Iterator<Item = &PathBuf> {
        self.runtime_libraries.iter().chain(&self.operator_libraries)
    }

    /// The custom package that a file lies in.
    pub fn vendor_of(&self, file: &Path) -> Option<&PathBuf> {
        self.vendors.iter().find(|root| file.starts_with(root.join("op_api")))
    }

    /// What the vendor's `set_env.sh` puts on the library path, so that nobody has to source it.
    pub fn library_path(&self) -> impl Iterator<Item = PathBuf> {
        let own =
            ["", "plugin/opskernel", "plugin/nnengine"].map(|sub| self.library_folder.join(sub));
        let tiling = self.opp.join("built-in/op_impl/ai_core/tbe/op_tiling/lib/linux").join(ARCH);
        let driver = ["lib64", "lib64/common", "lib64/driver"].map(|sub| driver_folder().join(sub));
        (self.vendors.iter().map(|root| root.join("op_api/lib")))
            .chain(own)
            .chain([tiling])
            .chain(driver)
            .filter(|folder| folder.is_dir())
    }

    /// The built-in kernels. A package that was installed apart from the toolkit wins.
    pub fn kernels(&self) -> PathBuf {
        let latest = self.home.join("opp_latest");
        if latest.is_dir() { latest } else { self.opp.clone() }
    }

    /// The runtime's first, since it names the release.
    pub fn version_files(&self) -> Vec<PathBuf> {
        let toolkit = format!("{ARCH}-linux/ascend_toolkit_install.info");
        let packages = entries(&self.home.join("share/info"));
        ["share/info/runtime/version.info", "runtime/version.info", &toolkit, "version.info"]
            .map(|file| self.home.join(file))
            .into_iter()
            .chain(packages.iter().map(|package| package.join("version.info")))
            .chain([self.opp.join("version.info")])
            .filter(|file| file.is_file())
            .collect()
    }

    pub fn include_folder(&self) -> Option<PathBuf> {
        let folders = ["include", &format!("{ARCH}-linux/include")].map(|sub| self.home.join(sub));
        let with_operators = folders.iter().find(|folder| folder.join("aclnnop").is_dir());
        with_operators.or(folders.iter().find(|folder| folder.is_dir())).cloned()
    }
}

/// An inherited `ASCEND_OPP_PATH` is ignored if the environment was set up for another home.
fn opp_folder(target: &Target, home: &Path) -> PathBuf {
    let other_home = (target.var("ASCEND_HOME_PATH"))
        .is_some_and(|path| fs::canonicalize(path).is_ok_and(|path| path != home));
    let inherited = target.var("ASCEND_OPP_PATH").filter(|_| !other_home);
    inherited.and_then(|path| fs::canonicalize(path).ok()).unwrap_or_else(|| home.join("opp"))
}

fn vendors(target: &Target, opp: &Path) -> Vec<PathBuf> {
    let custom = target.var("ASCEND_CUSTOM_OPP_PATH").unwrap_or_default();
    let priority = setting(&opp.join("vendors/config.ini"), "load_priority").unwrap_or_default();
    let listed = priority.split(',').map(str::trim).filter(|name| !name.is_empty());
    let mut roots = Vec::new();
    for root in split_paths(&custom).chain(listed.map(|name| opp.join("vendors").join(name))) {
        roots.extend(root.canonicalize().ok().filter(|root| !roots.contains(root)));
    }
    roots
}

/// The value of a `key=value` line.
pub(crate) fn setting(file: &Path, key: &str) -> Option<String> {
    fs::read_to_string(file).ok()?.trim_start_matches('\u{feff}').lines().find_map(|line| {
        let (name, value) = line.split_once('=')?;
        name.trim().eq_ignore_ascii_case(key).then(|| value.trim().trim_matches('"').to_owned())
    })
}

/// A folder's entries in order; none if it cannot be read.
pub(crate) fn entries(folder: &Path) -> Vec<PathBuf> {
    let listing = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = listing.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub(crate) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
