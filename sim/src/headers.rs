//! The installation's C++ headers. Those of the operators come from the table that exports them.

use crate::{OPERATORS, Operator};

const FIXED: [(&str, &str); 5] = [
    ("acl/acl.h", include_str!("../include/acl/acl.h")),
    ("aclnn/acl_meta.h", include_str!("../include/aclnn/acl_meta.h")),
    ("aclnn/aclnn_base.h", include_str!("../include/aclnn/aclnn_base.h")),
    ("npufuzz/vector_core.h", include_str!("../include/npufuzz/vector_core.h")),
    ("npufuzz/vector_instructions.h", include_str!("../include/npufuzz/vector_instructions.h")),
];

/// Every header, by its path under `include/`.
pub fn all() -> impl Iterator<Item = (String, String)> {
    let fixed = FIXED.iter().map(|&(path, text)| (path.to_owned(), text.to_owned()));
    let declared = OPERATORS
        .iter()
        .map(|operator| (format!("aclnnop/{}", operator.header), declaration(operator)));
    fixed.chain(declared)
}

fn declaration(operator: &Operator) -> String {
    let name = operator.name;
    let parameters: String = operator
        .parameters
        .iter()
        .map(|(c_type, name)| format!("    {c_type} {},\n", name.trim_end_matches('_')))
        .collect();
    format!(
        r#"// {name}, as the npufuzz simulator implements it.
#pragma once
#include "aclnn/aclnn_base.h"

extern "C" {{
aclnnStatus {name}GetWorkspaceSize(
{parameters}    uint64_t* workspaceSize,
    aclOpExecutor** executor);
aclnnStatus {name}(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream);
}}
"#
    )
}
