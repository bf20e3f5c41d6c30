//! A broken rule in words: what the call has, and what the page wants.

use npufuzz_model::{Arg, Case, Soc, Tensor};

use crate::facets::{self, Check};
use crate::{ArgSpec, Broken, Contract, Expr, Facet, Scope, Value};

/// Of a longer list, only the first members are shown.
const SHOWN_MEMBERS: usize = 12;

impl Contract {
    /// Such as "`out` has shape [4, 4], but must have shape [0, 8]". Names stand in backticks.
    pub fn explain(&self, rule: &Broken, case: &Case, soc: Soc) -> String {
        let scope = self.scope(case, soc);
        match rule.param.zip(rule.facet) {
            Some((param, facet)) => self.explain_facet(param, facet, scope),
            None => self.explain_free(&rule.id, scope),
        }
    }

    fn explain_facet(&self, param: usize, facet: Facet, scope: Scope<'_>) -> String {
        let (spec, whole) = (self.facets(param, &scope), &scope.case().args[param]);
        let declared = &self.signature.params[param];
        let breaks_it = |(position, member): &(usize, &Arg)| {
            let mut is_broken = facet == Facet::NullMember && **member == Arg::Null;
            let scope = scope.at_member(*position);
            facets::check(&spec, declared.ctype, member, &scope, &mut |checked, check| {
                is_broken |= checked == facet && matches!(check, Check::Broken | Check::Unpromised);
            });
            is_broken
        };
        let (name, arg, scope) = match whole.members().iter().enumerate().find(breaks_it) {
            Some((position, member)) if matches!(whole, Arg::List(_)) => {
                (format!("{}[{position}]", declared.name), member, scope.at_member(position))
            }
            _ => (declared.name.clone(), whole, scope),
        };
        let mut demands = demands(&spec, facet, &scope);
        if let (Facet::Contents | Facet::Order, Some(Ok(structure))) =
            (facet, self.structure(param, &scope))
        {
            let total = structure.total.map(|total| format!(" with a total of {total}"));
            demands.push(format!(
                "be well-formed `{}`{}",
                structure.kind,
                total.unwrap_or_default()
            ));
        }
        match (observed(arg, facet), demands.is_empty()) {
            (has, false) => format!("`{name}` {has}, but must {}", demands.join(" and ")),
            (has, true) if rule_is_stated(&spec, facet) => {
                format!("`{name}` {has}, which is not allowed in this call")
            }
            (has, true) => format!("`{name}` {has}, which is not promised to work"),
        }
    }

    fn explain_free(&self, id: &str, scope: Scope<'_>) -> String {
        let of_modes = self.modal().into_iter().flat_map(|modal| modal.rules_in(&scope));
        if let Some((_, rule)) = self.spec.rules.iter().chain(of_modes).find(|rule| rule.0 == id) {
            let values = rule.holds.names().into_iter().filter_map(|name| {
                let expr = Expr::parse(name).ok()?;
                Some(format!("`{name}` is {}", spelt(&expr.eval(&scope).ok()?)))
            });
            let when = rule.when.as_ref().map(|when| format!(" where `{}`", when.text()));
            let (holds, values) = (rule.holds.text(), Vec::from_iter(values).join(", "));
            return format!("`{holds}` must hold{}, but {values}", when.unwrap_or_default());
        }
        match id.rsplit_once('-') {
            Some((name, "size")) => self.explain_size(name, &scope),
            Some((group, "unlisted")) => {
                Some(format!("the arguments make up no `{group}` mode that is described"))
            }
            Some((mode, "combination")) => {
                Some(format!("mode `{mode}` is combined with one that it excludes"))
            }
            Some((output, "sharing")) => {
                Some(format!("`{output}` shares an input's memory otherwise than is promised"))
            }
            _ => None,
        }
        .unwrap_or_else(|| id.replace('-', " "))
    }

    fn explain_size(&self, name: &str, scope: &Scope<'_>) -> Option<String> {
        let modal = self.modal()?;
        let size = modal.size_names().position(|known| known == name)?;
        let (value, limits) = (modal.measure(size, scope)?.value, modal.limits(size, scope)?);
        let demand = match &limits.one_of {
            Some(listed) if !listed.contains(&value) => format!("be one of {listed:?}"),
            _ if value > limits.max => format!("be at most {}", limits.max),
            _ if value < limits.min.max(1) => format!("be at least {}", limits.min.max(1)),
            _ if value.checked_rem(limits.multiple_of).is_some_and(|rest| rest != 0) => {
                format!("be a multiple of {}", limits.multiple_of)
            }
            _ => format!("divide {}", limits.divides),
        };
        Some(format!("the size `{name}` is {value}, but must {demand}"))
    }
}

fn rule_is_stated(spec: &ArgSpec, facet: Facet) -> bool {
    match facet {
        Facet::Null | Facet::NullMember | Facet::Absent => true,
        Facet::Empty => spec.empty.is_some(),
        Facet::Strided => spec.strided.is_some(),
        _ => false,
    }
}

fn observed(arg: &Arg, facet: Facet) -> String {
    match (facet, arg) {
        (_, Arg::Null) => "is a null pointer".to_owned(),
        (Facet::Absent, _) => "is given".to_owned(),
        (Facet::Length, _) => format!("has length {}", arg.members().len()),
        (Facet::Dtype | Facet::DtypeMatch, Arg::Tensor(it)) => format!("is {}", it.dtype),
        (Facet::Dtype | Facet::DtypeMatch, Arg::Scalar(it)) => format!("is {}", it.dtype),
        (Facet::Rank, Arg::Tensor(it)) => format!("has rank {}", it.rank()),
        (Facet::Format | Facet::FormatMatch, Arg::Tensor(it)) => {
            format!("has format {}", it.format)
        }
        (Facet::Empty, Arg::Tensor(it)) => format!("is empty, with shape {:?}", it.shape),
        (Facet::Strided, Arg::Tensor(it)) => format!("has strides {:?}", it.effective_strides()),
        (Facet::Contents, Arg::Tensor(it)) => contents(it),
        (_, Arg::Tensor(it)) => format!("has shape {:?}", it.shape),
        _ => format!("is {}", spelt(&arg.into())),
    }
}

fn contents(tensor: &Tensor) -> String {
    let nan = if tensor.has_nan() { " and NaN" } else { "" };
    match tensor.extremes() {
        Some([least, greatest]) if least == greatest => format!("holds {least}{nan}"),
        Some([least, greatest]) => format!("holds values from {least} to {greatest}{nan}"),
        None => "holds NaN".to_owned(),
    }
}

/// What the facet asks for, each phrase to follow "must".
fn demands(spec: &ArgSpec, facet: Facet, scope: &Scope<'_>) -> Vec<String> {
    let bounds = [
        ("be at least", &spec.min),
        ("be at most", &spec.max),
        ("be above", &spec.above),
        ("be below", &spec.below),
        ("be one of", &spec.one_of),
        ("name an axis of a tensor of rank", &spec.axis_of),
    ];
    let derived: &[(&str, &Option<Expr>)] = match facet {
        Facet::DtypeMatch => &[
            ("be", &spec.dtype),
            ("have a common type with", &spec.promotes_with),
            ("be able to take the values of", &spec.cast_from),
        ],
        Facet::Rank => &[("have rank", &spec.rank)],
        Facet::Shape => &[
            ("have shape", &spec.shape),
            ("have one of the shapes", &spec.shape_in),
            ("broadcast with", &spec.broadcasts_with),
            ("broadcast to", &spec.broadcasts_to),
            ("have an element count of", &spec.numel),
        ],
        Facet::Size => &[
            ("end in lengths of at least", &spec.min_shape),
            ("end in lengths of at most", &spec.max_shape),
            ("end in multiples of", &spec.multiples),
        ],
        Facet::FormatMatch => &[("have format", &spec.format)],
        Facet::Length => &[
            ("have length", &spec.length),
            ("have a length of at least", &spec.min_length),
            ("have a length of at most", &spec.max_length),
        ],
        Facet::Value | Facet::Contents => &bounds,
        _ => &[],
    };
    let phrase = |(words, expr): &(&str, &Option<Expr>)| {
        let expr = expr.as_ref()?;
        let value = expr.eval(scope).ok().filter(|value| !value.is_null()).map(|it| spelt(&it));
        Some(match value? {
            value if expr.names().is_empty() => format!("{words} {value}"),
            value => format!("{words} {value} (`{}`)", expr.text()),
        })
    };
    let is_ordered = matches!(facet, Facet::Order | Facet::Contents);
    let is_distinct =
        spec.distinct == Some(true) || facet == Facet::Order && spec.axis_of.is_some();
    let listed = [
        spec.dtypes.as_deref().filter(|_| facet == Facet::Dtype).map(|all| one_of("be", all)),
        spec.formats.as_deref().filter(|_| facet == Facet::Format).map(|all| one_of("be", all)),
        spec.ranks.filter(|_| facet == Facet::Rank).map(|ranks| format!("have rank {ranks}")),
        (is_ordered && is_distinct).then(|| "have nothing twice".to_owned()),
        (is_ordered && spec.sorted == Some(true)).then(|| "never decrease".to_owned()),
    ];
    listed.into_iter().flatten().chain(derived.iter().filter_map(phrase)).collect()
}

fn one_of(verb: &str, choices: &[impl ToString]) -> String {
    match Vec::from_iter(choices.iter().map(ToString::to_string)).as_slice() {
        [others @ .., last] if !others.is_empty() => {
            format!("{verb} {} or {last}", others.join(", "))
        }
        few => format!("{verb} {}", few.concat()),
    }
}

fn spelt(value: &Value<'_>) -> String {
    match value {
        Value::Null => "null".to_owned(),
        Value::Bool(flag) => flag.to_string(),
        Value::Int(number) => number.to_string(),
        Value::Float(number) => format!("{number:?}"),
        Value::Text(text) => text.escape_debug().to_string(),
        Value::Tensor(tensor) => format!("{} {:?}", tensor.dtype, tensor.shape),
        Value::Scalar(scalar) => scalar.value.to_string(),
        Value::List(members) => {
            let more = (members.len() > SHOWN_MEMBERS).then(|| "…".to_owned());
            let shown = members.iter().take(SHOWN_MEMBERS).map(spelt).chain(more);
            format!("[{}]", Vec::from_iter(shown).join(", "))
        }
    }
}
