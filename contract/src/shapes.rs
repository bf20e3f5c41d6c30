//! Shape arithmetic.

/// In a derived shape, a length that is free.
pub const ANY: i64 = -1;

/// NumPy's broadcast of two shapes.
pub fn broadcast(left: &[i64], right: &[i64]) -> Option<Vec<i64>> {
    let (long, short) = if left.len() >= right.len() { (left, right) } else { (right, left) };
    let mut shape = long.to_vec();
    for (length, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *length == 1 {
            *length = other;
        } else if other != 1 && other != *length {
            return None;
        }
    }
    Some(shape)
}

pub(crate) fn fits(shape: &[i64], derived: &[i64]) -> bool {
    shape.len() == derived.len()
        && last_axes_hold(shape, derived, |length, wanted| length == wanted)
}

pub(crate) fn last_axes_hold(shape: &[i64], bounds: &[i64], holds: fn(i64, i64) -> bool) -> bool {
    let mut pairs = shape.iter().rev().zip(bounds.iter().rev());
    pairs.all(|(&length, &bound)| bound == ANY || holds(length, bound))
}

/// An axis in [-rank, rank) as a position; a tensor of rank 0 takes 0 and -1.
pub(crate) fn wrap(axis: i64, rank: i64) -> Option<i64> {
    let rank = rank.max(1);
    (-rank..rank).contains(&axis).then(|| axis.rem_euclid(rank))
}

/// The shape after a reduction over `axes`.
pub(crate) fn reduce(shape: &[i64], axes: &[i64], keep: bool) -> Option<Vec<i64>> {
    let axes: Vec<_> =
        axes.iter().map(|&axis| wrap(axis, shape.len() as i64)).collect::<Option<_>>()?;
    let kept =
        |(axis, &length)| if axes.contains(&axis) { keep.then_some(1) } else { Some(length) };
    Some((0..).zip(shape).filter_map(kept).collect())
}

/// The shape of `torch.matmul`.
pub(crate) fn matmul(left: &[i64], right: &[i64]) -> Option<Vec<i64>> {
    let (left_batch, rows, inner) = match left {
        [] => return None,
        [inner] => (&[][..], None, inner),
        [batch @ .., rows, inner] => (batch, Some(*rows), inner),
    };
    let (right_batch, right_inner, columns) = match right {
        [] => return None,
        [inner] => (&[][..], inner, None),
        [batch @ .., inner, columns] => (batch, inner, Some(*columns)),
    };
    let batch = broadcast(left_batch, right_batch).filter(|_| inner == right_inner)?;
    Some(batch.into_iter().chain(rows).chain(columns).collect())
}

/// How many places a pooling or convolution window takes, with `padding` on each side.
pub(crate) fn windows(
    [length, kernel, stride, padding, dilation]: [i64; 5],
    ceil: bool,
) -> Option<i64> {
    let [length, kernel, stride, padding, dilation] =
        [length, kernel, stride, padding, dilation].map(i128::from);
    if stride <= 0 {
        return None;
    }
    let room = length + 2 * padding - dilation * (kernel - 1) - 1;
    let count = (room + if ceil { stride - 1 } else { 0 }).div_euclid(stride) + 1;
    // The last window must start inside the input or its left padding.
    let starts_outside = ceil && (count - 1) * stride >= length + padding;
    (count - i128::from(starts_outside)).max(0).try_into().ok()
}
