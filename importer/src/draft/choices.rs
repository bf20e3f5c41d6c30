//! Listing the values that a page names for a string or a mode, so that the search tries each.

use npufuzz_contract::{ArgSpec, Consequence, Contract, Expr, Facet, Spec};
use npufuzz_model::Arg;

use crate::page::{Row, Section};
use crate::pattern;
use crate::reading::{Names, list, named_choices};

/// Only where no rule bounds the parameter. Any other value is `unspecified`.
pub fn list_named(
    spec: &mut Spec,
    contract: &Contract,
    section: &Section,
    rows: &[Option<&Row>],
    names: &Names,
) {
    for (position, param) in contract.signature.params.iter().enumerate() {
        let is_free = |arg: &&mut ArgSpec| {
            !arg.is_bounded()
                && arg.dtypes.is_none()
                && !arg.variants.iter().any(ArgSpec::is_bounded)
        };
        let Some(arg) = spec.args.get_mut(&param.name).filter(is_free) else { continue };
        let mut choices = named_choices((position, param), rows[position], section, names);
        let used = contract.example().and_then(|example| example.args.get(&param.name));
        // A formula, say, is no choice among words.
        if matches!(used, Some(Arg::Text(text)) if !pattern!(r"^\w*$").is_match(text)) {
            continue;
        }
        let named = choices.len();
        choices.extend(used.filter(|used| !choices.contains(used)).cloned());
        let choices: Vec<_> = choices.iter().filter_map(literal).collect();
        // One value alone would keep the search from trying any other.
        if named > 0 && choices.len() > 1 {
            arg.one_of = Expr::parse(&list(&choices)).ok();
            arg.otherwise.insert(Facet::Value, Consequence::Unspecified);
        }
    }
}

fn literal(choice: &Arg) -> Option<String> {
    match choice {
        Arg::Int(number) => Some(number.to_string()),
        Arg::Text(text) => Some(format!("'{}'", text.escape_default())),
        _ => None,
    }
}
