//! `aclnnTopKTopPSample`: filters each row of logits and picks one index.

use std::collections::BinaryHeap;

use crate::kit::*;

/// A row is sorted in segments of this length, which are then merged.
const SEGMENT: usize = 8 * 1024;
const MAX_K: usize = 1024;
const MAX_VOCABULARY: usize = 1 << 20;

struct Sample {
    logits: Tensor,
    top_k: Tensor,
    top_p: Tensor,
    q: Option<Tensor>,
    eps: f64,
    chosen: Tensor,
    /// Only the logits that pass the filters are scattered into it.
    kept_logits: Option<Tensor>,
}

pub fn plan(
    logits: Option<Tensor>,
    top_k: Option<Tensor>,
    top_p: Option<Tensor>,
    q: Option<Tensor>,
    eps: f64,
    needs_logits: bool,
    top_k_guess: i64,
    chosen: Option<Tensor>,
    kept_logits: Option<Tensor>,
) -> Status<Plan> {
    present!(logits, top_k, top_p, chosen, kept_logits);
    logits.is_of(&[&[Dtype::FLOAT16, Dtype::BFLOAT16]])?;
    logits.has_rank(2..=2)?;
    for (per_row, dtype) in
        [(&top_k, Dtype::INT32), (&top_p, logits.dtype), (&chosen, Dtype::INT64)]
    {
        per_row.is_of(&[&[dtype]])?;
        per_row.has_shape(&logits.shape[..1])?;
    }
    for per_logit in q.iter().chain([&kept_logits]) {
        per_logit.is_of(&[&[Dtype::FLOAT]])?;
        same_shape(&logits, per_logit)?;
    }
    require!(!logits.is_empty(), "logits cannot be empty.");
    require!(logits.size(1) <= MAX_VOCABULARY, "The vocabulary cannot exceed {MAX_VOCABULARY}.");
    require!(top_k_guess > 0, "topKGuess must be positive, but is {top_k_guess}.");
    let kept_logits = needs_logits.then_some(kept_logits);
    let kernel = Sample { logits, top_k, top_p, q, eps, chosen, kept_logits };
    Ok(Plan::new("TopKTopPSample", move |launch| kernel.run(launch))
        .with_workspace(SYSTEM_WORKSPACE))
}

impl Sample {
    fn run(&self, launch: &Launch) -> Run {
        let (logits, chosen) = (launch.view(&self.logits)?, launch.view(&self.chosen)?);
        let (ks, ps) = (launch.load::<i64>(&self.top_k)?, launch.load::<f64>(&self.top_p)?);
        let q = self.q.as_ref().map(|q| launch.view(q)).transpose()?;
        let kept_logits = self.kept_logits.as_ref().map(|kept| launch.view(kept)).transpose()?;
        let vocabulary = self.logits.size(1);
        let (mut row, mut other_row) = (buffer::<f64>(vocabulary)?, buffer::<f64>(vocabulary)?);
        for (batch, (&k, &p)) in ks.iter().zip(&ps).enumerate() {
            let start = batch * vocabulary;
            logits.read(start, &mut row);
            let kept = top_p(&row, top_k(&row, k)?, p);
            let best = match &q {
                Some(q) => {
                    q.read(start, &mut other_row);
                    let peak = row[arg_max(&kept, |index| row[index])];
                    arg_max(&kept, |index| weight(row[index], peak) / (other_row[index] + self.eps))
                }
                None => arg_max(&kept, |index| row[index]),
            };
            chosen.write(batch, &[best as i64]);
            match &kept_logits {
                Some(out) if kept.len() == vocabulary => out.write(start, &row),
                Some(out) => {
                    kept.iter().for_each(|&index| out.write(start + index, &row[index..=index]))
                }
                None => {}
            }
        }
        Ok(())
    }
}

/// The indices of the k largest logits, or all of them if k is out of range.
fn top_k(row: &[f64], k: i64) -> Run<Vec<usize>> {
    let lowest = if Bug::TopKZero.is_on() { 0 } else { 1 };
    if !(lowest..=MAX_K.min(row.len()) as i64).contains(&k) {
        return Ok((0..row.len()).collect());
    }
    let mut best = BinaryHeap::new();
    for segment in tiles(0..row.len(), SEGMENT) {
        // The merge filters by the k-th best so far, in a buffer of (value, index) pairs.
        let threshold_slot = (k as u32).wrapping_sub(1).wrapping_mul(2);
        if segment.start > 0 && threshold_slot as usize >= 2 * MAX_K {
            return Err(Fault::BufferOverflow);
        }
        for key in segment.map(|index| descending_key(row, index)) {
            if best.len() < k as usize {
                best.push(key);
            } else if let Some(mut worst) = best.peek_mut().filter(|worst| key < **worst) {
                *worst = key;
            }
        }
    }
    let indices = best.into_iter().map(|key| key as u32 as usize);
    Ok(if k == 0 { (0..row.len()).collect() } else { indices.collect() })
}

/// The likeliest candidates, until their probabilities add up to more than p.
fn top_p(row: &[f64], candidates: Vec<usize>, p: f64) -> Vec<usize> {
    if p >= 1.0 || p.is_nan() {
        return candidates;
    }
    let mut keys: Vec<u64> = candidates.iter().map(|&index| descending_key(row, index)).collect();
    keys.sort_unstable();
    let mut sorted: Vec<usize> = keys.into_iter().map(|key| key as u32 as usize).collect();
    let weights: Vec<f64> =
        sorted.iter().map(|&index| weight(row[index], row[sorted[0]])).collect();
    let mut left = p * weights.iter().sum::<f64>();
    let within = weights.iter().take_while(|&weight| {
        left -= weight;
        left >= 0.0
    });
    sorted.truncate(within.count() + 1);
    sorted
}

fn weight(logit: f64, peak: f64) -> f64 {
    ((logit - peak) as f32).exp().into()
}

/// Sorts by falling logit, then by rising index, which is its low half.
fn descending_key(row: &[f64], index: usize) -> u64 {
    let bits = (row[index] as f32 + 0.0).to_bits();
    let falling = if bits >> 31 == 0 { bits ^ 0x7fff_ffff } else { bits };
    u64::from(falling) << 32 | index as u64
}

/// Of equal scores, the lowest index wins.
fn arg_max(candidates: &[usize], score: impl Fn(usize) -> f64) -> usize {
    let scored = candidates.iter().map(|&index| (score(index), index));
    let better =
        |a: (f64, usize), b: (f64, usize)| if b.0 > a.0 || b.0 == a.0 && b.1 < a.1 { b } else { a };
    scored.reduce(better).map_or(0, |best| best.1)
}
