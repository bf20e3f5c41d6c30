//! A region as a tree. CEL is only how it is shown, stored and sent.

use npufuzz_contract::{Expr, Measure, Read, Scope};
use npufuzz_model::{Case, Condition, Hit, Pattern, Soc, Trigger};

/// The calls that satisfy all of its clauses.
#[derive(Debug, Clone)]
pub struct Region {
    pub(crate) clauses: Vec<Clause>,
    /// Time ran out before every factor was varied, so it may be far too wide.
    pub(crate) is_partial: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Clause {
    pub test: Expr,
    pub pattern: Pattern,
    /// The quantity that it constrains; a broken rule has none.
    pub term: Option<Expr>,
}

impl Region {
    /// `None` if this release cannot read it.
    pub fn of(trigger: &Trigger) -> Option<Self> {
        let clauses = trigger.conditions.iter().map(Clause::of).collect::<Option<_>>()?;
        Some(Self { clauses, is_partial: trigger.partial })
    }

    /// From the text that a job carries, which has no patterns.
    pub fn parse(text: &str) -> Option<Self> {
        let clause = Clause { test: Expr::parse(text).ok()?, pattern: Pattern::Path, term: None };
        Some(Self { clauses: vec![clause], is_partial: false })
    }

    /// `broken` are the ids of the rules that the case breaks.
    pub fn holds(&self, case: &Case, broken: &[String], soc: Soc) -> bool {
        let scope = Scope::new(case, soc).with_broken(broken);
        self.clauses.iter().all(|clause| clause.test.holds(&scope))
    }

    pub fn contains(&self, hit: &Hit, soc: Soc) -> bool {
        self.holds(&hit.case, &hit.broken, soc)
    }

    /// The periods of its lengths, in elements of the dtypes that `case` has.
    pub fn periods_in<'a>(&'a self, case: &'a Case) -> impl Iterator<Item = u64> + 'a {
        self.clauses.iter().filter_map(|clause| {
            let Pattern::Periodic(period) = clause.pattern else { return None };
            let counts_bytes = clause.term.as_ref().is_some_and(Expr::counts_bytes);
            let bits = clause.element_bits(case).filter(|_| counts_bytes);
            Some(bits.map_or(period, |bits| period.saturating_mul(8) / bits.max(1)))
        })
    }

    /// What is unusual about its calls, such as a length just short of a tile or an empty tensor.
    pub(crate) fn oddities(&self) -> impl Iterator<Item = &Clause> {
        self.clauses.iter().filter(|clause| !clause.is_choice())
    }

    pub(crate) fn needs_rule(&self, rule: &str) -> bool {
        self.clauses.iter().any(|it| matches!(&it.pattern, Pattern::Breaks(own) if own == rule))
    }
}

impl Clause {
    fn of(condition: &Condition) -> Option<Self> {
        let has_term = !matches!(condition.pattern, Pattern::Breaks(_));
        Some(Self {
            test: Expr::parse(&condition.text).ok()?,
            pattern: condition.pattern.clone(),
            term: has_term.then(|| Expr::parse(&condition.term).ok()).flatten(),
        })
    }

    /// Whether it only selects a code path: a dtype, format, rank, mode or broken rule.
    pub fn is_choice(&self) -> bool {
        matches!(self.pattern, Pattern::Path | Pattern::Breaks(_))
    }

    /// The argument that it is about, and what it takes from that.
    pub fn subject(&self) -> Option<Read> {
        self.term.as_ref()?.reads().into_iter().next()
    }

    /// Of one element of the tensor that it is about.
    pub fn element_bits(&self, case: &Case) -> Option<u64> {
        let argument = case.args.get(&self.subject()?.name)?;
        Some(argument.members().first()?.as_tensor()?.dtype.bits().into())
    }

    pub fn measures(&self, measures: &[Measure]) -> bool {
        self.subject().is_some_and(|subject| measures.contains(&subject.measure))
    }
}

/// Whether a condition is on a length, a rank or a member of an array, and not on emptiness.
pub fn is_on_a_size(condition: &Condition) -> bool {
    use Measure::{Member, Numel, Rank, Shape};
    !matches!(condition.pattern, Pattern::Empty | Pattern::Null | Pattern::View)
        && Clause::of(condition).is_some_and(|it| it.measures(&[Shape, Numel, Rank, Member]))
}
