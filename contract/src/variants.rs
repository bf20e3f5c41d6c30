//! An argument's facets in one call: its own, overlaid with the variants whose guards hold.

use std::borrow::Cow;
use std::sync::OnceLock;

use npufuzz_model::{Case, Soc};

use crate::{ArgSpec, Contract, Expr, Scope};

/// With at most so many variants, each combination of them is merged once and kept.
const MAX_REMEMBERED: usize = 10;

#[derive(Debug)]
pub(crate) struct Variants {
    own: ArgSpec,
    guarded: Vec<Guarded>,
    /// By the set of variants that apply, as one bit for each.
    merged: OnceLock<Vec<OnceLock<Box<ArgSpec>>>>,
}

#[derive(Debug)]
struct Guarded {
    facets: ArgSpec,
    /// Whether it applies, where the SoC alone decides that.
    on_soc: [Option<bool>; Soc::ALL.len()],
}

impl Variants {
    pub fn new(contract: &Contract, name: &str) -> Self {
        let mut own = contract.spec.args.get(name).cloned().unwrap_or_default();
        let guarded = std::mem::take(&mut own.variants).into_iter().map(|facets| {
            let on_soc = std::array::from_fn(|soc| match &facets.when {
                Some(when) => decided_by(Soc::ALL[soc], when, contract),
                None => Some(false),
            });
            Guarded { facets, on_soc }
        });
        Self { guarded: guarded.collect(), own, merged: OnceLock::new() }
    }

    /// Also says whether every guard had a value. One that has none does not hold.
    pub fn in_call(&self, scope: &Scope<'_>) -> (Cow<'_, ArgSpec>, bool) {
        let mut all_evaluated = true;
        let mut applies = |variant: &Guarded| {
            let holds = variant.on_soc[scope.soc() as usize].or_else(|| {
                Some(variant.facets.when.as_ref()?.eval(scope).ok()?.bool().unwrap_or(false))
            });
            all_evaluated &= holds.is_some();
            holds == Some(true)
        };
        if self.guarded.len() > MAX_REMEMBERED {
            let merged = self.merge(self.guarded.iter().filter(|variant| applies(variant)));
            return (Cow::Owned(merged), all_evaluated);
        }
        let bits = self.guarded.iter().enumerate();
        let set = bits.clone().fold(0, |set, (bit, one)| set | usize::from(applies(one)) << bit);
        if set == 0 {
            return (Cow::Borrowed(&self.own), all_evaluated);
        }
        let merged = self.merged.get_or_init(|| vec![OnceLock::new(); 1 << self.guarded.len()]);
        let applying = bits.filter(|(bit, _)| set >> bit & 1 == 1).map(|(_, variant)| variant);
        (Cow::Borrowed(merged[set].get_or_init(|| Box::new(self.merge(applying)))), all_evaluated)
    }

    fn merge<'a>(&self, applying: impl Iterator<Item = &'a Guarded>) -> ArgSpec {
        let mut facets = self.own.clone();
        applying.for_each(|variant| facets.overlay(&variant.facets));
        facets
    }
}

/// What has a value without any argument has that value with all of them.
fn decided_by(soc: Soc, when: &Expr, contract: &Contract) -> Option<bool> {
    if ["deterministic", "i"].iter().any(|name| contract.mentions(when, name)) {
        return None;
    }
    when.eval(&contract.scope(&Case::default(), soc)).ok()?.bool().ok()
}
