//! Which build this is: versions, and the hashes of what serves a call.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use npufuzz_model::{Build, ServedBy, Soc};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::error::Context;
use crate::homes::driver_folder;
use crate::installation::{Installation, file_name, setting};
use crate::platform::marks_simulator;
use crate::release::running_version;
use crate::{Platform, SandboxError};

pub(crate) fn build(
    installation: &Installation,
    platform: &Platform,
) -> Result<Build, SandboxError> {
    let chip = platform.chip.clone();
    let soc = Soc::of_chip(&chip).ok_or_else(|| SandboxError::UnknownChip(chip.clone()))?;
    let version_files = installation.version_files();
    let written = version_files.iter().find_map(|file| setting(file, "version"));
    let written = written.or_else(|| Some(running_version(&installation.home)?.0));
    let versions: Vec<_> = platform.versions.values().chain(&written).collect();

    let mut hasher = Sha256::new();
    hasher.update(soc.name());
    versions.iter().for_each(|version| hasher.update(version));
    // A fix to a custom kernel changes neither a version nor a library.
    let kernels = installation.vendors.iter().flat_map(|root| files_under(&root.join("op_impl")));
    for file in installation.libraries().chain(&version_files).cloned().chain(kernels) {
        hasher.update(file_hash(&file)?);
    }
    Ok(Build {
        id: hex::encode(&hasher.finalize()[..6]),
        soc,
        chip,
        cann_version: platform.versions.get("runtime").or(written.as_ref()).cloned(),
        driver_version: setting(&driver_folder().join("version.info"), "version"),
        simulated: versions.iter().any(|version| marks_simulator(version)),
        lacks_deterministic_mode: platform
            .missing_functions
            .iter()
            .filter(|name| name.ends_with("SetSysParamOpt"))
            .count()
            == 2,
    })
}

pub(crate) fn served_by(
    installation: &Installation,
    library: &Path,
    header: Option<String>,
) -> Result<ServedBy, SandboxError> {
    let vendor = installation.vendor_of(library);
    let own = vendor.filter(|root| root.join("op_impl").is_dir());
    let kernels = own.cloned().unwrap_or_else(|| installation.kernels());
    let version = ["version", "custom_opp_compiler_version"]
        .into_iter()
        .find_map(|key| setting(&kernels.join("version.info"), key));
    Ok(ServedBy {
        library: library.display().to_string(),
        library_sha256: file_hash(library)?,
        vendor: vendor.map(|root| file_name(root)),
        kernel_package: kernels.is_dir().then(|| match version {
            Some(version) => format!("{} {version}", kernels.display()),
            None => kernels.display().to_string(),
        }),
        header,
    })
}

pub(crate) fn files_under(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().flatten();
    walk.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}

/// Changes whenever a file is written or replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp {
    file: (u64, u64),
    bytes: u64,
    modified: (i64, i64),
}

impl Stamp {
    pub fn of(path: &Path) -> io::Result<Self> {
        let meta = fs::metadata(path)?;
        let (file, modified) = ((meta.dev(), meta.ino()), (meta.mtime(), meta.mtime_nsec()));
        Ok(Self { file, bytes: meta.len(), modified })
    }
}

/// Real libraries run to hundreds of megabytes, so each is read once for all devices.
pub(crate) fn file_hash(path: &Path) -> Result<String, SandboxError> {
    static KNOWN: Mutex<BTreeMap<(PathBuf, Stamp), String>> = Mutex::new(BTreeMap::new());
    let hash = || -> io::Result<String> {
        let key = (path.canonicalize()?, Stamp::of(path)?);
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(hash) = known.get(&key) {
            return Ok(hash.clone());
        }
        let (mut file, mut hasher) =
            (BufReader::with_capacity(1 << 18, File::open(path)?), Sha256::new());
        while let chunk @ [_, ..] = file.fill_buf()? {
            hasher.update(chunk);
            let length = chunk.len();
            file.consume(length);
        }
        Ok(known.entry(key).or_insert(hex::encode(hasher.finalize())).clone())
    };
    hash().while_trying_to(format_args!("read {}", path.display()))
}
