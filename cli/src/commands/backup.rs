//! `npufuzz backup`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use npufuzz_proto::request::Body;
use npufuzz_proto::{Backup, files};
use tempfile::NamedTempFile;

use crate::store::StoreArgs;

#[derive(clap::Args)]
pub struct Args {
    /// The file to write; an older one is replaced only by a whole backup
    file: PathBuf,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let backup = args.store.read()?.ask_raw(Body::Backup(Backup {}))?;
    save(&args.file, &backup).with_context(|| format!("cannot write {}", args.file.display()))?;
    tracing::info!("wrote {} bytes to {}", backup.len(), args.file.display());
    Ok(ExitCode::SUCCESS)
}

fn save(path: &Path, backup: &[u8]) -> std::io::Result<()> {
    let mut file = NamedTempFile::new_in(std::path::absolute(path)?.with_file_name(""))?;
    file.write_all(backup)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    files::sync_name(path)
}
