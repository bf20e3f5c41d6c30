//! The softmax of one query's scores, applied to the values.

use crate::kit::*;

/// The positions whose scores are on chip at once.
const SCORE_TILE: usize = 512;

/// Keys and values, with the axes `[sequence or block, head, position, head size]`.
pub enum Cache {
    Plain(Vec<[Tensor; 2]>),
    Paged { blocks: Box<[Tensor; 2]>, table: Tensor, has_head_axis: bool },
}

pub struct Attention {
    pub query: Tensor,
    pub cache: Cache,
    pub lengths: Vec<usize>,
    pub shift: Option<Tensor>,
    pub mask: Option<Tensor>,
    pub scale: f64,
    pub out: Tensor,
}

impl Cache {
    /// The positions that a sequence can have.
    pub fn room(&self, sequence: usize) -> usize {
        match self {
            Self::Plain(pairs) => pairs[sequence % pairs.len()][0].size(2),
            Self::Paged { blocks, table, .. } => table.size(1).saturating_mul(blocks[0].size(2)),
        }
    }

    /// The keys and values of a sequence, and where on their first axis its positions lie.
    fn locate(
        &self,
        launch: &Launch,
        sequence: usize,
        length: usize,
    ) -> Run<(&[Tensor; 2], Vec<i64>)> {
        let (blocks, table, has_head_axis) = match self {
            Self::Plain(pairs) if pairs.len() == 1 => {
                return Ok((&pairs[0], vec![sequence as i64]));
            }
            Self::Plain(pairs) => return Ok((&pairs[sequence], vec![0])),
            Self::Paged { blocks, table, has_head_axis } => (blocks, table, *has_head_axis),
        };
        let block_size = blocks[0].size(2);
        let counts_one_more = LaterBug::AttentionFullTable.is_on() && has_head_axis;
        if counts_one_more && length / block_size + 1 > table.size(1) {
            return Err(Fault::BufferOverflow);
        }
        let mut ids: Vec<i64> = buffer(length.div_ceil(block_size))?;
        launch.view(table)?.read(sequence * table.size(1), &mut ids);
        if !ids.iter().all(|id| (0..blocks[0].shape[0]).contains(id)) {
            return Err(Fault::Assertion("block id out of range"));
        }
        Ok((blocks, ids))
    }
}

impl Attention {
    pub fn run(&self, launch: &Launch) -> Run {
        let (heads, width) = (self.query.size(1), self.query.size(3));
        affordable(&[
            self.lengths.iter().fold(0, |sum, &length| length.saturating_add(sum)),
            heads,
            width,
            2,
        ])?;
        let (queries, out) = (launch.load::<f64>(&self.query)?, launch.view(&self.out)?);
        let mut sums: Vec<f64> = buffer(width)?;
        for (sequence, &length) in self.lengths.iter().enumerate() {
            let (pair, places) = self.cache.locate(launch, sequence, length)?;
            let (hidden, group) = (self.hidden(launch, sequence, length)?, heads / pair[0].size(1));
            for kv_head in 0..pair[0].size(1) {
                let keys = positions(launch, &pair[0], &places, kv_head, length)?;
                let values = positions(launch, &pair[1], &places, kv_head, length)?;
                for row in (sequence * heads + kv_head * group..).take(group) {
                    let mut scores = self.shifts(launch, row, length)?;
                    let query = &queries[row * width..][..width];
                    for (score, key) in scores.iter_mut().zip(keys.chunks(width)) {
                        *score +=
                            self.scale * query.iter().zip(key).map(|(a, b)| a * b).sum::<f64>();
                    }
                    attend(&scores, &hidden, &values, &mut sums);
                    out.write(row * width, &sums);
                }
            }
        }
        Ok(())
    }

    fn hidden(&self, launch: &Launch, sequence: usize, length: usize) -> Run<Vec<i64>> {
        let mut hidden = buffer(length)?;
        let is_stuck =
            LaterBug::AttentionPagedMask.is_on() && matches!(self.cache, Cache::Paged { .. });
        let read = if is_stuck { length.min(SCORE_TILE) } else { length };
        if let Some(mask) = &self.mask {
            launch.view(mask)?.read(sequence * mask.last_size(), &mut hidden[..read]);
        }
        Ok(hidden)
    }

    /// `row` counts the heads of all sequences.
    fn shifts(&self, launch: &Launch, row: usize, length: usize) -> Run<Vec<f64>> {
        let mut shifts = buffer(length)?;
        if let Some(shift) = &self.shift {
            let row = row % (shift.size(0) * shift.size(1));
            launch.view(shift)?.read(row * shift.size(3), &mut shifts);
        }
        Ok(shifts)
    }
}

/// The first `length` positions of one head, out of the blocks at `places`.
fn positions(
    launch: &Launch,
    cache: &Tensor,
    places: &[i64],
    head: usize,
    length: usize,
) -> Run<Vec<f64>> {
    let (view, block) = (launch.view(cache)?, cache.size(2) * cache.size(3));
    let mut numbers = buffer(length * cache.size(3))?;
    for (part, &place) in numbers.chunks_mut(block.max(1)).zip(places) {
        view.read((place as usize * cache.size(1) + head) * block, part);
    }
    Ok(numbers)
}

/// With no position to look at, the result is zero.
fn attend(scores: &[f64], hidden: &[i64], values: &[f64], sums: &mut [f64]) {
    let seen = || scores.iter().enumerate().filter(|(at, _)| hidden[*at] == 0);
    let greatest = seen().fold(f64::MIN, |greatest, (_, &score)| greatest.max(score));
    let mut total = 0.0;
    sums.fill(0.0);
    for (at, score) in seen() {
        let (weight, value) = ((score - greatest).exp(), &values[at * sums.len()..]);
        total += weight;
        sums.iter_mut().zip(value).for_each(|(sum, value)| *sum += weight * value);
    }
    if total != 0.0 {
        sums.iter_mut().for_each(|sum| *sum /= total);
    }
}
