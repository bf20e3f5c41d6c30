//! The whole numbers of a call that a kernel may be counting.

use npufuzz_contract::{Contract, Expr};
use npufuzz_model::{CType, Case, Condition, Direction, Pattern, Soc};

use super::parsed;
use crate::triage::conditions::number_pattern;
use crate::triage::law::{Law, remainder};
use crate::triage::terms::{axis_params, length_pattern, tensor_term};

/// The tensors that size a kernel's work come first in a signature.
const MAX_INPUTS: usize = 5;
const MAX_OUTPUTS: usize = 2;
/// A shorter period is an alignment.
const SHORTEST_TILE: u64 = 257;
const MAX_AXIS_PARAMS: usize = 2;

pub(super) struct Quantity {
    pub expr: Expr,
    pub sort: Sort,
    pub param: usize,
    /// Quantities of two arguments are compared if this is the same.
    pub measure: Option<&'static str>,
    /// What it costs beyond its spelling, since kernels seldom depend on it.
    pub rarity: f32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Sort {
    /// Of one axis.
    Length,
    Elements,
    Bytes,
    /// Of the members of a list.
    Count,
    Rank,
    ItemSize,
    /// An argument that is a number, or a member of an array.
    Number,
    Contents,
    /// The bytes after the last whole tile of so many elements.
    Tail(u64),
}

impl Quantity {
    pub fn is_a_size(&self) -> bool {
        matches!(self.sort, Sort::Length | Sort::Elements | Sort::Bytes | Sort::Count)
    }

    pub fn is_per_core(&self) -> bool {
        self.expr.text().starts_with("ceil_div(")
    }

    /// What a condition on it is about.
    pub fn term(&self) -> &str {
        let text = self.expr.text();
        let tiled = text.rsplit_once(" % ").filter(|_| matches!(self.sort, Sort::Tail(_)));
        tiled.map_or(text, |(term, _)| term)
    }

    pub fn is_a_rank(&self) -> bool {
        self.sort == Sort::Rank
    }

    pub fn pattern(&self, law: &Law) -> Pattern {
        match self.sort {
            Sort::Length | Sort::Elements | Sort::Bytes | Sort::Count => length_pattern(law),
            Sort::Rank if law.to == Some(0) => Pattern::RankZero,
            Sort::Rank | Sort::ItemSize => Pattern::Path,
            Sort::Number => number_pattern(law),
            Sort::Contents => Pattern::Contents,
            Sort::Tail(tile) => Pattern::Periodic(tile),
        }
    }
}

/// Those of the arguments that `case` has.
pub(super) fn of(contract: &Contract, case: &Case, soc: Soc) -> Vec<Quantity> {
    let params = &contract.signature.params;
    let axes = axis_params(contract, case).into_iter().take(MAX_AXIS_PARAMS);
    let axes = Vec::from_iter(axes.map(|param| Expr::spelling(&params[param].name)));
    let (mut all, mut inputs, mut outputs) = (Vec::new(), 0, 0);
    for (param, (declared, arg)) in params.iter().zip(case.args.values()).enumerate() {
        let name = Expr::spelling(&declared.name);
        let is_output = declared.direction == Direction::Out;
        let mut add = |text: String, sort, measure, rarity: f32| {
            // An output mostly has its sizes from an input, which a reader would rather hear of.
            let rarity = rarity + if is_output { 0.75 } else { 0.0 };
            all.extend(parsed(&text).map(|expr| Quantity { expr, sort, param, measure, rarity }));
        };
        if declared.ctype.member().is_some() {
            add(format!("size({name})"), Sort::Count, Some("size"), 0.0);
        }
        match declared.ctype {
            CType::Tensor | CType::TensorList => {
                let (count, most) =
                    if is_output { (&mut outputs, MAX_OUTPUTS) } else { (&mut inputs, MAX_INPUTS) };
                let first = arg.members().iter().find_map(|member| member.as_tensor());
                let Some(first) = first.filter(|_| *count < most) else { continue };
                *count += 1;
                let mut name = name;
                if declared.ctype == CType::TensorList {
                    add(format!("max({name}.map(t, t.numel))"), Sort::Elements, None, 0.0);
                    name = format!("{name}[0]");
                }
                sizes(&name, &axes, (*count == 1).then_some(soc), &mut add);
                if !is_output && first.dtype.is_integer() {
                    for end in ["min", "max"] {
                        add(format!("{name}.{end}"), Sort::Contents, None, 3.0);
                    }
                }
            }
            CType::IntArray => {
                for (text, rarity) in [("min(@)", 0.0), ("max(@)", 0.0), ("@[-1]", 1.5)] {
                    add(text.replace('@', &name), Sort::Number, None, rarity);
                }
                add(format!("product({name})"), Sort::Elements, None, 1.0);
                for member in 0..arg.members().len().min(6) {
                    add(format!("{name}[{member}]"), Sort::Number, None, 1.5);
                }
            }
            CType::Scalar => {
                add(format!("{name}.value"), Sort::Number, None, 1.0);
                add(format!("int(abs({name}))"), Sort::Number, None, 1.0);
            }
            CType::Int8 | CType::Int32 | CType::Int | CType::Int64 | CType::Uint64 => {
                let rarity = if axes.contains(&name) { 6.0 } else { 0.0 };
                add(format!("abs({name})"), Sort::Number, None, rarity + 1.0);
                add(name, Sort::Number, None, rarity);
            }
            _ => {}
        }
    }
    all
}

/// For each tile that mapping found. A kernel may count its tile in elements and its tail in bytes.
pub(super) fn tails(contract: &Contract, case: &Case, mapped: &[Condition]) -> Vec<Quantity> {
    let params = &contract.signature.params;
    let first =
        |direction| case.tensors().find(|(slot, _)| params[slot.param].direction == direction);
    let tensors = Vec::from_iter([Direction::In, Direction::Out].into_iter().filter_map(first));
    let mut tails = Vec::new();
    for condition in mapped {
        let Pattern::Periodic(tile @ SHORTEST_TILE..) = condition.pattern else { continue };
        for (slot, _) in &tensors {
            let rest = remainder(&condition.term, tile as i64);
            let expr = parsed(&format!("{rest} * {}.itemsize", tensor_term(case, *slot)));
            let (sort, param) = (Sort::Tail(tile), slot.param);
            tails.extend(expr.map(|expr| Quantity {
                expr,
                sort,
                param,
                measure: None,
                rarity: -3.0,
            }));
        }
    }
    tails
}

/// Kernels see a tensor as rows and columns, split at a fixed axis or at one that is an argument.
/// They copy bytes, and the cores of `soc` share the rows.
fn sizes(
    tensor: &str,
    axes: &[String],
    soc: Option<Soc>,
    add: &mut impl FnMut(String, Sort, Option<&'static str>, f32),
) {
    use Sort::{Bytes, Elements, ItemSize, Length, Rank};
    let mut add = |text: &str, sort, measure, rarity| {
        add(text.replace('@', tensor), sort, measure, rarity);
    };
    for (text, sort, rarity) in [
        ("@.numel", Elements, 0.0),
        ("@.rank", Rank, 0.0),
        ("@.itemsize", ItemSize, 1.0),
        ("@.shape[-1]", Length, 0.0),
        ("@.shape[0]", Length, 0.5),
        ("@.shape[-2]", Length, 1.0),
        ("@.shape[1]", Length, 1.5),
    ] {
        add(text, sort, Some(text), rarity);
    }
    for (text, sort, rarity) in [
        ("@.bytes", Bytes, 0.5),
        ("@.rows", Elements, 1.0),
        ("@.shape[2]", Length, 2.5),
        ("@.shape[-3]", Length, 2.5),
        ("@.shape[-1] * @.itemsize", Bytes, 0.0),
        ("after(@, 0)", Elements, 2.0),
        ("after(@, 1)", Elements, 2.0),
        ("max(@.shape)", Elements, 4.0),
    ] {
        add(text, sort, None, rarity);
    }
    let mut shared = vec!["@.rows".to_owned(), "@.numel".to_owned()];
    for axis in axes {
        add(&format!("@.shape[{axis}]"), Length, Some("along"), -0.5);
        add(&format!("before(@, {axis})"), Elements, None, 0.0);
        add(&format!("after(@, {axis})"), Elements, None, 0.0);
        add(&format!("@.numel / @.shape[{axis}]"), Elements, None, 0.0);
        add(&format!("@.shape[{axis}] * @.itemsize"), Bytes, None, -0.5);
        add(&format!("after(@, {axis}) * @.itemsize"), Bytes, None, -0.5);
        shared.push(format!("before(@, {axis})"));
    }
    for cores in soc.iter().flat_map(|soc| soc.vector_cores()) {
        for work in &shared {
            add(&format!("ceil_div({work}, {cores})"), Elements, None, 1.5);
        }
    }
}
