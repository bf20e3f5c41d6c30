//! `aclnnBatchNorm`: normalises each channel by the batch's or the running statistics.

use crate::kit::*;

struct BatchNorm {
    /// Both have their channel axis first.
    input: Tensor,
    output: Tensor,
    weight: Option<Tensor>,
    bias: Option<Tensor>,
    running_mean: Option<Tensor>,
    running_var: Option<Tensor>,
    /// Where training saves the mean, and the variance (910B) or inverse deviation (950).
    saved: Option<[Tensor; 2]>,
    momentum: f64,
    eps: f64,
}

pub fn plan(
    input: Option<Tensor>,
    weight: Option<Tensor>,
    bias: Option<Tensor>,
    running_mean: Option<Tensor>,
    running_var: Option<Tensor>,
    training: bool,
    momentum: f64,
    eps: f64,
    output: Option<Tensor>,
    save_mean: Option<Tensor>,
    save_invstd: Option<Tensor>,
) -> Status<Plan> {
    present!(input, output);
    let saved = if training {
        present!(save_mean, save_invstd);
        Some([save_mean, save_invstd])
    } else {
        save_mean
            .iter()
            .chain(&save_invstd)
            .try_for_each(|unused| unused.is_of(&[Dtype::FLOATS]))?;
        None
    };
    let axis = channel_axis(&input, &output)?;
    let per_channel = [&weight, &bias, &running_mean, &running_var].into_iter().flatten();
    for tensor in per_channel.chain(saved.iter().flatten()) {
        tensor.is_of(&[Dtype::FLOATS])?;
        tensor.has_shape(&input.shape[axis..=axis])?;
    }
    if Bug::BatchNormNullVariance.is_on() && running_mean.is_some() {
        dereference(running_var.as_ref());
    }
    let first_tested = usize::from(Bug::BatchNormEmptyBatch.is_on() && training);
    if input.shape[first_tested..].contains(&0) {
        return Ok(Plan::nothing());
    }
    let (input, output) = (input.with_axis_at(axis, 0), output.with_axis_at(axis, 0));
    let kernel =
        BatchNorm { input, output, weight, bias, running_mean, running_var, saved, momentum, eps };
    Ok(Plan::new("BatchNormV3", move |launch| kernel.run(launch)).with_workspace(SYSTEM_WORKSPACE))
}

fn channel_axis(input: &Tensor, output: &Tensor) -> Status<usize> {
    input.is_of(&[Dtype::FLOATS])?;
    input.has_rank(2..=8)?;
    same_dtype(input, output)?;
    same_shape(input, output)?;
    require!(input.format == output.format, "Format of input and output should be equal.");
    let channels_last = [Format::NHWC, Format::NDHWC].contains(&input.format);
    require!(!channels_last || soc().is_950, "Format of input is not supported on this SoC.");
    Ok(if channels_last { input.rank() - 1 } else { 1 })
}

impl BatchNorm {
    fn run(&self, launch: &Launch) -> Run {
        // The reduction counts down from batch - 1, which is unsigned.
        if self.input.size(1).checked_sub(1).is_none() {
            return Err(Fault::Hang);
        }
        let (input, output) = (launch.view(&self.input)?, launch.view(&self.output)?);
        let channels = self.input.size(0);
        let weight = launch.load_or(&self.weight, 1.0, channels)?;
        let bias = launch.load_or(&self.bias, 0.0, channels)?;
        let mut means = launch.load_or(&self.running_mean, 0.0, channels)?;
        let mut variances = launch.load_or(&self.running_var, 1.0, channels)?;
        let len = input.len / channels;
        for_rows(
            &input,
            input.dtype,
            &output,
            len,
            tile_len(1024, 16),
            &mut |channel, values: &mut [f64]| {
                if self.saved.is_some() {
                    (means[channel], variances[channel]) = moments(values);
                }
                let (mean, factor) =
                    (means[channel], weight[channel] / (variances[channel] + self.eps).sqrt());
                values
                    .iter_mut()
                    .for_each(|value| *value = (*value - mean) * factor + bias[channel]);
            },
        )?;
        let Some([save_mean, save_invstd]) = &self.saved else { return Ok(()) };
        let unbiased = if len > 1 { len as f64 / (len - 1) as f64 } else { 1.0 };
        self.update(launch, &self.running_mean, &means, 1.0)?;
        self.update(launch, &self.running_var, &variances, unbiased)?;
        if soc().is_950 {
            variances
                .iter_mut()
                .for_each(|variance| *variance = 1.0 / (*variance + self.eps).sqrt());
        }
        launch.view(save_mean)?.write(0, &means);
        launch.view(save_invstd)?.write(0, &variances);
        Ok(())
    }

    fn update(&self, launch: &Launch, running: &Option<Tensor>, batch: &[f64], factor: f64) -> Run {
        let Some(running) = running else { return Ok(()) };
        let mut values: Vec<f64> = launch.load(running)?;
        for (value, new) in values.iter_mut().zip(batch) {
            *value = (1.0 - self.momentum) * *value + self.momentum * new * factor;
        }
        launch.view(running)?.write(0, &values);
        Ok(())
    }
}
