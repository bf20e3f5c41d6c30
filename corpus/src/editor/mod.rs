//! Changing one factor of a case at a time, for shrinking it and mapping where a bug fires.

mod alternatives;
mod cut;
mod factor;
mod smaller;

use npufuzz_contract::{Contract, Judgement};
use npufuzz_model::{Arg, Case, Soc};

pub use factor::Factor;
pub use smaller::{complexity, refilled};

use crate::fit::{Fit, Params, Pins, formats_for, with_rank};
use crate::place::{FactorKind, Place};
use crate::ties::{DISTINCTIVE, Reach, Ties};

/// Takes conformed cases of its contract, and gives such cases.
#[derive(Clone, Copy)]
pub struct Editor<'a> {
    pub(crate) contract: &'a Contract,
    pub(crate) soc: Soc,
}

impl<'a> Editor<'a> {
    pub fn new(contract: &'a Contract, soc: Soc) -> Self {
        Self { contract, soc }
    }

    /// The case with a factor at another value, and all that derives from it recomputed. What the
    /// case gets wrong elsewhere stays wrong. `None` if no caller could pass that value.
    pub fn set(&self, case: &Case, factor: &Factor, value: &Arg) -> Option<Case> {
        self.set_place(case, factor.place(), value, &self.contract.judge(case, self.soc))
    }

    /// The nearest case that breaks no rule.
    pub fn repair(&self, case: &Case) -> Option<Case> {
        let (mut repaired, pins) = (case.clone(), Pins::default());
        self.fit(&pins).spread(&mut repaired, Params::MAX);
        let mut broken = self.contract.judge(&repaired, self.soc).broken.len();
        // Free rules have no recipe, so single changes are tried for as long as they help.
        while broken > 0 {
            let neighbours = self.factors(&repaired).into_iter().flat_map(|factor| {
                let values = self.alternatives(&repaired, &factor);
                values.into_iter().take(8).map(move |value| (factor.place(), value))
            });
            let mut tried = neighbours.filter_map(|(place, value)| {
                let changed =
                    self.changed(&repaired, &self.ties(&repaired, place), &value, &pins)?;
                Some((self.contract.judge(&changed, self.soc).broken.len(), changed))
            });
            let better = tried.find(|(count, _)| *count < broken)?;
            drop(tried);
            (broken, repaired) = better;
        }
        Some(repaired)
    }

    pub(crate) fn fit<'f>(&self, pins: &'f Pins) -> Fit<'f>
    where
        'a: 'f,
    {
        Fit::new(self.contract, self.soc, pins)
    }

    /// Writes a value to tied places and fits the rest to it.
    pub(crate) fn changed(
        &self,
        case: &Case,
        ties: &Ties,
        value: &Arg,
        pins: &Pins,
    ) -> Option<Case> {
        let mut changed = case.clone();
        self.change(&mut changed, case, (ties, value), pins).map(|()| changed)
    }

    /// The same in place, for a case that equals `before`. If it fails, the case is spoilt.
    pub(crate) fn change(
        &self,
        case: &mut Case,
        before: &Case,
        (ties, value): (&Ties, &Arg),
        pins: &Pins,
    ) -> Option<()> {
        let moved_axis = moved_axis(before, ties.source, value).unwrap_or(0);
        let fit = Fit { before: Some(before), moved_axis, ..self.fit(pins) };
        let params = ties.write(case, value, &fit)?;
        fit.spread(case, params);
        Some(())
    }

    /// The likeliest guess; a complete contract needs none.
    fn ties(&self, case: &Case, place: Place) -> Ties {
        let reach = match place.int(case) {
            _ if self.contract.spec.complete || self.contract.modal().is_some() => Reach::Alone,
            Some(DISTINCTIVE..) => Reach::Scaled,
            _ => Reach::Aligned,
        };
        Ties::new(self.contract, case, place, reach)
    }

    fn set_place(&self, case: &Case, place: Place, value: &Arg, old: &Judgement) -> Option<Case> {
        let pins = pins_for(place, old);
        let first = self.changed(case, &self.ties(case, place), value, &pins)?;
        let breaks_no_more = |changed: &Case| self.breaks_no_more(changed, old);
        if breaks_no_more(&first) {
            return Some(first);
        }
        // A free rule may tie what no facet does.
        let tied = [Reach::Aligned, Reach::Values, Reach::Equal].into_iter().filter_map(|reach| {
            self.changed(case, &Ties::new(self.contract, case, place, reach), value, &pins)
        });
        let mended = tied.chain(self.reformatted(&first, place, &pins)).find(breaks_no_more);
        Some(mended.unwrap_or(first))
    }

    fn breaks_no_more(&self, case: &Case, old: &Judgement) -> bool {
        let broken = self.contract.judge(case, self.soc).broken;
        broken.iter().all(|rule| old.broken.iter().any(|known| known.id == rule.id))
    }

    /// After a change of rank, the case with each format that suits the new one.
    fn reformatted(&self, case: &Case, place: Place, pins: &Pins) -> Vec<Case> {
        let Some(tensor) = place.tensor(case).filter(|_| place.kind == FactorKind::Rank) else {
            return Vec::new();
        };
        let spec = self.contract.facets(place.param, &self.contract.scope(case, self.soc));
        let ties = Ties::alone(Place { kind: FactorKind::Format, ..place });
        let formats = formats_for(&spec, tensor.rank()).map(|format| Arg::Text(format.to_string()));
        formats.filter_map(|format| self.changed(case, &ties, &format, pins)).collect()
    }
}

fn pins_for(place: Place, old: &Judgement) -> Pins {
    let mut pins = Pins::broken_in(old);
    pins.add(place.param, place.member, place.facets());
    pins
}

/// The first axis that a lower rank drops.
fn moved_axis(case: &Case, place: Place, value: &Arg) -> Option<usize> {
    let shape = &place.tensor(case).filter(|_| place.kind == FactorKind::Rank)?.shape;
    let rank =
        usize::try_from(value.as_number()?.as_i128()).ok().filter(|&rank| rank < shape.len())?;
    let first_one = shape.iter().position(|&length| length == 1)?;
    (with_rank(shape, rank).starts_with(&shape[..first_one])).then_some(first_one)
}
