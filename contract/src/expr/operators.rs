//! CEL's operators. Unlike in CEL, integers and floats mix, and a negative index counts from the end.

use std::cmp::Ordering;

use npufuzz_model::Number;

use super::value::OVERFLOW;
use super::{EvalError, Value};

type Outcome<'a> = Result<Value<'a>, EvalError>;

pub(super) fn arithmetic<'a>(
    operands: &[Value<'a>],
    on_integers: fn(i64, i64) -> Option<i64>,
    on_floats: fn(f64, f64) -> f64,
) -> Outcome<'a> {
    if let [Value::Int(left), Value::Int(right)] = *operands {
        return on_integers(left, right).map(Value::Int).ok_or(OVERFLOW);
    }
    match (operands[0].number()?, operands[1].number()?) {
        (Number::Int(_), Number::Int(_)) => {
            on_integers(operands[0].int()?, operands[1].int()?).map(Value::Int).ok_or(OVERFLOW)
        }
        (left, right) => Ok(Value::Float(on_floats(left.as_f64(), right.as_f64()))),
    }
}

pub(super) fn add<'a>(operands: &[Value<'a>]) -> Outcome<'a> {
    match operands {
        [Value::List(left), Value::List(right)] => {
            Ok(left.iter().chain(right.iter()).cloned().collect())
        }
        _ => arithmetic(operands, i64::checked_add, |left, right| left + right),
    }
}

pub(super) fn subtract<'a>(operands: &[Value<'a>]) -> Outcome<'a> {
    arithmetic(operands, i64::checked_sub, |left, right| left - right)
}

pub(super) fn multiply<'a>(operands: &[Value<'a>]) -> Outcome<'a> {
    arithmetic(operands, i64::checked_mul, |left, right| left * right)
}

pub(super) fn negate<'a>(operands: &[Value<'a>]) -> Outcome<'a> {
    subtract(&[Value::Int(0), operands[0].clone()])
}

pub(super) fn order<'a>(operands: &[Value<'a>], holds: fn(Ordering) -> bool) -> Outcome<'a> {
    Ok(Value::Bool(operands[0].compare(&operands[1])?.is_some_and(holds)))
}

/// A place among `length` members.
pub(super) fn position(index: &Value<'_>, length: usize) -> Result<usize, EvalError> {
    let place = crate::shapes::wrap(index.int()?, length as i64).filter(|_| length > 0);
    place.map(|place| place as usize).ok_or(EvalError("an index is out of range"))
}
