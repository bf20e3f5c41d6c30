//! First-phase prototypes, in a header or a page.

use npufuzz_model::{Signature, SignatureError};

use crate::pattern;

pub const SUFFIX: &str = "GetWorkspaceSize";

pub struct Prototype {
    pub signature: Signature,
    /// Each parameter as it is declared, with `const`.
    pub declarations: Vec<String>,
}

/// The operators that a text declares, in order.
pub fn operators_in(text: &str) -> Vec<String> {
    let mut operators = Vec::new();
    for found in pattern!(r"(?-u)(?:aclnnStatus\s+|(?m:^)[-`\s]*)(aclnn\w+)GetWorkspaceSize\s*\(")
        .captures_iter(text)
    {
        if !operators.iter().any(|known| *known == found[1]) {
            operators.push(found[1].to_owned());
        }
    }
    operators
}

/// An operator's signature in a header, with the directions that names and `const` suggest.
pub fn declared_signature(text: &str, operator: &str) -> Option<Result<Signature, SignatureError>> {
    Some(find(text, operator)?.map(|mut prototype| {
        let rows = vec![None; prototype.declarations.len()];
        crate::draft::set_directions(&mut prototype, &rows);
        prototype.signature
    }))
}

/// Nothing, if the text does not declare the operator.
pub fn find(text: &str, operator: &str) -> Option<Result<Prototype, SignatureError>> {
    let name = format!("{operator}{SUFFIX}");
    let lists = text.match_indices(&name).filter_map(|(start, _)| {
        let rest = text[start + name.len()..].trim_start().strip_prefix('(')?;
        let rest = &rest[..rest.floor_char_boundary(16 << 10)];
        let code = pattern!(r"(?s)/\*.*?\*/|//[^\n]*|\\").replace_all(rest, "");
        Some(code.split_once(')')?.0.replace('，', ","))
    });
    let parsed = lists.map(|list| {
        let signature = Signature::from_prototype(operator, &list)?;
        let declarations = signature.params.iter().zip(list.split(',')).map(|(param, declared)| {
            let constant = param.ctype.is_pointer() && declared.trim_start().starts_with("const");
            format!("{}{} {}", if constant { "const " } else { "" }, param.ctype, param.name)
        });
        Ok(Prototype { declarations: declarations.collect(), signature })
    });
    parsed.min_by_key(Result::is_err)
}
