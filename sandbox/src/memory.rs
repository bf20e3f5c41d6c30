//! The host memory that a process has to itself.

use std::fs::File;
use std::os::unix::fs::FileExt;

/// From its open `statm`. It allocates nothing, since the caller's heap may be broken.
pub(crate) fn private_bytes(statm: &File) -> Option<u64> {
    let mut text = [0; 128];
    let length = statm.read_at(&mut text, 0).ok()?;
    let mut pages = str::from_utf8(&text[..length]).ok()?.split(' ').skip(1).map(str::parse::<u64>);
    let (resident, shared) = (pages.next()?.ok()?, pages.next()?.ok()?);
    Some(resident.saturating_sub(shared) * page_bytes())
}

pub(crate) fn private_bytes_of(process: u32) -> Option<u64> {
    private_bytes(&File::open(format!("/proc/{process}/statm")).ok()?)
}

fn page_bytes() -> u64 {
    // SAFETY: `sysconf` has no precondition.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}
