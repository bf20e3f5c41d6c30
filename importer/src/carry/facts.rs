//! What an import says that a page states, and where, so that two releases can be compared.

use std::collections::{BTreeMap, BTreeSet};

use npufuzz_contract::{ArgSpec, Spec};
use npufuzz_model::Signature;
use toml::Table;

use crate::rule_ids::{content, digest};

/// The known-good call, the unread lines and the ids of rules are no facts.
pub struct Facts {
    /// By their place in a contract, such as `args.self.dtypes`.
    values: BTreeMap<String, String>,
    /// Lines of the page, or 0. Two imports with the same values have the same keys here.
    landmarks: BTreeMap<String, u32>,
    unread: Vec<u32>,
}

/// Enough of [`Facts`] to know them again, and short enough for a comment.
#[derive(Debug, Clone, PartialEq)]
pub struct Baseline {
    pub digest: String,
    pub landmarks: Vec<u32>,
    pub unread: Vec<u32>,
}

/// Where the lines of one release of a page are in another.
pub struct Moves(Vec<(u32, u32)>);

impl Facts {
    pub fn of(spec: &Spec) -> Self {
        let bare = spec.normalized();
        let declarations = spec.signature.iter().map(String::as_str);
        let params = Signature::new(&spec.operator, declarations).map(|parsed| parsed.params);
        let params = params.iter().flatten().map(|param| format!("{} {}", param.ctype, param.name));
        let mut rules = Vec::from_iter(bare.rules.values().map(spelt));
        rules.sort_unstable();
        let mut values = BTreeMap::from([
            ("signature".to_owned(), spelt(&Vec::from_iter(params))),
            ("outputs".to_owned(), spelt(&bare.outputs)),
            ("in_place".to_owned(), spelt(&bare.in_place)),
            ("socs".to_owned(), spelt(&bare.socs)),
            ("tags".to_owned(), spelt(&bare.tags)),
            ("hedged".to_owned(), spelt(&bare.hedged)),
            ("let".to_owned(), spelt(&bare.lets)),
            ("rules".to_owned(), rules.concat()),
        ]);
        for (name, arg) in &bare.args {
            let keys = Table::try_from(arg).unwrap_or_default().into_iter();
            values.extend(keys.map(|(key, value)| (format!("args.{name}.{key}"), spelt(&value))));
        }
        Self { values, landmarks: landmarks(spec), unread: spec.unread.clone() }
    }

    pub fn baseline(&self) -> Baseline {
        Baseline {
            digest: digest(&spelt(&self.values), 8),
            landmarks: self.landmarks.values().copied().collect(),
            unread: self.unread.clone(),
        }
    }

    /// The places of the facts that differ.
    pub fn changes_to<'a>(&'a self, new: &'a Self) -> Vec<&'a str> {
        let places: BTreeSet<_> = self.values.keys().chain(new.values.keys()).collect();
        let differs = |place: &&String| self.values.get(*place) != new.values.get(*place);
        places.into_iter().filter(differs).map(String::as_str).collect()
    }

    pub fn moves_to(&self, new: &Self) -> Moves {
        let pair = |(key, &line): (&String, &u32)| Some((line, *new.landmarks.get(key)?));
        Moves::new(self.landmarks.iter().filter_map(pair), [&self.unread, &new.unread])
    }
}

impl Baseline {
    /// `None` if the facts differ.
    pub fn moves_to(&self, new: &Self) -> Option<Moves> {
        let pairs = self.landmarks.iter().copied().zip(new.landmarks.iter().copied());
        (self.digest == new.digest).then(|| Moves::new(pairs, [&self.unread, &new.unread]))
    }

    /// If the new page has more unread lines, those that the old one did not have.
    pub fn newly_unread(&self, new: &Self, moves: &Moves) -> Vec<u32> {
        let known: Vec<_> = self.unread.iter().map(|&line| moves.of(line)).collect();
        let is_new = |line: &u32| new.unread.len() > self.unread.len() && !known.contains(line);
        new.unread.iter().copied().filter(is_new).collect()
    }
}

impl Moves {
    fn new(landmarks: impl Iterator<Item = (u32, u32)>, [old, new]: [&[u32]; 2]) -> Self {
        let unread = old.iter().copied().zip(new.iter().copied());
        let pairs = landmarks.chain(unread.filter(|_| old.len() == new.len()));
        Self(pairs.filter(|&(old, new)| old > 0 && new > 0).collect())
    }

    /// A line moves as far as the nearest one that both imports cite.
    pub fn of(&self, line: u32) -> u32 {
        let nearest = self.0.iter().min_by_key(|(old, _)| old.abs_diff(line));
        nearest.map_or(line, |&(old, new)| line.saturating_add(new).saturating_sub(old).max(1))
    }
}

fn landmarks(spec: &Spec) -> BTreeMap<String, u32> {
    let mut lines = BTreeMap::new();
    for (name, arg) in &spec.args {
        lines.insert(name.clone(), arg.line);
        for facet in arg.otherwise.keys() {
            lines.insert(format!("{name} {facet}"), arg.lines.get(facet).copied().or(arg.line));
        }
        for ArgSpec { when, lines: own, .. } in &arg.variants {
            lines.insert(format!("{name} when {}", spelt(when)), own.values().min().copied());
        }
    }
    lines.extend(spec.rules.values().map(|rule| (spelt(&content(rule)), rule.line)));
    lines.into_iter().map(|(key, line)| (key, line.unwrap_or(0))).collect()
}

fn spelt(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}
