//! `aclnnMm`: the product of two matrices, in the precision that `cubeMathType` allows.

use std::ops::Range;

use crate::kit::*;

const ALLOW_LOWER_PRECISION: i8 = 1;
const USE_FP16: i8 = 2;
const USE_HF32: i8 = 3;

/// The cube unit multiplies blocks of this size.
const CUBE_BLOCK: usize = 16;
/// A longer k is split over cores.
const SPLIT: usize = 2048;

struct Mm {
    left: Tensor,
    right: Tensor,
    out: Tensor,
    common: Dtype,
    math_type: i8,
}

pub fn plan(
    left: Option<Tensor>,
    right: Option<Tensor>,
    out: Option<Tensor>,
    math_type: i8,
) -> Status<Plan> {
    present!(left, right, out);
    for tensor in [&left, &right, &out] {
        tensor.is_of(&[Dtype::FLOATS])?;
        tensor.has_rank(2..=2)?;
    }
    let common = promoted(left.dtype, right.dtype)?;
    right.has_shape(&[left.shape[1], right.shape[1]])?;
    out.has_shape(&[left.shape[0], right.shape[1]])?;
    let is_supported = match math_type {
        USE_FP16 => common != Dtype::BFLOAT16,
        USE_HF32 => common == Dtype::FLOAT,
        other => (0..=4).contains(&other),
    };
    require!(is_supported, "cubeMathType {math_type} is not supported for {common}.");
    if out.is_empty() {
        return Ok(Plan::nothing());
    }
    let kernel = Mm { left, right, out, common, math_type };
    Ok(Plan::new("MatMulV3", move |launch| kernel.run(launch)).with_workspace(SYSTEM_WORKSPACE))
}

impl Mm {
    fn run(&self, launch: &Launch) -> Run {
        let (left, right) = (self.operand(launch, &self.left)?, self.operand(launch, &self.right)?);
        let (k, n) = (self.left.size(1), self.right.size(1));
        let (out, shares) = (launch.view(&self.out)?, self.shares(launch.noise));
        let mut sums = buffer::<f64>((tile_len(0, 8) / n).clamp(1, self.out.size(0)) * n)?;
        for part in tiles(0..out.len, sums.len()) {
            let sums = &mut sums[..part.len()];
            sums.fill(0.0);
            for (row, sums) in (part.start / n..).zip(sums.chunks_mut(n)) {
                for inner in shares.iter().cloned().flatten() {
                    let factor = left[row * k + inner];
                    sums.iter_mut()
                        .zip(&right[inner * n..])
                        .for_each(|(sum, value)| *sum += factor * value);
                }
            }
            out.write(part.start, sums);
        }
        Ok(())
    }

    fn operand(&self, launch: &Launch, tensor: &Tensor) -> Run<Vec<f64>> {
        let mut values = launch.load(tensor)?;
        match (self.common, self.math_type) {
            (Dtype::FLOAT, USE_FP16) => f64::narrow(&mut values, Dtype::FLOAT16),
            (Dtype::FLOAT, ALLOW_LOWER_PRECISION | USE_HF32) => {
                values.iter_mut().for_each(round_to_hf32)
            }
            _ => {}
        }
        Ok(values)
    }

    /// The stretches of k whose products reach the result.
    fn shares(&self, noise: u64) -> Vec<Range<usize>> {
        let mut k = self.left.size(1);
        let is_transposed = !self.right.is_contiguous() && self.right.strides[0] == 1;
        if Bug::MmTransposedTail.is_on() && is_transposed && k > CUBE_BLOCK {
            k -= k % CUBE_BLOCK;
        }
        let mut shares: Vec<_> = tiles(0..k, SPLIT).collect();
        // Two cores read the same old sum, and one's addition is lost.
        if Bug::MmSplitRace.is_on() && shares.len() > 1 {
            shares.remove(noise as usize % shares.len());
        }
        shares
    }
}

/// HF32 keeps 11 bits of the fraction.
fn round_to_hf32(value: &mut f64) {
    const DROPPED: u32 = 52 - 11;
    if value.is_finite() {
        *value = f64::from_bits((value.to_bits() + (1 << (DROPPED - 1))) >> DROPPED << DROPPED);
    }
}
