//! The vendor's test cases, in the formats of its two test kits, as cases of the farm.

mod atk;
mod ttk;

use std::path::Path;
use std::sync::Arc;

use npufuzz_contract::Contract;
use npufuzz_model::{Arg, Case, Dtype, Number, Tensor};
use serde::Deserialize;
use serde_json::Value;

use crate::{ImportError, Skipped, tree};

const MAX_FILE_BYTES: u64 = 64 << 20;

/// Gives an operator's contract, or says why there is none.
pub type Contracts<'a> = &'a dyn Fn(&str) -> Result<Arc<Contract>, String>;

#[derive(Debug, Default)]
pub struct Seeds {
    pub cases: Vec<Case>,
    pub skipped: Vec<Skipped>,
}

/// Of each entry of a file, its place and its case.
type Entries = Vec<(String, Result<Case, String>)>;

/// Reads an ATK file (`.json`) or a TTK file (`.csv`). An entry that gives no call costs only itself.
pub fn read_seeds(path: &Path, contracts: Contracts<'_>) -> Result<Seeds, ImportError> {
    let text = tree::read_limited(path, MAX_FILE_BYTES)
        .map_err(|source| ImportError::Read { path: path.into(), source })?;
    let entries = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("json") => atk::read(&text, contracts),
        Some("csv" | "tsv") => ttk::read(&text, contracts),
        _ => Err("give an ATK file that ends in .json or a TTK file that ends in .csv".into()),
    };
    let mut seeds = Seeds::default();
    for (place, entry) in
        entries.map_err(|problem| ImportError::Content { path: path.into(), problem })?
    {
        match entry {
            Ok(case) => seeds.cases.push(case),
            Err(problem) => seeds
                .skipped
                .push(Skipped { path: path.into(), reason: format!("{place}: {problem}") }),
        }
    }
    Ok(seeds)
}

/// A parameter that the entry leaves out is null if it may be, and else as in the known-good call.
fn complete(contract: &Contract, given: Vec<Option<Arg>>) -> Result<Case, String> {
    let mut case = Case { operator: contract.operator().to_owned(), ..Case::default() };
    for (param, arg) in contract.signature.params.iter().zip(given) {
        let is_optional =
            contract.spec.args.get(&param.name).is_some_and(|arg| arg.optional == Some(true));
        let usual = contract.example().and_then(|example| example.args.get(&param.name));
        let usual =
            usual.filter(|usual| usual.members().iter().all(|member| member.as_tensor().is_none()));
        let arg = arg.or(is_optional.then_some(Arg::Null)).or_else(|| usual.cloned());
        case.args.insert(
            param.name.clone(),
            arg.ok_or_else(|| format!("nothing gives `{}`", param.name))?,
        );
    }
    contract.signature.conform(&mut case).map_err(|error| error.to_string())?;
    Ok(case)
}

fn dtype_named(name: &str) -> Result<Dtype, String> {
    let lower = name.trim().to_lowercase();
    let name = if lower == "int" { "int64" } else { lower.trim_start_matches("torch.") };
    name.parse::<Dtype>().map_err(|_| format!("unknown dtype `{name}`"))
}

fn plain_arg(value: &Value) -> Result<Arg, String> {
    Arg::deserialize(value).map_err(|_| format!("`{value}` is no argument"))
}

/// From one number or `[low, high, …]`; anything else leaves the usual contents.
fn fill(tensor: &mut Tensor, bounds: &Value) {
    let bounds = bounds.as_array().map_or(std::slice::from_ref(bounds), Vec::as_slice);
    let numbers: Vec<Number> =
        bounds.iter().take(2).map_while(|bound| Number::deserialize(bound).ok()).collect();
    match numbers[..] {
        [low, high]
            if (f64::MIN_POSITIVE..f64::INFINITY).contains(&(high.as_f64() - low.as_f64())) =>
        {
            let clamp = |bound: Number| match tensor.dtype.integer_range() {
                Some((least, greatest)) => Number::Int(bound.as_i128().clamp(least, greatest)),
                None => bound,
            };
            tensor.range = Some([low, high].map(clamp));
        }
        _ => tensor.values = numbers,
    }
}
