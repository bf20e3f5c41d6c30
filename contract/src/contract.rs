//! A checked contract.

use std::borrow::Cow;
use std::sync::OnceLock;

use npufuzz_model::{Case, Signature, Soc};

use crate::variants::Variants;
use crate::{ArgSpec, Expr, ExprError, Scope, Spec, Tag};

#[derive(Debug)]
pub struct Contract {
    pub spec: Spec,
    pub signature: Signature,
    pub(crate) text: String,
    pub(crate) hash: String,
    pub(crate) meaning_hash: OnceLock<String>,
    pub(crate) example: Option<Case>,
    /// By position in the signature.
    pub(crate) args: Vec<Variants>,
    pub(crate) build_order: Vec<usize>,
    pub(crate) reads: Vec<u64>,
}

impl Contract {
    pub fn operator(&self) -> &str {
        &self.spec.operator
    }

    /// The contract as one TOML file that needs no family.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// A hash of [`Self::text`]; comments and layout do not change it.
    pub fn hash(&self) -> &str {
        &self.hash
    }

    /// The known-good call.
    pub fn example(&self) -> Option<&Case> {
        self.example.as_ref()
    }

    pub fn has_tag(&self, tag: Tag) -> bool {
        self.spec.tags.contains(&tag)
    }

    /// `None` where the page does not say.
    pub fn supports(&self, soc: Soc) -> Option<bool> {
        self.spec.socs.get(&soc).copied()
    }

    /// Positions of the parameters, each after those that its facets read, as far as cycles allow.
    pub fn build_order(&self) -> &[usize] {
        &self.build_order
    }

    /// The parameters that a parameter's facets read, as one bit for each position.
    pub fn reads(&self, param: usize) -> u64 {
        self.reads[param]
    }

    pub fn scope<'a>(&'a self, case: &'a Case, soc: Soc) -> Scope<'a> {
        Scope::new(case, soc).with_lets(&self.spec.lets)
    }

    /// What holds for a parameter in this call: its facets, with the variants that apply.
    pub fn facets(&self, param: usize, scope: &Scope<'_>) -> Cow<'_, ArgSpec> {
        self.args[param].in_call(scope).0
    }

    /// Refuses an expression that names something which this operator does not have.
    pub fn check_names(&self, expr: &Expr) -> Result<(), ExprError> {
        let params = self.signature.params.iter().map(|param| param.name.as_str());
        expr.check_names(
            &params.chain(self.spec.lets.keys().map(String::as_str)).collect::<Vec<_>>(),
        )
    }

    /// Whether an expression reads a name, directly or through named sizes.
    pub fn mentions(&self, expr: &Expr, name: &str) -> bool {
        expr.sorted_names().iter().any(|own| {
            own == name || self.spec.lets.get(own).is_some_and(|size| self.mentions(size, name))
        })
    }

    /// Positions of the parameters that an expression reads, directly or through named sizes.
    pub fn params_of(&self, expr: &Expr) -> Vec<usize> {
        let (mut names, mut seen) = (Vec::from_iter(expr.names()), Vec::new());
        while let Some(name) = names.pop() {
            if !seen.contains(&name) {
                seen.push(name);
                names.extend(self.spec.lets.get(name).into_iter().flat_map(Expr::names));
            }
        }
        let mut params: Vec<_> =
            seen.iter().filter_map(|name| self.signature.position(name)).collect();
        params.sort_unstable();
        params
    }
}
