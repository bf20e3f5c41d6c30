//! Operator contracts, and the judge that gives a case its verdict.

mod consequence;
mod contract;
mod correction;
mod coverage;
mod explain;
mod expr;
mod extension;
mod facets;
mod judge;
mod load;
mod meaning;
mod modes;
mod promotion;
mod ranks;
mod recorded;
mod schema;
mod shapes;
mod structure;
mod validate;
mod variants;

pub use consequence::Consequence;
pub use contract::Contract;
pub use correction::Correction;
pub use coverage::{ArgumentGaps, Coverage, Gaps, ModeGap, Split};
pub use expr::{EvalError, Expr, ExprError, Measure, Read, Scope, TooCostly, Value, within_steps};
pub use extension::Extension;
pub use judge::{Broken, Judgement, Verdict};
pub use load::ContractError;
pub use modes::{Anchor, Limits, Measured, Modal, ModeSet};
pub use promotion::{castable, promote, promote_scalar};
pub use ranks::Ranks;
pub use schema::{
    ArgSpec, Comparable, Contents, FORMAT, Facet, Origin, Reference, Relations, Rule, Spec, Tag,
};
pub use shapes::{ANY, broadcast};
pub use structure::{Demand, Structure, StructureKind};
