//! ATK case files. Their inputs follow the reference function, so names and order may differ from
//! the C signature, and outputs are left out.

mod input;
mod outputs;
mod placing;
mod shapes;

use std::collections::HashMap;

use npufuzz_model::{Arg, Case, Format};
use serde::Deserialize;
use serde_json::Value;

use super::{Contracts, Entry, Notes};
use input::Input;
use outputs::Outputs;

/// Keys of an entry that would describe the call, and are not read.
const UNREAD_KEYS: [&str; 3] = ["outputs", "method_inputs", "tensor_input"];

pub fn read(text: &str, contracts: Contracts<'_>) -> Result<Vec<Entry>, String> {
    let entries = match serde_json::from_str(text) {
        Ok(Value::Array(entries)) => entries,
        Ok(entry) if entry.get("inputs").is_some() => vec![entry],
        Ok(_) => return Err("not a JSON array of ATK cases".into()),
        Err(error) => return Err(format!("not a JSON array of ATK cases: {error}")),
    };
    let mut operators = HashMap::new();
    let read = |(number, entry)| {
        let mut notes = Notes::new();
        let case = case(entry, contracts, &mut operators, &mut notes);
        Entry { place: format!("case {number}"), case: Some(case), notes }
    };
    Ok((1..).zip(&entries).map(read).collect())
}

fn case(
    entry: &Value,
    contracts: Contracts<'_>,
    operators: &mut HashMap<String, Outputs>,
    notes: &mut Notes,
) -> Result<Case, String> {
    let name = entry["aclnn_name"].as_str().ok_or("it has no `aclnn_name`")?.trim();
    let contract = contracts(&format!("aclnn{}", name.trim_start_matches("aclnn")))?;
    let inputs = entry["inputs"].as_array().ok_or("it has no list of `inputs`")?;
    let read = |(number, input)| {
        Input::deserialize(input).map_err(|_| {
            format!("input {number} is not an object with a `type` and an integer `shape`, or a list of such")
        })
    };
    let mut inputs = (1..).zip(inputs).map(read).collect::<Result<Vec<_>, _>>()?;
    for key in UNREAD_KEYS.iter().filter(|key| !entry[**key].is_null()) {
        notes.insert(format!("the key `{key}` is not read"));
    }
    let is_setting =
        |input: &Input| input.is_format() && contract.signature.position("format").is_none();
    let format = inputs.iter().position(is_setting).map(|at| inputs.remove(at));
    let mut given = placing::place(&inputs, &contract, notes)?;
    if let Some(format) = format {
        apply_format(&format.word(notes), &mut given, notes);
    }
    let outputs = operators.entry(name.to_owned()).or_insert_with(|| Outputs::new(contract));
    outputs.complete(given, notes)
}

/// An entry's own `format` is for the tensors that have the rank which its letters imply. A name
/// such as `NCL_ND` has a part for each tensor.
fn apply_format(name: &str, given: &mut [Option<Arg>], notes: &mut Notes) {
    let members = given.iter_mut().flatten().flat_map(Arg::members_mut);
    let tensors = Vec::from_iter(members.filter_map(Arg::as_tensor_mut));
    let parts = name.split('_').map(str::parse).collect::<Result<Vec<Format>, _>>();
    if let Some(parts) = parts.ok().filter(|parts| parts.len() == tensors.len() && parts.len() > 1)
    {
        tensors.into_iter().zip(parts).for_each(|(tensor, format)| tensor.format = format);
        return;
    }
    let format = name.parse::<Format>().ok();
    let mut is_used = format == Some(Format::Nd);
    for tensor in tensors {
        let fits = |format: &Format| format.rank() == Some(tensor.rank());
        if let Some(format) = format.filter(fits).filter(|_| tensor.format == Format::Nd) {
            (tensor.format, is_used) = (format, true);
        }
    }
    if !is_used {
        notes.insert(format!("the format `{name}` fits no one tensor, and is left out"));
    }
}
