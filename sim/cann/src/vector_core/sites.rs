//! Places in kernels, told apart by their return addresses and looked up once in the line tables.

use std::backtrace::Backtrace;
use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::{mem, ptr};

use super::{coroutine, modules, signals};

/// Code without frame pointers can make one place look like ever new ones.
const MAX_SITES: usize = 4096;

unsafe extern "C" {
    fn fork() -> i32;
    fn waitpid(child: i32, status: *mut i32, options: i32) -> i32;
    fn _exit(status: i32) -> !;
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site(usize);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Frame {
    pub file: String,
    pub line: u32,
}

#[derive(Default)]
pub struct Sites {
    by_hash: BTreeMap<usize, Site>,
    /// The frames of each site that has been resolved. The others follow in `unresolved`.
    frames: Vec<Vec<Frame>>,
    unresolved: Vec<Backtrace>,
}

impl Sites {
    /// The site of the caller, which runs on `stack`.
    #[inline(never)]
    pub fn here(&mut self, stack: Range<usize>) -> Site {
        let hash = coroutine::return_addresses(stack).fold(0, |hash: usize, address| {
            (hash.rotate_left(29) ^ address).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        });
        match self.by_hash.get(&hash) {
            Some(&site) => site,
            None if self.by_hash.len() == MAX_SITES => Site(usize::MAX),
            None => {
                let site = self.capture();
                self.by_hash.insert(hash, site);
                site
            }
        }
    }

    /// A new site for the caller, which may be a signal handler.
    pub fn capture(&mut self) -> Site {
        signals::check_stack();
        self.unresolved.push(Backtrace::force_capture());
        Site(self.frames.len() + self.unresolved.len() - 1)
    }

    /// Looks up the new sites. If that fails they have no frames.
    pub fn resolve(&mut self) {
        let backtraces = mem::take(&mut self.unresolved);
        if !backtraces.is_empty() {
            let text = print_in_child(&backtraces).unwrap_or_default();
            let mut printed = text.split('\0');
            self.frames.extend(backtraces.iter().map(|_| parse(printed.next().unwrap_or(""))));
        }
    }

    /// Innermost first, without those of the toolkit.
    pub fn frames(&self, site: Site, toolkit: Option<&str>) -> impl Iterator<Item = &Frame> {
        let frames = self.frames.get(site.0).into_iter().flatten();
        frames.filter(move |frame| toolkit.is_none_or(|path| !frame.file.contains(path)))
    }
}

/// The standard library lists the loaded libraries once per process, and would miss kernels that
/// are loaded later. In a child it starts afresh, and its tables do not stay in memory.
fn print_in_child(backtraces: &[Backtrace]) -> io::Result<String> {
    let (mut reader, mut writer) = io::pipe()?;
    // SAFETY: the child needs only the allocator and the loader, which glibc keeps usable.
    let child = unsafe { fork() };
    if child == 0 {
        signals::block_all();
        let text: String = backtraces.iter().map(|trace| format!("{trace:#}\0")).collect();
        // SAFETY: `_exit` has no precondition, and runs none of the parent's handlers.
        unsafe { _exit(writer.write_all(text.as_bytes()).is_err().into()) }
    }
    if child < 0 {
        return Err(io::Error::last_os_error());
    }
    drop(writer);
    let mut text = String::new();
    let read = reader.read_to_string(&mut text);
    // SAFETY: the status may be null.
    unsafe { waitpid(child, ptr::null_mut(), 0) };
    read.map(|_| text)
}

/// A frame is a line `N: ADDRESS - NAME`, and then `at FILE:LINE:COLUMN` if its place is known.
fn parse(backtrace: &str) -> Vec<Frame> {
    let mut is_kernel = true;
    let frames = backtrace.lines().map(str::trim_start).filter_map(|line| {
        if let Some(place) = line.strip_prefix("at ") {
            return parse_place(place).filter(|frame| is_kernel && frame.line > 0);
        }
        let address = line.split_whitespace().find_map(|word| word.strip_prefix("0x"))?;
        is_kernel = !modules::is_system(usize::from_str_radix(address, 16).ok()?);
        None
    });
    frames.collect()
}

/// The column may be missing.
fn parse_place(place: &str) -> Option<Frame> {
    let split = |text: &str| {
        let (file, number) = text.rsplit_once(':')?;
        Some(Frame { file: file.to_owned(), line: number.parse().ok()? })
    };
    split(place).map(|last| split(&last.file).unwrap_or(last))
}
