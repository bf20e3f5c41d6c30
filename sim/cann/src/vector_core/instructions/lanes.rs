//! Which lanes an instruction covers, and where masks and strides put them.

use super::encoding::{Instruction, Operand, Registers, joined};
use super::region::{BLOCK_BYTES, Region, STAGE_LANES};
use crate::vector_core::core::{Access, Core};

pub const REPEAT_BYTES: usize = 256;
const STAGE_BYTES: usize = STAGE_LANES * size_of::<f32>();

/// The active lanes of one repeat, a bit each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Active(pub u128);

impl Active {
    /// The first `lanes` lanes, of which there are 1 to 128.
    pub fn first(lanes: usize) -> Self {
        Self(u128::MAX >> (128 - lanes))
    }

    /// How many lanes there are up to the last active one.
    pub fn end(self) -> usize {
        128 - self.0.leading_zeros() as usize
    }

    pub fn has(self, lane: usize) -> bool {
        self.0 >> lane & 1 != 0
    }

    pub fn has_gaps(self) -> bool {
        self.0 & self.0.wrapping_add(1) != 0
    }
}

pub struct Mask {
    pub repeats: usize,
    /// Lanes in a repeat, active or not.
    pub width: usize,
    /// Of every repeat but the last.
    body: Active,
    last: Active,
}

impl Mask {
    /// `None` if no lane is active: the instruction then does nothing, and cannot fault.
    pub fn new(registers: &Registers, repeats: u32, widest_bits: usize) -> Option<Self> {
        let width = REPEAT_BYTES * 8 / widest_bits;
        let all = Active::first(width);
        if let Some(count) = registers.count() {
            let last = Active::first(count.checked_sub(1)? % width + 1);
            return Some(Self { repeats: count.div_ceil(width), width, body: all, last });
        }
        let active = Active(joined(registers.mask) & all.0);
        let mask = Self { repeats: repeats as usize, width, body: active, last: active };
        (repeats > 0 && active.0 != 0).then_some(mask)
    }

    /// For an instruction that works on whole repeats whatever the mask or count is.
    pub fn whole(repeats: u32, bits: usize) -> Option<Self> {
        let width = REPEAT_BYTES * 8 / bits;
        let repeats = repeats as usize;
        let all = Active::first(width);
        (repeats > 0).then_some(Self { repeats, width, body: all, last: all })
    }

    pub fn active(&self, repeat: usize) -> Active {
        if repeat + 1 == self.repeats { self.last } else { self.body }
    }

    /// How many lanes there are up to the last active one of the last repeat.
    pub fn end(&self) -> usize {
        (self.repeats - 1) * self.width + self.last.end()
    }

    /// How far an operand reaches, if one repeat of it reaches `reach(active)`.
    pub fn extent(&self, repeat_stride: usize, reach: impl Fn(Active) -> usize) -> usize {
        let last = (self.repeats - 1) * repeat_stride + reach(self.last);
        match self.repeats.checked_sub(2) {
            Some(before) => last.max(before * repeat_stride + reach(self.body)),
            None => last,
        }
    }

    /// Whether two lanes that share a byte of a 4-bit operand differ in being active.
    pub fn splits_a_pair(&self) -> bool {
        let active = self.last.0;
        (active ^ active >> 1) & (u128::MAX / 3) != 0
    }
}

/// An operand whose active blocks lie in the buffer. Strides are in bytes.
#[derive(Clone, Copy)]
pub struct Place {
    region: Region<'static>,
    bits: usize,
    /// How much of each block holds lanes.
    used_bytes: usize,
    block_stride: usize,
    repeat_stride: usize,
}

impl Place {
    pub fn source(core: &mut Core, operand: &Operand, bits: usize, mask: &Mask) -> Self {
        Self::new(core, operand, bits, BLOCK_BYTES, mask, Access::Read)
    }

    pub fn target(core: &mut Core, instruction: &Instruction, bits: usize, mask: &Mask) -> Self {
        Self::new(core, &instruction.to, bits, BLOCK_BYTES, mask, Access::Write)
            .with_distinct_blocks(instruction, mask)
    }

    /// A target of bytes, which take one half of each block.
    pub fn half_blocks(
        core: &mut Core,
        instruction: &Instruction,
        high: bool,
        mask: &Mask,
    ) -> Self {
        let used_bytes = BLOCK_BYTES / 2;
        let place = Self::new(core, &instruction.to, 8, used_bytes, mask, Access::Write);
        Self { region: place.region.skip(usize::from(high) * used_bytes), ..place }
            .with_distinct_blocks(instruction, mask)
    }

    fn new(
        core: &mut Core,
        operand: &Operand,
        bits: usize,
        used_bytes: usize,
        mask: &Mask,
        access: Access,
    ) -> Self {
        let block_stride = usize::from(operand.block_stride) * BLOCK_BYTES;
        let repeat_stride = usize::from(operand.repeat_stride) * BLOCK_BYTES;
        let len = mask.extent(repeat_stride, |active| {
            (((active.end() - 1) * bits / 8) >> used_bytes.ilog2()) * block_stride + BLOCK_BYTES
        });
        let region = Region::reach(core, operand.address, len, BLOCK_BYTES, access);
        Self { region, bits, used_bytes, block_stride, repeat_stride }
    }

    fn with_distinct_blocks(self, instruction: &Instruction, mask: &Mask) -> Self {
        if self.block_stride == 0 && self.bytes(mask.active(0).end()) > self.used_bytes {
            instruction.refuse("with several blocks written to one");
        }
        self
    }

    fn bytes(&self, lanes: usize) -> usize {
        (lanes * self.bits).div_ceil(8)
    }

    fn is_contiguous(&self, lanes: usize) -> bool {
        self.block_stride == self.used_bytes || self.bytes(lanes) <= self.used_bytes
    }

    /// Whether all lanes of the instruction follow each other.
    fn is_dense(&self, mask: &Mask) -> bool {
        self.block_stride == self.used_bytes && self.repeat_stride == self.bytes(mask.width)
    }

    /// How many whole repeats may be read as one row, before any of their results is written.
    /// The results of a repeat take at most `stride` bytes of `target`.
    pub fn repeats_at_once(&self, mask: &Mask, target: Option<Region>, stride: usize) -> usize {
        let independent = target.is_none_or(|target| {
            !self.region.overlaps(target)
                || self.region.starts_with(target) && stride <= self.repeat_stride
        });
        let is_whole = mask.body == Active::first(mask.width);
        if is_whole && independent && self.is_dense(mask) { STAGE_LANES / mask.width } else { 1 }
    }

    /// The first `lanes` lanes of a repeat, collected in `spare` if they lie apart.
    pub fn row<'a>(&self, repeat: usize, lanes: usize, spare: Region<'a>) -> Region<'a> {
        let start = self.region.skip(repeat * self.repeat_stride);
        if self.is_contiguous(lanes) {
            return start;
        }
        for block in 0..self.bytes(lanes).div_ceil(self.used_bytes) {
            let from = start.skip(block * self.block_stride);
            self.copy_block(spare.skip(block * self.used_bytes), from);
        }
        spare
    }

    /// Like `row`, for `lanes` lanes from lane `start` on, which begins a repeat.
    fn rows<'a>(&self, mask: &Mask, start: usize, lanes: usize, spare: Region<'a>) -> Region<'a> {
        if self.is_dense(mask) {
            return self.region.skip(self.bytes(start));
        }
        let (blocks, per_repeat) =
            (self.bytes(lanes).div_ceil(BLOCK_BYTES), self.bytes(mask.width) / BLOCK_BYTES);
        for (repeat, first) in (start / mask.width..).zip((0..blocks).step_by(per_repeat)) {
            let row = self.region.skip(repeat * self.repeat_stride);
            for block in 0..per_repeat.min(blocks - first) {
                spare.set::<[u8; BLOCK_BYTES]>(
                    first + block,
                    row.skip(block * self.block_stride).get(0),
                );
            }
        }
        spare
    }

    /// Copies of a fixed size are much quicker than a call of `memmove`.
    fn copy_block(&self, to: Region, from: Region) {
        match self.used_bytes {
            BLOCK_BYTES => to.set::<[u8; BLOCK_BYTES]>(0, from.get(0)),
            bytes => to.copy_from(from, bytes),
        }
    }

    /// Writes the active lanes of `row` to their places.
    fn scatter(&self, repeat: usize, active: Active, row: Region) {
        let start = self.region.skip(repeat * self.repeat_stride);
        let per_block = self.used_bytes * 8 / self.bits;
        let all = Active::first(per_block).0;
        for block in 0..active.end().div_ceil(per_block) {
            let (to, from) =
                (start.skip(block * self.block_stride), row.skip(block * self.used_bytes));
            let mut left = (active.0 >> (block * per_block) & all) as u64;
            if u128::from(left) == all {
                self.copy_block(to, from);
                continue;
            }
            while left != 0 {
                let lane = left.trailing_zeros() as usize;
                match self.bits {
                    16 => to.set::<u16>(lane, from.get(lane)),
                    32 => to.set::<u32>(lane, from.get(lane)),
                    64 => to.set::<u64>(lane, from.get(lane)),
                    bits => to.set::<u8>(lane * bits / 8, from.get(lane * bits / 8)),
                }
                left &= left - 1;
            }
        }
    }
}

/// Lanes that follow each other in every operand. An operand that the instruction lacks is empty.
pub struct Run<'a> {
    pub to: Region<'a>,
    pub sources: [Region<'a>; 2],
    /// How many lanes of the instruction come before. Always whole repeats.
    pub start: usize,
    pub lanes: usize,
}

/// Calls `compute` for runs that cover the active lanes. It must read all that it needs of a run
/// before it writes to it. What it writes for an inactive lane is dropped.
pub fn each_run(mask: &Mask, to: Place, sources: [Option<Place>; 2], compute: &mut dyn FnMut(Run)) {
    let absent = Region::of(&mut []);
    // Several repeats may be read at once only if none reads what an earlier one writes.
    let independent = |source: &Place| {
        !source.region.overlaps(to.region)
            || source.is_dense(mask)
                && source.region.starts_with(to.region)
                && to.bits <= source.bits
    };
    if mask.body == Active::first(mask.width)
        && to.is_dense(mask)
        && sources.iter().flatten().all(independent)
    {
        let end = mask.end();
        // Sources whose lanes lie apart are collected here.
        let mut room;
        let mut spare = [absent; 2];
        if !sources.iter().flatten().all(|source| source.is_dense(mask)) {
            room = [[0; STAGE_BYTES]; 2];
            spare = room.each_mut().map(|bytes| Region::of(bytes));
        }
        let widest = sources.iter().flatten().fold(32, |widest, source| source.bits.max(widest));
        let step = STAGE_BYTES * 8 / widest;
        for start in (0..end).step_by(step) {
            let lanes = step.min(end - start);
            let rows = |index: usize| {
                sources[index]
                    .as_ref()
                    .map_or(absent, |place| place.rows(mask, start, lanes, spare[index]))
            };
            compute(Run {
                to: to.region.skip(to.bytes(start)),
                sources: [rows(0), rows(1)],
                start,
                lanes,
            });
        }
        return;
    }
    let mut spare = [[0; REPEAT_BYTES]; 3];
    let [spare_to, spare_first, spare_second] = spare.each_mut().map(|bytes| Region::of(bytes));
    for repeat in 0..mask.repeats {
        let active = mask.active(repeat);
        let (start, lanes) = (repeat * mask.width, active.end());
        let row = |place: &Option<Place>, spare| {
            place.as_ref().map_or(absent, |place| place.row(repeat, lanes, spare))
        };
        let sources = [row(&sources[0], spare_first), row(&sources[1], spare_second)];
        let old = to.row(repeat, lanes, spare_to);
        if to.is_contiguous(lanes) && !active.has_gaps() {
            compute(Run { to: old, sources, start, lanes });
        } else {
            spare_to.copy_from(old, to.bytes(lanes));
            compute(Run { to: spare_to, sources, start, lanes });
            to.scatter(repeat, active, spare_to);
        }
    }
}
