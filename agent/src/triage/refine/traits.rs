//! What a call either has or lacks: a null pointer, a view, an alignment, one size above another.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use npufuzz_contract::{Contract, Expr};
use npufuzz_model::Pattern::{self, Broadcast, Contents, Empty, Null, Path, Value, View};
use npufuzz_model::{CType, Case, Condition, Direction, Soc};

use super::parsed;
use super::quantities::{Quantity, Sort};
use crate::triage::law::remainder;
use crate::triage::terms::{axis_params, has_modes, tensor_term};

/// Blocks, vectors and bursts, in bytes or in elements.
const ALIGNMENTS: [i64; 8] = [2, 4, 8, 16, 32, 64, 128, 256];
const ORDERS: [(&str, &[Ordering]); 6] = [
    ("==", &[Equal]),
    ("!=", &[Less, Greater]),
    ("<", &[Less]),
    (">", &[Greater]),
    ("<=", &[Less, Equal]),
    (">=", &[Equal, Greater]),
];
/// Special or repeated values mostly hide a wrong result, and leave the bug as it is.
const HIDING_RARITY: f32 = 8.0;
/// Operands come first in a signature.
const MAX_COMPARED: usize = 4;

pub(super) struct Trait {
    pub condition: Condition,
    pub test: Test,
    /// What it costs beyond its spelling.
    pub rarity: f32,
    /// The same trait of other arguments, any of which may do.
    pub family: Option<&'static str>,
}

pub(super) enum Test {
    Is(Expr, bool),
    Multiple { quantity: usize, of: i64, is_one: bool },
    Order { quantities: [usize; 2], allowed: &'static [Ordering] },
}

/// The odd form and the usual one, where `@` is the argument; then the odd form's pattern and rarity.
type Pair = (&'static str, &'static str, Pattern, f32);

const PRESENCE: [Pair; 1] = [("@ == null", "@ != null", Null, 0.0)];
const LAYOUTS: [Pair; 6] = [
    ("!@.contiguous", "@.contiguous", View, 0.0),
    ("@.offset != 0", "@.offset == 0", View, 0.5),
    ("(!@.contiguous || @.offset != 0)", "(@.contiguous && @.offset == 0)", View, -4.0),
    ("@.expanded", "!@.expanded", View, 2.0),
    ("@.transposed", "!@.transposed", View, 2.0),
    ("@.strides[-1] != 1", "@.strides[-1] == 1", View, 1.5),
];
const EMPTINESS: [Pair; 1] = [("@.numel == 0", "@.numel > 0", Empty, -2.0)];
const SPECIAL_VALUES: [Pair; 4] = [
    ("@.has_nan", "!@.has_nan", Contents, 2.0),
    ("@.has_inf", "!@.has_inf", Contents, 2.0),
    ("@.min < 0", "@.min >= 0", Contents, 5.0),
    ("@.min == @.max", "@.min != @.max", Contents, 4.0),
];
const DTYPES: [Pair; 3] = [
    ("is_float(@.dtype)", "!is_float(@.dtype)", Path, 0.0),
    ("is_integer(@.dtype)", "!is_integer(@.dtype)", Path, 0.0),
    ("is_complex(@.dtype)", "!is_complex(@.dtype)", Path, 0.0),
];
const MEMBERS: [Pair; 7] = [
    ("@[0] == null", "@[0] != null", Null, 0.0),
    ("@.all(t, t.numel == 0)", "@.exists(t, t.numel > 0)", Empty, -1.0),
    ("null in @", "!(null in @)", Null, 0.0),
    ("@.exists(t, !t.contiguous)", "@.all(t, t.contiguous)", View, -2.0),
    ("@.exists(t, t.numel == 0)", "@.all(t, t.numel > 0)", Empty, -2.0),
    ("@.exists(t, t.has_nan)", "@.all(t, !t.has_nan)", Contents, 0.0),
    ("@.exists(t, t.rank == 0)", "@.all(t, t.rank > 0)", Pattern::RankZero, 0.0),
];
const ARRAYS: [Pair; 2] =
    [("0 in @", "!(0 in @)", Value, 0.0), ("!distinct(@)", "distinct(@)", Path, 2.0)];
const FLOATS: [Pair; 6] = [
    ("@ == 0.0", "@ != 0.0", Value, 1.0),
    ("@ == 1.0", "@ != 1.0", Value, 1.5),
    ("@ < 0.0", "@ >= 0.0", Value, 1.5),
    ("@ <= 0.0", "@ > 0.0", Value, 2.0),
    ("abs(@) > 1.0", "abs(@) <= 1.0", Value, 2.0),
    ("!is_finite(@)", "is_finite(@)", Value, 1.0),
];
const FLAGS: [Pair; 1] = [("@", "!@", Path, 0.0)];

/// Each in both its forms.
pub(super) fn of_arguments(contract: &Contract, case: &Case) -> Vec<Trait> {
    let mut all = Vec::new();
    let mut add = |name: &str, pairs: &[Pair]| all.extend(forms(name, pairs));
    add("deterministic", &FLAGS);
    for (declared, arg) in contract.signature.params.iter().zip(case.args.values()) {
        let name = Expr::spelling(&declared.name);
        if declared.ctype.is_pointer() {
            add(&name, &PRESENCE);
        }
        match declared.ctype {
            CType::Tensor if arg.as_tensor().is_some() => {
                [&LAYOUTS[..], &EMPTINESS, &DTYPES].into_iter().for_each(|it| add(&name, it));
                if declared.direction != Direction::Out {
                    add(&name, &SPECIAL_VALUES);
                }
            }
            CType::TensorList => add(&name, &MEMBERS),
            CType::IntArray => add(&name, &ARRAYS),
            CType::Scalar => add(&format!("{name}.value"), &FLOATS),
            CType::Float | CType::Double => add(&name, &FLOATS),
            CType::Bool => add(&name, &FLAGS),
            _ => {}
        }
    }
    all.extend(of_two_tensors(contract, case).into_iter().chain(of_axes(contract, case)));
    all
}

fn forms(name: &str, pairs: &[Pair]) -> Vec<Trait> {
    let mut forms = Vec::new();
    for (odd, usual, pattern, rarity) in pairs {
        let Some(expr) = parsed(&odd.replace('@', name)) else { continue };
        for (text, is_odd) in [(odd, true), (usual, false)] {
            let hides_only = !is_odd && (*pattern == Contents || odd.ends_with("expanded"));
            let pattern = if is_odd { pattern.clone() } else { Path };
            let family = matches!(pattern, View | Null | Contents).then_some(*odd);
            let term = if pattern == Empty && odd.starts_with("@.numel") {
                format!("{name}.numel")
            } else {
                name.to_owned()
            };
            let condition = Condition { text: text.replace('@', name), term, pattern };
            forms.push(Trait {
                condition,
                test: Test::Is(expr.clone(), is_odd),
                rarity: *rarity + if hides_only { HIDING_RARITY } else { 0.0 },
                family,
            });
        }
    }
    forms
}

/// An equation and its denial.
fn equation(left: &str, right: &str, term: &str, unequal: &Pattern, rarity: f32) -> Vec<Trait> {
    let Some(expr) = parsed(&format!("{left} == {right}")) else { return Vec::new() };
    let form = |(is, is_equal, pattern): (&str, bool, Pattern)| Trait {
        condition: Condition { text: format!("{left} {is} {right}"), term: term.into(), pattern },
        test: Test::Is(expr.clone(), is_equal),
        rarity,
        family: None,
    };
    [("==", true, Path), ("!=", false, unequal.clone())].map(form).into()
}

fn of_two_tensors(contract: &Contract, case: &Case) -> Vec<Trait> {
    let whole = case.tensors().filter(|(slot, _)| slot.member.is_none()).take(MAX_COMPARED);
    let params = &contract.signature.params;
    let names = Vec::from_iter(whole.map(|(slot, _)| Expr::spelling(&params[slot.param].name)));
    let mut all = Vec::new();
    for (position, one) in names.iter().enumerate() {
        for other in &names[position + 1..] {
            let [left, right] = [one, other].map(|name| format!("{name}.dtype"));
            all.extend(equation(&left, &right, &left, &Path, 0.5));
            let [left, right] = [one, other].map(|name| format!("{name}.shape"));
            all.extend(equation(&left, &right, one, &Broadcast, 1.0));
        }
    }
    all
}

/// Whether an argument names the first axis, or the last.
fn of_axes(contract: &Contract, case: &Case) -> Vec<Trait> {
    let Some((slot, _)) = case.tensors().next() else { return Vec::new() };
    let rank = format!("{}.rank", tensor_term(case, slot));
    let places = |param: usize| {
        let term = Expr::spelling(&contract.signature.params[param].name);
        let axis = format!("wrap({term}, {rank})");
        [format!("{rank} - 1"), "0".to_owned()].map(|at| equation(&axis, &at, &term, &Path, -1.0))
    };
    axis_params(contract, case).into_iter().flat_map(places).flatten().collect()
}

/// The alignments and comparisons that hold where the quantities have these values.
pub(super) fn of_quantities(all: &[Quantity], values: &[Option<i64>], soc: Soc) -> Vec<Trait> {
    let known = Vec::from_iter(
        all.iter()
            .zip(values)
            .enumerate()
            .filter_map(|(position, (quantity, value))| Some((position, quantity, (*value)?))),
    );
    let mut traits = Vec::new();
    for &(position, quantity, value) in
        known.iter().filter(|it| it.1.is_a_size() && it.1.sort != Sort::Count && it.2 != 0)
    {
        let term = quantity.expr.text();
        let cores = soc.vector_cores().iter().map(|&cores| (cores as i64, 5.0));
        let cores = cores.filter(|_| quantity.sort == Sort::Elements);
        // A block of 32 bytes is the unit of every copy.
        let is_a_block = |period| quantity.sort == Sort::Bytes && period == 32;
        let alignments = ALIGNMENTS.map(|period| {
            (
                period,
                if is_a_block(period) {
                    0.0
                } else if period < 8 {
                    6.0
                } else {
                    3.5
                },
            )
        });
        for (period, rarity) in alignments.into_iter().chain(cores) {
            let is_one = value % period == 0;
            let text =
                format!("{} {} 0", remainder(term, period), if is_one { "==" } else { "!=" });
            let pattern = Pattern::Periodic(period.unsigned_abs());
            traits.push(Trait {
                condition: Condition { text, term: term.to_owned(), pattern },
                test: Test::Multiple { quantity: position, of: period, is_one },
                rarity: rarity
                    + if is_a_block(period) { quantity.rarity / 5.0 } else { quantity.rarity },
                family: None,
            });
        }
    }
    for &(left, one, own) in &known {
        for &(right, other, theirs) in known.iter().filter(|it| it.1.param != one.param) {
            let is_alike = one.measure.is_some() && one.measure == other.measure && left < right;
            let is_a_bound = one.sort == Sort::Number && other.sort == Sort::Length;
            if !is_alike && !is_a_bound {
                continue;
            }
            let is_a_path = matches!(one.sort, Sort::Rank | Sort::ItemSize);
            let term = one.expr.text();
            for (is, allowed) in ORDERS.into_iter().filter(|it| it.1.contains(&own.cmp(&theirs))) {
                traits.push(Trait {
                    condition: Condition {
                        text: format!("{term} {is} {}", other.expr.text()),
                        term: term.to_owned(),
                        pattern: if is_a_path { Path } else { Pattern::LengthWithin },
                    },
                    test: Test::Order { quantities: [left, right], allowed },
                    rarity: one.rarity + other.rarity + if is_alike { 3.0 } else { 4.0 },
                    family: None,
                });
            }
        }
    }
    traits
}

/// The terms whose values are names or modes, and so come in sets.
pub(super) fn choices(contract: &Contract) -> Vec<Expr> {
    let terms = contract.signature.params.iter().flat_map(|declared| {
        let name = Expr::spelling(&declared.name);
        let spec = contract.spec.args.get(&declared.name);
        match declared.ctype {
            CType::Tensor => vec![format!("{name}.dtype"), format!("{name}.format")],
            CType::TensorList => vec![format!("{name}[0].dtype")],
            CType::Scalar => vec![format!("{name}.dtype")],
            CType::Text | CType::DataType => vec![name],
            _ if spec.is_some_and(has_modes) => vec![name],
            _ => Vec::new(),
        }
    });
    terms.filter_map(|term| parsed(&term)).collect()
}
