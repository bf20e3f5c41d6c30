//! The condition that a part fills its room, as a sequence does that uses its whole cache.
//!
//! Varied one at a time, each size that makes up the room looks like a bound of its own.

use npufuzz_contract::{Contract, Expr, Scope, StructureKind};
use npufuzz_corpus::{Editor, FactorKind};
use npufuzz_model::{Arg, Case, Condition, Pattern, Soc};

use super::prober::Prober;
use super::shrink::whole_number;

/// For each argument whose greatest part is at its limit, the wording that the trials like best.
pub(super) fn conditions(prober: &mut Prober<'_, '_>, editor: &Editor<'_>) -> Vec<Condition> {
    let contract = prober.lab().contract().clone();
    let best = |wordings: Vec<Condition>| {
        let scored =
            wordings.into_iter().filter_map(|it| Some((unexplained(prober, &it.text)?, it)));
        let best = scored.min_by_key(|(count, it)| (*count, it.text.len(), it.text.clone()));
        best.map(|(_, condition)| condition)
    };
    let wordings = wordings(&contract, editor, prober.case(), prober.soc());
    wordings.into_iter().filter_map(best).collect()
}

/// For each argument that has parts, the ways to say that its greatest one is at its limit.
pub(super) fn wordings(
    contract: &Contract,
    editor: &Editor<'_>,
    case: &Case,
    soc: Soc,
) -> Vec<Vec<Condition>> {
    let (scope, mut sizes) = (contract.scope(case, soc), editor.factors(case));
    sizes.retain(|it| matches!(it.kind, FactorKind::Length { .. } | FactorKind::Value));
    let of_argument = |(param, (name, arg)): (usize, (&String, &Arg))| {
        let structure = contract.structure(param, &scope)?.ok()?;
        let room = structure.max_part.iter().copied().max();
        let room = room.filter(|_| structure.kind == StructureKind::Counts)?;
        let greatest = match arg {
            Arg::Tensor(_) => format!("{name}.max"),
            _ => format!("max({name})"),
        };
        let others = sizes.iter().filter(|size| size.param != param);
        let others = Vec::from_iter(others.filter_map(|it| Some((&it.term, whole_number(it)?))));
        let mut rooms = Vec::new();
        for (position, &(term, size)) in others.iter().enumerate() {
            rooms.extend((size == room).then(|| term.clone()));
            let partners = others[position + 1..].iter();
            let partners = partners.filter(|other| size.checked_mul(other.1) == Some(room));
            rooms.extend(partners.map(|(other, _)| format!("{term} * {other}")));
        }
        let condition = |room| Condition {
            text: format!("{greatest} == {room}"),
            term: name.clone(),
            pattern: Pattern::LengthWithin,
        };
        Some(rooms.into_iter().map(condition).collect())
    };
    case.args.iter().enumerate().filter_map(of_argument).collect()
}

/// The trials that behave although `text` holds. `None` if one shows the hit where it does not.
fn unexplained(prober: &Prober<'_, '_>, text: &str) -> Option<usize> {
    let expr = Expr::parse(text).ok()?;
    prober.trials().iter().try_fold(0, |count, trial| {
        match (prober.meaning(trial.answer), expr.holds(&Scope::new(&trial.case, prober.soc()))) {
            (Some(true), false) => None,
            (Some(false), true) => Some(count + 1),
            _ => Some(count),
        }
    })
}
