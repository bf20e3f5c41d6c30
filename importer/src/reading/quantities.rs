//! Numbers, bounds, choices and shapes in canonical text, as expressions.

use npufuzz_model::{CType, Dtype};
use regex::Captures;

use super::arithmetic;
use super::fact::{Measure, Terms};
use super::mentions::is_layout;
use super::phrase;
use super::sizes::is_letter;
use super::wording::params_in;
use crate::pattern;
use crate::syntax::Term;

/// The words for what is measured of a parameter.
pub const MEASURES: &str = r"(?:shape)?在?第[-+][0-7]维上?(?:维度|shape)?(?:大小|长度|值)?|(?:shape)?(?:在|第|根据|对应|在维度|在对应)<P>所?(?:对应|指定)?(?:维度?|轴|上)[上下]?(?:shape)?(?:大小|长度|值)?|(?:所有|每个|各|每一|某个)维度?(?:大小|长度|值)|维度|shape|长度|个数|总数|(?:中|内|数组)?(?:存在|有|某个|每个|各个?|所有)?(?:元素|值)(?:中存在|存在|大小)?|中存在";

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
            "大小" if self.ctype(param).is_pointer() => return None,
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

    /// Arithmetic over numbers and measures.
    pub fn number(self, text: &str) -> Option<String> {
        if pattern!(r"^-?[0-9]{1,18}(\.[0-9]+)?(e-?[0-9]+)?$").is_match(text) {
            return Some(text.to_owned());
        }
        let text =
            pattern!("INT32_MAX|MAX_INT32").replace_all(text, "2147483647").replace('×', "*");
        let text = pattern!("^([^+]*[^0-9.])([0-9]+)倍$").replace(&text, "$1*$2");
        let text = text.replace("乘以", "*").replace("减去", "-").replace('加', "+");
        let text = pattern!(r"2\^\{?([0-9]{1,2})\}?").replace_all(&text, |found: &Captures<'_>| {
            found[1]
                .parse()
                .ok()
                .and_then(|power| 2i64.checked_pow(power))
                .map_or("?".into(), |value| value.to_string())
        });
        let is_range = pattern!(r"^[0-9]+-[0-9]{2,}$|^[0-9]{1,2}-[0-9]$").is_match(&text);
        arithmetic::spelt(&text, &|words| self.operand(words)).filter(|_| !is_range)
    }

    fn operand(self, text: &str) -> Option<String> {
        // An operator may take the shape of "the input" in its place.
        if text == "input个数" {
            let shape = self.find(pattern!("^shape$"), &[CType::IntArray])?;
            return Some(format!("product({})", self.name(shape)));
        }
        let text = phrase!(r"^len\((<P>)\)$").replace(text, "${1}长度");
        let (symbol, words) = text.split_at_checked(phrase!("^<P>").find(&text)?.end())?;
        let param = params_in(symbol).pop()?;
        let derived = match self.ctype(param) {
            CType::Tensor => self.of_tensor(words, param),
            CType::IntArray => self.of_array(words, param),
            _ => None,
        };
        if derived.is_some() || !phrase!(&format!("^(?:{MEASURES})?$")).is_match(words) {
            return derived;
        }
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

    fn of_tensor(self, words: &str, param: usize) -> Option<String> {
        let shape = self.of(Measure::Shape, param);
        let product = |axes: &str| Some(format!("product(slice({shape}, {axes}))"));
        if let Some(found) = phrase!(r"^\.shape\[(-?[0-9]|<P>)\]$").captures(words) {
            Some(format!("length_at({shape}, {})", self.number(&found[1])?))
        } else if pattern!("^除第-1维之?外(所有|其[余他它])?(维度|个数)(大小)?(乘积|之积)$")
            .is_match(words)
        {
            product("0, -1")
        } else if let Some(found) =
            pattern!("^在?(D、)?H轴?与W(轴|维度上长度)乘积值?$").captures(words)
        {
            product(if found.get(1).is_some() { "-3" } else { "-2" })
        } else {
            let is_channels =
                pattern!("^(shape)?中?((?i:channel|C)轴(长度|大小)?|通道数)$").is_match(words);
            let names_format = self.find(pattern!("^dataFormat"), &[CType::Text]).is_some();
            let has_channels = !names_format && self.name(param) != "weight";
            (is_channels && has_channels).then(|| self.channels(param))
        }
    }

    fn of_array(self, words: &str, param: usize) -> Option<String> {
        let name = self.name(param);
        if pattern!(r"^\[[0-9]\]$").is_match(words) {
            return Some(name + words);
        }
        let is_product = pattern!("^([两三]个元素|中所有维度)?乘积值?$").is_match(words);
        is_product.then(|| format!("product({name})"))
    }

    /// Such as `0、1或2`, `{"a","b"}` or `0(none)|1(mean)`.
    pub fn choices(self, text: &str, measure: Measure, param: usize) -> Option<Vec<String>> {
        let is_formula = pattern!(r"^\(?(ceil|floor|align)").is_match(text);
        if let Some(only) = self.number(text).filter(|_| is_formula && measure.is_count()) {
            return Some(vec![only]);
        }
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

    /// Such as `[B,S,H]或(T,H)`. A length that cannot be spelt is `ANY`.
    pub fn shapes(self, text: &str) -> Option<Vec<Vec<String>>> {
        let text = pattern!(r"([\])])([\[(])").replace_all(text, "$1、$2");
        let shapes = split_outside_brackets(&text, &['、', ',', '或', '与', '/']).into_iter();
        shapes.map(|one| self.shape(one)).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
    }

    fn shape(self, text: &str) -> Option<Vec<String>> {
        let found = pattern!(r"^(?:([0-9])维:?)?([\[(](.*)[\])])$").captures(text)?;
        // In `(a)*(b)` the first bracket is not closed by the last.
        split_outside_brackets(&found[2], &['*', '+', '-']).get(1).is_none().then_some(())?;
        if is_layout(&found[3]) {
            return Some(found[3].chars().map(String::from).collect());
        }
        let lengths = split_outside_brackets(&found[3], &[',', '、']);
        let rank = found.get(1).and_then(|rank| rank.as_str().parse::<usize>().ok());
        let length = |words: &&str| {
            let is_batch = *words == "batch" && rank.is_none() && lengths.len() > 2;
            let is_open = is_batch || pattern!(r"\.\.|…|^\*|\*$|^N[DZ]$").is_match(words);
            let is_remark = pattern!(r"^[^(]*\p{Han}|\p{Han}[^)]*$").is_match(words);
            self.length(words).or((!is_remark).then(|| "ANY".to_owned())).filter(|_| !is_open)
        };
        rank.is_none_or(|rank| rank == lengths.len()).then_some(())?;
        lengths.iter().map(length).collect()
    }

    fn length(self, text: &str) -> Option<String> {
        let word = |word: &str| match params_in(word)[..] {
            // Of a recurrent network, it is the number of directions.
            [] if word == "D" && self.directions().is_some() => self.directions(),
            [] => is_letter(word).then(|| word.to_owned()).or_else(|| self.operand(word)),
            [param, ..] => {
                self.operand(word).filter(|_| self.is_whole(param) || self.is_tensor(param))
            }
        };
        let text = pattern!("^([0-9]+)([A-Z])$").replace(text, "$1*$2").replace(['×', '∗'], "*");
        arithmetic::spelt(&text, &word).filter(|length| {
            let term = Term::parse(length);
            !matches!(term.leftmost(), Term::Int(..0) | Term::Negated(_))
                && !term.is_of_each_member()
        })
    }
}

/// The parts that are not empty.
pub fn split_outside_brackets<'t>(text: &'t str, marks: &[char]) -> Vec<&'t str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for at in marks_outside_brackets(text, marks).chain([text.len()]) {
        parts.push(&text[start..at]);
        start = text.ceil_char_boundary(at + 1);
    }
    parts.retain(|part| !part.is_empty());
    parts
}

/// Their offsets. Brackets need not match in kind, as in `[0,1)`.
pub fn marks_outside_brackets(text: &str, marks: &[char]) -> impl Iterator<Item = usize> {
    let mut depth = 0u32;
    text.char_indices().filter_map(move |(at, letter)| {
        match letter {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        (depth == 0 && marks.contains(&letter)).then_some(at)
    })
}
