//! Lists the shipped references for `src/pytorch/modules.rs`.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("references/npufuzz");
    let mut files: Vec<_> =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<_>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "py"));
    files.sort();
    let mut code = String::new();
    for file in files {
        writeln!(code, "({:?}, include_str!({file:?})),", file.file_stem().unwrap_or_default())?;
    }
    println!("cargo::rerun-if-changed=references");
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("references.rs"), format!("&[{code}]"))?)
}
