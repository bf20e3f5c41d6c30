//! Writing the rules of each SoC as differences from those that hold on all.

use indexmap::IndexMap;
use npufuzz_contract::{ArgSpec, Expr, Rule, Spec};
use npufuzz_model::Soc;
use toml::Table;

use super::sheet::Sheet;
use crate::reading::{list, quoted};
use crate::rule_ids;

pub fn merge(common: &Sheet<'_>, by_soc: &[(Soc, Sheet<'_>)], spec: &mut Spec) {
    let signature = common.terms.0;
    for (position, param) in signature.params.iter().enumerate() {
        let base = ArgSpec { variants: Vec::new(), ..common.args[position].clone() };
        let own =
            |sheet: &Sheet<'_>| difference(&base, &sheet.args[position]).into_iter().collect();
        let conditional = |sheet: &Sheet<'_>| sheet.args[position].variants.clone();
        let mut variants = Vec::new();
        for (variant, socs) in grouped(by_soc, own) {
            variants.push(ArgSpec { when: guard(Some(&socs), None), ..variant });
        }
        for (variant, socs) in grouped(by_soc, conditional) {
            let socs = (socs.len() < by_soc.len()).then_some(socs);
            variants
                .push(ArgSpec { when: guard(socs.as_deref(), variant.when.as_ref()), ..variant });
        }
        spec.args.insert(param.name.clone(), ArgSpec { variants, ..base });
    }
    let mut rules = IndexMap::new();
    for ((param, rule), socs) in grouped(by_soc, |sheet| sheet.rules.clone()) {
        let socs = (socs.len() < by_soc.len()).then_some(socs);
        let rule = Rule { when: guard(socs.as_deref(), rule.when.as_ref()), ..rule };
        rule_ids::insert(&mut rules, &signature.params[param].name, rule);
    }
    spec.rules = rules;
    spec.lets = common.lets.iter().cloned().collect();
}

/// Each distinct item, with the SoCs that have it.
fn grouped<T: PartialEq>(
    by_soc: &[(Soc, Sheet<'_>)],
    items: impl Fn(&Sheet<'_>) -> Vec<T>,
) -> Vec<(T, Vec<Soc>)> {
    let mut groups: Vec<(T, Vec<Soc>)> = Vec::new();
    for (soc, sheet) in by_soc {
        for item in items(sheet) {
            match groups.iter_mut().find(|(known, _)| *known == item) {
                Some((_, socs)) if socs.contains(soc) => {}
                Some((_, socs)) => socs.push(*soc),
                None => groups.push((item, vec![*soc])),
            }
        }
    }
    groups
}

fn guard(socs: Option<&[Soc]>, condition: Option<&Expr>) -> Option<Expr> {
    let on_soc = socs.map(|socs| match socs {
        [only] => format!("soc == '{only}'"),
        _ => format!("soc in {}", list(&quoted(socs))),
    });
    let tests: Vec<_> =
        on_soc.into_iter().chain(condition.map(|expr| expr.text().to_owned())).collect();
    (!tests.is_empty()).then(|| Expr::parse(&tests.join(" && ")).ok())?
}

/// The fields of `special` that `base` lacks or has otherwise; nothing, if only lines differ.
fn difference(base: &ArgSpec, special: &ArgSpec) -> Option<ArgSpec> {
    let mut special = ArgSpec { variants: Vec::new(), ..special.clone() };
    if same_members(&base.dtypes, &special.dtypes) {
        special.dtypes = None;
    }
    special.otherwise.retain(|facet, stated| base.otherwise.get(facet) != Some(stated));
    special.lines.retain(|facet, line| base.lines.get(facet) != Some(line));
    let (known, mut fields) = (Table::try_from(base).ok()?, Table::try_from(special).ok()?);
    fields.retain(|key, value| known.get(key) != Some(value));
    fields.keys().any(|key| key != "lines").then(|| fields.try_into().ok())?
}

fn same_members<T: PartialEq>(left: &Option<Vec<T>>, right: &Option<Vec<T>>) -> bool {
    left.as_ref().zip(right.as_ref()).is_some_and(|(left, right)| {
        left.len() == right.len() && left.iter().all(|member| right.contains(member))
    })
}
