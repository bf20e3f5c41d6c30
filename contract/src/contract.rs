//! A checked contract.

use std::borrow::Cow;
use std::sync::OnceLock;

use npufuzz_model::{Case, Signature, Soc};

use crate::variants::Variants;
use crate::{
    ArgSpec, Expr, ExprError, Extension, Modal, ModeSet, Reference, Rule, Scope, Spec, Tag,
};

#[derive(Debug)]
pub struct Contract {
    /// The keys of format 1. In format 2 it is not the whole contract: see [`Self::extension`].
    pub spec: Spec,
    pub signature: Signature,
    pub(crate) extension: Extension,
    pub(crate) modal: Option<Modal>,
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

    /// The oldest version of the file format that can say all of it, which its text has.
    pub fn format(&self) -> u32 {
        self.spec.format
    }

    /// What it says beyond [`Self::spec`], for [`Self::from_parts`].
    pub fn extension(&self) -> &Extension {
        &self.extension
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
    #[inline]
    pub fn reads(&self, param: usize) -> u64 {
        self.reads[param]
    }

    #[inline]
    pub fn scope<'a>(&'a self, case: &'a Case, soc: Soc) -> Scope<'a> {
        let scope = self.scope_in(case, soc, 0);
        self.modal.as_ref().map_or(scope, |modal| scope.in_modes(modal.recognise(scope)))
    }

    /// As if the call were in these modes.
    #[inline]
    pub fn scope_in<'a>(&'a self, case: &'a Case, soc: Soc, modes: ModeSet) -> Scope<'a> {
        Scope::new(case, soc).of_contract(self).in_modes(modes)
    }

    /// All its counterparts, in the order in which they are tried.
    pub fn references(&self) -> impl Iterator<Item = &Reference> {
        self.extension.references.values().chain(&self.spec.reference)
    }

    /// The first counterpart whose `when` holds for a call.
    pub fn reference_for(&self, case: &Case, soc: Soc) -> Option<&Reference> {
        let scope = self.scope(case, soc);
        self.references().find(|it| it.when.as_ref().is_none_or(|when| when.holds(&scope)))
    }

    /// A parameter's own facets, then each variant's and each mode's, none of them merged.
    pub fn layers(&self, param: usize) -> impl Iterator<Item = &ArgSpec> {
        self.args[param].layers()
    }

    /// Whether any variant or mode gives the parameter a structure, a transposition or sharing.
    #[inline]
    pub fn is_extended(&self, param: usize) -> bool {
        self.args[param].has_extras()
    }

    /// The ids of the rules that are no facet of an argument, those of modes and sizes included.
    pub fn free_rule_ids(&self) -> Vec<String> {
        let ids =
            self.spec.rules.keys().cloned().chain(self.modal.iter().flat_map(Modal::rule_ids));
        indexmap::IndexSet::<String>::from_iter(ids).into_iter().collect()
    }

    /// The rule with this id among those that hold in the scope's modes and are no facet or size.
    pub fn rule(&self, id: &str, scope: &Scope<'_>) -> Option<&Rule> {
        let of_modes = || self.modal.as_ref()?.rules_in(scope).find(|(own, _)| *own == id);
        self.spec.rules.get(id).or_else(|| Some(of_modes()?.1))
    }

    /// What holds for a parameter in this call: its facets, with the variants that apply.
    #[inline]
    pub fn facets(&self, param: usize, scope: &Scope<'_>) -> Cow<'_, ArgSpec> {
        self.args[param].in_call(scope).0
    }

    /// Refuses an expression that names something which this operator does not have.
    pub fn check_names(&self, expr: &Expr) -> Result<(), ExprError> {
        let params = self.signature.params.iter().map(|param| param.name.as_str());
        let of_modes = self.modal.iter().flat_map(|modal| modal.names.keys());
        let mut known = Vec::from_iter(of_modes.map(String::as_str));
        known.sort_unstable();
        known.splice(..0, params.chain(self.spec.lets.keys().map(String::as_str)));
        expr.check_names(&known)
    }

    /// Whether an expression reads a name, directly or through named sizes.
    pub fn mentions(&self, expr: &Expr, name: &str) -> bool {
        if let Some(modal) = &self.modal {
            return modal.names_in(expr).contains(&name);
        }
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
        if let Some(modal) = &self.modal {
            seen = modal.names_in(expr);
        }
        let mut params: Vec<_> =
            seen.iter().filter_map(|name| self.signature.position(name)).collect();
        params.sort_unstable();
        params
    }
}
