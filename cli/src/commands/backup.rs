//! `npufuzz backup`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use npufuzz_proto::Backup;
use npufuzz_proto::request::Body;

use crate::backup_contents;
use crate::store::StoreArgs;

#[derive(clap::Args)]
pub struct Args {
    /// The file to write; an older one is replaced only by a whole backup
    file: PathBuf,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut store = args.store.read()?;
    let backup = store.ask_raw(Body::Backup(Backup {}))?;
    let blobs = backup_contents::named_in(&backup);
    backup_contents::save(&mut store, &blobs, &args.file)?;
    backup_contents::replace(&args.file, &backup)
        .with_context(|| format!("cannot write {}", args.file.display()))?;
    tracing::info!("wrote {} bytes to {}", backup.len(), args.file.display());
    backup_contents::keep_only(&blobs, &args.file).context("cannot remove older contents")?;
    Ok(ExitCode::SUCCESS)
}
