//! Shapes that a page gives in several sentences, or by naming the operation. They are known by
//! their key words and the signature, so their lines still count as unread.

use npufuzz_model::CType;

use super::fact::{Fact, Measure, Terms, list};
use super::phrase;
use super::wording::params_in;
use crate::pattern;

/// `text` is all that the row of `param` says in words, in canonical form.
pub fn of_row(text: &str, param: usize, terms: Terms<'_>) -> Vec<Fact> {
    if terms.ctype(param) != CType::Tensor {
        let all = [reduced(param, terms), resampled(text, param, terms), pooled(param, terms)];
        return all.into_iter().flatten().flatten().collect();
    }
    let text = &terms.with_roles(text);
    let shape = [rescaled, padded, in_blocks, collapsed]
        .into_iter()
        .find_map(|formula| formula(text, param, terms))
        .map(|shape| Fact::Is(Measure::Shape, param, shape));
    shape.into_iter().chain(statistics(text, param, terms)).collect()
}

/// `text` is a return-code row.
pub fn of_refusal(text: &str, terms: Terms<'_>) -> Vec<Fact> {
    let tensors = params_in(text).into_iter().filter(|&param| terms.ctype(param) == CType::Tensor);
    let keep = terms.find(pattern!("(?i)^keepdims?$"), &[CType::Bool]);
    let is_of_reduction =
        |keep: &usize| params_in(text).contains(keep) || pattern!("推导规则|与实际").is_match(text);
    let reductions = keep.filter(is_of_reduction).and_then(|keep| reduced(keep, terms));
    let is_named = |fact: &Fact| {
        matches!(fact, Fact::Is(_, output, _) if params_in(text).contains(output))
            && text.contains("shape")
    };
    let paddings = tensors
        .filter_map(|param| Some(Fact::Is(Measure::Shape, param, padded(text, param, terms)?)));
    reductions
        .into_iter()
        .flatten()
        .filter(is_named)
        .chain(paddings)
        .chain(direction(text, terms))
        .collect()
}

/// A step leads from the start towards the end.
fn direction(text: &str, terms: Terms<'_>) -> Option<Fact> {
    let found = phrase!("在(<P>)>0时(<P>)>(<P>),或<P><0时<P><<P>").captures(text)?;
    let [step, start, end] = [1, 2, 3].map(|group| terms.name(params_in(&found[group])[0]));
    Some(Fact::Test(format!("!({step} > 0 && {start} > {end} || {step} < 0 && {start} < {end})")))
}

/// The outputs of an operator with one input, its axes and a flag that keeps them. Operators
/// differ on what no axes mean, and on whether one number has rank 0 or 1.
fn reduced(keep: usize, terms: Terms<'_>) -> Option<Vec<Fact>> {
    (terms.find(pattern!("(?i)^keepdims?$"), &[CType::Bool])? == keep).then_some(())?;
    let axes = terms.find(pattern!("^(dims?|ax[ie]s)$"), &[CType::IntArray, CType::Int64])?;
    terms.tensors(false).eq([0]).then_some(())?;
    let [input, keep, name] = [0, keep, axes].map(|param| terms.name(param));
    let axes = if terms.is_list(axes) { name } else { format!("[{name}]") };
    let shape = format!(
        "size({axes}) == 0 || {input}.rank <= ({keep} ? 0 : size({axes})) ? null : \
         reduce({input}.shape, {axes}, {keep})"
    );
    Some(terms.tensors(true).map(|out| Fact::Is(Measure::Shape, out, shape.clone())).collect())
}

/// An array that holds the spatial lengths of an image, or all its lengths.
fn resampled(text: &str, array: usize, terms: Terms<'_>) -> Option<Vec<Fact>> {
    let found = phrase!("表示(<P>)(?:分别)?在(N、C[、与])?(L|H与W|D、H与W)维度上空间大小")
        .captures(text)?;
    let (image, first) = (params_in(&found[1]).pop()?, terms.tensors(false).next()?);
    (terms.ctype(array) == CType::IntArray && terms.ctype(image) == CType::Tensor).then_some(())?;
    let (sizes, is_last) = (terms.name(array), terms.is_channels_last(first));
    let axes = found[3].split(['、', '与']).count();
    let fact = if found.get(2).is_some() {
        // Operators hold the batch and the channels to the gradient, and may ignore them in the array.
        let shape = format!("slice({}, 0, 2) + slice({sizes}, 2)", terms.of(Measure::Shape, first));
        let shape = format!("size({sizes}) != {} || {is_last} ? null : {shape}", axes + 2);
        (image != first).then_some(Fact::Is(Measure::Shape, image, shape))?
    } else if image == first {
        let length = format!("{}[({is_last} ? 1 : 2) + i]", terms.of(Measure::Shape, image));
        Fact::OneOf(Measure::Value, array, vec![length])
    } else {
        let shape = format!("{is_last} ? [ANY] + {sizes} + [ANY] : [ANY, ANY] + {sizes}");
        Fact::Is(Measure::Shape, image, format!("size({sizes}) != {axes} ? null : {shape}"))
    };
    Some(vec![fact])
}

/// The result of pooling, or the gradient of that result. One number stands for all axes, and no
/// stride for that of the window.
fn pooled(kernel: usize, terms: Terms<'_>) -> Option<Vec<Fact>> {
    let array = |name| terms.find(name, &[CType::IntArray]);
    (array(pattern!("^kernelSize$"))? == kernel && terms.0.operator.contains("Pool"))
        .then_some(())?;
    let tensor = |name| terms.find(name, &[CType::Tensor]);
    let result = tensor(pattern!("^gradOutput$")).or(tensor(pattern!("^out$")))?;
    let (input, axes) = (tensor(pattern!("^self$"))?, terms.spatial_axes()?);
    let ceil = terms.name(terms.find(pattern!("^ceilMode$"), &[CType::Bool])?);
    let member = |array: usize| format!("{0}[size({0}) == 1 ? 0 : at]", terms.name(array));
    let (stride, padding) = (array(pattern!("^stride$"))?, array(pattern!("^padding$"))?);
    let window = member(kernel);
    let stride = format!("size({}) == 0 ? {window} : {}", terms.name(stride), member(stride));
    let dilation = array(pattern!("^dilation$")).map_or("1".to_owned(), member);
    let (shape, padding) = (terms.of(Measure::Shape, input), member(padding));
    let shape = format!(
        "{} ? null : slice({shape}, 0, -{axes}) + range({axes}).map(at, \
         windows({shape}[at - {axes}], {window}, {stride}, {padding}, {dilation}, {ceil}))",
        terms.is_channels_last(input)
    );
    Some(vec![Fact::Is(Measure::Shape, result, shape)])
}

/// An axis that a page names by a parameter or as the last.
fn axis_in(words: &str, terms: Terms<'_>) -> Option<String> {
    match params_in(words).pop() {
        Some(axis) => (terms.ctype(axis) == CType::Int64).then(|| terms.name(axis)),
        None => Some(pattern!("-[12]").find(words)?.as_str().to_owned()),
    }
}

fn shape_of_other(words: &str, param: usize, terms: Terms<'_>) -> Option<String> {
    let other = params_in(words).pop().filter(|&one| terms.ctype(one) == CType::Tensor)?;
    (other != param).then(|| terms.of(Measure::Shape, other))
}

/// As another tensor, but with half or twice the length on one axis.
fn rescaled(text: &str, param: usize, terms: Terms<'_>) -> Option<String> {
    let stated = phrase!("(第-1维|<P>)(?:指定|对应|维度?|轴|上|大小|值)*为(<P>)[^,。]*(一半|2倍)")
        .captures(text)
        .filter(|_| pattern!("(其[余他它]维|除)[^。]*一致").is_match(text));
    let (axis, shape, is_half) = if let Some(found) = stated {
        (axis_in(&found[1], terms)?, shape_of_other(&found[2], param, terms)?, &found[3] == "一半")
    } else {
        let found = phrase!(r"\(\*_?1,M,\*_?2\).*\*表示(<P>)中对应维度.*M为N/2").captures(text)?;
        let axis = terms.name(terms.find(pattern!("^dim$"), &[CType::Int64])?);
        (axis, shape_of_other(&found[1], param, terms)?, true)
    };
    // Of two inputs that are given by each other, one must be free.
    let is_derived = is_half || terms.is_output(param);
    let change = if is_half { "/ 2" } else { "* 2" };
    is_derived.then(|| format!("with({shape}, {axis}, length_at({shape}, {axis}) {change})"))
}

/// One scale for each block along an axis. They come in pairs, which make up a new last axis.
fn in_blocks(text: &str, param: usize, terms: Terms<'_>) -> Option<String> {
    let found = phrase!(
        "(?:在(<P>|第-1维)轴?上)?为(<P>)(?:对应轴?|(-[12])轴)值除以(?:(?:blocksize为)?([0-9]+)|(<P>))向上取整,并对其进行偶数pad"
    )
    .captures(text)?;
    // A gated unit halves an axis first, which its page leaves out here.
    (!terms.0.operator.to_lowercase().contains("glu")).then_some(())?;
    let axis = axis_in(found.get(1).or(found.get(3))?.as_str(), terms)?;
    let shape = shape_of_other(&found[2], param, terms)?;
    let block = terms.number(found.get(4).or(found.get(5))?.as_str())?;
    Some(format!("with({shape}, {axis}, ceil_div(length_at({shape}, {axis}), 2 * {block})) + [2]"))
}

/// The first two axes of another tensor, and 1 for each of the rest.
fn collapsed(text: &str, param: usize, terms: Terms<'_>) -> Option<String> {
    let found = phrase!("前2维与(<P>)一致[,。](?:其[余他]|后边)维度为1").captures(text)?;
    let shape = shape_of_other(&found[1], param, terms)?;
    Some(format!("range(size({shape})).map(at, at < 2 ? {shape}[at] : 1)"))
}

/// A statistic of a norm starts with the axes of the input that the weight does not cover.
fn statistics(text: &str, param: usize, terms: Terms<'_>) -> Option<Fact> {
    let found = phrase!(
        r"与<P>(?:shape)?前几维(?:维度)?一致|前几维\)与<P>对应维度一致|为<P>\.shape\[0:n\]"
    )
    .captures(text)?;
    let weight = terms.find(pattern!("^gamma$"), &[CType::Tensor])?;
    let input = params_in(&found[0]).pop().filter(|&one| terms.ctype(one) == CType::Tensor)?;
    let [own, input, weight] = [param, input, weight].map(|param| terms.name(param));
    let leading = |tensor: &str| format!("slice({tensor}.shape, 0, {input}.rank - {weight}.rank)");
    let mut test = format!("{} == {}", leading(&own), leading(&input));
    if pattern!(r"(后几维\)|其余维度(大小)?)为1").is_match(text) {
        test += &format!(" && product(slice({own}.shape, {input}.rank - {weight}.rank)) == 1");
    }
    Some(Fact::Test(test))
}

/// The result of padding the last axes of the input, or the gradient of that result.
fn padded(text: &str, result: usize, terms: Terms<'_>) -> Option<String> {
    let is_stated = match terms.name(result).as_str() {
        "gradOutput" => pattern!("(?i)pad[1-3]d(正向传播|输出)").is_match(text),
        "out" => phrase!("加(对应)?<P>").is_match(text),
        _ => false,
    };
    let axes = terms.spatial_axes().filter(|_| is_stated && terms.0.operator.contains("Pad"))?;
    let padding = terms.name(terms.find(pattern!("^padding$"), &[CType::IntArray])?);
    let input = terms.name(terms.find(pattern!("^self$"), &[CType::Tensor])?);
    let length = |axis: usize| {
        let pair = 2 * (axis - 1);
        format!("{input}.shape[-{axis}] + {padding}[{pair}] + {padding}[{}]", pair + 1)
    };
    let lengths: Vec<_> = (1..=axes).rev().map(length).collect();
    Some(format!("slice({input}.shape, 0, -{axes}) + {}", list(&lengths)))
}
