//! The conjunction that best fits the trials so far.

use npufuzz_contract::{Expr, Scope};
use npufuzz_model::{Case, Condition, Hit, Pattern, Soc};

use super::prober::Prober;

/// What is known of one factor: it satisfies one of these, most likely the chosen one.
struct Clause {
    wordings: Vec<(Condition, Expr)>,
    chosen: usize,
}

pub(super) struct Hypothesis<'a> {
    clauses: Vec<Clause>,
    /// Hits that probably have the same cause; they only break ties.
    related: &'a [Hit],
    soc: Soc,
}

/// How badly a wording fits. A trial that behaves may do so for a reason not yet known, so one
/// that shows the hit outside the wording weighs more than any number of those.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Misfit {
    missed: usize,
    overreached: usize,
    missed_related: usize,
}

impl<'a> Hypothesis<'a> {
    pub fn new(related: &'a [Hit], soc: Soc) -> Self {
        Self { clauses: Vec::new(), related, soc }
    }

    /// Whether any of the wordings holds for the prober's own case, and a clause was added.
    pub fn add(&mut self, prober: &Prober<'_, '_>, wordings: Vec<Condition>) -> bool {
        let scope = Scope::new(prober.case(), self.soc).with_broken(&prober.hit().broken);
        let parse = |condition: Condition| {
            let expr = Expr::parse(&condition.text).ok().filter(|expr| expr.holds(&scope))?;
            Some((condition, expr))
        };
        let wordings: Vec<_> = wordings.into_iter().filter_map(parse).collect();
        if wordings.is_empty() {
            return false;
        }
        let added = self.clauses.len();
        self.clauses.push(Clause { wordings, chosen: 0 });
        self.choose(prober, added);
        if self.is_refuted(prober, added) {
            self.clauses.pop();
        }
        self.clauses.len() > added
    }

    /// Adds a clause that stays where it and another explain the same trials.
    pub fn add_preferred(&mut self, prober: &Prober<'_, '_>, wordings: Vec<Condition>) {
        if self.add(prober, wordings) {
            self.clauses.rotate_right(1);
        }
    }

    pub fn holds(&self, case: &Case, broken: &[String]) -> bool {
        self.holds_without(None, &Scope::new(case, self.soc).with_broken(broken))
    }

    /// Whether it holds with any wording of its lower bounds on lengths.
    pub fn may_hold(&self, case: &Case, broken: &[String]) -> bool {
        let scope = Scope::new(case, self.soc).with_broken(broken);
        self.clauses.iter().all(|clause| match clause.condition().pattern {
            Pattern::LengthFrom(_) => clause.wordings.iter().any(|(_, expr)| expr.holds(&scope)),
            _ => clause.wordings[clause.chosen].1.holds(&scope),
        })
    }

    /// Whether the wordings of the last clause disagree on `case`. If it then shows the hit, that
    /// refutes one of them, so few such cases cost a fault.
    pub fn is_undecided_on(&self, case: &Case, broken: &[String]) -> bool {
        let Some(last) = self.clauses.len().checked_sub(1) else { return false };
        let scope = Scope::new(case, self.soc).with_broken(broken);
        let wordings = &self.clauses[last].wordings;
        let holding = wordings.iter().filter(|(_, expr)| expr.holds(&scope)).count();
        (1..wordings.len()).contains(&holding) && self.holds_without(Some(last), &scope)
    }

    /// Drops the wordings of the last clause that miss more hits than another does.
    pub fn refute(&mut self, prober: &Prober<'_, '_>) {
        let Some(last) = self.clauses.len().checked_sub(1) else { return };
        let missed: Vec<_> =
            self.misfits(prober, last).iter().map(|misfit| misfit.missed).collect();
        let (fewest, mut missed) = (missed.iter().min(), missed.iter());
        self.clauses[last].wordings.retain(|_| missed.next() == fewest);
        self.clauses[last].chosen = 0;
    }

    pub fn choose_all(&mut self, prober: &Prober<'_, '_>) {
        (0..self.clauses.len()).for_each(|clause| self.choose(prober, clause));
    }

    /// The conditions that some trial needs, the oddities first.
    pub fn into_conditions(mut self, prober: &Prober<'_, '_>) -> Vec<Condition> {
        // A clause's best wording depends on those of the later ones.
        self.choose_all(prober);
        self.choose_all(prober);
        for at in (0..self.clauses.len()).rev() {
            if self.is_refuted(prober, at) {
                self.clauses.remove(at);
            }
        }
        for at in (0..self.clauses.len()).rev() {
            let pattern = &self.clauses[at].condition().pattern;
            let is_subject =
                matches!(pattern, Pattern::Breaks(rule) if prober.rule() == Some(rule));
            if !is_subject && !self.is_needed(prober, at) {
                self.clauses.remove(at);
            }
        }
        let mut conditions: Vec<_> = self.clauses.iter().map(|c| c.condition().clone()).collect();
        conditions.sort_by_key(|condition| condition.pattern == Pattern::Path);
        conditions
    }

    fn is_needed(&self, prober: &Prober<'_, '_>, at: usize) -> bool {
        prober.trials().iter().any(|trial| {
            let scope = Scope::new(&trial.case, self.soc).with_broken(&trial.broken);
            prober.meaning(trial.answer) == Some(false)
                && self.holds_without(Some(at), &scope)
                && !self.holds_without(None, &scope)
        })
    }

    /// A change of rank or dtype drags others along, one of which may have been what mattered.
    fn is_refuted(&self, prober: &Prober<'_, '_>, at: usize) -> bool {
        let clause = &self.clauses[at];
        matches!(clause.condition().pattern, Pattern::Path | Pattern::LengthWithin)
            && self.misfits(prober, at)[clause.chosen].missed > 0
    }

    fn choose(&mut self, prober: &Prober<'_, '_>, clause: usize) {
        let misfits = self.misfits(prober, clause);
        self.clauses[clause].chosen = (0..misfits.len()).min_by_key(|at| misfits[*at]).unwrap_or(0);
    }

    fn misfits(&self, prober: &Prober<'_, '_>, clause: usize) -> Vec<Misfit> {
        let (mut showing, mut absent) = (Vec::new(), Vec::new());
        for trial in prober.trials() {
            let scope = Scope::new(&trial.case, self.soc).with_broken(&trial.broken);
            match prober.meaning(trial.answer) {
                Some(true) => showing.push(scope),
                Some(false) if self.holds_without(Some(clause), &scope) => absent.push(scope),
                _ => {}
            }
        }
        let scope = |hit: &'a Hit| Scope::new(&hit.case, self.soc).with_broken(&hit.broken);
        let misfit = |(_, expr): &(Condition, Expr)| Misfit {
            missed: showing.iter().filter(|scope| !expr.holds(scope)).count(),
            overreached: absent.iter().filter(|scope| expr.holds(scope)).count(),
            missed_related: self.related.iter().filter(|hit| !expr.holds(&scope(hit))).count(),
        };
        self.clauses[clause].wordings.iter().map(misfit).collect()
    }

    fn holds_without(&self, left_out: Option<usize>, scope: &Scope<'_>) -> bool {
        let mut clauses = self.clauses.iter().enumerate().filter(|(at, _)| Some(*at) != left_out);
        clauses.all(|(_, clause)| clause.wordings[clause.chosen].1.holds(scope))
    }
}

impl Clause {
    fn condition(&self) -> &Condition {
        &self.wordings[self.chosen].0
    }
}
