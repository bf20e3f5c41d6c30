//! `aclnnForeachNeg`: negates each tensor of a list. As in generated operators, tiling does most checks.

use crate::kit::*;

/// The tensors that tiling can describe to one kernel.
const SLOTS: usize = 64;

pub fn plan(x: Option<Vec<Option<Tensor>>>, out: Option<Vec<Option<Tensor>>>) -> Status<Plan> {
    present!(x, out);
    let (x, out) = (members(x, "x")?, members(out, "out")?);
    let short: &[Dtype] =
        if soc().is_950 { &[] } else { &[Dtype::INT16, Dtype::INT8, Dtype::UINT8] };
    for tensor in x.iter().chain(&out) {
        supported(tensor.name, tensor.dtype, &[Dtype::FLOATS, &[Dtype::INT32], short])?;
    }
    x.first().zip(out.first()).map_or(Ok(()), |(x, out)| same_dtype(x, out))?;
    if let Some(problem) = tiling_problem(&x, &out) {
        return Err(error!(TILING_ERROR, "Failed to execute tiling: {problem}."));
    }
    let plan = Plan::new("ForeachNeg", move |launch| {
        x.iter().zip(&out).try_for_each(|(x, out)| negate(&launch.view(x)?, &launch.view(out)?))
    });
    Ok(plan.with_workspace(32))
}

fn tiling_problem(x: &[Tensor], out: &[Tensor]) -> Option<&'static str> {
    let any = |is_wrong: &dyn Fn(&Tensor) -> bool| x.iter().chain(out).any(is_wrong);
    let problems = [
        (x.is_empty(), "the list is empty"),
        (x.len() != out.len(), "the lists differ in length"),
        (
            any(&|tensor| x.first().is_some_and(|first| tensor.dtype != first.dtype)),
            "the tensors differ in dtype",
        ),
        (any(&|tensor| tensor.rank() > 8), "a tensor has more than 8 dimensions"),
        (
            x.iter().zip(out).any(|(x, out)| out.len() < x.len()),
            "an output is smaller than its input",
        ),
        (out.iter().any(|out| !out.is_contiguous()), "an output is not contiguous"),
        (Bug::ForeachListSlots.is_on() && x.len() > SLOTS, "the tiling data is full"),
    ];
    problems.into_iter().find_map(|(holds, problem)| holds.then_some(problem))
}

fn negate(x: &View, out: &View) -> Run {
    if x.dtype.class() == Class::Real {
        for_tiles(x, out, &mut |tile: &mut [f64]| tile.iter_mut().for_each(|x| *x = -*x))
    } else {
        for_tiles(x, out, &mut |tile: &mut [i64]| tile.iter_mut().for_each(|x| *x = -*x))
    }
}
