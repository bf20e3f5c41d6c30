//! `aclnnInplaceScatter`. On the 950, equal indices land in any order outside deterministic mode.

use super::gather::check_index;
use crate::kit::executor::is_deterministic;
use crate::kit::*;

const REPLACE: i64 = 0;
const ADD: i64 = 1;
const MULTIPLY: i64 = 2;

struct Scatter {
    /// All three have the indexed axis last, and agree on the others.
    target: Tensor,
    index: Tensor,
    source: Tensor,
    reduce: i64,
    is_ordered: bool,
}

pub fn plan(
    target: Option<Tensor>,
    dim: i64,
    index: Option<Tensor>,
    src: Option<Tensor>,
    reduce: i64,
) -> Status<Plan> {
    present!(target, index);
    require!(src.is_some() || !Bug::ScatterNullCode.is_on() => INNER_NULLPTR, "srcContiguous is null.");
    present!(src);
    target.is_of(&[Dtype::COMMON, Dtype::COMPLEX])?;
    src.is_of(&[&[target.dtype]])?;
    src.has_rank(target.rank()..=target.rank())?;
    let axis = check_index(&target, dim, &index)?;
    let fits = index.shape.iter().zip(&src.shape).all(|(index, src)| index <= src);
    require!(fits, "index {:?} is larger than src {:?}.", index.shape, src.shape);
    require!((REPLACE..=MULTIPLY).contains(&reduce), "reduce must be 0, 1 or 2, but is {reduce}.");
    if index.is_empty() {
        return Ok(Plan::nothing());
    }
    let mut source = src.with_axes(index.shape.clone(), src.strides.clone());
    if Bug::ScatterSourceShape.is_on() && reduce == ADD && src.is_contiguous() && src.rank() > 1 {
        source.strides[src.rank() - 2] = index.last_size() as i64;
    }
    let [target, index, source] =
        [target.corner(&index.shape, axis), index, source].map(|t| t.with_axis_last(axis));
    let (dtype, is_ordered) = (target.dtype, !soc().is_950 || is_deterministic());
    let kernel = Scatter { target, index, source, reduce, is_ordered };
    Ok(Plan::new("ScatterElementsV2", move |launch| in_lane_of!(dtype, kernel.run(launch))))
}

impl Scatter {
    fn run<T: Lane>(&self, launch: &Launch) -> Run {
        let (mut indices, mut updates) =
            (launch.load::<i64>(&self.index)?, launch.load::<T>(&self.source)?);
        let (places, len) = (self.target.last_size(), self.index.last_size());
        if indices.iter().any(|&index| index as usize >= places) {
            return Err(Fault::Assertion("the index is in range"));
        }
        let is_reversed = !self.is_ordered && launch.noise & 1 == 1;
        let target = launch.view(&self.target)?;
        for_rows(
            &target,
            target.dtype,
            &target,
            places,
            tile_len(8192, 16),
            &mut |number, row: &mut [T]| {
                let (indices, updates) =
                    (&mut indices[number * len..][..len], &mut updates[number * len..][..len]);
                if is_reversed {
                    indices.reverse();
                    updates.reverse();
                }
                for (&index, &update) in indices.iter().zip(&*updates) {
                    let place = &mut row[index as usize];
                    *place = match self.reduce {
                        REPLACE => update,
                        ADD => place.plus(update),
                        _ => place.times(update),
                    };
                }
            },
        )
    }
}
