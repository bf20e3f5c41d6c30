//! `aclnnAdaptiveAvgPool2d`: averages each plane over windows that give the wanted size.

use std::ops::Range;

use crate::kit::*;

pub fn plan(input: Option<Tensor>, size: Option<Vec<i64>>, out: Option<Tensor>) -> Status<Plan> {
    present!(input, size, out);
    input.is_of(&[Dtype::FLOATS])?;
    input.has_rank(3..=4)?;
    same_dtype(&input, &out)?;
    require!(input.format == out.format, "Format of self and out should be equal.");
    require!(size.len() == 2, "outputSize must have 2 entries, but has {}.", size.len());
    require!(size.iter().all(|&len| len > 0), "outputSize must be positive, but is {size:?}.");
    for tensor in [&input, &out] {
        require!(
            !tensor.shape.iter().skip(1).any(|&len| len == 0),
            "Only the first axis of {} can be empty.",
            tensor.name
        );
    }
    let width = if Bug::PoolOutputWidth.is_on() { out.last_size() as i64 } else { size[1] };
    out.has_shape(&[&input.shape[..input.rank() - 2], &[size[0], width]].concat())?;
    if input.is_empty() {
        return Ok(Plan::nothing());
    }
    Ok(Plan::new("AdaptiveAvgPool2d", move |launch| run(launch, &input, &out)))
}

fn run(launch: &Launch, input: &Tensor, out: &Tensor) -> Run {
    let plane = |tensor: &Tensor| (tensor.size(tensor.rank() - 2), tensor.last_size());
    let ((height, width), (out_height, out_width)) = (plane(input), plane(out));
    let (input, out) = (launch.view(input)?, launch.view(out)?);
    let (mut values, mut means) =
        (buffer::<f64>(height * width)?, buffer::<f64>(out_height * out_width)?);
    let mut column_sums = buffer::<f64>(width)?;
    let is_single = Bug::PoolWindowEnd.is_on() && out_width > width;
    let narrow =
        |window: Range<usize>| if is_single { window.start..window.start + 1 } else { window };
    let column_windows: Vec<_> = windows(width, out_width).map(narrow).collect();
    for plane in 0..input.len / values.len() {
        input.read(plane * values.len(), &mut values);
        for (rows, means) in windows(height, out_height).zip(means.chunks_mut(out_width)) {
            column_sums.fill(0.0);
            for row in values[rows.start * width..rows.end * width].chunks(width) {
                column_sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
            }
            for (mean, columns) in means.iter_mut().zip(&column_windows) {
                *mean = column_sums[columns.clone()].iter().sum::<f64>()
                    / (rows.len() * columns.len()) as f64;
            }
        }
        out.write(plane * means.len(), &means);
    }
    Ok(())
}

fn windows(len: usize, count: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).map(move |index| index * len / count..((index + 1) * len).div_ceil(count))
}
