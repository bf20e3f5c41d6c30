//! A total cut into parts: sequence lengths, group lists and their sums.

use npufuzz_contract::{ANY, StructureKind};
use npufuzz_model::{Number, PATTERN_LENGTH, PartitionForm, Recipe, Tensor};

use super::{Builder, MAX_SPELT, spell};
use crate::dice::Dice;

/// More parts are built only where a recipe or a short pattern can say them.
const MAX_LISTED: u64 = 1 << 17;
/// The size of a part of which nothing limits the size.
const OPEN_PART: i64 = 64;
/// Kernels cut a part into chunks of these sizes.
const CHUNKS: [i64; 6] = [16, 32, 64, 128, 128, 512];

impl Builder {
    pub(super) fn partition(&self, tensor: &mut Tensor, count: u64, dice: &mut Dice) {
        let structure = &self.structure;
        let is_uniform = structure.min_part.len() <= 1 && structure.max_part.len() <= 1;
        let parts = self.part_count(count);
        let total = structure.total.or(structure.max_total.map(|most| match dice.below(8) {
            0..5 => most,
            5 => most - 1,
            _ => dice.between(0, most),
        }));
        let is_long = count > MAX_SPELT && is_uniform;
        match (total, self.form().filter(|_| is_long)) {
            (Some(total), Some(form)) => {
                let [least, most] = self.usual_bounds(0);
                let fewest = structure.total.unwrap_or(least.saturating_mul(parts as i64));
                tensor.set_recipe(Recipe::Partition {
                    total: total.max(fewest).min(structure.max_total.unwrap_or(i64::MAX)).max(0)
                        as u64,
                    form,
                    least: least.try_into().unwrap_or(0),
                    most: most.try_into().ok(),
                    empty: dice.one_of([0, 0, 30, 90]),
                    even: !dice.chance(0.75),
                })
            }
            (None, Some(PartitionForm::Counts)) => {
                spell(tensor, self.lengths(PATTERN_LENGTH, dice))
            }
            _ if parts > MAX_LISTED => {}
            (Some(total), _) => {
                let wanted = wanted_parts(parts as usize, total, dice);
                self.write(tensor, &self.cut(&wanted, total), dice)
            }
            (None, _) => self.write(tensor, &self.lengths(parts as usize, dice), dice),
        }
    }

    /// Keeps the proportions of the present parts, and so the empty ones. `false` if it has none.
    pub(super) fn recut(&self, tensor: &mut Tensor) -> bool {
        let numbers = Vec::from_iter(tensor.values.iter().map(|number| number.as_i128() as i64));
        let count = tensor.numel().map_or(0, |count| self.part_count(count));
        let old = self.structure.parts(&numbers).filter(|parts| !parts.is_empty());
        let Some(old) = old.filter(|_| count <= MAX_LISTED && self.structure.values.is_none())
        else {
            return false;
        };
        let within = |(position, &part): (usize, &i64)| {
            let [least, most] = self.structure.bounds_of(position);
            part.min(most).max(least)
        };
        let parts = Vec::from_iter(old.iter().cycle().take(count as usize).enumerate().map(within));
        let sum = parts.iter().fold(0i64, |sum, &part| sum.saturating_add(part));
        let total = self.structure.total.or(self.structure.max_total.filter(|&most| most < sum));
        let parts = total.map_or_else(|| parts.clone(), |total| self.cut(&parts, total));
        self.write(tensor, &parts, &mut Dice::plain());
        true
    }

    fn form(&self) -> Option<PartitionForm> {
        match self.structure.kind {
            StructureKind::Counts => Some(PartitionForm::Counts),
            StructureKind::Ends => Some(PartitionForm::Ends),
            StructureKind::Offsets => Some(PartitionForm::Offsets),
            _ => None,
        }
    }

    fn part_count(&self, elements: u64) -> u64 {
        match self.form() {
            Some(PartitionForm::Offsets) => elements.saturating_sub(1),
            Some(_) => elements,
            None => elements / 2,
        }
    }

    fn usual_bounds(&self, part: usize) -> [i64; 2] {
        let [least, most] = self.structure.bounds_of(part);
        let whole = |bound: Number| bound.as_i128().clamp(ANY.into(), i64::MAX.into()) as i64;
        let [low, high] = self.usual.map_or([ANY; 2], |range| range.map(whole));
        let low = low.min(most).max(least);
        [low, if high == ANY { most } else { high.min(most) }.max(low)]
    }

    /// Parts that need not add up to anything.
    fn lengths(&self, count: usize, dice: &mut Dice) -> Vec<i64> {
        let is_mixed = dice.chance(0.75);
        let length = |part| {
            let [low, high] = self.usual_bounds(part);
            let high = if high == i64::MAX { low.saturating_add(OPEN_PART) } else { high };
            let any = dice.between(low, high);
            let choices = [
                high,
                high,
                high - 1,
                low,
                any,
                any,
                beside_chunk(any, dice),
                beside_chunk(high, dice),
            ];
            if is_mixed { dice.one_of(choices).clamp(low, high) } else { high }
        };
        (0..count).map(length).collect()
    }

    /// Parts within their bounds that add up to the total, in about the wanted proportions.
    fn cut(&self, wanted: &[i64], total: i64) -> Vec<i64> {
        let sum = |bounds: &[[i64; 2]], end: usize| {
            bounds.iter().map(|it| i128::from(it[end])).sum::<i128>()
        };
        let mut bounds = Vec::from_iter((0..wanted.len()).map(|part| self.usual_bounds(part)));
        let room = self.structure.total.or(self.structure.max_total).unwrap_or(total);
        if sum(&bounds, 0) > room.into()
            || self.structure.total.is_some() && sum(&bounds, 1) < total.into()
        {
            bounds = (0..wanted.len()).map(|part| self.structure.bounds_of(part)).collect();
        }
        let weight = wanted.iter().map(|&part| i128::from(part.max(0))).sum::<i128>().max(1);
        let share = |(&part, &[low, high]): (&i64, &[i64; 2])| {
            ((i128::from(part.max(0)) * i128::from(total) / weight) as i64).min(high).max(low)
        };
        let mut parts = Vec::from_iter(wanted.iter().zip(&bounds).map(share));
        let mut missing =
            i128::from(total) - parts.iter().map(|&part| i128::from(part)).sum::<i128>();
        // The last parts make up the difference, the empty ones only if they must.
        let filled = (0..parts.len()).rev().filter(|&part| wanted[part] > 0);
        for part in filled.chain((0..parts.len()).rev()) {
            let [low, high] = bounds[part].map(i128::from);
            let size = (i128::from(parts[part]) + missing).min(high).max(low);
            missing -= size - i128::from(parts[part]);
            parts[part] = size as i64;
        }
        parts
    }

    fn write(&self, tensor: &mut Tensor, parts: &[i64], dice: &mut Dice) {
        let ends = parts.iter().scan(0i64, |end, &part| {
            *end = end.saturating_add(part);
            Some(*end)
        });
        match self.form() {
            Some(PartitionForm::Ends) => spell(tensor, ends),
            Some(PartitionForm::Offsets) => spell(tensor, [0].into_iter().chain(ends)),
            Some(_) => spell(tensor, parts.iter().copied()),
            None => {
                let spare = self.structure.among.unwrap_or(0).saturating_sub(parts.len() as i64);
                let mut rows = Vec::from_iter((dice.between(0, spare)..).zip(parts));
                // Such a list names the groups that have rows first.
                rows.sort_by_key(|(_, size)| **size == 0);
                spell(tensor, rows.into_iter().flat_map(|(id, &size)| [id, size]));
            }
        }
    }
}

/// Sizes that add up to about the total: even, uneven, with empty ones, or beside chunks.
fn wanted_parts(count: usize, total: i64, dice: &mut Dice) -> Vec<i64> {
    let (style, even) = (dice.below(8), (total / count.max(1) as i64).clamp(1, 1 << 40));
    let (lone, mut left) = (dice.below(count), total);
    let part = |position: usize| match style {
        0 => 1,
        1 => i64::from(position == lone),
        2 | 3 if dice.chance(0.4) => 0,
        4 | 5 => {
            let part = beside_chunk(dice.between(1, 2 * even), dice).min(left);
            let part = if position + 1 == count { left } else { part };
            left -= part;
            part
        }
        6 => dice.log_between(1, 1000),
        _ => dice.between(1, 16),
    };
    (0..count).map(part).collect()
}

/// The multiple of a chunk below a size, or its neighbour.
fn beside_chunk(size: i64, dice: &mut Dice) -> i64 {
    let chunk = dice.among(CHUNKS.into_iter().filter(|&chunk| chunk <= size));
    chunk.map_or(size, |chunk| size / chunk * chunk + dice.between(-1, 1))
}
