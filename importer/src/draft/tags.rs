//! The hazards of an operator, from its place in the tree, its parameters and its page.

use npufuzz_contract::{Contract, Tag};
use npufuzz_model::{Arg, CType, Direction, Dtype, Param};

use super::Material;
use crate::pattern;

pub fn tags(contract: &Contract, material: &Material<'_>) -> Vec<Tag> {
    let (params, text) = (&contract.signature.params, material.page.text.as_str());
    let in_folder = |folder| material.path.split('/').any(|part| part == folder);
    let has_param =
        |pattern: &regex::Regex| params.iter().any(|param| pattern.is_match(&param.name));
    let names_group = |param: &Param| param.ctype == CType::Text && param.name.starts_with("group");
    let tags = [
        (Tag::Collective, in_folder("mc2") || params.iter().any(names_group)),
        (Tag::Random, in_folder("random") || has_param(pattern!("(?i)^seed"))),
        (
            Tag::DataDependent,
            material.definition.contains("OutputShapeDependOnCompute")
                || pattern!("(?i)nonzero|unique|maskedselect|nonmaxsuppression|nms|bincount|repeatinterleave(withdim)?$").is_match(contract.operator()),
        ),
        (Tag::Indexed, params.iter().any(|param| takes_indices(contract, param))),
        (Tag::HostRead, material.definition.contains("ACL_MEMCPY_DEVICE_TO_HOST")),
(Tag::Nondeterministic, pattern!("非确定性|不支持确定性").is_match(text)),
        (Tag::Slow, text.contains("超时")),
        (Tag::Deprecated, pattern!("废弃").is_match(text)),
    ];
    tags.into_iter().filter_map(|(tag, applies)| applies.then_some(tag)).collect()
}

/// An integer input that cannot be a float is no plain data, and neither is one named like an index.
fn takes_indices(contract: &Contract, param: &Param) -> bool {
    let example = contract.example().and_then(|case| case.args.get(&param.name));
    let used = example.into_iter().flat_map(Arg::members).filter_map(Arg::as_tensor);
    let listed = contract.spec.args.get(&param.name).and_then(|arg| arg.dtypes.clone());
    let dtypes = listed.unwrap_or_else(|| used.map(|tensor| tensor.dtype).collect());
    let is_wide = |dtype: &Dtype| matches!(dtype, Dtype::Int32 | Dtype::Int64);
    let is_named = pattern!(
        "(?i)ind(ex|ices)|idx|ids|argmax|target|label|offsets|lens?$|length|repeats|sorter"
    )
    .is_match(&param.name);
    let is_input = matches!(param.ctype, CType::Tensor | CType::TensorList)
        && param.direction != Direction::Out;
    let is_data = dtypes.iter().any(|dtype| dtype.is_float() || *dtype == Dtype::Int16);
    is_input && dtypes.iter().any(is_wide) && (is_named || !is_data)
}
