//! An overlay on a contract, which names each value that it replaces and the one to put there.

use std::collections::BTreeSet;

use serde::Deserialize;
use toml::de::{DeTable, DeValue};
use toml::{Spanned, Table, Value};

use crate::extension::{Document, table_of};
use crate::load::Source;
use crate::validate::Problem;
use crate::{Contract, ContractError, Extension, Spec};

/// The arrays whose order means nothing.
const SETS: [&str; 8] =
    ["dtypes", "formats", "tags", "hedged", "undescribed", "only_with", "not_with", "socs"];

/// Applies to any contract of its operator that still has the values under `was`.
#[derive(Debug, Clone)]
pub struct Correction {
    file: String,
    text: String,
    corrects: String,
    was: Document,
    now: Document,
}

/// The file without its two sides.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Head {
    corrects: String,
    #[serde(default, rename = "was")]
    _was: Table,
    #[serde(default, rename = "now")]
    _now: Table,
}

impl Correction {
    /// `file` is for error messages.
    pub fn parse(file: &str, text: &str) -> Result<Self, ContractError> {
        let source = Source::new(file, text)?;
        let Head { corrects, .. } = source.read()?;
        let mut root = DeTable::parse(text).map_err(|error| source.unreadable(&error))?;
        let mut side =
            |key: &str| match root.get_mut().remove(key).map(|it| (it.span(), it.into_inner())) {
                Some((span, DeValue::Table(table))) => Document::read(Spanned::new(span, table))
                    .map_err(|error| source.unreadable(&error)),
                _ => Ok(Document::default()),
            };
        let (was, now) = (side("was")?, side("now")?);
        if !now.spec.operator.is_empty() || !now.spec.families.is_empty() {
            let problem = "a correction sets neither `operator` nor `families`";
            return Err(source.locate(Problem::at(&["now"], problem)));
        }
        Ok(Self { file: file.to_owned(), text: text.to_owned(), corrects, was, now })
    }

    pub fn operator(&self) -> &str {
        &self.corrects
    }

    /// For a page whose lines have moved.
    pub fn move_lines(&mut self, moved: &dyn Fn(u32) -> u32) {
        for side in [&mut self.was, &mut self.now] {
            side.spec.move_lines(moved);
            side.extension.move_lines(moved);
        }
    }

    /// All of it applies, or the error names a value that is neither the old nor the new one.
    pub fn apply(&self, spec: &Spec) -> Result<Contract, ContractError> {
        self.apply_to_parts(spec, &Extension::default())
    }

    /// The same for a contract of any format, as its [`Contract::extension`] completes it.
    pub fn apply_to_parts(
        &self,
        spec: &Spec,
        extension: &Extension,
    ) -> Result<Contract, ContractError> {
        let source = Source::new(&self.file, &self.text)?;
        let unusable = |error: &dyn std::error::Error| source.locate(Problem::at(&["now"], error));
        let written: Table = source.read()?;
        let side = |key: &str, part: &Document| named_values(part, written.get(key));
        let was = side("was", &self.was).map_err(|error| unusable(&error))?;
        let now = side("now", &self.now).map_err(|error| unusable(&error))?;
        let mut table = table_of(spec, extension).map_err(|error| unusable(&error))?;
        patch(&mut table, &was, &now, &[]).map_err(|problem| source.locate(problem))?;
        let mut corrected = Document::from_table(&table)
            .map_err(|error| source.locate(Problem::at(&["now"], error)))?;
        order_lets(&mut corrected.spec);
        Contract::build(corrected).map_err(|problem| source.locate(problem.under("now")))
    }
}

/// One side as a contract spells it, without the defaults that the file does not name.
fn named_values(part: &Document, written: Option<&Value>) -> Result<Table, toml::ser::Error> {
    let mut table = table_of(&part.spec, &part.extension)?;
    table.retain(|key, _| written.is_some_and(|written| written.get(key).is_some()));
    let keep_written = |reference: &mut Value, written: Option<&Value>| {
        if let Value::Table(reference) = reference {
            reference.retain(|key, _| written.is_some_and(|written| written.get(key).is_some()));
        }
    };
    if let Some(reference) = table.get_mut("reference") {
        keep_written(reference, written.and_then(|written| written.get("reference")));
    }
    for (name, reference) in
        table.get_mut("references").and_then(Value::as_table_mut).into_iter().flatten()
    {
        keep_written(reference, written.and_then(|written| written.get("references")?.get(name)));
    }
    // A contract leaves an empty list out, but here it says that the list is to be empty.
    for (key, value) in written.and_then(Value::as_table).into_iter().flatten() {
        if value.as_array().is_some_and(Vec::is_empty) {
            table.insert(key.clone(), value.clone());
        }
    }
    Ok(table)
}

fn patch(table: &mut Table, was: &Table, now: &Table, path: &[&str]) -> Result<(), Problem> {
    for key in was.keys().chain(now.keys().filter(|key| !was.contains_key(*key))) {
        let (old, new, found) = (was.get(key), now.get(key), table.get(key));
        let path = [path, &[key.as_str()]].concat();
        let conflict = || {
            let side = if old.is_some() { "was" } else { "now" };
            let [expected, found] =
                [old, found].map(|value| value.map_or("nothing".to_owned(), Value::to_string));
            Problem::at(&path, format!("it replaces {expected}, but the contract has {found}"))
                .under(side)
        };
        // A mode has the keys of a contract.
        let local = if let ["modes", _, local @ ..] = &path[..] { local } else { &path[..] };
        let value = match local {
            // Lines move from release to release, so they never conflict.
            ["line"] | ["args" | "sizes", _, "line"] | ["args", _, "lines", _] => new.cloned(),
            ["unread"] => Some(patch_lines(members(found), members(old), members(new))),
            ["args", _, "variants"] => {
                Some(splice(members(found), members(old), members(new)).ok_or_else(conflict)?)
            }
            // A rule is one value.
            _ if old.or(new).is_some_and(Value::is_table) && !matches!(local, ["rules", _]) => {
                let [mut inner, old, new] = [found, old, new]
                    .map(|value| value.and_then(Value::as_table).cloned().unwrap_or_default());
                patch(&mut inner, &old, &new, &path)?;
                // A size says something by being there.
                let is_size = matches!(local, ["sizes", _]) && now.contains_key(key);
                (is_size || !inner.is_empty()).then_some(Value::Table(inner))
            }
            _ if meaning(key, found) == meaning(key, old) => new.cloned(),
            _ if meaning(key, found) == meaning(key, new) => continue,
            _ => return Err(conflict()),
        };
        match value {
            Some(value) => table.insert(key.clone(), value),
            None => table.remove(key),
        };
    }
    Ok(())
}

fn members(list: Option<&Value>) -> &[Value] {
    list.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn patch_lines(found: &[Value], old: &[Value], new: &[Value]) -> Value {
    let lines = found.iter().filter(|line| !old.contains(line)).chain(new);
    Vec::from_iter(lines.filter_map(Value::as_integer).collect::<BTreeSet<_>>()).into()
}

/// The new variants take the place of the run of old ones, or go last if there are no old ones.
fn splice(found: &[Value], old: &[Value], new: &[Value]) -> Option<Value> {
    let fact = |variant: &Value| meaning("", Some(variant));
    let start_of = |run: &[Value]| {
        let starts = 0..(found.len() + 1).saturating_sub(run.len());
        starts.rev().find(|&start| {
            found[start..].iter().zip(run).all(|(own, other)| fact(own) == fact(other))
        })
    };
    let is_in_place = match new {
        [] => !found.iter().any(|own| old.iter().any(|gone| gone.get("when") == own.get("when"))),
        _ => start_of(new).is_some(),
    };
    // The old run may be a part of the new one.
    match start_of(old).filter(|_| !is_in_place || new.len() <= old.len()) {
        Some(start) => Some([&found[..start], new, &found[start + old.len()..]].concat().into()),
        None => is_in_place.then(|| found.to_vec().into()),
    }
}

/// The value without its lines, and with its sets in order.
pub(crate) fn meaning(key: &str, value: Option<&Value>) -> Option<Value> {
    Some(match value? {
        Value::Table(table) => {
            let facts = table.iter().filter(|(key, _)| !matches!(key.as_str(), "line" | "lines"));
            let facts =
                facts.filter_map(|(key, own)| Some((key.clone(), meaning(key, Some(own))?)));
            Value::Table(facts.collect())
        }
        Value::Array(members) if members.is_empty() => return None,
        Value::Array(members) if SETS.contains(&key) => {
            let names: BTreeSet<_> = members.iter().filter_map(Value::as_str).collect();
            Vec::from_iter(names).into()
        }
        other => other.clone(),
    })
}

/// A named size may use only those above it, and new ones are added last.
fn order_lets(spec: &mut Spec) {
    let mut waiting = std::mem::take(&mut spec.lets);
    while !waiting.is_empty() {
        let is_ready = |size: &crate::Expr| size.names().iter().all(|n| !waiting.contains_key(*n));
        let next = waiting.values().position(is_ready).unwrap_or(0);
        spec.lets.extend(waiting.shift_remove_index(next));
    }
}
