//! Editing a call until conditions hold for it, or one of them fails.

use std::cell::Cell;

use npufuzz_contract::{Expr, Measure, Scope, Value};
use npufuzz_corpus::{Editor, Factor, FactorKind};
use npufuzz_model::{Arg, Case, Condition, Pattern};
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::parsed;
use crate::triage::control;
use crate::triage::prober::Prober;
use crate::triage::shrink::{length, whole_number};

const MAX_STEPS: usize = 6;
const TARGETS_TRIED: usize = 2;
const FACTORS_TRIED: usize = 6;
const VALUES_TRIED: usize = 3;

/// A condition, compiled.
#[derive(Clone)]
pub(super) struct Goal {
    pub test: Expr,
    pub pattern: Pattern,
    term: Option<Expr>,
}

impl Goal {
    pub fn of(condition: &Condition) -> Option<Self> {
        let has_term = !matches!(condition.pattern, Pattern::Breaks(_));
        let term = has_term.then(|| parsed(&condition.term)).flatten();
        Some(Self { test: parsed(&condition.text)?, pattern: condition.pattern.clone(), term })
    }
}

pub(super) struct Steering<'s, 'l, 'd> {
    pub prober: &'s Prober<'l, 'd>,
    pub editor: &'s Editor<'s>,
    pub dice: &'s mut Xoshiro256PlusPlus,
    /// Those made so far, by which the search for a case is bounded.
    pub edits: &'s Cell<u32>,
}

impl Steering<'_, '_, '_> {
    /// The case with all goals met, but for the one at `failing`.
    pub fn towards(
        &mut self,
        mut case: Case,
        goals: &[Goal],
        failing: Option<usize>,
    ) -> Option<Case> {
        let mut met = Vec::new();
        for _ in 0..MAX_STEPS {
            let broken = self.prober.broken(&case);
            let scope = Scope::new(&case, self.prober.soc()).with_broken(&broken);
            let wishes = goals.iter().enumerate().map(|(at, goal)| (goal, Some(at) != failing));
            let unmet = wishes.filter(|(goal, wanted)| goal.test.holds(&scope) != *wanted);
            let unmet = Vec::from_iter(unmet);
            let Some(&(goal, wanted)) = unmet.choose(self.dice) else { return Some(case) };
            // A goal that has to be met twice is mostly at odds with another.
            if met.contains(&goal.test.text()) {
                return None;
            }
            met.push(goal.test.text());
            case = self
                .by_a_number(&case, goal, wanted)
                .or_else(|| self.by_a_choice(&case, goal, wanted))?;
        }
        None
    }

    /// The case with one number changed so that `term` is near `target`, if `accepts` that.
    pub fn with_value(
        &self,
        case: &Case,
        term: &Expr,
        target: i64,
        factors: &[Factor],
        accepts: &dyn Fn(&Case) -> bool,
    ) -> Option<Case> {
        let now = self.value(term, case)?;
        for (factor, own) in factors.iter().filter_map(|it| Some((it, whole_number(it)?))) {
            // The term is taken to be a multiple of the factor, or else to move in step with it.
            let scaled = i128::from(own) * i128::from(target);
            let below = scaled.checked_div(now.into()).and_then(|it| i64::try_from(it).ok());
            let above =
                below.filter(|_| scaled % i128::from(now) != 0).map(|it| it.saturating_add(1));
            let shifted = target.checked_sub(now).and_then(|step| own.checked_add(step));
            let mut values = Vec::from_iter([below, above, shifted].into_iter().flatten());
            values.dedup();
            for value in values.into_iter().filter(|value| *value != own) {
                let Some(changed) = self.set(case, factor, &value.into()) else { continue };
                if self.value(term, &changed) == Some(now) {
                    break;
                }
                if accepts(&changed) && self.prober.is_comparable(&changed) {
                    return Some(changed);
                }
            }
        }
        None
    }

    /// One factor at a value that is drawn, if the call stays comparable.
    pub fn wander(&mut self, case: &Case) -> Option<Case> {
        let mut factors = self.editor.factors(case);
        // Constant contents would hide wrong values.
        factors.retain(|factor| factor.kind != FactorKind::Contents);
        let weight = |factor: &Factor| match factor.kind {
            FactorKind::Length { .. } | FactorKind::Dtype => 4,
            FactorKind::Rank | FactorKind::Value | FactorKind::Count => 3,
            _ => 1,
        };
        let weighted = factors.iter().flat_map(|it| std::iter::repeat_n(it, weight(it)));
        let factor = *Vec::from_iter(weighted).choose(self.dice)?;
        let values = match length(factor) {
            Some(_) => vec![self.any_length().into()],
            None => self.some_values(case, factor),
        };
        let mut changed = values.iter().filter_map(|value| self.set(case, factor, value));
        changed.find(|changed| self.is_runnable(changed))
    }

    pub fn value(&self, term: &Expr, case: &Case) -> Option<i64> {
        match term.eval(&Scope::new(case, self.prober.soc())) {
            Ok(Value::Int(value)) => Some(value),
            _ => None,
        }
    }

    pub fn set(&self, case: &Case, factor: &Factor, value: &Arg) -> Option<Case> {
        self.edits.set(self.edits.get() + 1);
        self.editor.set(case, factor, value)
    }

    /// The factors that a term may follow from, those of the arguments that it names first.
    pub fn factors_of(&mut self, case: &Case, term: &Expr) -> Vec<Factor> {
        let (mut factors, names) = (self.editor.factors(case), term.names());
        factors.shuffle(self.dice);
        let is_named = |factor: &Factor| match factor.kind {
            FactorKind::Deterministic => names.contains(factor.term.as_str()),
            _ => {
                case.args.get_index(factor.param).is_some_and(|(it, _)| names.contains(it.as_str()))
            }
        };
        factors.sort_by_key(|factor| !is_named(factor));
        factors
    }

    fn by_a_number(&mut self, case: &Case, goal: &Goal, wanted: bool) -> Option<Case> {
        let term = goal.term.as_ref().filter(|term| self.value(term, case).is_some())?;
        let mut factors = self.factors_of(case, term);
        let is_a_rank = term.reads().iter().all(|it| it.measure == Measure::Rank);
        factors
            .retain(|it| whole_number(it).is_some() && (it.kind == FactorKind::Rank) == is_a_rank);
        factors.truncate(FACTORS_TRIED);
        (0..TARGETS_TRIED).find_map(|_| {
            let target = self.target(goal, term, wanted)?;
            let is_met = |changed: &Case| self.holds(goal, changed) == wanted;
            let met = self.with_value(case, term, target, &factors, &is_met)?;
            Some(self.lightened(met, goal, wanted))
        })
    }

    /// A value that the term had where the goal was as wanted, or one that follows from that.
    fn target(&mut self, goal: &Goal, term: &Expr, wanted: bool) -> Option<i64> {
        let trials = self.prober.trials();
        let like = (0..16).filter_map(|_| trials.choose(self.dice));
        let like = Vec::from_iter(like).into_iter().find(|it| self.holds(goal, &it.case) == wanted);
        let known = self.value(term, like.map_or(self.prober.case(), |trial| &trial.case))?;
        Some(match (&goal.pattern, self.dice.random_range(0..4)) {
            (_, 0) if like.is_some() => known,
            (&Pattern::Periodic(period), 1 | 2) => {
                let turns = (period as i64).saturating_mul(self.dice.random_range(0..4));
                let aside = self.dice.random_range(-1..=1) * (self.any_length() % 32);
                known.saturating_add(turns).saturating_add(aside)
            }
            (_, 1) => known.saturating_add(self.dice.random_range(-9..=9)),
            _ => (known.max(1) as f64 * self.dice.random_range(-3.0..2.5f64).exp2()) as i64,
        })
    }

    /// Cuts other lengths until the call is small enough to make.
    fn lightened(&mut self, mut case: Case, goal: &Goal, wanted: bool) -> Case {
        for _ in 0..MAX_STEPS {
            if self.prober.is_light(&case) {
                break;
            }
            let mut axes = self.editor.factors(&case);
            axes.retain(|factor| length(factor) > Some(3));
            axes.sort_by_key(|factor| std::cmp::Reverse(length(factor)));
            let short = Arg::from(self.dice.random_range(1..=3i64));
            let mut shorter = axes.iter().filter_map(|axis| self.set(&case, axis, &short));
            let is_met = |it: &Case| self.holds(goal, it) == wanted;
            let shorter = shorter.find(|it| is_met(it) && self.prober.is_comparable(it));
            let Some(shorter) = shorter else { break };
            case = shorter;
        }
        case
    }

    fn by_a_choice(&mut self, case: &Case, goal: &Goal, wanted: bool) -> Option<Case> {
        let own = self.editor.factors(self.prober.case());
        let mut factors = self.factors_of(case, &goal.test);
        let value_in_hit = |factor: &Factor| {
            let same = own.iter().find(|it| it.term == factor.term && it.kind == factor.kind);
            same.map(|it| it.value.clone()).filter(|value| *value != factor.value)
        };
        let reads = |measure| goal.test.reads().iter().any(|it| it.measure == measure);
        let bears_on_it = |factor: &Factor| match goal.pattern {
            Pattern::View => factor.kind == FactorKind::Layout,
            Pattern::Null => factor.kind == FactorKind::Presence,
            Pattern::Contents => factor.kind == FactorKind::Contents,
            _ if reads(Measure::Dtype) && !goal.test.counts_bytes() => {
                factor.kind == FactorKind::Dtype
            }
            _ => {
                !matches!(factor.kind, FactorKind::Contents | FactorKind::Presence)
                    || reads(Measure::Whole)
            }
        };
        factors.retain(bears_on_it);
        for factor in factors.iter().take(FACTORS_TRIED) {
            let mut values = self.some_values(case, factor);
            values.extend(value_in_hit(factor).filter(|_| wanted));
            let mut changed = values.iter().filter_map(|value| self.set(case, factor, value));
            let met = changed.find(|it| self.holds(goal, it) == wanted && self.is_runnable(it));
            if met.is_some() {
                return met;
            }
        }
        None
    }

    /// The first values are those that the contract allows, so they are drawn more often.
    fn some_values(&mut self, case: &Case, factor: &Factor) -> Vec<Arg> {
        let values = control::values(self.editor, case, factor).into_iter().enumerate();
        let drawn = values.map(|(place, value)| (self.dice.random_range(0..place + 8), value));
        let mut drawn = Vec::from_iter(drawn);
        drawn.sort_by_key(|(lot, _)| *lot);
        drawn.into_iter().take(VALUES_TRIED).map(|(_, value)| value).collect()
    }

    fn any_length(&mut self) -> i64 {
        let bits = *[3.0, 3.0, 6.0, 6.0, 9.0, 14.0].choose(self.dice).unwrap_or(&3.0);
        f64::exp2(self.dice.random_range(0.0..bits)) as i64
    }

    pub fn holds(&self, goal: &Goal, case: &Case) -> bool {
        let is_on_rules = goal.test.names().contains("broken");
        let broken = if is_on_rules { self.prober.broken(case) } else { Vec::new() };
        goal.test.holds(&Scope::new(case, self.prober.soc()).with_broken(&broken))
    }

    fn is_runnable(&self, case: &Case) -> bool {
        self.prober.is_light(case) && self.prober.is_comparable(case)
    }
}
