//! What a section of a page demands of a call, and which of its lines were not understood.

mod arithmetic;
mod axes;
mod choices;
mod clause;
mod columns;
mod combinations;
mod conventions;
mod fact;
mod formulas;
mod geometry;
mod mentions;
mod passage;
mod phrases;
mod products;
mod quantities;
mod ranks;
mod refusals;
mod roles;
mod rows;
mod sentences;
mod sizes;
mod understanding;
mod values;
mod wording;

use npufuzz_model::{CType, Signature, Soc};

use crate::page::{Column, Passage, Row, Section};
use crate::pattern;
pub use choices::named_choices;
pub use fact::{Claim, Fact, Measure, Order, Terms, list, quoted};
pub use mentions::Mention;
use quantities::split_outside_brackets;
use sentences::{Demand, Reader, Reading, is_conditional};
pub use sizes::{is_letter, last_axes, named_axes};
pub use understanding::{Source, Statement, Understanding, Unread};
pub use wording::Names;
use wording::{dtypes_in, param_symbol, params_in};

/// Like `pattern!`, for a pattern over canonical text.
macro_rules! phrase {
    ($pattern:expr) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| $crate::reading::wording::compile($pattern));
        &*COMPILED
    }};
}
use phrase;

/// `rows` are by parameter.
pub fn read(
    section: &Section,
    rows: &[Option<&Row>],
    signature: &Signature,
    names: &Names,
) -> Understanding {
    let reader = Reader { terms: Terms(signature), context: Default::default() };
    let mut page = PageReader { reader, names, found: Understanding::default() };
    for is_column in [true, false] {
        for (param, row) in rows.iter().enumerate() {
            if let Some(row) = row.filter(|_| !is_column) {
                page.whole_row(row, param);
            }
            for (column, passage) in row.iter().flat_map(|row| &row.cells) {
                match column {
                    Column::Description | Column::Usage if is_column => {}
                    Column::Description => page.prose(passage, Some(param), true),
                    Column::Usage => page.prose(&freed(passage), Some(param), false),
                    _ if is_column => page.column(*column, passage, param),
                    _ => {}
                }
            }
        }
    }
    page.product(rows);
    section.notes.iter().for_each(|note| page.prose(note, None, false));
    page.combinations(&section.combinations);
    section.errors.iter().for_each(|(code, passage)| page.error(*code, passage));
    page.found
}

struct PageReader<'a> {
    reader: Reader<'a>,
    names: &'a Names,
    found: Understanding,
}

impl PageReader<'_> {
    /// A description is mostly no rule, so only its clauses that sound like one count as unread.
    fn prose(&mut self, passage: &Passage, owner: Option<usize>, is_description: bool) {
        let own_name = &self.reader.terms.0.operator;
        let texts = || passage.headings.iter().chain([&passage.text]);
        let mut named =
            texts().flat_map(|text| pattern!(r"aclnn[A-Z](?-u:\w)*").find_iter(text)).peekable();
        let is_foreign = owner.is_none()
            && named.peek().is_some()
            && named.all(|name| name.as_str() != own_name);
        if texts().any(|text| is_remark(text)) && owner.is_none() {
            // A limit may have been indented under the remark before it.
            if !is_remark(&passage.text) && passage.text.contains("不支持") {
                let mut limit = passage.clone();
                limit.headings.retain(|heading| !is_remark(heading));
                self.prose(&limit, owner, is_description);
            }
            return;
        }
        if let Some(elsewhere) = on_other_socs(passage) {
            return self.prose(&elsewhere, owner, is_description);
        }
        let heading = self.heading(passage);
        let text = self.names.canonical(&passage.text);
        let subject = owner.or(topic(&heading, &text));
        let subject = subject.map(|param| param_symbol(param).to_string()).unwrap_or_default();
        let text = declaration().replace(&text, "");
        if let Some(reading) = owner.and_then(|owner| self.listed_choice(&text, &heading, owner)) {
            return self.keep(reading, passage, owner, Source::Column);
        }
        let mut is_labelled = false;
        for sentence in text.split('。') {
            let mut is_governed = is_foreign || is_labelled;
            is_labelled |= pattern!("^[^,:]*(模式|场景|情况)[下时中]?[,:]").is_match(sentence)
                && !is_description;
            for part in split_outside_brackets(sentence, &[';']) {
                let is_unaddressed = subject.is_empty()
                    && passage.headings.is_empty()
                    && phrase!("^(类型)?(不|仅|额外)?支持(类型)?<D>+(类型)?,?$").is_match(part);
                let first = (0..self.reader.terms.0.params.len())
                    .find(|&param| self.reader.terms.is_tensor(param));
                let stand_in =
                    first.filter(|_| is_unaddressed).map(|param| param_symbol(param).to_string());
                let sizes = self.reader.context.sizes.clone();
                let mut reading =
                    self.under_headings(passage, part, stand_in.as_ref().unwrap_or(&subject));
                if is_governed || passage.socs.is_some() || !passage.headings.is_empty() {
                    self.reader.context.sizes = sizes;
                }
                if is_governed
                    && (is_foreign || reading.demands.iter().any(|demand| demand.when.is_empty()))
                {
                    reading = Reading { unread: vec![format!("若{part}")], ..Reading::default() };
                }
                is_governed |= is_conditional(part);
                reading.unread.retain(|clause| sounds_like_rule(clause, is_description));
                let source = if is_unaddressed { Source::Unaddressed } else { Source::Prose };
                self.keep(reading, passage, owner, source);
            }
        }
    }

    /// The nearest one, in canonical form.
    fn heading(&self, passage: &Passage) -> String {
        passage.headings.last().map(|heading| self.names.canonical(heading)).unwrap_or_default()
    }

    fn formulas(&mut self, facts: Vec<Fact>, line: u32, socs: Option<Vec<Soc>>, source: Source) {
        for fact in facts {
            if let Fact::Is(_, param, _) = fact {
                self.found.by_formula.push(param);
            }
            self.state(fact, line, socs.clone(), source);
        }
    }

    fn state(&mut self, fact: Fact, line: u32, socs: Option<Vec<Soc>>, source: Source) {
        let claim = Claim { fact, holds: true };
        self.found.statements.push(Statement { claim, when: Vec::new(), line, socs, source });
    }

    /// One entry, such as "0: keep", under a heading that announces the values of a mode.
    fn listed_choice(&self, text: &str, heading: &str, param: usize) -> Option<Reading> {
        let is_announced = pattern!("(支持|枚举|值)[^,]*(如下|为):$").is_match(heading);
        let value = &pattern!(r"^(-?[0-9]{1,2})(\([A-Z_0-9]+\))?(:|-对应)").captures(text)?[1];
        let claim =
            Claim { fact: Fact::OneOf(Measure::Value, param, vec![value.to_owned()]), holds: true };
        let demands = vec![Demand { when: Vec::new(), claim }];
        (is_announced && self.reader.terms.is_whole(param))
            .then_some(Reading { demands, ..Reading::default() })
    }

    /// A heading that is a condition is read as the start of the sentence.
    fn under_headings(&mut self, passage: &Passage, sentence: &str, subject: &str) -> Reading {
        let headings = passage.headings.iter().map(|heading| self.names.canonical(heading));
        let conditions: Vec<_> = headings
            .filter(|heading| {
                !pattern!("如下|以下|对应关系|(约束(说明)?|shape描述|^类型):$").is_match(heading)
                    || is_conditional(heading)
                    || pattern!("之一|任意?一").is_match(heading)
            })
            .collect();
        if conditions.is_empty() {
            return self.reader.requirement(sentence, subject);
        }
        let joined = format!("{}{sentence}", conditions.concat());
        let reading = self.reader.requirement(&joined, subject);
        let is_sound = conditions.len() == 1
            && conditions[0].ends_with("时:")
            && reading.demands.iter().all(|demand| !demand.when.is_empty());
        if is_sound {
            reading
        } else {
            Reading { unread: vec![format!("若{sentence}")], ..Reading::default() }
        }
    }

    fn keep(
        &mut self,
        mut reading: Reading,
        passage: &Passage,
        owner: Option<usize>,
        source: Source,
    ) {
        let (line, socs) = (passage.line, &passage.socs);
        if socs.as_ref().is_some_and(Vec::is_empty) {
            return;
        }
        for demand in reading.demands {
            let mut claim = demand.claim;
            // In the dtype column of a scalar, "as that tensor" means its list.
            if let Fact::Same(Measure::Dtype, own, other) = claim.fact
                && source == Source::Column
                && self.reader.terms.ctype(own) == CType::Scalar
            {
                claim.fact = Fact::DtypesOf(own, other);
            }
            // "Mode is 2, which means …" explains a value; only an insistent page demands it.
            let is_insistent = || {
                pattern!(r"仅|只|须|需|固定|恒|要求|即可|不支持，传|(范围为|支持)\s*\{|^支持[A-Z]+。?$|^值\s*=\s*[0-9]+。?$")
                    .is_match(&passage.text)
                    && !pattern!(r"仅当|支持[0-9][:：]|^\w+\s*=\s*[0-9]+[,，]")
                        .is_match(&passage.text)
            };
            match &claim.fact {
                // Shapes that "differ" in some mode are only allowed to.
                Fact::Same(Measure::Shape, ..) if !claim.holds && source == Source::Prose => {
                    continue;
                }
                _ if source != Source::Prose || !claim.holds || is_insistent() => {}
                &Fact::Null(param) => claim.fact = Fact::MayBeNull(param),
                Fact::OneOf(Measure::Value, _, choices) if choices.len() == 1 => {
                    reading.unread.push(self.names.canonical(&passage.text));
                    continue;
                }
                _ => {}
            }
            // Where null is all that is supported, anything else is refused.
            if let Fact::Null(param) = claim.fact
                && claim.holds
                && source == Source::Prose
                && demand.when.is_empty()
                && pattern!("[不只仅]支持|必须|固定").is_match(&passage.text)
            {
                self.state(Fact::Reserved(param), line, socs.clone(), source);
            }
            if source == Source::Prose && !demand.when.is_empty() {
                self.allow_unlisted(&claim, passage);
            }
            // "The dimensions of its shape" are more than their number.
            if let Fact::Same(Measure::Rank, own, other) = claim.fact
                && claim.holds
                && demand.when.is_empty()
                && pattern!("shape的?维度[与和]").is_match(&passage.text)
            {
                self.state(Fact::ShapedLike(own, other), line, socs.clone(), source);
            }
            self.found.statements.push(Statement {
                claim,
                when: demand.when,
                line,
                socs: socs.clone(),
                source,
            });
        }
        // A cell that has slipped by a column only repeats the C type of a number.
        let is_untyped = owner.is_some_and(|owner| !self.reader.terms.has(Measure::Dtype, owner));
        reading.unread.retain(|text| !is_untyped || !phrase!("^(类型支持)?<D>$").is_match(text));
        let topic = (owner.is_none() && !reading.unread.is_empty())
            .then(|| topic(&self.heading(passage), &self.names.canonical(&passage.text)))
            .flatten();
        self.found.unread.extend(reading.unread.into_iter().map(|text| Unread {
            dtypes_around: reading.dtypes_around.clone(),
            line,
            socs: socs.clone(),
            owner,
            topic,
            params: params_in(&text),
            dtypes: dtypes_in(&text),
            is_conditional: is_conditional(&text),
            is_refusal: matches!(source, Source::ReturnCode(_)),
            text,
        }));
    }
}

/// The parameter that a note declares anew, or else that its heading opens with.
fn topic(heading: &str, text: &str) -> Option<usize> {
    let declared = declaration().find(text);
    params_in(declared.or(phrase!("^(?:关于)?<P>").find(heading))?.as_str()).pop()
}

fn declaration() -> &'static regex::Regex {
    phrase!(r"^<P>\([^()]*,计算输[入出]\):")
}

/// "These dtypes are for this product only" is a note on all the others.
fn on_other_socs(passage: &Passage) -> Option<Passage> {
    let only_here =
        pattern!("^([A-Z_0-9、]+)等?(?:数据)?(?:类型)?仅(?:支持该产品|在该型号支持)。?$");
    let (found, socs) = (only_here.captures(&passage.text)?, passage.socs.as_ref()?);
    let others = Soc::ALL.iter().copied().filter(|soc| !socs.contains(soc)).collect();
    Some(Passage { text: format!("不支持{}", &found[1]), socs: Some(others), ..passage.clone() })
}

/// A list in a cell may just follow a sentence, which neither introduces nor limits it.
fn freed(passage: &Passage) -> Passage {
    let governs = |heading: &String| {
        !heading.ends_with('。')
            || is_conditional(heading)
            || pattern!("如下|以下|种|分别|模式|格式下|(?i:layout)").is_match(heading)
    };
    let mut freed = passage.clone();
    freed.headings.retain(governs);
    freed
}

/// Notes that every page has, and that limit no call.
fn is_remark(text: &str) -> bool {
    pattern!("确定性|Batch一致性|返回状态码|返回aclnnStatus|入参校验|出现[以如]下|^无。?$|版本匹配|边界值场景").is_match(text)
}

fn sounds_like_rule(clause: &str, is_description: bool) -> bool {
    if is_description {
        return pattern!("支持|范围|不能|一致|满足|[<>≤≥]|空指针|可选|shape为").is_match(clause);
    }
    !pattern!(
        "^(-|无|表示[^<>≤≥]*|(用户)?(不特意指定时)?建议[^,]*|.*(对应关系|如下|约束|其中|说明):)$"
    )
    .is_match(clause)
}
