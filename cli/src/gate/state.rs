//! The gate's folders: the base's state, which it only reads, and its own result.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, bail};
use npufuzz_coordinator::{Coordinator, StoreError};
use npufuzz_corpus::Corpus;
use npufuzz_model::Assessed;
use npufuzz_proto::request::Body;
use npufuzz_proto::{Backup, ListFindings};

use crate::store::Store;

/// Says that a gate made the store beside it, and is locked while that gate runs.
const MARKER: &str = "gate-result";
const STORE_LOCK: &str = "lock";
const CONTENTS: &str = "contents";
/// All else in a result's folder is the user's.
const STATE_ENTRIES: [&str; 5] = ["db", "flushed", CONTENTS, "drafts", "snapshots"];

/// Gives the base's findings and its backup.
pub(super) fn read_base(base: &Path) -> anyhow::Result<(Vec<Assessed>, Vec<u8>)> {
    let mut store = Store::Local(Coordinator::open_read_only(base, Corpus::load(&[])?)?);
    Ok((store.ask(Body::ListFindings(ListFindings {}))?, store.ask_raw(Body::Backup(Backup {}))?))
}

/// A backup lacks the contents that its cases take from files.
pub(super) fn copy_contents(base: &Path, result: &Path) -> io::Result<()> {
    let (from, to) = (base.join(CONTENTS), result.join(CONTENTS));
    if !from.is_dir() {
        return Ok(());
    }
    fs::create_dir_all(&to)?;
    fs::read_dir(&from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        fs::copy(from.join(&name), to.join(&name)).map(drop)
    })
}

/// Removes what an earlier gate left in `folder`. The folder is this gate's while the file is open.
pub(super) fn claim_result(folder: &Path, base: Option<&Path>) -> anyhow::Result<File> {
    let (marker, shown) = (folder.join(MARKER), folder.display());
    let own = STATE_ENTRIES.map(|name| folder.join(name));
    if let Some(base) = base.map(fs::canonicalize).transpose()? {
        let resolved = |path: &Path| path.canonicalize().ok();
        let holds_base = own.iter().filter_map(|it| resolved(it)).any(|it| base.starts_with(it));
        if holds_base || resolved(folder) == Some(base) {
            bail!("--result-state {shown} would overwrite --state; give another folder");
        }
    }
    if !marker.exists() && own.iter().any(|path| path.exists()) {
        bail!(
            "--result-state {shown} holds a state that is not a gate's result; give another folder"
        );
    }
    let file = fs::create_dir_all(folder).and_then(|()| File::create(&marker));
    let file = file.with_context(|| format!("cannot write to {shown}"))?;
    if let Err(error) = file.try_lock() {
        bail!("cannot take --result-state {shown}, which another gate may be using: {error}");
    }
    // A coordinator may be serving the earlier result.
    let _unused = share_lock(folder)?;
    for path in own.iter().filter(|path| path.exists()) {
        let removed = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
        removed.with_context(|| format!("cannot remove {}", path.display()))?;
    }
    Ok(file)
}

/// A result that a plain run adds to has become somebody's state, which no gate may replace.
pub(super) fn release_result(folder: &Path) -> io::Result<()> {
    let marker = folder.join(MARKER);
    if marker.exists() { fs::remove_file(marker) } else { Ok(()) }
}

/// Keeps out a process that would write.
fn share_lock(folder: &Path) -> anyhow::Result<Option<File>> {
    let failure = || format!("cannot lock {}", folder.display());
    let file = match File::open(folder.join(STORE_LOCK)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        opened => opened.with_context(failure)?,
    };
    match file.try_lock_shared() {
        Err(TryLockError::WouldBlock) => Err(StoreError::InUse(folder.to_owned()).into()),
        locked => locked.map(|()| Some(file)).with_context(failure),
    }
}
