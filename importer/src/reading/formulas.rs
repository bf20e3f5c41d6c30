//! Shapes that a page gives in several sentences, or by naming the operation. They are known by
//! their key words and the signature, so their lines still count as unread.

use npufuzz_model::{CType, Direction};

use super::fact::{Fact, Measure, Terms};
use super::phrase;
use super::wording::params_in;
use crate::pattern;

/// `text` is a whole passage, in canonical form.
pub fn read(text: &str, owner: Option<usize>, terms: Terms<'_>) -> Vec<Fact> {
    let subjects = owner.map_or_else(|| params_in(text), |owner| vec![owner]);
    let tensors = subjects.into_iter().filter(|&param| terms.ctype(param) == CType::Tensor);
    let shape_of = |param| {
        let shape = reduced(text, param, terms)
            .or_else(|| owner.and_then(|_| rescaled(text, param, terms)))
            .or_else(|| padded(text, param, terms))?;
        Some(Fact::Is(Measure::Shape, param, shape))
    };
    let shapes = tensors.filter(|_| pattern!("shape|维").is_match(text)).filter_map(shape_of);
    shapes.chain(owner.and_then(|owner| statistics(text, owner, terms))).collect()
}

fn named(terms: Terms<'_>, name: &regex::Regex, ctypes: &[CType]) -> Option<usize> {
    let mut params = terms.0.params.iter();
    params.position(|param| name.is_match(&param.name) && ctypes.contains(&param.ctype))
}

/// Operators differ on what no axes mean, and on whether one number has rank 0 or 1.
fn reduced(text: &str, output: usize, terms: Terms<'_>) -> Option<String> {
    let keep = named(terms, pattern!("(?i)^keepdims?$"), &[CType::Bool])?;
    let axes = named(terms, pattern!("^(dims?|ax[ie]s)$"), &[CType::IntArray, CType::Int64])?;
    let is_stated = params_in(text).contains(&keep) || pattern!("推导规则|与实际").is_match(text);
    text.contains("shape").then_some(())?;
    let tensors = (0..terms.0.params.len()).filter(|&param| terms.is_tensor(param));
    let inputs = tensors.filter(|&param| terms.0.params[param].direction != Direction::Out);
    (is_stated && inputs.eq([0]) && output != 0).then_some(())?;
    let [input, keep, name] = [0, keep, axes].map(|param| terms.name(param));
    let axes = if terms.is_list(axes) { name } else { format!("[{name}]") };
    Some(format!(
        "size({axes}) == 0 || {input}.rank <= ({keep} ? 0 : size({axes})) ? null : \
         reduce({input}.shape, {axes}, {keep})"
    ))
}

/// As another tensor, but with half or twice the length on one axis.
fn rescaled(text: &str, param: usize, terms: Terms<'_>) -> Option<String> {
    let found =
        phrase!("^shape[^,。]*除(<P>)[^。]*一致,<P>[^,。]*为(<P>)(?:shape对应轴)?(一半|2倍)")
            .captures(text)?;
    let [axis, source] = [1, 2].map(|group| params_in(&found[group])[0]);
    let is_sound = terms.ctype(axis) == CType::Int64 && terms.ctype(source) == CType::Tensor;
    let (shape, axis) = (terms.of(Measure::Shape, source), terms.name(axis));
    let change = if &found[3] == "一半" { "/ 2" } else { "* 2" };
    // Of two inputs that are given by each other, one must be free.
    let is_derived = &found[3] == "一半" || terms.0.params[param].direction == Direction::Out;
    (is_sound && is_derived && source != param)
        .then(|| format!("with({shape}, {axis}, length_at({shape}, {axis}) {change})"))
}

/// A statistic of a norm starts with the axes of the input that the weight does not cover.
fn statistics(text: &str, param: usize, terms: Terms<'_>) -> Option<Fact> {
    let found = phrase!("与(<P>)(?:shape)?前几维(?:维度)?一致|前几维\\)与(<P>)对应维度一致")
        .captures(text)?;
    let weight = named(terms, pattern!("^gamma$"), &[CType::Tensor])?;
    let input = params_in(&found[0])[0];
    [param, input].iter().all(|&one| terms.ctype(one) == CType::Tensor).then_some(())?;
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
    let found = pattern!("Pad([1-3])d").captures(&terms.0.operator).filter(|_| is_stated)?;
    let padding = terms.name(named(terms, pattern!("^padding$"), &[CType::IntArray])?);
    let input = terms.name(named(terms, pattern!("^self$"), &[CType::Tensor])?);
    let axes: usize = found[1].parse().ok()?;
    let length = |axis: usize| {
        let pair = 2 * (axis - 1);
        format!("{input}.shape[-{axis}] + {padding}[{pair}] + {padding}[{}]", pair + 1)
    };
    let lengths: Vec<_> = (1..=axes).rev().map(length).collect();
    Some(format!("slice({input}.shape, 0, -{axes}) + {}", super::list(&lengths)))
}
