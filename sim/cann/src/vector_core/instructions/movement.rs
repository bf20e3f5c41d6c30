//! Instructions that move lanes of 16 or 32 bits without looking at them.

use super::elements::{store_words, update};
use super::encoding::{Dtype, Instruction, Operand};
use super::lanes::{Mask, Place, REPEAT_BYTES, each_run};
use super::region::{BLOCK_BYTES, Region, Stage, widen_address};
use crate::vector_core::core::{Access, BUFFER_BYTES, Core, Fault, fault};

const BLOCKS: usize = REPEAT_BYTES / BLOCK_BYTES;

fn word_type(instruction: &Instruction) -> Dtype {
    let dtype = instruction.dtype(&instruction.to);
    if !matches!(dtype.bits(), 16 | 32) {
        instruction.refuse_types();
    }
    dtype
}

/// An operand of which each repeat is the same number of whole blocks, not always eight.
struct Rows {
    region: Region<'static>,
    block_stride: usize,
    repeat_stride: usize,
}

impl Rows {
    /// `repeats` and `blocks` are not zero.
    fn new(
        core: &mut Core,
        operand: &Operand,
        block_stride: u16,
        (repeats, blocks): (usize, usize),
        access: Access,
    ) -> Self {
        let block_stride = usize::from(block_stride) * BLOCK_BYTES;
        let repeat_stride = usize::from(operand.repeat_stride) * BLOCK_BYTES;
        let len = (repeats - 1) * repeat_stride + (blocks - 1) * block_stride + BLOCK_BYTES;
        let region = Region::reach(core, operand.address, len, BLOCK_BYTES, access);
        Self { region, block_stride, repeat_stride }
    }

    fn source(core: &mut Core, operand: &Operand, shape: (usize, usize)) -> Self {
        Self::new(core, operand, operand.block_stride, shape, Access::Read)
    }

    fn target(core: &mut Core, instruction: &Instruction, shape: (usize, usize)) -> Self {
        if instruction.to.block_stride == 0 && shape.1 > 1 {
            instruction.refuse("with several blocks written to one");
        }
        Self::new(core, &instruction.to, instruction.to.block_stride, shape, Access::Write)
    }

    fn block(&self, repeat: usize, block: usize) -> Region<'static> {
        self.region.skip(repeat * self.repeat_stride + block * self.block_stride)
    }
}

pub fn fill(core: &mut Core, instruction: &Instruction) {
    let dtype = word_type(instruction);
    let Some(mask) = Mask::new(&core.registers, instruction.repeats, dtype.bits()) else { return };
    let target = Place::target(core, instruction, dtype.bits(), &mask);
    let bits = instruction.scalar;
    each_run(&mask, target, [None, None], &mut |run| match dtype.bits() {
        16 => run.to.fill(run.lanes, move |_| bits as u16),
        _ => run.to.fill(run.lanes, move |_| bits as u32),
    });
}

pub fn copy(core: &mut Core, instruction: &Instruction) {
    let dtype = word_type(instruction);
    if let Some(count) = core.registers.count() {
        return copy_rows(core, instruction, count * dtype.bits() / 8);
    }
    let Some(mask) = Mask::new(&core.registers, instruction.repeats, dtype.bits()) else { return };
    let source = Place::source(core, &instruction.first, dtype.bits(), &mask);
    let target = Place::target(core, instruction, dtype.bits(), &mask);
    each_run(&mask, target, [Some(source), None], &mut |run| {
        run.to.copy_from(run.sources[0], run.lanes * dtype.bits() / 8);
    });
}

/// In counter mode a copy keeps its repeats, and the count is the length of each.
fn copy_rows(core: &mut Core, instruction: &Instruction, bytes: usize) {
    let shape @ (repeats, blocks) = (instruction.repeats as usize, bytes.div_ceil(BLOCK_BYTES));
    if repeats == 0 || blocks == 0 {
        return;
    }
    let source = Rows::source(core, &instruction.first, shape);
    let target = Rows::target(core, instruction, shape);
    let contiguous = source.block_stride == BLOCK_BYTES && target.block_stride == BLOCK_BYTES;
    for repeat in 0..repeats {
        if contiguous {
            target.block(repeat, 0).copy_from(source.block(repeat, 0), bytes);
            continue;
        }
        for block in 0..blocks {
            let len = BLOCK_BYTES.min(bytes - block * BLOCK_BYTES);
            target.block(repeat, block).copy_from(source.block(repeat, block), len);
        }
    }
}

pub fn broadcast(core: &mut Core, instruction: &Instruction) {
    let (dtype, repeats) = (word_type(instruction), instruction.repeats as usize);
    if repeats == 0 {
        return;
    }
    let row_bytes = BLOCKS * dtype.bits() / 8;
    let source = Region::source(core, instruction.first.address, repeats * row_bytes);
    let target = Rows::target(core, instruction, (repeats, BLOCKS));
    for repeat in 0..repeats {
        let words: [u32; BLOCKS] = match dtype.bits() {
            16 => source.get::<[u16; BLOCKS]>(repeat).map(|half| u32::from(half) * 0x1_0001),
            _ => source.get(repeat),
        };
        for (block, word) in words.into_iter().enumerate() {
            target.block(repeat, block).set(0, [word; BLOCK_BYTES / 4]);
        }
    }
}

/// Checks the items of `bytes` each that lie at `offsets` from the instruction's base, and makes
/// the offsets count from the start of the returned region. They wrap at 32 bits.
fn locate(
    core: &mut Core,
    instruction: &Instruction,
    offsets: &mut [u32],
    bytes: usize,
) -> Region<'static> {
    let base = widen_address(core, instruction.scalar).addr().wrapping_sub(core.buffer.addr());
    update(offsets, |offset| offset.wrapping_add(base as u32));
    let (lowest, highest, any) = offsets.iter().fold((u32::MAX, 0, 0), |so_far, &offset| {
        (so_far.0.min(offset), so_far.1.max(offset), so_far.2 | offset)
    });
    let start = core.buffer.wrapping_add(lowest as usize);
    let region = Region::reach(core, start, (highest - lowest) as usize + bytes, 1, Access::Read);
    if base & (bytes - 1) != 0 {
        instruction.refuse("from a misaligned base");
    }
    if any as usize & (bytes - 1) != 0 {
        fault(Fault::BufferMisaligned);
    }
    update(offsets, |offset| offset - lowest);
    region
}

pub fn gather(core: &mut Core, instruction: &Instruction) {
    let dtype = word_type(instruction);
    let Some(mask) = Mask::new(&core.registers, instruction.repeats, dtype.bits()) else { return };
    let all_offsets = Region::source(core, instruction.first.address, mask.end() * 4);
    let target = Place::target(core, instruction, dtype.bits(), &mask);
    let active = mask.active(0);
    each_run(&mask, target, [None, None], &mut |run| {
        let (mut offset_stage, mut stage) = (Stage::new(), Stage::new());
        let offsets = all_offsets.skip(run.start * 4).load(run.lanes, &mut offset_stage, |x| x);
        if active.has_gaps() {
            // The offset of an inactive lane may be anything, so the last lane's stands in.
            for lane in (0..run.lanes).filter(|&lane| !active.has(lane)) {
                offsets[lane] = offsets[run.lanes - 1];
            }
        }
        let source = locate(core, instruction, offsets, dtype.bits() / 8);
        let words = match dtype.bits() {
            16 => {
                stage.fill(run.lanes, |lane| source.get::<u16>(offsets[lane] as usize / 2).into())
            }
            _ => stage.fill(run.lanes, |lane| source.get(offsets[lane] as usize / 4)),
        };
        store_words(run.to, dtype, words);
    });
}

pub fn gather_blocks(core: &mut Core, instruction: &Instruction) {
    let repeats = instruction.repeats as usize;
    if repeats == 0 {
        return;
    }
    let all_offsets = Region::source(core, instruction.first.address, repeats * BLOCKS * 4);
    let block_stride = instruction.to.block_stride.max(1);
    let target = Rows::new(core, &instruction.to, block_stride, (repeats, BLOCKS), Access::Write);
    for repeat in 0..repeats {
        let mut offsets: [u32; BLOCKS] = all_offsets.get(repeat);
        let source = locate(core, instruction, &mut offsets, BLOCK_BYTES);
        let blocks: [[u8; BLOCK_BYTES]; BLOCKS] =
            offsets.map(|offset| source.get(offset as usize / BLOCK_BYTES));
        for (block, bytes) in blocks.into_iter().enumerate() {
            target.block(repeat, block).set(0, bytes);
        }
    }
}

/// The mask's bits play no part. In counter mode the count is the length of each repeat.
pub fn compress(core: &mut Core, instruction: &Instruction) {
    let size = word_type(instruction).bits() / 8;
    let fixed: Option<u16> = match instruction.mode {
        0 => None,
        mode @ 1..=2 => Some(0x5555 << (mode - 1)),
        mode @ 3..=6 => Some(0x1111 << (mode - 3)),
        7 => Some(0xffff),
        _ => instruction.refuse_mode(),
    };
    let lanes = core.registers.count().unwrap_or(REPEAT_BYTES / size);
    let per_block = BLOCK_BYTES / size;
    let shape @ (repeats, blocks) = (instruction.repeats as usize, lanes.div_ceil(per_block));
    core.registers.kept = 0;
    if repeats == 0 || lanes == 0 {
        return;
    }
    let source = Rows::source(core, &instruction.first, shape);
    let pattern_shape = (repeats, lanes.div_ceil(8 * BLOCK_BYTES));
    let patterns = fixed
        .is_none()
        .then(|| Rows::new(core, &instruction.second, 1, pattern_shape, Access::Read));
    let kept_in = |repeat, block: usize| {
        let bits = match &patterns {
            Some(rows) if size == 2 => rows.block(repeat, 0).get::<u16>(block),
            Some(rows) => rows.block(repeat, 0).get::<u8>(block).into(),
            None => fixed.unwrap_or(0),
        };
        bits & u16::MAX >> (16 - per_block.min(lanes - block * per_block))
    };
    // How much of the target is touched is known only at the end.
    let mut kept = Vec::with_capacity(BUFFER_BYTES.min(repeats * lanes * size));
    for repeat in 0..repeats {
        for block in 0..blocks {
            let (from, mut left) = (source.block(repeat, block), kept_in(repeat, block));
            while left != 0 {
                let lane = left.trailing_zeros() as usize;
                match size {
                    2 => kept.extend_from_slice(&from.get::<[u8; 2]>(lane)),
                    _ => kept.extend_from_slice(&from.get::<[u8; 4]>(lane)),
                }
                left &= left - 1;
            }
        }
        if kept.len() > BUFFER_BYTES {
            break;
        }
    }
    let bytes = kept.len();
    if bytes > 0 {
        Region::target(core, instruction.to.address, bytes).copy_from(Region::of(&mut kept), bytes);
    }
    core.registers.kept = (bytes / size) as u64;
}
