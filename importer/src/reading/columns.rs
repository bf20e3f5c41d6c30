//! The terse cells of the dtype, format, rank and contiguity columns, and tables of dtype
//! combinations.

use npufuzz_model::Dtype;

use super::sentences::is_conditional;
use super::wording::{dtypes_in, param_symbol};
use super::{Claim, Fact, Measure, PageReader, Source, Statement, phrase, phrases};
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
        if !applies || pattern!("^([-/—]*|无|不涉及|None|acl类型|aclDataType|注:)$").is_match(text)
        {
            return;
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
            Column::Format if text.starts_with('与') => format!("格式{text}"),
            _ => text.into(),
        };
        let reading = self.under_headings(passage, &sentence, &param_symbol(param).to_string());
        self.keep(reading, passage, Some(param), Source::Column);
    }

    /// A dtype that some combination uses is allowed. Which go together is not read.
    pub(super) fn combinations(&mut self, cells: &[(String, Passage)]) {
        for param in 0..self.reader.terms.0.params.len() {
            let own = cells.iter().filter(|(name, _)| self.names.position(name) == Some(param));
            let own: Vec<_> = own.map(|(_, cell)| (cell, self.combined(cell))).collect();
            let listed = self.listed(param);
            let is_only_list = listed.is_none() && own.iter().all(|(_, named)| named.is_some());
            for (cell, named) in own {
                let mut named = named.unwrap_or_default();
                named.retain(|dtype| !listed.iter().flatten().any(|known| known == dtype));
                if named.is_empty() || !self.reader.terms.has(Measure::Dtype, param) {
                    continue;
                }
                let fact = if is_only_list { Fact::Dtypes } else { Fact::MoreDtypes };
                self.found.statements.push(Statement {
                    claim: Claim { fact: fact(param, named), holds: true },
                    when: Vec::new(),
                    line: cell.line,
                    socs: cell.socs.clone(),
                    source: Source::Column,
                });
            }
        }
    }

    /// The dtypes of a cell that holds nothing else.
    fn combined(&self, cell: &Passage) -> Option<Vec<Dtype>> {
        let text = self.names.canonical(&without_footnotes(&cell.text));
        let text = pattern!(r"\([^()]*\)").replace_all(&text, "");
        phrase!("^(<D>|空指针|[-/、,或。])+$").is_match(&text).then(|| dtypes_in(&text))
    }

    /// Every dtype that the page has so far allowed on some SoC; nothing, if it is silent.
    fn listed(&self, param: usize) -> Option<Vec<Dtype>> {
        let claims = self.found.statements.iter().map(|statement| &statement.claim);
        let lists = claims.filter(|claim| claim.holds).filter_map(|claim| match claim.fact {
            Fact::Dtypes(own, ref named) | Fact::MoreDtypes(own, ref named) if own == param => {
                Some(named.clone())
            }
            Fact::Same(Measure::Dtype, own, _) | Fact::DtypesOf(own, _) if own == param => {
                Some(Vec::new())
            }
            _ => None,
        });
        lists.reduce(|all, more| [all, more].concat())
    }
}

/// A raised number after a dtype points to a note.
fn without_footnotes(text: &str) -> String {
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
    } else if text.starts_with('与') {
        format!("shape{text}")
    } else {
        text.into()
    }
}
