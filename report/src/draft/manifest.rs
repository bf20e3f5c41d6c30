//! What a script needs to know of a draft.

use npufuzz_model::{Assessed, ReproducerState};
use serde_json::{Value, json};

use super::source::without_paths;
use crate::repro::{Reproducer, SCRIPT, SOURCE};
use crate::{Language, description, is_confirmed, region_note};

pub(super) fn manifest(finding: &Assessed, reproducer: &Reproducer) -> Value {
    let served = finding.evidence.iter().filter(|evidence| evidence.shown());
    let served = served.map(|evidence| {
        json!({ "build": evidence.build, "served_by": evidence.served_by, "reliability": evidence.reliability })
    });
    let (assessment, state) =
        (&finding.assessment, finding.assessment.reproducer.unwrap_or_default());
    let is_held = matches!(state, ReproducerState::Fails | ReproducerState::Pending);
    json!({
        "format": 1,
        "finding": finding.id,
        "operator": finding.operator,
        "kind": finding.kind,
        "description": description(finding, Language::En),
        "simulated": finding.simulated,
        "model": finding.is_from_model(),
        "region": finding.region,
        "region_state": assessment.region_state,
        "region_score": assessment.region_score,
        "region_note": region_note(finding, Language::En),
        "known_issue": finding.known_issue,
        "case": finding.case,
        "control": finding.control,
        "seen_on": served.collect::<Vec<_>>(),
        "source": SOURCE,
        "script": SCRIPT,
        "files": Vec::from_iter(reproducer.files.keys()),
        "exit_codes": { "reproduced": Reproducer::REPRODUCED, "not_reproduced": 0, "harness_error": 1 },
        "reproducer": state,
        "output": assessment.reproducer_run.as_ref().map(|run| without_paths(&run.output)),
        "ready": is_confirmed(finding) && !is_held,
    })
}
