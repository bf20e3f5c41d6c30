//! Named sizes: what a call has of each, and what it may have.

use num_integer::gcd;

use super::{Modal, ModeSet, Size};
use crate::extension::SizeSpec;
use crate::{ANY, EvalError, Expr, Scope};

/// Where in a call a size shows. Of a list of tensors, the first member counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Anchor {
    Length {
        param: usize,
        axis: usize,
    },
    /// The number of members.
    Count {
        param: usize,
    },
    Value {
        param: usize,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Measured {
    pub value: i64,
    /// Absent for a size that its `of` gives.
    pub anchor: Option<Anchor>,
}

/// All that is said of a size in one call.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    pub min: i64,
    pub max: i64,
    pub multiple_of: i64,
    /// 0 if it need divide nothing.
    pub divides: i64,
    pub one_of: Option<Vec<i64>>,
    /// No rules: the range that a generator keeps to, and the values that models have.
    pub usual: [i64; 2],
    pub typical: Vec<i64>,
}

impl Limits {
    const OPEN: Self = Self {
        min: i64::MIN,
        max: i64::MAX,
        multiple_of: 1,
        divides: 0,
        one_of: None,
        usual: [0, i64::MAX],
        typical: Vec::new(),
    };

    /// Whether the rules allow the value.
    pub fn allows(&self, value: i64) -> bool {
        (self.min..=self.max).contains(&value)
            && value % self.multiple_of == 0
            && (self.divides == 0 || self.divides.checked_rem(value) == Some(0))
            && self.one_of.as_ref().is_none_or(|listed| listed.contains(&value))
    }

    /// Those of one statement. A limit that has no value is left out, and `is_whole` cleared.
    pub(super) fn stated(size: &SizeSpec, scope: &Scope<'_>, is_whole: &mut bool) -> Self {
        let mut limits = Self::OPEN;
        limits.tighten(size, scope, is_whole);
        limits
    }

    fn tighten(&mut self, size: &SizeSpec, scope: &Scope<'_>, is_whole: &mut bool) {
        let mut numbers = |limit: &Option<Expr>| {
            numbers(limit, scope).inspect_err(|_| *is_whole = false).ok().flatten()
        };
        self.min = numbers(&size.min).into_iter().flatten().fold(self.min, i64::max);
        self.max = numbers(&size.max).into_iter().flatten().fold(self.max, i64::min);
        for unit in numbers(&size.multiple_of).into_iter().flatten().filter(|&unit| unit > 0) {
            self.multiple_of =
                (self.multiple_of / gcd(self.multiple_of, unit)).saturating_mul(unit);
        }
        let wholes = numbers(&size.divides).into_iter().flatten().filter(|&whole| whole > 0);
        self.divides = wholes.fold(self.divides, gcd);
        if let Some(mut listed) = numbers(&size.one_of) {
            listed.retain(|value| self.one_of.as_ref().is_none_or(|own| own.contains(value)));
            self.one_of = Some(listed);
        }
    }
}

impl Size {
    pub fn statements_in(&self, modes: ModeSet) -> impl DoubleEndedIterator<Item = &SizeSpec> {
        self.statements.iter().filter(move |(mode, _)| mode & !modes == 0).map(|(_, size)| size)
    }

    /// Without a `min`, nothing is promised of a size below 1.
    pub(super) fn has_min(&self, modes: ModeSet) -> bool {
        self.statements_in(modes).any(|size| size.min.is_some() || size.one_of.is_some())
    }
}

impl Modal {
    /// The names of the sizes. Each goes by its position here.
    pub fn size_names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.sizes.iter().map(|size| size.name.as_str())
    }

    /// `None` if the scope's modes do not have the size, or its call does not show it.
    pub fn measure(&self, size: usize, scope: &Scope<'_>) -> Option<Measured> {
        crate::expr::measure(size, scope)
    }

    /// What to change in a call so that the size changes, also where its `of` gives it.
    pub fn handle(&self, size: usize, scope: &Scope<'_>) -> Option<Anchor> {
        let mut stated = self.sizes[size].statements_in(scope.modes()).rev();
        match stated.find_map(|stated| stated.of.as_ref()) {
            Some(of) => of.source(scope),
            None => self.measure(size, scope)?.anchor,
        }
    }

    pub fn measure_all(&self, scope: &Scope<'_>) -> Vec<Option<i64>> {
        (0..self.sizes.len()).map(|size| Some(self.measure(size, scope)?.value)).collect()
    }

    /// `None` if the scope's modes do not have the size.
    pub fn limits(&self, size: usize, scope: &Scope<'_>) -> Option<Limits> {
        let (size, mut limits) = (&self.sizes[size], Limits::OPEN);
        size.statements_in(scope.modes()).next()?;
        for stated in size.statements_in(scope.modes()) {
            limits.tighten(stated, scope, &mut true);
            if let Ok(Some(usual)) = numbers(&stated.usual, scope)
                && let [low, high] = usual[..]
            {
                let high = if high == ANY { i64::MAX } else { high };
                limits.usual = [limits.usual[0].max(low), limits.usual[1].min(high)];
            }
            if let Ok(Some(typical)) = numbers(&stated.typical, scope) {
                limits.typical = typical;
            }
        }
        if limits.min == i64::MIN {
            limits.min = limits.one_of.is_none().into();
        }
        Some(limits)
    }
}

fn numbers(limit: &Option<Expr>, scope: &Scope<'_>) -> Result<Option<Vec<i64>>, EvalError> {
    let Some(limit) = limit else { return Ok(None) };
    let value = limit.eval(scope)?;
    if value.is_null() { Ok(None) } else { value.ints().map(Some) }
}
