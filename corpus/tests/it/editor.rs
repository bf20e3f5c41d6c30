use npufuzz_contract::{Contract, Expr};
use npufuzz_corpus::{Editor, FactorKind, Generator, Settings, complexity};
use npufuzz_model::{Arg, Case};

use crate::support::{SOC, case, catalogue, holds, shapeless, shipped};

fn set(contract: &Contract, case: &Case, term: &str, value: i64) -> Case {
    let editor = Editor::new(contract, SOC);
    let factor = editor.factors(case).into_iter().find(|factor| factor.term == term).unwrap();
    editor.set(case, &factor, &value.into()).unwrap()
}

fn shapes(case: &Case) -> Vec<&[i64]> {
    case.tensors().map(|(_, tensor)| tensor.shape.as_slice()).collect()
}

fn shrink(contract: &Contract, mut case: Case, region: &str) -> Case {
    let (editor, region) = (Editor::new(contract, SOC), Expr::parse(region).unwrap());
    assert!(holds(contract, &region, &case));
    while let Some(smaller) =
        editor.smaller(&case).find(|smaller| holds(contract, &region, smaller))
    {
        case = smaller;
    }
    case
}

#[test]
fn what_derives_from_a_factor_follows_it_and_what_is_wrong_stays_wrong() {
    let contract = shipped("aclnnRepeat");
    let good = contract.example().unwrap();
    assert_eq!(shapes(&set(&contract, good, "self.shape[1]", 5)), [[3, 5], [6, 20]]);
    assert_eq!(shapes(&set(&contract, good, "repeats[0]", 0)), [[3, 2], [0, 8]]);
    let wrong = r#"{"self":{"dtype":"float32","shape":[3,2]},"repeats":[0,4],"out":{"dtype":"float32","shape":[4,4]}}"#;
    let wrong = case(&contract, wrong);
    assert_eq!(shapes(&set(&contract, &wrong, "self.shape[1]", 5)), [[3, 5], [4, 4]]);
    assert_eq!(shapes(&Editor::new(&contract, SOC).repair(&wrong).unwrap()), [[3, 2], [0, 8]]);
}

#[test]
fn equal_sizes_move_together_under_an_incomplete_contract() {
    let contract = shapeless();
    let example = contract.example().unwrap();
    let factors = Editor::new(&contract, SOC).factors(example);
    let lengths = factors.iter().filter(|factor| matches!(factor.kind, FactorKind::Length { .. }));
    let terms: Vec<_> = lengths.map(|factor| factor.term.as_str()).collect();
    assert_eq!(terms, ["x.shape[0]", "x.shape[1]", "index.shape[0]"]);
    let longer = set(&contract, example, "x.shape[1]", 100);
    assert_eq!(shapes(&longer), [&[4, 100][..], &[100], &[3], &[4, 100], &[4]]);
    let fewer = set(&contract, &longer, "x.shape[0]", 2);
    assert_eq!(fewer.args["index"].as_tensor().unwrap().values, [0, 1, 1].map(Into::into));
}

#[test]
fn shrinking_steps_from_a_multiple_of_a_tile_to_the_tile() {
    let contract = shipped("aclnnFakeQuantPerChannelAffineCachemask");
    let mut large = set(&contract, contract.example().unwrap(), "self.shape[1]", 2752 * 45 - 1);
    large = set(&contract, &large, "self.rank", 4);
    let region = "broken == [] && self.numel / channels % 2752 >= 2745";
    assert_eq!(shapes(&shrink(&contract, large, region))[0], [1, 2745]);
}

#[test]
fn every_factor_of_every_operator_can_be_stated_set_and_shrunk() {
    for (seed, (contract, soc)) in catalogue().enumerate().step_by(7) {
        let (editor, generator) = (
            Editor::new(&contract, soc),
            Generator::new(contract.clone(), soc, Settings::default()),
        );
        let conforms = |mut case: Case| {
            contract.signature.conform(&mut case).unwrap_or_else(|error| panic!("{error}: {case}"))
        };
        let generated = (0..3).filter_map(|index| generator.case(1, seed as u64 + index));
        for case in generated.map(|new| new.case).filter(|case| case.tensors().count() < 12) {
            for factor in editor.factors(&case) {
                let condition = factor.condition(&factor.value);
                let is_stated = Expr::parse(&condition).unwrap().holds(&contract.scope(&case, soc));
                let is_rounded =
                    factor.kind == FactorKind::Contents || matches!(factor.value, Arg::Float(_));
                assert!(is_stated || is_rounded, "{condition}: {case}");
                for value in editor.alternatives(&case, &factor).iter().take(2) {
                    editor.set(&case, &factor, value).into_iter().for_each(conforms);
                }
            }
            for smaller in editor.smaller(&case).take(12) {
                assert!(complexity(&smaller) < complexity(&case));
                conforms(smaller);
            }
            if let Some(repaired) = editor.repair(&case) {
                assert_eq!(contract.judge(&repaired, soc).broken, [], "{repaired}");
            }
        }
    }
}
