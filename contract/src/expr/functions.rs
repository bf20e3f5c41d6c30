//! The functions that expressions can call, as `f(a, b)` or `a.f(b)`.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use cel::common::ast::operators as op;
use npufuzz_model::limits::MAX_LIST_LENGTH;
use npufuzz_model::{Dtype, Number};

use super::EvalError;
use super::Value::{self, Bool, Float, Int};
use super::operators::{add, arithmetic, multiply, negate, order, position, subtract};
use super::value::{OVERFLOW, lengths_product};
use crate::{castable, promote, promote_scalar, shapes};

type Outcome<'a> = Result<Value<'a>, EvalError>;
pub(super) type Function = for<'a> fn(&[Value<'a>]) -> Outcome<'a>;

const MANY: usize = usize::MAX;

/// Name, argument count and body.
pub(super) const FUNCTIONS: &[(&str, RangeInclusive<usize>, Function)] = &[
    (op::ADD, 2..=2, add),
    (op::SUBSTRACT, 2..=2, subtract),
    (op::MULTIPLY, 2..=2, multiply),
    (op::DIVIDE, 2..=2, |a| arithmetic(a, i64::checked_div, |left, right| left / right)),
    (op::MODULO, 2..=2, |a| arithmetic(a, i64::checked_rem, |left, right| left % right)),
    (op::NEGATE, 1..=1, negate),
    (op::LOGICAL_NOT, 1..=1, |a| Ok(Bool(!a[0].bool()?))),
    (op::EQUALS, 2..=2, |a| Ok(Bool(a[0] == a[1]))),
    (op::NOT_EQUALS, 2..=2, |a| Ok(Bool(a[0] != a[1]))),
    (op::LESS, 2..=2, |a| order(a, Ordering::is_lt)),
    (op::LESS_EQUALS, 2..=2, |a| order(a, Ordering::is_le)),
    (op::GREATER, 2..=2, |a| order(a, Ordering::is_gt)),
    (op::GREATER_EQUALS, 2..=2, |a| order(a, Ordering::is_ge)),
    (op::IN, 2..=2, |a| Ok(Bool(a[1].list()?.contains(&a[0])))),
    // Numbers.
    ("int", 1..=1, |a| whole(&a[0], f64::trunc)),
    ("floor", 1..=1, |a| whole(&a[0], f64::floor)),
    ("ceil", 1..=1, |a| whole(&a[0], f64::ceil)),
    ("double", 1..=1, |a| Ok(Float(a[0].number()?.as_f64()))),
    ("abs", 1..=1, |a| if a[0].number()?.as_f64() < 0.0 { negate(a) } else { Ok(a[0].clone()) }),
    ("is_nan", 1..=1, |a| Ok(Bool(a[0].number()?.as_f64().is_nan()))),
    ("is_finite", 1..=1, |a| Ok(Bool(a[0].number()?.as_f64().is_finite()))),
    ("ceil_div", 2..=2, ceil_div),
    ("min", 1..=MANY, |a| extreme(a, Ordering::Less)),
    ("max", 1..=MANY, |a| extreme(a, Ordering::Greater)),
    // Strings.
    ("startsWith", 2..=2, |a| Ok(Bool(a[0].text()?.starts_with(a[1].text()?)))),
    ("endsWith", 2..=2, |a| Ok(Bool(a[0].text()?.ends_with(a[1].text()?)))),
    ("contains", 2..=2, |a| Ok(Bool(a[0].text()?.contains(a[1].text()?)))),
    // Lists.
    ("size", 1..=1, size),
    ("sum", 1..=1, |a| a[0].list()?.iter().try_fold(Int(0), |sum, next| add(&[sum, next.clone()]))),
    ("product", 1..=1, product),
    ("range", 1..=2, range),
    ("slice", 2..=3, slice),
    ("with", 3..=3, |a| splice(a, a[0].list()?.len(), 1, Some(&a[2]))),
    ("without", 2..=2, |a| splice(a, a[0].list()?.len(), 1, None)),
    ("insert", 3..=3, |a| splice(a, a[0].list()?.len() + 1, 0, Some(&a[2]))),
    ("pad_left", 2..=2, pad_left),
    ("distinct", 1..=1, distinct),
    // Shapes.
    ("wrap", 2..=2, |a| shapes::wrap(a[0].int()?, a[1].int()?).map(Int).ok_or(NO_AXIS)),
    ("length_at", 2..=2, length_at),
    ("broadcast", 1..=MANY, |a| shape(broadcast_all(a)?)),
    ("broadcastable", 1..=MANY, |a| Ok(Bool(broadcast_all(a)?.is_some()))),
    ("reduce", 3..=3, |a| shape(shapes::reduce(&a[0].ints()?, &a[1].ints()?, a[2].bool()?))),
    ("matmul", 2..=2, |a| shape(shapes::matmul(&a[0].ints()?, &a[1].ints()?))),
    ("windows", 6..=6, windows),
    // Dtypes.
    ("dtype", 1..=1, |a| Ok(a[0].dtype()?.into())),
    ("bits", 1..=1, |a| Ok(Int(a[0].dtype()?.bits().into()))),
    ("is_float", 1..=1, |a| Ok(Bool(a[0].dtype()?.is_float()))),
    ("is_integer", 1..=1, |a| Ok(Bool(a[0].dtype()?.is_integer()))),
    ("is_complex", 1..=1, |a| Ok(Bool(a[0].dtype()?.is_complex()))),
    ("promote", 1..=MANY, |a| common_type(promote_all(a)?)),
    ("promotable", 1..=MANY, |a| Ok(Bool(promote_all(a)?.is_some()))),
    ("promote_scalar", 2..=2, |a| common_type(promote_scalar(a[0].dtype()?, a[1].dtype()?))),
    ("castable", 2..=2, |a| Ok(Bool(castable(a[0].dtype()?, a[1].dtype()?)))),
    ("holds_value", 2..=2, holds_value),
];

/// Those that format 1 lacks.
pub(super) const NEW_FUNCTIONS: &[(&str, RangeInclusive<usize>, Function)] = &[
    ("sorted", 1..=1, sorted),
    ("cumsum", 1..=1, cumsum),
    ("diff", 1..=1, diff),
    ("flatten", 1..=1, |a| Ok(a[0].list()?.iter().flat_map(Value::members).cloned().collect())),
    ("common", 2..=2, common),
    ("before", 2..=2, |a| lengths_product(around_axis(a)?.0)),
    ("after", 2..=2, |a| lengths_product(around_axis(a)?.1)),
];

const NO_AXIS: EvalError = EvalError("the tensor has no such axis");

fn whole<'a>(value: &Value<'a>, round: fn(f64) -> f64) -> Outcome<'a> {
    match value.number()? {
        Number::Int(_) => value.int().map(Int),
        Number::Float(float) if float.abs() < i64::MAX as f64 => Ok(Int(round(float) as i64)),
        Number::Float(_) => Err(OVERFLOW),
    }
}

fn ceil_div<'a>(args: &[Value<'a>]) -> Outcome<'a> {
    let (dividend, divisor) = (args[0].int()?, args[1].int()?);
    let quotient = dividend.checked_div(divisor).ok_or(OVERFLOW)?;
    Ok(Int(quotient + i64::from(dividend % divisor != 0 && (dividend < 0) == (divisor < 0))))
}

fn extreme<'a>(args: &[Value<'a>], side: Ordering) -> Outcome<'a> {
    let mut values = args.iter().flat_map(Value::members);
    let first = values.next().ok_or(EvalError("the list is empty"))?;
    let further =
        |best, next| Ok(if Value::compare(next, best)? == Some(side) { next } else { best });
    values.try_fold(first, further).cloned()
}

pub(super) fn size<'a>(args: &[Value<'a>]) -> Outcome<'a> {
    let length =
        args[0].text().map(|text| text.chars().count()).or(args[0].list().map(<[Value]>::len))?;
    Ok(Int(length as i64))
}

fn product<'a>(args: &[Value<'a>]) -> Outcome<'a> {
    let factors = args[0].list()?;
    if factors.contains(&Int(0)) {
        return Ok(Int(0));
    }
    factors.iter().try_fold(Int(1), |product, next| multiply(&[product, next.clone()]))
}

fn range<'a>(args: &[Value<'a>]) -> Outcome<'a> {
    let start = if args.len() == 2 { args[0].int()? } else { 0 };
    let end = args[args.len() - 1].int()?;
    if end.saturating_sub(start) > MAX_LIST_LENGTH as i64 {
        return Err(OVERFLOW);
    }
    Ok((start..end).collect())
}

/// As in Python: negative bounds count from the end, and bounds outside the list are clamped.
fn slice<'a>(args: &[Value<'a>]) -> Outcome<'a> {
    let members = args[0].list()?;
    let length = members.len() as i64;
    let bound = |at: i64| (if at < 0 { at + length } else { at }).clamp(0, length) as usize;
    let (start, end) = (bound(args[1].int()?), bound(args.get(2).map_or(Ok(length), Value::int)?));
    Ok(members[start..end.max(start)].iter().cloned().collect())
}

fn splice<'a>(
    args: &[Value<'a>],
    places: usize,
    removed: usize,
    new: Option<&Value<'a>>,
) -> Outcome<'a> {
    let (members, at) = (args[0].list()?, position(&args[1], places)?);
    Ok(members[..at].iter().chain(new).chain(&members[at + removed..]).cloned().collect())
}

fn pad_left<'a>(args: &[Value<'a>]) -> Outcome<'a> {
    let members = args[0].list()?;
    let missing = args[1].int()?.saturating_sub(members.len() as i64);
    if !(0..=MAX_LIST_LENGTH as i64).contains(&missing) {
        return Err(OVERFLOW);
    }
    Ok(std::iter::repeat_n(Int(1), missing as usize).chain(members.iter().cloned()).collect())
}

fn distinct<'a>(args: &[Value<'a>]) -> Outcome<'a> {
    let members = args[0].list()?;
    if members.len() > MAX_LIST_LENGTH {
        let numbers = members.iter().map(Value::number).collect::<Result<Vec<_>, _>>()?;
        return Ok(Bool(super::contents::all_differ(numbers.into_iter())));
    }
    Ok(Bool(members.iter().enumerate().all(|(at, member)| !members[..at].contains(member))))
}

fn sorted<'a>(args: &[Value<'a>]) -> Outcome<'a> {
    let mut pairs = args[0].list()?.windows(2);
    pairs.try_fold(true, |all, pair| Ok(all && order(pair, Ordering::is_le)?.bool()?)).map(Bool)
}

fn cumsum<'a>(args: &[Value<'a>]) -> Outcome<'a> {
    let mut sum = Int(0);
    let sums = args[0].list()?.iter().map(|next| {
        sum = add(&[sum.clone(), next.clone()])?;
        Ok(sum.clone())
    });
    sums.collect()
}

/// Each member less the one before it, so one fewer.
fn diff<'a>(args: &[Value<'a>]) -> Outcome<'a> {
    args[0].list()?.windows(2).map(|pair| subtract(&[pair[1].clone(), pair[0].clone()])).collect()
}

/// The members of a list that a second one has too. A second that is null leaves them all.
pub(super) fn common<'a>(args: &[Value<'a>]) -> Outcome<'a> {
    let stays = |member: &&Value<'a>| args[1].is_null() || args[1].members().contains(member);
    Ok(args[0].list()?.iter().filter(stays).cloned().collect())
}

/// An axis's length, where a shape of rank 0 counts as `[1]`.
fn length_at<'a>(args: &[Value<'a>]) -> Outcome<'a> {
    let shape = args[0].list()?;
    Ok(shape.get(position(&args[1], shape.len().max(1))?).cloned().unwrap_or(Int(1)))
}

/// A tensor's lengths before an axis, and those after it.
fn around_axis<'a>(args: &[Value<'a>]) -> Result<(&'a [i64], &'a [i64]), EvalError> {
    let Value::Tensor(tensor) = args[0] else { return Err(EvalError("expected a tensor")) };
    let axis = position(&args[1], tensor.rank().max(1))?;
    Ok((&tensor.shape[..axis], tensor.shape.get(axis + 1..).unwrap_or_default()))
}

fn shape<'a>(lengths: Option<Vec<i64>>) -> Outcome<'a> {
    lengths.map(Value::from_iter).ok_or(EvalError("the shapes do not fit together"))
}

fn broadcast_all(args: &[Value<'_>]) -> Result<Option<Vec<i64>>, EvalError> {
    args[1..].iter().try_fold(Some(args[0].ints()?), |shape, next| {
        let next = next.ints()?;
        Ok(shape.and_then(|shape| shapes::broadcast(&shape, &next)))
    })
}

fn windows<'a>(args: &[Value<'a>]) -> Outcome<'a> {
    let sizes = [args[0].int()?, args[1].int()?, args[2].int()?, args[3].int()?, args[4].int()?];
    shapes::windows(sizes, args[5].bool()?).map(Int).ok_or(OVERFLOW)
}

fn promote_all(args: &[Value<'_>]) -> Result<Option<Dtype>, EvalError> {
    let mut all = args.iter().flat_map(Value::members).map(Value::dtype);
    let first = all.next().ok_or(EvalError("the list is empty"))??;
    all.try_fold(Some(first), |common, next| {
        Ok(common.zip(Some(next?)).and_then(|(a, b)| promote(a, b)))
    })
}

fn common_type<'a>(dtype: Option<Dtype>) -> Outcome<'a> {
    dtype.map(Value::from).ok_or(EvalError("the dtypes have no common type"))
}

/// Whether a number converts to a dtype without overflow.
fn holds_value<'a>(args: &[Value<'a>]) -> Outcome<'a> {
    let (dtype, value) = (args[0].dtype()?, args[1].number()?.as_f64());
    Ok(Bool(match dtype.integer_range() {
        Some((least, greatest)) => (least as f64..=greatest as f64).contains(&value),
        None => dtype.round(value.into()).as_f64().is_finite() == value.is_finite(),
    }))
}
