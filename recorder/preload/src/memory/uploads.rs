//! Copies of the small buffers that the host wrote to the device. They never leave the process,
//! except as the contents of a control tensor.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::{runtime, state};

const MAX_TOTAL_BYTES: usize = 32 << 20;
/// What an entry costs besides its bytes.
const ENTRY_BYTES: usize = 64;

#[derive(Default)]
pub struct Uploads {
    /// By device address. None overlap.
    entries: BTreeMap<u64, Upload>,
    total_bytes: usize,
}

struct Upload {
    /// Two devices may use the same addresses.
    device: u32,
    bytes: Vec<u8>,
}

impl Uploads {
    /// The longest upload that is kept, which is also the most that a control tensor may span.
    pub fn max_bytes() -> u64 {
        let elements = state::settings().map_or(0, |settings| settings.control_limit);
        if elements == 0 { 0 } else { (8 * elements).max(64 << 10) }
    }

    pub fn get(&mut self, range: &Range<u64>) -> Option<&mut [u8]> {
        let (start, upload) = self.entries.range_mut(..=range.start).next_back()?;
        let within = (range.start - start) as usize..(range.end - start) as usize;
        upload.bytes.get_mut(within).filter(|_| upload.device == runtime::current_device())
    }

    pub fn remember(&mut self, start: u64, bytes: &[u8]) {
        let range = super::span(start, bytes.len() as u64);
        if let Some(known) = self.get(&range).filter(|known| known.len() == bytes.len()) {
            return known.copy_from_slice(bytes);
        }
        self.forget(if self.total_bytes < MAX_TOTAL_BYTES { &range } else { &super::EVERYWHERE });
        self.total_bytes += bytes.len() + ENTRY_BYTES;
        let upload = Upload { device: runtime::current_device(), bytes: bytes.to_vec() };
        self.entries.insert(start, upload);
    }

    /// Drops every upload that reaches into the range.
    pub fn forget(&mut self, range: &Range<u64>) {
        while let Some((&start, upload)) = self.entries.range(..range.end).next_back()
            && start.saturating_add(upload.bytes.len() as u64) > range.start
        {
            self.total_bytes -= upload.bytes.len() + ENTRY_BYTES;
            self.entries.remove(&start);
        }
    }
}
