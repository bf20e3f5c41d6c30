//! The values that an argument's facets allow, in one call.

use npufuzz_contract::{ArgSpec, Expr, Scope, Value};
use npufuzz_model::{Arg, CType, Dtype, Number};

/// Numbers of one dtype.
pub(crate) struct Domain {
    pub dtype: Dtype,
    /// Both are allowed themselves.
    pub low: Option<Number>,
    pub high: Option<Number>,
    pub choices: Vec<Number>,
    /// The rank of which the values are axes.
    pub axes: Option<i64>,
}

impl Domain {
    #[inline]
    pub fn new(spec: &ArgSpec, scope: &Scope<'_>, dtype: Dtype) -> Self {
        let facets = [&spec.min, &spec.above, &spec.max, &spec.below, &spec.one_of, &spec.axis_of];
        match facets.iter().all(|facet| facet.is_none()) {
            true => Self { dtype, low: None, high: None, choices: Vec::new(), axes: None },
            false => Self::bounded(spec, scope, dtype),
        }
    }

    fn bounded(spec: &ArgSpec, scope: &Scope<'_>, dtype: Dtype) -> Self {
        let number = |expr| eval(expr, scope)?.number().ok();
        let axes = int(&spec.axis_of, scope).map(|rank| rank.max(1));
        let (mut low, mut high) = (None, None);
        for (facet, is_open) in [(&spec.min, false), (&spec.above, true)] {
            tighten(&mut low, number(facet).map(|it| inside(dtype, it, 1.0, is_open)), greater);
        }
        for (facet, is_open) in [(&spec.max, false), (&spec.below, true)] {
            tighten(&mut high, number(facet).map(|it| inside(dtype, it, -1.0, is_open)), lesser);
        }
        tighten(&mut low, axes.map(|rank| (-rank).into()), greater);
        tighten(&mut high, axes.map(|rank| (rank - 1).into()), lesser);
        let choices = eval(&spec.one_of, scope).map_or_else(Vec::new, |choices| {
            choices.members().iter().filter_map(|choice| choice.number().ok()).collect()
        });
        Self { dtype, low, high, choices, axes }
    }

    pub fn is_bounded(&self) -> bool {
        self.low.is_some() || self.high.is_some() || !self.choices.is_empty()
    }

    pub fn contains(&self, number: Number) -> bool {
        let value = number.as_f64();
        self.low.is_none_or(|low| value >= low.as_f64())
            && self.high.is_none_or(|high| value <= high.as_f64())
            && (self.choices.is_empty() || self.choices.iter().any(|c| c.as_f64() == value))
    }

    pub fn nearest(&self, number: Number) -> Number {
        let number = spelt(self.dtype, number);
        if self.contains(number) {
            return number;
        }
        let distance = |choice: &Number| (choice.as_f64() - number.as_f64()).abs();
        let allowed = self.choices.iter().copied().filter(|&choice| self.contains(choice));
        let choice = allowed.min_by(|left, right| distance(left).total_cmp(&distance(right)));
        spelt(self.dtype, choice.unwrap_or_else(|| self.clamp(number)))
    }

    /// The part of a range that is allowed, or else the nearest bound.
    pub fn narrow(&self, [low, high]: [Number; 2]) -> [Number; 2] {
        let (low, high) = match self.dtype.integer_range() {
            Some(_) => (inside(self.dtype, low, 1.0, false), inside(self.dtype, high, -1.0, false)),
            None => (low, high),
        };
        let low = spelt(self.dtype, self.clamp(low));
        [low, greater(low, spelt(self.dtype, self.clamp(high)))]
    }

    fn clamp(&self, number: Number) -> Number {
        let raised = self.low.map_or(number, |low| greater(low, number));
        self.high.map_or(raised, |high| lesser(high, raised))
    }
}

#[inline]
fn tighten(
    bound: &mut Option<Number>,
    other: Option<Number>,
    tighter: fn(Number, Number) -> Number,
) {
    if let Some(other) = other {
        *bound = Some(bound.map_or(other, |own| tighter(own, other)));
    }
}

/// The second only if it is greater, so never a NaN.
pub(crate) fn greater(first: Number, second: Number) -> Number {
    if second.as_f64() > first.as_f64() { second } else { first }
}

pub(crate) fn lesser(first: Number, second: Number) -> Number {
    if second.as_f64() < first.as_f64() { second } else { first }
}

/// The first number of the dtype from a bound on, in the direction of `sign`.
fn inside(dtype: Dtype, bound: Number, sign: f64, is_open: bool) -> Number {
    let limit = bound.as_f64();
    if dtype.integer_range().is_some() {
        let whole = match bound {
            Number::Int(whole) => whole,
            Number::Float(_) => ((limit * sign).ceil() * sign) as i128,
        };
        let step = if is_open && whole as f64 == limit { sign as i128 } else { 0 };
        return spelt(dtype, Number::Int(whole.saturating_add(step)));
    }
    let least_step = if limit == 0.0 { 2f64.powi(-24) } else { limit.abs() * 2f64.powi(-24) };
    let steps = std::iter::successors(Some(least_step), |step| Some(step * 2.0)).take(32);
    let mut near =
        [0.0].into_iter().chain(steps).map(|step| dtype.round((limit + sign * step).into()));
    let is_inside = |number: &Number| {
        (number.as_f64() - limit) * sign > 0.0 || !is_open && number.as_f64() == limit
    };
    near.find(is_inside).filter(|number| number.as_f64().is_finite()).unwrap_or(limit.into())
}

/// A number as a case spells it for the dtype: whole and in range for an integer type.
pub(crate) fn spelt(dtype: Dtype, number: Number) -> Number {
    match dtype.integer_range() {
        Some((least, greatest)) => Number::Int(number.as_i128().clamp(least, greatest)),
        None => Number::Float(number.as_f64()),
    }
}

/// The type in which an argument, or a member of it, holds a number.
pub(crate) fn number_type(ctype: CType, arg: &Arg) -> Option<Dtype> {
    match arg {
        Arg::Scalar(scalar) => Some(scalar.dtype),
        Arg::Tensor(tensor) => Some(tensor.dtype),
        _ => ctype.member().unwrap_or(ctype).dtype(),
    }
}

/// Puts a number into a scalar or a value, in its own spelling.
pub(crate) fn store(arg: &mut Arg, dtype: Dtype, number: Number) {
    let number = if dtype == Dtype::Bool { dtype.round(number) } else { spelt(dtype, number) };
    match arg {
        Arg::Scalar(scalar) => scalar.value = number,
        _ if dtype == Dtype::Bool => *arg = Arg::Bool(number.as_i128() == 1),
        _ => *arg = number.into(),
    }
}

/// A facet's value, unless it is absent, says nothing or has none for this call.
#[inline]
pub(crate) fn eval<'a>(facet: &'a Option<Expr>, scope: &Scope<'a>) -> Option<Value<'a>> {
    facet.as_ref()?.eval(scope).ok().filter(|value| !value.is_null())
}

#[inline]
pub(crate) fn int(facet: &Option<Expr>, scope: &Scope<'_>) -> Option<i64> {
    eval(facet, scope)?.int().ok()
}

#[inline]
pub(crate) fn ints(facet: &Option<Expr>, scope: &Scope<'_>) -> Option<Vec<i64>> {
    facet.as_ref()?.ints(scope)
}

#[inline]
pub(crate) fn dtype(facet: &Option<Expr>, scope: &Scope<'_>) -> Option<Dtype> {
    eval(facet, scope)?.dtype().ok()
}

pub(crate) fn shapes(facet: &Option<Expr>, scope: &Scope<'_>) -> Option<Vec<Vec<i64>>> {
    eval(facet, scope)?.members().iter().map(|shape| shape.ints().ok()).collect()
}

pub(crate) fn texts<'a>(facet: &'a Option<Expr>, scope: &Scope<'a>) -> Vec<&'a str> {
    let texts = |list: Value<'a>| list.members().iter().filter_map(|m| m.text().ok()).collect();
    eval(facet, scope).map_or_else(Vec::new, texts)
}

pub(crate) fn usual(spec: &ArgSpec, scope: &Scope<'_>) -> Option<[Number; 2]> {
    match eval(&spec.usual, scope)?.members() {
        [low, high] => Some([low.number().ok()?, high.number().ok()?]),
        _ => None,
    }
}
