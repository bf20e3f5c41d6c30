//! Transposition of sixteen blocks.

use super::encoding::{Instruction, Operand};
use super::region::{BLOCK_BYTES, Plain, Region, widen_address};
use crate::vector_core::core::{Access, Core};
use std::array::from_fn;

const ROWS: usize = 16;
const TO_HIGH_HALF: u16 = 1;
const FROM_HIGH_HALF: u16 = 2;

fn transposed<T: Plain, const N: usize>(rows: [[T; N]; ROWS]) -> [[T; ROWS]; N] {
    from_fn(|column| from_fn(|row| rows[row][column]))
}

pub fn square(core: &mut Core, instruction: &Instruction) {
    if instruction.dtype_shared_with(&instruction.to).bits() != 16 {
        instruction.refuse_types();
    }
    let source = Region::source(core, instruction.first.address, ROWS * BLOCK_BYTES);
    let target = Region::target(core, instruction.to.address, ROWS * BLOCK_BYTES);
    target.set(0, transposed::<u16, ROWS>(source.get(0)));
}

/// For each address of the operand's list, all that its repeats reach.
fn listed(core: &mut Core, list: &Operand, last: usize, access: Access) -> [Region<'static>; ROWS] {
    // SAFETY: the header asks for a list of this many addresses.
    let addresses = unsafe { list.address.cast::<[u64; ROWS]>().read_unaligned() };
    let len = (last * usize::from(list.repeat_stride) + 1) * BLOCK_BYTES;
    addresses
        .map(|address| Region::reach(core, widen_address(core, address), len, BLOCK_BYTES, access))
}

pub fn blocks(core: &mut Core, instruction: &Instruction) {
    let bits = instruction.dtype_shared_with(&instruction.to).bits();
    if !matches!(bits, 8 | 16 | 32) {
        instruction.refuse_types();
    }
    // A lone repeat is placed as if it were the second, one stride after the listed addresses.
    let steps = match instruction.repeats as usize {
        0 => return,
        1 => 1..2,
        repeats => 0..repeats,
    };
    let sources = listed(core, &instruction.first, steps.end - 1, Access::Read);
    let targets = listed(core, &instruction.to, steps.end - 1, Access::Write);
    let half = |flag| usize::from(instruction.mode & flag != 0);
    for step in steps {
        // In blocks.
        let from = step * usize::from(instruction.first.repeat_stride);
        let to = step * usize::from(instruction.to.repeat_stride);
        match bits {
            8 => {
                let rows = from_fn(|row| sources[row].get(2 * from + half(FROM_HIGH_HALF)));
                for (target, column) in targets.iter().zip(transposed::<u8, ROWS>(rows)) {
                    target.set(2 * to + half(TO_HIGH_HALF), column);
                }
            }
            16 => {
                let rows = from_fn(|row| sources[row].get(from));
                for (target, column) in targets.iter().zip(transposed::<u16, ROWS>(rows)) {
                    target.set(to, column);
                }
            }
            _ => {
                // A column of words fills two blocks.
                let columns = transposed::<u32, 8>(from_fn(|row| sources[row].get(from)));
                for (target, &block) in
                    targets.iter().zip(columns.as_flattened().as_chunks::<8>().0)
                {
                    target.set(to, block);
                }
            }
        }
    }
}
