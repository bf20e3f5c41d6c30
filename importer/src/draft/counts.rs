//! A number that repeats the length of an axis. As a free rule the generator would meet that only by
//! chance, so it becomes the number's one choice.

use npufuzz_contract::{ArgSpec, Consequence, Expr, Facet, Rule, Spec};

use crate::reading::Terms;
use crate::syntax::{Operator, Term};

pub fn derive_counts(spec: &mut Spec, terms: Terms<'_>) {
    for (id, rule) in spec.rules.clone() {
        if derive(spec, &rule, terms).is_some() {
            spec.rules.shift_remove(&id);
        }
    }
}

fn derive(spec: &mut Spec, rule: &Rule, terms: Terms<'_>) -> Option<()> {
    let holds = Term::of(&rule.holds);
    let [length, Term::Name(count)] = holds.operands(Operator::Equals)? else { return None };
    let (tensor, Term::Int(0..)) = length.length_of()? else { return None };
    let param = terms.0.position(count)?;
    let is_demanded = rule.when.is_none() && matches!(rule.otherwise, Consequence::Rejected(_));
    let is_of_input = !spec.outputs.iter().any(|output| output == tensor);
    let is_count = terms.is_whole(param) && !terms.is_list(param);
    (is_demanded && is_of_input && is_count && !shapes_a_tensor(spec, count, terms))
        .then_some(())?;

    let arg = spec.args.get_mut(count)?;
    let stated = arg.otherwise.get(&Facet::Value).copied();
    let is_free = arg.one_of.is_none() && arg.axis_of.is_none() && arg.variants.is_empty();
    (is_free && stated != Some(Consequence::Unspecified)).then_some(())?;
    let keeps_code = !arg.is_bounded() || stated == Some(rule.otherwise);
    arg.one_of = Some(Expr::parse(&format!("[{length}]")).ok()?);
    arg.otherwise.insert(
        Facet::Value,
        if keeps_code { rule.otherwise } else { Consequence::Rejected(None) },
    );
    arg.lines.extend(rule.line.map(|line| (Facet::Value, line)));
    Some(())
}

/// Such a number is chosen first, and cannot follow a tensor as well.
fn shapes_a_tensor(spec: &Spec, count: &str, terms: Terms<'_>) -> bool {
    let is_tensor = |name: &str| terms.0.position(name).is_some_and(|param| terms.is_tensor(param));
    let inputs =
        spec.args.iter().filter(|(name, _)| is_tensor(name) && !spec.outputs.contains(name));
    let mut recipes = inputs.map(|(_, arg)| arg).flat_map(ArgSpec::recipes);
    recipes.any(|recipe| recipe.names().contains(count))
}
