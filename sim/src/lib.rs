//! A simulated CANN installation behind the C ABI.
//!
//! The libraries' source is in `cann/`. This crate carries the compiled libraries and unpacks them.

mod headers;

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{env, fs, io, process};

pub use npufuzz_sim_cann::catalog::{BUGS, OPERATORS, Operator, PlantedBug};
use npufuzz_sim_cann::catalog::{BugSet, PACKAGES};

macro_rules! libraries {
    ($($name:literal),*) => { [$(($name, include_bytes!(concat!(env!("OUT_DIR"), "/", $name)))),*] };
}

static LIBRARIES: [(&str, &[u8]); 6] = libraries![
    "libacl_rt.so",
    "libnnopbase.so",
    "libopapi_math.so",
    "libopapi_nn.so",
    "libopapi.so",
    "libvector_core.so"
];

/// Writes the installation into `dir`, which is created if need be.
///
/// The version files name the bug set of `NPUFUZZ_SIM_BUGS`. An earlier simulator in `dir` is
/// replaced, even while it is in use; any other CANN installation there is refused.
pub fn install(dir: &Path) -> io::Result<()> {
    let bugs = BugSet::parse(&env::var("NPUFUZZ_SIM_BUGS").unwrap_or_default())
        .map_err(|problem| io::Error::new(io::ErrorKind::InvalidInput, problem))?;
    refuse_foreign_installation(dir)?;
    let version = format!("Version={}\n", bugs.version());
    for package in PACKAGES {
        replace(&dir.join("share/info").join(package).join("version.info"), version.as_bytes())?;
    }
    for (name, bytes) in LIBRARIES {
        replace(&dir.join("lib64").join(name), bytes)?;
    }
    for (name, text) in headers::all() {
        replace(&dir.join("include").join(name), text.as_bytes())?;
    }
    // Both names must load one runtime, or a program would see two sets of devices.
    match symlink("libacl_rt.so", dir.join("lib64/libascendcl.so")) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => fs::create_dir_all(dir.join("opp")),
    }
}

fn refuse_foreign_installation(dir: &Path) -> io::Result<()> {
    let has_runtime =
        ["libacl_rt.so", "libascendcl.so"].iter().any(|name| dir.join("lib64").join(name).exists());
    let is_simulated = fs::read_to_string(dir.join("share/info/runtime/version.info"))
        .is_ok_and(|version| version.contains("simulated"));
    if has_runtime && !is_simulated {
        let problem = format!("{} holds a CANN installation; choose another folder", dir.display());
        return Err(io::Error::new(io::ErrorKind::AlreadyExists, problem));
    }
    Ok(())
}

/// Writes beside `path` and renames, since overwriting a mapped library crashes its users.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let staged = path.with_added_extension(process::id().to_string());
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(&staged, bytes))
        .and_then(|()| fs::rename(&staged, path))
        .map_err(|error| {
            io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
        })
}
