//! The vendor's test cases, in the formats of its two test kits, as cases of the farm.

mod atk;
mod contents;
mod ttk;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use npufuzz_contract::Contract;
use npufuzz_model::{Arg, Case, Dtype};
use serde::Deserialize;
use serde_json::Value;

use crate::reading::Names;
use crate::{ImportError, Skipped, tree};

const MAX_FILE_BYTES: u64 = 64 << 20;

/// Gives an operator's contract, or says why there is none.
pub type Contracts<'a> = &'a dyn Fn(&str) -> Result<Arc<Contract>, String>;

#[derive(Debug, Default)]
pub struct Seeds {
    pub cases: Vec<Case>,
    pub skipped: Vec<Skipped>,
}

/// One way in which cases say more or less than their entries.
#[derive(Debug, thiserror::Error)]
#[error("note {}: {first}{}: {text}", path.display(), and_more(*count))]
#[non_exhaustive]
pub struct SeedNote {
    pub path: PathBuf,
    /// The place of the first such entry.
    pub first: String,
    pub count: usize,
    pub text: String,
}

/// One entry of a file. One that is switched off has notes and no case.
struct Entry {
    place: String,
    case: Option<Result<Case, String>>,
    notes: Notes,
}

type Notes = IndexSet<String>;

/// Reads an ATK file (`.json`) or a TTK file (`.csv`). An entry that gives no call costs only itself.
pub fn read_seeds(path: &Path, contracts: Contracts<'_>) -> Result<Seeds, ImportError> {
    read_seeds_with_notes(path, contracts).map(|(seeds, _)| seeds)
}

/// Like [`read_seeds`], and names all that was left out of a case, chosen for it or guessed.
pub fn read_seeds_with_notes(
    path: &Path,
    contracts: Contracts<'_>,
) -> Result<(Seeds, Vec<SeedNote>), ImportError> {
    let text = tree::read_limited(path, MAX_FILE_BYTES)
        .map_err(|source| ImportError::Read { path: path.into(), source })?;
    let entries = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("json") => atk::read(&text, contracts),
        Some("csv" | "tsv") => ttk::read(&text, contracts),
        _ => Err("give an ATK file that ends in .json or a TTK file that ends in .csv".into()),
    };
    let entries = entries.map_err(|problem| ImportError::Content { path: path.into(), problem })?;
    let (mut seeds, mut all_notes) = (Seeds::default(), IndexMap::<String, SeedNote>::new());
    for Entry { place, case, notes } in entries {
        match case {
            Some(Err(problem)) => {
                let reason = format!("{place}: {problem}");
                seeds.skipped.push(Skipped { path: path.into(), reason });
                continue;
            }
            Some(Ok(case)) => seeds.cases.push(case),
            None => {}
        }
        for text in notes {
            let first = |text: &String| SeedNote {
                path: path.into(),
                first: place.clone(),
                count: 0,
                text: text.clone(),
            };
            all_notes.entry(text).or_insert_with_key(first).count += 1;
        }
    }
    Ok((seeds, all_notes.into_values().collect()))
}

fn and_more(count: usize) -> String {
    if count > 1 { format!(" and {} more", count - 1) } else { String::new() }
}

/// A parameter that the entry leaves out is null if it may be, and else as in the known-good call.
fn complete(
    contract: &Contract,
    given: Vec<Option<Arg>>,
    notes: &mut Notes,
) -> Result<Case, String> {
    let mut case = Case { operator: contract.operator().to_owned(), ..Case::default() };
    for (param, arg) in contract.signature.params.iter().zip(given) {
        let name = &param.name;
        let arg = match arg {
            Some(arg) => arg,
            None if is_optional(contract, name) => Arg::Null,
            None => {
                let usual = contract.example().and_then(|example| example.args.get(name));
                let is_plain =
                    |usual: &&Arg| usual.members().iter().all(|it| it.as_tensor().is_none());
                notes.insert(format!("nothing gives `{name}`, so it is as in the known-good call"));
                usual.filter(is_plain).cloned().ok_or_else(|| format!("nothing gives `{name}`"))?
            }
        };
        case.args.insert(name.clone(), arg);
    }
    contract.signature.conform(&mut case).map_err(|error| error.to_string())?;
    Ok(case)
}

fn is_optional(contract: &Contract, name: &str) -> bool {
    contract.spec.args.get(name).is_some_and(|arg| arg.optional == Some(true))
}

fn names_of(contract: &Contract) -> Names {
    let params = contract.signature.params.iter();
    Names::new(&params.map(|param| param.name.clone()).zip(0..).collect::<Vec<_>>())
}

fn dtype_named(name: &str) -> Result<Dtype, String> {
    let lower = name.trim().to_lowercase();
    let bare = lower.rsplit('.').next().unwrap_or_default().trim_start_matches("attr_");
    let name = match bare.trim_end_matches("_t") {
        "int" | "long" => "int64",
        "half" => "float16",
        other => other,
    };
    name.parse::<Dtype>().map_err(|_| format!("unknown dtype `{name}`"))
}

fn plain_arg(value: &Value) -> Result<Arg, String> {
    Arg::deserialize(value).map_err(|_| format!("`{value}` is no argument"))
}
