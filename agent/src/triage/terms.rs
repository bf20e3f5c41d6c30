//! What a kernel may really be counting when a hit depends on the length of one axis.

use npufuzz_contract::{ArgSpec, Contract, Expr, Measure, Read, Scope};
use npufuzz_model::{Arg, CType, Case, Condition, Direction, Pattern, Slot, Soc};

use super::law::Law;

/// A bound up to this says no more than that some axis is in use.
const TRIVIAL_BOUND: i64 = 4;

/// The ways to state `law`, which was measured along one axis, the plainest first.
pub(super) fn length_conditions(
    contract: &Contract,
    case: &Case,
    soc: Soc,
    (slot, axis): (Slot, usize),
    law: &Law,
) -> Vec<Condition> {
    let Some(tensor) = case.tensor(slot) else { return Vec::new() };
    let (name, length) = (tensor_term(case, slot), tensor.shape[axis]);
    let mut terms = vec![
        format!("{name}.shape[{axis}]"),
        format!("{name}.shape[{}]", axis as i64 - tensor.rank() as i64),
    ];
    // Where no other rank can be tried, the first wording stands, and rows are the likelier.
    if axis + 1 == tensor.rank() {
        terms.reverse();
    }
    terms.insert(if length == 0 { 0 } else { 2 }, format!("{name}.numel"));
    terms.extend(products(contract, case, &name));
    let scope = Scope::new(case, soc);
    let state = |term: String| {
        let value = Expr::parse(&term).ok()?.eval(&scope).and_then(|value| value.int()).ok()?;
        let law = if value == length { law.clone() } else { scaled(law, value, length)? };
        Some(Condition { text: law.describe(&term), term, pattern: length_pattern(&law) })
    };
    let mut conditions: Vec<_> = terms.into_iter().filter_map(state).collect();
    if slot.member.is_some() {
        let list = tensor_term(case, Slot { member: None, ..slot });
        let any_member = conditions.iter().take(3).map(|condition| Condition {
            text: format!("{list}.exists(t, {})", condition.text.replace(&name, "t")),
            ..condition.clone()
        });
        conditions.splice(0..0, any_member.collect::<Vec<_>>());
    }
    conditions
}

/// Kernels see a tensor as rows and columns, split at a fixed axis or at one that is an argument.
fn products(contract: &Contract, case: &Case, name: &str) -> Vec<String> {
    let mut terms = Vec::new();
    for param in axis_params(contract, case) {
        let axis = Expr::spelling(&contract.signature.params[param].name);
        terms.extend([
            format!("{name}.shape[{axis}]"),
            format!("{name}.numel / {name}.shape[{axis}]"),
            format!("before({name}, {axis})"),
            format!("after({name}, {axis})"),
        ]);
    }
    terms.extend([
        format!("{name}.rows"),
        format!("after({name}, 0)"),
        format!("after({name}, 1)"),
    ]);
    let slices = ["-2", "0, 2"];
    terms.extend(slices.map(|bounds| format!("product(slice({name}.shape, {bounds}))")));
    terms.push(format!("{name}.numel / {name}.shape[1]"));
    let is_output = |slot: &Slot| contract.signature.params[slot.param].direction == Direction::Out;
    for output in case.tensors().map(|(slot, _)| slot).filter(is_output).take(2) {
        let output = tensor_term(case, output);
        terms.extend([
            format!("{output}.numel"),
            format!("{output}.shape[-1]"),
            format!("{name}.numel / {output}.numel"),
        ]);
    }
    terms.push(format!("max({name}.shape)"));
    terms
}

/// For each argument that names an axis, the ways to say which one it names in this case.
pub(super) fn axis_conditions(contract: &Contract, case: &Case) -> Vec<Vec<Condition>> {
    let Some((slot, _)) = case.tensors().next() else { return Vec::new() };
    let rank = format!("{}.rank", tensor_term(case, slot));
    let wordings = |param: usize| {
        let term = Expr::spelling(&contract.signature.params[param].name);
        let axis = format!("wrap({term}, {rank})");
        let places = [format!("{rank} - 1"), "0".to_owned(), "1".to_owned()];
        let tests = ["==", "!="]
            .into_iter()
            .flat_map(|is| places.clone().map(|at| format!("{axis} {is} {at}")));
        tests.map(|text| Condition { text, term: term.clone(), pattern: Pattern::Path }).collect()
    };
    axis_params(contract, case).into_iter().map(wordings).collect()
}

/// Whether an argument's values come from a set. One that is computed from a tensor holds a size.
pub(super) fn has_modes(spec: &ArgSpec) -> bool {
    let is_a_size = |read: &Read| matches!(read.measure, Measure::Shape | Measure::Numel);
    spec.one_of.as_ref().is_some_and(|set| !set.reads().iter().any(is_a_size))
}

/// The integer parameters that name an axis.
pub(super) fn axis_params(contract: &Contract, case: &Case) -> Vec<usize> {
    let names_an_axis = |(param, (name, arg)): &(usize, (&String, &Arg))| {
        let stated = contract.spec.args.get(*name).is_some_and(|spec| spec.axis_of.is_some());
        let name = name.to_lowercase();
        matches!(arg, Arg::Int(_))
            && contract.signature.params[*param].ctype != CType::DataType
            && (stated || name.contains("dim") || name.contains("axis"))
    };
    case.args.iter().enumerate().filter(names_an_axis).map(|(param, _)| param).collect()
}

/// The bounds of a term that is a multiple of the length. Its residues would not follow.
fn scaled(law: &Law, value: i64, length: i64) -> Option<Law> {
    let factor = value.checked_div(length).filter(|factor| *factor > 1 && value % length == 0)?;
    let from = law.from.map(|from| (from - 1).saturating_mul(factor).saturating_add(1));
    let to = law.to.map(|to| to.saturating_mul(factor));
    law.cycle.is_none().then_some(Law { from, to, cycle: None })
}

pub(super) fn length_pattern(law: &Law) -> Pattern {
    match (law.from, law.to, &law.cycle) {
        (_, _, Some(cycle)) => Pattern::Periodic(cycle.period.unsigned_abs()),
        (_, Some(0), _) => Pattern::Empty,
        (Some(from), None, _) if from > TRIVIAL_BOUND => Pattern::LengthFrom(from.unsigned_abs()),
        (_, None, _) => Pattern::Path,
        (_, Some(_), _) => Pattern::LengthWithin,
    }
}

/// How an expression names an argument, or a member of one.
pub(super) fn tensor_term(case: &Case, slot: Slot) -> String {
    let name = case.args.get_index(slot.param).map(|(name, _)| Expr::spelling(name));
    let name = name.unwrap_or_default();
    slot.member.map_or_else(|| name.clone(), |member| format!("{name}[{member}]"))
}
