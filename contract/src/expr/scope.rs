//! What the names in an expression stand for.

use indexmap::IndexMap;
use npufuzz_model::{Arg, Case, Soc};

use super::{EvalError, Expr, Value};
use crate::ANY;

pub(crate) const BUILT_IN_NAMES: [&str; 5] = ["soc", "deterministic", "broken", "i", "ANY"];

/// Words that CEL keeps for itself and C allows as names.
pub(super) const RESERVED: [&str; 11] = [
    "as",
    "function",
    "import",
    "in",
    "let",
    "loop",
    "namespace",
    "null",
    "package",
    "type",
    "var",
];

/// The parameter that a name in an expression means.
pub(crate) fn argument_name(name: &str) -> &str {
    name.strip_suffix('_').filter(|word| RESERVED.contains(word)).unwrap_or(name)
}

/// A case, which may be partly built, on a SoC.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    case: &'a Case,
    soc: Soc,
    lets: Option<&'a IndexMap<String, Expr>>,
    broken: Option<&'a [String]>,
    member: usize,
}

impl<'a> Scope<'a> {
    /// Without a contract's named sizes.
    pub fn new(case: &'a Case, soc: Soc) -> Self {
        Self { case, soc, lets: None, broken: None, member: 0 }
    }

    pub(crate) fn with_lets(self, lets: &'a IndexMap<String, Expr>) -> Self {
        Self { lets: Some(lets), ..self }
    }

    /// Binds `broken` to the ids of the rules that the case breaks, for regions and suppressions.
    pub fn with_broken(self, ids: &'a [String]) -> Self {
        Self { broken: Some(ids), ..self }
    }

    /// The scope in which `i` is this position in a list.
    pub fn at_member(self, member: usize) -> Self {
        Self { member, ..self }
    }

    pub(crate) fn soc(&self) -> Soc {
        self.soc
    }

    pub(super) fn definition(&self, name: &str) -> Option<&'a Expr> {
        self.lets?.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
    }

    pub(super) fn argument(&self, name: &str) -> Option<&'a Arg> {
        // Comparing a handful of short names is quicker than hashing one.
        self.case.args.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
    }

    pub(super) fn value(&self, name: &str) -> Result<Value<'a>, EvalError> {
        if let Some(arg) = self.argument(name) {
            return Ok(arg.into());
        }
        match name {
            "soc" => Ok(Value::Text(self.soc.name())),
            "deterministic" => Ok(Value::Bool(self.case.deterministic)),
            "broken" => {
                let ids = self.broken.ok_or(EvalError("the case has not been judged"))?;
                Ok(ids.iter().map(|id| Value::Text(id)).collect())
            }
            "i" => Ok(Value::Int(self.member as i64)),
            "ANY" => Ok(Value::Int(ANY)),
            _ => Err(EvalError("the case has no argument of that name")),
        }
    }
}
