//! What a contract must get right beyond its syntax.

use std::fmt;

use npufuzz_model::{CType, Case, Direction, Signature, SignatureError, nearest};

use crate::expr::BUILT_IN_NAMES;
use crate::{ArgSpec, Contract, Expr, Facet, Spec};

/// Named sizes may build on each other, and are evaluated by recursion.
const MAX_LETS: usize = 64;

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
    lets(spec, signature)?;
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
    if let Some(reference) = &spec.reference {
        let mut exprs =
            reference.when.iter().chain(&reference.args).chain(reference.kwargs.values());
        exprs.try_for_each(|expr| check(&["reference"], expr))?;
        for name in reference.results.iter().filter(|name| *name != "_") {
            position(signature, &["reference", "results"], name)?;
        }
    }
    Ok(())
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

fn position(signature: &Signature, path: &[&str], name: &str) -> Result<usize, Problem> {
    signature.position(name).ok_or_else(|| {
        let meant = nearest(name, signature.params.iter().map(|param| param.name.as_str()));
        let hint = format!(
            "no parameter is named `{name}`; did you mean `{}`?",
            meant.unwrap_or_default()
        );
        Problem::at(path, hint).quoting(name)
    })
}
