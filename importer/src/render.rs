//! A contract as TOML that is short enough to read: one table for each argument and rule.

use std::fmt::Write;

use npufuzz_contract::{Contract, Extension, Spec};
use toml::{Table, Value};

const LINE_WIDTH: usize = 100;

/// A contract of any format. Modes nest too deeply for one table each.
pub fn render_parts(spec: &Spec, extension: &Extension, comment: &str) -> Result<String, String> {
    if extension.is_empty() {
        return render(spec, comment).map_err(|error| error.to_string());
    }
    Ok(commented(comment) + Contract::from_parts(spec.clone(), extension.clone())?.text())
}

fn commented(comment: &str) -> String {
    comment.lines().map(|line| format!("# {line}\n")).collect()
}

pub fn render(spec: &Spec, comment: &str) -> Result<String, toml::ser::Error> {
    let mut top = Table::try_from(spec)?;
    let parts = ["let", "args", "rules"].map(|key| (key, top.get(key).cloned()));
    top.retain(|key, _| parts.iter().all(|(part, _)| *part != key));
    let mut text = commented(comment);
    entries(&mut text, &top);
    for (key, part) in parts {
        let Some(Value::Table(part)) = part else { continue };
        if key == "let" {
            text.push_str("\n[let]\n");
            entries(&mut text, &part);
        }
        for (name, table) in part.iter().filter_map(|(name, value)| Some((name, value.as_table()?)))
        {
            writeln!(text, "\n[{key}.{}]", spelt_key(name)).ok();
            entries(&mut text, table);
        }
    }
    Ok(text)
}

fn entries(text: &mut String, table: &Table) {
    for (key, value) in table {
        let key = spelt_key(key);
        let line = format!("{key} = {value}");
        match value
            .as_array()
            .filter(|_| line.len() > LINE_WIDTH && matches!(key.as_str(), "signature" | "variants"))
        {
            Some(members) => {
                let members: String =
                    members.iter().map(|member| format!("    {member},\n")).collect();
                writeln!(text, "{key} = [\n{members}]")
            }
            None => writeln!(text, "{line}"),
        }
        .ok();
    }
}

/// A user's contract may give a rule any id.
fn spelt_key(key: &str) -> String {
    match crate::pattern!("^[A-Za-z0-9_-]+$").is_match(key) {
        true => key.to_owned(),
        false => serde_json::Value::from(key).to_string(),
    }
}
