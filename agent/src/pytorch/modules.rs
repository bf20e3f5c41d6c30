//! The Python modules whose functions a contract may name: the shipped ones, and those that the
//! agent's operator installed. None comes from the coordinator.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs, io};

const FOLDERS_VARIABLE: &str = "NPUFUZZ_REFERENCES";
const SHIPPED_PACKAGE: &str = "npufuzz";
const USER_PACKAGE: &str = "user";
const SHIPPED: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/references.rs"));

/// Source text by module name.
pub(super) type Modules = BTreeMap<String, String>;

/// Whether the function is in one of these modules, and not PyTorch's.
pub(super) fn has_package_of(function: &str) -> bool {
    matches!(function.split_once('.'), Some((SHIPPED_PACKAGE | USER_PACKAGE, _)))
}

/// A folder's files are the package `user`. Those of its `npufuzz/` replace shipped ones.
pub(super) fn load() -> io::Result<Modules> {
    let mut modules = Modules::from([(USER_PACKAGE.to_owned(), String::new())]);
    modules.extend(SHIPPED.iter().map(|&(stem, text)| (name(SHIPPED_PACKAGE, stem), text.into())));
    let folders = env::var_os(FOLDERS_VARIABLE).unwrap_or_default();
    for folder in env::split_paths(&folders).filter(|folder| !folder.as_os_str().is_empty()) {
        read_folder(&folder, USER_PACKAGE, &mut modules)?;
        if folder.join(SHIPPED_PACKAGE).is_dir() {
            read_folder(&folder.join(SHIPPED_PACKAGE), SHIPPED_PACKAGE, &mut modules)?;
        }
    }
    Ok(modules)
}

fn read_folder(folder: &Path, package: &str, modules: &mut Modules) -> io::Result<()> {
    let at = |path: &Path, error| {
        io::Error::other(format!("{FOLDERS_VARIABLE}: {}: {error}", path.display()))
    };
    for entry in fs::read_dir(folder).map_err(|error| at(folder, error))? {
        let file = entry?.path();
        if file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("py")) {
            let text = npufuzz_proto::files::read_small(&file).map_err(|error| at(&file, error))?;
            let stem = file.file_stem().unwrap_or_default().to_string_lossy();
            modules.insert(name(package, &stem), text.trim_start_matches('\u{feff}').to_owned());
        }
    }
    Ok(())
}

fn name(package: &str, stem: &str) -> String {
    if stem == "__init__" { package.to_owned() } else { format!("{package}.{stem}") }
}
