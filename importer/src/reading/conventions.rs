//! Rules that pages state in many wordings, and that key words and the usual names of parameters
//! give away. Their lines still count as unread.

use npufuzz_model::CType;

use super::fact::{Fact, Measure, Terms};
use super::phrase;
use super::wording::params_in;
use crate::pattern;

/// `text` is all that the row of `param` says in words, in canonical form.
pub fn of_row(text: &str, param: usize, terms: Terms<'_>) -> Vec<Fact> {
    let readers =
        [explained_modes, channel_groups, norm_weight, row_count, index_width, layer_count];
    readers.into_iter().filter_map(|reader| reader(text, param, terms)).collect()
}

/// `text` is a return-code row.
pub fn of_refusal(text: &str, terms: Terms<'_>) -> Vec<Fact> {
    let single = [countable_pixels(text, terms), joined_members(text, terms)];
    within_each_axis(text, terms).into_iter().chain(single.into_iter().flatten()).collect()
}

/// "0 means this, 1 that": a run of numbers, with no word on any other.
fn explained_modes(text: &str, param: usize, terms: Terms<'_>) -> Option<Fact> {
    let is_open =
        pattern!("其[他它余]|非0|[<>≤≥]|正整?数|负数|范围|等等|例如|bit|[0-9][与或、~-][0-9]");
    (terms.is_whole(param) && !terms.is_list(param) && !is_open.is_match(text)).then_some(())?;
    let explained =
        pattern!(r"(?:^|[,。;:、(为])([0-9])(?:时,?)?(?:表示|代表|:|对应)").captures_iter(text);
    let mut modes: Vec<u8> = explained.filter_map(|found| found[1].parse().ok()).collect();
    modes.sort_unstable();
    modes.dedup();
    let is_run = modes.len() > 1 && modes.iter().copied().eq(0..modes.len() as u8);
    let mut numbers = pattern!("(?:^|[^A-Za-z0-9_])(-?[0-9]+)").captures_iter(text);
    let is_whole = numbers.all(|found| found[1].parse().is_ok_and(|one: u8| modes.contains(&one)));
    (is_run && is_whole)
        .then(|| Fact::SomeChoices(param, modes.iter().map(u8::to_string).collect()))
}

/// Groups share out the channels, whichever way round the page puts it.
fn channel_groups(text: &str, param: usize, terms: Terms<'_>) -> Option<Fact> {
    let groups = terms.find(pattern!("^(groups?|numGroups)$"), &[CType::Int64])?;
    let has_weight = terms.find(pattern!("^weight$"), &[CType::Tensor]).is_some();
    let is_stated = phrase!("(通道数|C)[^,。]*整除|整除<P>第").is_match(text);
    (groups == param && is_stated && !has_weight && terms.ctype(0) == CType::Tensor)
        .then_some(())?;
    let groups = terms.name(groups);
    Some(Fact::Test(format!("({groups} <= 0 || {} % {groups} == 0)", terms.channels(0))))
}

/// A weight covers the last axes. Some operators take it with leading ones, so only the last is sure.
fn norm_weight(text: &str, param: usize, terms: Terms<'_>) -> Option<Fact> {
    let stated =
        phrase!(r"与(<P>)(?:norm(?:\([^()]*\))?维度值?一致|第-1维维度匹配)|为(<P>)\.shape\[n:\]");
    let input = params_in(stated.find(text)?.as_str()).pop()?;
    let are_tensors = [param, input].iter().all(|&one| terms.ctype(one) == CType::Tensor);
    let [own, input] = [param, input].map(|one| terms.of(Measure::Axis(-1), one));
    are_tensors.then(|| Fact::Test(format!("{own} == {input}")))
}

/// All axes but the last count the rows: a limit on them, or one element for each in any shape.
fn row_count(text: &str, param: usize, terms: Terms<'_>) -> Option<Fact> {
    (terms.ctype(param) == CType::Tensor).then_some(())?;
    let rows = |tensor| format!("product(slice({}, 0, -1))", terms.of(Measure::Shape, tensor));
    if let Some(found) = pattern!("第-1维[^。]*。其[余他]维度乘积≤([0-9]+)。").captures(text)
    {
        return Some(Fact::Test(format!("{} <= {}", rows(param), &found[1])));
    }
    let found =
        phrase!("shape与(<P>)除第-1维后shape一致,或与<P>除第-1维乘积一致").captures(text)?;
    let unused = if text.contains("shape为[1]") { "1, " } else { "" };
    let own = terms.of(Measure::Numel, param);
    Some(Fact::Test(format!("{own} in [{unused}{}]", rows(params_in(&found[1]).pop()?))))
}

/// A flag chooses between the two dtypes of an index.
fn index_width(_: &str, param: usize, terms: Terms<'_>) -> Option<Fact> {
    (terms.find(pattern!("^outInt32$"), &[CType::Bool])? == param).then_some(())?;
    let [result] = terms.tensors(true).collect::<Vec<_>>()[..] else { return None };
    Some(Fact::Is(Measure::Dtype, result, format!("{} ? 'int32' : 'int64'", terms.name(param))))
}

/// The lists of a recurrent network have members for each layer and direction. Those of its gates
/// are used in training only.
fn layer_count(text: &str, param: usize, terms: Terms<'_>) -> Option<Fact> {
    let stated = phrase!(r"长度(?:为|计算公式:)(2\*D\*B|2\*bScale\*dScale|D|dScale)\*(<P>)");
    let found = stated.captures(text).filter(|_| terms.ctype(param) == CType::TensorList)?;
    let flag = |name| terms.find(name, &[CType::Bool]).map(|flag| terms.name(flag));
    let (layers, directions) = (terms.number(&found[2])?, terms.directions()?);
    let test = format!("size({}) == {layers} * {directions}", terms.name(param));
    Some(Fact::Test(match flag(pattern!("^train$")) {
        _ if found[1].starts_with('2') => {
            format!("{test} * ({} ? 4 : 2)", flag(pattern!("(?i)^has_?bias"))?)
        }
        Some(train) => format!("(!{train} || {test})"),
        None => test,
    }))
}

/// An index is no longer than another tensor on any axis, or on any but the one that it indexes.
fn within_each_axis(text: &str, terms: Terms<'_>) -> Vec<Fact> {
    let stated = phrase!(r"(?:d不为(<P>)时,|维度d,有)(<P>)\.长度\(d\)≤(<P>)\.长度\(d\)");
    let test = |found: regex::Captures<'_>| {
        let name = |group| Some(terms.name(params_in(found.get(group)?.as_str()).pop()?));
        let (own, other) = (name(2)?, name(3)?);
        let skipped = name(1).map(|axis| format!("at == wrap({axis}, {own}.rank) || "));
        Some(Fact::Test(format!(
            "({own}.numel == 0 || range({own}.rank).all(at, {}{own}.shape[at] <= {other}.shape[at]))",
            skipped.unwrap_or_default()
        )))
    };
    stated.captures_iter(text).filter_map(test).collect()
}

/// Tensors that are joined along an axis agree on the others. Frameworks pass a placeholder of
/// shape [0] beside any of them.
fn joined_members(text: &str, terms: Terms<'_>) -> Option<Fact> {
    (pattern!("非(级联|拼接)[维轴].*不一致").is_match(text) && terms.ctype(0) == CType::TensorList)
        .then_some(())?;
    let axis = terms.name(terms.find(pattern!("^(dim|axis)$"), &[CType::Int64])?);
    let list = terms.name(0);
    Some(Fact::Test(format!(
        "({list}.exists(t, t.shape == [0]) \
         || {list}.all(t, without(t.shape, {axis}) == without({list}[0].shape, {axis})))"
    )))
}

/// A 32-bit index must reach every pixel of an image.
fn countable_pixels(text: &str, terms: Terms<'_>) -> Option<Fact> {
    let found = phrase!(r"^(depth\*)?height\*width>max<D>").captures(text)?;
    let image = terms.find(pattern!("^self$"), &[CType::Tensor])?;
    let (shape, axes) =
        (terms.of(Measure::Shape, image), 2 + found.iter().skip(1).flatten().count());
    let is_last = terms.is_channels_last(image);
    Some(Fact::Test(format!("({is_last} || product(slice({shape}, -{axes})) <= {})", i32::MAX)))
}
