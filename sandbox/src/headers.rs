//! The prototypes in a package's headers, which outrank the pages that contracts come from.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use npufuzz_model::Signature;
use regex::Regex;

use crate::identity::files_under;
use crate::installation::entries;

pub(crate) struct Headers(HashMap<String, Prototype>);

pub(crate) struct Prototype {
    /// As an `#include` names it.
    pub header: String,
    parameters: String,
}

impl Headers {
    pub fn read(include: &Path) -> Self {
        static COMMENT: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?s:/\*.*?\*/)|//.*").expect("a valid pattern"));
        static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(aclnn[A-Za-z0-9_]+)GetWorkspaceSize\s*\(([^()]*)\)\s*;")
                .expect("a valid pattern")
        });
        let mut files = entries(include);
        files.extend(files_under(&include.join("aclnnop")));
        // `aclnnop/level2` repeats `aclnnop`, which is what programs include.
        files.sort_by_key(|file| file.components().count());
        let mut prototypes = HashMap::new();
        for file in files.iter().filter(|file| file.extension().is_some_and(|ending| ending == "h"))
        {
            let text = fs::read(file).unwrap_or_default();
            let header = file.strip_prefix(include).unwrap_or(file).display();
            let text = String::from_utf8_lossy(&text);
            for found in DECLARATION.captures_iter(&COMMENT.replace_all(&text, " ")) {
                prototypes.entry(found[1].to_owned()).or_insert_with(|| Prototype {
                    header: header.to_string(),
                    parameters: found[2].split_whitespace().collect::<Vec<_>>().join(" "),
                });
            }
        }
        Self(prototypes)
    }

    pub fn prototype(&self, operator: &str) -> Option<&Prototype> {
        self.0.get(operator)
    }
}

impl Prototype {
    /// Says why a call through `signature` would pass the wrong arguments.
    pub fn check(&self, signature: &Signature) -> Result<(), String> {
        let agrees = match Signature::from_prototype(&signature.operator, &self.parameters) {
            Ok(declared) => declared.same_abi(signature),
            // A typedef or an unnamed parameter: only the count can be compared.
            Err(_) => self.parameters.split(',').count() == signature.params.len() + 2,
        };
        if agrees {
            return Ok(());
        }
        let expected: Vec<_> = signature.params.iter().map(|param| param.ctype.name()).collect();
        Err(format!(
            "{} is disabled: {} declares ({}), but its contract has ({}); it needs the contract of the installed release",
            signature.operator,
            self.header,
            self.parameters,
            expected.join(", ")
        ))
    }
}
