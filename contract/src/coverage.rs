//! What the calls of one operator have had, and so what its contract allows that none had.

mod gaps;

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use npufuzz_model::{Arg, Case, Dtype, Format, Launch, Soc, Tensor};
use serde::{Deserialize, Serialize};

pub use gaps::{ArgumentGaps, Gaps, ModeGap, Split};

use crate::{Contract, Judgement};

/// Some kernels spell a length in their key, so keys have no end.
const MAX_TILING_KEYS: usize = 256;
/// Rule ids, modes and values come from agents, and a store keeps those of every contract version.
const MAX_NAMES: usize = 1024;

/// Grows by [`Self::record`] in an agent's job, and by [`Self::merge`] in the coordinator.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Coverage {
    modes: BTreeMap<String, ModeCounts>,
    arguments: IndexMap<String, Argument>,
    broken_rules: BTreeSet<String>,
    tiling_keys: BTreeSet<(String, u64)>,
    /// Each oracle that the agent has, and whether it applied.
    oracles: BTreeMap<String, bool>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct ModeCounts {
    calls: u64,
    accepted: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Argument {
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    dtypes: BTreeSet<Dtype>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    ranks: BTreeSet<usize>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    formats: BTreeSet<Format>,
    forms: BTreeSet<Form>,
    /// Of a flag, or of an argument whose values the contract lists.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    values: BTreeSet<String>,
    most_elements: u64,
    longest_axis: i64,
}

npufuzz_model::named_enum! {
    enum Form as "form of an argument" {
        Given = "given",
        Null = "null",
        Empty = "empty",
        View = "view",
    }
}

impl Coverage {
    /// A call that breaks a rule, or is refused, says nothing of what the operator does with the rest.
    pub fn record(
        &mut self,
        contract: &Contract,
        (case, soc): (&Case, Soc),
        judgement: &Judgement,
        is_refused: bool,
    ) {
        for rule in &judgement.broken {
            if !self.broken_rules.contains(&rule.id) {
                self.broken_rules.insert(rule.id.clone());
            }
        }
        if !judgement.broken.is_empty() {
            return;
        }
        for mode in contract.modal().map(|_| contract.modes_of(case, soc)).unwrap_or_default() {
            let counts = self.modes.entry(mode.to_owned()).or_default();
            counts.calls += 1;
            counts.accepted += u64::from(!is_refused);
        }
        if is_refused {
            return;
        }
        if self.arguments.is_empty() {
            self.arguments.extend(case.args.keys().map(|name| (name.clone(), Argument::default())));
        }
        for (param, (seen, arg)) in self.arguments.values_mut().zip(case.args.values()).enumerate()
        {
            seen.record(arg, || contract.layers(param).any(|facets| facets.one_of.is_some()));
        }
    }

    pub fn record_launches(&mut self, launches: &[Launch]) {
        let keys = launches.iter().map(|launch| (launch.kernel.clone(), launch.tiling_key));
        grow(&mut self.tiling_keys, keys, MAX_TILING_KEYS);
    }

    pub fn record_oracle(&mut self, name: &str, has_applied: bool) {
        match self.oracles.get_mut(name) {
            Some(known) => *known |= has_applied,
            None => drop(self.oracles.insert(name.to_owned(), has_applied)),
        }
    }

    /// Says whether that added anything.
    pub fn merge(&mut self, other: &Self) -> bool {
        let before = self.extent();
        let mut has_grown = false;
        for (mode, more) in other.modes.iter().take(MAX_NAMES) {
            let counts = self.modes.entry(mode.clone()).or_default();
            counts.calls = counts.calls.saturating_add(more.calls);
            counts.accepted = counts.accepted.saturating_add(more.accepted);
            has_grown |= *more != ModeCounts::default();
        }
        for (name, more) in other.arguments.iter().take(MAX_NAMES) {
            has_grown |= self.arguments.entry(name.clone()).or_default().merge(more);
        }
        grow(&mut self.broken_rules, other.broken_rules.iter().cloned(), MAX_NAMES);
        grow(&mut self.tiling_keys, other.tiling_keys.iter().cloned(), MAX_TILING_KEYS);
        for (name, has_applied) in other.oracles.iter().take(MAX_NAMES) {
            self.record_oracle(name, *has_applied);
        }
        has_grown || self.extent() != before
    }

    /// Nothing is ever taken out, so what has as many members has the same ones.
    fn extent(&self) -> [usize; 6] {
        let Self { modes, arguments, broken_rules, tiling_keys, oracles } = self;
        let applied = oracles.values().filter(|has_applied| **has_applied).count();
        [
            modes.len(),
            arguments.len(),
            broken_rules.len(),
            tiling_keys.len(),
            oracles.len(),
            applied,
        ]
    }
}

impl Argument {
    fn record(&mut self, arg: &Arg, has_listed_values: impl Fn() -> bool) {
        self.forms.insert(if *arg == Arg::Null { Form::Null } else { Form::Given });
        match arg {
            Arg::Bool(flag) => self.record_value(if *flag { "true" } else { "false" }),
            Arg::Int(number) if has_listed_values() => self.record_value(&number.to_string()),
            Arg::Text(text) if has_listed_values() => self.record_value(text),
            Arg::Scalar(scalar) => drop(self.dtypes.insert(scalar.dtype)),
            _ => {}
        }
        let members =
            if let Arg::List(members) = arg { members } else { std::slice::from_ref(arg) };
        members.iter().filter_map(Arg::as_tensor).for_each(|tensor| self.record_tensor(tensor));
    }

    fn record_value(&mut self, value: &str) {
        if !self.values.contains(value) {
            grow(&mut self.values, [value.to_owned()], MAX_NAMES);
        }
    }

    fn record_tensor(&mut self, tensor: &Tensor) {
        self.dtypes.insert(tensor.dtype);
        self.ranks.insert(tensor.rank());
        self.formats.insert(tensor.format);
        if tensor.is_empty() {
            self.forms.insert(Form::Empty);
            return;
        }
        self.forms.extend((!tensor.is_contiguous()).then_some(Form::View));
        self.most_elements = self.most_elements.max(tensor.numel().unwrap_or(0));
        self.longest_axis = tensor.shape.iter().copied().fold(self.longest_axis, i64::max);
    }

    fn merge(&mut self, other: &Self) -> bool {
        let before = self.extent();
        self.dtypes.extend(&other.dtypes);
        grow(&mut self.ranks, other.ranks.iter().copied(), MAX_NAMES);
        self.formats.extend(&other.formats);
        self.forms.extend(&other.forms);
        grow(&mut self.values, other.values.iter().cloned(), MAX_NAMES);
        self.most_elements = self.most_elements.max(other.most_elements);
        self.longest_axis = self.longest_axis.max(other.longest_axis);
        self.extent() != before
    }

    fn extent(&self) -> ([usize; 5], u64, i64) {
        let Self { dtypes, ranks, formats, forms, values, most_elements, longest_axis } = self;
        let members = [dtypes.len(), ranks.len(), formats.len(), forms.len(), values.len()];
        (members, *most_elements, *longest_axis)
    }
}

fn grow<T: Ord>(set: &mut BTreeSet<T>, more: impl IntoIterator<Item = T>, limit: usize) {
    for member in more {
        if set.len() < limit {
            set.insert(member);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merge_says_whether_it_added_anything() {
        let mut known = Coverage::default();
        for more in [
            r#"{"oracles":{"layout":false}}"#,
            r#"{"oracles":{"layout":true}}"#,
            r#"{"broken_rules":["x-rank"]}"#,
            r#"{"tiling_keys":[["add",1]]}"#,
            r#"{"arguments":{"x":{}}}"#,
            r#"{"arguments":{"x":{"ranks":[2]}}}"#,
            r#"{"arguments":{"x":{"most_elements":9}}}"#,
            r#"{"modes":{"paged":{"calls":1,"accepted":0}}}"#,
        ] {
            let more: Coverage = serde_json::from_str(more).unwrap();
            for _ in 0..2 {
                let before = known.clone();
                assert_eq!(known.merge(&more), known != before, "{more:?}");
            }
        }
    }
}
