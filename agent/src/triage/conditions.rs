//! The ways to state what was seen of one factor, the plainest first.

use npufuzz_corpus::{Factor, FactorKind};
use npufuzz_model::{Arg, Case, Condition, Number, Pattern, Slot};

use super::law::Law;
use super::terms::{length_pattern, tensor_term};

/// A whole number up to this is likelier a mode than a size.
const GREATEST_MODE: i64 = 8;

/// For a factor that was tried at some values: `showing` has its own first.
pub(super) fn of_choice(
    case: &Case,
    factor: &Factor,
    showing: &[Arg],
    absent: &[Arg],
) -> Vec<Condition> {
    let (term, own) = (&factor.term, factor.condition(&factor.value));
    let (name, whole) = (name(case, factor, factor.member), name(case, factor, None));
    let (pattern, texts) = match (&factor.kind, &factor.value) {
        (FactorKind::Presence, Arg::Bool(false)) if factor.member.is_some() => {
            (Pattern::Null, vec![format!("null in {whole}"), own])
        }
        (FactorKind::Presence, Arg::Bool(false)) => (Pattern::Null, vec![own]),
        (FactorKind::Presence | FactorKind::Deterministic, _) => (Pattern::Path, vec![own]),
        (FactorKind::Layout, Arg::Text(layout)) if layout == "contiguous" => {
            (Pattern::Path, vec![format!("{name}.contiguous"), own])
        }
        (FactorKind::Layout, _) => {
            let views = [
                format!("(!{name}.contiguous || {name}.offset != 0)"),
                format!("!{name}.contiguous"),
                format!("{name}.offset != 0"),
                format!("{name}.expanded"),
                format!("{name}.transposed"),
                format!("{name}.strides[-1] != 1"),
            ];
            (Pattern::View, views.into_iter().chain([own]).collect())
        }
        (FactorKind::Rank, Arg::Int(0)) if showing.len() == 1 => (Pattern::RankZero, vec![own]),
        (_, value) if matches!(value.as_number(), Some(Number::Float(_))) => {
            (Pattern::Value, value.as_number().map(|n| of_float(term, n)).unwrap_or_default())
        }
        (FactorKind::Rank, _) => {
            let ranks = || showing.iter().filter_map(Arg::as_number).map(Number::as_i128);
            let bounds = [(">=", ranks().min()), ("<=", ranks().max())];
            let bounds = bounds.map(|(side, rank)| format!("{term} {side} {}", rank.unwrap_or(0)));
            (Pattern::Path, bounds.into_iter().chain([of_set(term, showing, absent)]).collect())
        }
        (FactorKind::Value, _) if factor.member.is_some() => {
            let set = of_set(term, showing, absent);
            let is_several = case.args[factor.param].members().len() > 1;
            let distinct = is_several.then(|| format!("distinct({whole})"));
            (Pattern::Path, distinct.into_iter().chain([set]).collect())
        }
        _ => (Pattern::Path, vec![of_set(term, showing, absent)]),
    };
    conditions(term, &pattern, texts)
}

/// For a whole number, an array's element, or the length of a list.
pub(super) fn of_number(case: &Case, factor: &Factor, law: &Law) -> Vec<Condition> {
    let is_a_count = factor.kind == FactorKind::Count;
    let pattern = if is_a_count { length_pattern(law) } else { number_pattern(law) };
    let mut texts = vec![law.describe(&factor.term)];
    if factor.kind == FactorKind::Value && factor.member.is_some() {
        let array = name(case, factor, None);
        texts.insert(0, any_member(&array, law));
        texts.push(law.describe(&format!("{array}[-1]")));
    }
    conditions(&factor.term, &pattern, texts)
}

pub(super) fn number_pattern(law: &Law) -> Pattern {
    match (law.from, law.to, &law.cycle) {
        (_, _, Some(_)) | (Some(GREATEST_MODE..), None, _) => length_pattern(law),
        (_, None | Some(1..GREATEST_MODE), _) => Pattern::Path,
        _ => Pattern::Value,
    }
}

/// For integer contents, which were varied as one repeated number.
pub(super) fn of_integers(case: &Case, factor: &Factor, law: &Law) -> Vec<Condition> {
    let name = name(case, factor, factor.member);
    let extremes = match (law.from, law.to, &law.cycle) {
        (None, Some(_), None) => Some(law.describe(&format!("{name}.min"))),
        (Some(_), None, None) => Some(law.describe(&format!("{name}.max"))),
        _ => None,
    };
    let texts = extremes.into_iter().chain([any_member(&format!("{name}.values"), law)]);
    conditions(&name, &Pattern::Contents, texts)
}

/// For other contents; `culprit` is a number that shows the hit when it fills the tensor.
pub(super) fn of_contents(case: &Case, factor: &Factor, culprit: Option<Number>) -> Vec<Condition> {
    let name = name(case, factor, factor.member);
    let slot = Slot { param: factor.param, member: factor.member };
    let mut texts = vec![format!("{name}.has_nan"), format!("{name}.has_inf")];
    if case.tensor(slot).is_some_and(|tensor| tensor.dtype.is_integer()) {
        // An empty group among counts.
        texts.push(format!("0 in {name}.values"));
    }
    let members = culprit.into_iter().flat_map(|culprit| of_float("x", culprit));
    texts.extend(members.map(|member| format!("{name}.values.exists(x, {member})")));
    texts.extend([format!("{name}.min < 0"), format!("!distinct({name}.values)")]);
    if let Some(tensor) = case.tensor(slot) {
        let numbers = tensor.outline().into_iter().map(Number::as_f64);
        let greatest = numbers.fold(f64::MIN, f64::max);
        texts.extend(greatest.is_finite().then(|| format!("{name}.max >= {greatest:?}")));
    }
    conditions(&name, &Pattern::Contents, texts)
}

/// Those that do not hold for the value itself are dropped later.
fn of_float(term: &str, value: Number) -> Vec<String> {
    let mut texts = vec![format!("!is_finite({term})"), format!("is_nan({term})")];
    texts.push(format!("!is_finite({term}) && !is_nan({term})"));
    texts.extend(["<= 0.0", "< 0.0", "== 0.0"].map(|test| format!("{term} {test}")));
    let size = value.as_f64().abs();
    if size.is_finite() && size > 0.0 {
        // A power of two survives the rounding to any dtype.
        let (below, above) = (size.log2().floor().exp2(), size.log2().ceil().exp2());
        texts.push(format!("abs({term}) >= {below:?}"));
        texts.extend(
            above.is_finite().then(|| format!("{term} != 0.0 && abs({term}) <= {above:?}")),
        );
        texts.push(format!("{term} == {:?}", value.as_f64()));
    }
    texts.extend(["!= 1.0", "!= 0.0"].map(|test| format!("{term} {test}")));
    texts
}

fn of_set(term: &str, showing: &[Arg], absent: &[Arg]) -> String {
    let list = |values: &[Arg]| {
        let mut literals: Vec<_> = values.iter().map(literal).collect();
        literals.sort();
        literals.join(", ")
    };
    match (showing, absent) {
        ([Arg::Bool(flag)], _) => format!("{}{term}", if *flag { "" } else { "!" }),
        ([only], _) => format!("{term} == {}", literal(only)),
        (_, [only]) => format!("{term} != {}", literal(only)),
        _ if absent.len() < showing.len() => format!("!({term} in [{}])", list(absent)),
        _ => format!("{term} in [{}]", list(showing)),
    }
}

fn any_member(list: &str, law: &Law) -> String {
    match (law.from, law.to) {
        (Some(from), Some(to)) if from == to => format!("{from} in {list}"),
        _ => format!("{list}.exists(x, {})", law.describe("x")),
    }
}

pub(super) fn literal(value: &Arg) -> String {
    match value {
        Arg::Bool(value) => value.to_string(),
        Arg::Text(text) if text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') => {
            format!("'{text}'")
        }
        Arg::Text(text) => serde_json::Value::from(text.as_str()).to_string(),
        other => other.as_number().map_or_else(|| "null".to_owned(), |number| number.to_string()),
    }
}

pub(super) fn breaks(rule: &str) -> Condition {
    let quoted =
        if rule.contains(['\'', '\\']) { format!("{rule:?}") } else { format!("'{rule}'") };
    let (text, term) = (format!("{quoted} in broken"), rule.to_owned());
    Condition { text, term, pattern: Pattern::Breaks(rule.to_owned()) }
}

fn name(case: &Case, factor: &Factor, member: Option<usize>) -> String {
    tensor_term(case, Slot { param: factor.param, member })
}

fn conditions(
    term: &str,
    pattern: &Pattern,
    texts: impl IntoIterator<Item = String>,
) -> Vec<Condition> {
    let condition = |text| Condition { text, term: term.to_owned(), pattern: pattern.clone() };
    texts.into_iter().map(condition).collect()
}
