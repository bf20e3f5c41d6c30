//! The phrases that derive one shape or size from another. They are written as in `phrases`.

use npufuzz_model::{CType, Direction};

use super::clause::Clause;
use super::fact::{Fact, Measure, Order, Terms};
use super::phrases::Reader;
use super::sizes::common_end;
use crate::pattern;
use crate::syntax::{Operator, Term};

pub const PHRASES: &[(&str, Reader)] = &[
    (r"(?<a><PS>)shape(?<not>不)?(?:仅?支持|为|满足):?(?<v>[\[(].*[\])])(?:形式)?", ends),
    (r"(?<a><P>)中(?:所有)?tensor(?:满足)?shape(?<not>不)?一致", |c| {
        let list = c.one("a").filter(|&list| c.terms.ctype(list) == CType::TensorList)?;
        Some(vec![Fact::Is(Measure::Shape, list, c.terms.of_first(Measure::Shape, list))])
    }),
    (r"(?<a><PS>)(?:shape)?为(?:scalar|标量)", |c| {
        let ranks = c.tensors(|p| Fact::OneOf(Measure::Rank, p, vec!["0".into(), "1".into()]))?;
        Some([ranks, c.tensors(|p| Fact::OneOf(Measure::Numel, p, vec!["1".into()]))?].concat())
    }),
    (r"(?<a><PS>)(?<m><M>)(?<not>不)?为(?<v>.+?)(?:一半|1?/(?<w>[0-9]+))", fraction),
    // Of images, N is the batch; of matrices it is not.
    (r"(?<a><P>)、(?<b><P>)在N维度上?(?:大小|长度)(?<not>不)?一致", |c| {
        pattern!("(?i)pool|upsample").is_match(&c.terms.0.operator).then_some(())?;
        let batch = c.terms.of(Measure::Axis(0), c.tensor("b")?);
        Some(vec![Fact::OneOf(Measure::Axis(0), c.tensor("a")?, vec![batch])])
    }),
    (
        r"(?<a><P>)(?:shape|维度)与(?<b><P>)(?:、<P>)?(?:shape|维度)?最?后几维(?:维度)?(?<not>不)?一致",
        |c| Some(vec![ends_in(c, c.tensor("b")?, c.terms.of(Measure::Shape, c.tensor("a")?))]),
    ),
    (
        r"(?<a><P>)shape(?:数组)?与(?<b><P>)右对齐对应维度(?:shape)?(?<not>不)?一致",
        |c| Some(vec![ends_in(c, c.tensor("a")?, c.terms.name(c.integers("b")?))]),
    ),
    (
        r"(?<a><PS>)shape(?:数组|在各个维度上大小)?与(?<b><P>)(?<v>里对应值大小|\[0\].*\[[34]\])?(?<not>不)?一致",
        whole_shape,
    ),
    (
        r"(?<a><P>)(?:、(?<b><P>))?在(?<v>N、C|L|H、W|D、H、W)维度上?(?:大小|长度)(?:与(?<c><P>)(?:中.个值|\[[0-9]\](?:[、与]<P>\[[0-9]\])*))?(?<not>不)?一致",
        image_sizes,
    ),
    (
        r"(?<a><P>)(?:shape)?在?(?:C轴?(?:、[DHW]轴?)+|除N维度外各)(?:维度上?长度|某个轴|值)(?:(?<not>≤|为)|>)0",
        |c| {
            let shape = c.terms.of(Measure::Shape, c.tensor("a")?);
            Some(vec![Fact::Test(format!("!(0 in slice({shape}, 1))"))])
        },
    ),
    (r"(?<a><PS>)(?:shape)?后2维(?:维度)?(?:大小|长度)?(?<not>不)?一致", |c| {
        let rows = |param| c.terms.of(Measure::Axis(-2), param);
        let own = c.tensor("a").filter(|_| c.params("a").len() == 1)?;
        Some(vec![Fact::OneOf(Measure::Axis(-1), own, vec![rows(own)])])
    }),
    (
        r"(?<a><P>)(?:shape)?(?:后(?<v>[2-4])维(?:存在)?(?:维度)?(?:值|大小))(?:(?<not>为)|不能为)0",
        |c| {
            let shape = c.terms.of(Measure::Shape, c.tensor("a")?);
            Some(vec![Fact::Test(format!("!(0 in slice({shape}, -{}))", c.text("v")))])
        },
    ),
    (r"(?<a><PS>)(?:shape)?中?(?i:channel)轴(?:长度|值)?(?:(?<not>为)|不能为)0", |c| {
        c.tensors(|param| Fact::Test(format!("{} != 0", c.terms.channels(param))))
    }),
    (r"(?<a><P>)(?<w>前|中间|后)(?:两个|2维)值(?<o>[<≤])(?<v>.+)", pair_below),
    (
        r"(?<a><P>)(?:<M>)?(?:(?<o>[>≤])|(?:在|范围为)\[(?<l>0),)(?<b><P>)(?:对应位置)?(?:一半|1?/2)值?(?:\](?:范围)?内?)?",
        half_window,
    ),
    (
        r"(?<a><P>)值?(?:范围)?(?:(?<not>不在|超出|>)|[为在])?:?\[-(?<v>[A-Za-z_]+),(?<w>[A-Za-z_]+)(?:-1\]|\))(?:范围内?)?",
        axis_in_letters,
    ),
];

/// Shapes that start with any number of axes, such as `[..., M, N]`.
fn ends(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let leading = pattern!(r"([\[(])(?:[A-Z]?(?:…+|\.\.\.)|\*),");
    leading.is_match(clause.text("v")).then_some(())?;
    let end = common_end(&clause.terms.shapes(&leading.replace_all(clause.text("v"), "$1"))?);
    clause.tensors(|param| Fact::Ends(param, end.clone())).filter(|_| !end.is_empty())
}

/// Pages do not say how a quotient rounds, so either way will do.
fn fraction(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let (terms, divisor) = (clause.terms, Some(clause.text("w")).filter(|text| !text.is_empty()));
    let divisor = divisor.unwrap_or("2");
    // In "half of x", the same axis of x is meant.
    let alike = || terms.number(&[clause.text("v"), clause.text("m")].concat());
    let whole = terms.number(clause.text("v")).or_else(alike)?;
    let is_sum = |part: &Term| matches!(part, Term::Binary(Operator::Plus | Operator::Minus, _));
    (!Term::parse(&whole).any(&is_sum) && whole.parse::<f64>().is_err()).then_some(())?;
    let bounds = [
        (Order::AtLeast, format!("{whole} / {divisor}")),
        (Order::AtMost, format!("ceil_div({whole}, {divisor})")),
    ];
    clause.each(|param| {
        let measure = clause.measure(param).filter(|measure| measure.is_count())?;
        Some(Fact::Within(measure, param, bounds.clone()))
    })
}

fn ends_in(clause: &Clause<'_>, tensor: usize, lengths: String) -> Fact {
    let name = clause.terms.name(tensor);
    Fact::Test(format!("slice({name}.shape, {name}.rank - size({lengths})) == {lengths}"))
}

/// An array of sizes may hold the spatial ones alone, or keep its order where the format differs.
fn whole_shape(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let array = clause.terms.name(clause.integers("b")?);
    (array.to_lowercase().ends_with("shape") || !clause.text("v").is_empty()).then_some(())?;
    clause.tensors(|param| match clause.text("v") {
        "" => Fact::Is(Measure::Shape, param, array.clone()),
        _ => channels_first(clause.terms, param, |shape| format!("{shape} == {array}")),
    })
}

fn image_sizes(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let array = clause.terms.name(clause.integers("b").or(clause.integers("c"))?);
    let axes = match clause.text("v") {
        "N、C" => "0, 2".to_owned(),
        spatial => format!("-{}", spatial.split('、').count()),
    };
    Some(vec![channels_first(clause.terms, clause.tensor("a")?, |shape| {
        format!("slice({shape}, {axes}) == slice({array}, {axes})")
    })])
}

fn channels_first(terms: Terms<'_>, image: usize, test: impl Fn(&str) -> String) -> Fact {
    let test = test(&terms.of(Measure::Shape, image));
    Fact::Test(format!("({} || {test})", terms.is_channels_last(image)))
}

/// Paddings come in pairs, one for each axis.
fn pair_below(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let pair = match clause.text("w") {
        "前" => "0, 2",
        "中间" => "2, 4",
        _ => "-2",
    };
    let (array, bound) = (clause.integers("a")?, clause.terms.number(clause.text("v"))?);
    let (array, sign) = (clause.terms.name(array), clause.order()?.sign());
    Some(vec![Fact::Test(format!("max(slice({array}, {pair})) {sign} {bound}"))])
}

/// Each padding against half of its window, which may be given once for all axes.
fn half_window(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let (padding, window) = (clause.integers("a")?, clause.terms.name(clause.integers("b")?));
    let own = clause.terms.name(padding);
    let half = format!("size({own}) > size({window}) ? max({window}) / 2 : {window}[i] / 2");
    let order = clause.order().unwrap_or(Order::AtMost);
    let least = (clause.text("l") == "0").then(|| (Order::AtLeast, "0".to_owned()));
    let bounds = least.into_iter().chain([(order, half)]);
    Some(
        bounds.map(|(order, bound)| Fact::Compare(Measure::Value, padding, order, bound)).collect(),
    )
}

/// In `[-N, N-1]` the letter is the rank of the main operand, if there is one.
fn axis_in_letters(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let (terms, axis) = (clause.terms, clause.one("a")?);
    let first = terms.0.params.first().filter(|first| first.direction != Direction::Out)?;
    let is_sound = clause.text("v") == clause.text("w")
        && first.ctype == CType::Tensor
        && pattern!("^(self|x|input)(Ref)?$").is_match(&first.name)
        && pattern!("^(dims?|ax[ie]s)$").is_match(&terms.name(axis))
        && terms.is_whole(axis);
    is_sound.then(|| vec![Fact::AxisOf(axis, 0)])
}
