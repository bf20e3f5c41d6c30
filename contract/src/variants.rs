//! An argument's facets in one call: its own, overlaid with the variants whose guards hold and
//! with what the call's modes say.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::OnceLock;

use npufuzz_model::{Case, Soc};
use rustc_hash::FxBuildHasher;

use crate::modes::{ModeSet, Pin};
use crate::schema::{Extras, Facets};
use crate::{ArgSpec, Consequence, Contract, Demand, Expr, Facet, Scope};

/// So many combinations of an argument's variants are merged once and kept.
const MAX_REMEMBERED: usize = 256;
/// The places that are tried for one of them.
const PROBES: usize = 8;

#[derive(Debug)]
pub(crate) struct Variants {
    own: ArgSpec,
    /// Absent unless some layer has a key of format 2.
    own_extras: Option<Box<Extras>>,
    guarded: Vec<Guarded>,
    /// A hash table that only grows, so that its entries can be lent out.
    merged: OnceLock<Vec<OnceLock<Box<Merged>>>>,
}

#[derive(Debug, Clone)]
struct Merged {
    /// The variants that apply, as one bit for each.
    set: u128,
    facets: ArgSpec,
}

#[derive(Debug)]
struct Guarded {
    facets: ArgSpec,
    extras: Option<Box<Extras>>,
    /// The mode that it belongs to, if any.
    mode: ModeSet,
    pin: Option<Box<Pin>>,
    /// Whether it applies, where the SoC alone decides that.
    on_soc: [Option<bool>; Soc::ALL.len()],
}

impl Variants {
    pub fn new(contract: &Contract, param: usize) -> Self {
        let (name, modal) = (&contract.signature.params[param].name, contract.modal());
        let mut own = contract.spec.args.get(name).cloned().unwrap_or_default();
        let extended = contract.extension.args.get(name);
        let variants = std::mem::take(&mut own.variants).into_iter().enumerate();
        let mut guarded = Vec::from_iter(variants.map(|(position, facets)| {
            let on_soc = std::array::from_fn(|soc| match &facets.when {
                Some(_) if modal.is_some() => None,
                Some(when) => decided_by(Soc::ALL[soc], when, contract),
                None => Some(false),
            });
            let extras = extended.and_then(|all| extras_of(all.variants.get(position)?));
            Guarded { facets, extras, mode: 0, pin: None, on_soc }
        }));
        for (position, mode) in contract.extension.modes.values().enumerate() {
            let pin = modal.and_then(|modal| modal.pin(position, param));
            guarded.extend(Guarded::of_mode(1 << position, mode.args.get(name), pin));
        }
        if modal.is_some_and(|modal| modal.is_undescribed(param)) {
            own.absent = Some(true);
            own.otherwise.insert(Facet::Absent, Consequence::Unspecified);
        }
        let any_extras = guarded.iter().any(|layer| layer.extras.is_some()).then(Box::default);
        let own_extras = extended.and_then(extras_of).or(any_extras);
        Self { guarded, own, own_extras, merged: OnceLock::new() }
    }

    /// Also says whether every guard had a value. One that has none does not hold.
    #[inline]
    pub fn in_call(&self, scope: &Scope<'_>) -> (Cow<'_, ArgSpec>, bool) {
        if self.guarded.is_empty() {
            (Cow::Borrowed(&self.own), true)
        } else {
            self.overlaid(scope)
        }
    }

    fn overlaid(&self, scope: &Scope<'_>) -> (Cow<'_, ArgSpec>, bool) {
        let mut all_evaluated = true;
        let mut applies = |variant: &Guarded| {
            let holds = variant.applies(scope);
            all_evaluated &= holds.is_some();
            holds == Some(true)
        };
        if self.guarded.len() > u128::BITS as usize {
            let merged = self.merge(self.guarded.iter().filter(|variant| applies(variant)));
            return (Cow::Owned(merged), all_evaluated);
        }
        let bits = self.guarded.iter().enumerate();
        let set = bits.clone().fold(0, |set, (bit, one)| set | u128::from(applies(one)) << bit);
        if set == 0 {
            return (Cow::Borrowed(&self.own), all_evaluated);
        }
        let merge = || {
            let applying = bits.clone().filter(|(bit, _)| set >> bit & 1 == 1);
            self.merge(applying.map(|(_, variant)| variant))
        };
        let places = (2 << self.guarded.len().min(16)).min(MAX_REMEMBERED);
        let table = self.merged.get_or_init(|| vec![OnceLock::new(); places]);
        let first = FxBuildHasher.hash_one(set) as usize;
        let tried = (0..PROBES).map(|probe| &table[first.wrapping_add(probe) & (places - 1)]);
        let mut entries =
            tried.map(|it| it.get_or_init(|| Box::new(Merged { set, facets: merge() })));
        let kept = entries.find(|entry| entry.set == set);
        (
            kept.map_or_else(|| Cow::Owned(merge()), |kept| Cow::Borrowed(&kept.facets)),
            all_evaluated,
        )
    }

    #[inline]
    pub fn has_extras(&self) -> bool {
        self.own_extras.is_some()
    }

    /// The keys of format 2 that hold in a call, unless the argument has none in any.
    #[inline]
    pub fn extras(&self, scope: &Scope<'_>) -> Option<Cow<'_, Extras>> {
        let mut merged = Cow::Borrowed(&**self.own_extras.as_ref()?);
        for layer in &self.guarded {
            if let Some(extras) = &layer.extras
                && layer.applies(scope) == Some(true)
            {
                merged.to_mut().overlay(extras);
            }
        }
        Some(merged)
    }

    /// Its own facets, then those of all variants and modes.
    pub fn layers(&self) -> impl Iterator<Item = &ArgSpec> {
        [&self.own].into_iter().chain(self.guarded.iter().map(|layer| &layer.facets))
    }

    pub fn all_extras(&self) -> impl Iterator<Item = &Extras> {
        let of_layers = self.guarded.iter().flat_map(|layer| &layer.extras);
        self.own_extras.iter().chain(of_layers).map(AsRef::as_ref)
    }

    /// The layers that may apply in these modes, the one that has the last word first.
    pub fn latest_first(&self, modes: ModeSet) -> impl Iterator<Item = &ArgSpec> {
        let layers = self.guarded.iter().rev().filter(move |layer| layer.mode & !modes == 0);
        layers.map(|layer| &layer.facets).chain([&self.own])
    }

    /// The facets that hold in every call on a SoC, and those with each further layer that may apply.
    pub fn possible_on(&self, contract: &Contract, soc: Soc) -> Vec<ArgSpec> {
        let modes = contract.modal().map_or(0, |modal| modal.on(soc));
        let applies = |layer: &Guarded| match &layer.facets.when {
            _ if layer.mode & !modes != 0 => Some(false),
            Some(when) if !contract.modes().iter().any(|mode| contract.mentions(when, mode)) => {
                decided_by(soc, when, contract).filter(|holds| !holds || layer.mode == 0)
            }
            _ => None,
        };
        let certain = self.guarded.iter().filter(|layer| applies(layer) == Some(true));
        let open = self.guarded.iter().filter(|layer| applies(layer).is_none()).map(Some);
        let further = [None].into_iter().chain(open);
        further.map(|layer| self.merge(certain.clone().chain(layer))).collect()
    }

    fn merge<'a>(&self, applying: impl Iterator<Item = &'a Guarded>) -> ArgSpec {
        let (mut facets, mut pins) = (self.own.clone(), Vec::new());
        for variant in applying {
            facets.overlay(&variant.facets);
            pins.extend(variant.pin.as_deref());
        }
        for (position, pin) in pins.iter().enumerate() {
            pin.narrow(&mut facets, &pins[..position]);
        }
        facets
    }
}

impl Guarded {
    /// What one mode says of the argument, then its variants.
    fn of_mode(mode: ModeSet, stated: Option<&Facets>, pin: Option<&Pin>) -> Vec<Self> {
        let unstated = Facets::default();
        let Some(stated) = stated.or(pin.map(|_| &unstated)) else { return Vec::new() };
        let layer = |stated: &Facets| Self {
            facets: ArgSpec { variants: Vec::new(), ..stated.plain() },
            extras: extras_of(stated),
            mode,
            pin: None,
            on_soc: [stated.when.is_none().then_some(true); Soc::ALL.len()],
        };
        let mut first = Self { pin: pin.cloned().map(Box::new), ..layer(stated) };
        if let Some(is_transposed) = pin.and_then(|pin| pin.transposed) {
            let demand = if is_transposed { Demand::Must } else { Demand::Never };
            first.extras.get_or_insert_default().transposed = Some(demand);
        }
        [first].into_iter().chain(stated.variants.iter().map(layer)).collect()
    }

    #[inline]
    fn applies(&self, scope: &Scope<'_>) -> Option<bool> {
        if self.mode & !scope.modes() != 0 {
            return Some(false);
        }
        self.on_soc[scope.soc() as usize]
            .or_else(|| Some(self.facets.when.as_ref()?.eval(scope).ok()?.bool().unwrap_or(false)))
    }
}

fn extras_of(facets: &Facets) -> Option<Box<Extras>> {
    Some(Box::new(facets.extras())).filter(|extras| **extras != Extras::default())
}

/// What has a value without any argument has that value with all of them.
fn decided_by(soc: Soc, when: &Expr, contract: &Contract) -> Option<bool> {
    if ["deterministic", "i"].iter().any(|name| contract.mentions(when, name)) {
        return None;
    }
    when.eval(&contract.scope(&Case::default(), soc)).ok()?.bool().ok()
}
