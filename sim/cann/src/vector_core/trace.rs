//! What kernels have done since the farm last asked: their launches, and their stray accesses.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ffi::{CString, c_char};
use std::{mem, ptr};

use super::core::Access;
use super::machine::MACHINE;
use super::sites::{Frame, Site, Sites};
use crate::device::fault::KernelName;
use crate::device::lock;

/// These bound the trace of a program that never takes it.
const KEPT_LAUNCHES: usize = 1024;
const KEPT_STRAYS: usize = 1024;
const REPORTED_STRAYS: usize = 16;
/// The allocator rounds a tensor up to a block, and adds another.
const BLOCK_BYTES: u64 = 32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Extent {
    pub name: &'static str,
    pub address: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy)]
pub enum Space {
    Global,
    Buffer,
}

/// An access that reaches outside its extent.
#[derive(Clone, Copy)]
pub struct Stray {
    space: Space,
    access: Access,
    extent: Extent,
    bytes: u64,
    before: u64,
    pub past: u64,
}

/// Who made an access.
#[derive(Clone, Copy)]
pub struct Origin {
    pub kernel: KernelName,
    pub toolkit_path: Option<&'static str>,
    pub block: usize,
    pub site: Site,
}

/// The access that goes furthest, of `count` that are alike.
#[derive(Clone, Copy)]
struct Folded {
    stray: Stray,
    origin: Origin,
    count: u64,
}

#[derive(Default)]
pub struct Trace {
    pub sites: Sites,
    launches: Vec<(KernelName, usize)>,
    /// The flag tells those that start before their extent from those that only pass its end.
    strays: BTreeMap<(Site, Access, Extent, &'static str, bool), Folded>,
    last_taken: CString,
}

#[unsafe(no_mangle)]
extern "C" fn npufuzzTakeTrace() -> *const c_char {
    match lock(&MACHINE).as_mut().map(|machine| &mut machine.trace) {
        Some(trace) if !trace.launches.is_empty() => {
            trace.last_taken = CString::new(trace.take()).unwrap_or_default();
            trace.last_taken.as_ptr()
        }
        _ => ptr::null(),
    }
}

impl Extent {
    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.bytes)
    }
}

impl Stray {
    /// The access moves `bytes`, which lie within `span` from `start`.
    pub fn new(
        space: Space,
        access: Access,
        extent: Extent,
        start: u64,
        span: u64,
        bytes: u64,
    ) -> Self {
        let offset = i128::from(start.wrapping_sub(extent.address) as i64);
        let outside = |distance: i128| distance.clamp(0, i64::MAX.into()) as u64;
        let past = outside(offset + i128::from(span) - i128::from(extent.bytes));
        Self { space, access, extent, bytes, before: outside(-offset), past }
    }

    fn distance(&self) -> u64 {
        self.before.max(self.past)
    }

    fn leaves_padding(&self) -> bool {
        let padding = self.extent.bytes.wrapping_neg() % BLOCK_BYTES + BLOCK_BYTES;
        matches!(self.space, Space::Buffer) || self.before > 0 || self.past > padding
    }
}

impl Trace {
    pub fn record_launch(&mut self, kernel: KernelName, blocks: usize) {
        if self.launches.len() < KEPT_LAUNCHES {
            self.launches.push((kernel, blocks));
        }
    }

    pub fn record_stray(&mut self, stray: Stray, origin: Origin) {
        let key =
            (origin.site, stray.access, stray.extent, origin.kernel.operator, stray.before > 0);
        let room = if stray.leaves_padding() { KEPT_STRAYS } else { KEPT_STRAYS / 2 };
        if self.strays.len() < room || self.strays.contains_key(&key) {
            fold(&mut self.strays, key, Folded { stray, origin, count: 1 });
        }
    }

    fn take(&mut self) -> String {
        self.sites.resolve();
        // One line of source can be several places in the code.
        let mut by_source = BTreeMap::new();
        for ((site, access, extent, operator, is_before), folded) in mem::take(&mut self.strays) {
            let frames: Vec<_> = self.sites.frames(site, folded.origin.toolkit_path).collect();
            fold(&mut by_source, (frames, access, extent, operator, is_before), folded);
        }
        let mut strays: Vec<_> = by_source.into_iter().collect();
        strays.sort_by_key(|(_, Folded { stray, .. })| {
            Reverse((stray.leaves_padding(), stray.access, stray.distance()))
        });
        strays.truncate(REPORTED_STRAYS);
        let accesses = list(strays.iter().map(|((frames, ..), folded)| folded.json(frames)));
        let launches = self.launches.drain(..);
        let launches =
            list(launches.map(|(kernel, cores)| {
                format!(r#"{{{},"cores":{cores}}}"#, kernel_fields(kernel))
            }));
        format!(r#"{{"launches":{launches},"accesses":{accesses}}}"#)
    }
}

impl Folded {
    fn json(&self, frames: &[&Frame]) -> String {
        let Self { stray: Stray { extent, bytes, before, past, .. }, origin, count } = *self;
        let access = if self.stray.access == Access::Read { "read" } else { "write" };
        let space = if matches!(self.stray.space, Space::Global) { "GM" } else { "UB" };
        let frame =
            |frame: &&Frame| format!(r#"{{"file":{},"line":{}}}"#, quoted(&frame.file), frame.line);
        let fields = [
            kernel_fields(origin.kernel),
            format!(r#""core":{},"access":"{access}","space":"{space}""#, origin.block),
            format!(r#""bytes":{bytes},"extent":{}"#, quoted(extent.name)),
            format!(r#""extent_address":{},"extent_bytes":{}"#, extent.address, extent.bytes),
            format!(r#""before":{before},"past":{past},"count":{count}"#),
            format!(r#""frames":{}"#, list(frames.iter().map(frame))),
        ];
        format!("{{{}}}", fields.join(","))
    }
}

fn fold<K: Ord>(strays: &mut BTreeMap<K, Folded>, key: K, new: Folded) {
    let kept = strays.entry(key).or_insert(Folded { count: 0, ..new });
    let furthest = if new.stray.distance() > kept.stray.distance() { new } else { *kept };
    *kept = Folded { count: kept.count + new.count, ..furthest };
}

fn kernel_fields(kernel: KernelName) -> String {
    format!(r#""kernel":{},"tiling_key":{}"#, quoted(kernel.operator), kernel.tiling_key)
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(","))
}

fn quoted(text: &str) -> String {
    let mut json = String::from('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' | ..' ' => json += &format!("\\u{:04x}", u32::from(letter)),
            _ => json.push(letter),
        }
    }
    json + "\""
}
