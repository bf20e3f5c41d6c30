//! The phrases that tie some axes of a tensor to those of another, or that name them. They are
//! written as in `phrases`.

use npufuzz_model::CType;

use super::clause::Clause;
use super::fact::{Fact, Measure, list};
use super::phrase;
use super::phrases::Reader;
use super::quantities::split_outside_brackets;
use super::sizes::is_letter;
use super::wording::params_in;
use crate::pattern;
use crate::syntax::Term;

pub const PHRASES: &[(&str, Reader)] = &[
    // All axes but one.
    (
        r"(?<a><P>)(?:、(?<b><P>))?(?:shape)?中?(?:与(?<c><P>)(?:shape)?)?在?(?:除在?|非)(?:维度)?(?<v>第-1维|<P>)(?:指定)?(?:维度?|轴)?上?之?外?,?(?:其[余他它]|各)?(?:维度?)?上?(?:存在)?(?:shape)?(?:大小|长度|值)?(?:与(?<e><P>)(?:shape|对应维度)?)?(?<not>不)?一致",
        same_but_one,
    ),
    (
        r"(?<a><PS>)(?:shape|维度大小)(?<not>不)?[为与](?<b><P>)(?:shape)?(?:剔除掉?|去掉|去除|除)第(?<v>-[12])维(?:后|外大小)?(?:shape)?(?:一致)?",
        |c| part_of(c, &format!("without({{}}, {})", c.text("v")), 2),
    ),
    (r"(?<a><PS>)(?:shape|维度)与(?<b><P>)前n-1维(?<not>不)?一致", |c| {
        part_of(c, "slice({}, 0, -1)", 2)
    }),
    (r"(?<a><PS>)shape与(?<b><P>)相比无第-1维", |c| part_of(c, "slice({}, 0, -1)", 2)),
    // The batch of a matrix.
    (r"(?<a><PS>)shape与(?<b><P>)batch(?:大小)?(?<not>不)?一致", |c| {
        part_of(c, "slice({}, 0, -2)", 3)
    }),
    // Some axes at either end.
    (
        r"(?<a><P>)(?:shape)?(?<v>[前后][1-4])维(?:维度|shape)?(?:大小|长度)?与(?<b><P>)(?:shape)?(?<w>[前后][1-4])?维?(?:shape)?(?<not>不)?一致",
        same_end,
    ),
    (r"(?<a><P>)(?:、(?<b><P>)|与(?<c><P>))前导维度(?<not>不)?(?:一致|匹配)", |c| {
        let pair = [c.tensor("a")?, c.tensor("b").or(c.tensor("c"))?];
        Some(vec![Fact::SameShapeBut(pair[0], pair[1], "-1".into())])
    }),
    (
        r"(?<a><P>)(?:shape)?后2维(?:长度|大小)?与(?<b><P>)(?:元素|值)?(?<not>不)?一致",
        |c| {
            let (shape, array) = (c.terms.of(Measure::Shape, c.tensor("a")?), c.integers("b")?);
            Some(vec![Fact::Test(format!("slice({shape}, -2) == {}", c.terms.name(array)))])
        },
    ),
    (
        r"(?<a><P>)(?:shape)?(?:后2维)?[与、](?<b><P>)@(?<c><P>)(?:后2维)?(?:shape)?(?<not>不)?一致",
        |c| {
            (!c.terms.has_moved_matrices()).then_some(())?;
            let [own, left, right] = [c.tensor("a")?, c.tensor("b")?, c.tensor("c")?]
                .map(|p| c.terms.of(Measure::Shape, p));
            Some(vec![Fact::Test(format!("slice({own}, -2) == [{left}[-2], {right}[-1]]"))])
        },
    ),
    (
        r"(?<a><P>)(?:、(?<b><P>))?(?:shape)?(?:N轴、)?(?:D轴、)?H轴、W轴值?(?:与(?<c><P>))?(?<not>不)?一致",
        same_as_grid,
    ),
    // Shapes that are put together from others.
    (r"(?<a><PS>)shape(?<not>不)?为(?<v>.*<P>\.?shape.*)", joined),
    (r"(?<a><PS>)(?:shape)?与(?<v><P>\.shape\[.*\])(?<not>不)?一致", joined),
    (r"(?<v><P>\.?shape\[.*\])与(?<a><P>)shape(?<not>不)?一致", joined),
    (r"(?<a><P>)shape为(?<b><P>)", |c| {
        let array = c.terms.name(c.integers("b")?);
        pattern!("(?i)shape$|^inputSizes$").is_match(&array).then_some(())?;
        c.tensors(|param| Fact::Is(Measure::Shape, param, array.clone()))
    }),
    (
        r"(?<a><PS>)(?:shape|维度)(?<not>不)?比(?<b><P>)(?:维度)?(?<v>[少小多大])[1一]维?",
        |c| {
            let rank = c.terms.of(Measure::Rank, c.tensor("b")?);
            let rank = match c.text("v") {
                "多" | "大" => format!("{rank} + 1"),
                _ => format!("{rank} < 2 ? null : {rank} - 1"),
            };
            c.tensors(|param| Fact::Is(Measure::Rank, param, rank.clone()))
        },
    ),
    // A count that repeats another.
    (r"(?<a><PS>)(?<m><M>|大小)与(?<v>.+?)(?<not>不)?一致", |c| {
        let other = c.terms.number(c.text("v"))?;
        let term = Some(Term::parse(&other)).filter(|term| !term.any(&Term::is_rank))?;
        let is_measured = term.any(&|part| matches!(part, Term::Field(..) | Term::Call(..)));
        c.each(|param| {
            let measure = c.measure(param)?;
            let is_number = measure == Measure::Value && !c.terms.ctype(param).is_pointer();
            (measure.is_count() || is_number && is_measured)
                .then(|| Fact::OneOf(measure, param, vec![other.clone()]))
        })
    }),
    (
        r"(?<a><P>)(?:内|里|中|两个)?值(?<o>[<≤≥>])(?:对应)?(?<b><P>)(?:对应维度(?:大小|值)?|维度大小|第-1维值)",
        padding_below,
    ),
    // Letters.
    (r"(?<a><P>)第(?<w>[-+][0-7])维为(?<v>[A-Z])(?:表示.*)?", named_axis),
    (
        r"(?:<P>shape中)?(?<v>[A-Za-z])(?:为|表示|与)(?<a><P>)(?:shape)?第(?<w>[-+][0-7])维(?:大小|长度)?(?:一致)?",
        named_axis,
    ),
    (r"(?<a><P>)值?为\[(?<v>[A-Za-z_,]+)\]", |c| {
        let (array, letters) = (c.integers("a")?, c.text("v").split(','));
        let name = |(letter, at): (&str, i64)| {
            is_letter(letter).then(|| Fact::Names(letter.to_owned(), array, at))
        };
        letters.zip(0..).map(name).collect()
    }),
    // Any two sums or products.
    (r"(?<v>[^为<>≤≥]+?)(?<not>不能?)?(?<o>[为<>≤≥])(?<w>[^为<>≤≥]+)", |c| {
        let (left, right) = (c.terms.number(c.text("v"))?, c.terms.number(c.text("w"))?);
        let is_compound = pattern!(r" [-+*] |^product\(|^\w+\[").is_match(&left);
        let sign = c.order().map_or("==", |order| order.sign());
        (is_compound && !c.params("v").is_empty())
            .then(|| vec![Fact::Test(format!("{left} {sign} {right}"))])
    }),
];

fn same_but_one(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let terms = clause.terms;
    let axis = match clause.one("v") {
        Some(axis) => (terms.is_whole(axis) && !terms.is_list(axis)).then(|| terms.name(axis))?,
        None => "-1".to_owned(),
    };
    // "x's shape but for that axis" may have lost the axis, where a flag decides on that.
    let may_drop_axis = terms.find(pattern!("(?i)^keepdims?$"), &[CType::Bool]).is_some();
    let other = clause.tensor("b").or(clause.tensor("c")).or(clause.tensor("e"))?;
    (!may_drop_axis).then_some(vec![Fact::SameShapeBut(clause.tensor("a")?, other, axis)])
}

/// `part` has `{}` for the other's shape. Below `least` axes nothing would be left of that, and
/// operators differ on the rank of one number.
fn part_of(clause: &Clause<'_>, part: &str, least: usize) -> Option<Vec<Fact>> {
    let source = clause.terms.name(clause.tensor("b")?);
    let part = part.replace("{}", &format!("{source}.shape"));
    let shape = format!("{source}.rank < {least} ? null : {part}");
    clause.tensors(|param| Fact::Is(Measure::Shape, param, shape.clone()))
}

fn same_end(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let (end, pair) = (clause.text("v"), [clause.tensor("a")?, clause.tensor("b")?]);
    (["", end].contains(&clause.text("w")) && !clause.terms.has_axis_flag()).then_some(())?;
    let axes = end.replace('前', "0, ").replace('后', "-");
    let ends =
        pair.map(|param| format!("slice({}, {axes})", clause.terms.of(Measure::Shape, param)));
    Some(vec![Fact::Test(ends.join(" == "))])
}

/// A grid has one point, along its last axis, for each pixel of an image.
fn same_as_grid(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let (terms, grid) = (clause.terms, clause.terms.find(pattern!("^grid$"), &[CType::Tensor])?);
    let pair = [clause.tensor("a")?, clause.tensor("b").or(clause.tensor("c"))?];
    let image = pair.into_iter().find(|&one| one != grid).filter(|_| pair.contains(&grid))?;
    let [points, pixels] = [grid, image].map(|param| terms.of(Measure::Shape, param));
    let pixels =
        format!("{} ? slice({pixels}, 1, -1) : slice({pixels}, 2)", terms.is_channels_last(image));
    Some(vec![Fact::Test(format!("slice({points}, 1, -1) == ({pixels})"))])
}

/// Such as `a.shape + b.shape[1:]` or `a.shape[:-1] + [H]`. A length that is a letter is free.
fn joined(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let terms = clause.terms;
    let spell = |part: &str| {
        let Some(found) =
            phrase!(r"^(<P>)\.?shape(?:\[(-?[0-9]|<P>第-1维)?:(-?[0-9])?\])?$").captures(part)
        else {
            let [lengths] = &terms.shapes(part)?[..] else { return None };
            let fixed = |one: &String| one.parse::<u32>().map_or("ANY".into(), |_| one.clone());
            return Some(list(&lengths.iter().map(fixed).collect::<Vec<_>>()));
        };
        let source = params_in(&found[1]).pop().filter(|&one| terms.ctype(one) == CType::Tensor)?;
        let shape = terms.of(Measure::Shape, source);
        Some(match [2, 3].map(|group| found.get(group).map(|bound| bound.as_str())) {
            [None, None] => shape,
            [Some(from), None] => format!("slice({shape}, {})", terms.number(from)?),
            [from, Some(to)] => {
                format!("slice({shape}, {}, {to})", terms.number(from.unwrap_or("0"))?)
            }
        })
    };
    let parts: Option<Vec<_>> =
        split_outside_brackets(clause.text("v"), &['+']).into_iter().map(spell).collect();
    let shape = parts?.join(" + ");
    let may_be_empty = !matches!(Term::parse(&shape).rightmost(), Term::List(_));
    let shape = if may_be_empty { format!("size({shape}) == 0 ? null : {shape}") } else { shape };
    clause.tensors(|param| Fact::Is(Measure::Shape, param, shape.clone()))
}

/// Paddings come in pairs, from the last axis backwards.
fn padding_below(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let terms = clause.terms;
    let padding = clause.integers("a").filter(|&array| terms.name(array) == "padding")?;
    let length = format!("{}[-1 - i / 2]", terms.of(Measure::Shape, clause.tensor("b")?));
    pattern!("Pad[1-3]d").is_match(&terms.0.operator).then_some(())?;
    Some(vec![Fact::Compare(Measure::Value, padding, clause.order()?, length)])
}

fn named_axis(clause: &Clause<'_>) -> Option<Vec<Fact>> {
    let axis = clause.text("w").parse().ok()?;
    Some(vec![Fact::Names(clause.text("v").to_owned(), clause.tensor("a")?, axis)])
}
