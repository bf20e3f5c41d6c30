//! The curated and corrected contracts that the binary carries.

use npufuzz_contract::{Contract, Expr, Origin, Verdict};
use npufuzz_corpus::Corpus;

use crate::support::{SOC, case, cases, holds, shipped};

#[test]
fn every_curated_contract_is_complete_and_judges_its_known_good_call_valid() {
    let corpus = Corpus::load(&[]).unwrap();
    let (mut curated, mut problems) = (0, Vec::new());
    for name in corpus.names() {
        match corpus.contract(name) {
            Ok(contract) if contract.spec.origin == Origin::Curated => {
                curated += 1;
                problems.extend(shortfall(&contract).map(|problem| format!("{name}: {problem}")));
            }
            Ok(_) => {}
            Err(error) => problems.push(error.to_string()),
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
    assert!(curated >= 150, "only {curated} contracts are curated");
}

fn shortfall(contract: &Contract) -> Option<String> {
    let Some(example) = contract.example() else { return Some("no known-good call".to_owned()) };
    let supported: Vec<_> = contract.spec.socs.iter().filter(|entry| *entry.1).collect();
    if !contract.spec.complete || supported.is_empty() {
        return Some("incomplete, or for no SoC".to_owned());
    }
    // SoCs may have no mode in common, and one call can be in the modes of only some of them.
    let modes_on = |soc| contract.modes_of(example, soc).len();
    let most_modes = supported.iter().map(|entry| modes_on(*entry.0)).max();
    supported.into_iter().find_map(|(&soc, _)| {
        let judgement = contract.judge(example, soc);
        (judgement.verdict != Verdict::Valid && Some(modes_on(soc)) == most_modes).then(|| {
            format!("{} on {soc}, breaking {:?}", judgement.verdict, judgement.broken_ids())
        })
    })
}

#[test]
fn a_mask_selects_as_many_rows_as_it_has_true_members() {
    let contract = shipped("aclnnIndexPutImpl");
    let verdict = |mask: &str, values: &str| {
        let args = format!(
            r#"{{"selfRef":{{"dtype":"float16","shape":[2,2,8]}},"accumulate":false,"unsafe":false,
            "indices":[{{"dtype":"bool","shape":{mask},"values":[1,0,1,1]}}],
            "values":{{"dtype":"float16","shape":{values}}}}}"#
        );
        contract.judge(&case(&contract, &args), SOC).verdict
    };
    assert_eq!(verdict("[2,2]", "[3,8]"), Verdict::Valid);
    assert_eq!(verdict("[2,2]", "[8]"), Verdict::Valid);
    assert_ne!(verdict("[2,2]", "[4,8]"), Verdict::Valid);
    assert_ne!(verdict("[4]", "[3,8]"), Verdict::Valid);
}

#[test]
fn special_values_are_tried_unless_the_page_excludes_them() {
    let has_infinity = |operator| {
        let contract = shipped(operator);
        let wanted = Expr::parse("self.has_inf").unwrap();
        cases(&contract, Default::default(), 0, 1000)
            .any(|made| holds(&contract, &wanted, &made.case))
    };
    assert!(has_infinity("aclnnTopk") && has_infinity("aclnnSoftmax"));
    assert!(!has_infinity("aclnnMaxPool2dWithIndices"));
}

#[test]
fn a_tolerance_that_no_iteration_can_meet_is_undefined() {
    let contract = shipped("aclnnSinkhorn");
    for (tol, is_undefined) in [("\"-inf\"", true), ("\"nan\"", true), ("-1", true), ("0", false)] {
        let args = format!(
            r#"{{"cost":{{"dtype":"float32","shape":[3,2],"range":[0.0,1.0]}},
            "tol":{{"dtype":"float32","value":{tol}}},"p":{{"dtype":"float32","shape":[3,2]}}}}"#
        );
        assert_eq!(
            contract.judge(&case(&contract, &args), SOC).is_undefined(),
            is_undefined,
            "{tol}"
        );
    }
}

#[test]
fn scales_follow_a_transposed_weight_of_one_column_too() {
    let contract = shipped("aclnnWeightQuantBatchMatmulV2");
    let verdict = |strides: &str| {
        let args = format!(
            r#"{{"x":{{"dtype":"bfloat16","shape":[1,257]}},"antiquantGroupSize":32,
            "weight":{{"dtype":"int8","shape":[257,1],"range":[-8,7]{strides}}},
            "antiquantScale":{{"dtype":"bfloat16","shape":[9,1],"range":[0.5,1.0]}},
            "antiquantOffsetOptional":null,"quantScaleOptional":null,"quantOffsetOptional":null,
            "biasOptional":null,"y":{{"dtype":"bfloat16","shape":[1,1]}}}}"#
        );
        contract.judge(&case(&contract, &args), npufuzz_model::Soc::Ascend950).verdict
    };
    assert_eq!(
        [verdict(""), verdict(r#","strides":[1,257]"#)],
        [Verdict::Valid, Verdict::Unspecified]
    );
}

#[test]
fn a_batch_that_folds_into_rows_must_fit_32_bits_with_them() {
    let contract = shipped("aclnnMatmul");
    let verdict = |batch: u32| {
        let args = format!(
            r#"{{"self":{{"dtype":"float32","shape":[{batch},4194304,2]}},"cubeMathType":0,
            "mat2":{{"dtype":"float32","shape":[2]}},
            "out":{{"dtype":"float32","shape":[{batch},4194304]}}}}"#
        );
        contract.judge(&case(&contract, &args), SOC).verdict
    };
    assert_eq!([verdict(511), verdict(512)], [Verdict::Valid, Verdict::Unspecified]);
}
