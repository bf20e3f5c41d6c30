//! Choosing the known-good call, and giving way where it contradicts the rules.

use npufuzz_contract::{ArgSpec, Broken, Consequence, Contract, Facet, Spec};
use npufuzz_model::{Arg, Case, Soc};

/// Takes the first call that keeps every rule on some SoC, those named first being preferred.
/// If none does, a rule that the first call breaks is a misreading or an error of the page.
pub fn adopt(
    spec: &mut Spec,
    calls: impl Iterator<Item = Case>,
    socs: &[Soc],
) -> Result<(), String> {
    let contract = Contract::from_spec(spec.clone())?;
    let mut best: Option<(usize, Case)> = None;
    for call in calls.map(with_named_groups) {
        let fit = socs.iter().position(|&soc| broken_rules(&contract, &call, soc).is_empty());
        let fit = fit.unwrap_or(socs.len());
        if best.as_ref().is_none_or(|(known, _)| fit < *known) {
            best = Some((fit, call));
        }
        if fit == 0 {
            break;
        }
    }
    let Some((_, call)) = best else { return Ok(()) };
    spec.example = Some(serde_json::to_string(&call.args).map_err(|error| error.to_string())?);
    // Giving way to one rule can uncover another.
    for _ in 0..4 {
        let contract = Contract::from_spec(spec.clone())?;
        let broken =
            socs.iter().map(|&soc| broken_rules(&contract, &call, soc)).min_by_key(Vec::len);
        let Some(broken) = broken.filter(|broken| !broken.is_empty()) else { break };
        for rule in broken {
            spec.unread.extend(rule.line);
            give_way(spec, &rule, &call);
            if rule.facet == Some(Facet::Null) {
                doubt_required_pointers(spec, &call);
            }
        }
    }
    Ok(())
}

/// A program asks the collective library for the name of each group, and so seems to pass none.
fn with_named_groups(mut call: Case) -> Case {
    for (name, given) in call.args.iter_mut().filter(|(name, _)| name.starts_with("group")) {
        if matches!(given, Arg::Text(text) if text.is_empty()) {
            *given = Arg::Text(name.clone());
        }
    }
    call
}

fn broken_rules(contract: &Contract, call: &Case, soc: Soc) -> Vec<Broken> {
    let mut broken = contract.judge(call, soc).broken;
    let is_stated = |facet| !matches!(facet, Facet::Empty | Facet::Strided | Facet::Length);
    broken.retain(|rule| {
        rule.consequence != Consequence::Unspecified || rule.facet.is_none_or(is_stated)
    });
    broken
}

fn give_way(spec: &mut Spec, rule: &Broken, call: &Case) {
    let Some(((name, given), facet)) =
        rule.param.and_then(|param| call.args.get_index(param)).zip(rule.facet)
    else {
        spec.rules.shift_remove(&rule.id);
        return;
    };
    let arg = spec.args.entry(name.clone()).or_default();
    if facet == Facet::Format {
        // What a page promises of one format, it does not of another that only its example uses.
        if arg.formats.get_or_insert_default().iter().any(|format| format.is_blocked()) {
            arg.empty.take_if(|promised| *promised);
            arg.strided.take_if(|promised| *promised);
        }
    }
    arg.variants.iter_mut().for_each(|variant| allow(variant, facet, given));
    allow(arg, facet, given);
}

/// A page that fails to mark one optional pointer may fail to mark others: all that follow it.
fn doubt_required_pointers(spec: &mut Spec, call: &Case) {
    let later = call.args.iter().skip_while(|(_, given)| **given != Arg::Null);
    for (name, given) in later.filter(|(name, _)| !spec.outputs.contains(name)) {
        if let (Some(arg), Arg::Tensor(_) | Arg::List(_)) = (spec.args.get_mut(name), given) {
            arg.otherwise.insert(Facet::Null, Consequence::Unspecified);
        }
    }
}

/// A list is widened by what the call uses; any other rule goes.
fn allow(arg: &mut ArgSpec, facet: Facet, given: &Arg) {
    let tensors = || given.members().iter().filter_map(Arg::as_tensor);
    match facet {
        Facet::Null => arg.optional = Some(true),
        Facet::NullMember => arg.null_members = Some(true),
        Facet::Absent => {
            (arg.absent, arg.optional) = (None, Some(true));
            arg.otherwise.remove(&facet);
        }
        Facet::Dtype => widen(&mut arg.dtypes, given.members().iter().filter_map(dtype_of)),
        Facet::Format => widen(&mut arg.formats, tensors().map(|tensor| tensor.format)),
        Facet::DtypeMatch => (arg.dtype, arg.promotes_with, arg.cast_from) = (None, None, None),
        Facet::Rank => {
            let used = tensors().map(|tensor| tensor.rank());
            (arg.ranks, arg.rank) =
                (arg.ranks.map(|ranks| ranks.iter().chain(used).collect()), None);
        }
        Facet::Shape => {
            (arg.shape, arg.shape_in, arg.numel) = (None, None, None);
            (arg.broadcasts_with, arg.broadcasts_to) = (None, None);
        }
        Facet::Size => (arg.min_shape, arg.max_shape, arg.multiples) = (None, None, None),
        Facet::FormatMatch => arg.format = None,
        Facet::Empty => arg.empty = None,
        Facet::Strided => arg.strided = None,
        Facet::Length => (arg.length, arg.min_length, arg.max_length) = (None, None, None),
        Facet::Order => arg.distinct = Some(false),
        Facet::Value | Facet::Contents => {
            (arg.min, arg.max, arg.above, arg.below) = (None, None, None, None);
            (arg.one_of, arg.axis_of) = (None, None);
        }
    }
}

fn widen<T: PartialEq>(listed: &mut Option<Vec<T>>, used: impl Iterator<Item = T>) {
    let Some(listed) = listed else { return };
    for one in used {
        if !listed.contains(&one) {
            listed.push(one);
        }
    }
}

pub fn dtype_of(arg: &Arg) -> Option<npufuzz_model::Dtype> {
    match arg {
        Arg::Tensor(tensor) => Some(tensor.dtype),
        Arg::Scalar(scalar) => Some(scalar.dtype),
        Arg::Text(name) => name.parse().ok(),
        _ => None,
    }
}
