//! From TOML text to a contract, with the families that it builds on.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};
use toml::de::DeTable;
use toml::{Table, Value};

use crate::extension::{Document, LATEST_FORMAT, table_of};
use crate::validate::{self, Problem};
use crate::variants::Variants;
use crate::{Contract, Extension, FORMAT, Modal, Spec};

const MAX_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}: {problem}")]
pub struct ContractError {
    pub file: String,
    pub line: usize,
    pub problem: String,
}

impl Contract {
    /// For a contract that names no family. `file` is for error messages.
    pub fn parse(file: &str, text: &str) -> Result<Self, ContractError> {
        Self::parse_with_families(file, text, &|_| None)
    }

    /// `family` gives the text of a family by its name.
    pub fn parse_with_families(
        file: &str,
        text: &str,
        family: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, ContractError> {
        let source = Source::new(file, text)?;
        let mut document =
            source.document().map_err(|error| source.newer_format().unwrap_or(error))?;
        let format = document.spec.format;
        if format > LATEST_FORMAT {
            return Err(source.locate(newer_format(format.into())));
        }
        if !document.spec.families.is_empty() {
            document = source.merged(&document.spec, family)?;
        }
        if format < LATEST_FORMAT
            && let Some(path) = document.extension.first_key()
        {
            let path = Vec::from_iter(path.iter().map(String::as_str));
            return Err(source.locate(Problem::at(&path, "this needs `format = 2`")));
        }
        Self::build(document).map_err(|problem| source.locate(problem))
    }

    /// Checks a contract that a program put together.
    pub fn from_spec(spec: Spec) -> Result<Self, String> {
        Self::from_parts(spec, Extension::default())
    }

    /// The same with the keys of format 2, which another contract's [`Self::extension`] gives.
    pub fn from_parts(spec: Spec, extension: Extension) -> Result<Self, String> {
        Self::build(Document { spec, extension }).map_err(|problem| problem.to_string())
    }

    pub(crate) fn build(Document { mut spec, extension }: Document) -> Result<Self, Problem> {
        spec.args.extend(extension.args.iter().map(|(name, all)| (name.clone(), all.plain())));
        let is_plain = extension.is_empty() && !validate::has_new_words(&spec);
        spec.format = if is_plain { FORMAT } else { LATEST_FORMAT };
        let signature = validate::signature(&spec)?;
        let text = match is_plain {
            true => toml::to_string(&spec),
            false => table_of(&spec, &extension).and_then(|table| toml::to_string(&table)),
        };
        let text = text.map_err(|error| Problem::at(&[], error))?;
        let mut contract = Self {
            hash: hex::encode(&Sha256::digest(&text)[..16]),
            meaning_hash: Default::default(),
            text,
            example: validate::example(&spec, &signature)?,
            modal: Modal::new(&spec, &extension, &signature)?,
            args: Vec::new(),
            build_order: Vec::new(),
            reads: Vec::new(),
            signature,
            spec,
            extension,
        };
        validate::references(&contract)?;
        let params = 0..contract.signature.params.len();
        contract.args = params.clone().map(|param| Variants::new(&contract, param)).collect();
        contract.modal = contract.modal.take().map(|modal| modal.complete(&contract));
        validate::sizes_show(&contract)?;
        contract.reads = params.map(|param| contract.read_by(param)).collect();
        contract.build_order = contract.order_by_dependency();
        Ok(contract)
    }

    fn read_by(&self, param: usize) -> u64 {
        let extras = || self.args[param].all_extras();
        let recipes = self.layers(param).flat_map(|facets| facets.recipes());
        let recipes = recipes.chain(extras().flat_map(|extras| extras.expressions()));
        let shared = extras().flat_map(|extras| extras.may_share.iter().chain(&extras.must_share));
        let shared = shared.filter_map(|name| self.signature.position(name));
        let params = recipes.flat_map(|recipe| self.params_of(recipe)).chain(shared);
        params.fold(0, |set, param| set | 1 << param)
    }

    fn order_by_dependency(&self) -> Vec<usize> {
        let (mut waiting, mut order) = (Vec::from_iter(0..self.reads.len()), Vec::new());
        let mut built = 0u64;
        while !waiting.is_empty() {
            let ready = |&param: &usize| self.reads[param] & !(built | 1 << param) == 0;
            let next = waiting.remove(waiting.iter().position(ready).unwrap_or(0));
            built |= 1 << next;
            order.push(next);
        }
        order
    }
}

pub(crate) struct Source<'a> {
    file: &'a str,
    text: &'a str,
}

impl<'a> Source<'a> {
    pub fn new(file: &'a str, text: &'a str) -> Result<Self, ContractError> {
        let source = Self { file, text };
        if text.len() > MAX_BYTES {
            return Err(source.error(0, format!("a contract has at most {MAX_BYTES} bytes")));
        }
        Ok(source)
    }

    pub fn read<T: serde::de::DeserializeOwned>(&self) -> Result<T, ContractError> {
        toml::from_str(self.text).map_err(|error| self.unreadable(&error))
    }

    fn document(&self) -> Result<Document, ContractError> {
        Document::parse(self.text).map_err(|error| self.unreadable(&error))
    }

    pub fn unreadable(&self, error: &toml::de::Error) -> ContractError {
        self.error(error.span().map_or(0, |span| span.start), error.message().trim().to_owned())
    }

    /// A later format has keys that this one lacks; its number explains them.
    fn newer_format(&self) -> Option<ContractError> {
        let format = self.read::<Table>().ok()?.get("format")?.as_integer()?;
        (format > LATEST_FORMAT.into()).then(|| self.locate(newer_format(format)))
    }

    fn merged(
        &self,
        own: &Spec,
        family: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Document, ContractError> {
        let mut merged = Table::new();
        for (name, renames) in &own.families {
            let unknown =
                || self.locate(Problem::at(&["families", name], "there is no such family"));
            let text = rename(&family(name).ok_or_else(unknown)?, renames);
            let source = Source { file: &format!("families/{name}.toml"), text: &text };
            if !source.document()?.spec.families.is_empty() {
                return Err(
                    source.locate(Problem::at(&["families"], "a family builds on no other"))
                );
            }
            merge(&mut merged, source.read()?);
        }
        merge(&mut merged, self.read()?);
        merged.remove("families");
        Document::from_table(&merged)
            .map_err(|error| self.locate(Problem::at(&["families"], error)))
    }

    /// At the deepest key of the problem's path that this file has.
    pub fn locate(&self, problem: Problem) -> ContractError {
        let document = DeTable::parse(self.text).ok();
        let (mut table, mut offset) = (document.as_ref().map(|document| document.get_ref()), 0);
        for key in &problem.path {
            let Some((key, value)) = table.and_then(|table| table.get_key_value(key.as_str()))
            else {
                break;
            };
            (table, offset) = (value.get_ref().as_table(), key.span().start);
        }
        let quoted = problem.quote.as_ref().and_then(|quote| self.text[offset..].find(quote));
        self.error(offset + quoted.unwrap_or(0), problem.to_string())
    }

    fn error(&self, offset: usize, problem: String) -> ContractError {
        let line = 1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        ContractError { file: self.file.to_owned(), line, problem }
    }
}

fn newer_format(format: i64) -> Problem {
    Problem::at(
        &["format"],
        format!("this npufuzz reads format {FORMAT} and {LATEST_FORMAT}, not {format}; upgrade it"),
    )
}

/// Tables merge key by key and variants add up; any other value replaces the earlier one.
fn merge(base: &mut Table, over: Table) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(over)) => merge(base, over),
            (Some(Value::Array(base)), Value::Array(over)) if key == "variants" => {
                base.extend(over)
            }
            (_, value) => {
                base.insert(key, value);
            }
        }
    }
}

/// Replaces whole words.
fn rename(text: &str, renames: &BTreeMap<String, String>) -> String {
    let ends_word = |letter: char| !letter.is_alphanumeric() && letter != '_';
    let pieces = text.split_inclusive(ends_word).flat_map(|piece| {
        let (word, end) = piece.split_at(piece.trim_end_matches(ends_word).len());
        [renames.get(word).map_or(word, String::as_str), end]
    });
    pieces.collect()
}
