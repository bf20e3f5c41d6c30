//! `aclnnIncreFlashAttentionV4`: one query position for each sequence, over a plain or paged cache.

mod kernel;

use crate::kit::*;
use kernel::{Attention, Cache};

const HALVES: &[Dtype] = &[Dtype::FLOAT16, Dtype::BFLOAT16];
const OPERATOR: &str = "IncreFlashAttention";

/// Refuses the call as tiling does.
macro_rules! tiling {
    ($condition:expr, $($text:tt)*) => { require!($condition => TILING_ERROR, $($text)*) };
}

pub fn plan(
    query: Option<Tensor>,
    key: Option<Vec<Option<Tensor>>>,
    value: Option<Vec<Option<Tensor>>>,
    shift: Option<Tensor>,
    mask: Option<Tensor>,
    lengths: Option<Vec<i64>>,
    dequant_scale1: Option<Tensor>,
    quant_scale1: Option<Tensor>,
    dequant_scale2: Option<Tensor>,
    quant_scale2: Option<Tensor>,
    quant_offset2: Option<Tensor>,
    antiquant_scale: Option<Tensor>,
    antiquant_offset: Option<Tensor>,
    table: Option<Tensor>,
    padding: Option<Tensor>,
    heads: i64,
    scale: f64,
    layout: Option<String>,
    kv_heads: i64,
    block_size: i64,
    precision: i64,
    out: Option<Tensor>,
) -> Status<Plan> {
    present!(query, key, value, out);
    let (keys, values) = (members(key, "key")?, members(value, "value")?);
    let scales = [dequant_scale1, quant_scale1, dequant_scale2, quant_scale2, quant_offset2];
    let others = scales.into_iter().chain([antiquant_scale, antiquant_offset, padding]);
    if others.flatten().any(|tensor| !tensor.is_empty())
        || keys.iter().chain([&out]).any(|tensor| tensor.dtype == Dtype::INT8)
    {
        return Err(no_kernel(OPERATOR, "Quantisation and left padding are not simulated."));
    }
    for tensor in keys.iter().chain(&values).chain([&query, &out]) {
        tensor.is_of(&[HALVES])?;
        same_dtype(&query, tensor)?;
    }
    let layout = layout.unwrap_or_else(|| "BSH".to_owned());
    let kv_heads = if kv_heads == 0 { heads } else { kv_heads };
    tiling!((1..=256).contains(&heads), "numHeads is {heads}, and must be from 1 to 256.");
    tiling!(
        kv_heads > 0 && heads % kv_heads == 0 && heads / kv_heads <= 64,
        "numHeads must be 1 to 64 times numKeyValueHeads, which is {kv_heads}."
    );
    tiling!(matches!(precision, 0 | 1), "innerPrecise is {precision}, and must be 0 or 1.");
    same_shape(&query, &out)?;
    let (query, out) = (by_heads(&query, &layout, heads)?, by_heads(&out, &layout, heads)?);
    let (batch, width) = (query.shape[0], query.shape[3]);
    tiling!(query.shape[2] == 1, "The query has {} positions, and must have one.", query.shape[2]);
    tiling!(batch <= 65536 && width <= 512, "The batch or the head size is too large.");
    tiling!(!keys.is_empty() && keys.len() == values.len(), "key and value need equal lists.");

    let mut pairs = Vec::new();
    for (key, value) in keys.iter().zip(&values) {
        tiling!(key.shape == value.shape, "key and value differ in shape.");
        let layout = match &table {
            Some(_) if key.rank() == 3 || layout != "BNSD" => "BSH",
            _ => layout.as_str(),
        };
        let pair = [by_heads(key, layout, kv_heads)?, by_heads(value, layout, kv_heads)?];
        tiling!(pair[0].shape[3] == width, "query and key differ in head size.");
        pairs.push(pair);
    }
    let lengths = lengths.filter(|lengths| !lengths.is_empty());
    let cache = match table {
        Some(table) => {
            tiling!(lengths.is_some(), "A block table needs actualSeqLengths.");
            paged(pairs, table, block_size, batch, keys[0].rank() == 4)?
        }
        None => plain(pairs, batch)?,
    };
    let lengths = cache.lengths(lengths, batch as usize)?;
    let shift = shift.filter(|shift| !shift.is_empty());
    let mask = mask.filter(|mask| !mask.is_empty());
    let room = (0..batch as usize).map(|sequence| cache.room(sequence)).max().unwrap_or(0);
    if let Some(shift) = &shift {
        check_shift(shift, &query, room)?;
    }
    if let Some(mask) = &mask {
        let longest = lengths.iter().copied().max().unwrap_or(0);
        check_mask(mask, batch, if matches!(cache, Cache::Paged { .. }) { room } else { longest })?;
    }
    if out.is_empty() {
        return Ok(Plan::nothing());
    }
    let tiling_key =
        u32::from(matches!(cache, Cache::Paged { .. })) + 2 * u32::from(mask.is_some());
    let kernel = Attention { query, cache, lengths, shift, mask, scale, out };
    let plan = Plan::new(OPERATOR, move |launch| kernel.run(launch));
    Ok(plan.with_tiling_key(tiling_key).with_workspace(SYSTEM_WORKSPACE))
}

/// The tensor with the axes `[batch or block, head, position, head size]`.
fn by_heads(tensor: &Tensor, layout: &str, heads: i64) -> Status<Tensor> {
    let name = tensor.name;
    let split = match (layout, tensor.shape.as_slice(), tensor.strides.as_slice()) {
        ("BNSD", [_, _, _, _], _) => tensor.clone(),
        ("BSND", [_, _, _, _], _) => tensor.with_axis_at(2, 1),
        ("BSH", &[batch, positions, hidden], &[outer, middle, inner]) if hidden % heads == 0 => {
            let width = hidden / heads;
            let strides = vec![outer, width.wrapping_mul(inner), middle, inner];
            tensor.with_axes(vec![batch, heads, positions, width], strides)
        }
        _ => {
            return Err(error!(TILING_ERROR, "{name} does not fit layout {layout} and its heads."));
        }
    };
    tiling!(split.shape[1] == heads, "{name} has {} heads, not {heads}.", split.shape[1]);
    Ok(split)
}

/// One tensor for the whole batch, or one for each sequence.
fn plain(pairs: Vec<[Tensor; 2]>, batch: i64) -> Status<Cache> {
    let each = if pairs.len() == 1 { batch } else { 1 };
    tiling!(
        (pairs.len() == 1 || pairs.len() as i64 == batch && batch <= 256)
            && pairs.iter().all(|[key, _]| key.shape[0] == each),
        "key needs one tensor with the query's batch, or one tensor for each of up to 256 sequences."
    );
    Ok(Cache::Plain(pairs))
}

fn paged(
    mut pairs: Vec<[Tensor; 2]>,
    table: Tensor,
    block_size: i64,
    batch: i64,
    has_head_axis: bool,
) -> Status<Cache> {
    table.is_of(&[&[Dtype::INT32]])?;
    tiling!(
        table.rank() == 2 && table.shape[0] == batch && !table.is_empty(),
        "The block table needs a row of blocks for each sequence."
    );
    tiling!(
        (16..=512).contains(&block_size) && block_size % 16 == 0,
        "blockSize is {block_size}, and must be a multiple of 16 up to 512."
    );
    tiling!(pairs.len() == 1, "A paged cache is one tensor.");
    let blocks = pairs.remove(0);
    let shape = &blocks[0].shape;
    tiling!(shape[2] == block_size, "The cache's blocks hold {} positions.", shape[2]);
    tiling!(has_head_axis || shape[1] * shape[3] <= 65536, "A position of the cache is too wide.");
    Ok(Cache::Paged { blocks: Box::new(blocks), table, has_head_axis })
}

impl Cache {
    /// One length may stand for all, and none for whole caches.
    fn lengths(&self, given: Option<Vec<i64>>, batch: usize) -> Status<Vec<usize>> {
        let Some(given) = given else { return Ok((0..batch).map(|at| self.room(at)).collect()) };
        tiling!(given.len() == 1 || given.len() >= batch, "actualSeqLengths is too short.");
        let mut lengths = Vec::new();
        for (sequence, &length) in given.iter().cycle().take(batch).enumerate() {
            let room = self.room(sequence);
            tiling!(length >= 0 && length as usize <= room, "A length is {length}, of {room}.");
            lengths.push(length as usize);
        }
        if let Self::Paged { blocks, .. } = self {
            let used = lengths.iter().map(|length| length.div_ceil(blocks[0].size(2)));
            let used = used.fold(0, usize::saturating_add);
            tiling!(
                used <= blocks[0].size(0),
                "The lengths need {used} blocks; the cache has fewer."
            );
        }
        Ok(lengths)
    }
}

fn check_shift(shift: &Tensor, query: &Tensor, positions: usize) -> Status {
    tiling!(shift.dtype == query.dtype, "pseShift and query differ in dtype.");
    shift.is_of(&[HALVES])?;
    tiling!(
        matches!(shift.shape[..], [batch, heads, 1, length]
            if (batch == 1 || batch == query.shape[0])
                && heads == query.shape[1]
                && length as usize >= positions),
        "pseShift must be (B or 1, N, 1, S), with S at least {positions}."
    );
    Ok(())
}

fn check_mask(mask: &Tensor, batch: i64, positions: usize) -> Status {
    const BYTES: &[Dtype] = &[Dtype::BOOL, Dtype::INT8, Dtype::UINT8];
    tiling!(BYTES.contains(&mask.dtype), "attenMask cannot be {}.", mask.dtype);
    mask.is_of(&[BYTES])?;
    tiling!(
        matches!(mask.shape[..], [rows, length] | [rows, 1, length] | [rows, 1, 1, length]
            if rows == batch && length as usize >= positions),
        "attenMask must be (B, S), (B, 1, S) or (B, 1, 1, S), with S at least {positions}."
    );
    Ok(())
}
