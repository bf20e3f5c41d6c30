//! Sorting by falling score. A record has the score in its low half and an index in its high half.

use super::elements::scalar_float;
use super::encoding::{Dtype, Instruction};
use super::region::Region;
use crate::vector_core::core::{Access, Core};
use std::array::from_fn;

const SORTED: usize = 32;
const LISTS: usize = 4;
const RECORD_BYTES: usize = 8;
const STOP_AT_EMPTY_LIST: u16 = 16;

fn score_type(instruction: &Instruction) -> Dtype {
    match instruction.dtype_shared_with(&instruction.to) {
        dtype @ (Dtype::F16 | Dtype::F32) => dtype,
        _ => instruction.refuse_types(),
    }
}

/// Smaller for a record that comes earlier. `position` decides between equal scores, and is the
/// low byte.
fn rank(instruction: &Instruction, dtype: Dtype, record: u64, position: usize) -> u64 {
    // The sum makes the two zeros equal.
    let score = scalar_float(record, dtype) + 0.0;
    if score.is_nan() {
        instruction.refuse("of NaN");
    }
    let bits = score.to_bits();
    u64::from(if score < 0.0 { bits } else { bits ^ 0x7fff_ffff }) << 8 | position as u64
}

pub fn sort(core: &mut Core, instruction: &Instruction) {
    let (dtype, count) = (score_type(instruction), instruction.repeats as usize * SORTED);
    if count == 0 {
        return;
    }
    let scores = Region::source(core, instruction.first.address, count * dtype.bits() / 8);
    let indices = Region::source(core, instruction.second.address, count * 4);
    let target = Region::target(core, instruction.to.address, count * RECORD_BYTES);
    for repeat in 0..count / SORTED {
        let records: [u64; SORTED] = from_fn(|position| {
            let lane = repeat * SORTED + position;
            let score: u32 =
                if dtype == Dtype::F16 { scores.get::<u16>(lane).into() } else { scores.get(lane) };
            u64::from(indices.get::<u32>(lane)) << 32 | u64::from(score)
        });
        let mut ranks: [u64; SORTED] = from_fn(|at| rank(instruction, dtype, records[at], at));
        ranks.sort_unstable();
        target.set(repeat, ranks.map(|rank| records[usize::from(rank as u8)]));
    }
}

pub fn merge(core: &mut Core, instruction: &Instruction) {
    let (dtype, repeats) = (score_type(instruction), instruction.repeats as usize);
    if repeats == 0 {
        return;
    }
    let stops = instruction.mode & STOP_AT_EMPTY_LIST != 0;
    let used = match instruction.mode & !STOP_AT_EMPTY_LIST {
        lists @ (0b11 | 0b111 | 0b1111) => lists.count_ones() as usize,
        _ => instruction.refuse_mode(),
    };
    // SAFETY: the header asks for a list of this many addresses.
    let starts = unsafe { instruction.first.address.cast::<[*const u8; LISTS]>().read_unaligned() };
    let lengths: [usize; LISTS] = from_fn(|list| match list < used {
        true => usize::from((instruction.scalar >> (16 * list)) as u16),
        false => 0,
    });
    if stops && lengths[..used].contains(&0) {
        instruction.refuse("that is to stop at a list which starts empty");
    }
    let adjoins = |list: usize| {
        lengths[list] == lengths[0]
            && starts[list] == starts[0].wrapping_add(list * lengths[0] * RECORD_BYTES)
    };
    if repeats > 1 && (stops || used < LISTS || !(0..LISTS).all(adjoins)) {
        instruction.refuse("repeated on other than four whole, equal and adjoining lists");
    }
    let total: usize = lengths.iter().sum();
    let mut records = Vec::with_capacity(total);
    for repeat in 0..repeats {
        let skipped = repeat * total * RECORD_BYTES;
        let lists: [Region; LISTS] = from_fn(|list| match lengths[list] * RECORD_BYTES {
            0 => Region::of(&mut []),
            len => {
                let start = starts[list].wrapping_add(skipped);
                Region::reach(core, start, len, RECORD_BYTES, Access::Read)
            }
        });
        let head = |list: usize, taken: usize| match taken < lengths[list] {
            true => rank(instruction, dtype, lists[list].get(taken), list),
            false => u64::MAX,
        };
        let mut taken = [0; LISTS];
        let mut heads: [u64; LISTS] = from_fn(|list| head(list, 0));
        records.clear();
        while records.len() < total {
            let list = usize::from(heads.into_iter().fold(u64::MAX, u64::min) as u8);
            records.push(lists[list].get::<u64>(taken[list]));
            taken[list] += 1;
            if stops && taken[list] == lengths[list] {
                break;
            }
            heads[list] = head(list, taken[list]);
        }
        if total > 0 {
            let start = instruction.to.address.wrapping_add(skipped);
            Region::target(core, start, records.len() * RECORD_BYTES).store(&records, |x| x);
        }
        core.registers.merged = taken.iter().rev().fold(0, |all, &count| all << 16 | count as u64);
    }
}
