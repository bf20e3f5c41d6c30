//! Lists the shipped contracts, families and cases for `src/embedded.rs`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let tables = [
        ("IMPORTED", "contracts/imported", "toml"),
        ("CORRECTED", "contracts/corrected", "toml"),
        ("CURATED", "contracts/curated", "toml"),
        ("FAMILIES", "contracts/families", "toml"),
        ("CASES", "cases", "jsonl"),
    ];
    let mut code = String::new();
    for (table, folder, extension) in tables {
        writeln!(code, "pub static {table}: &[Embedded] = &[")?;
        for (name, file) in files_by_stem(&root, folder, extension)? {
            let path = root.join(&file);
            writeln!(
                code,
                "Embedded {{ name: {name:?}, file: {file:?}, text: include_str!({path:?}) }},"
            )?;
        }
        writeln!(code, "];")?;
    }
    println!("cargo::rerun-if-changed=contracts\ncargo::rerun-if-changed=cases");
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("embedded.rs"), code)?)
}

fn files_by_stem(
    root: &Path,
    folder: &str,
    extension: &str,
) -> io::Result<BTreeMap<String, PathBuf>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(root.join(folder))? {
        let file = Path::new(folder).join(entry?.file_name());
        if file.extension().is_some_and(|found| found == extension) {
            files.insert(file.file_stem().unwrap_or_default().display().to_string(), file);
        }
    }
    Ok(files)
}
