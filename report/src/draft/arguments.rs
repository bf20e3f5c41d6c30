//! A call's arguments as a reader wants them, in Markdown.

use indexmap::IndexMap;
use npufuzz_model::{Arg, Case, Format, Number, Tensor};
use serde_json::{Value, json};

use super::Language;
use super::wording::{count, number};
use crate::templates::{code, shorten};

const MAX_NUMBERS: usize = 12;
const MAX_RUNS: usize = 4;
const MAX_TEXT: usize = 200;

/// A row for each argument, with the control's where it has another. Null ones share the last row.
pub(super) fn table(case: &Case, control: Option<&Case>, language: Language) -> Vec<Value> {
    let (mut rows, mut nulls) = (Vec::new(), Vec::new());
    for (name, arg) in &case.args {
        match control.and_then(|control| control.args.get(name)).filter(|other| *other != arg) {
            None if *arg == Arg::Null => nulls.push(code(name)),
            other => {
                let control = other.map(|other| against(other, Some(arg), language));
                let trigger = against(arg, other, language);
                rows.push(json!({ "name": code(name), "trigger": trigger, "control": control }));
            }
        }
    }
    if !nulls.is_empty() {
        let name = nulls.join(language.pick("、", ", "));
        rows.push(json!({ "name": name, "trigger": code("nullptr") }));
    }
    let other_mode = control.map(|it| it.deterministic).filter(|&it| it != case.deterministic);
    if case.deterministic || other_mode.is_some() {
        let (name, control) = (mode(language), other_mode.map(|it| switch(it, language)));
        let trigger = switch(case.deterministic, language);
        rows.push(json!({ "name": name, "trigger": trigger, "control": control }));
    }
    rows
}

/// The names of the arguments in which a case differs from another.
pub(super) fn differing<'a>(case: &'a Case, base: &Case) -> Vec<&'a str> {
    let differing = case.args.iter().filter(|(name, arg)| base.args.get(*name) != Some(arg));
    differing.map(|(name, _)| name.as_str()).collect()
}

/// Such as "`dim` is `2`; `out` is `float32 [4]`". Without a base, all arguments.
pub(super) fn differences(case: &Case, base: Option<&Case>, language: Language) -> String {
    let mut by_value = IndexMap::<String, Vec<String>>::new();
    for name in differing(case, base.unwrap_or(&Case::default())) {
        let other = base.and_then(|base| base.args.get(name));
        by_value.entry(against(&case.args[name], other, language)).or_default().push(code(name));
    }
    let mut parts = Vec::from_iter(by_value.iter().map(|(value, names)| match names.as_slice() {
        [others @ .., last] if !others.is_empty() => {
            let others = others.join(language.pick("、", ", "));
            say!(language, "{others} 和 {last} 均为 {value}", "{others} and {last} are {value}")
        }
        _ => {
            let name = names.concat();
            say!(language, "{name} 为 {value}", "{name} is {value}")
        }
    }));
    if case.deterministic != base.is_some_and(|base| base.deterministic) {
        let (mode, state) = (mode(language), switch(case.deterministic, language));
        parts.push(say!(language, "{mode}{state}", "{mode} is {state}"));
    }
    parts.join(language.pick("；", "; "))
}

fn mode(language: Language) -> &'static str {
    language.pick("确定性计算", "deterministic mode")
}

fn switch(is_on: bool, language: Language) -> &'static str {
    if is_on { language.pick("开启", "on") } else { language.pick("关闭", "off") }
}

/// With the contents too, if nothing else tells it from the other.
pub(super) fn against(arg: &Arg, other: Option<&Arg>, language: Language) -> String {
    let short = argument(arg, false, language);
    let is_ambiguous = other.is_some_and(|it| it != arg && argument(it, false, language) == short);
    if is_ambiguous { argument(arg, true, language) } else { short }
}

fn argument(arg: &Arg, with_contents: bool, language: Language) -> String {
    match arg {
        Arg::Tensor(described) => tensor(described, with_contents, language),
        Arg::List(members) if members.iter().any(|it| matches!(it, Arg::Tensor(_))) => {
            tensors(members, with_contents, language)
        }
        Arg::List(members) => numbers(members.iter().map(plain), members.len(), language),
        other => code(&plain(other)),
    }
}

fn plain(arg: &Arg) -> String {
    match arg {
        Arg::Null => "nullptr".to_owned(),
        Arg::Scalar(scalar) => format!("{}({})", scalar.dtype, scalar.value),
        other => shorten(&json!(other).to_string(), MAX_TEXT),
    }
}

fn numbers(members: impl Iterator<Item = String>, length: usize, language: Language) -> String {
    let shown = Vec::from_iter(members.take(MAX_NUMBERS)).join(", ");
    if length <= MAX_NUMBERS {
        return code(&format!("[{shown}]"));
    }
    let start = code(&format!("[{shown}, …]"));
    say!(language, "{start}（共 {length} 个）", "{start} ({length} in all)")
}

fn tensors(members: &[Arg], with_contents: bool, language: Language) -> String {
    let described = Vec::from_iter(members.iter().map(|it| argument(it, with_contents, language)));
    let mut runs = Vec::from_iter(described.chunk_by(|a, b| a == b).map(|run| match run {
        [one] => one.clone(),
        _ => format!("{} × {}", run.len(), run[0]),
    }));
    if runs.len() > MAX_RUNS {
        runs.splice(MAX_RUNS - 1.., ["…".to_owned()]);
    }
    let (length, runs) = (members.len(), runs.join(language.pick("、", ", ")));
    let members = count(length as u64, "tensor");
    say!(language, "含 {length} 个 Tensor 的列表（{runs}）", "a list of {members} ({runs})")
}

fn tensor(tensor: &Tensor, with_contents: bool, language: Language) -> String {
    let format =
        if tensor.format == Format::Nd { String::new() } else { format!(" {}", tensor.format) };
    let strides = tensor.strides.as_ref().map(|it| code(&format!("{it:?}")));
    let offset = tensor.offset;
    let details = [
        strides.map(|strides| say!(language, "步长 {strides}", "strides {strides}")),
        (offset != 0).then(|| say!(language, "偏移 {offset}", "offset {offset}")),
        contents(tensor, with_contents, language),
    ];
    let details = Vec::from_iter(details.into_iter().flatten()).join(language.pick("，", ", "));
    let descriptor = code(&format!("{} {:?}{format}", tensor.dtype, tensor.shape));
    if details.is_empty() {
        return descriptor;
    }
    say!(language, "{descriptor}（{details}）", "{descriptor} ({details})")
}

fn contents(tensor: &Tensor, is_wanted: bool, language: Language) -> Option<String> {
    if let Some(input) = tensor.shares().as_deref().map(code) {
        return Some(say!(language, "与 {input} 共用内存", "in the memory of {input}"));
    }
    if tensor.is_empty() {
        return None;
    }
    let length = tensor.values.len().min(tensor.pattern_length());
    let spelt = |value: &Number| number(tensor.dtype.round(*value));
    if let [first, rest @ ..] = &tensor.values[..length]
        && rest.iter().all(|value| value == first)
    {
        let value = code(&spelt(first));
        return Some(say!(language, "元素均为 {value}", "filled with {value}"));
    }
    if length > 0 && (is_wanted || length <= MAX_RUNS) {
        let values = numbers(tensor.values.iter().take(length).map(spelt), length, language);
        return Some(say!(language, "取值 {values}", "values {values}"));
    }
    let [least, greatest] = is_wanted.then(|| tensor.extremes())??.map(|it| it.as_f64() as f32);
    Some(say!(language, "取值在 {least} 到 {greatest} 之间", "values from {least} to {greatest}"))
}
