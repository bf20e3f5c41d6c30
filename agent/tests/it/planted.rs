//! Every planted bug, switched on and off.

use npufuzz_model::Kind;
use npufuzz_sim::{BUGS, PlantedBug};

use crate::rig::{Rig, call, parsed, shipped};

/// The kinds of the hits without doubt, after the calls that lead up to the last.
fn kinds(rig: &mut Rig, bug: &PlantedBug, lines: &str) -> Vec<&'static str> {
    let contract = shipped(bug.operator);
    let mut cases: Vec<_> = lines.lines().map(|line| parsed(&contract, line)).collect();
    let last = cases.pop().unwrap();
    rig.lab(&contract).play(&cases).unwrap();
    let hits = rig.hits(&contract, &last).into_iter().filter(|hit| hit.doubt.is_none());
    hits.map(|hit| hit.signature.kind.name()).collect()
}

#[test]
fn a_trigger_shows_its_one_kind_and_its_control_nothing() {
    let mut wrong = Vec::new();
    for bug in BUGS {
        let mut rig = Rig::on(bug.name, bug.soc);
        // All runs of a race may come out alike.
        let mut tries = (0..3).map(|_| kinds(&mut rig, bug, bug.trigger()));
        let shown = tries.find(|kinds| !kinds.is_empty()).unwrap_or_default();
        let control = kinds(&mut rig, bug, bug.control());
        // A cache key that lacks an argument lacks it for every call.
        let control_behaves = control.is_empty() || bug.kind == Kind::StaleCache.name();
        // PyTorch may or may not be installed.
        let is_shown = shown == [bug.kind] || shown.is_empty() && bug.needs_reference();
        if !is_shown || !control_behaves {
            wrong.push(format!("{}: {shown:?}, and {control:?} for the control", bug.name));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn with_bugs_off_no_trigger_shows_anything() {
    for soc in ["910b", "950"] {
        let mut rig = Rig::on("none", soc);
        for bug in BUGS {
            assert_eq!(kinds(&mut rig, bug, bug.trigger()), [""; 0], "{} on {soc}", bug.name);
        }
    }
}

#[test]
fn a_crash_has_one_signature_whatever_the_shapes() {
    let bug = BUGS.iter().find(|bug| bug.name == "batch-norm-null-variance").unwrap();
    let (mut rig, contract) = (Rig::new(bug.name), shipped(bug.operator));
    let mut case = parsed(&contract, bug.trigger());
    let first = rig.hits(&contract, &case).remove(0);
    for name in ["input", "output"] {
        case.args[name].as_tensor_mut().unwrap().shape[0] += 5;
    }
    rig.lab(&contract).play(&[parsed(&contract, bug.control())]).unwrap();
    let second = rig.hits(&contract, &case).remove(0);
    assert_eq!(first.signature, second.signature);
    assert!(!first.signature.cause.starts_with("SIG"), "{}", first.signature.cause);
    assert_eq!(second.history, [parsed(&contract, bug.control())]);
}

#[test]
fn a_free_rule_is_not_blamed_while_a_derived_shape_overflows() {
    let (mut rig, contract) = (Rig::new("repeat-early-return"), shipped("aclnnRepeat"));
    let mut causes = |last: i64| {
        let args = format!(
            r#""self":{{"dtype":"float32","shape":[2]}},"repeats":[1,0,0,0,{last}],
               "out":{{"dtype":"float32","shape":[]}}"#
        );
        let hits = rig.hits(&contract, &call(&contract, &args));
        hits.into_iter().map(|hit| hit.signature.cause).collect::<Vec<_>>()
    };
    assert_eq!(causes(2), ["out-shape"]);
    assert_eq!(causes(i64::MAX), [""; 0]);
}

#[test]
fn a_lost_offset_is_not_taken_for_a_race_when_the_view_holds_nans() {
    let contract = shipped("aclnnAbs");
    let args = r#""self":{"dtype":"float32","shape":[8],"offset":8,"values":["nan"]},
        "out":{"dtype":"float32","shape":[8]}"#;
    assert_eq!(Rig::new("abs-offset").hits(&contract, &call(&contract, args)), []);
}
