//! What the operator's page says of a call: the rules that it breaks, or what allows it.

use npufuzz_contract::{Broken, Consequence, Contract, Expr, Facet, Scope};
use npufuzz_model::{Arg, Case, Hit, Kind, Soc};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::facets::{self, Demands};
use super::{Language, formula};
use crate::templates::code;

const MAX_RULES: usize = 4;
const URL_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'_').remove(b'-');

#[derive(Clone, Copy)]
pub(super) struct Page<'a> {
    pub contract: &'a Contract,
    pub soc: Soc,
}

/// The address of the page that a contract was made from.
pub fn page_link(contract: &Contract) -> Option<String> {
    let spec = &contract.spec;
    let revision = spec.revision.as_deref().unwrap_or("master");
    let path = format!("{}/blob/{revision}/{}", spec.repository.as_ref()?, spec.page.as_ref()?);
    Some(format!("https://gitcode.com/cann/{}", utf8_percent_encode(&path, URL_PATH)))
}

impl Page<'_> {
    pub fn link(&self, text: &str, line: Option<u32>) -> Option<String> {
        let line = line.map(|line| format!("#L{line}")).unwrap_or_default();
        Some(format!("[{text}]({}{line})", page_link(self.contract)?))
    }

    /// The case in the signature's order, unless it no longer fits.
    pub fn conformed(&self, case: &Case) -> Option<Case> {
        let mut case = case.clone();
        self.contract.signature.conform(&mut case).ok().map(|()| case)
    }

    /// The rule that the hit objects to comes first, and then those that demand a refusal.
    pub fn broken(&self, hit: &Hit) -> Vec<Broken> {
        let judged = self.conformed(&hit.case).map(|case| self.contract.judge(&case, self.soc));
        let mut broken = judged.map(|judgement| judgement.broken).unwrap_or_default();
        broken
            .sort_by_key(|rule| (rule.id != hit.signature.cause, !rule.consequence.is_rejected()));
        broken
    }

    /// One sentence for each thing that the page says of the hit's call.
    pub fn sentences(&self, hit: &Hit, language: Language) -> Vec<String> {
        let Some(case) = self.conformed(&hit.case) else { return Vec::new() };
        let mut broken = self.broken(hit);
        if broken.iter().any(|rule| rule.consequence.is_rejected()) {
            broken.retain(|rule| rule.consequence.is_rejected());
        }
        let rules = broken.iter().take(MAX_RULES);
        let mut sentences = Vec::from_iter(rules.map(|rule| self.sentence(&case, rule, language)));
        if broken.is_empty() {
            sentences = self.permissions(&case, hit, language);
        }
        sentences
    }

    pub fn sentence(&self, case: &Case, rule: &Broken, language: Language) -> String {
        let (source, place) = (self.source(language), self.place(rule.line, language));
        let statements = self.statements(case, rule, language);
        if statements.is_empty() {
            let matter = self.matter(case, rule, language);
            return match rule.consequence {
                Consequence::Rejected(_) => say!(
                    language,
                    "{source}不允许{matter}{place}。",
                    "{source} does not allow {matter}{place}."
                ),
                _ => say!(
                    language,
                    "{source}未说明是否支持{matter}{place}。",
                    "{source} does not say whether it supports {matter}{place}."
                ),
            };
        }
        let statements = statements.join(language.pick("，且 ", ", and that "));
        let otherwise = match rule.consequence {
            Consequence::Rejected(Some(code)) => {
                say!(language, "，否则返回 {code}", ", and gives the code {code} otherwise")
            }
            _ => String::new(),
        };
        say!(
            language,
            "{source}要求 {statements}{otherwise}{place}。",
            "{source} requires that {statements}{otherwise}{place}."
        )
    }

    pub fn statements(&self, case: &Case, rule: &Broken, language: Language) -> Vec<String> {
        let scope = self.contract.scope(case, self.soc);
        if let Some((param, facet)) = rule.param.zip(rule.facet) {
            let (spec, arg) = (self.contract.facets(param, &scope), &case.args[param]);
            let (param, scope) = (&self.contract.signature.params[param], scope.at_member(0));
            let mut statements = Demands { param, arg, spec: &spec, scope, language }.of(facet);
            if let Some(last) = statements.last_mut()
                && matches!(facet, Facet::Shape | Facet::Size)
                && facets::has_free_length(&spec, &scope)
            {
                *last += language.pick("（-1 表示该维不限）", " (-1 stands for any length)");
            }
            return statements;
        }
        let Some(free) = self.contract.rule(&rule.id, &scope) else {
            return Vec::from_iter(self.size_limits(&rule.id, &scope, language));
        };
        let mut words = formula::condition(free.holds.text(), language);
        if let Some(when) = free.when.as_ref().map(|it| formula::condition(it.text(), language)) {
            words = say!(language, "在 {when} 时 {words}", "{words}, if {when}");
        }
        let shorthands = free.holds.names().into_iter().filter_map(|name| {
            let expr = Expr::parse(name).ok().filter(|_| !case.args.contains_key(name))?;
            Some(code(&format!("{name} = {}", facets::spelt(&expr.eval(&scope).ok()?))))
        });
        let values = Vec::from_iter(shorthands).join(language.pick("、", ", "));
        if !values.is_empty() {
            words += &say!(language, "（本例中 {values}）", " (here {values})");
        }
        vec![words]
    }

    /// For the rule of a named size.
    fn size_limits(&self, id: &str, scope: &Scope<'_>, language: Language) -> Option<String> {
        let modal = self.contract.modal()?;
        let mut sizes = modal.size_names().enumerate();
        let (size, name) = sizes.find(|(_, name)| Facet::Size.rule_id(name) == id)?;
        let (limits, value) = (modal.limits(size, scope)?, modal.measure(size, scope)?.value);
        let (name, min, max) = (code(name), limits.min, limits.max);
        let (unit, whole) = (limits.multiple_of, limits.divides);
        let demand = match limits.one_of.filter(|listed| !listed.contains(&value)) {
            Some(listed) => say!(language, "属于 `{listed:?}`", "is one of `{listed:?}`"),
            None if value < min => say!(language, "不小于 {min}", "is at least {min}"),
            None if value > max => say!(language, "不大于 {max}", "is at most {max}"),
            None if value % unit != 0 => {
                say!(language, "是 {unit} 的倍数", "is a multiple of {unit}")
            }
            None => say!(language, "能整除 {whole}", "divides {whole}"),
        };
        Some(say!(language, "{name}（本例为 {value}）{demand}", "{name} (here {value}) {demand}"))
    }

    /// What a call uses that no statement covers.
    fn matter(&self, case: &Case, rule: &Broken, language: Language) -> String {
        let name = rule.param.and_then(|param| case.args.get_index(param));
        let name = code(name.map_or("", |(name, _)| name));
        match rule.facet {
            Some(Facet::Empty | Facet::Length) => say!(language, "空的 {name}", "an empty {name}"),
            Some(Facet::Strided) => {
                say!(language, "具有这种步长的 {name}", "these strides for {name}")
            }
            Some(Facet::Format) => {
                say!(language, "这种数据格式的 {name}", "this format for {name}")
            }
            Some(Facet::Size) => say!(language, "这么大的 {name}", "so large a {name}"),
            Some(Facet::Absent) => {
                say!(language, "在此时传入 {name}", "passing {name} in such a call")
            }
            Some(_) => say!(language, "这种取值的 {name}", "these values for {name}"),
            None if rule.id.ends_with("-sharing") => {
                say!(language, "输出与输入的这种内存关系", "this placing of an output in memory")
            }
            None => say!(language, "这种参数组合", "this combination of arguments"),
        }
    }

    /// For a call that breaks no rule: the page's word on whatever is unusual in it.
    fn permissions(&self, case: &Case, hit: &Hit, language: Language) -> Vec<String> {
        let (scope, source) = (self.contract.scope(case, self.soc), self.source(language));
        let mut sentences = Vec::new();
        for (param, (name, arg)) in case.args.iter().enumerate() {
            let (spec, name) = (self.contract.facets(param, &scope), code(name));
            let tensors = || arg.members().iter().filter_map(Arg::as_tensor);
            let cause = &hit.signature.cause;
            let is_refused = hit.signature.kind == Kind::ValidRejected;
            let refused =
                tensors().find(|it| is_refused && *cause == format!("dtype={}", it.dtype));
            let (facet, what) = if spec.empty == Some(true) && tensors().any(|it| it.is_empty()) {
                (Facet::Empty, say!(language, "空 Tensor", "empty"))
            } else if spec.strided == Some(true) && tensors().any(|it| !it.is_contiguous()) {
                (Facet::Strided, say!(language, "非连续的 Tensor", "non-contiguous"))
            } else if is_refused && *cause == format!("{}-absent", name.trim_matches('`')) {
                (Facet::Null, say!(language, "空指针", "null"))
            } else if let Some(tensor) = refused {
                (Facet::Dtype, format!("{}`{}`", language.pick(" ", ""), tensor.dtype))
            } else {
                continue;
            };
            let place = self.place(spec.lines.get(&facet).copied().or(spec.line), language);
            sentences.push(say!(
                language,
                "{source}允许 {name} 为{what}{place}。",
                "{source} allows {name} to be {what}{place}."
            ));
        }
        sentences.truncate(MAX_RULES - 1);
        let page = language.pick("文档", "the documentation");
        let page = self.link(page, None).unwrap_or_else(|| page.to_owned());
        sentences.push(match self.contract.spec.complete {
            true => say!(
                language,
                "该调用未违反{page}中的约束。",
                "The call breaks no constraint in {page}."
            ),
            false => say!(
                language,
                "未发现该调用违反{page}中的约束。",
                "We found no constraint in {page} that the call breaks."
            ),
        });
        sentences
    }

    fn source(&self, language: Language) -> &'static str {
        match self.contract.spec.page {
            Some(_) => language.pick("文档", "The documentation"),
            None => language.pick("算子定义", "The operator's definition"),
        }
    }

    fn place(&self, line: Option<u32>, language: Language) -> String {
        let text = match line {
            Some(line) => say!(language, "第 {line} 行", "line {line}"),
            None => say!(language, "链接", "link"),
        };
        let link = self.link(&text, line);
        link.map(|link| say!(language, "（{link}）", " ({link})")).unwrap_or_default()
    }
}
