//! A contract's expression in words. What has no plain words stays a formula.

use super::Language;
use crate::templates::{code, shorten};

const MAX_FORMULA: usize = 400;
/// The longer spellings come first. Each has its words in Chinese and in English.
const COMPARISONS: [(&str, &str, &str); 7] = [
    (" == ", "等于", "equals"),
    (" != ", "不等于", "differs from"),
    (" <= ", "不大于", "is at most"),
    (" >= ", "不小于", "is at least"),
    (" < ", "小于", "is less than"),
    (" > ", "大于", "is greater than"),
    (" in ", "属于", "is one of"),
];

/// A statement, such as "the rank of `x` is at most `8`".
pub(super) fn condition(text: &str, language: Language) -> String {
    let text = unwrapped(text);
    if split(text, " ? ").len() > 1 {
        return formula(text, language);
    }
    for (operator, joint) in [(" || ", ("，或 ", ", or ")), (" && ", ("，且 ", ", and "))] {
        let parts = split(text, operator);
        if parts.len() > 1 {
            let said = parts.into_iter().map(|part| {
                let is_compound =
                    [" || ", " && "].iter().any(|it| split(unwrapped(part), it).len() > 1);
                let words = condition(part, language);
                if is_compound { say!(language, "（{words}）", "({words})") } else { words }
            });
            return Vec::from_iter(said).join(language.pick(joint.0, joint.1));
        }
    }
    comparison(text, language).or_else(|| negation(text, language)).unwrap_or_else(|| {
        match (is_name(text), code(text)) {
            (true, name) => say!(language, "{name} 为真", "{name} is true"),
            _ => formula(text, language),
        }
    })
}

/// A quantity that has plain words, such as "the shape of `self`".
pub(super) fn term(text: &str, language: Language) -> Option<String> {
    let text = unwrapped(text);
    let axis = |name: &str, axis: &str| {
        let (name, axis) = (is_name(name).then(|| code(name))?, axis.trim());
        let axis = if axis.parse::<i64>().is_ok() { axis.to_owned() } else { code(axis) };
        Some(match axis.as_str() {
            "-1" => say!(language, "{name} 的最后一维", "the last dimension of {name}"),
            "-2" => say!(language, "{name} 的倒数第二维", "the last dimension but one of {name}"),
            _ => say!(language, "{name} 的第 {axis} 维", "dimension {axis} of {name}"),
        })
    };
    if let Some((name, rest)) = text.split_once(".shape[") {
        return axis(name, rest.strip_suffix(']').filter(|it| !it.contains(']'))?);
    }
    if let Some(inner) = call(text, "length_at") {
        return inner.split_once(".shape,").and_then(|(name, rest)| axis(name, rest));
    }
    if let Some(name) = call(text, "size").filter(|inner| is_name(inner)).map(code) {
        return Some(say!(language, "{name} 的长度", "the length of {name}"));
    }
    if let Some(name) = call(text, "product").filter(|inner| is_name(inner)).map(code) {
        return Some(say!(language, "{name} 各项之积", "the product of {name}"));
    }
    let (name, field) = text.rsplit_once('.').filter(|(name, _)| is_name(name))?;
    field_of(&code(name), field, language)
}

pub(super) fn field_of(owner: &str, field: &str, language: Language) -> Option<String> {
    let (zh, en) = match field {
        "shape" => ("形状", "shape"),
        "rank" => ("维数", "rank"),
        "dtype" => ("数据类型", "data type"),
        "format" => ("数据格式", "format"),
        "numel" => ("元素个数", "number of elements"),
        "min" => ("最小元素", "least element"),
        "max" => ("最大元素", "greatest element"),
        "value" => ("值", "value"),
        _ => return None,
    };
    Some(say!(language, "{owner} 的{zh}", "the {en} of {owner}"))
}

fn comparison(text: &str, language: Language) -> Option<String> {
    let (sides, operator, zh, en) = COMPARISONS.iter().find_map(|&(operator, zh, en)| {
        Some((<[_; 2]>::try_from(split(text, operator)).ok()?, operator, zh, en))
    })?;
    let [left, right] = sides.map(|side| quantity(side, language));
    Some(match (operator, unwrapped(sides[1]), &split(unwrapped(sides[0]), " % ")[..]) {
        (" == ", "null", _) => say!(language, "{left} 为空指针", "{left} is null"),
        (" != ", "null", _) => say!(language, "{left} 不为空指针", "{left} is not null"),
        (" == ", "0", &[whole, unit]) if !whole.contains(" + ") || whole.starts_with('(') => {
            let [whole, unit] = [whole, unit].map(|it| quantity(it, language));
            say!(language, "{whole} 是 {unit} 的倍数", "{whole} is a multiple of {unit}")
        }
        _ => say!(language, "{left} {zh} {right}", "{left} {en} {right}"),
    })
}

fn negation(text: &str, language: Language) -> Option<String> {
    let inner = unwrapped(text.strip_prefix('!')?);
    if is_name(inner) {
        let name = code(inner);
        return Some(say!(language, "{name} 为假", "{name} is false"));
    }
    let is_simple = [" || ", " && ", " ? "].iter().all(|it| split(inner, it).len() == 1);
    let sides = <[_; 2]>::try_from(split(inner, " in ")).ok().filter(|_| is_simple)?;
    let [left, right] = sides.map(|side| quantity(side, language));
    Some(say!(language, "{left} 不属于 {right}", "{left} is none of {right}"))
}

fn quantity(text: &str, language: Language) -> String {
    term(text, language)
        .unwrap_or_else(|| code(&shorten(&unwrapped(text).replace('\'', ""), MAX_FORMULA)))
}

fn formula(text: &str, language: Language) -> String {
    let formula = code(&shorten(text, MAX_FORMULA));
    say!(language, "{formula} 成立", "{formula} holds")
}

/// An argument, or the member of a list that a rule is about.
fn is_name(text: &str) -> bool {
    let stem = text.strip_suffix("[i]").or(text.strip_suffix("[0]")).unwrap_or(text);
    stem.starts_with(|first: char| first.is_ascii_alphabetic())
        && stem.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// What stands between the brackets, if the whole text is one call of the function.
fn call<'a>(text: &'a str, function: &str) -> Option<&'a str> {
    let bracketed = text.strip_prefix(function)?;
    Some(unwrapped(bracketed)).filter(|inner| inner.len() < bracketed.len())
}

/// Without the brackets around all of it.
fn unwrapped(text: &str) -> &str {
    let text = text.trim();
    let inner = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    match inner.filter(|inner| depths(inner).all(|(_, depth)| depth >= 0)) {
        Some(inner) => unwrapped(inner),
        None => text,
    }
}

/// At each separator that is outside all brackets and quotes.
fn split<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for (at, depth) in depths(text) {
        if depth == 0 && at >= start && text[at..].starts_with(separator) {
            parts.push(&text[start..at]);
            start = at + separator.len();
        }
    }
    parts.push(&text[start..]);
    parts
}

/// Each character's position, and how many brackets and quotes are open after it.
fn depths(text: &str) -> impl Iterator<Item = (usize, i32)> {
    text.char_indices().scan((0, false), |(depth, is_quoted), (at, letter)| {
        match letter {
            '\'' | '"' => *is_quoted = !*is_quoted,
            '(' | '[' if !*is_quoted => *depth += 1,
            ')' | ']' if !*is_quoted => *depth -= 1,
            _ => {}
        }
        Some((at, *depth + i32::from(*is_quoted)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_rules_read_as_sentences() {
        for (text, words) in [
            ("length_at(x.shape, dim) % 2 == 0", "dimension `dim` of `x` is a multiple of `2`"),
            (
                "(y == null || !(y.dtype in ['int32']))",
                "`y` is null, or the data type of `y` is none of `[int32]`",
            ),
            (
                "!train || (size(c) == 2 && a.rank < 3)",
                "`train` is false, or (the length of `c` equals `2`, and the rank of `a` is less than `3`)",
            ),
            (
                "(a + 1) * (b + 1) >= x.shape[0] * y.shape[0]",
                "`(a + 1) * (b + 1)` is at least `x.shape[0] * y.shape[0]`",
            ),
            ("a ? b > 1 : c", "`a ? b > 1 : c` holds"),
        ] {
            assert_eq!(condition(text, Language::En), words);
        }
    }
}
