//! Whether two untriaged findings are one hit that was entered twice.

use npufuzz_model::Hit;
use npufuzz_policy::may_stand_for;
use serde_json::{Value, json};

use crate::support::list;

/// One signature does not make them so. A lax check's hit is listed beside an earlier one that may
/// be a mere habit or does less harm, with or without a kill, and triage then joins the two.
pub fn are_doubles(one: &Value, other: &Value) -> bool {
    if ["operator", "kind", "cause"].iter().any(|field| one[field] != other[field]) {
        return false;
    }
    if one["kind"] != "invalid-accepted"
        || one["first_case"] == other["first_case"] && one["case"] == other["case"]
    {
        return true;
    }
    // Shrinking may take away what told them apart.
    let is_as_found = |finding: &Value| {
        list(&finding["evidence"]).iter().all(|evidence| evidence["reliability"]["runs"] == 0)
    };
    let [own, theirs] =
        [one, other].map(|finding| serde_json::from_value::<Hit>(finding["hit"].clone()).unwrap());
    let are_alike = may_stand_for(&own, &theirs) && may_stand_for(&theirs, &own);
    are_alike && is_as_found(one) && is_as_found(other)
}

#[test]
fn two_hits_of_a_lax_check_are_doubles_unless_one_may_be_a_habit() {
    let finding = |length: u64| {
        let (operator, kind, cause) = ("aclnnRepeat", "invalid-accepted", "out-shape");
        let args = json!({"self": {"dtype": "float32", "shape": [length]}});
        let case = json!({"operator": operator, "args": args});
        let hit = json!({
            "signature": {"operator": operator, "kind": kind, "cause": cause}, "case": case,
            "severity": "medium", "broken": [cause], "expected": "", "actual": "",
        });
        let evidence = json!([{"reliability": npufuzz_model::Reliability::default()}]);
        json!({
            "operator": operator, "kind": kind, "cause": cause, "first_case": length,
            "case": case, "hit": hit, "evidence": evidence,
        })
    };
    assert!(!are_doubles(&finding(0), &finding(3)));
    assert!(are_doubles(&finding(2), &finding(3)));
    assert!(are_doubles(&finding(0), &finding(0)));
}
