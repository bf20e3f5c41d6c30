//! `aclnnLayerNorm`: normalises over the last axes.

use crate::kit::*;

struct LayerNorm {
    input: Tensor,
    weight: Option<Tensor>,
    bias: Option<Tensor>,
    eps: f64,
    out: Tensor,
    /// The mean and the inverse deviation of each row.
    statistics: [Option<Tensor>; 2],
    row_len: usize,
}

pub fn plan(
    input: Option<Tensor>,
    normalized_shape: Option<Vec<i64>>,
    weight: Option<Tensor>,
    bias: Option<Tensor>,
    eps: f64,
    out: Option<Tensor>,
    mean: Option<Tensor>,
    rstd: Option<Tensor>,
) -> Status<Plan> {
    present!(input, normalized_shape, out);
    input.is_of(&[Dtype::FLOATS])?;
    out.is_of(&[&[input.dtype]])?;
    same_shape(&input, &out)?;
    require!(!normalized_shape.is_empty(), "normalizedShape cannot be empty.");
    let is_suffix = input.shape.ends_with(&normalized_shape);
    require!(
        is_suffix,
        "input {:?} does not end in normalizedShape {normalized_shape:?}.",
        input.shape
    );
    check_affine(&input, &normalized_shape, &weight, &bias)?;
    let mut per_row = input.shape.clone();
    per_row[input.rank() - normalized_shape.len()..].fill(1);
    let statistics = [mean, rstd];
    for statistic in statistics.iter().flatten() {
        statistic.is_of(&[&[input.dtype]])?;
        statistic.has_shape(&per_row)?;
    }
    let kernel =
        LayerNorm { input, weight, bias, eps, out, statistics, row_len: count(&normalized_shape) };
    Ok(Plan::new("LayerNormV4", move |launch| kernel.run(launch)).with_workspace(SYSTEM_WORKSPACE))
}

fn check_affine(
    input: &Tensor,
    shape: &[i64],
    weight: &Option<Tensor>,
    bias: &Option<Tensor>,
) -> Status {
    for tensor in weight.iter().chain(bias) {
        tensor.is_of(&[&[input.dtype, Dtype::FLOAT]])?;
        tensor.has_shape(shape)?;
    }
    match (weight, bias) {
        (Some(weight), Some(bias)) => same_dtype(weight, bias),
        (None, Some(bias)) if Bug::LayerNormDefaultWeight.is_on() => same_dtype(input, bias),
        _ => Ok(()),
    }
}

impl LayerNorm {
    fn run(&self, launch: &Launch) -> Run {
        if self.input.is_empty() {
            let mut statistics = self.statistics.iter().flatten();
            return statistics.try_for_each(|tensor| {
                launch.view(tensor).map(|view| view.fill(Scalar::real(f64::NAN)))
            });
        }
        let (input, out, len) = (launch.view(&self.input)?, launch.view(&self.out)?, self.row_len);
        let (weight, bias) =
            (launch.load_or(&self.weight, 1.0, len)?, launch.load_or(&self.bias, 0.0, len)?);
        let (mut means, mut rstds) = (buffer(input.len / len)?, buffer(input.len / len)?);
        let tile = tile_len(1024, 40);
        let strays = self.stray_sums(launch, tile)?;
        for_rows(&input, input.dtype, &out, len, tile, &mut |number, row: &mut [f64]| {
            let (mean, variance) = moments(row);
            let mean = mean + strays.get(number).map_or(0.0, |stray| stray / len as f64);
            let rstd = 1.0 / (variance + self.eps).sqrt();
            (means[number], rstds[number]) = (mean, rstd);
            for (value, (weight, bias)) in row.iter_mut().zip(weight.iter().zip(&bias)) {
                *value = (*value - mean) * rstd * weight + bias;
            }
        })?;
        for (tensor, values) in self.statistics.iter().zip([means, rstds]) {
            if let Some(tensor) = tensor {
                launch.view(tensor)?.write(0, &values);
            }
        }
        Ok(())
    }

    /// For each row, the sum of what lies between its end and the end of its last block.
    fn stray_sums(&self, launch: &Launch, tile: usize) -> Run<Vec<f64>> {
        let len = self.row_len;
        if !Bug::LayerNormOverRead.is_on() || len <= tile || !self.input.is_contiguous() {
            return Ok(Vec::new());
        }
        let surplus = len.next_multiple_of(BLOCK_BYTES / self.input.dtype.size()) - len;
        let stray = |end| Ok(launch.load::<f64>(&self.input.span(end, surplus))?.iter().sum());
        (len..=self.input.len()).step_by(len).map(stray).collect()
    }
}
