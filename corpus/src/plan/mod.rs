//! The modes and sizes that a call is to have. Under a plan every shape has a recipe, so a call
//! is built, and changed, without trial.

mod combinations;
mod sizes;

use npufuzz_contract::{Anchor, Contract, Modal, ModeSet, Scope};
use npufuzz_model::limits::MAX_LIST_LENGTH;
use npufuzz_model::{Arg, Case, Slot, Soc};

pub(crate) use combinations::{Combinations, cheapest, nearest_modes};
pub(crate) use sizes::{Keep, nearest, range};

use crate::domain::ints;
use crate::place::{FactorKind, Place};

/// What a member of a list costs beside its elements.
const MEMBER_BYTES: u64 = 256;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Plan {
    pub modes: ModeSet,
    /// By position; `None` for a size that the modes do not have.
    pub sizes: Vec<Option<i64>>,
}

/// The scope of a call under a plan, or else as it is.
#[inline]
pub(crate) fn scope<'a>(
    contract: &'a Contract,
    case: &'a Case,
    soc: Soc,
    plan: Option<&'a Plan>,
) -> Scope<'a> {
    match plan {
        Some(plan) => contract.scope_in(case, soc, plan.modes).with_sizes(&plan.sizes),
        None => contract.scope(case, soc),
    }
}

impl Plan {
    /// What a call has. One that is in no described mode gets the modes that it is nearest to.
    pub fn of(contract: &Contract, case: &Case, soc: Soc) -> Option<Self> {
        let modal = contract.modal()?;
        let own = contract.scope(case, soc).modes();
        let modes = match modal.is_combination(own) {
            true => own,
            false => nearest_modes(modal, soc, case, own, |_, _| 1),
        };
        Some(Self { modes, sizes: modal.measure_all(&contract.scope_in(case, soc, modes)) })
    }

    /// Brings each size, in order, to the nearest value that it may keep.
    pub fn settle(
        &mut self,
        contract: &Contract,
        case: &Case,
        soc: Soc,
        keep: impl Fn(usize) -> Keep,
    ) {
        let Some(modal) = contract.modal() else { return };
        for size in 0..self.sizes.len() {
            let limits = modal.limits(size, &scope(contract, case, soc, Some(self)));
            self.sizes[size] = limits.map(|limits| match self.sizes[size] {
                Some(own) => nearest(&limits, own, keep(size)),
                None => nearest(&limits, limits.typical.first().copied().unwrap_or(1), Keep::Usual),
            });
        }
    }

    /// About the bytes that the call's tensors would take under this plan. `None` if no case can
    /// hold it.
    pub fn bytes(&self, contract: &Contract, case: &Case, soc: Soc) -> Option<u64> {
        let scope = scope(contract, case, soc, Some(self));
        let mut sized = case
            .args
            .values()
            .enumerate()
            .filter(|(_, arg)| matches!(arg, Arg::List(_) | Arg::Tensor(_)));
        sized.try_fold(0u64, |total, (param, arg)| {
            let spec = contract.facets(param, &scope);
            let count = ints(&spec.length, &scope).and_then(|allowed| allowed.into_iter().min());
            let count = count.map_or(arg.members().len() as u64, i64::unsigned_abs);
            (count <= MAX_LIST_LENGTH as u64).then_some(())?;
            let Some(tensor) = arg.members().first().and_then(Arg::as_tensor) else {
                return total.checked_add(8 * count);
            };
            let shape = ints(&spec.shape, &scope).unwrap_or_else(|| tensor.shape.clone());
            let elements =
                shape.iter().try_fold(1u64, |all, it| all.checked_mul(it.unsigned_abs()))?;
            let each = tensor.dtype.bytes_of(elements)?.checked_add(MEMBER_BYTES)?;
            total.checked_add(each.checked_mul(count)?)
        })
    }
}

/// The places from which a call's sizes are read.
pub(crate) fn anchors(modal: &Modal, case: &Case, scope: &Scope<'_>) -> Vec<Place> {
    let anchors = (0..modal.size_names().len()).filter_map(|size| modal.handle(size, scope));
    anchors.filter_map(|anchor| place_of(anchor, case)).collect()
}

pub(crate) fn place_of(anchor: Anchor, case: &Case) -> Option<Place> {
    Some(match anchor {
        Anchor::Length { param, axis } => {
            let member = matches!(case.args[param], Arg::List(_)).then_some(0);
            Place::at(Slot { param, member }, FactorKind::Length { axis })
        }
        Anchor::Count { param } => Place::whole(param, FactorKind::Count),
        Anchor::Value { param } => Place::whole(param, FactorKind::Value),
        _ => return None,
    })
}
