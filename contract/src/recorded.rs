//! What a recording teaches a contract that nobody has curated.
//!
//! A program's call that the library took outweighs an import's reading of the page. It proves
//! nothing of other calls, so the rule is not dropped: for calls of that form it turns unspecified.

use std::collections::BTreeSet;

use npufuzz_model::{Arg, Case, Soc};

use crate::{Broken, Consequence, Contract, Facet, Origin};

/// The known-good call runs often, also as the probe of a device's health.
const MAX_EXAMPLE_BYTES: u64 = 64 << 20;
/// For one rule, which keeps the contract's text small.
const MAX_FORMS: usize = 256;

impl Contract {
    /// The contract after these calls, which are conformed and were accepted. `None` if they teach
    /// it nothing.
    pub fn taught_by(&self, calls: &[&Case]) -> Option<Self> {
        if self.spec.origin == Origin::Curated {
            return None;
        }
        let (mut spec, mut extension) = (self.spec.clone(), self.extension.clone());
        let mut examples = Vec::new();
        for &call in calls {
            // A recording does not name its SoC.
            let socs = Soc::ALL.iter().filter(|&&soc| self.supports(soc) != Some(false));
            let judgements = Vec::from_iter(socs.map(|&soc| self.judge(call, soc)));
            for rule in judgements.iter().flat_map(|judgement| judgement.rejected()) {
                let forms = extension.recorded.entry(rule.id.clone()).or_default();
                if forms.len() < MAX_FORMS {
                    forms.insert(form(rule, call));
                }
            }
            let broken = judgements.iter().map(|judgement| judgement.broken.len()).min();
            let bytes = call.bytes().filter(|bytes| (1..=MAX_EXAMPLE_BYTES).contains(bytes));
            examples.extend(bytes.map(|bytes| ((broken, bytes), call)));
        }
        if let (None, Some((_, call))) = (&spec.example, examples.iter().min_by_key(|it| it.0)) {
            spec.example = serde_json::to_string(&call.summarised().args).ok();
        }
        let has_changed = spec.example != self.spec.example || extension != self.extension;
        has_changed.then(|| Self::from_parts(spec, extension).ok())?
    }

    /// Takes the demand for a refusal from each rule that a recorded call of this form broke too.
    pub(crate) fn yield_to_recordings(&self, case: &Case, broken: &mut [Broken]) {
        for rule in broken.iter_mut().filter(|rule| rule.consequence.is_rejected()) {
            let forms = self.extension.recorded.get(&rule.id);
            if forms.is_some_and(|forms| forms.contains(&form(rule, case))) {
                rule.consequence = Consequence::Unspecified;
            }
        }
    }
}

/// As much of a call as decides whether it breaks the rule in the same way as another.
fn form(rule: &Broken, case: &Case) -> String {
    let of_members = |arg: &Arg, word: &dyn Fn(&Arg) -> Option<String>| {
        let words = BTreeSet::from_iter(arg.members().iter().filter_map(word));
        Vec::from_iter(words).join("|")
    };
    let of_call = |word: &dyn Fn(&Arg) -> Option<String>| {
        Vec::from_iter(case.args.values().map(|arg| of_members(arg, word))).join(",")
    };
    let rank = |arg: &Arg| Some(arg.as_tensor()?.rank().to_string());
    match (rule.facet, rule.param.and_then(|param| case.args.get_index(param))) {
        (Some(Facet::Dtype), Some((_, arg))) => of_members(arg, &dtype),
        (Some(Facet::Rank), Some((_, arg))) => of_members(arg, &rank),
        (Some(Facet::Value), Some((_, arg))) => serde_json::to_string(arg).unwrap_or_default(),
        (Some(Facet::Length), Some((_, arg))) => arg.members().len().to_string(),
        (
            Some(Facet::Null | Facet::NullMember | Facet::Absent | Facet::Empty | Facet::Strided),
            _,
        ) => "any".to_owned(),
        _ => of_call(&dtype),
    }
}

/// Of an `aclDataType` too, and of a string its text, since that names a mode.
fn dtype(arg: &Arg) -> Option<String> {
    match arg {
        Arg::Tensor(tensor) => Some(tensor.dtype.to_string()),
        Arg::Scalar(scalar) => Some(scalar.dtype.to_string()),
        Arg::Text(text) => Some(text.clone()),
        _ => None,
    }
}
