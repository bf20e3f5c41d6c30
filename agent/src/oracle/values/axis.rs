//! Axes that are counted from the end, against the same axes counted from the start.

use npufuzz_model::Kind;

use super::{Found, Results, results};
use crate::lab::Lab;
use crate::oracle::vary;

pub(in crate::oracle) fn check(lab: &mut Lab<'_>, Results { subject, .. }: &Results<'_>) -> Found {
    let Some((_, plain)) = vary::axes_from_the_start(lab.contract(), subject.case, lab.soc())
    else {
        return Ok(None);
    };
    let Some(expected) = results::run(lab, &plain)? else { return Ok(None) };
    let Some(mismatch) = subject.mismatch(subject.seen, &expected) else { return Ok(None) };
    if !results::is_steady(lab, &subject.standing_for(&plain, &expected))? {
        return Ok(None);
    }
    let like = "with the axes counted from the start";
    let hit = subject.hit(Kind::WrongValue, "negative axis", like, &mismatch);
    Ok(Some(results::against_call(hit, &plain, mismatch.difference.first)))
}
