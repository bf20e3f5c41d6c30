//! What a definition says of the arguments of one function.

use indexmap::IndexSet;
use npufuzz_contract::{ArgSpec, Consequence, Expr, Facet, Rule, Spec};
use npufuzz_model::{Arg, CType, Format, Signature, Soc};

use super::prototype::{named, position};
use super::{Attribute, Definition, Listing, Operand, Presence};
use crate::reading::{Measure, Terms, list, quoted};

/// The operands of some SoCs, each with its parameter.
type Placed<'d> = Vec<(usize, &'d Operand)>;

/// Gives what could not be said.
pub fn describe(
    spec: &mut Spec,
    signature: &Signature,
    definition: &Definition,
    is_generated: bool,
) -> Vec<String> {
    let (terms, mut gaps) = (Terms(signature), Vec::new());
    for param in &signature.params {
        let optional =
            (param.ctype.is_pointer() && param.name.ends_with("Optional")).then_some(true);
        spec.args.insert(param.name.clone(), ArgSpec { optional, ..ArgSpec::default() });
    }
    for attribute in &definition.attributes {
        named(signature, &attribute.name)
            .into_iter()
            .for_each(|at| use_default(&mut spec.args[at], attribute));
    }
    let place = |operand| Some((position(signature, definition, operand)?, operand));
    let common: Placed<'_> = definition.operands.iter().filter_map(place).collect();
    let refusal = if is_generated { Consequence::Rejected(None) } else { Consequence::Unspecified };
    let (mut groups, mut others) = (Vec::new(), Vec::new());
    for (name, anew) in &definition.configs {
        let Ok(soc) = name.parse::<Soc>() else { continue };
        spec.socs.insert(soc, true);
        let own = common.iter().map(|&(at, operand)| {
            let is_same =
                |new: &&Operand| new.name == operand.name && new.is_output == operand.is_output;
            (at, anew.iter().find(is_same).unwrap_or(operand))
        });
        if !anew.is_empty() {
            groups.push((format!("dtypes-{soc}"), Some(format!("soc == '{soc}'")), own.collect()));
            others.push(format!("soc != '{soc}'"));
        }
    }
    if spec.socs.is_empty() {
        gaps.push("it is configured for no SoC that the farm knows".into());
    }
    for (at, param) in signature.params.iter().enumerate() {
        if terms.is_tensor(at) && common.iter().all(|(own, _)| *own != at) {
            gaps.push(format!("no input or output is named like `{}`", param.name));
        }
    }
    groups.insert(0, ("dtypes".into(), (!others.is_empty()).then(|| others.join(" && ")), common));
    for (nth, (id, when, mut placed)) in groups.into_iter().enumerate() {
        let when = when.and_then(|when| Expr::parse(&when).ok());
        for &(at, operand) in &placed {
            if operand.presence == Presence::Optional && signature.params[at].ctype.is_pointer() {
                spec.args[at].optional = Some(true);
            }
        }
        // An input that is updated comes twice.
        let mut seen = IndexSet::new();
        placed.retain(|&(at, _)| terms.has(Measure::Dtype, at) && seen.insert(at));
        for &(at, operand) in &placed {
            let (arg, own) = (&mut spec.args[at], facets(at, operand, &placed, terms, refusal));
            match nth {
                0 => *arg = ArgSpec { optional: arg.optional, ..own },
                // A tie of the other SoCs need not hold here.
                _ => {
                    let dtype =
                        own.dtype.clone().or(arg.dtype.as_ref().and(Expr::parse("null").ok()));
                    arg.variants.push(ArgSpec { when: when.clone(), dtype, ..own });
                }
            }
        }
        match combinations(&placed, terms) {
            Ok(Some(holds)) => {
                drop(spec.rules.insert(id, Rule { when, holds, otherwise: refusal, line: None }))
            }
            Ok(None) => {}
            Err(problem) => gaps.push(problem),
        }
    }
    gaps
}

fn use_default(arg: &mut ArgSpec, attribute: &Attribute) {
    let parse = |text: String| Expr::parse(&text).ok();
    match (&attribute.default, attribute.ctype) {
        (Some(Arg::Text(text)), _) => {
            arg.one_of = parse(format!("['{}']", text.escape_default()));
            arg.otherwise.insert(Facet::Value, Consequence::Unspecified);
        }
        (Some(Arg::Int(number)), Some("int64_t" | "double")) => {
            arg.usual = parse(format!("[{number}, {number}]"))
        }
        (Some(Arg::Float(number)), _) => arg.usual = parse(format!("[{number:?}, {number:?}]")),
        _ => {}
    }
}

fn facets(
    at: usize,
    operand: &Operand,
    placed: &Placed<'_>,
    terms: Terms<'_>,
    refusal: Consequence,
) -> ArgSpec {
    let input = |name: &Option<String>| {
        let is_named = |other: &Operand| !other.is_output && Some(&other.name) == name.as_ref();
        placed.iter().find(|&&(own, other)| own != at && is_named(other))
    };
    let leader = input(&operand.dtype_of).or(twin(at, operand, placed));
    let dtypes = distinct(leader.map_or(operand, |leader| leader.1).dtypes.members());
    let formats = distinct(operand.formats.members());
    let of = |measure, &(other, _): &(usize, &Operand)| {
        Expr::parse(&terms.of_first(measure, other)).ok()
    };
    let mut arg = ArgSpec {
        dtype: leader.filter(|_| dtypes.len() != 1).and_then(|leader| of(Measure::Dtype, leader)),
        dtypes: (!dtypes.is_empty()).then_some(dtypes),
        formats: (terms.is_tensor(at) && formats.iter().any(|format| *format != Format::Nd))
            .then_some(formats),
        shape: input(&operand.shape_of).and_then(|leader| of(Measure::Shape, leader)),
        ..ArgSpec::default()
    };
    if arg.shape.is_some() {
        arg.otherwise.insert(Facet::Shape, Consequence::Unspecified);
    }
    // A scalar is cast to the kernel's dtype.
    if !refusal.is_rejected() || !terms.is_tensor(at) {
        arg.otherwise.extend(
            [Facet::Dtype, Facet::DtypeMatch].map(|facet| (facet, Consequence::Unspecified)),
        );
    }
    arg
}

/// An earlier tensor that is always there and has the same column of dtypes.
fn twin<'p, 'd>(
    at: usize,
    operand: &Operand,
    placed: &'p Placed<'d>,
) -> Option<&'p (usize, &'d Operand)> {
    let Listing::Column(own) = &operand.dtypes else { return None };
    placed.iter().take_while(|(other, _)| *other != at).find(|(_, other)| {
        other.presence == Presence::Required
            && matches!(&other.dtypes, Listing::Column(column) if column == own)
    })
}

/// Columns that differ allow only the combinations that they line up to.
fn combinations(placed: &Placed<'_>, terms: Terms<'_>) -> Result<Option<Expr>, String> {
    let mut columns: Vec<(usize, Measure, Vec<String>)> = Vec::new();
    for &(at, operand) in placed.iter().filter(|(at, _)| terms.is_tensor(*at)) {
        if let (Listing::Column(dtypes), None) = (&operand.dtypes, twin(at, operand, placed)) {
            columns.push((at, Measure::Dtype, quoted(dtypes)));
        }
        if let Listing::Column(formats) = &operand.formats {
            columns.push((at, Measure::Format, quoted(formats)));
        }
    }
    columns.retain(|(.., column)| column.iter().any(|member| *member != column[0]));
    let [(.., first), _, ..] = &columns[..] else { return Ok(None) };
    if columns.iter().any(|(.., column)| column.len() != first.len()) {
        return Err("its lists of dtypes and formats differ in length".into());
    }
    let way = |nth: usize| {
        list(&columns.iter().map(|(.., column)| column[nth].clone()).collect::<Vec<_>>())
    };
    let ways = distinct(&(0..first.len()).map(way).collect::<Vec<_>>());
    let agrees = columns.iter().enumerate().map(|(nth, &(at, measure, _))| {
        let (name, own) = (terms.name(at), terms.of_first(measure, at));
        let is_empty = if terms.0.params[at].ctype == CType::TensorList {
            format!(" || size({name}) == 0")
        } else {
            String::new()
        };
        format!("({name} == null{is_empty} || {own} == way[{nth}])")
    });
    let holds = format!("{}.exists(way, {})", list(&ways), agrees.collect::<Vec<_>>().join(" && "));
    Expr::parse(&holds)
        .map(Some)
        .map_err(|error| format!("its combinations of dtypes make no rule: {error}"))
}

fn distinct<T: Clone + Eq + std::hash::Hash>(members: &[T]) -> Vec<T> {
    members.iter().cloned().collect::<IndexSet<_>>().into_iter().collect()
}

pub fn is_typed(arg: &ArgSpec) -> bool {
    arg.dtypes.is_some() || arg.dtype.is_some() || arg.variants.iter().any(is_typed)
}

pub fn copy_dtypes(from: &ArgSpec, to: &mut ArgSpec) {
    (to.dtypes, to.dtype) = (from.dtypes.clone(), from.dtype.clone());
    to.variants.extend(from.variants.iter().cloned());
    to.otherwise.extend(
        from.otherwise
            .iter()
            .filter(|(facet, _)| **facet != Facet::Shape)
            .map(|(facet, then)| (*facet, *then)),
    );
}
