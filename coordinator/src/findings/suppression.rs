//! Suppressions: standing orders to dismiss findings.

use std::collections::BTreeSet;
use std::sync::Arc;

use globset::{Glob, GlobMatcher};
use npufuzz_contract::{Expr, Scope};
use npufuzz_corpus::{Corpus, retired_rules_broken};
use npufuzz_model::{Arg, Case, Hit, Kind, Soc};
use serde::{Deserialize, Serialize};

use super::actions::{MAX_SUPPRESSIONS, check_reason};
use super::entry::Entry;
use super::{Key, Ledger, LedgerError, Snapshot};

/// Dismisses every finding, present or future, whose cases all satisfy an expression.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Suppression {
    pub expression: String,
    /// A name, or a pattern such as `aclnnForeach*`.
    pub operators: String,
    pub kind: Option<Kind>,
    pub reason: String,
}

/// A suppression, compiled once.
pub(super) struct Matcher {
    /// `None` for a stored one that this release cannot read; it covers nothing.
    tests: Option<(GlobMatcher, Expr)>,
    kind: Option<Kind>,
    reads_rules: bool,
    reason: Arc<str>,
}

impl Ledger {
    /// Gives the number of findings that it covers.
    pub(super) fn suppress(&mut self, suppression: Suppression) -> Result<usize, LedgerError> {
        check_reason(&suppression.reason)?;
        let matcher = Matcher::new(&suppression, Some(suppression.compile()?));
        let listed = self.now.families().filter(|family| family.is_listed());
        let covered = listed.filter(|family| family.members().all(|it| matcher.covers(it))).count();
        if self.now.suppressions.contains(&suppression) {
            return Ok(covered);
        }
        if self.matchers.len() >= MAX_SUPPRESSIONS {
            return Err(LedgerError::TooManySuppressions);
        }
        let affected = self.ids_covered_by(&matcher);
        self.matchers.push(matcher);
        Arc::make_mut(&mut self.now.suppressions).push(suppression);
        self.suppressions_changed(affected);
        Ok(covered)
    }

    /// Removes the suppressions with this expression that `is_meant` picks, and gives them.
    pub(crate) fn unsuppress(
        &mut self,
        expression: &str,
        is_meant: impl Fn(&Suppression) -> bool,
    ) -> Result<Vec<Suppression>, LedgerError> {
        let (mut removed, mut affected) = (Vec::new(), Vec::new());
        let is_it = |known: &Suppression| known.expression == expression && is_meant(known);
        while let Some(position) = self.now.suppressions.iter().position(is_it) {
            let matcher = self.matchers.remove(position);
            affected.extend(self.ids_covered_by(&matcher));
            removed.push(Arc::make_mut(&mut self.now.suppressions).remove(position));
        }
        if removed.is_empty() {
            return Err(LedgerError::UnknownSuppression(expression.to_owned()));
        }
        self.suppressions_changed(affected);
        Ok(removed)
    }

    fn ids_covered_by(&self, matcher: &Matcher) -> Vec<String> {
        self.now.all().filter(|entry| matcher.covers(entry)).map(|entry| entry.id.clone()).collect()
    }

    fn suppressions_changed(&mut self, affected: Vec<String>) {
        for id in affected {
            if let Some(entry) = self.now.entry_mut(&id) {
                entry.derive(&self.matchers);
            }
        }
        self.changed.insert(Key::Suppressions);
    }
}

impl Suppression {
    /// Refuses an expression that could hold for no call of its operators, as far as contracts and
    /// findings tell of them. It may parse every contract, so the farm must not be locked.
    pub(crate) fn check(&self, ledger: &Snapshot, corpus: &Corpus) -> Result<(), LedgerError> {
        let (operators, expr) = self.compile()?;
        let entries = ledger.all().filter(|entry| operators.is_match(entry.operator()));
        let found = entries.map(|entry| entry.hit.case.clone()).filter(|it| !it.args.is_empty());
        let contracts = corpus.names().filter(|name| operators.is_match(name));
        let documented = contracts.flat_map(|name| corpus.contract(name)).map(|contract| {
            let names = contract.signature.params.iter().map(|param| param.name.clone());
            let args = names.map(|name| (name, Arg::Null)).collect();
            contract.example().cloned().unwrap_or(Case { args, ..Case::default() })
        });
        let mut known_names = BTreeSet::new();
        for case in found.chain(documented) {
            if expr.check_names(&Vec::from_iter(case.args.keys().map(String::as_str))).is_ok() {
                return is_a_condition(&expr, &case);
            }
            known_names.extend(case.args.into_keys());
        }
        match expr.check_names(&Vec::from_iter(known_names.iter().map(String::as_str))) {
            // Nothing is known yet of a user's own operator.
            _ if known_names.is_empty() => is_a_condition(&expr, &Case::default()),
            Err(unknown) => Err(LedgerError::Expression(unknown.to_string())),
            Ok(()) => Err(LedgerError::Expression("no one operator has all of its names".into())),
        }
    }

    fn compile(&self) -> Result<(GlobMatcher, Expr), LedgerError> {
        let expr = Expr::parse(&self.expression)
            .map_err(|error| LedgerError::Expression(error.to_string()))?;
        let operators = Glob::new(&self.operators)
            .map_err(|error| LedgerError::Operators(error.to_string()))?;
        Ok((operators.compile_matcher(), expr))
    }
}

fn is_a_condition(expr: &Expr, case: &Case) -> Result<(), LedgerError> {
    match expr.eval(&Scope::new(case, Soc::Ascend910B).with_broken(&[])) {
        Ok(value) if value.bool().is_err() => {
            Err(LedgerError::Expression("it is neither true nor false".into()))
        }
        _ => Ok(()),
    }
}

impl Matcher {
    pub fn lenient(suppression: &Suppression) -> Self {
        Self::new(suppression, suppression.compile().ok())
    }

    pub fn first_covering(all: &[Self], entry: &Entry) -> Option<Arc<str>> {
        all.iter().find(|matcher| matcher.covers(entry)).map(|matcher| matcher.reason.clone())
    }

    fn new(suppression: &Suppression, tests: Option<(GlobMatcher, Expr)>) -> Self {
        let Suppression { expression, kind, reason, .. } = suppression;
        let reason = format!("{reason} (suppressed by `{expression}`)").into();
        let reads_rules = tests.as_ref().is_some_and(|(_, expr)| expr.names().contains("broken"));
        Self { tests, kind: *kind, reads_rules, reason }
    }

    fn covers(&self, entry: &Entry) -> bool {
        let Some((operators, expr)) = &self.tests else { return false };
        if self.kind.is_some_and(|kind| kind != entry.kind())
            || !operators.is_match(entry.operator())
        {
            return false;
        }
        // It may name a rule by an id that a later contract has replaced.
        let (Hit { case, broken, .. }, soc) = (&entry.hit, entry.soc_or_usual());
        let retired =
            self.reads_rules.then(|| [broken.clone(), retired_rules_broken(case, soc)].concat());
        expr.holds(&Scope::new(case, soc).with_broken(retired.as_ref().unwrap_or(broken)))
    }
}
