//! A draft's cases as files that run anywhere.

use std::collections::BTreeMap;

use npufuzz_model::{Case, Tensor};
use serde_json::json;

/// As in the reproducer's data files, so that one file can serve both.
const BYTES_PER_LINE: usize = 48;

/// Adds `STEM.json`, in which stored contents are a `file`, and that file unless a like one is there.
pub(super) fn add(files: &mut BTreeMap<String, String>, stem: &str, case: &Case) {
    let mut line = json!(case);
    for (slot, tensor) in case.tensors().filter(|(_, tensor)| tensor.blob_id().is_some()) {
        let plain =
            Tensor { range: tensor.range, ..Tensor::new(tensor.dtype, tensor.distinct_shape()) };
        let rows = plain.contents();
        let text =
            String::from_iter(rows.chunks(BYTES_PER_LINE).map(|row| hex::encode(row) + "\n"));
        let is_like =
            |(name, known): &(&String, &String)| name.ends_with(".hex") && **known == text;
        let known = files.iter().find(is_like).map(|(name, _)| name.clone());
        let name = known.unwrap_or_else(|| {
            format!("{stem}_{}.hex", case.slot_name(slot).replace('[', "_").replace(']', ""))
        });
        let Some((param, _)) = case.args.get_index(slot.param) else { continue };
        let arg = &mut line["args"][param];
        let arg = if let Some(member) = slot.member { &mut arg[member] } else { arg };
        if let Some(keys) = arg.as_object_mut() {
            keys.shift_remove("recipe");
            keys.insert("file".to_owned(), name.as_str().into());
        }
        files.insert(name, text);
    }
    files.insert(format!("{stem}.json"), format!("{line}\n"));
}
