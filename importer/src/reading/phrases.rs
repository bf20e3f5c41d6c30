//! The clauses that are understood. Each pattern must match a whole clause of canonical text, which
//! starts with its subject; a group `not` or `other` that matches denies it.

use std::sync::LazyLock;

use npufuzz_contract::Facet;
use npufuzz_model::{CType, Format};
use regex::Regex;

use super::clause::{
    Clause, as_described, axis_of, broadcastable, code_of_dtypes, dtype_by_code, inner_sizes,
    is_broadcast, multiple, promotable, same, shapes, signed, text_length, within,
};
use super::fact::{Claim, Fact, Measure, Order, Terms, list, quoted};
use super::quantities::MEASURES;
use super::sizes::Sizes;
use super::{axes, geometry, values, wording};

pub type Reader = fn(&Clause<'_>) -> Option<Vec<Fact>>;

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
    (r"(?<a><PS>)为非连续(?:tensor)?", |c| c.tensors(Fact::MayBeStrided)),
    (
        r"(?<a><PS>)(?:该参数)?(?:(?<not>有效|输出|生效)|无效|不生效|不输出|为无效输出)",
        |c| c.each(|param| Some(Fact::Ignored(param))),
    ),
    (r"(?<a><PS>)(?:同|全|一并)为空指针", |c| {
        let tests: Vec<_> = c.params("a").iter().map(|&p| c.terms.name(p) + " == null").collect();
        Some(vec![Fact::Test(format!("({})", tests.join(" && ")))])
    }),
    // Rules that are stated elsewhere.
    (r"(?<a><PS>)(?<not>必选)为空指针", |c| {
        c.pointers(|p| Fact::AsDescribed(p, Facet::Null))
    }),
    (
        r"(?<a><PS>)(?:中tensor|输入)?(?<m><A>|长度)等?(?<not>不)?(?:在|为)(?:接口)?(?:支持|合法|有效|指定)?(?:类型|值)?(?:范围内?|类型)",
        as_described,
    ),
    (
        r"(?<a><PS>)(?:输入|之间)?(?<m><A>)(?:(?<not>在支持范围之外|与参数说明中?(?:期望shape)?不一致|不支持|不合法|不匹配|与实际(?:输出)?(?:shape)?不匹配|不(?:满足|符合)(?:对应)?(?:shape)?(?:约束|校验|参数说明|限制|接口入参|推导)?(?:条件|结果|规则|中)?))",
        as_described,
    ),
    (
        r"(?<a><PS>)(?<m>值|值范围|值大小|)(?<not>不)(?:在|符合|满足|合法)(?:支持|合法|有效|指定)?(?:值?范围内?|类型范围内|值|条件|约束)?",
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
    (
        r"(?<a><PS>)(?:该参数)?(?:(?:中|里面)(?:所有|各个?)?tensor个?|列表内)类型(?<not>不)?一致",
        |c| c.each(|p| c.terms.is_list(p).then_some(Fact::OneDtype(p))),
    ),
    (r"(?<a><P>)(?:类型)?与(?<b><P>)类型范围一致", |c| {
        Some(vec![Fact::DtypesOf(c.one("a")?, c.one("b")?)])
    }),
    (
        r"(?<a><PS>)(?:中|类型)?(?:与(?<b><PS>)(?:类型)?)?(?:之间|内部构成|列表内部构成)?(?<not>不能?)?(?:满足|做|进行|支持|符合)(?:类型)?(?:TensorScalar|tensorScalar)?推导(?:规则|关系)?",
        promotable,
    ),
    (
        r"(?:(?<a><PS>)(?:进行|做)?(?:类型)?)?推导[出后]?类型(?:(?<not>不能)|可|能)转换(?<b><P>)(?:类型)?",
        |c| c.castable(c.params("a"), c.params("b")),
    ),
    (
        r"(?<b><P>)(?:类型)?(?<not>不)?为(?<a><PS>)?(?:类型|内部)?推导后?可转换(?:类型)?",
        |c| c.castable(c.params("a"), c.params("b")),
    ),
    (r"(?<b><P>)(?:类型)?(?<not>不)?(?:满足)?为(?<a><P>)可转换(?:类型)?", |c| {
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
    (
        r"(?<a><P>)(?:类型)?与(?<b><PS>)(?:进行类型)?推导[后出](?:类型|结果)(?<not>不)?一致",
        |c| Some(vec![Fact::IsPromoted(c.one("a")?, c.params("b"))]),
    ),
    (
        r"(?<a><PS>)格式(?<not>不)?(?:仅?支持|为)(?<v>[A-Z_0-9、,/或与]+)(?:格式)?",
        |c| {
            let formats = formats(c.text("v"))?;
            c.tensors(|param| Fact::Formats(param, formats.clone()))
        },
    ),
    (r"(?<a><PS>)类型与(?<b><P>)(?<not>不)?(?:一致|对应|符合对应关系)", dtype_by_code),
    (r"(?<b><P>)分别对应(?<a><PS>)类型为\{[^{}]*\}", dtype_by_code),
    (r"(?<b><P>)(?<not>不)?为(?<d><D>+)(?:类型)?", code_of_dtypes),
    (r"(?<a><P>)类型与(?<b><P>)(?:类型)?一致或为(?<d><D>+)(?:类型)?", |c| {
        let [own, other] = [c.tensor("a")?, c.tensor("b")?].map(|p| c.terms.of(Measure::Dtype, p));
        let choices = [vec![other], quoted(&wording::dtypes_in(c.text("d")))].concat();
        Some(vec![Fact::Test(format!("{own} in {}", list(&choices)))])
    }),
    (r"(?<b><P>)类型(?:(?<not>不能)|可)由(?<a><P>)cast得到", |c| {
        c.castable(c.params("a"), c.params("b"))
    }),
    // Of several inputs, any may be meant.
    (r"(?<a><P>)类型与输入(?:类型)?一致", |c| {
        let own = c.tensor("a").filter(|&own| c.terms.is_output(own))?;
        let inputs: Vec<_> =
            c.terms.tensors(false).map(|p| c.terms.of(Measure::Dtype, p)).collect();
        let test = format!("{} in {}", c.terms.of(Measure::Dtype, own), list(&inputs));
        (inputs.len() > 1).then(|| vec![Fact::Test(test)])
    }),
    // Broadcasting.
    (
        r"(?<a><PS>)(?:shape|维度关系)?可?(?:与(?<b><PS>)(?:shape)?)?(?:之间)?(?<not>不能?)?(?:满足|做|进行|符合|可|能)*broadcast(?:推导)?(?:关系|规则|条件|原则|操作)?",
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
        r"(?<a><PS>)(?:shape)?(?:(?<not>不能)|可|能)(?:broadcast|扩展)[到成为至]+(?<b><P>)(?:、<P>)?(?:shape)?",
        |c| {
            let target = c.one("b").filter(|&target| c.terms.is_tensor(target))?;
            c.tensors(|param| Fact::BroadcastsTo(param, target))
        },
    ),
    (
        r"(?<a><PS>)(?:shape)?(?:(?<not>不能)|可|能)向(?<b><P>)(?:shape)?(?:做|进行)?broadcast",
        |c| {
            let target = c.tensor("b")?;
            c.tensors(|param| Fact::BroadcastsTo(param, target))
        },
    ),
    // Equality.
    (
        r"(?<a><PS>)(?<m><A>|<M>)(?:[与同](?<b><PS>)(?:(?<n><A>|<M>)|大小)?)?(?<not>不)?为?一致(?:shape)?",
        same,
    ),
    (r"(?<a><PS>)值?[与同](?<b><PS>)(?<m><A>)(?<not>不)?一致", same),
    (r"(?<a><P>)(?<m><A>)同(?<b><P>)(?<n><A>)?", same),
    (r"(?<a><P>)(?<m>shape|类型|维度)(?<not>不)?为(?<b><P>)(?<n>shape|类型|维度)", same),
    // Images and matrices.
    (
        r"(?<a><P>)(?:、(?<b><P>))?(?:shape|在)?(?:N[轴维]?[、/与或,]?C|C或N)(?:轴|维度?)+上?(?:大小|长度|值)?(?:与(?<c><P>))?(?<not>不)?一致",
        |c| Some(vec![Fact::SameChannels(c.tensor("a")?, c.tensor("b").or(c.tensor("c"))?)]),
    ),
    (
        r"(?<a><PS>)(?:shape|长度)+与(?<b><P>)(?:shape)?中?(?i:channel)轴(?:长度)?(?<not>不)?一致",
        |c| {
            let channels = c.terms.channels(c.tensor("b")?);
            c.tensors(|param| Fact::OneOf(Measure::Numel, param, vec![channels.clone()]))
        },
    ),
    (
        r"(?<a><P>)(?:、(?<b><P>)(?<not>不)?满足相乘条件|Reduce维度与(?<c><P>)Reduce维度大小一致)",
        inner_sizes,
    ),
    (
        r"(?<a><P>)(?<not>存在|为空tensor且存在)非(?:第\+0维|batch(?:size|长度)?维度)(?:值|大小)为0",
        |c| {
            Some(vec![Fact::Test(format!(
                "!(0 in slice({}, 1))",
                c.terms.of(Measure::Shape, c.tensor("a")?)
            ))])
        },
    ),
    // Axes.
    (r"(?<a><P>)绝对值(?<not>超出)(?<b><P>)dim最大值", axis_of),
    (
        r"(?<a><P>)(?:中|内)?(?:指定|元素|值|维度)*(?<not>超出|>|不在)(?:输入)?(?<b><P>)?(?:tensor|自身|shape可选|合理)?维度范围内?(?:\[.*[\])])?",
        axis_of,
    ),
    (
        r"(?<a><P>)中?(?:指定|元素|值|维度|轴|存在|有|数据)*(?:(?<not>重复)(?:元素|值|维度|轴)?|不能(?:重复|一致)|不重复)",
        |c| c.each(|p| (c.terms.ctype(p) == CType::IntArray).then_some(Fact::Distinct(p))),
    ),
    // Members of arrays.
    (r"(?<a><P>)\[(?<v>[0-9])\]为(?<w>true|false)", |c| {
        let mask = c.one("a").filter(|&mask| c.terms.ctype(mask) == CType::BoolArray)?;
        Some(vec![Fact::Test(format!(
            "{}[{}] == {}",
            c.terms.name(mask),
            c.text("v"),
            c.text("w")
        ))])
    }),
    (r"(?<a><P>)中?存在(?:值|元素)?为?(?<v>[0-9])(?:元素|值)?", |c| {
        let array = c.one("a").filter(|&array| c.terms.ctype(array) == CType::IntArray)?;
        Some(vec![Fact::Test(format!("{} in {}", c.text("v"), c.terms.name(array)))])
    }),
    // Strings.
    (
        r"(?<a><P>)字符串长度(?:范围)?为?(?<l>[\[(])(?<v>[0-9]+),(?<w>[0-9]+)(?<r>[\])])",
        text_length,
    ),
    (r"(?<a><P>)(?<not>不能)与(?<b><P>)一致", |c| {
        let (own, other) = (c.one("a")?, c.one("b")?);
        let are_texts = [own, other].iter().all(|&p| c.terms.ctype(p) == CType::Text);
        are_texts.then(|| vec![Fact::Same(Measure::Value, own, other)])
    }),
    // Shapes and numbers.
    (r"(?<a><PS>)支持(?:包含)?最大长度为(?<v>[0-9]+)个?", |c| {
        c.compared(|_| Some(Measure::Length), Order::AtMost)
    }),
    (r"(?<a><PS>)最小维度为(?<v>[0-9])维?", |c| {
        c.compared(|_| Some(Measure::Rank), Order::AtLeast)
    }),
    (
        r"(?<a><PS>)(?<m>shape|维度|输入shape|输出shape|shape大小)?(?:类型)?(?<not>不)?(?:仅?支持|可?为|形如)?:?(?<v>(?:[0-9]维:?)?[\[(].*[\])])",
        shapes,
    ),
    (
        r"(?<a><PS>)(?:中tensor)?(?:shape|维度)?(?<not>不)?(?:仅?支持|可?为|在)?(?<v>[0-9][-~到至0-9维、,或/与]*维)(?:tensor|输入|维度)?",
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
        r"(?<a><PS>)(?<m><M>)?(?<not>不能?)?(?:为|传入|支持)?(?<v>正整数|正数|非负整?数?|非正数|负[数值]|自然数)(?:或nan)?",
        signed,
    ),
    (
        r"(?<a><PS>)(?<m><M>)?(?:支持|参数)?(?:值?范围)?(?:(?<not>不在|超出)|[为在]|仅?支持|满足)?(?:值?范围)?:?(?:(?<l>[\[(])(?<v>[^,]+),(?<w>[^,]+)(?<r>[\])])|(?<x>-?[0-9.]+)[~到至与](?<y>[0-9.]+)(?<z>之间|范围)?)(?:范围|区间|之间)?内?",
        within,
    ),
    (
        r"(?<a><PS>)(?<m><M>)?(?:(?<not>不能?)?(?:仅?支持|为|可|能)?(?:被(?<v>.+)整除|%(?<x>.+)为0|(?<w>.+?)(?:整数倍|倍数(?:关系)?|对齐)|偶数))",
        multiple,
    ),
    (
        r"(?<a><PS>)(?<m><M>)?(?:范围|输入范围)?(?:(?<not>不能?)?(?:仅?支持|为|取|在|属于)|(?<other>非))(?:值|输入|传入?|配置值?|枚举值|可选值)*为?:?(?<v>.+)",
        |c| c.chosen(|p| c.measure(p)),
    ),
];

/// Clauses speak of "the promoted dtype" and "the broadcast shape" without saying of what.
#[derive(Default)]
pub struct Context {
    pub promoted: Vec<usize>,
    pub broadcast: Vec<usize>,
    pub sizes: Sizes,
}

/// One claim for each subject.
pub fn read(text: &str, terms: Terms<'_>, context: &Context) -> Option<Vec<Claim>> {
    static COMPILED: LazyLock<Vec<(Regex, Reader)>> = LazyLock::new(|| {
        let attributes = "(?:类型|shape|格式|维度)(?:[、与或/]?(?:类型|shape|格式|维度))*";
        let expand = |pattern: &str| pattern.replace("<A>", attributes).replace("<M>", MEASURES);
        let compile = |pattern| wording::compile(&format!("^(?:{})$", expand(pattern)));
        PHRASES
            .iter()
            .chain(geometry::PHRASES)
            .chain(values::PHRASES)
            .chain(axes::PHRASES)
            .map(|(pattern, reader)| (compile(pattern), *reader))
            .collect()
    });
    COMPILED.iter().filter(|(pattern, _)| pattern.is_match(text)).find_map(|(pattern, reader)| {
        let clause = Clause { found: pattern.captures(text)?, terms, context };
        let facts = reader(&clause).filter(|facts| !facts.is_empty())?;
        let claims = facts.into_iter().map(|fact| Claim { fact, holds: true });
        let is_denied = clause.found.name("not").or(clause.found.name("other")).is_some();
        Some(claims.map(|claim| if is_denied { claim.denied() } else { claim }).collect())
    })
}

pub fn formats(text: &str) -> Option<Vec<Format>> {
    let names = text.split(['、', ',', '/', '或', '与']).filter(|name| !name.is_empty());
    names
        .map(|name| name.trim_start_matches("ACL_").trim_start_matches("FORMAT_").parse().ok())
        .collect()
}
