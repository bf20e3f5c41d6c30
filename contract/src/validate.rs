//! What a contract must get right beyond its syntax.

use std::fmt;

use npufuzz_model::{CType, Case, Direction, Signature, SignatureError, nearest};

use crate::expr::BUILT_IN_NAMES;
use crate::extension::SizeSpec;
use crate::schema::Facets;
use crate::{ArgSpec, Contract, Expr, Facet, Spec, StructureKind};

/// Named sizes may build on each other, and are evaluated by recursion.
pub(crate) const MAX_LETS: usize = 64;

pub(crate) struct Problem {
    /// The keys that lead to the place.
    pub path: Vec<String>,
    /// Text that stands at the place.
    pub quote: Option<String>,
    message: String,
}

impl Problem {
    pub fn at(path: &[&str], message: impl ToString) -> Self {
        let path = path.iter().map(|key| (*key).to_owned()).collect();
        Self { path, quote: None, message: message.to_string() }
    }

    /// For a file that holds the contract's keys within this one.
    pub fn under(mut self, key: &str) -> Self {
        self.path.insert(0, key.to_owned());
        self
    }

    fn quoting(self, quote: &str) -> Self {
        Self { quote: Some(quote.to_owned()), ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "`{}`: {}", self.path.join("."), self.message)
    }
}

pub(crate) fn signature(spec: &Spec) -> Result<Signature, Problem> {
    let declarations = spec.signature.iter().map(String::as_str);
    let mut signature =
        Signature::new(&spec.operator, declarations).map_err(|error| match &error {
            SignatureError::OperatorName(_) => Problem::at(&["operator"], error),
            SignatureError::Param(text) => Problem::at(&["signature"], &error).quoting(text),
            _ => Problem::at(&["signature"], error),
        })?;
    if signature.params.is_empty() {
        return Err(Problem::at(&["signature"], "list the parameters, without the last two"));
    }
    let directions = [
        ("outputs", &spec.outputs, Direction::Out),
        ("in_place", &spec.in_place, Direction::InOut),
    ];
    for (key, names, direction) in directions {
        for name in names {
            let param = position(&signature, &[key], name)?;
            signature.params[param].direction = direction;
        }
    }
    Ok(signature)
}

pub(crate) fn example(spec: &Spec, signature: &Signature) -> Result<Option<Case>, Problem> {
    let Some(json) = &spec.example else { return Ok(None) };
    let args = serde_json::from_str(json).map_err(|error| Problem::at(&["example"], error))?;
    let mut case = Case { operator: spec.operator.clone(), args, ..Case::default() };
    signature.conform(&mut case).map_err(|error| Problem::at(&["example"], error))?;
    Ok(Some(case))
}

/// Every name that the contract uses stands for something.
pub(crate) fn references(contract: &Contract) -> Result<(), Problem> {
    let (spec, signature) = (&contract.spec, &contract.signature);
    let check = |path: &[&str], expr: &Expr| {
        contract.check_names(expr).map_err(|error| Problem::at(path, error).quoting(expr.text()))
    };
    if spec.complete && !spec.unread.is_empty() {
        return Err(Problem::at(&["complete"], "a contract with `unread` lines is not complete"));
    }
    match contract.modal() {
        Some(_) => spec.lets.iter().try_for_each(|(name, expr)| check(&["let", name], expr))?,
        None => lets(spec, signature)?,
    }
    for (name, arg) in &spec.args {
        let path = ["args", name];
        let ctype = signature.params[position(signature, &path, name)?].ctype;
        argument(arg, ctype, false).map_err(|message| Problem::at(&path, message))?;
        arg.recipes().into_iter().chain(arg.effects()).try_for_each(|expr| check(&path, expr))?;
    }
    for (id, rule) in &spec.rules {
        rule.when.iter().chain([&rule.holds]).try_for_each(|expr| check(&["rules", id], expr))?;
    }
    for (name, axis) in spec.relations.iter().flat_map(|relations| &relations.batch_axes) {
        position(signature, &["relations", "batch_axes"], name)?;
        check(&["relations", "batch_axes"], axis)?;
    }
    let named =
        contract.extension.references.iter().map(|(name, it)| (vec!["references", name], it));
    for (path, reference) in named.chain(spec.reference.iter().map(|it| (vec!["reference"], it))) {
        reference.expressions().try_for_each(|expr| check(&path, expr))?;
        for name in reference.results.iter().filter(|name| *name != "_") {
            position(signature, &[&path[..], &["results"]].concat(), name)?;
        }
    }
    extension(contract, &check)
}

type Check<'a> = &'a dyn Fn(&[&str], &Expr) -> Result<(), Problem>;

fn extension(contract: &Contract, check: Check<'_>) -> Result<(), Problem> {
    let extension = &contract.extension;
    let size =
        |path: &[&str], size: &SizeSpec| size.expressions().try_for_each(|it| check(path, it));
    extension.sizes.iter().try_for_each(|(name, it)| size(&["sizes", name], it))?;
    for (name, facets) in &extension.args {
        extended_argument(contract, &["args", name], facets, check)?;
    }
    for (mode, stated) in &extension.modes {
        let at = |key, name| ["modes", mode.as_str(), key, name];
        stated.when.iter().try_for_each(|when| check(&["modes", mode, "when"], when))?;
        stated.lets.iter().try_for_each(|(name, expr)| check(&at("let", name), expr))?;
        stated.sizes.iter().try_for_each(|(name, it)| size(&at("sizes", name), it))?;
        for (name, facets) in &stated.args {
            extended_argument(contract, &at("args", name), facets, check)?;
        }
        for (id, rule) in &stated.rules {
            rule.when.iter().chain([&rule.holds]).try_for_each(|it| check(&at("rules", id), it))?;
        }
    }
    Ok(())
}

/// The path ends with the argument's name.
fn extended_argument(
    contract: &Contract,
    path: &[&str],
    facets: &Facets,
    check: Check<'_>,
) -> Result<(), Problem> {
    use StructureKind::{CausalMask, KeepMask, Mask, PackedInt4, Scale};
    let (signature, plain) = (&contract.signature, facets.plain());
    let param = &signature.params[position(signature, path, path[path.len() - 1])?];
    argument(&plain, param.ctype, false).map_err(|message| Problem::at(path, message))?;
    plain.recipes().into_iter().chain(plain.effects()).try_for_each(|expr| check(path, expr))?;
    let is_tensor = |ctype| matches!(ctype, CType::Tensor | CType::TensorList);
    for facets in [facets].into_iter().chain(&facets.variants) {
        let extras = facets.extras();
        extras.expressions().try_for_each(|expr| check(path, expr))?;
        let mut shared = extras.may_share.iter().chain(&extras.must_share);
        let shared = shared.next().map(|name| position(signature, path, name)).transpose()?;
        let shared = shared.map(|input| &signature.params[input]);
        let has_structure = extras.structure.is_some() || extras.expressions().next().is_some();
        let needs_tensor = extras.transposed.is_some()
            || shared.is_some()
            || matches!(extras.structure, Some(Mask | KeepMask | CausalMask | Scale | PackedInt4));
        let problem = if facets.value.is_some() && facets.one_of.is_some() {
            "give `value` or `one_of`, not both"
        } else if needs_tensor && !is_tensor(param.ctype) {
            "only a tensor is transposed, shares memory or has this structure"
        } else if has_structure && !is_tensor(param.ctype) && param.ctype != CType::IntArray {
            "only a tensor or an array of integers has a structure"
        } else if shared.is_some_and(|input| {
            param.direction != Direction::Out
                || input.direction == Direction::Out
                || input.ctype != param.ctype
        }) {
            "only an output shares memory, with an input of its own C type"
        } else {
            continue;
        };
        return Err(Problem::at(path, problem));
    }
    Ok(())
}

/// A size that no call shows would leave every facet that uses it without a value.
pub(crate) fn sizes_show(contract: &Contract) -> Result<(), Problem> {
    let mut sizes = contract.modal().into_iter().flat_map(|modal| &modal.sizes);
    let hidden = sizes
        .find(|size| size.params.is_empty() && size.statements.iter().all(|it| it.1.of.is_none()));
    let problem = "no `shape`, `length` or `value` has this size; use it in one, or give `of`";
    hidden.map_or(Ok(()), |size| Err(Problem::at(&["sizes", &size.name], problem)))
}

/// Whether an expression uses a function or a field that format 1 lacks.
pub(crate) fn has_new_words(spec: &Spec) -> bool {
    let of_args = spec.args.values().flat_map(|arg| arg.recipes().into_iter().chain(arg.effects()));
    let of_rules = spec.rules.values().flat_map(|rule| rule.when.iter().chain([&rule.holds]));
    (spec.lets.values().chain(of_args).chain(of_rules))
        .chain(spec.relations.iter().flat_map(|relations| relations.batch_axes.values()))
        .chain(spec.reference.iter().flat_map(|reference| reference.expressions()))
        .any(Expr::has_new_words)
}

/// A named size may use those above it, which rules out cycles.
fn lets(spec: &Spec, signature: &Signature) -> Result<(), Problem> {
    if spec.lets.len() > MAX_LETS {
        return Err(Problem::at(&["let"], format!("at most {MAX_LETS} names")));
    }
    let mut known: Vec<_> = signature.params.iter().map(|param| param.name.as_str()).collect();
    for (name, expr) in &spec.lets {
        if known.contains(&name.as_str()) || BUILT_IN_NAMES.contains(&name.as_str()) {
            return Err(Problem::at(&["let", name], "the name is taken"));
        }
        expr.check_names(&known).map_err(|error| Problem::at(&["let", name], error))?;
        known.push(name);
    }
    Ok(())
}

fn argument(arg: &ArgSpec, ctype: CType, is_variant: bool) -> Result<(), &'static str> {
    let shaped = [
        &arg.shape,
        &arg.shape_in,
        &arg.rank,
        &arg.numel,
        &arg.broadcasts_with,
        &arg.broadcasts_to,
    ];
    let has_shape = arg.ranks.is_some() || shaped.iter().any(|facet| facet.is_some());
    let has_length =
        [&arg.length, &arg.min_length, &arg.max_length].iter().any(|facet| facet.is_some());
    if arg.when.is_some() != is_variant || is_variant && !arg.variants.is_empty() {
        Err("`when` belongs in each of `variants`, which do not nest")
    } else if has_shape && !matches!(ctype, CType::Tensor | CType::TensorList) {
        Err("only a tensor has a rank or a shape; an array has a `length`")
    } else if has_length && ctype.member().is_none() {
        Err("only a list or an array has a length")
    } else if [Facet::Contents, Facet::Format]
        .iter()
        .filter_map(|facet| arg.otherwise.get(facet))
        .any(|c| c.is_rejected())
    {
        Err("neither contents nor an unlisted format can be `rejected`")
    } else {
        arg.variants.iter().try_for_each(|variant| argument(variant, ctype, true))
    }
}

pub(crate) fn position(signature: &Signature, path: &[&str], name: &str) -> Result<usize, Problem> {
    signature.position(name).ok_or_else(|| {
        let meant = nearest(name, signature.params.iter().map(|param| param.name.as_str()));
        let hint = format!(
            "no parameter is named `{name}`; did you mean `{}`?",
            meant.unwrap_or_default()
        );
        Problem::at(path, hint).quoting(name)
    })
}
