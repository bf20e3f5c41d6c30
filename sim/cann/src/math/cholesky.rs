//! `aclnnLinalgCholesky`. Its kernel asserts that each matrix is positive definite.

use crate::kit::*;

const MAX_ORDER: usize = 8192;

pub fn plan(input: Option<Tensor>, upper: bool, out: Option<Tensor>) -> Status<Plan> {
    present!(input, out);
    input.is_of(&[&[Dtype::FLOAT, Dtype::BFLOAT16]])?;
    input.has_rank(2..=8)?;
    same_dtype(&input, &out)?;
    same_shape(&input, &out)?;
    let (rows, order) = (input.rank() - 2, input.last_size());
    require!(input.size(rows) == order, "The last two dimensions of self must be equal.");
    require!(order <= MAX_ORDER, "The last dimension of self cannot exceed {MAX_ORDER}.");
    if input.is_empty() {
        return Ok(Plan::nothing());
    }
    let [input, out] =
        [input, out].map(|tensor| if upper { tensor.with_axis_last(rows) } else { tensor });
    let plan = Plan::new("Cholesky", move |launch| {
        let (input, out) = (launch.view(&input)?, launch.view(&out)?);
        let mut outcome = Ok(());
        for_rows(&input, input.dtype, &out, order * order, tile_len(1024, 8), &mut |_, matrix| {
            outcome = outcome.and_then(|()| factorise(matrix, order));
        })?;
        outcome
    });
    Ok(plan.with_workspace(SYSTEM_WORKSPACE))
}

/// Replaces a matrix by its lower factor, a row at a time.
fn factorise(matrix: &mut [f64], order: usize) -> Run {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    for index in 0..order {
        let (above, rest) = matrix.split_at_mut(index * order);
        let row = &mut rest[..order];
        for (column, earlier) in above.chunks(order).enumerate() {
            row[column] = (row[column] - dot(&row[..column], earlier)) / earlier[column];
        }
        let pivot = row[index] - dot(&row[..index], row);
        if pivot <= 0.0 || pivot.is_nan() {
            return Err(Fault::Assertion("the input is positive-definite"));
        }
        row[index] = pivot.sqrt();
        row[index + 1..].fill(0.0);
    }
    Ok(())
}
