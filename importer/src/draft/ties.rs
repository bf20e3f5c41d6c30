//! Free rules that give single axes their lengths. The generator would meet those only by chance,
//! so they become the tensor's shape.

use npufuzz_contract::{ArgSpec, Consequence, Expr, Facet, Rule, Spec};

use crate::reading::{Terms, list};
use crate::syntax::{Operator, Term};

/// With more ranks, a shape for each would be harder to read than the rule.
const MAX_RANKS: usize = 3;

struct Tie {
    id: String,
    axis: usize,
    length: Term,
}

pub fn derive_shapes(spec: &mut Spec, terms: Terms<'_>) {
    for param in (0..terms.0.params.len()).filter(|&param| !terms.is_list(param)) {
        let name = &terms.0.params[param].name;
        let mut ties: Vec<Tie> = Vec::new();
        for (id, rule) in &spec.rules {
            if let Some((axis, length)) = tie(rule, param, spec, terms)
                && ties.iter().all(|known| known.axis != axis)
            {
                ties.push(Tie { id: id.clone(), axis, length });
            }
        }
        let Some(arg) = spec.args.get_mut(name) else { continue };
        if let Some(shapes) = shapes(arg, &ties) {
            let rules: Vec<_> =
                ties.iter().filter_map(|tie| spec.rules.shift_remove(&tie.id)).collect();
            write(arg, &shapes, &rules);
        }
    }
}

/// The axis of `param` and its length, if that comes from a number or an earlier input.
fn tie(rule: &Rule, param: usize, spec: &Spec, terms: Terms<'_>) -> Option<(usize, Term)> {
    let own = terms.name(param);
    let present = Term::Binary(Operator::Differs, [Term::Name(own.clone()), Term::Null].into());
    let is_demanded = rule.when.iter().all(|when| Term::of(when) == present)
        && matches!(rule.otherwise, Consequence::Rejected(_));
    let holds = is_demanded.then(|| Term::of(&rule.holds))?;
    let [left, right] = holds.operands(Operator::Equals)?;
    let is_source = |other: &str| {
        let follows =
            |arg: &ArgSpec| arg.recipes().iter().any(|expr| expr.names().contains(own.as_str()));
        terms.0.position(other).is_some_and(|at| at < param || !terms.is_tensor(at))
            && !spec.args.get(other).is_some_and(follows)
    };
    [(left, right), (right, left)].into_iter().find_map(|(side, length)| {
        let (name, &Term::Int(axis)) = side.length_of()? else { return None };
        let is_test = |part: &Term| {
            matches!(part, Term::Binary(Operator::And | Operator::Or | Operator::Equals, _))
        };
        let names_sources =
            Expr::parse(&length.to_string()).ok()?.names().into_iter().all(is_source);
        (name == own && !length.any(&is_test) && names_sources)
            .then_some((axis.try_into().ok()?, length.clone()))
    })
}

/// One for each rank.
fn shapes(arg: &ArgSpec, ties: &[Tie]) -> Option<Vec<String>> {
    let (ranks, last) = (arg.ranks?, ties.iter().map(|tie| tie.axis).max()?);
    let holds_all =
        arg.numel.as_ref().map(|all| ties.iter().any(|tie| tie.length == Term::of(all)));
    let is_shaped = |one: &ArgSpec| {
        [&one.shape, &one.shape_in, &one.broadcasts_with, &one.broadcasts_to]
            .iter()
            .any(|facet| facet.is_some())
            || one.otherwise.get(&Facet::Shape) == Some(&Consequence::Unspecified)
    };
    let is_free = !is_shaped(arg)
        && arg.variants.iter().all(|one| !is_shaped(one) && one.ranks.is_none())
        && holds_all != Some(false);
    let fits = ranks.iter().count() <= MAX_RANKS && ranks.iter().all(|rank| rank > last);
    let rest = if holds_all.is_some() { "1" } else { "ANY" };
    let length = |axis| {
        ties.iter()
            .find(|tie| tie.axis == axis)
            .map_or(rest.to_owned(), |tie| tie.length.to_string())
    };
    (is_free && fits).then(|| {
        ranks.iter().map(|rank| list(&(0..rank).map(length).collect::<Vec<_>>())).collect()
    })
}

fn write(arg: &mut ArgSpec, shapes: &[String], rules: &[Rule]) {
    match shapes {
        [only] => arg.shape = Expr::parse(only).ok(),
        _ => arg.shape_in = Expr::parse(&list(shapes)).ok(),
    }
    let code = Some(rules[0].otherwise)
        .filter(|&first| arg.numel.is_none() && rules.iter().all(|rule| rule.otherwise == first));
    arg.numel = None;
    arg.otherwise.insert(Facet::Shape, code.unwrap_or(Consequence::Rejected(None)));
    arg.lines.extend(rules[0].line.map(|line| (Facet::Shape, line)));
}
