//! What the names in an expression stand for.

use indexmap::IndexMap;
use npufuzz_model::{Case, Soc};

use super::name::Name;
use super::{EvalError, Expr, Value};
use crate::modes::Meaning;
use crate::{ANY, Contract, ModeSet};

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
    /// Only one with modes or sizes.
    contract: Option<&'a Contract>,
    modes: ModeSet,
    sizes: Option<&'a [Option<i64>]>,
    broken: Option<&'a [String]>,
    member: usize,
}

impl<'a> Scope<'a> {
    /// Without a contract's named sizes.
    #[inline]
    pub fn new(case: &'a Case, soc: Soc) -> Self {
        Self {
            case,
            soc,
            lets: None,
            contract: None,
            modes: 0,
            sizes: None,
            broken: None,
            member: 0,
        }
    }

    #[inline]
    pub(crate) fn of_contract(self, contract: &'a Contract) -> Self {
        let lets = Some(&contract.spec.lets);
        Self { lets, contract: contract.modal().map(|_| contract), ..self }
    }

    #[inline]
    pub(crate) fn in_modes(self, modes: ModeSet) -> Self {
        Self { modes, ..self }
    }

    /// Gives the named sizes these values, by position, whatever the call shows.
    #[inline]
    pub fn with_sizes(self, sizes: &'a [Option<i64>]) -> Self {
        Self { sizes: Some(sizes), ..self }
    }

    pub(super) fn measuring(self) -> Self {
        Self { sizes: None, member: 0, ..self }
    }

    /// The modes that the call is in, or is taken to be in.
    #[inline]
    pub fn modes(&self) -> ModeSet {
        self.modes
    }

    #[inline]
    pub(crate) fn case(&self) -> &'a Case {
        self.case
    }

    #[inline]
    pub(crate) fn contract(&self) -> Option<&'a Contract> {
        self.contract
    }

    pub(super) fn given_sizes(&self) -> Option<&'a [Option<i64>]> {
        self.sizes
    }

    pub(crate) fn size(&self, size: usize) -> Option<i64> {
        match self.sizes {
            Some(given) => *given.get(size)?,
            None => Some(super::measure(size, self)?.value),
        }
    }

    /// Binds `broken` to the ids of the rules that the case breaks, for regions and suppressions.
    pub fn with_broken(self, ids: &'a [String]) -> Self {
        Self { broken: Some(ids), ..self }
    }

    /// The scope in which `i` is this position in a list.
    #[inline]
    pub fn at_member(self, member: usize) -> Self {
        Self { member, ..self }
    }

    pub(crate) fn soc(&self) -> Soc {
        self.soc
    }

    pub(super) fn definition(&self, name: &str) -> Option<&'a Expr> {
        if let Some(contract) = self.contract
            && let Some(modal) = contract.modal()
        {
            let Meaning::Let(definitions) = modal.names.get(name)? else { return None };
            let mut applying = definitions.iter().filter(|(mode, _)| mode & !self.modes == 0);
            return applying.next_back().map(|(_, definition)| definition);
        }
        self.lets?.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
    }

    pub(super) fn value(&self, name: &Name) -> Result<Value<'a>, EvalError> {
        if let Some(arg) = name.argument(self.case) {
            return Ok(arg.into());
        }
        match &**name {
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
