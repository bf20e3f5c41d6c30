//! Host crashes and device faults.

use npufuzz_contract::Verdict;
use npufuzz_model::{Doubt, Ending, Fault, Hit, Kind, Phase};

use super::outcome::AI_CPU_FAULT;
use super::{Trial, cause};

pub(super) fn crash(trial: &Trial<'_>) -> Option<Hit> {
    let Ending::Crashed { phase, cause, frames } = &trial.observation.ending else { return None };
    if trial.judgement.is_undefined() || *phase != Phase::First && trial.excuses_kernel() {
        return None;
    }
    let site = cause::crash_site(frames).unwrap_or_else(|| cause.clone());
    let doubt = (*phase == Phase::Prepare)
        .then(|| Doubt::Other("the process died before the operator was called".to_owned()));
    Some(Hit { doubt, ..trial.hit(Kind::HostCrash, site, "a return code") })
}

pub(super) fn fault(trial: &Trial<'_>) -> Option<Hit> {
    if trial.excuses_kernel() {
        return None;
    }
    let fault = Fault::parse(&trial.observation.message);
    // Error bits and tiling keys vary with shape and dtype for one bug; regions tell bugs apart.
    let class = fault.core.or_else(|| trial.code().map(|code| code.to_string()));
    let cause = [class, fault.kernel].into_iter().flatten().collect::<Vec<_>>().join(" ");
    let may_refuse =
        trial.code() == Some(AI_CPU_FAULT) && trial.judgement.verdict != Verdict::Valid;
    let doubt = may_refuse
        .then(|| Doubt::Other("an AI CPU kernel may refuse its input with this code".to_owned()));
    Some(Hit { doubt, ..trial.hit(Kind::DeviceFault, cause, "a result or a refusal") })
}
