//! Conditions that relate two arguments, where a factor's bound is only another's value.

use npufuzz_corpus::{Editor, Factor, FactorKind};
use npufuzz_model::{Arg, Case, Condition, Pattern, Slot};

use super::Stop;
use super::prober::Prober;
use super::shrink::whole_number;
use super::terms::tensor_term;

/// Each that turns out unrelated may cost a restart.
const MAX_PARTNERS: usize = 12;
const DTYPES_TRIED: usize = 3;
const ORDERS: [&str; 6] = ["==", "<", ">", "<=", ">=", "!="];

/// The ways to relate a factor to the first other that it moves with. At its `absent` values the
/// hit did not show. The prober is left with the trials that tell these ways apart.
pub(super) fn find(
    prober: &mut Prober<'_, '_>,
    editor: &Editor<'_>,
    factor: &Factor,
    absent: &[Arg],
) -> Result<Vec<Condition>, Stop> {
    let case = prober.case().clone();
    let mut partners = editor.factors(&case);
    partners.retain(|partner| may_be_related(factor, partner, absent));
    // Arguments mostly line up from their last axes.
    partners.sort_by_key(|partner| from_the_end(&case, partner) != from_the_end(&case, factor));
    for partner in partners.iter().take(MAX_PARTNERS) {
        let mut pair = Pair { prober, editor, case: &case, factors: [factor, partner] };
        if factor.kind == FactorKind::Dtype && pair.dtypes_move_together(absent)? {
            return Ok(of_dtypes(factor, partner));
        }
        if pair.numbers_move_together()? {
            return Ok(of_numbers(&case, factor, partner));
        }
    }
    Ok(Vec::new())
}

/// The partner must stand at the factor's own value, or where the hit ends.
fn may_be_related(factor: &Factor, partner: &Factor, absent: &[Arg]) -> bool {
    use FactorKind::{Count, Dtype, Length, Rank, Value};
    let is_size = |factor: &Factor| {
        matches!(factor.kind, Length { .. } | Count | Value) && whole_number(factor).is_some()
    };
    let is_alike = match factor.kind {
        Dtype | Rank => partner.kind == factor.kind,
        _ => is_size(factor) && is_size(partner),
    };
    is_alike
        && (partner.param, partner.member) != (factor.param, factor.member)
        && absent.iter().chain([&factor.value]).any(|value| size(value) == size(&partner.value))
}

/// A negative number, such as a crop, is compared with lengths by its size.
fn size(value: &Arg) -> Arg {
    if let Arg::Int(number) = value { Arg::Int(number.abs()) } else { value.clone() }
}

fn sign(factor: &Factor) -> i64 {
    if whole_number(factor).is_some_and(i64::is_negative) { -1 } else { 1 }
}

struct Pair<'p, 'l, 'd> {
    prober: &'p mut Prober<'l, 'd>,
    editor: &'p Editor<'p>,
    case: &'p Case,
    factors: [&'p Factor; 2],
}

impl Pair<'_, '_, '_> {
    /// Whether the hit is back at an absent dtype once the partner changes as well.
    fn dtypes_move_together(&mut self, absent: &[Arg]) -> Result<bool, Stop> {
        let [own, other] = self.factors.map(|factor| factor.value.clone());
        if own != other {
            return Ok(self.ask([other, own])? == Some(true));
        }
        for dtype in absent.iter().take(DTYPES_TRIED) {
            if self.ask([dtype.clone(), dtype.clone()])? == Some(true) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether moving one of the two ends the hit, and raising both does not.
    fn numbers_move_together(&mut self) -> Result<bool, Stop> {
        let sizes = self.factors.map(|factor| whole_number(factor)?.checked_abs());
        let ([Some(own), Some(other)], signs) = (sizes, self.factors.map(sign)) else {
            return Ok(false);
        };
        let step = if self.factors[0].kind == FactorKind::Rank { 1 } else { 3 };
        let Some(level) = own.max(other).checked_add(step + 1) else { return Ok(false) };
        let mut ask =
            |own: i64, other: i64| self.ask([own * signs[0], other * signs[1]].map(Arg::from));
        let mut matters = false;
        for (own, other) in [(own + step, other), (own, other + step), (own, own)] {
            matters = matters || ask(own, other)? == Some(false);
        }
        if !matters || ask(own + step, other + step)? != Some(true) {
            return Ok(false);
        }
        for (own, other) in [(level, level), (level, level - 1), (level - 1, level), (1, level)] {
            ask(own, other)?;
        }
        Ok(true)
    }

    /// `None` also where the two are tied, and so cannot have these values.
    fn ask(&mut self, values: [Arg; 2]) -> Result<Option<bool>, Stop> {
        let changes = || self.factors.into_iter().zip(&values);
        let mut changed = changes().filter(|(factor, value)| factor.value != **value);
        let set = |case, (factor, value)| self.editor.set(&case, factor, value);
        let Some(case) = changed.try_fold(self.case.clone(), set) else { return Ok(None) };
        let now = self.editor.factors(&case);
        let has_it = |(factor, value): (&Factor, &Arg)| {
            now.iter().any(|now| now.term == factor.term && now.value == *value)
        };
        if changes().all(has_it) { self.prober.ask(&case) } else { Ok(None) }
    }
}

fn of_dtypes(factor: &Factor, partner: &Factor) -> Vec<Condition> {
    let (own, other) = (&factor.term, &partner.term);
    let widths = |order| format!("bits({own}) {order} bits({other})");
    let texts = [
        format!("{own} == {other}"),
        format!("{own} != {other}"),
        format!("{own} != {other} && {}", widths("==")),
        widths("<"),
        widths(">"),
    ];
    texts.map(|text| Condition { text, term: own.clone(), pattern: Pattern::Path }).into()
}

fn of_numbers(case: &Case, factor: &Factor, partner: &Factor) -> Vec<Condition> {
    let mut pairs = Vec::new();
    for own in spellings(case, factor) {
        pairs.extend(spellings(case, partner).into_iter().map(|other| [own.clone(), other]));
    }
    if [factor, partner].iter().all(|factor| matches!(factor.kind, FactorKind::Length { .. })) {
        let whole = |what| [factor, partner].map(|it| format!("{}.{what}", name(case, it)));
        pairs.extend([whole("numel"), whole("shape")]);
    }
    let pattern =
        if factor.kind == FactorKind::Rank { Pattern::Path } else { Pattern::LengthWithin };
    let texts =
        pairs.iter().flat_map(|[own, other]| ORDERS.map(|is| format!("{own} {is} {other}")));
    texts
        .map(|text| Condition { text, term: factor.term.clone(), pattern: pattern.clone() })
        .collect()
}

fn spellings(case: &Case, factor: &Factor) -> Vec<String> {
    let backwards = from_the_end(case, factor).filter(|_| factor.kind != FactorKind::Value);
    let backwards = backwards.map(|place| format!("{}.shape[-{place}]", name(case, factor)));
    let minus = if sign(factor) < 0 { "-" } else { "" };
    backwards.into_iter().chain([format!("{minus}{}", factor.term)]).collect()
}

/// The place of an axis or of an array's member, where the last is 1.
fn from_the_end(case: &Case, factor: &Factor) -> Option<usize> {
    match factor.kind {
        FactorKind::Length { axis } => case.tensor(slot(factor))?.rank().checked_sub(axis),
        FactorKind::Value => case.args[factor.param].members().len().checked_sub(factor.member?),
        _ => None,
    }
}

fn name(case: &Case, factor: &Factor) -> String {
    tensor_term(case, slot(factor))
}

fn slot(factor: &Factor) -> Slot {
    Slot { param: factor.param, member: factor.member }
}
