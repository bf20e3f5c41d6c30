use super::*;

/// A line is an operator and the ids of its free rules in release d46c111.
const RELEASED_IDS: &str = include_str!("released-ids.txt");

#[test]
fn every_released_id_is_still_a_rule_or_is_retired() {
    let mut lost = Vec::new();
    for (operator, ids) in RELEASED_IDS.lines().map(|line| line.split_once(' ').unwrap()) {
        let contract = SHIPPED.contract(operator).unwrap();
        let is_kept = |id: &str| {
            contract.free_rule_ids().iter().any(|own| own == id)
                || rules_of(operator).iter().any(|rule| rule.id == id)
        };
        lost.extend(ids.split(' ').filter(|id| !is_kept(id)).map(|id| format!("{operator} {id}")));
    }
    assert!(lost.is_empty(), "add these to contracts/retired.tsv: {lost:#?}");
}

#[test]
fn retired_rules_read_only_what_the_shipped_signature_has() {
    let mut problems = Vec::new();
    for operator in OPERATORS.keys() {
        let contract = SHIPPED.contract(operator).unwrap();
        let params: Vec<_> = contract.signature.params.iter().map(|param| &*param.name).collect();
        for rule in rules_of(operator) {
            let errors = [&rule.when, &rule.fails].map(|expr| expr.check_names(&params).err());
            problems.extend(
                errors.iter().flatten().map(|error| format!("{operator} {}: {error}", rule.id)),
            );
        }
    }
    assert!(problems.is_empty(), "{problems:#?}");
}

fn broken(operator: &str, args: &str) -> Vec<String> {
    let mut case =
        Case::from_json(&format!(r#"{{"operator":"{operator}","args":{args}}}"#)).unwrap();
    SHIPPED.conform(&mut case).unwrap();
    retired_rules_broken(&case, Soc::Ascend910B)
}

#[test]
fn a_retired_rule_is_broken_by_the_calls_that_broke_it() {
    let padded = |padding: &str| {
        let x = r#"{"dtype":"float32","shape":[1,3,4]}"#;
        let args =
            format!(r#"{{"gradOutput":{x},"self":{x},"padding":{padding},"gradInput":{x}}}"#);
        broken("aclnnCircularPad2dBackward", &args)
    };
    assert_eq!(padded("[3,0,2,0]"), [""; 0]);
    assert_eq!(padded("[4,0,2,0]"), ["padding-rule-1"]);
    assert_eq!(padded("[4,0,0,3]"), ["padding-rule-1", "padding-rule-2"]);
    assert_eq!(padded("null"), [""; 0]);
}

#[test]
fn an_id_that_is_still_shipped_is_left_to_the_judge() {
    let mut left_out = 0;
    for (name, operator) in OPERATORS.iter() {
        let contract = SHIPPED.contract(name).unwrap();
        assert!(
            rules_of(name).iter().all(|rule| !contract.free_rule_ids().contains(&rule.id.into()))
        );
        left_out += operator.lines.len() - rules_of(name).len();
    }
    assert!(left_out > 0);
}
