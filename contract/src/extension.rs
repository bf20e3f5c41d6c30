//! The keys that format 2 adds. They lie beside [`Spec`], which programs build by literal.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use npufuzz_model::Soc;
use serde::{Deserialize, Serialize};
use toml::de::{DeTable, DeValue, Deserializer};
use toml::{Spanned, Table, Value};

use crate::schema::{Extras, Facets};
use crate::{Consequence, Expr, Reference, Rule, Spec};

/// The latest version of the file format that this release reads.
pub(crate) const LATEST_FORMAT: u32 = 2;

pub(crate) const KEYS: [&str; 6] =
    ["undescribed", "unlisted", "sizes", "modes", "references", "recorded"];

/// What a contract says beyond its [`Spec`]. It is empty in format 1.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Extension {
    /// Optional parameters with which a call is in no described mode.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) undescribed: Vec<String>,
    /// By group, what follows for a call in none of its modes.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) unlisted: BTreeMap<String, Consequence>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) sizes: IndexMap<String, SizeSpec>,
    /// The arguments that use a key of format 2, whole. The `Spec` has their other keys too.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) args: IndexMap<String, Facets>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) modes: IndexMap<String, ModeSpec>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) references: IndexMap<String, Reference>,
    /// By rule, the forms of the recorded calls that break it and were accepted.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) recorded: BTreeMap<String, BTreeSet<String>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ModeSpec {
    /// A call is in one mode of each group.
    pub group: Option<String>,
    pub line: Option<u32>,
    pub share: Option<f64>,
    pub socs: Option<Vec<Soc>>,
    /// By parameter, what it is in this mode.
    #[serde(skip_serializing_if = "Table::is_empty")]
    pub pins: Table,
    pub when: Option<Expr>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub only_with: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_with: Vec<String>,
    /// For a call that combines it with a mode which those two rule out.
    pub otherwise: Option<Consequence>,
    #[serde(rename = "let", skip_serializing_if = "IndexMap::is_empty")]
    pub lets: IndexMap<String, Expr>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub sizes: IndexMap<String, SizeSpec>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub args: IndexMap<String, Facets>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub rules: IndexMap<String, Rule>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SizeSpec {
    pub line: Option<u32>,
    /// How to read it off a call, where no facet shows that.
    pub of: Option<Expr>,
    pub min: Option<Expr>,
    pub max: Option<Expr>,
    pub multiple_of: Option<Expr>,
    pub divides: Option<Expr>,
    pub one_of: Option<Expr>,
    pub otherwise: Option<Consequence>,
    /// No rule: `[low, high]`, within which the generator stays.
    pub usual: Option<Expr>,
    /// No rule: the values that models have.
    pub typical: Option<Expr>,
}

impl SizeSpec {
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let limits = [&self.min, &self.max, &self.multiple_of, &self.divides, &self.one_of];
        limits.into_iter().chain([&self.of, &self.usual, &self.typical]).flatten()
    }
}

impl Extension {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// For a page whose lines have moved.
    pub fn move_lines(&mut self, moved: &dyn Fn(u32) -> u32) {
        let mut lines = Vec::from_iter(self.sizes.values_mut().flat_map(|size| &mut size.line));
        lines.extend(self.args.values_mut().flat_map(Facets::lines_mut));
        for mode in self.modes.values_mut() {
            lines.extend(&mut mode.line);
            lines.extend(mode.sizes.values_mut().flat_map(|size| &mut size.line));
            lines.extend(mode.args.values_mut().flat_map(Facets::lines_mut));
            lines.extend(mode.rules.values_mut().flat_map(|rule| &mut rule.line));
        }
        lines.into_iter().for_each(|line| *line = moved(*line));
    }

    /// The first key that format 1 lacks, as a path.
    pub(crate) fn first_key(&self) -> Option<Vec<String>> {
        let table = Table::try_from(self).ok()?;
        let (key, value) = table.iter().next()?;
        let argument = value.as_table().filter(|_| key == "args").and_then(|all| all.keys().next());
        Some([key].into_iter().chain(argument).cloned().collect())
    }
}

/// All the keys of a contract, a family or one side of a correction.
#[derive(Debug, Clone, Default)]
pub(crate) struct Document {
    pub spec: Spec,
    pub extension: Extension,
}

impl Document {
    pub fn parse(text: &str) -> Result<Self, toml::de::Error> {
        Self::read(DeTable::parse(text)?)
    }

    /// Parts the keys before they are read, so that an error keeps its place in the file.
    pub fn read(mut root: Spanned<DeTable<'_>>) -> Result<Self, toml::de::Error> {
        let (span, mut added) = (root.span(), DeTable::new());
        added.extend(take(root.get_mut(), |key, _| KEYS.contains(&key)));
        if let Some((key, args)) =
            root.get_mut().iter_mut().find(|(key, _)| key.get_ref() == "args")
            && let DeValue::Table(table) = args.get_mut()
        {
            let extended = take(table, |_, facets| has_extras(facets));
            added.insert(key.clone(), Spanned::new(key.span(), DeValue::Table(extended)));
        }
        Ok(Self {
            spec: Spec::deserialize(Deserializer::from(root))?,
            extension: Extension::deserialize(Deserializer::from(Spanned::new(span, added)))?,
        })
    }

    pub fn from_table(table: &Table) -> Result<Self, String> {
        let text = toml::to_string(table).map_err(|error| error.to_string())?;
        Self::parse(&text).map_err(|error| error.message().to_owned())
    }
}

/// Both as a file spells them.
pub(crate) fn table_of(spec: &Spec, extension: &Extension) -> Result<Table, toml::ser::Error> {
    let mut table = Table::try_from(spec)?;
    for (key, value) in Table::try_from(extension)? {
        match (table.get_mut(&key), value) {
            (Some(Value::Table(args)), Value::Table(extended)) => {
                args.retain(|name, _| !extended.contains_key(name));
                args.extend(extended);
            }
            (_, value) => drop(table.insert(key, value)),
        }
    }
    Ok(table)
}

fn take<'i>(table: &mut DeTable<'i>, is_taken: impl Fn(&str, &DeValue<'i>) -> bool) -> DeTable<'i> {
    let (taken, left) = std::mem::take(table)
        .into_iter()
        .partition(|(key, value)| is_taken(key.get_ref(), value.get_ref()));
    *table = left;
    taken
}

fn has_extras(facets: &DeValue<'_>) -> bool {
    facets.as_table().into_iter().flatten().any(|(key, value)| match value.get_ref() {
        DeValue::Array(variants) if key.get_ref() == "variants" => {
            variants.iter().any(|variant| has_extras(variant.get_ref()))
        }
        _ => Extras::KEYS.contains(&key.get_ref().as_ref()),
    })
}
