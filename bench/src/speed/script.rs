//! Calls as the baselines read them, laid out by the sandbox's own code.
//!
//! One file holds the arenas before their calls, end to end. The other has a line for each call:
//! operator, whether to launch, arena bytes, bytes to copy, and the count of arguments. Each
//! argument is a letter, a count, and so many integers:
//!
//! - `w`: an integer, or 0 for a null pointer
//! - `a`: the members of an `aclIntArray`
//! - `s`: an `aclScalar`'s dtype and its two words
//! - `t`: dtype, format, offset, the start and end of the storage, the end of its guard, whether it
//!   is an output, bytes an element, rank, and then shape, strides and storage shape

use std::fs::File;
use std::io::{BufWriter, Write};

use anyhow::{Result, bail};
use npufuzz_corpus::Corpus;
use npufuzz_model::{CallOptions, Case, Depth, Direction, Tensor};
use npufuzz_sandbox::{CallPlan, Value};
use tempfile::NamedTempFile;

pub(super) struct Script {
    pub calls: NamedTempFile,
    pub images: NamedTempFile,
    pub len: u32,
}

impl Script {
    pub fn write(corpus: &Corpus, calls: &[(Case, CallOptions)]) -> Result<Self> {
        let (len, images) = (calls.len().try_into()?, NamedTempFile::new()?);
        let script = Self { calls: NamedTempFile::new()?, images, len };
        let mut text = BufWriter::new(script.calls.as_file());
        for (case, options) in calls {
            let plan = CallPlan::new(&corpus.contract(&case.operator)?.signature, case, options)?;
            script.images.as_file().write_all(&plan.image)?;
            write_call(&mut text, case, options.depth, &plan)?;
        }
        text.into_inner().map_err(|error| error.into_error())?;
        Ok(script)
    }
}

fn write_call(
    text: &mut BufWriter<&File>,
    case: &Case,
    depth: Depth,
    plan: &CallPlan,
) -> Result<()> {
    let (launches, arena, copied) =
        (u8::from(depth == Depth::Launch), plan.arena_bytes, plan.image.len());
    write!(text, "{} {launches} {arena} {copied} {}", case.operator, plan.args.len())?;
    let mut tensors = case.tensors().map(|(_, tensor)| tensor).zip(&plan.tensors);
    for value in &plan.args {
        let (letter, words) = words(value, &mut tensors)?;
        write!(text, " {letter} {}", words.len())?;
        words.iter().try_for_each(|word| write!(text, " {word}"))?;
    }
    Ok(writeln!(text)?)
}

fn words<'a>(
    value: &Value,
    tensors: &mut impl Iterator<Item = (&'a Tensor, &'a (Direction, usize))>,
) -> Result<(char, Vec<i64>)> {
    Ok(match *value {
        Value::Null => ('w', vec![0]),
        Value::Bool(value) => ('w', vec![value.into()]),
        Value::Int32(value) => ('w', vec![value.into()]),
        Value::Int64(value) => ('w', vec![value]),
        Value::IntArray(ref members) => ('a', members.clone()),
        Value::Scalar { dtype, bits } => ('s', vec![dtype.into(), bits as i64, 0]),
        Value::Tensor(ref laid) => {
            let Some((tensor, &(direction, guard_end))) = tensors.next() else {
                bail!("a plan has more tensors than its case")
            };
            let head = [laid.dtype.into(), laid.format.into(), laid.offset];
            let (is_output, width) = (direction == Direction::Out, tensor.dtype.bits().div_ceil(8));
            let place = [laid.start, laid.start + laid.bytes, guard_end];
            let place = place.into_iter().chain([is_output.into(), width as usize, laid.rank]);
            let head = head.into_iter().chain(place.map(|word| word as i64));
            ('t', head.chain(laid.dims.iter().copied()).collect())
        }
        ref other => bail!("the baselines cannot pass {other:?}"),
    })
}
