//! The clauses that are understood. Each pattern must match a whole clause of canonical text, which
//! starts with its subject; a group `not` that matches denies it.

use std::sync::LazyLock;

use npufuzz_contract::Facet;
use npufuzz_model::{CType, Direction, Format};
use regex::{Captures, Regex};

use super::fact::{Claim, Fact, Measure, Order, Terms};
use super::quantities::MEASURES;
use super::wording::{self, dtypes_in, params_in};
use crate::pattern;

type Reader = fn(&Clause<'_>) -> Option<Vec<Fact>>;

/// `<A>` is one or more of dtype, shape, format and rank, and `<M>` any measure. The first pattern
/// whose reader makes sense of a clause wins.
const PHRASES: &[(&str, Reader)] = &[
    // Presence.
    (
        r"(?<a><PS>)(?:(?:其中|中)?(?:任何|任意|任)?一?个?|存在|中存在|中有)?(?<not>不|非)?为?空指针(?:tensor)?",
        |c| c.pointers(Fact::Null),
    ),
    (
        r"(?<a><PS>)(?<not>不能为空指针|不支持(?:传入?|为)?空指针|不为空|非空|存在|有值|传入|存在输入)",
        |c| c.pointers(Fact::Null),
    ),
    (
        r"(?<a><PS>)(?:不存在|不传入?|未传入|(?:仅支持)?(?:传入?|输入)?空指针(?:即可)?)",
        |c| c.pointers(Fact::Null),
    ),
    (
        r"(?<a><PS>)(?:为?可选(?:参数|输入|输出)?|(?:不使用该功能时?|不指定.*|用户)?(?:支持|可|允许)(?:传入?|为|输入)?(?:空指针|空)(?:场景)?)",
        |c| c.pointers(Fact::MayBeNull),
    ),
    (
        r"(?<a><PS>)(?<not>不)?(?:支持|能|可)(?:传入|为|输入)?空tensor(?:场景|传入|输入)?(?:\(.*\))?",
        |c| c.tensors(Fact::MayBeEmpty),
    ),
    (r"(?<a><PS>)(?:(?<not>不为|为非)|为|存在)空tensor", |c| c.tensors(Fact::Empty)),
    (r"(?<a><PS>)(?<not>不)?支持非连续(?:tensor)?", |c| c.tensors(Fact::MayBeStrided)),
    // Rules that are stated elsewhere.
    (
        r"(?<a><PS>)(?:\(非空时\))?(?:中tensor|输入)?(?<m><A>)(?<not>不)?(?:在|为)(?:支持|合法|有效|指定)?(?:类型|值)?(?:范围内?|类型)",
        as_described,
    ),
    (
        r"(?<a><PS>)(?:输入|之间)?(?<m><A>)(?:(?<not>在支持范围之外|不支持|不合法|不匹配|与实际(?:输出)?(?:shape)?不匹配|不(?:满足|符合)(?:对应)?(?:shape)?(?:约束|校验|参数说明|限制|接口入参|推导)?(?:条件|结果|规则|中)?))",
        as_described,
    ),
    (
        r"(?<a><PS>)(?<m>值|值范围|)(?<not>不)(?:在|符合|满足)(?:支持|合法|有效|指定)?(?:值?范围内?|值|条件|约束)?",
        as_described,
    ),
    // Dtypes.
    (r"(?<a><PS>)(?:类型)?(?:额外|还)支持(?:类型)?(?<d><D>+)(?:类型)?", |c| {
        c.dtyped(Fact::MoreDtypes)
    }),
    (
        r"(?<a><PS>)(?:支持)?(?:类型)?(?<not>不能?)?(?:仅?支持|为|取)?(?:类型)?(?<d><D>+)(?:类型)?",
        |c| c.dtyped(Fact::Dtypes),
    ),
    (r"(?<a><PS>)(?:该参数)?中(?:所有)?tensor类型(?<not>不)?一致", |c| {
        c.each(|p| c.terms.is_list(p).then_some(Fact::OneDtype(p)))
    }),
    (r"(?<a><P>)(?:类型)?与(?<b><P>)类型范围一致", |c| {
        Some(vec![Fact::DtypesOf(c.one("a")?, c.one("b")?)])
    }),
    (
        r"(?<a><PS>)(?:中|类型)?(?:与(?<b><PS>)(?:类型)?)?(?:之间|内部构成|列表内部构成)?(?<not>不能?)?(?:满足|做|进行|支持|符合)(?:类型)?(?:TensorScalar|tensorScalar)?推导(?:规则|关系)?",
        promotable,
    ),
    (
        r"(?:(?<a><PS>)(?:类型)?)?推导[出后]类型(?:(?<not>不能)|可|能)转换(?<b><P>)(?:类型)?",
        |c| c.castable(c.params("a"), c.params("b")),
    ),
    (
        r"(?<b><P>)(?:类型)?(?<not>不)?为(?<a><PS>)?(?:类型|内部)?推导后?可转换(?:类型)?",
        |c| c.castable(c.params("a"), c.params("b")),
    ),
    (r"(?<b><P>)(?:类型)?(?<not>不)?为(?<a><P>)可转换(?:类型)?", |c| {
        c.castable(c.params("a"), c.params("b"))
    }),
    (
        r"(?<a><PS>)(?:类型)?(?:(?<not>不能)|为?可|能)转换(?<b><PS>)(?:推导[后出])?(?:类型)?",
        |c| {
            let each: Option<Vec<_>> = c
                .params("a")
                .into_iter()
                .map(|from| c.castable(vec![from], c.params("b")))
                .collect();
            each.map(|facts| facts.concat())
        },
    ),
    (r"(?<a><PS>)(?:类型)?(?:(?<not>不能)|为?可|能)转换(?<d><D>)(?:类型)?", |c| {
        c.dtyped(|p, dtypes| Fact::CastableTo(p, dtypes[0]))
    }),
    (r"(?<a><PS>)(?:类型)?为(?<d><D>)可转换类型", |c| {
        c.dtyped(|p, dtypes| Fact::CastableFrom(p, dtypes[0]))
    }),
    (r"(?<a><P>)(?:类型)?与(?<b><PS>)推导[后出]类型(?<not>不)?一致", |c| {
        Some(vec![Fact::IsPromoted(c.one("a")?, c.params("b"))])
    }),
    (
        r"(?<a><PS>)格式(?<not>不)?(?:仅?支持|为)(?<v>[A-Z_0-9、,/或与]+)(?:格式)?",
        |c| {
            let formats = formats(c.text("v"))?;
            c.tensors(|param| Fact::Formats(param, formats.clone()))
        },
    ),
    // Broadcasting.
    (
        r"(?<a><PS>)(?:shape|维度关系)?(?:与(?<b><PS>)(?:shape)?)?(?:之间)?(?<not>不能?)?(?:满足|做|进行|符合|可|能)*broadcast(?:关系|规则|条件|原则|操作)?",
        broadcastable,
    ),
    (
        r"(?<a><P>)(?:shape)?(?<not>不)?为(?<b><PS>)(?:shape)?(?:做|进行|经过)?broadcast后(?:tensor)?(?:shape|结果)",
        is_broadcast,
    ),
    (
        r"(?<a><P>)(?:shape)?[与、](?<b><PS>)?(?:shape)?(?:做|进行|经过)?broadcast后(?:tensor)?(?:shape)?(?<not>不)?一致",
        is_broadcast,
    ),
    (
        r"(?<b><PS>)?(?:shape)?(?:做|进行|经过|在)?broadcast后(?:shape)?(?:与(?<a><P>)(?:shape)?(?<not>不)?一致)",
        is_broadcast,
    ),
    (
        r"(?<b><PS>)?(?:shape)?(?:做|进行|经过|在)?broadcast后(?:shape)?(?<not>不)?为(?<a><P>)(?:shape)?",
        is_broadcast,
    ),
    (
        r"(?<a><PS>)(?:shape)?(?:(?<not>不能)|可|能)broadcast[到成为至](?<b><P>)(?:shape)?",
        |c| {
            let target = c.one("b").filter(|&target| c.terms.is_tensor(target))?;
            c.tensors(|param| Fact::BroadcastsTo(param, target))
        },
    ),
    // Equality.
    (
        r"(?<a><PS>)(?<m><A>|<M>)(?:[与同](?<b><PS>)(?<n><A>|<M>)?)?(?<not>不)?为?一致(?:shape)?",
        same,
    ),
    (r"(?<a><PS>)值?[与同](?<b><PS>)(?<m><A>)(?<not>不)?一致", same),
    (r"(?<a><P>)(?<m><A>)同(?<b><P>)", same),
    (r"(?<a><P>)(?<m>shape|类型|维度)(?<not>不)?为(?<b><P>)(?<n>shape|类型|维度)", same),
    // Axes.
    (
        r"(?<a><P>)(?:中|内)?(?:指定|元素|值|维度)*(?<not>超出|>|不在)(?:输入)?(?<b><P>)?(?:tensor|自身|shape可选)?维度范围内?(?:\[.*[\])])?",
        axis_of,
    ),
    (
        r"(?<a><P>)中?(?:指定|元素|值|维度|轴|存在|有|数据)*(?:(?<not>重复)(?:元素|值|维度|轴)?|不能(?:重复|一致)|不重复)",
        |c| c.each(|p| (c.terms.ctype(p) == CType::IntArray).then_some(Fact::Distinct(p))),
    ),
    // Shapes and numbers.
    (
        r"(?<a><PS>)(?:shape|维度|输入shape|输出shape)(?:类型)?(?<not>不)?(?:仅?支持|可?为|形如)?:?(?<v>[\[(].*[\])])",
        shapes,
    ),
    (
        r"(?<a><PS>)(?:中tensor)?(?:shape|维度)?(?<not>不)?(?:仅?支持|为|在)?(?<v>[0-9][-~到至0-9维、,或/与]*维)(?:tensor|输入|维度)?",
        |c| c.chosen(|_| Some(Measure::Rank)),
    ),
    (r"(?<a><PS>)(?:shape|维度)?不支持(?<v>[0-9])维以上(?:tensor)?", |c| {
        c.compared(|_| Some(Measure::Rank), Order::AtMost)
    }),
    (r"(?<a><PS>)(?:中tensor)?(?:最大)?(?:shape|维度)?(?<o>[<>≤≥])(?<v>[0-9])维", |c| {
        c.compared(|_| Some(Measure::Rank), c.order()?)
    }),
    (
        r"(?<a><PS>)(?:中tensor|最大)?(?<m><M>)?(?:范围)?(?<not>不满足)?为?(?<o>[<>≤≥])(?<v>.+?)(?:值|元素|正整数|整数)?",
        |c| c.compared(|p| c.measure(p), c.order()?),
    ),
    (
        r"(?<a><PS>)(?<m><M>)?(?<not>不能?)?(?:为|传入|支持)?(?<v>正整数|正数|非负整?数?|负[数值]|自然数)",
        signed,
    ),
    (
        r"(?<a><PS>)(?<m><M>)?(?:支持|参数)?(?:值?范围)?(?:(?<not>不在|超出)|[为在]|仅?支持|满足)?(?:值?范围)?:?(?:(?<l>[\[(])(?<v>[^,]+),(?<w>[^,]+)(?<r>[\])])|(?<x>-?[0-9.]+)[~到至与](?<y>[0-9.]+)(?<z>之间|范围)?)(?:范围|区间|之间)?内?",
        within,
    ),
    (
        r"(?<a><PS>)(?<m><M>)?(?:(?<not>不能?)?(?:仅?支持|为|可|能)?(?:被(?<v>[0-9]+)整除|(?<w>[0-9]+)(?:整数倍|倍数|对齐)|偶数))",
        multiple,
    ),
    (
        r"(?<a><PS>)(?<m><M>)?(?:范围|输入范围)?(?<not>不能?)?(?:仅?支持|为|取|在|属于)(?:值|输入|传入?|配置值?|枚举值)*为?:?(?<v>.+)",
        |c| c.chosen(|p| c.measure(p)),
    ),
];

/// A clause that matched a pattern, with what earlier clauses set the scene for.
pub struct Clause<'a> {
    found: Captures<'a>,
    terms: Terms<'a>,
    context: &'a Context,
}

/// Clauses speak of "the promoted dtype" and "the broadcast shape" without saying of what.
#[derive(Default)]
pub struct Context {
    pub promoted: Vec<usize>,
    pub broadcast: Vec<usize>,
}

/// One claim for each subject.
pub fn read(text: &str, terms: Terms<'_>, context: &Context) -> Option<Vec<Claim>> {
    static COMPILED: LazyLock<Vec<(Regex, Reader)>> = LazyLock::new(|| {
        let attributes = "(?:类型|shape|格式|维度)(?:[、与或/]?(?:类型|shape|格式|维度))*";
        let expand = |pattern: &str| pattern.replace("<A>", attributes).replace("<M>", MEASURES);
        let compile = |pattern| wording::compile(&format!("^(?:{})$", expand(pattern)));
        PHRASES.iter().map(|(pattern, reader)| (compile(pattern), *reader)).collect()
    });
    COMPILED.iter().filter(|(pattern, _)| pattern.is_match(text)).find_map(|(pattern, reader)| {
        let clause = Clause { found: pattern.captures(text)?, terms, context };
        let facts = reader(&clause).filter(|facts| !facts.is_empty())?;
        let claims = facts.into_iter().map(|fact| Claim { fact, holds: true });
        let is_denied = clause.found.name("not").is_some();
        Some(claims.map(|claim| if is_denied { claim.denied() } else { claim }).collect())
    })
}

pub fn formats(text: &str) -> Option<Vec<Format>> {
    let names = text.split(['、', ',', '/', '或', '与']).filter(|name| !name.is_empty());
    names
        .map(|name| name.trim_start_matches("ACL_").trim_start_matches("FORMAT_").parse().ok())
        .collect()
}

impl Clause<'_> {
    fn text(&self, group: &str) -> &str {
        self.found.name(group).map_or("", |found| found.as_str())
    }

    fn params(&self, group: &str) -> Vec<usize> {
        params_in(self.text(group))
    }

    fn one(&self, group: &str) -> Option<usize> {
        self.params(group).first().copied()
    }

    /// Both groups' parameters; nothing where the second offers a choice.
    fn both(&self) -> Option<Vec<usize>> {
        (!self.text("b").contains('或'))
            .then(|| params_in(&[self.text("a"), self.text("b")].concat()))
    }

    fn measure(&self, param: usize) -> Option<Measure> {
        self.terms.measure(self.text("m"), param)
    }

    fn order(&self) -> Option<Order> {
        let orders =
            [("<", Order::Below), ("≤", Order::AtMost), ("≥", Order::AtLeast), (">", Order::Above)];
        orders.into_iter().find(|(sign, _)| *sign == self.text("o")).map(|(_, order)| order)
    }

    fn each(&self, fact: impl Fn(usize) -> Option<Fact>) -> Option<Vec<Fact>> {
        Some(self.params("a").into_iter().filter_map(fact).collect())
    }

    fn pointers(&self, fact: impl Fn(usize) -> Fact) -> Option<Vec<Fact>> {
        self.each(|param| self.terms.ctype(param).is_pointer().then(|| fact(param)))
    }

    fn tensors(&self, fact: impl Fn(usize) -> Fact) -> Option<Vec<Fact>> {
        self.each(|param| self.terms.is_tensor(param).then(|| fact(param)))
    }

    fn dtyped(&self, fact: impl Fn(usize, Vec<npufuzz_model::Dtype>) -> Fact) -> Option<Vec<Fact>> {
        let dtypes = dtypes_in(self.text("d"));
        self.each(|param| {
            self.terms.has(Measure::Dtype, param).then(|| fact(param, dtypes.clone()))
        })
    }

    fn castable(&self, from: Vec<usize>, to: Vec<usize>) -> Option<Vec<Fact>> {
        let from = if from.is_empty() { self.context.promoted.clone() } else { from };
        let is_typed = from.iter().chain(&to).all(|&param| self.terms.has(Measure::Dtype, param));
        (is_typed && !from.is_empty() && from != to).then(|| vec![Fact::Castable(from, to)])
    }

    fn compared(
        &self,
        measure: impl Fn(usize) -> Option<Measure>,
        order: Order,
    ) -> Option<Vec<Fact>> {
        let bound = self.terms.number(self.text("v"))?;
        self.each(|param| {
            let measure = measure(param).filter(|&measure| self.is_numeric(measure, param))?;
            let is_no_rank =
                measure == Measure::Rank && bound.parse().is_ok_and(|rank: u64| rank > 9);
            (!is_no_rank).then(|| Fact::Compare(measure, param, order, bound.clone()))
        })
    }

    fn is_numeric(&self, measure: Measure, param: usize) -> bool {
        self.terms.has(measure, param)
            && measure != Measure::Shape
            && self.terms.ctype(param) != CType::Text
    }

    fn chosen(&self, measure: impl Fn(usize) -> Option<Measure>) -> Option<Vec<Fact>> {
        self.each(|param| {
            let measure = measure(param).filter(|&measure| self.terms.has(measure, param))?;
            let choices = self.terms.choices(self.text("v"), measure, param)?;
            (measure != Measure::Shape).then_some(Fact::OneOf(measure, param, choices))
        })
    }
}

fn attributes(text: &str) -> impl Iterator<Item = &str> {
    pattern!("类型|shape|格式|维度").find_iter(text).map(|found| found.as_str())
}

fn as_described(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let words = clause.text("m");
    let facets = [
        ("类型", &[Facet::Dtype][..]),
        ("格式", &[Facet::Format]),
        ("维度", &[Facet::Rank]),
        ("shape", &[Facet::Rank, Facet::Shape, Facet::Size]),
    ];
    let named = facets.into_iter().filter(|(word, _)| words.contains(word));
    let mut facets: Vec<Facet> = named.flat_map(|(_, facets)| facets).copied().collect();
    if facets.is_empty() {
        facets.push(Facet::Value);
    }
    let of = |param| facets.iter().map(move |&facet| Fact::AsDescribed(param, facet));
    Some(clause.params("a").into_iter().flat_map(of).collect())
}

fn same(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let (own, other) = (clause.text("m"), clause.text("n"));
    let (params, terms) = (clause.both()?, clause.terms);
    let is_plain = attributes(own).collect::<String>().chars().count() + 3 > own.chars().count()
        && !own.contains('第')
        && attributes(own).count() > 0
        && !own.contains(['每', '各', '所']);
    if !is_plain
        || !other.is_empty() && !attributes(own).eq(attributes(other))
        || other.contains('第')
    {
        // Two measures of two parameters, such as a length and the last axis.
        let [left, right] = params[..] else { return None };
        let measure =
            terms.measure(own, left).filter(|&measure| clause.is_numeric(measure, left))?;
        let counterpart = terms.measure(if other.is_empty() { own } else { other }, right)?;
        let is_count =
            |measure| matches!(measure, Measure::Length | Measure::Numel | Measure::Axis(_));
        let is_sound = is_count(measure) && (is_count(counterpart) || counterpart == Measure::Rank);
        return is_sound
            .then(|| vec![Fact::OneOf(measure, left, vec![terms.of(counterpart, right)])]);
    }
    let mut facts = Vec::new();
    for word in attributes(own) {
        let measure =
            terms.measure(word, *params.iter().find(|&&param| terms.is_tensor(param))?)?;
        params.iter().all(|&param| terms.has(measure, param)).then_some(())?;
        match params[..] {
            [list] if measure == Measure::Dtype && terms.is_list(list) => {
                facts.push(Fact::OneDtype(list))
            }
            _ => {
                facts.extend(params[1..].iter().map(|&param| Fact::Same(measure, params[0], param)))
            }
        }
    }
    Some(facts)
}

fn promotable(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let params = clause.both()?;
    let is_typed = params.iter().all(|&param| clause.terms.has(Measure::Dtype, param));
    (is_typed && (params.len() > 1 || clause.terms.is_list(params[0])))
        .then(|| vec![Fact::Promotable(params)])
}

fn broadcastable(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let params =
        clause.both().filter(|params| params.iter().all(|&param| clause.terms.is_tensor(param)))?;
    let pairs = (0..params.len()).flat_map(|later| (0..later).map(move |earlier| (earlier, later)));
    Some(
        pairs.map(|(earlier, later)| Fact::Broadcastable(params[earlier], params[later])).collect(),
    )
}

fn is_broadcast(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let (result, named) = (clause.one("a")?, clause.params("b"));
    let operands = if named.len() < 2 { clause.context.broadcast.clone() } else { named };
    let are_tensors = operands.iter().chain([&result]).all(|&param| clause.terms.is_tensor(param));
    if operands.contains(&result) && are_tensors {
        let others = operands.into_iter().filter(|&param| param != result);
        return Some(others.map(|param| Fact::BroadcastsTo(param, result)).collect());
    }
    (are_tensors && operands.len() > 1).then(|| vec![Fact::IsBroadcast(result, operands)])
}

fn axis_of(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let terms = clause.terms;
    let is_input = |&param: &usize| {
        terms.is_tensor(param) && terms.0.params[param].direction != Direction::Out
    };
    let tensor = clause.one("b").or_else(|| (0..terms.0.params.len()).find(is_input))?;
    clause.each(|axis| {
        (terms.is_whole(axis) && terms.is_tensor(tensor)).then_some(Fact::AxisOf(axis, tensor))
    })
}

fn shapes(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let shapes = clause.terms.shapes(clause.text("v"))?;
    // Two plain numbers may as well be a range of ranks.
    let may_be_range = |shape: &Vec<String>| matches!(&shape[..], [low, high] if low < high && high.len() == 1 && high.as_str() <= "9");
    (!shapes.iter().any(may_be_range)).then_some(())?;
    clause.tensors(|param| Fact::Shapes(param, shapes.clone()))
}

fn signed(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let order = match clause.text("v").chars().next()? {
        '正' => Order::Above,
        '负' => Order::Below,
        _ => Order::AtLeast,
    };
    // "Supports negative numbers" allows them, and demands nothing.
    (clause.found.name("not").is_some() || !clause.found[0].contains("支持")).then_some(())?;
    clause.each(|param| {
        let measure = clause.measure(param).filter(|&measure| clause.is_numeric(measure, param))?;
        Some(Fact::Compare(measure, param, order, "0".into()))
    })
}

fn within(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let terms = clause.terms;
    let bound = |first, second| terms.number(&[clause.text(first), clause.text(second)].concat());
    let (low, high) = (bound("v", "x")?, bound("w", "y"));
    let low_order = if clause.text("l") == "(" { Order::Above } else { Order::AtLeast };
    let high_order = if clause.text("r") == ")" { Order::Below } else { Order::AtMost };
    clause.each(|param| {
        let measure = clause.measure(param).filter(|&measure| clause.is_numeric(measure, param))?;
        let Some(high) = high.clone() else {
            let is_endless = pattern!(r"^\+?(inf|∞|INF|Inf)$").is_match(clause.text("w"));
            return is_endless.then(|| Fact::Compare(measure, param, low_order, low.clone()));
        };
        let is_rank_of = |&tensor: &usize| {
            let rank = terms.of(Measure::Rank, tensor);
            let last =
                if high_order == Order::Below { rank.clone() } else { format!("{rank} - 1") };
            terms.is_tensor(tensor) && low == format!("-{rank}") && high == last
        };
        if let Some(tensor) = params_in(clause.text("v")).into_iter().find(is_rank_of) {
            return Some(Fact::AxisOf(param, tensor));
        }
        // "0与1" without "between" is a choice of two.
        let is_choice = clause.found[0].contains('与') && clause.text("z").is_empty();
        (!is_choice)
            .then(|| Fact::Within(measure, param, [(low_order, low.clone()), (high_order, high)]))
    })
}

fn multiple(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let unit =
        [clause.text("v"), clause.text("w"), "2"].into_iter().find(|unit| !unit.is_empty())?;
    clause.each(|param| {
        let measure = clause.measure(param).filter(|&measure| clause.is_numeric(measure, param))?;
        let is_whole = measure != Measure::Value || clause.terms.is_whole(param);
        is_whole.then(|| Fact::Multiple(measure, param, unit.to_owned()))
    })
}
