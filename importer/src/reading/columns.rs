//! The terse cells of the dtype, format, rank and contiguity columns.

use npufuzz_model::CType;

use super::sentences::is_conditional;
use super::sizes::{common_end, is_letter, last_axes};
use super::wording::{param_symbol, params_in};
use super::{Fact, Measure, PageReader, Source, phrase, phrases};
use crate::page::{Column, Passage};
use crate::pattern;

impl PageReader<'_> {
    pub(super) fn column(&mut self, column: Column, passage: &Passage, param: usize) {
        let terms = self.reader.terms;
        // For a plain C type these cells only repeat the prototype.
        let applies = if column == Column::Dtype {
            terms.has(Measure::Dtype, param)
        } else {
            terms.is_tensor(param)
        };
        let text = self.names.canonical(&without_footnotes(&passage.text));
        let text = text.trim_end_matches(['。', '、', ';', ',']);
        if column == Column::Rank && terms.ctype(param) == CType::IntArray {
            self.name_members(text, passage, param);
        }
        if !applies || pattern!("^([-/—]*|无|不涉及|None|acl类型|aclDataType|注:)$").is_match(text)
        {
            return;
        }
        // The column is headed "rank (shape)", so it may well mean the whole shape.
        let likeness = phrase!(r#"^与"?<P>"?一致$"#).is_match(text) && column == Column::Rank;
        if let Some(other) =
            params_in(text).pop().filter(|&other| likeness && terms.is_tensor(other))
        {
            self.state(
                Fact::ShapedLike(param, other),
                passage.line,
                passage.socs.clone(),
                Source::Prose,
            );
        }
        let sentence = match column {
            Column::Dtype => dtype_sentence(text),
            Column::Rank => rank_sentence(text),
            Column::Strided if pattern!("^(√|✓|支持)$").is_match(text) => "支持非连续".into(),
            Column::Strided
                if pattern!("^(×|x|X|不支持)$").is_match(text) || passage.text == "x" =>
            {
                "不支持非连续".into()
            }
            Column::Format if phrases::formats(text).is_some() => format!("格式支持{text}"),
            Column::Format if text == "ND(支持非连续tensor)" => "格式支持ND,支持非连续".into(),
            Column::Format if pattern!("^[0-9]维ND$").is_match(text) => {
                format!("维度为{}", text.replace("ND", ",格式支持ND"))
            }
            Column::Format if text.starts_with('与') => format!("格式{text}"),
            _ => text.into(),
        };
        let reading = self.under_headings(passage, &sentence, &param_symbol(param).to_string());
        self.keep(reading, passage, Some(param), Source::Column);
    }

    /// The cell of an array that holds a shape has a letter for each member.
    fn name_members(&mut self, text: &str, passage: &Passage, array: usize) {
        let shapes = self.reader.terms.shapes(text).unwrap_or_default();
        let Some(longest) = shapes.iter().max_by_key(|shape| shape.len()) else { return };
        if longest.len() < 3 || !shapes.concat().iter().all(|length| is_letter(length)) {
            return;
        }
        let mut letters = last_axes(&common_end(&shapes));
        for (at, letter) in longest.iter().enumerate() {
            let stays =
                |shape: &Vec<String>| !shape.contains(letter) || shape.get(at) == Some(letter);
            letters.extend(shapes.iter().all(stays).then(|| (letter.clone(), at as i64)));
        }
        for (letter, at) in letters {
            let fact = Fact::Names(letter, array, at);
            self.state(fact, passage.line, passage.socs.clone(), Source::Column);
        }
    }
}

/// A raised number after a dtype points to a note.
pub fn without_footnotes(text: &str) -> String {
    pattern!(r"([A-Z][A-Z_0-9]{2,})\s*\^[0-9]([、,，]\s*[0-9])*").replace_all(text, "$1").into()
}

fn dtype_sentence(text: &str) -> String {
    let list = text.trim_end_matches("、空指针");
    if phrase!(r"^(<D>(\([0-9]+\)|\(<D>+\))?[、,]?)+$").is_match(list) {
        let null = if list == text { "" } else { ",支持空指针" };
        format!("类型支持{}{null}", pattern!(r"\([0-9]+\)|[(),、]").replace_all(list, ""))
    } else if text.starts_with(['与', '同']) {
        format!("类型{text}")
    } else {
        text.into()
    }
}

fn rank_sentence(text: &str) -> String {
    if let Some(found) = pattern!(r"^([-~0-9、,/或维]*[0-9])(,(其中|形如|与).*)?$").captures(text)
        && !is_conditional(&text.replace("其中", ""))
    {
        return format!("维度为{}维{}", &found[1], &text[found[1].len()..]);
    }
    if let Some(found) = pattern!(r"^([0-9])维?与?以上$").captures(text) {
        return format!("维度≥{}", &found[1]);
    }
    if let Some(found) = pattern!(r"^(N?D?HWC)\(C为([0-9、]+)\)(,.*)?$").captures(text) {
        let rest = found.get(3).map_or("", |rest| rest.as_str());
        return format!("维度为{}维,第-1维为{}{rest}", found[1].len(), &found[2]);
    }
    let with_shapes =
        pattern!(r"^([-0-9或]+维?:?\([^()\p{Han}]*(\([^()]*\)|或)?[^()\p{Han}]*\)、?)+$");
    if with_shapes.is_match(text) {
        format!("维度为{}维", pattern!(r"维?:?\(([^()]|\([^()]*\))*\)").replace_all(text, ""))
    } else if text.starts_with(['[', '(']) {
        format!("shape为{text}")
    } else if text.starts_with(['与', '同', '≤', '≥', '<', '为']) && !text.contains("shape")
    {
        format!("维度{text}")
    } else if text.starts_with(['与', '同']) {
        format!("shape{text}")
    } else {
        text.into()
    }
}
