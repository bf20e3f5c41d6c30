//! Host crashes and device faults.

use npufuzz_model::{Ending, FaultText, Kind};
use npufuzz_policy::Fact;

use super::{Inquiry, Objection, Objections, Outcome, cause};
use crate::lab::Lab;

pub(super) fn crash(_: &mut Lab<'_>, inquiry: &Inquiry<'_>) -> Objections {
    let Ending::Crashed { phase, cause, frames } = &inquiry.trial.observation.ending else {
        return Ok(Vec::new());
    };
    let site = cause::crash_site(frames).unwrap_or_else(|| cause.clone());
    let hit = inquiry.trial.hit(Kind::HostCrash, site, "a return code");
    Ok(vec![Objection { fact: Fact::Crash { phase: *phase }, hit }])
}

pub(super) fn fault(_: &mut Lab<'_>, inquiry: &Inquiry<'_>) -> Objections {
    let (trial, outcome) = (inquiry.trial, inquiry.trial.outcome());
    if !matches!(outcome, Outcome::Fault | Outcome::Assertion) {
        return Ok(Vec::new());
    }
    let cause = FaultText::parse(&trial.observation.message).cause(trial.code());
    let hit = trial.hit(Kind::DeviceFault, cause, "a result or a refusal");
    Ok(vec![Objection { fact: Fact::Fault { is_assertion: outcome == Outcome::Assertion }, hit }])
}
