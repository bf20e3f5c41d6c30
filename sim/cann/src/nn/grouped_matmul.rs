//! `aclnnGroupedMatmulV5`: groups of rows, each times a weight of its own, without quantisation.

mod kernel;

use crate::device::status::PARAM_NULLPTR;
use crate::kit::*;
use kernel::{GroupedMatmul, Rows, TILE, is_transposed};

const OPERATOR: &str = "GroupedMatmul";
const NO_GROUPS: i64 = -1;
const GROUPS_OF_ROWS: i64 = 0;
const GROUPS_ALONG_K: i64 = 2;
const COUNTS: i64 = 1;
const SPARSE: i64 = 2;

type Given = Option<Vec<Option<Tensor>>>;

pub fn plan(
    x: Given,
    weight: Given,
    bias: Given,
    scale: Given,
    offset: Given,
    antiquant_scale: Given,
    antiquant_offset: Given,
    per_token_scale: Given,
    group_list: Option<Tensor>,
    activation_input: Given,
    activation_scale: Given,
    activation_offset: Given,
    split_item: i64,
    group_type: i64,
    list_type: i64,
    activation: i64,
    tuning: Option<Vec<i64>>,
    out: Given,
    feature_out: Given,
    scale_out: Given,
) -> Status<Plan> {
    let (x, weights, out) = (required(x, "x")?, required(weight, "weight")?, required(out, "out")?);
    let dtype = x[0].dtype;
    // INT32 and FLOAT also carry packed nibbles.
    let is_quantised = |tensor: &Tensor| tensor.dtype.bits() <= 8 || tensor.dtype == Dtype::INT32;
    let is_packed = weights[0].dtype == Dtype::FLOAT && dtype != Dtype::FLOAT && soc().is_950;
    if is_quantised(&weights[0]) || is_packed || group_type == GROUPS_ALONG_K || list_type == SPARSE
    {
        let reason = "Quantisation, groups along k and sparse group lists are not simulated.";
        return Err(no_kernel(OPERATOR, reason));
    }
    for list in [scale, offset, antiquant_scale, antiquant_offset, per_token_scale] {
        require!(
            optional(list, "a scale")?.is_empty(),
            "Only a quantised call has scales or offsets."
        );
    }
    let unused = [activation_input, activation_scale, activation_offset, feature_out, scale_out];
    require!(unused.iter().all(Option::is_none), "The lists of the activation must be null.");
    require!(activation == 0, "Only a quantised call has an activation.");
    require!((0..=COUNTS).contains(&list_type), "groupListType {list_type} is not supported.");
    let biases = optional(bias, "biasOptional")?;
    check_tensors(&x, &weights, &biases, &out)?;
    let rows = x.iter().map(|x| x.shape[0]).max().unwrap_or(0);
    let tuning = tuning.unwrap_or_default();
    let expected = tuning.first().copied().unwrap_or(0);
    // The third is a limit on the workspace, where -1 is none.
    let is_negative = |(position, value): (usize, &i64)| *value < -i64::from(position == 2);
    require!(!tuning.iter().enumerate().any(is_negative), "tuningConfigOptional is negative.");
    require!((0..=rows).contains(&expected), "tuningConfigOptional starts with {expected}.");

    let splits = if group_type == NO_GROUPS { 0..=1 } else { 2..=3 };
    require!(splits.contains(&split_item), "splitItem {split_item} does not fit the groupType.");
    let rows = match group_type {
        NO_GROUPS => separate(&x, &weights, &out, group_list)?,
        GROUPS_OF_ROWS => joined(&x, &weights, &out, group_list, list_type == COUNTS)?,
        _ => refuse!("groupType {group_type} is not supported."),
    };
    for (group, weight) in weights.iter().enumerate() {
        let (x, rank) = (&x[group % x.len()], weight.rank());
        let (k, n) = (weight.shape[rank - 2], weight.shape[rank - 1]);
        require!(x.last_size() as i64 == k, "x and weight differ in k.");
        require!(k > 0 || n == 0 || x.shape[..x.rank() - 1].contains(&0), "k cannot be 0.");
        let inner = if is_transposed(weight) && !weight.is_contiguous() { k } else { n };
        require!(soc().is_950 || k.max(inner) < 65536, "A last axis must be below 65536.");
        if let Some(bias) = biases.get(group) {
            bias.has_shape(&[&weight.shape[..rank - 2], &[n]].concat())?;
        }
    }
    if out.iter().all(Tensor::is_empty) {
        return Ok(Plan::nothing());
    }
    let tiling_key =
        u32::from(is_transposed(&weights[0])) + 2 * u32::from(weights[0].format.is_private());
    let kernel = GroupedMatmul { x, weights, biases, rows, out };
    let plan = Plan::new(OPERATOR, move |launch| kernel.run(launch));
    Ok(plan.with_tiling_key(tiling_key).with_workspace(SYSTEM_WORKSPACE))
}

fn required(list: Given, name: &str) -> Status<Vec<Tensor>> {
    let tensors = members(present(list, name)?, name)?;
    require!(!tensors.is_empty() => PARAM_NULLPTR, "{name} has no tensor.");
    let most = if soc().is_950 { 1024 } else { 128 };
    require!(tensors.len() <= most, "{name} has more than {most} tensors.");
    Ok(tensors)
}

/// A list of one null or of one tensor of shape `[0]` is as good as none.
fn optional(list: Given, name: &str) -> Status<Vec<Tensor>> {
    match list.as_deref() {
        Some([None]) => Ok(Vec::new()),
        Some([Some(only)]) if only.shape == [0] => Ok(Vec::new()),
        _ => members(list.unwrap_or_default(), name),
    }
}

fn check_tensors(x: &[Tensor], weights: &[Tensor], biases: &[Tensor], out: &[Tensor]) -> Status {
    for tensor in x.iter().chain(out) {
        tensor.is_of(&[Dtype::FLOATS])?;
        tensor.has_rank(2..=6)?;
        same_dtype(&x[0], tensor)?;
    }
    require!(!x.iter().any(|x| is_transposed(x) && !x.is_contiguous()), "x cannot be transposed.");
    // A row or a column lies alike either way.
    let mut matrices = weights.iter().filter(|it| it.shape.iter().rev().take(2).all(|n| *n > 1));
    let first = matrices.next().map(is_transposed);
    require!(
        matrices.all(|weight| Some(is_transposed(weight)) == first),
        "Either all weights are transposed or none."
    );
    for weight in weights {
        same_dtype(&x[0], weight)?;
        weight.has_rank(2..=3)?;
        match weight.format {
            Format::FRACTAL_NZ => check_tiles(weight)?,
            _ => weight.is_of(&[Dtype::FLOATS])?,
        }
    }
    let own = if x[0].dtype == Dtype::BFLOAT16 { Dtype::FLOAT } else { x[0].dtype };
    require!(biases.is_empty() || biases.len() == weights.len(), "Each weight needs a bias.");
    biases.iter().try_for_each(|bias| bias.is_of(&[&[own], on_950(&[Dtype::FLOAT, x[0].dtype])]))
}

/// As in the vendor's NZ matmuls, only the product of the storage shape counts.
fn check_tiles(weight: &Tensor) -> Status {
    require!(weight.dtype != Dtype::FLOAT, "A float32 weight cannot be FRACTAL_NZ.");
    let matrix = &weight.shape[weight.rank() - 2..];
    require!(
        matrix.iter().all(|length| length % TILE == 0),
        "k and n of a FRACTAL_NZ weight must be multiples of {TILE}."
    );
    require!(weight.storage_len == weight.len(), "The weight's storage shape is not its tiles'.");
    Ok(())
}

/// Each x has a weight and an output of its own.
fn separate(
    x: &[Tensor],
    weights: &[Tensor],
    out: &[Tensor],
    list: Option<Tensor>,
) -> Status<Rows> {
    require!(list.is_none(), "Without groups, groupListOptional must be null.");
    require!(x.len() == weights.len() && x.len() == out.len(), "The lists differ in length.");
    for ((one, weight), out) in x.iter().zip(weights).zip(out) {
        weight.has_rank(2..=2)?;
        one.has_rank(x[0].rank()..=x[0].rank())?;
        out.has_shape(&[&one.shape[..one.rank() - 1], &weight.shape[1..]].concat())?;
    }
    Ok(Rows::OfEachX)
}

/// The groups' results follow each other in one output.
fn joined(
    x: &[Tensor],
    weights: &[Tensor],
    out: &[Tensor],
    list: Option<Tensor>,
    has_counts: bool,
) -> Status<Rows> {
    require!(out.len() == 1, "With groups of rows there is one output.");
    require!(
        x.len() == 1 || x.len() == weights.len(),
        "x needs one tensor, or one for each weight."
    );
    x.iter().try_for_each(|x| x.has_rank(2..=2))?;
    let rows = x.iter().fold(0i64, |rows, x| rows.saturating_add(x.shape[0]));
    let rank = if weights.len() == 1 { 3 } else { 2 };
    for weight in weights {
        weight.has_rank(rank..=rank)?;
        out[0].has_shape(&[rows, weight.shape[rank - 1]])?;
    }
    let groups = if weights.len() == 1 { weights[0].shape[0] } else { weights.len() as i64 };
    require!((1..=1024).contains(&groups), "There are {groups} groups, not 1 to 1024.");
    if let Some(list) = &list {
        list.is_of(&[&[Dtype::INT64]])?;
        list.has_shape(&[groups])?;
    }
    match list {
        _ if x.len() > 1 => Ok(Rows::OfEachX),
        Some(list) => Ok(Rows::Listed { list, has_counts }),
        None => refuse!("One x needs groupListOptional."),
    }
}
