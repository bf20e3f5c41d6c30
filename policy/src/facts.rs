//! A fact with its call, in the terms that the conditions of excuses use.

use std::cmp::Ordering;

use npufuzz_contract::{ArgSpec, Broken, Contents, Contract, Facet, Judgement, Origin, Verdict};
use npufuzz_model::{Arg, Build, Case, Depth, Direction, Dtype, Format, Hit, Phase, Slot, Tensor};

use crate::{Fact, Harm, Promise};

/// A fact with all that an excuse may read.
pub struct Facts<'a> {
    pub fact: &'a Fact,
    pub hit: &'a Hit,
    pub contract: &'a Contract,
    pub judgement: &'a Judgement,
    pub build: &'a Build,
}

/// Whether the call is such that an excuse drops whatever its kernel does, so that no further call
/// need be spent on it.
pub fn exempts_kernel(case: &Case, judgement: &Judgement) -> bool {
    judgement.is_undefined() || has_unpromised_layout(case, judgement)
}

/// A view that the page does not promise, or an unlisted format that needs more memory than its
/// shape.
pub(crate) fn has_unpromised_layout(case: &Case, judgement: &Judgement) -> bool {
    use Format::{Hwcn, Nc, Ncdhw, Nchw, Ncl, Nd, Ndhwc, Nhwc};
    let only_names_axes =
        |format| matches!(format, Nd | Nc | Ncl | Nchw | Nhwc | Hwcn | Ncdhw | Ndhwc);
    let is_blocked = |param| {
        case.tensors().any(|(slot, tensor)| slot.param == param && !only_names_axes(tensor.format))
    };
    judgement.broken.iter().any(|rule| {
        rule.facet == Some(Facet::Strided)
            || rule.facet == Some(Facet::Format) && rule.param.is_some_and(is_blocked)
    })
}

impl Facts<'_> {
    pub(crate) fn case(&self) -> &Case {
        &self.hit.case
    }

    pub(crate) fn is_valid(&self) -> bool {
        self.judgement.verdict == Verdict::Valid
    }

    pub(crate) fn is_curated(&self) -> bool {
        self.contract.spec.origin == Origin::Curated
    }

    pub(crate) fn is_the_example(&self) -> bool {
        self.contract.example() == Some(self.case())
    }

    pub(crate) fn was_launched(&self) -> bool {
        self.hit.stopped_at.is_none()
    }

    pub(crate) fn had_no_memory(&self) -> bool {
        self.hit.stopped_at == Some(Depth::Descriptors)
    }

    pub(crate) fn breaks(&self, facet: Facet) -> bool {
        self.judgement.broken.iter().any(|rule| rule.facet == Some(facet))
    }

    /// The rule that a call got past. One that the operator gave up on proves its rule right.
    pub(crate) fn unchecked_rule(&self) -> Option<&Broken> {
        match self.fact {
            Fact::Accepted { rule, harm } if *harm != Harm::NoExecutor => Some(rule),
            _ => None,
        }
    }

    /// Whether a call that was let through went past the padding, which is a bug whatever the rule.
    pub(crate) fn overran_after_a_lax_check(&self) -> bool {
        matches!(self.fact, Fact::Accepted { harm: Harm::Overrun, .. })
            && !exempts_kernel(self.case(), self.judgement)
            && self.unknown_integers().is_empty()
    }

    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self.fact, Fact::Refused { .. })
    }

    pub(crate) fn refused_promise(&self) -> Option<&Promise> {
        if let Fact::Refused { promise } = self.fact { promise.as_ref() } else { None }
    }

    /// Whether it is about what happened after the first phase had accepted the call.
    pub(crate) fn concerns_the_kernel(&self) -> bool {
        match self.fact {
            Fact::Crash { phase } => *phase != Phase::First,
            Fact::Hang { in_first_phase, .. } => !in_first_phase,
            Fact::Fault { .. } | Fact::Overrun { .. } | Fact::ChangedInput { .. } => true,
            Fact::Stray { .. } => true,
            _ => false,
        }
    }

    pub(crate) fn has_integer_from(&self, least: i128) -> bool {
        let mut members = self.case().args.values().flat_map(Arg::members);
        members.any(|arg| matches!(arg, Arg::Int(value) if value.abs() >= least))
    }

    /// What its tensors would take if none were a view.
    pub(crate) fn dense_bytes(&self) -> u128 {
        let bits = self.case().tensors().map(|(_, tensor)| {
            u128::from(tensor.numel().unwrap_or(u64::MAX)) * u128::from(tensor.dtype.bits())
        });
        bits.sum::<u128>() / 8
    }

    pub(crate) fn with_facets<T>(&self, param: usize, read: impl FnOnce(&ArgSpec) -> T) -> T {
        read(&self.contract.facets(param, &self.contract.scope(self.case(), self.build.soc)))
    }

    /// The inputs that may be indices or counts, of which the contract says nothing. An empty one
    /// has no contents.
    pub fn unknown_integers(&self) -> Vec<Slot> {
        let is_unknown = |facets: &ArgSpec| facets.contents.is_none() && !holds_data(facets);
        let params = &self.contract.signature.params;
        let integers = self.case().tensors().filter(|(slot, tensor)| {
            !self.is_valid()
                && params[slot.param].direction != Direction::Out
                && may_hold_indices(tensor)
                && !tensor.is_empty()
                && self.with_facets(slot.param, is_unknown)
        });
        integers.map(|(slot, _)| slot).collect()
    }

    /// How the contract's release compares with the installed one, by their first two numbers. A
    /// simulator has no release of its own.
    pub(crate) fn release_order(&self) -> Option<Ordering> {
        let numbers = |release: &Option<String>| -> Option<[u32; 2]> {
            let mut parts = release.as_ref()?.split('.').map(str::parse);
            Some([parts.next()?.ok()?, parts.next()?.ok()?])
        };
        let installed = numbers(&self.build.cann_version).filter(|_| !self.build.simulated)?;
        Some(numbers(&self.contract.spec.release)?.cmp(&installed))
    }
}

/// An argument that may as well be floats is no index.
pub fn holds_data(facets: &ArgSpec) -> bool {
    match facets.contents {
        Some(contents) => matches!(contents, Contents::Data | Contents::Finite),
        None => facets.dtypes.iter().flatten().any(|dtype| dtype.is_float()),
    }
}

pub fn may_hold_indices(tensor: &Tensor) -> bool {
    matches!(tensor.dtype, Dtype::Int32 | Dtype::Int64 | Dtype::Uint32 | Dtype::Uint64)
}

/// Of each tensor and scalar, with its parameter. A list goes by its first member.
pub fn dtypes(case: &Case) -> impl Iterator<Item = (usize, Dtype)> {
    case.args.values().enumerate().filter_map(|(param, arg)| match arg.members().first()? {
        Arg::Tensor(tensor) => Some((param, tensor.dtype)),
        Arg::Scalar(scalar) => Some((param, scalar.dtype)),
        _ => None,
    })
}
