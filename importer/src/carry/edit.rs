//! Updating a user's file for a new release, with its comments, layout and families left alone.

use std::ops::Range;

use npufuzz_contract::Spec;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::facts::Moves;

/// The tables whose members cite lines.
const PARTS: [&str; 5] = ["args", "rules", "sizes", "modes", "variants"];

type Item<'a> = Spanned<DeValue<'a>>;

/// The text with the lines and the place of the new page.
pub fn update(text: &str, new: &Spec, moves: &Moves) -> Option<String> {
    let document = DeTable::parse(text).ok()?.into_inner();
    let mut edits: Vec<(Range<usize>, String)> = Vec::new();
    for (key, value) in [
        ("release", &new.release),
        ("repository", &new.repository),
        ("revision", &new.revision),
        ("page", &new.page),
    ] {
        let Some((key, old)) = document.get_key_value(key) else { continue };
        edits.push(match value {
            Some(value) => (old.span(), toml::Value::from(value.as_str()).to_string()),
            None => (key.span().start..old.span().end, String::new()),
        });
    }
    let mut lines = members(document.get("unread"));
    for part in PARTS.into_iter().flat_map(|key| members(document.get(key))) {
        collect_lines(part, &mut lines);
    }
    for line in lines {
        let number = line.get_ref().as_integer()?;
        let number = u32::from_str_radix(number.as_str(), number.radix()).ok()?;
        edits.push((line.span(), moves.of(number).to_string()));
    }
    edits.sort_by_key(|(span, _)| span.start);
    let mut text = text.to_owned();
    edits.into_iter().rev().for_each(|(span, new)| text.replace_range(span, &new));
    Some(text)
}

/// Of an argument, a variant, a rule, a size or a mode.
fn collect_lines<'a>(part: &'a Item<'a>, lines: &mut Vec<&'a Item<'a>>) {
    let get = |key: &str| part.get_ref().as_table()?.get(key);
    lines.extend(get("line").into_iter().chain(members(get("lines"))));
    let inner = PARTS.into_iter().flat_map(|key| members(get(key)));
    inner.for_each(|part| collect_lines(part, lines));
}

fn members<'a>(item: Option<&'a Item<'a>>) -> Vec<&'a Item<'a>> {
    match item.map(Spanned::get_ref) {
        Some(DeValue::Table(table)) => table.values().collect(),
        Some(DeValue::Array(array)) => array.iter().collect(),
        _ => Vec::new(),
    }
}
