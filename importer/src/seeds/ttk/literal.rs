//! Python's literals. Tuples, lists, dictionaries and plain values are JSON in another spelling.

use regex::Captures;
use serde_json::Value;

use crate::pattern;

/// Nothing is evaluated. A bare name, such as `torch.float16`, becomes a string.
pub(super) fn parse(text: &str) -> Option<Value> {
    let tokens = pattern!(
        r#"([-+]?)float\(\s*['"]([-+]?\w+)['"]\s*\)|'([^']*)'|"([^"]*)"|,?\s*([)\]}])|\(|[-+]?[\w.]+(?:[-+]\d+)?"#
    );
    let json = tokens.replace_all(text, |found: &Captures<'_>| {
        if let Some(quoted) = found.get(3).or(found.get(4)) {
            return Value::from(quoted.as_str()).to_string();
        }
        if found.get(2).is_some() {
            return word(&format!("{}{}", &found[1], &found[2]));
        }
        match found.get(5).unwrap_or(found.get_match()).as_str() {
            "(" => "[".into(),
            ")" => "]".into(),
            end @ ("]" | "}") => end.into(),
            other => word(other),
        }
    });
    if json.is_empty() { Some(Value::Null) } else { serde_json::from_str(&json).ok() }
}

fn word(text: &str) -> String {
    let lower = text.to_ascii_lowercase().replace('_', "");
    let lower = pattern!(r"(np|numpy|math|torch)\.(inf|nan)$").replace(&lower, "$2");
    let (sign, digits) = match lower.strip_prefix('-') {
        Some(digits) => (-1, digits),
        None => (1, lower.trim_start_matches('+')),
    };
    let prefixes = [("0x", 16), ("0o", 8), ("0b", 2), ("", 10)];
    let integer = prefixes.into_iter().find_map(|(prefix, radix)| {
        i128::from_str_radix(digits.strip_prefix(prefix)?, radix).ok()?.checked_mul(sign)
    });
    match (integer, lower.parse::<f64>()) {
        // Python drops this sign, but whoever wrote it meant a negative zero.
        (Some(0), _) if sign < 0 => "-0.0".into(),
        (Some(integer), _) => integer.to_string(),
        (_, Ok(float)) if float.is_finite() => format!("{float:?}"),
        (_, Ok(float)) => format!("\"{}\"", float.to_string().to_ascii_lowercase()),
        _ if lower == "none" => "null".into(),
        _ if lower == "true" || lower == "false" => lower.into(),
        _ if text.starts_with(char::is_alphabetic) => Value::from(text).to_string(),
        _ => text.into(),
    }
}
