//! What a contract's facet demands of one argument, in words.

use npufuzz_contract::{ANY, ArgSpec, Expr, Facet, Scope, Value};
use npufuzz_model::{Arg, CType, Param};

use super::{Language, formula};
use crate::templates::{code, shorten};

pub(super) struct Demands<'a> {
    pub param: &'a Param,
    pub arg: &'a Arg,
    pub spec: &'a ArgSpec,
    pub scope: Scope<'a>,
    pub language: Language,
}

impl Demands<'_> {
    /// Statements that must all hold. There are none where the page is silent.
    pub fn of(&self, facet: Facet) -> Vec<String> {
        let Self { spec, language, .. } = *self;
        let (name, each) = (code(&self.param.name), self.each());
        let field = |field| formula::field_of(&each, field, language).unwrap_or_default();
        let [dtype, rank, shape, format] = ["dtype", "rank", "shape", "format"].map(field);
        let length = say!(language, "{name} 的长度", "the length of {name}");
        let is = |subject: &str, what: String| {
            say!(language, "{subject}为 {what}", "{subject} is {what}")
        };
        let derived = |subject: &str, expr: &Option<Expr>, zh: &str, en: &str| {
            let amount = self.amount(expr.as_ref()?)?;
            Some(language.pick(zh, en).replacen("{}", subject, 1).replacen("<>", &amount, 1))
        };
        let equals = |subject, expr| derived(subject, expr, "{}等于 <>", "{} equals <>");
        let last_axes = |expr: &Option<Expr>, zh: &str, [one, several]: [&str; 2]| match expr
            .as_ref()?
            .ints(&self.scope)
            .as_deref()
        {
            Some([only]) => {
                let words =
                    say!(language, "{each} 的最后一维{zh}", "the last dimension of {each} {one}");
                Some(words.replacen("<>", &only.to_string(), 1))
            }
            _ => derived(
                &each,
                expr,
                &format!("{{}} 的末尾各维{zh}"),
                &format!("the last dimensions of {{}} {several}"),
            ),
        };
        let statements = match facet {
            Facet::Null => vec![Some(say!(language, "{name} 不是空指针", "{name} is not null"))],
            Facet::Absent => {
                let words = say!(language, "此时 {name} 为空指针", "{name} is null in such a call");
                vec![(spec.absent == Some(true)).then_some(words)]
            }
            Facet::NullMember => {
                vec![Some(say!(language, "{name} 中没有空指针", "no member of {name} is null"))]
            }
            Facet::Dtype => vec![spec.dtypes.as_ref().map(|it| is(&dtype, self.choice(it)))],
            Facet::DtypeMatch => vec![
                equals(&dtype, &spec.dtype),
                derived(
                    &dtype,
                    &spec.promotes_with,
                    "{}与 <> 可互相推导",
                    "{} has a common type with <>",
                ),
                derived(&dtype, &spec.cast_from, "{}可由 <> 转换得到", "{} can be cast from <>"),
            ],
            Facet::Rank => {
                let ranks = spec.ranks.map(|it| {
                    let runs = it.to_string().replace('-', language.pick(" 到 ", " to "));
                    is(&rank, runs.replace(',', language.pick(" 或 ", " or ")))
                });
                vec![ranks, equals(&rank, &spec.rank)]
            }
            Facet::Shape => vec![
                equals(&shape, &spec.shape),
                derived(&shape, &spec.shape_in, "{}为 <> 之一", "{} is one of <>"),
                derived(
                    &shape,
                    &spec.broadcasts_with,
                    "{}与 <> 满足广播关系",
                    "{} broadcasts with <>",
                ),
                derived(&shape, &spec.broadcasts_to, "{}可广播到 <>", "{} broadcasts to <>"),
                equals(&field("numel"), &spec.numel),
            ],
            Facet::Size => vec![
                last_axes(&spec.min_shape, "不小于 <>", ["is at least <>", "are at least <>"]),
                last_axes(&spec.max_shape, "不大于 <>", ["is at most <>", "are at most <>"]),
                last_axes(
                    &spec.multiples,
                    "是 <> 的倍数",
                    ["is a multiple of <>", "are multiples of <>"],
                ),
            ],
            Facet::Format => vec![spec.formats.as_ref().map(|it| is(&format, self.choice(it)))],
            Facet::FormatMatch => vec![equals(&format, &spec.format)],
            Facet::Empty => {
                let words = say!(language, "{each} 不是空 Tensor", "{each} is not empty");
                vec![(spec.empty == Some(false)).then_some(words)]
            }
            Facet::Strided => {
                let words = say!(language, "{each} 是连续的 Tensor", "{each} is contiguous");
                vec![(spec.strided == Some(false)).then_some(words)]
            }
            Facet::Length => vec![
                derived(&length, &spec.length, "{}为 <>", "{} is <>"),
                derived(&length, &spec.min_length, "{}不小于 <>", "{} is at least <>"),
                derived(&length, &spec.max_length, "{}不大于 <>", "{} is at most <>"),
            ],
            Facet::Value | Facet::Contents | Facet::Order => {
                let has_members = facet != Facet::Value || self.param.ctype.member().is_some();
                let members = say!(language, "{name} 的每个元素", "each element of {name}");
                let subject =
                    if has_members { members } else { say!(language, "{name} 的值", "{name}") };
                let bounds = [
                    (&spec.min, "{}不小于 <>", "{} is at least <>"),
                    (&spec.max, "{}不大于 <>", "{} is at most <>"),
                    (&spec.above, "{}大于 <>", "{} is greater than <>"),
                    (&spec.below, "{}小于 <>", "{} is less than <>"),
                    (&spec.one_of, "{}属于 <>", "{} is one of <>"),
                    (
                        &spec.axis_of,
                        "{}在 [-n, n) 内，其中 n 为 <>",
                        "{} lies in [-n, n), where n is <>",
                    ),
                ];
                let bounds = bounds.into_iter().filter(|_| facet != Facet::Order);
                let bounds = bounds.map(|(expr, zh, en)| derived(&subject, expr, zh, en));
                let differ =
                    spec.distinct.unwrap_or(facet == Facet::Order && spec.axis_of.is_some());
                let order = [
                    differ.then(|| {
                        say!(language, "{name} 的元素互不重复", "no element of {name} repeats")
                    }),
                    (spec.sorted == Some(true))
                        .then(|| say!(language, "{name} 单调不减", "{name} never decreases")),
                ];
                bounds.chain(order.into_iter().filter(|_| facet != Facet::Value)).collect()
            }
        };
        statements.into_iter().flatten().collect()
    }

    /// The argument, or any member of it.
    fn each(&self) -> String {
        let is_list = matches!(self.param.ctype, CType::TensorList | CType::ScalarList);
        code(&format!("{}{}", self.param.name, if is_list { "[i]" } else { "" }))
    }

    fn choice(&self, names: &[impl ToString]) -> String {
        let mut names = Vec::from_iter(names.iter().map(|it| code(&it.to_string())));
        let last = names.pop().unwrap_or_default();
        let others = names.join(self.language.pick("、", ", "));
        if names.is_empty() {
            last
        } else {
            say!(self.language, "{others} 或 {last}", "{others} or {last}")
        }
    }

    /// An expression in words and with its value in this call. `None` if it says nothing here.
    fn amount(&self, expr: &Expr) -> Option<String> {
        let language = self.language;
        let varies = expr.names().contains("i") && self.arg.members().len() > 1;
        let value = expr.eval(&self.scope).ok().filter(|_| !varies);
        if value.as_ref().is_some_and(Value::is_null) {
            return None;
        }
        let value = value.map(|value| code(&shorten(&spelt(&value), 200)));
        Some(match (formula::term(expr.text(), language), value) {
            (Some(words), Some(value)) => {
                say!(language, "{words}（本例为 {value}）", "{words} (here {value})")
            }
            (Some(words), None) => words,
            (None, Some(value)) if expr.names().is_empty() => value,
            (None, Some(value)) => {
                say!(language, "{value}（按本例的参数）", "{value} for these arguments")
            }
            (None, None) => code(&shorten(expr.text(), 400)),
        })
    }
}

pub(super) fn spelt(value: &Value<'_>) -> String {
    match value {
        Value::Null => "nullptr".to_owned(),
        Value::Bool(value) => value.to_string(),
        Value::Int(value) => value.to_string(),
        Value::Float(value) => value.to_string(),
        Value::Text(text) => (*text).to_owned(),
        Value::List(members) => {
            format!("[{}]", Vec::from_iter(members.iter().map(spelt)).join(", "))
        }
        Value::Tensor(tensor) => format!("{} {:?}", tensor.dtype, tensor.shape),
        Value::Scalar(scalar) => scalar.value.to_string(),
    }
}

/// Whether a shape that a facet gives leaves a length free, which a report must explain.
pub(super) fn has_free_length(spec: &ArgSpec, scope: &Scope<'_>) -> bool {
    let shapes = [&spec.shape, &spec.min_shape, &spec.max_shape, &spec.multiples];
    shapes.into_iter().flatten().any(|it| it.ints(scope).is_some_and(|it| it.contains(&ANY)))
}
