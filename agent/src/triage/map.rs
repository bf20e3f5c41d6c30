//! Stating when a hit shows, by varying one factor of its case at a time.

mod frames;

use std::sync::Arc;

use npufuzz_contract::Contract;
use npufuzz_corpus::{Editor, Factor, FactorKind};
use npufuzz_model::{Arg, Case, Condition, Hit, Kind, Number, Slot, Sweep, TriageResult, Trigger};

use super::hypothesis::Hypothesis;
use super::law::{Law, Search};
use super::prober::Prober;
use super::shrink::{length, whole_number};
use super::{
    Stop, broadcast, conditions, control, early_return, full_part, relations, terms, within_budget,
};
use crate::lab::DeviceError;

/// A factor does not matter if so many other values show the hit before any behaves.
const PATIENCE: usize = 24;
const PATIENCE_WITH_FAULTS: usize = 5;
/// A number may be a count of iterations, so it is not raised far past this.
const MODEST_NUMBER: i64 = 256;
/// Members of a long list are alike, but for those that shrinking left odd.
const MEMBERS_VARIED: usize = 3;
const MAX_CULPRITS: usize = 8;

struct Mapper<'m, 'l, 'd> {
    prober: &'m mut Prober<'l, 'd>,
    editor: &'m Editor<'m>,
    contract: Arc<Contract>,
    related: &'m [Hit],
    hypothesis: Hypothesis<'m>,
    /// For each factor that matters, its nearest value without the hit.
    antidotes: Vec<(Factor, Arg)>,
    sweep: Option<Sweep>,
}

/// Fills in the trigger, the sweep and a control. The prober's case may get smaller.
pub(super) fn map(
    prober: &mut Prober<'_, '_>,
    editor: &Editor<'_>,
    related: &[Hit],
    result: &mut TriageResult,
) -> Result<(), DeviceError> {
    if prober.hit().signature.kind == Kind::StaleCache {
        // It takes two calls, and an expression speaks of one.
        result.trigger = Some(Trigger::default());
        return Ok(());
    }
    let (contract, hypothesis) =
        (prober.lab().contract().clone(), Hypothesis::new(related, prober.soc()));
    let mut mapper = Mapper {
        prober,
        editor,
        contract,
        related,
        hypothesis,
        antidotes: Vec::new(),
        sweep: None,
    };
    let partial = within_budget(mapper.vary_all())?.is_none();
    mapper.prober.extend_budget();
    result.control = within_budget(mapper.control())?.flatten();
    if mapper.prober.rule().is_none() {
        for rule in mapper.prober.hit().broken.clone() {
            mapper.hypothesis.add(mapper.prober, vec![conditions::breaks(&rule)]);
        }
    }
    let conditions = mapper.hypothesis.into_conditions(mapper.prober);
    // Cut short before anything was known, it would claim every call.
    result.trigger =
        (!partial || !conditions.is_empty()).then_some(Trigger { conditions, partial });
    if let Some(trigger) = &mut result.trigger
        && let Some(control) =
            within_budget(early_return::widen(mapper.prober, editor, trigger))?.flatten()
    {
        result.control = Some(control);
    }
    result.sweep = mapper.sweep;
    Ok(())
}

impl Mapper<'_, '_, '_> {
    fn vary_all(&mut self) -> Result<(), Stop> {
        if let Some(rule) = self.prober.rule() {
            self.hypothesis.add(self.prober, vec![conditions::breaks(rule)]);
        } else if let Some(repaired) = self.editor.repair(self.prober.case()) {
            self.prober.ask(&repaired)?;
        }
        let wordings = broadcast::find(self.prober, self.editor, &self.contract)?;
        self.hypothesis.add(self.prober, wordings);
        for factor in control::oddest_first(self.editor, self.prober.case()) {
            self.prober.check_budget()?;
            // The case shrinks on the way, and with it the values of other factors.
            let mut current = self.editor.factors(self.prober.case()).into_iter();
            let current = current.find(|now| now.term == factor.term && now.kind == factor.kind);
            if let Some(factor) = current.filter(|factor| self.is_worth_varying(factor)) {
                self.vary(&factor)?;
            }
        }
        // Trials at other ranks named other axes too, and may have behaved for that reason.
        for wordings in terms::axis_conditions(&self.contract, self.prober.case()) {
            self.hypothesis.add_preferred(self.prober, wordings);
        }
        for condition in full_part::conditions(self.prober, self.editor) {
            self.hypothesis.add_preferred(self.prober, vec![condition]);
        }
        Ok(())
    }

    fn is_worth_varying(&self, factor: &Factor) -> bool {
        let is_odd = match (&factor.kind, &factor.value) {
            (FactorKind::Presence, Arg::Bool(false)) | (FactorKind::Length { .. }, Arg::Int(0)) => {
                true
            }
            (FactorKind::Layout, Arg::Text(layout)) => layout != "contiguous",
            _ => false,
        };
        let is_array = factor.kind == FactorKind::Value;
        is_odd || is_array || factor.member.is_none_or(|member| member < MEMBERS_VARIED)
    }

    fn vary(&mut self, factor: &Factor) -> Result<(), Stop> {
        let param = self.contract.signature.params.get(factor.param);
        let spec = param.and_then(|param| self.contract.spec.args.get(&param.name));
        let is_mode = spec.is_some_and(|spec| terms::has_modes(spec) || spec.axis_of.is_some())
            || terms::axis_params(&self.contract, self.prober.case()).contains(&factor.param);
        match (&factor.kind, whole_number(factor)) {
            (&FactorKind::Length { axis }, Some(start)) => self.vary_length(factor, axis, start),
            (FactorKind::Count, Some(start)) => self.vary_number(factor, start, start.min(1)),
            (FactorKind::Value, Some(start)) if !is_mode => {
                self.vary_number(factor, start, i64::MIN)
            }
            (FactorKind::Contents, _) => self.vary_contents(factor),
            _ => self.vary_choice(factor),
        }
    }

    fn vary_length(&mut self, factor: &Factor, axis: usize, start: i64) -> Result<(), Stop> {
        let slot = Slot { param: factor.param, member: factor.member };
        let tensors = self.related.iter().filter_map(|hit| hit.case.tensor(slot));
        let hints: Vec<_> = tensors.flat_map(|tensor| tensor.shape.iter().copied().max()).collect();
        let Some((mut law, absent)) = self.search(factor, start, start.min(1), &hints)? else {
            return Ok(());
        };
        if law.to == Some(0) {
            law.from = Some(0);
        }
        let least = law.least().filter(|least| *least < start);
        let mut showing = start;
        if let Some(least) = least
            && let Some(case) = self.editor.set(self.prober.case(), factor, &least.into())
            && self.prober.adopt(&case)?
        {
            showing = least;
        }
        let absent = absent.into_iter().min_by_key(|value| value.abs_diff(showing));
        let (case, soc) = (self.prober.case(), self.prober.soc());
        let mut wordings = terms::length_conditions(&self.contract, case, soc, (slot, axis), &law);
        // A wrong value may only be hard to see at the length where the law seems to end.
        if law.from > Some(0) && law.to.is_some() {
            let open = Law { to: None, ..law.clone() };
            wordings.extend(terms::length_conditions(
                &self.contract,
                case,
                soc,
                (slot, axis),
                &open,
            ));
        }
        if law.cycle.is_none() && showing > 0 {
            let factor = Factor { value: showing.into(), ..factor.clone() };
            wordings.splice(0..0, self.relations(&factor, &law)?);
        }
        if self.hypothesis.add(self.prober, wordings) {
            self.antidotes.extend(absent.map(|absent| (factor.clone(), absent.into())));
            self.find_term(slot, [showing].into_iter().chain(absent))?;
        }
        Ok(())
    }

    fn vary_number(&mut self, factor: &Factor, start: i64, floor: i64) -> Result<(), Stop> {
        let Some((mut law, absent)) = self.search(factor, start, floor, &[])? else {
            return Ok(());
        };
        // Below it nothing could be tried, as when a count must not be negative.
        if law.to == Some(start) && law.from.is_none() {
            let lower = start.saturating_sub(1).into();
            let lower = self.editor.set(self.prober.case(), factor, &lower);
            if !lower.is_some_and(|case| self.prober.is_comparable(&case)) {
                law.from = Some(start);
            }
        }
        let mut wordings = conditions::of_number(self.prober.case(), factor, &law);
        wordings.extend(self.relations(factor, &law)?);
        let absent = absent.into_iter().min_by_key(|value| value.abs_diff(start));
        self.conclude(factor, wordings, absent.map(Arg::from));
        Ok(())
    }

    /// Ordinary contents are not varied: with others, a wrong result may just not be visible.
    fn vary_contents(&mut self, factor: &Factor) -> Result<(), Stop> {
        let ordinary = Arg::List(Vec::new());
        if factor.value == ordinary || self.ask(factor, &ordinary)? != Some(false) {
            return Ok(());
        }
        let slot = Slot { param: factor.param, member: factor.member };
        let Some(tensor) = self.prober.case().tensor(slot).cloned() else { return Ok(()) };
        let mut culprit = None;
        // A mask's outline ends with what it hides, which is the likeliest culprit.
        let numbers = match tensor.recipe() {
            Some(_) => tensor.outline().into_iter().rev().collect(),
            None => tensor.pattern(),
        };
        for number in numbers.into_iter().take(MAX_CULPRITS) {
            if self.ask(factor, &number.into())? == Some(true) {
                culprit = Some(tensor.dtype.round(number));
                break;
            }
        }
        let start = match culprit {
            Some(Number::Int(start)) => start.try_into().ok(),
            _ => None,
        };
        let law =
            start.map(|start| self.search(factor, start, i64::MIN, &[])).transpose()?.flatten();
        if law.is_none() && culprit.is_some() {
            for value in [f64::NAN, f64::INFINITY, 0.0, -1.0, 1.0] {
                self.ask(factor, &Arg::Float(value))?;
            }
        }
        let wordings = match law {
            Some((law, _)) => conditions::of_integers(self.prober.case(), factor, &law),
            None => conditions::of_contents(self.prober.case(), factor, culprit),
        };
        self.conclude(factor, wordings, Some(ordinary));
        Ok(())
    }

    fn vary_choice(&mut self, factor: &Factor) -> Result<(), Stop> {
        let patience = if self.prober.is_dear() { PATIENCE_WITH_FAULTS } else { PATIENCE };
        let (mut showing, mut absent) = (vec![factor.value.clone()], Vec::new());
        for value in control::values(self.editor, self.prober.case(), factor) {
            match self.ask(factor, &value)? {
                Some(true) => showing.push(value),
                Some(false) => absent.push(value),
                None => {}
            }
            if absent.is_empty() && showing.len() > patience {
                break;
            }
        }
        if !absent.is_empty() {
            let mut wordings = conditions::of_choice(self.prober.case(), factor, &showing, &absent);
            if matches!(factor.kind, FactorKind::Dtype | FactorKind::Rank) {
                wordings.extend(relations::find(self.prober, self.editor, factor, &absent)?);
            }
            self.conclude(factor, wordings, absent.into_iter().next());
        }
        Ok(())
    }

    fn relations(&mut self, factor: &Factor, law: &Law) -> Result<Vec<Condition>, Stop> {
        let ends =
            [law.from.map(|from| from.saturating_sub(1)), law.to.map(|to| to.saturating_add(1))];
        let absent: Vec<_> = ends.into_iter().flatten().map(Arg::from).collect();
        relations::find(self.prober, self.editor, factor, &absent)
    }

    fn conclude(&mut self, factor: &Factor, wordings: Vec<Condition>, absent: Option<Arg>) {
        if self.hypothesis.add(self.prober, wordings) {
            self.antidotes.extend(absent.map(|absent| (factor.clone(), absent)));
        }
    }

    /// The factor's law, and the values at which the hit was absent, if it has any.
    fn search(
        &mut self,
        factor: &Factor,
        start: i64,
        floor: i64,
        hints: &[i64],
    ) -> Result<Option<(Law, Vec<i64>)>, Stop> {
        let ceiling =
            length(factor).map_or(start.saturating_mul(8).max(MODEST_NUMBER), |_| i64::MAX);
        let unit = self.unit(factor, start);
        let mut ask = |units: i64| match units.checked_mul(unit).filter(|value| *value <= ceiling) {
            Some(value) => self.ask(factor, &value.into()),
            None => Ok(None),
        };
        let mut search = Search::new(floor, &mut ask);
        let hints = Vec::from_iter(hints.iter().map(|hint| hint / unit));
        let law = search.law(start / unit, &hints)?.in_steps_of(unit);
        let points = search.points.into_iter();
        let points = points.filter_map(|(units, shows)| Some((units.checked_mul(unit)?, shows?)));
        let points: Vec<_> = points.collect();
        if law.holds_everywhere() {
            return Ok(None);
        }
        let absent = points.iter().filter(|point| !point.1).map(|point| point.0).collect();
        self.sweep.get_or_insert(Sweep { term: factor.term.clone(), points });
        Ok(Some((law, absent)))
    }

    /// The step of a length that the contract allows only in multiples, as it does for a tile's.
    fn unit(&self, factor: &Factor, start: i64) -> i64 {
        let allows = |value: i64| {
            let case = self.editor.set(self.prober.case(), factor, &value.into());
            case.is_some_and(|case| self.prober.is_comparable(&case))
        };
        let mut units = (0..=9).map(|shift| 1 << shift).take_while(|unit| start % unit == 0);
        let is_a_step = |unit: &i64| allows(start.saturating_add(*unit)) || allows(start - unit);
        let is_a_length = length(factor).is_some() && start > 1;
        is_a_length.then(|| units.find(is_a_step)).flatten().unwrap_or(1)
    }

    /// `None` also where the conditions so far already say that the hit is absent.
    fn ask(&mut self, factor: &Factor, value: &Arg) -> Result<Option<bool>, Stop> {
        let Some(case) = self.editor.set(self.prober.case(), factor, value) else {
            return Ok(None);
        };
        let broken = self.prober.broken(&case);
        // A length that happens to mend a broken shape is no bound on lengths.
        let mends = length(factor).is_some_and(|length| length > 0)
            && broken.len() < self.prober.hit().broken.len();
        // Another length may be what tells the wordings of an earlier bound apart.
        let is_open = match length(factor) {
            Some(_) => self.hypothesis.may_hold(&case, &broken),
            None => self.hypothesis.holds(&case, &broken),
        };
        if mends || !is_open {
            return Ok(None);
        }
        self.prober.ask(&case)
    }

    fn control(&mut self) -> Result<Option<Case>, Stop> {
        for (factor, value) in &self.antidotes {
            let Some(case) = self.editor.set(self.prober.case(), factor, value) else { continue };
            let answer = self.prober.run(&case)?;
            if control::is_telling(self.prober, &case, answer) {
                return Ok(Some(case));
            }
        }
        Ok(None)
    }
}
