//! Numbers, bounds, choices and shapes in canonical text, as expressions.

use npufuzz_model::{CType, Dtype};
use regex::Captures;

use super::fact::{Measure, Terms};
use super::phrase;
use super::wording::{param_of, params_in};
use crate::pattern;

/// The words for what is measured of a parameter.
pub const MEASURES: &str = r"(?:shape)?在?第[-+][0-7]维上?(?:维度|shape)?(?:大小|长度|值)?|(?:shape)?(?:在|第|根据|对应)<P>所?(?:对应|指定)?(?:维度?|轴)[上下]?(?:大小|长度|值)?|(?:所有|每个|各|每一|某个)维度?(?:大小|长度|值)|维度|shape|长度|个数|总数|(?:中|内|数组)?(?:存在|有|某个|每个|各个?|所有)?(?:元素|值)(?:中存在|存在|大小)?|中存在";

impl Terms<'_> {
    /// What the words measure of this parameter. With no word, a tensor is not meant for its contents.
    pub fn measure(self, words: &str, param: usize) -> Option<Measure> {
        let is_array = self.is_list(param) && !self.is_tensor(param);
        let measure = match words {
            "" if self.is_tensor(param) => return None,
            "类型" => Measure::Dtype,
            "格式" => Measure::Format,
            "shape" => Measure::Shape,
            "维度" => Measure::Rank,
            "个数" if self.is_list(param) => Measure::Length,
            "个数" | "总数" => Measure::Numel,
            "长度" => Measure::Length,
            _ if !params_in(words).is_empty() => {
                let is_axis = |&axis: &usize| self.is_whole(axis) && !self.is_list(axis);
                Measure::Along(params_in(words).into_iter().find(is_axis)?)
            }
            _ if words.contains('第') => {
                Measure::Axis(pattern!("[-+][0-9]").find(words)?.as_str().parse().ok()?)
            }
            _ if words.contains('维') && !is_array => Measure::EveryAxis,
            _ if is_array || !words.contains("存在") || self.is_tensor(param) => Measure::Value,
            _ => return None,
        };
        self.has(measure, param).then_some(measure)
    }

    /// Whole arithmetic over numbers and measures. Division is left out: pages do not say how it rounds.
    pub fn number(self, text: &str) -> Option<String> {
        if pattern!(r"^-?[0-9]{1,18}(\.[0-9]+)?(e-?[0-9]+)?$").is_match(text) {
            return Some(text.to_owned());
        }
        let text = text.replace("INT32_MAX", "2147483647").replace('×', "*");
        let text = pattern!("^([^+]*[^0-9.])([0-9]+)倍$").replace(&text, "$1*$2");
        let text = text.replace("乘以", "*").replace("减去", "-").replace('加', "+");
        let text = pattern!(r"2\^\{?([0-9]{1,2})\}?").replace_all(&text, |found: &Captures<'_>| {
            found[1]
                .parse()
                .ok()
                .and_then(|power| 2i64.checked_pow(power))
                .map_or("?".into(), |value| value.to_string())
        });
        let operand =
            phrase!(&format!(r"<P>(?:\.shape\[(?<axis>-?[0-9]|<P>)\]|(?<words>{MEASURES}))?"));
        let skeleton = operand.replace_all(&text, "(1)");
        let is_arithmetic =
            pattern!(r"^-?\(*-?[0-9]{1,18}\)*([-+*]\(*[0-9]{1,18}\)*)*$").is_match(&skeleton);
        if !is_arithmetic || pattern!(r"^[0-9]+-[0-9]{2,}$|^[0-9]{1,2}-[0-9]$").is_match(&text) {
            return None;
        }
        let spaced = pattern!(r"([^-+*(])([-+*])").replace_all(&text, "$1 $2 ");
        let spaced = spaced.replace("第 - ", "第-").replace("第 + ", "第+").replace("[ - ", "[-");
        let spelt = operand
            .replace_all(&spaced, |found: &Captures<'_>| self.operand(found).unwrap_or("?".into()));
        (!spelt.contains('?') && npufuzz_contract::Expr::parse(&spelt).is_ok())
            .then(|| spelt.into())
    }

    fn operand(self, found: &Captures<'_>) -> Option<String> {
        let param = *params_in(&found[0]).first()?;
        if let Some(axis) = found.name("axis") {
            let axis = self.number(axis.as_str()).filter(|_| self.ctype(param) == CType::Tensor)?;
            return Some(format!("length_at({}, {axis})", self.of(Measure::Shape, param)));
        }
        let words = found.name("words").map_or("", |words| words.as_str());
        match self.measure(words, param)? {
            Measure::Value
                if self.ctype(param).dtype().is_none() && self.ctype(param) != CType::Scalar =>
            {
                None
            }
            Measure::Shape | Measure::EveryAxis => None,
            measure => Some(self.of(measure, param)),
        }
    }

    /// Such as `0、1或2`, `{"a","b"}` or `0(none)|1(mean)`.
    pub fn choices(self, text: &str, measure: Measure, param: usize) -> Option<Vec<String>> {
        let glosses = pattern!(r#"([0-9"])(\([^()]*\)|:[^,、}]+)"#).replace_all(text, "$1");
        let bare =
            pattern!(r"^[{]|[}]?(中?之?一[种个]?|[二两三四五]种(模式|值)?|[二两三四五]值之一|模式|范围内?|内)?$")
                .replace_all(&glosses, "");
        let is_enclosed = bare.starts_with('[') && bare.matches(',').count() > 1;
        let bare = if is_enclosed { bare.trim_matches(['[', ']']) } else { &bare };
        let mut choices = Vec::new();
        for word in bare.split(['、', ',', '或', '与', '/', '|']) {
            let word = if measure == Measure::Rank { word.trim_end_matches('维') } else { word };
            match (measure, self.ctype(param)) {
                (Measure::Value, CType::Text) => {
                    let found = pattern!(r#"^(?:"([A-Za-z0-9_]*)"|([A-Z][A-Z_]+|[a-z_]{3,}))$"#)
                        .captures(word)?;
                    choices.push(format!("'{}'", found.get(1).or(found.get(2))?.as_str()));
                }
                (Measure::Value, CType::Bool) => {
                    choices.push(matches!(word, "true" | "false").then(|| word.to_owned())?);
                }
                // The number that selects no reduction is often called by its name.
                _ if word.trim_matches('"') == "none" && self.name(param) == "reduction" => {
                    choices.push("0".to_owned());
                }
                _ => match pattern!(r"^([0-9])维?[-~到至]([0-9])$").captures(word) {
                    Some(_) if measure == Measure::Value && !self.is_whole(param) => return None,
                    Some(run) => choices.extend(
                        (run[1].parse().ok()?..=run[2].parse::<u8>().ok()?).map(|n| n.to_string()),
                    ),
                    None => choices.push(self.number(word)?),
                },
            }
        }
        (!choices.is_empty()).then_some(choices)
    }

    pub fn is_whole(self, param: usize) -> bool {
        let ctype = self.ctype(param);
        ctype.member().unwrap_or(ctype).dtype().is_some_and(Dtype::is_integer)
    }

    /// Such as `[B,S,H]或(T,H)`. A length that is more than sums and products is `ANY`.
    pub fn shapes(self, text: &str) -> Option<Vec<Vec<String>>> {
        let (mut shapes, mut rest) = (Vec::new(), text);
        while !rest.is_empty() {
            let found = pattern!(
                r"^(?:([0-9])维:?)?[\[(]((?:[^\[\]()]|\([^()]*\)|\[[0-9]\])*)[\])][、,或/]*"
            )
            .captures(rest)?;
            let lengths = split_outside_brackets(&found[2], &[',', '、']);
            let rank = found.get(1).and_then(|rank| rank.as_str().parse::<usize>().ok());
            let is_open = |length: &&str| {
                pattern!(r"\.\.|…|^\*|\*$|\p{Han}|^N[DZ]$").is_match(length)
                    || *length == "batch" && rank.is_none()
            };
            if lengths.iter().any(is_open) || rank.is_some_and(|rank| rank != lengths.len()) {
                return None;
            }
            shapes.push(lengths.iter().map(|length| self.length(length)).collect());
            rest = &rest[found[0].len()..];
        }
        (!shapes.is_empty()).then_some(shapes)
    }

    fn length(self, text: &str) -> String {
        let spell = |word: &str| match word.chars().next().and_then(param_of) {
            Some(param) if self.ctype(param) == CType::IntArray => {
                let position = phrase!(r"^<P>(\[[0-9]\])$").captures(word)?;
                Some(self.name(param) + &position[1])
            }
            Some(param) => {
                let is_size =
                    word.chars().count() == 1 && self.is_whole(param) && !self.is_list(param);
                is_size.then(|| self.name(param))
            }
            None => pattern!(r"^([0-9]{1,9}|[A-Za-z][A-Za-z0-9_]*)$")
                .is_match(word)
                .then(|| word.to_owned()),
        };
        let text = pattern!("^([0-9]+)([A-Z])$").replace(text, "$1*$2").replace(['×', '∗'], "*");
        let product =
            |term: &str| Some(term.split('*').map(spell).collect::<Option<Vec<_>>>()?.join(" * "));
        let sum: Option<Vec<_>> = text.split('+').map(product).collect();
        sum.map_or("ANY".to_owned(), |terms| terms.join(" + "))
    }
}

/// The parts that are not empty. Brackets need not match in kind, as in `[0,1)`.
pub fn split_outside_brackets<'t>(text: &'t str, marks: &[char]) -> Vec<&'t str> {
    let mut depth = 0u32;
    let parts = text.split(|letter| {
        match letter {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && marks.contains(&letter)
    });
    parts.filter(|part| !part.is_empty()).collect()
}
