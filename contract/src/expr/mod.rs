//! CEL expressions over a case.
//!
//! The `cel` crate parses them. They are evaluated here, on the case as it lies: every generated
//! case meets dozens of rules, too many to convert it into an interpreter's values first.

mod allowance;
mod compile;
pub(crate) mod contents;
mod eval;
mod functions;
mod measure;
mod name;
mod operators;
mod scope;
mod structure;
mod value;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use npufuzz_model::{Arg, nearest};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub use allowance::{TooCostly, within_steps};
use compile::{Constant, Node};
pub(crate) use measure::measure;
pub use scope::Scope;
pub(crate) use scope::{BUILT_IN_NAMES, argument_name};
pub use structure::{Measure, Read};
pub use value::Value;

const MAX_BYTES: usize = 8192;

#[derive(Clone)]
pub struct Expr(Arc<Compiled>);

struct Compiled {
    text: String,
    root: Node,
    names: Vec<String>,
    has_new_words: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ExprError(String);

/// Why an expression has no value for a case. Routine on invalid cases, so it allocates nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EvalError(pub &'static str);

impl Expr {
    pub fn parse(text: &str) -> Result<Self, ExprError> {
        if text.len() > MAX_BYTES {
            return Err(ExprError(format!("an expression has at most {MAX_BYTES} bytes")));
        }
        let (root, has_new_words) = compile::compile(text)?;
        Ok(Self::of_tree(text.to_owned(), root, has_new_words))
    }

    pub(crate) fn of_int(value: i64) -> Self {
        Self::of_tree(value.to_string(), Node::Constant(Constant::Int(value)), false)
    }

    /// A list of these values, without those that `among` gives a list without.
    pub(crate) fn listing(values: &[Arg], among: Option<&Self>) -> Self {
        let list = Node::List(values.iter().map(|value| Node::Constant(value.into())).collect());
        let text = serde_json::to_string(values).unwrap_or_default();
        let Some(among) = among else { return Self::of_tree(text, list, false) };
        let root = Node::Call("common", functions::common, vec![list, among.0.root.clone()]);
        Self::of_tree(format!("common({text}, {})", among.text()), root, true)
    }

    fn of_tree(text: String, root: Node, has_new_words: bool) -> Self {
        let names: BTreeSet<_> = root.reads().into_iter().map(|read| read.name).collect();
        let names = names.into_iter().collect();
        Self(Arc::new(Compiled { text, root, names, has_new_words }))
    }

    /// Whether it uses a function or a field that format 1 lacks.
    pub(crate) fn has_new_words(&self) -> bool {
        self.0.has_new_words
    }

    pub(crate) fn is_name(&self, name: &str) -> bool {
        matches!(&self.0.root, Node::Name(own) if **own == *name)
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    #[inline]
    pub fn eval<'a>(&'a self, scope: &Scope<'a>) -> Result<Value<'a>, EvalError> {
        allowance::watch(self, eval::eval(&self.0.root, scope))
    }

    /// The value as a list of integers, unless it is null or no such list.
    pub fn ints(&self, scope: &Scope<'_>) -> Option<Vec<i64>> {
        allowance::watch(self, eval::ints(&self.0.root, scope))
    }

    /// Whether the expression is true; one that has no value for the case is not.
    pub fn holds(&self, scope: &Scope<'_>) -> bool {
        matches!(self.eval(scope), Ok(Value::Bool(true)))
    }

    /// The arguments, named sizes and built-in names that it reads.
    pub fn names(&self) -> BTreeSet<&str> {
        self.0.names.iter().map(String::as_str).collect()
    }

    pub(crate) fn sorted_names(&self) -> &[String] {
        &self.0.names
    }

    /// Refuses a name that is neither built in nor in `known`.
    pub fn check_names(&self, known: &[&str]) -> Result<(), ExprError> {
        let is_known = |name: &&str| BUILT_IN_NAMES.contains(name) || known.contains(name);
        match self.names().into_iter().find(|name| !is_known(name)) {
            Some(name) => Err(ExprError::unknown("name", name, known.iter().copied())),
            None => Ok(()),
        }
    }

    /// How an expression spells a parameter: a reserved word gets a trailing `_`.
    pub fn spelling(parameter: &str) -> String {
        let suffix = if scope::RESERVED.contains(&parameter) { "_" } else { "" };
        format!("{parameter}{suffix}")
    }
}

impl ExprError {
    fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let hint = nearest(name, known).map(|meant| format!("; did you mean `{meant}`?"));
        Self(format!("unknown {what} `{name}`{}", hint.unwrap_or_default()))
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(formatter)
    }
}

impl Serialize for Expr {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.text())
    }
}

/// A string is an expression; a number, a boolean or an array stands for itself.
impl<'de> Deserialize<'de> for Expr {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match Arg::deserialize(deserializer)? {
            Arg::Text(text) => text,
            literal => serde_json::to_string(&literal).map_err(de::Error::custom)?,
        };
        Self::parse(&text).map_err(de::Error::custom)
    }
}
