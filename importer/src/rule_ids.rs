//! The ids of free rules. Regions, hits and suppressions store them, so an id stays with its rule.

use indexmap::IndexMap;
use npufuzz_contract::{Expr, Measure, Rule, Spec};
use sha2::{Digest, Sha256};

/// What a rule demands, apart from its consequence and its line.
pub fn content(rule: &Rule) -> (Option<&str>, &str) {
    (rule.when.as_ref().map(Expr::text), rule.holds.text())
}

pub fn digest(text: &str, bytes: usize) -> String {
    hex::encode(&Sha256::digest(text)[..bytes])
}

/// Adds the rule under an id such as `out-shape-self-3fa21c`: its argument, what it reads of that,
/// another name that it reads, and a hash of its content.
pub fn insert(rules: &mut IndexMap<String, Rule>, argument: &str, rule: Rule) {
    let reads = rule.holds.reads();
    let measure = reads.iter().filter(|read| read.name == argument).find_map(|read| {
        Some(match read.measure {
            Measure::Rank => "rank",
            Measure::Shape => "shape",
            Measure::Numel => "numel",
            Measure::Dtype => "dtype",
            _ => return None,
        })
    });
    let mut names = reads.iter().map(|read| read.name.as_str());
    let other = names.find(|name| ![argument, "ANY"].contains(name));
    let (when, holds) = content(&rule);
    let hash = digest(&format!("{}\n{holds}", when.unwrap_or_default()), 3);
    let words = [Some(argument), measure, other, Some(&hash)];
    let id = Vec::from_iter(words.into_iter().flatten()).join("-");
    // A page may state one rule twice.
    let mut ids = [id.clone()].into_iter().chain((2..).map(|copy| format!("{id}-{copy}")));
    rules.insert(ids.find(|id| !rules.contains_key(id)).unwrap_or_default(), rule);
}

/// Gives each rule the id that it has in the earlier contract. A rule that is not there keeps its
/// own, unless `is_taken` says that this stands for something else.
pub fn keep(spec: &mut Spec, earlier: &Spec, is_taken: impl Fn(&str) -> bool) {
    let mut unused = earlier.rules.clone();
    let mut inherit = |rule: &Rule| {
        let at = unused.values().position(|known| content(known) == content(rule))?;
        Some(unused.shift_remove_index(at)?.0)
    };
    let inherited: Vec<_> = spec.rules.values().map(&mut inherit).collect();
    for ((own, rule), id) in std::mem::take(&mut spec.rules).into_iter().zip(&inherited) {
        let is_free = !is_taken(&own) && !inherited.iter().flatten().any(|id| *id == own);
        match id.clone().or(is_free.then_some(own)) {
            Some(id) => drop(spec.rules.insert(id, rule)),
            None => {
                let reads = rule.holds.reads();
                insert(&mut spec.rules, reads.first().map_or("call", |read| &read.name), rule);
            }
        }
    }
}
