//! A checked contract.

use std::borrow::Cow;

use npufuzz_model::{Case, Signature, Soc};

use crate::{ArgSpec, Expr, ExprError, Scope, Spec, Tag};

#[derive(Debug)]
pub struct Contract {
    pub spec: Spec,
    pub signature: Signature,
    pub(crate) text: String,
    pub(crate) hash: String,
    pub(crate) example: Option<Case>,
    /// By position in the signature.
    pub(crate) args: Vec<ArgSpec>,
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
        let base = &self.args[param];
        let mut facets = Cow::Borrowed(base);
        for variant in self.variants(param) {
            if variant.when.as_ref().is_some_and(|when| when.holds(scope)) {
                facets.to_mut().overlay(variant);
            }
        }
        facets
    }

    pub(crate) fn variants(&self, param: usize) -> &[ArgSpec] {
        let name = &self.signature.params[param].name;
        // Comparing a handful of short names is quicker than hashing one.
        let spec = self.spec.args.iter().find(|entry| entry.0 == name);
        spec.map_or(&[], |entry| &entry.1.variants)
    }

    /// Refuses an expression that names something which this operator does not have.
    pub fn check_names(&self, expr: &Expr) -> Result<(), ExprError> {
        let params = self.signature.params.iter().map(|param| param.name.as_str());
        expr.check_names(
            &params.chain(self.spec.lets.keys().map(String::as_str)).collect::<Vec<_>>(),
        )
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
