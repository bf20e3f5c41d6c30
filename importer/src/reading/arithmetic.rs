//! Whole-number arithmetic as pages write it, as an expression. A quotient is read only where the
//! text says how it rounds.

use super::quantities::{marks_outside_brackets, split_outside_brackets};
use crate::pattern;

/// Bounds the recursion; no page has a formula of half this length.
const MAX_BYTES: usize = 256;

type Operand<'a> = &'a dyn Fn(&str) -> Option<String>;

/// `operand` spells what is neither a number nor made of parts.
pub fn spelt(text: &str, operand: Operand<'_>) -> Option<String> {
    (text.len() <= MAX_BYTES).then_some(())?;
    let part = |text| spelt(text, operand);
    if let Some((left, sign, right)) = last_operation(text, &['+', '-']) {
        return Some(format!("{} {sign} {}", part(left)?, part(right)?));
    }
    if let Some(rest) = text.strip_prefix('-') {
        return Some(format!("-{}", part(rest)?));
    }
    if let Some((left, sign, right)) = last_operation(text, &['*', '/']) {
        (sign == "*" || rounds_down(left, right)).then_some(())?;
        return Some(format!("{} {sign} {}", part(left.trim_end_matches('/'))?, part(right)?));
    }
    match pattern!(r"^(?i)(ceil|ceil_?div|floor|align|min|max|)\((.*)\)$").captures(text) {
        Some(found) => call(&found[1].to_lowercase(), &found[2], operand),
        None if pattern!("^[0-9]{1,18}$").is_match(text) => Some(text.to_owned()),
        None => operand(text),
    }
}

fn last_operation<'t>(text: &'t str, signs: &[char]) -> Option<(&'t str, &'t str, &'t str)> {
    let is_binary = |&at: &usize| at > 0 && !text[..at].ends_with(['第', '*', '+', '-']);
    let at = marks_outside_brackets(text, signs).filter(is_binary).last()?;
    Some((&text[..at], &text[at..=at], &text[at + 1..]))
}

/// As in `a // b`, `align(a, 128) / 8`, `(a + 7) / 8` and `(a + 8 - 1) / 8`.
fn rounds_down(dividend: &str, divisor: &str) -> bool {
    let is_padded = |by: i64| {
        [format!("+{by}-1)"), format!("+{})", by - 1)].iter().any(|end| dividend.ends_with(end))
    };
    dividend.ends_with('/')
        || dividend.starts_with("align(")
        || divisor.parse::<u32>().is_ok_and(|by| is_padded(by.into()))
}

fn call(function: &str, inner: &str, operand: Operand<'_>) -> Option<String> {
    if function.is_empty() {
        return Some(format!("({})", spelt(inner, operand)?));
    }
    let is_quotient = matches!(function, "ceil" | "floor")
        && last_operation(inner, &['+', '-']).is_none()
        && last_operation(inner, &['*', '/']).is_some_and(|(_, sign, _)| sign == "/");
    let [left, right] =
        split_outside_brackets(inner, if is_quotient { &['/'] } else { &[',', '、'] })[..]
    else {
        return None;
    };
    let (left, right) = (spelt(left, operand)?, spelt(right, operand)?);
    Some(match function {
        "min" | "max" => format!("{function}({left}, {right})"),
        "align" => format!("(ceil_div({left}, {right}) * ({right}))"),
        "floor" => format!("(({left}) / ({right}))"),
        _ => format!("ceil_div({left}, {right})"),
    })
}
