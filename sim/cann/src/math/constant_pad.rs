//! `aclnnConstantPadNd`: pads the last axes with a value, or crops them.

use crate::kit::*;

pub fn plan(
    input: Option<Tensor>,
    pad: Option<Vec<i64>>,
    value: Option<Scalar>,
    out: Option<Tensor>,
) -> Status<Plan> {
    present!(input, pad, value, out);
    check_dtypes(&input, value.dtype, &out)?;
    require!(
        input.format == Format::ND || input.format == out.format,
        "Format of self and out should be equal."
    );
    check_shapes(&input, &pad, &out)?;
    let (mut kept, mut place) = (input.clone(), out.clone());
    for (axis, ends) in (0..input.rank()).rev().zip(pad.chunks(2)) {
        let len =
            input.shape[axis].saturating_add(ends[0].min(0)).saturating_add(ends[1].min(0)).max(0);
        kept = kept.narrowed(axis, ends[0].min(0).wrapping_neg(), len);
        place = place.narrowed(axis, ends[0].max(0), len);
    }
    let through_float = Bug::PadValueThroughFloat.is_on() && out.dtype.class() == Class::Integer;
    let value = if through_float { value.cast(Dtype::FLOAT) } else { value };
    let surplus = match pad[..] {
        [front, end, ..]
            if Bug::PadCroppedRow.is_on() && front > 0 && end < 0 && !kept.is_empty() =>
        {
            end.unsigned_abs() as usize
        }
        _ => 0,
    };
    // Each row's surplus is overwritten by what follows, so only that of the output's last row shows.
    let shows = out.is_whole() && pad.chunks(2).all(|ends| ends[1] <= 0);
    Ok(Plan::new("PadV3", move |launch| {
        launch.view(&out)?.fill(value);
        launch.copy(&kept, &place)?;
        if surplus > 0 && shows {
            launch.copy(&cropped_end(&kept, surplus), &out.span(out.len(), surplus))?;
        }
        Ok(())
    }))
}

fn check_dtypes(input: &Tensor, value: Dtype, out: &Tensor) -> Status {
    let [float8, scale, float4] = [Dtype::FLOAT8, &[Dtype::FLOAT8_E8M0], Dtype::FLOAT4].map(on_950);
    let dtypes = [Dtype::COMMON, Dtype::COMPLEX, Dtype::WIDE_UNSIGNED, float8, scale, float4];
    input.is_of(&dtypes)?;
    out.is_of(&[&[input.dtype]])?;
    if !on_950(&[Dtype::FLOAT6_E3M2, Dtype::FLOAT6_E2M3]).contains(&value) {
        supported("value", value, &dtypes)?;
    }
    promoted(input.dtype, value).map(drop)
}

fn check_shapes(input: &Tensor, pad: &[i64], out: &Tensor) -> Status {
    require!(pad.len().is_multiple_of(2), "The length of pad must be even, but is {}.", pad.len());
    require!(pad.len() <= 2 * input.rank(), "pad is longer than twice the rank of self.");
    let crops = pad.iter().any(|&width| width < 0);
    require!(!crops || !input.dtype.is_minifloat(), "pad cannot be negative for {}.", input.dtype);
    let mut shape = input.shape.clone();
    for (size, ends) in shape.iter_mut().rev().zip(pad.chunks(2)) {
        *size = i64::try_from(i128::from(*size) + i128::from(ends[0]) + i128::from(ends[1]))
            .unwrap_or(-1);
    }
    out.has_shape(&shape)?;
    require!(
        !out.is_empty() || pad.iter().all(|&width| width <= 0),
        "A padded output cannot be empty."
    );
    Ok(())
}

/// The `len` elements that follow the last row of what is kept.
fn cropped_end(kept: &Tensor, len: usize) -> Tensor {
    let last = kept.rank() - 1;
    let last_row =
        (0..last).fold(kept.clone(), |part, axis| part.narrowed(axis, kept.shape[axis] - 1, 1));
    last_row.narrowed(last, kept.shape[last], len as i64)
}
