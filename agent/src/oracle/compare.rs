//! Comparing two results of one output, within what rounding explains.

use std::collections::HashSet;
use std::fmt;

use npufuzz_contract::{Comparable, Contract};
use npufuzz_model::{
    Against, Arg, Case, Direction, Dtype, Mismatch, Number, PATTERN_LENGTH, Slot, Soc,
};
use npufuzz_policy::may_hold_indices;

use super::trial::{direction, inputs, with_facets};

/// Elements that are read to estimate the size of a result.
const SCALE_SAMPLES: usize = 512;
/// Its multiples spread evenly, and repeat no period.
const GOLDEN_FRACTION: f64 = 0.618_033_988_749_895;
/// So many elements are first compared as bytes.
const BLOCK: usize = 256;

/// An element passes if it is within `relative * |expected| + absolute * scale`, where `scale` is
/// the mean size of the expected elements, and at least `least_scale`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Tolerance {
    relative: f64,
    absolute: f64,
    least_scale: f64,
    /// For integers that come of rounding a float.
    steps: i128,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Difference {
    pub count: u64,
    /// In row-major order; a complex element counts as two.
    pub first: usize,
    pub last: usize,
    /// At `first`.
    pub found: Number,
    pub expected: Number,
    pub allowed: f64,
}

impl Tolerance {
    /// Equal values; any NaN equals any other, and the two zeros are equal.
    pub const EXACT: Self = Self { relative: 0.0, absolute: 0.0, least_scale: 0.0, steps: 0 };

    /// For an output of a call, or `None` if its values may not be compared.
    pub fn of_output(contract: &Contract, case: &Case, soc: Soc, slot: Slot) -> Option<Self> {
        let (comparable, terms) = with_facets(contract, case, soc, slot, |facets, scope| {
            let terms = facets.terms.as_ref().and_then(|terms| terms.eval(scope).ok()?.int().ok());
            (facets.comparable, terms)
        });
        match comparable {
            Some(Comparable::Never) => None,
            Some(Comparable::Exact) => Some(Self::EXACT),
            None if holds_positions(contract, case, slot) && may_have_ties(contract, case, soc) => {
                None
            }
            _ => {
                let terms = terms.map_or_else(|| guess_terms(case, slot), |terms| terms as f64);
                Some(Self::of_call(case, slot, terms))
            }
        }
    }

    /// The vendor's precision standard bounds each result's distance from the true value, so two
    /// results may be twice that apart. Summing in another order adds rounding at each level of
    /// a tree.
    fn of_call(case: &Case, slot: Slot, terms: f64) -> Self {
        let floats = case.tensors().filter_map(|(_, tensor)| standard(tensor.dtype.component()));
        let Some(coarsest) = floats.max_by(|a, b| a.relative.total_cmp(&b.relative)) else {
            return Self::EXACT;
        };
        let widening = 2.0 + terms.max(1.0).log2() / 2.0;
        let is_quantised = case.tensor(slot).is_some_and(|output| {
            output.dtype.is_integer() && (2..=16).contains(&output.dtype.bits())
        });
        Self {
            relative: (coarsest.relative * widening).min(0.5f64.max(coarsest.relative)),
            absolute: coarsest.absolute * widening,
            steps: is_quantised.into(),
            ..coarsest
        }
    }

    /// Where two results differ. Both are packed elements of `dtype`, of equal length.
    pub fn difference(&self, dtype: Dtype, found: &[u8], expected: &[u8]) -> Option<Difference> {
        if found == expected {
            return None;
        }
        // Naming the type in each arm gives each a loop of its own.
        match dtype.component() {
            Dtype::Float32 => self.difference_of_parts(Dtype::Float32, found, expected),
            Dtype::Float16 => self.difference_of_parts(Dtype::Float16, found, expected),
            Dtype::Bfloat16 => self.difference_of_parts(Dtype::Bfloat16, found, expected),
            part => self.difference_of_parts(part, found, expected),
        }
    }

    #[inline(always)]
    fn difference_of_parts(
        &self,
        part: Dtype,
        found: &[u8],
        expected: &[u8],
    ) -> Option<Difference> {
        let (count, bits) = (found.len() * 8 / part.bits() as usize, part.bits() as usize);
        let floor = self.absolute * mean_size(part, expected, count).max(self.least_scale);
        let mut difference: Option<Difference> = None;
        let blocks = found.chunks(BLOCK * bits / 8).zip(expected.chunks(BLOCK * bits / 8));
        for (block, _) in blocks.enumerate().filter(|(_, (left, right))| left != right) {
            for at in block * BLOCK..count.min((block + 1) * BLOCK) {
                let (left, right) = (part.read(found, at), part.read(expected, at));
                let (found, expected) = (part.decode(left), part.decode(right));
                if left == right || self.allows(found, expected, floor, part) {
                    continue;
                }
                let all = difference.get_or_insert_with(|| {
                    let allowed = self.allowed(expected, floor);
                    Difference { count: 0, first: at, last: at, found, expected, allowed }
                });
                (all.count, all.last) = (all.count + 1, at);
            }
        }
        difference
    }

    #[inline(always)]
    fn allows(&self, found: Number, expected: Number, floor: f64, dtype: Dtype) -> bool {
        if let (Number::Int(found), Number::Int(expected)) = (found, expected) {
            let both_true = dtype == Dtype::Bool && found != 0 && expected != 0;
            return both_true || (found - expected).abs() <= self.steps;
        }
        let (found, expected) = (found.as_f64(), expected.as_f64());
        found == expected
            || found.is_nan() && expected.is_nan()
            || (found - expected).abs() <= self.allowed(expected.into(), floor)
    }

    fn allowed(&self, expected: Number, floor: f64) -> f64 {
        match expected {
            Number::Int(_) => self.steps as f64,
            Number::Float(value) if value.is_finite() => floor + self.relative * value.abs(),
            Number::Float(_) => 0.0,
        }
    }
}

impl Difference {
    /// For a reproducer, which checks one element.
    pub fn mismatch(&self, slot: Slot, against: Against) -> Mismatch {
        let (actual, expected, tolerance) = (self.found, self.expected, self.allowed);
        Mismatch { slot, element: self.first as u64, actual, expected, tolerance, against }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { count, first, found, expected, .. } = self;
        write!(formatter, "{count} elements differ; element {first} is {found}, not {expected}")
    }
}

/// The bounds of the vendor's precision standard. Its absolute bound for short floats would pass
/// any small result, such as a long softmax, so it shrinks with the result.
fn standard(dtype: Dtype) -> Option<Tolerance> {
    let (relative, absolute, least_scale) = match dtype {
        Dtype::Float64 | Dtype::Float32 => (-10, -16, 0),
        Dtype::Float16 => (-9, -9, -6),
        Dtype::Bfloat16 => (-6, -6, -9),
        Dtype::Float8E4m3fn | Dtype::Hifloat8 => (-2, -4, 0),
        dtype if dtype.is_float() => (-1, -3, 0),
        _ => return None,
    };
    let [relative, absolute, least_scale] = [relative, absolute, least_scale].map(|e| 2f64.powi(e));
    Some(Tolerance { relative, absolute, least_scale, steps: 0 })
}

fn mean_size(dtype: Dtype, packed: &[u8], count: usize) -> f64 {
    // An even step can meet the same place of every period, so each sample is shifted by its own.
    let step = count.div_ceil(SCALE_SAMPLES).max(1);
    let shift = |start: usize| (start as f64 * GOLDEN_FRACTION).fract() * step as f64;
    let samples =
        (0..count).step_by(step).map(|start| (count - 1).min(start + shift(start) as usize));
    let sizes = samples.map(|at| dtype.decode(dtype.read(packed, at)).as_f64().abs());
    let (sum, count) = sizes
        .filter(|size| size.is_finite())
        .fold((0.0, 0.0), |(sum, count), size| (sum + size, count + 1.0));
    if count > 0.0 { sum / count } else { 0.0 }
}

/// The product of an input's lengths that the output lacks, for the input where it is greatest.
fn guess_terms(case: &Case, slot: Slot) -> f64 {
    let kept = case.tensor(slot).map_or(&[][..], |output| &output.shape);
    let reduced = case.tensors().map(|(_, tensor)| {
        let lost = tensor.shape.iter().filter(|length| !kept.contains(length));
        lost.map(|&length| length as f64).product()
    });
    reduced.fold(1.0, f64::max)
}

/// Wide integers beside another output are the positions of its values, and ties leave them open.
fn holds_positions(contract: &Contract, case: &Case, slot: Slot) -> bool {
    let is_other_output =
        |other: Slot| other.param != slot.param && direction(contract, other) == Direction::Out;
    case.tensor(slot).is_some_and(may_hold_indices)
        && case.tensors().any(|(other, _)| is_other_output(other))
}

/// Unless the only input is pseudo-random float32, and the axis that an argument names is too short
/// for its pattern to come round.
fn may_have_ties(contract: &Contract, case: &Case, soc: Soc) -> bool {
    let mut inputs = inputs(contract, case);
    let (Some((_, input)), None) = (inputs.next(), inputs.next()) else { return true };
    let scope = contract.scope(case, soc);
    let axis = case.args.values().enumerate().find_map(|(param, arg)| match arg {
        Arg::Int(axis) if contract.facets(param, &scope).axis_of.is_some() => {
            axis.checked_rem_euclid(input.rank() as i128)
        }
        _ => None,
    });
    let Some((&length, inner)) = axis.and_then(|axis| input.shape[axis as usize..].split_first())
    else {
        return true;
    };
    let repeats_a_value = || {
        let mut seen = HashSet::new();
        input.pattern().iter().any(|n| !seen.insert((n.as_f64() as f32).to_bits()))
    };
    let period = PATTERN_LENGTH as i64;
    input.dtype != Dtype::Float32
        || !input.values.is_empty()
        || input.recipe().is_some()
        || input.overlaps_itself()
        || length > period
        || inner.iter().any(|length| length % period == 0)
        || repeats_a_value()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differing(dtype: Dtype, terms: f64, found: &[f64], expected: &[f64]) -> Option<u64> {
        let pack = |values: &[f64]| {
            let mut packed = vec![0; values.len() * dtype.bits() as usize / 8];
            for (at, &value) in values.iter().enumerate() {
                dtype.write(&mut packed, at, dtype.encode(value.into()));
            }
            packed
        };
        let args = format!(
            r#"{{"out":{{"dtype":"{dtype}","shape":[1]}},"x":{{"dtype":"float32","shape":[1]}}}}"#
        );
        let case = Case::from_json(&format!(r#"{{"operator":"aclnnX","args":{args}}}"#)).unwrap();
        let tolerance = Tolerance::of_call(&case, Slot { param: 0, member: None }, terms);
        tolerance.difference(dtype, &pack(found), &pack(expected)).map(|found| found.count)
    }

    #[test]
    fn the_tolerance_fits_the_dtype_and_the_reduction() {
        assert_eq!(differing(Dtype::Float32, 1.0, &[1.001, 1.01], &[1.0, 1.0]), Some(1));
        assert_eq!(differing(Dtype::Bfloat16, 1.0, &[1.001, 1.01], &[1.0, 1.0]), None);
        assert_eq!(differing(Dtype::Float16, 1.0, &[1020.0], &[1000.0]), Some(1));
        assert_eq!(differing(Dtype::Float16, 65_536.0, &[1020.0], &[1000.0]), None);
        assert_eq!(differing(Dtype::Float16, 1.0, &[0.0], &[0.001]), Some(1));
        assert_eq!(differing(Dtype::Int8, 1.0, &[4.0, 5.0], &[3.0, 3.0]), Some(1));
        assert_eq!(differing(Dtype::Int64, 1.0, &[4.0], &[3.0]), Some(1));
    }

    #[test]
    fn the_scale_sees_every_place_of_a_period() {
        let periodic = |values: [f64; 3]| values.repeat(342);
        let expected = periodic([f64::INFINITY, 0.0, 100.0]);
        let found = |small| periodic([f64::INFINITY, small, 100.0]);
        assert_eq!(differing(Dtype::Float16, 1.0, &found(0.05), &expected), None);
        assert_eq!(differing(Dtype::Float16, 1.0, &found(5.0), &expected), Some(342));
    }

    #[test]
    fn special_values_equal_only_their_like() {
        let (nan, inf) = (f64::NAN, f64::INFINITY);
        assert_eq!(differing(Dtype::Float32, 1.0, &[-nan, inf, -0.0], &[nan, inf, 0.0]), None);
        let (found, expected) = ([nan, 1.0, -inf, 1.0], [1.0, nan, inf, inf]);
        assert_eq!(differing(Dtype::Float32, 1.0, &found, &expected), Some(4));
    }

    #[test]
    fn positions_are_compared_only_where_no_two_values_can_tie() {
        let text = r#"
            operator = "aclnnX"
            signature = ["aclTensor* x", "int64_t dim", "aclTensor* values", "aclTensor* at"]
            outputs = ["values", "at"]
            args.dim = { axis_of = "x.rank" }
        "#;
        let contract = Contract::parse("x.toml", text).unwrap();
        let is_compared = |x: &str| {
            let out =
                r#""values":{"dtype":"float32","shape":[]},"at":{"dtype":"int64","shape":[]}"#;
            let json = format!(r#"{{"operator":"aclnnX","args":{{"x":{{{x}}},"dim":0,{out}}}}}"#);
            let mut case = Case::from_json(&json).unwrap();
            contract.signature.conform(&mut case).unwrap();
            let at = Slot { param: 3, member: None };
            Tolerance::of_output(&contract, &case, Soc::Ascend910B, at).is_some()
        };
        assert!(is_compared(r#""dtype":"float32","shape":[3,2000]"#));
        assert!(!is_compared(r#""dtype":"float32","shape":[2000,3]"#));
        assert!(!is_compared(r#""dtype":"float32","shape":[3,502]"#));
        assert!(!is_compared(r#""dtype":"float32","shape":[3,9],"range":[1,1]"#));
        assert!(!is_compared(r#""dtype":"float16","shape":[3,9]"#));
    }
}
