//! Calls of a contract with modes or named sizes: the plan is drawn first, and the call from it.

use npufuzz_contract::{Limits, Modal, ModeSet};
use npufuzz_model::{Case, Dtype, Strategy};

use super::Generator;
use super::draft::Draft;
use super::grid::sized;
use crate::dice::Dice;
use crate::draw::{Draw, blank, small_length};
use crate::fit::{Fit, Pins, Sizes};
use crate::plan::{self, Keep, Plan, cheapest, nearest, range};

/// What a small call may take beyond the least that its modes need.
const SMALL_BYTES: u64 = 96 << 10;
/// A limit up to this is a size worth trying.
const MAX_TRIED_LIMIT: i64 = 1 << 17;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scale {
    Small,
    /// Sizes as models have them, as far as the memory limit holds them together.
    Model,
}

impl Generator {
    pub(super) fn has_sizes(&self) -> bool {
        self.contract.modal().is_some_and(|modal| modal.size_names().len() > 0)
    }

    pub(super) fn planned(
        &self,
        modal: &Modal,
        dice: &mut Dice,
        dtype: Option<Dtype>,
        scale: Scale,
    ) -> Case {
        let (contract, soc) = (&*self.contract, self.soc);
        let modes = self.combinations.draw(modal, dice);
        let mut plan = Plan { modes, sizes: vec![Some(1); modal.size_names().len()] };
        plan.settle(contract, &blank(contract), soc, |_| Keep::Usual);
        let seed = dice.between(0, i64::MAX) as u64;
        let draw = |plan: &Plan| {
            let mut dice = Dice::plain();
            let mut draw = Draw::new(contract, soc, &mut dice);
            (draw.dtype, draw.plan) = (dtype, Some(plan));
            draw.case_from(Some(seed))
        };
        // Sizes may depend on dtypes and flags, which one seed draws alike at any size.
        let least = draw(&plan);
        if plan.sizes.is_empty() {
            return least;
        }
        let most = self.settings.max_bytes.min(1 << 60);
        let is_small = scale == Scale::Small && self.settings.strategy != Strategy::Uniform;
        let room = match is_small {
            true => SMALL_BYTES,
            false => dice.log_between((most / 64).max(1) as i64, most as i64) as u64,
        };
        let floor = plan.bytes(contract, &least, soc).unwrap_or(0);
        for size in 0..plan.sizes.len() {
            let limits = modal.limits(size, &plan::scope(contract, &least, soc, Some(&plan)));
            plan.sizes[size] =
                limits.map(|limits| nearest(&limits, wanted(&limits, is_small, dice), Keep::Usual));
        }
        draw(&self.within(plan, &least, floor.saturating_add(room).min(most), dice))
    }

    /// Lowers sizes until the call fits: by steps, and one of them only when the others are least.
    fn within(&self, mut plan: Plan, case: &Case, bytes: u64, dice: &mut Dice) -> Plan {
        let mut order =
            Vec::from_iter((0..plan.sizes.len()).filter(|&size| plan.sizes[size] > Some(1)));
        dice.shuffle(&mut order);
        let (favoured, others) = order.split_at(order.len().min(1));
        let steps = |sizes: &[usize], caps: &[i64]| {
            Vec::from_iter(caps.iter().flat_map(|&cap| sizes.iter().map(move |&size| (size, cap))))
        };
        let steps =
            [steps(others, &[1024, 128, 16, 3, 1]), steps(favoured, &[4096, 512, 64, 8, 1])];
        let fits = |plan: &Plan| {
            plan.bytes(&self.contract, case, self.soc).is_some_and(|own| own <= bytes)
        };
        let mut is_fitting = fits(&plan);
        for (size, cap) in steps.concat() {
            if !is_fitting && plan.sizes[size] > Some(cap) {
                plan.sizes[size] = Some(cap);
                plan.settle(&self.contract, case, self.soc, |_| Keep::Usual);
                is_fitting = fits(&plan);
            }
        }
        plan
    }
}

fn wanted(limits: &Limits, is_small: bool, dice: &mut Dice) -> i64 {
    let [low, high] = range(limits);
    let typical = dice.among(limits.typical.iter().filter(|&&value| limits.allows(value)));
    if let Some(&typical) = typical.filter(|_| dice.chance(if is_small { 0.3 } else { 0.7 })) {
        return typical;
    }
    match (&limits.one_of, limits.divides) {
        (Some(listed), _) => dice.pick(listed).copied().unwrap_or(low),
        (None, whole @ 1..) => {
            let any = dice.log_between(1, whole);
            dice.one_of([whole, 1, any, any])
        }
        _ if high <= MAX_TRIED_LIMIT && dice.chance(0.06) => high - dice.one_of([0, 0, 1]),
        _ if is_small => {
            let units = small_length(dice, (256 / limits.multiple_of).max(4)) - 1;
            // Past its limit it would always be the limit.
            let value = low.saturating_add(units.saturating_mul(limits.multiple_of));
            if value <= high { value } else { dice.between(low, high) }
        }
        _ if high >= 65_535 && dice.chance(0.08) => 65_536 + dice.between(-1, 1),
        _ => sized(dice, low.min(1 << 40), high.min(low.saturating_add(8192)).min(1 << 40)),
    }
}

impl Draft<'_> {
    /// Gives each structured argument new contents, such as suit the present sizes.
    pub fn restructure(&mut self) {
        for &param in self.contract.build_order() {
            if self.contract.is_extended(param) {
                let (fit, spec) =
                    (Fit::new(self.contract, self.generator.soc, &self.pins), self.facets(param));
                if fit.structure(&mut self.case, param, &spec, Some(self.dice)) {
                    self.refit(param);
                }
            }
        }
    }

    /// Puts one size that can be about so great at `length`. With `thins`, most others become small.
    pub fn stretch_size(&mut self, length: i64, thins: bool) -> Option<()> {
        let (old, all) = self.sizes()?;
        let reaches = |(_, limits): &&(usize, Limits)| {
            nearest(limits, length, Keep::Usual).abs_diff(length) <= length.unsigned_abs() / 2
        };
        let &(stretched, _) = self.dice.among(all.iter().filter(reaches))?;
        let mut new = old.clone();
        for &(size, _) in all.iter().filter(|_| thins) {
            let own = new.sizes[size].unwrap_or(1);
            new.sizes[size] = Some(self.dice.one_of([1, 1, 2, 3, own.min(128)]).min(own));
        }
        new.sizes[stretched] = Some(length);
        self.budget =
            self.budget.saturating_add(length.unsigned_abs().saturating_mul(384).min(2 << 20));
        self.afford(length);
        self.at_boundary = true;
        self.replan(&old, new, 0)
    }

    /// Moves the call into a mode, and other groups' modes only as far as that needs.
    pub fn enter_mode(&mut self, mode: usize) -> Option<()> {
        let (modal, (old, _)) = (self.contract.modal()?, self.sizes()?);
        let within = modal.on(self.generator.soc) & modal.companions(mode);
        let modes = cheapest(modal, within, |other| u64::from(old.modes >> other & 1 == 0))?;
        self.replan(&old, Plan { modes, ..old.clone() }, 0)?;
        self.budget = self.budget.max(self.case.bytes()?.min(8 << 20));
        Some(())
    }

    /// The modes that the call is not in.
    pub fn other_modes(&self) -> ModeSet {
        self.generator.combinations.reachable() & !self.scope().modes()
    }

    /// A call that is right but for one size.
    pub fn wrong_size(&mut self, size: usize) -> Option<()> {
        let (old, all) = self.sizes()?;
        let (own, (_, limits)) = (old.sizes[size]?, all.iter().find(|entry| entry.0 == size)?);
        let unit = limits.multiple_of;
        let steps = [1, -1, unit / 2, own].map(|step| own.checked_add(step));
        let past = [limits.max.checked_add(unit), limits.min.checked_sub(unit)];
        let values = past.into_iter().chain(past).chain(steps).flatten();
        let value = self.dice.among(values.filter(|&value| !limits.allows(value)))?;
        let mut new = old.clone();
        if value > own.saturating_mul(4) {
            new.sizes.iter_mut().flatten().for_each(|size| *size = 1);
        }
        new.sizes[size] = Some(value);
        self.may_be_huge = true;
        self.budget = self.budget.max(4 << 20);
        self.replan(&old, new, 1 << size)
    }

    /// A call with a mode that does not go with one of its others.
    pub fn wrong_combination(&mut self) -> Option<()> {
        let (modal, (old, _)) = (self.contract.modal()?, self.sizes()?);
        let with = |mode: usize| {
            let own_group = modal.groups().find(|group| group >> mode & 1 == 1).unwrap_or(0);
            old.modes & !own_group | 1 << mode
        };
        let all = Modal::members(modal.on(self.generator.soc)).map(with);
        let modes = self.dice.among(all.filter(|&modes| !modal.is_combination(modes)))?;
        self.budget = self.budget.max(5 << 20);
        self.replan(&old, Plan { modes, ..old.clone() }, 0)
    }

    /// The call's plan, and the limits of each size that it shows.
    fn sizes(&self) -> Option<(Plan, Vec<(usize, Limits)>)> {
        let (modal, soc) = (self.contract.modal()?, self.generator.soc);
        let plan = Plan::of(self.contract, &self.case, soc)?;
        let scope = plan::scope(self.contract, &self.case, soc, Some(&plan));
        let shown = (0..plan.sizes.len()).filter(|&size| plan.sizes[size].is_some());
        let limits = shown.filter_map(|size| Some((size, modal.limits(size, &scope)?))).collect();
        Some((plan, limits))
    }

    fn replan(&mut self, old: &Plan, mut new: Plan, fixed: Sizes) -> Option<()> {
        // Lists past their limit would be built only to be thrown away.
        new.bytes(self.contract, &self.case, self.generator.soc)?;
        let (before, pins): (_, &Pins) = (self.case.clone(), &self.pins);
        let fit =
            Fit { before: Some(&before), ..Fit::new(self.contract, self.generator.soc, pins) };
        fit.follow(&mut self.case, old, &mut new, fixed, 0);
        self.is_resized = true;
        Some(())
    }
}
