//! Fitting what format 2 says of an argument: its structure, and the memory that it shares.

use npufuzz_contract::{ArgSpec, Demand, Facet};
use npufuzz_model::{Arg, Case, Slot};

use super::Fit;
use crate::dice::Dice;
use crate::structure::{Builder, wholes_mut};

impl Fit<'_> {
    /// Mends contents that have lost their structure, or with dice builds them anew. Says whether
    /// the argument changed.
    pub fn structure(
        &self,
        case: &mut Case,
        param: usize,
        spec: &ArgSpec,
        mut dice: Option<&mut Dice>,
    ) -> bool {
        let (ctype, mut changed) = (self.contract.signature.params[param].ctype, false);
        for position in 0..wholes_mut(ctype, &mut case.args[param]).len() {
            let scope = self.scope(case).at_member(position);
            let Some(builder) = Builder::new(self.contract, param, spec, &scope) else { continue };
            let whole = &mut wholes_mut(ctype, &mut case.args[param])[position];
            let facet = if let Arg::Tensor(_) = whole { Facet::Contents } else { Facet::Order };
            match dice.as_deref_mut() {
                _ if *whole == Arg::Null || self.pins.holds(param, position, facet) => continue,
                Some(dice) => builder.build(whole, dice),
                None if builder.structure.holds(whole) == Ok(false) => builder.mend(whole),
                None => continue,
            }
            changed = true;
        }
        changed
    }

    /// An output that shares memory lies as its input does. With `starts`, one that may does so.
    pub fn sharing(&self, case: &mut Case, param: usize, starts: bool) {
        let stated = self.contract.sharing(param, &self.scope(case));
        let is_list = matches!(case.args[param], Arg::List(_));
        for position in 0..case.args[param].members().len() {
            let own = Slot { param, member: is_list.then_some(position) };
            let Some(output) = case.tensor(own) else { continue };
            let shared = stated.and_then(|(input, demand)| {
                let slot = Slot { param: input, ..own };
                let input = case.tensor(slot)?;
                let is_alike = (input.dtype, &input.shape) == (output.dtype, &output.shape)
                    && !input.overlaps_itself();
                let view = is_alike.then(|| (input.strides.clone(), input.offset));
                (demand == Demand::Must || is_alike && (starts || output.shares().is_some()))
                    .then(|| (case.slot_name(slot), view))
            });
            let Some(output) = case.tensor_mut(own) else { continue };
            output.set_shares(shared.as_ref().map(|shared| shared.0.as_str()));
            if let Some((_, Some(view))) = shared {
                (output.strides, output.offset) = view;
            }
        }
    }
}

/// An output cannot share the memory of an input that is gone.
pub(crate) fn unshare_orphans(case: &mut Case) {
    let sharers = case.tensors().filter(|(_, tensor)| tensor.shares().is_some());
    let orphans = sharers.map(|(slot, _)| slot).filter(|&slot| case.shared_input(slot).is_none());
    for slot in Vec::from_iter(orphans) {
        case.tensor_mut(slot).into_iter().for_each(|output| output.set_shares(None));
    }
}
