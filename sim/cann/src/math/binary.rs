//! What elementwise operators of two tensors share: promotion, broadcasting and the tile loop.

use crate::kit::*;

pub const DTYPES: &[&[Dtype]] = &[Dtype::COMMON, Dtype::COMPLEX];

pub struct Binary {
    /// Both broadcast to the shape of `out`.
    pub left: Tensor,
    pub right: Tensor,
    pub out: Tensor,
    pub common: Dtype,
}

/// Updates a tile of the left operand, given its first element's number and the right operand's tile.
type Combine<'a, T> = &'a dyn Fn(usize, &mut [T], &mut [T]);

impl Binary {
    pub fn check(left: &Tensor, right: &Tensor, out: Tensor) -> Status<Self> {
        [left, right, &out].into_iter().try_for_each(|tensor| tensor.is_of(DTYPES))?;
        let common = promoted(left.dtype, right.dtype)?;
        converts(common, out.dtype)?;
        let shape = broadcast(&left.shape, &right.shape)?;
        out.has_shape(&shape)?;
        Ok(Self { left: left.broadcast_to(&shape), right: right.broadcast_to(&shape), out, common })
    }

    /// Computes the first `len` elements.
    pub fn run<T: Lane>(&self, launch: &Launch, len: usize, combine: Combine<T>) -> Run {
        let (left, right, out) =
            (launch.view(&self.left)?, launch.view(&self.right)?, launch.view(&self.out)?);
        let tile = tile_len(1024, 24).min(len);
        let (mut lefts, mut rights) = (buffer(tile)?, buffer(tile)?);
        for part in core_tiles(len, tile) {
            let (lefts, rights) = (&mut lefts[..part.len()], &mut rights[..part.len()]);
            left.read_as(self.common, part.start, lefts);
            right.read_as(self.common, part.start, rights);
            combine(part.start, lefts, rights);
            if out.dtype != self.common {
                T::narrow(lefts, self.common);
            }
            out.write(part.start, lefts);
        }
        Ok(())
    }
}

fn broadcast(left: &[i64], right: &[i64]) -> Status<Vec<i64>> {
    let (long, short) = if left.len() < right.len() { (right, left) } else { (left, right) };
    let mut shape = long.to_vec();
    for (size, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        require!(
            *size == other || *size == 1 || other == 1,
            "{left:?} and {right:?} cannot broadcast."
        );
        if *size == 1 {
            *size = other;
        }
    }
    Ok(shape)
}
