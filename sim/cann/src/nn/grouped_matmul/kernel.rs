//! The groups' products, one after the other.

use std::ops::Range;

use crate::kit::*;

/// The side of a FRACTAL_NZ tile of two-byte elements, and of the cube unit's blocks.
pub const TILE: i64 = 16;
/// The columns that a core takes at a time.
const STRIP: usize = 128;

/// Which rows belong to which group.
pub enum Rows {
    OfEachX,
    /// The list has counts, or where each group ends. Rows past the last group stay as they are.
    Listed {
        list: Tensor,
        has_counts: bool,
    },
}

pub struct GroupedMatmul {
    pub x: Vec<Tensor>,
    pub weights: Vec<Tensor>,
    pub biases: Vec<Tensor>,
    pub rows: Rows,
    pub out: Vec<Tensor>,
}

pub fn is_transposed(tensor: &Tensor) -> bool {
    matches!((&tensor.shape[..], &tensor.strides[..]), (&[.., rows, columns], &[.., 1, step])
        if step == rows && (rows, columns) != (1, 1))
}

impl GroupedMatmul {
    pub fn run(&self, launch: &Launch) -> Run {
        let groups = self.groups(launch)?;
        let work = groups.iter().enumerate().map(|(group, rows)| {
            let weight = &self.weights[group % self.weights.len()];
            rows.len().saturating_mul(count(&weight.shape[weight.rank() - 2..]))
        });
        affordable(&[work.fold(0, usize::saturating_add)])?;
        let has_counts = matches!(self.rows, Rows::Listed { has_counts: true, .. });
        let (mut written, mut skipped) = (0, 0);
        for (group, rows) in groups.iter().enumerate() {
            let follows_tail = group > 0 && !groups[group - 1].len().is_multiple_of(TILE as usize);
            if LaterBug::GroupedEmptyGroup.is_on() && has_counts && rows.is_empty() && follows_tail
            {
                skipped += 1;
            }
            let first = if self.out.len() == 1 { written } else { 0 };
            self.multiply(launch, group, group - skipped, rows.clone(), first)?;
            written += rows.len();
        }
        Ok(())
    }

    /// Each group's rows of its x.
    fn groups(&self, launch: &Launch) -> Run<Vec<Range<usize>>> {
        let Rows::Listed { list, has_counts } = &self.rows else {
            return Ok(self.x.iter().map(|x| 0..count(&x.shape[..x.rank() - 1])).collect());
        };
        let (mut groups, mut start) = (Vec::new(), 0i64);
        for entry in launch.load::<i64>(list)? {
            let end = if *has_counts { start.saturating_add(entry) } else { entry };
            if !(start..=self.x[0].shape[0]).contains(&end) {
                return Err(Fault::Assertion("group list out of range"));
            }
            groups.push(start as usize..end as usize);
            start = end;
        }
        Ok(groups)
    }

    /// `expert` chooses weight and bias, and `first` is the output's row for the first result.
    fn multiply(
        &self,
        launch: &Launch,
        group: usize,
        expert: usize,
        rows: Range<usize>,
        first: usize,
    ) -> Run {
        let (x, out) = (&self.x[group % self.x.len()], &self.out[group % self.out.len()]);
        let (k, n) = (x.last_size(), out.last_size());
        if rows.is_empty() || n == 0 {
            return Ok(());
        }
        // The weights are a list of matrices, or one tensor of them all.
        let (member, matrix) = (expert % self.weights.len(), expert / self.weights.len());
        let weight = load_matrix(launch, &self.weights[member], matrix, [k, n])?;
        let mut bias: Vec<f64> = buffer(n)?;
        if let Some(biases) = self.biases.get(member) {
            launch.view(biases)?.read(matrix * n, &mut bias);
        }
        let is_tiled = self.weights[member].format == Format::FRACTAL_NZ;
        let drops_tail = LaterBug::GroupedNzTail.is_on() && is_tiled && n > STRIP;
        let columns = if drops_tail { n - n % STRIP } else { n };
        let (x, out) = (launch.view(x)?, launch.view(out)?);
        let (mut factors, mut sums) = (buffer::<f64>(k)?, buffer::<f64>(n)?);
        for (row, target) in rows.zip(first..) {
            x.read(row * k, &mut factors);
            sums.copy_from_slice(&bias);
            for (factor, weights) in factors.iter().zip(weight.chunks(n)) {
                sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += factor * weight);
            }
            out.write(target * n, &sums[..columns]);
        }
        Ok(())
    }
}

/// One matrix of a weight, in row-major order.
fn load_matrix(
    launch: &Launch,
    weight: &Tensor,
    matrix: usize,
    [k, n]: [usize; 2],
) -> Run<Vec<f64>> {
    let mut values = buffer(k * n)?;
    if weight.format != Format::FRACTAL_NZ {
        launch.view(weight)?.read(matrix * k * n, &mut values);
        return Ok(values);
    }
    let (start, k, n) = (matrix * k * n, k as i64, n as i64);
    let strides = match is_transposed(weight) {
        true => vec![n * TILE, 1, TILE * TILE, TILE],
        false => vec![TILE * TILE, TILE, k * TILE, 1],
    };
    let tiles = weight.span(start, 0).with_axes(vec![k / TILE, TILE, n / TILE, TILE], strides);
    launch.view(&tiles)?.read(0, &mut values);
    Ok(values)
}
