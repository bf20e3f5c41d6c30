//! The rows of the return-code table.

use super::fact::{Claim, Fact, Measure};
use super::quantities::split_outside_brackets;
use super::sentences::{Demand, Reading, is_conditional};
use super::wording::params_in;
use super::{PageReader, Source, conventions, formulas, is_remark, phrase};
use crate::page::Passage;
use crate::pattern;

impl PageReader<'_> {
    pub(super) fn error(&mut self, code: i32, passage: &Passage) {
        let text = self.names.canonical(&passage.text);
        let is_about_machine =
            pattern!("平台|产品型号|(?i:runtime)|处理器|内部|aclOpExecutor|执行失败")
                .is_match(&text);
        let mut facts = formulas::of_refusal(&text, self.reader.terms);
        facts.extend(conventions::of_refusal(&text, self.reader.terms));
        self.formulas(facts, passage.line, passage.socs.clone(), Source::ReturnCode(code));
        for fact in self.one_dtype(&text) {
            self.state(fact, passage.line, passage.socs.clone(), Source::ReturnCode(code));
        }
        let headings: Vec<_> = passage.headings.iter().filter(|text| !is_remark(text)).collect();
        // Under "any of these is not met", each line is a requirement.
        let is_unmet = |heading: &str| {
            pattern!("不满足(以下[^任]*)?[:：]$").is_match(heading) && !is_conditional(heading)
        };
        let listed = matches!(headings[..], [only] if is_unmet(only)).then_some(text.as_str());
        let inline = text.strip_prefix("shape不满足:").filter(|_| headings.is_empty());
        if let Some(demand) = listed.or(inline) {
            let reading = self.reader.requirement(demand.trim_end_matches(['。', ';']), "");
            return self.keep(reading, passage, None, Source::ReturnCode(code));
        }
        let mut is_governed = !headings.is_empty();
        for sentence in
            split_outside_brackets(&text, &['。', ';']).into_iter().filter(|_| !is_about_machine)
        {
            let mut reading = self.reader.refusal(sentence);
            // Some rows state the requirement instead of its breach.
            let is_requirement = pattern!("需|须|应|仅支持|只支持|只能|不能超过|要")
                .is_match(&passage.text.replace("要求", "").replace("对应", ""));
            let is_loose = reading.demands.iter().any(|demand| demand.when.is_empty());
            let is_plain = !is_governed && !is_conditional(&text) && !text.contains(['不', '或']);
            if is_requirement && is_plain {
                reading = self.reader.requirement(sentence, "");
            } else if is_requirement || is_governed && (is_loose || !headings.is_empty()) {
                reading = Reading { unread: vec![sentence.to_owned()], ..Reading::default() };
            }
            is_governed |= is_conditional(sentence.trim_end_matches('时'));
            if reading.demands.is_empty() && !is_governed && !passage.text.contains(['都', '均'])
            {
                reading.demands = self.required_pointers(sentence);
            }
            self.keep(reading, passage, None, Source::ReturnCode(code));
        }
    }

    /// "The tensors differ in dtype" is said of those that have the choices of the first.
    fn one_dtype(&self, text: &str) -> Vec<Fact> {
        let terms = self.reader.terms;
        let stated = pattern!(
            "^(?:如果传入参数类型为acltensor(?:或acltensorList)?,|输入输出|(传入计算输入))类型不一致。?$"
        );
        let Some(found) = stated.captures(text) else { return Vec::new() };
        let outputs = terms.tensors(true).filter(|_| found.get(1).is_none());
        let first = terms.tensors(false).find(|&one| !terms.name(one).ends_with("Optional"));
        let Some(first) = first else { return Vec::new() };
        let tensors = terms.tensors(false).chain(outputs).filter(|&one| one != first);
        let choices = self.found.tabled_dtypes(first);
        let alike =
            tensors.filter(|&one| choices.len() > 1 && self.found.tabled_dtypes(one) == choices);
        alike.map(|one| Fact::Same(Measure::Dtype, first, one)).collect()
    }

    /// A list of pointers that must not be null, among words that name no parameter.
    fn required_pointers(&self, sentence: &str) -> Vec<Demand> {
        let is_list = phrase!(
            r"^(<P>|[A-Za-z0-9_(),、或与/]|传入|必选|输入|输出|参数|入参|计算|属性|中)+(为|存在|有)空指针时?$"
        );
        let named = params_in(sentence).into_iter().filter(|_| is_list.is_match(sentence));
        named
            .filter(|&param| self.reader.terms.ctype(param).is_pointer())
            .map(|param| Claim { fact: Fact::Null(param), holds: false })
            .map(|claim| Demand { when: Vec::new(), claim })
            .collect()
    }
}
