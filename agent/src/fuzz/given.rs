//! A job that runs a user's calls under every oracle, and no other case.

use std::time::Instant;

use npufuzz_model::{Case, JobResult};
use npufuzz_policy::{BrokenRule, Examined, Excuse, Reported};
use npufuzz_report::page_link;

use crate::lab::{DeviceError, Lab, Thoroughness, describe_ending};
use crate::oracle::Outcome;

/// Examines the first cases, and at least one.
pub(crate) fn examine(
    lab: &mut Lab<'_>,
    cases: &mut [Case],
    deadline: Instant,
) -> Result<Reported, DeviceError> {
    let mut reported = Reported::from(JobResult::default());
    for case in cases {
        let examined = match lab.contract().signature.conform(case) {
            Ok(()) => examine_one(lab, case)?,
            Err(error) => Examined::not_run(error),
        };
        let counts = &mut reported.result.counts;
        counts.cases += u64::from(examined.obstacle.is_none());
        counts.accepted += u64::from(examined.was_accepted);
        reported.examined.push(examined);
        if lab.now() >= deadline {
            break;
        }
    }
    Ok(reported)
}

fn examine_one(lab: &mut Lab<'_>, case: &Case) -> Result<Examined, DeviceError> {
    let seen = lab.examine(case, Thoroughness::Everything)?;
    let (outcome, kinds) = (Outcome::of(&seen.observation), seen.kinds());
    let mut examined = Examined::default();
    examined.ending = describe_ending(&seen.observation.ending);
    examined.was_accepted = outcome == Outcome::Accepted;
    examined.message = seen.observation.message.lines().next().unwrap_or_default().to_owned();
    examined.hits =
        seen.hits.into_iter().filter(|hit| kinds.contains(&hit.signature.kind)).collect();
    if outcome == Outcome::Void && examined.hits.is_empty() {
        examined.obstacle = Some(examined.ending.trim_start_matches("not run: ").to_owned());
    }

    let (contract, page) = (lab.contract(), page_link(lab.contract()));
    let in_words = |rule| BrokenRule::new(contract, rule, case, lab.soc(), page.as_deref());
    examined.broken = seen.judgement.broken.iter().map(in_words).collect();
    if contract.supports(lab.soc()) == Some(false) {
        examined.remarks.push(format!("its page says that the {} does not support it", lab.soc()));
    }
    if !lab.fits_in_memory(case) {
        examined.remarks.push("it is past --memory-limit, so only its first phase ran".to_owned());
    }
    // A refusal of a call that is not known to be valid needs no excuse.
    let drops = Some(lab.take_drops()).filter(|_| !matches!(outcome, Outcome::Refused(_)));
    for (id, dropped) in drops.iter().flat_map(|drops| drops.iter()) {
        let why = Excuse::with_id(id).map_or(id, |excuse| excuse.summary);
        examined.remarks.push(format!("its {} is no finding: {why}", dropped.kind));
    }
    Ok(examined)
}
