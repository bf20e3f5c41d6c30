//! `aclnnReduceSum`. Each core's share is rounded to float32, so the two SoCs differ in the last bits.

use crate::kit::*;

struct ReduceSum {
    /// Has the summed axes last.
    input: Tensor,
    out: Tensor,
}

pub fn plan(
    input: Option<Tensor>,
    dims: Option<Vec<i64>>,
    keeps_dims: bool,
    dtype: Dtype,
    out: Option<Tensor>,
) -> Status<Plan> {
    present!(input, dims, out);
    input.is_of(&[Dtype::COMMON, Dtype::COMPLEX])?;
    out.is_of(&[Dtype::COMMON, Dtype::COMPLEX])?;
    supported("dtype", dtype, &[&[out.dtype]])?;
    let is_summed = summed_axes(&input, &dims)?;
    let sizes = input.shape.iter().zip(is_summed);
    let shape = sizes.filter_map(
        |(&size, is_summed)| if is_summed { keeps_dims.then_some(1) } else { Some(size) },
    );
    out.has_shape(&shape.collect::<Vec<_>>())?;
    if input.is_empty() {
        require!(dtype.class() != Class::Complex, "An empty input cannot be summed as {dtype}.");
        if Bug::ReduceSumEmpty.is_on() {
            return Ok(Plan::nothing());
        }
        return Ok(Plan::new("Fill", move |launch| {
            launch.view(&out).map(|out| out.fill(Scalar::real(0.0)))
        }));
    }
    let summed = (0..input.rank()).filter(|&axis| is_summed[axis]).enumerate();
    let input = summed.fold(input, |input, (moved, axis)| input.with_axis_last(axis - moved));
    let workspace = if spans_tiles(&input, &out) { SYSTEM_WORKSPACE } else { 0 };
    let kernel = ReduceSum { input, out };
    Ok(Plan::new("ReduceSum", move |launch| in_lane_of!(dtype, kernel.run(launch)))
        .with_workspace(workspace))
}

/// No axis means all of them.
fn summed_axes(input: &Tensor, dims: &[i64]) -> Status<[bool; 8]> {
    let mut is_summed = [dims.is_empty(); 8];
    for (index, &dim) in dims.iter().enumerate() {
        let axis = input.axis(dim)?;
        let is_twin = if Bug::ReduceSumTwinAxes.is_on() {
            dims[..index].contains(&dim)
        } else {
            is_summed[axis]
        };
        require!(!is_twin, "Dim {axis} appears multiple times in the list of dims.");
        is_summed[axis] = true;
    }
    Ok(is_summed)
}

fn tile() -> usize {
    tile_len(1024, 12)
}

/// Whether there is one sum, which the cores then gather in the workspace.
fn spans_tiles(input: &Tensor, out: &Tensor) -> bool {
    out.len() == 1 && input.len() > tile()
}

impl ReduceSum {
    fn run<T: Lane>(&self, launch: &Launch) -> Run {
        let (input, out) = (launch.view(&self.input)?, launch.view(&self.out)?);
        let len = input.len / out.len;
        let rows = (tile() / len).clamp(1, out.len);
        let (mut values, mut sums) = (buffer::<T>(rows * len)?, buffer::<T>(rows)?);
        for part in tiles(0..out.len, rows) {
            let (values, sums) = (&mut values[..part.len() * len], &mut sums[..part.len()]);
            input.read_as(out.dtype, part.start * len, values);
            sums.iter_mut().zip(values.chunks(len)).for_each(|(sum, row)| *sum = self.sum(row));
            if spans_tiles(&self.input, &self.out) {
                accumulate(&launch.workspace(T::DTYPE, 1)?, sums);
            }
            out.write(part.start, sums);
        }
        Ok(())
    }

    fn sum<T: Lane>(&self, row: &[T]) -> T {
        let add = |values: &[T]| values.iter().fold(T::default(), |sum, &value| sum.plus(value));
        if row.len() <= tile() || !Dtype::FLOATS.contains(&self.out.dtype) {
            return add(row);
        }
        let mut shares: Vec<T> = cores(row.len()).map(|share| add(&row[share])).collect();
        T::narrow(&mut shares, Dtype::FLOAT);
        add(&shares)
    }
}

fn accumulate<T: Lane>(total: &View, sum: &mut [T]) {
    if !Bug::ReduceSumDirtyWorkspace.is_on() {
        total.fill(Scalar::real(0.0));
    }
    let mut before = [T::default()];
    total.read(0, &mut before);
    sum[0] = sum[0].plus(before[0]);
    total.write(0, sum);
}
