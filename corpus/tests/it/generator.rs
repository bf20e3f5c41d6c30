//! What holds for every generated case, over the whole catalogue.

use std::collections::HashSet;
use std::sync::Arc;

use npufuzz_contract::{Contract, Expr};
use npufuzz_corpus::{Generated, Generator, Settings};
use npufuzz_model::{Arg, Case, Direction, Soc, Strategy};

use crate::support::{SOC, case, cases, catalogue, holds, shapeless, shipped};

fn check(contract: &Contract, soc: Soc, settings: &Settings, generated: &Generated) {
    let case = &generated.case;
    let mut reread = Case::from_json(&case.to_string()).unwrap();
    contract.signature.conform(&mut reread).unwrap_or_else(|error| panic!("{error}: {case}"));
    assert_eq!(reread.to_string(), case.to_string());
    let judgement = contract.judge(case, soc);
    assert_eq!(judgement, generated.judgement, "{case}");
    assert!(!judgement.is_undefined(), "{case}");
    assert!(!generated.meant_valid || judgement.fits, "{case}");
    assert_eq!(case.bytes().unwrap() > settings.max_bytes, generated.descriptors_only, "{case}");
    for (slot, tensor) in case.tensors() {
        let is_written = contract.signature.params[slot.param].direction != Direction::In;
        assert!(!(is_written && tensor.overlaps_itself()), "{case}");
    }
}

#[test]
fn cases_conform_and_keep_their_promises_under_every_strategy() {
    let runs = [(Strategy::Search, 64), (Strategy::Uniform, 4), (Strategy::Slow, 1)];
    for (seed, (contract, soc)) in catalogue().enumerate() {
        for (strategy, count) in runs {
            let max_bytes = if strategy == Strategy::Slow { 20 << 30 } else { 4 << 20 };
            let mut settings = Settings { strategy, max_bytes, ..Settings::default() };
            let mut generator = Generator::new(contract.clone(), soc, settings.clone());
            for index in 0..count {
                let Some(generated) = generator.case(seed as u64, seed as u64 * 32 + index) else {
                    continue;
                };
                check(&contract, soc, &settings, &generated);
                generator.learn(&generated, index % 5 != 0);
                if index % 29 == 2 {
                    settings.parents.push(generated.case);
                    generator.configure(settings.clone());
                }
            }
        }
    }
}

#[test]
fn at_least_850_operators_yield_100_distinct_calls_meant_to_be_valid() {
    let is_rich = |(contract, soc): &(std::sync::Arc<Contract>, Soc)| {
        let generator = Generator::new(contract.clone(), *soc, Settings::default());
        let mut calls = HashSet::new();
        let valid =
            (0..600).filter_map(|index| generator.case(1, index)).filter(|new| new.meant_valid);
        contract.example().is_some()
            && valid
                .map(|new| without_contents(new.case))
                .any(|call| calls.insert(call) && calls.len() == 100)
    };
    assert_eq!(catalogue().filter(is_rich).take(850).count(), 850);
}

fn without_contents(mut case: Case) -> String {
    for tensor in case.args.values_mut().flat_map(Arg::members_mut).filter_map(Arg::as_tensor_mut) {
        (tensor.values, tensor.range, tensor.seed) = (Vec::new(), None, 0);
    }
    case.to_string()
}

#[test]
fn a_seed_and_an_index_determine_the_case() {
    for contract in [shipped("aclnnCat"), shapeless()] {
        let printed = |seed| -> Vec<_> {
            cases(&contract, Settings::default(), seed, 200)
                .map(|new| new.case.to_string())
                .collect()
        };
        assert_eq!(printed(7), printed(7));
        assert_ne!(printed(7), printed(8));
    }
}

#[test]
fn an_index_leaves_its_range_only_on_request() {
    let contract = shipped("aclnnGather");
    let outside = Expr::parse("index.max >= self.shape[dim] && self.shape[dim] > 0").unwrap();
    let count = |undefined| {
        let generated = cases(&contract, Settings { undefined, ..Settings::default() }, 1, 2000);
        generated.filter(|new| holds(&contract, &outside, &new.case)).count()
    };
    assert_eq!(count(false), 0);
    assert!(count(true) > 0);
}

#[test]
fn contents_of_unknown_meaning_stay_within_the_example_and_the_axis() {
    let contract = shapeless();
    let wild = "x.dtype == 'float32' && (x.min < 2 || x.max > 3 || x.has_nan) \
        || index.dtype == 'int64' && x.rank == 2 && x.numel > 0 && (index.min < 0 || index.max >= x.shape[0])";
    let wild = Expr::parse(wild).unwrap();
    for generated in cases(&contract, Settings::default(), 1, 3000) {
        assert!(!holds(&contract, &wild, &generated.case), "{}", generated.case);
    }
}

#[test]
fn floats_that_are_all_equal_in_the_example_vary_below_that_value() {
    let text = r#"
        operator = "aclnnOnes"
        origin = "imported"
        signature = ["aclTensor* x", "aclTensor* out"]
        outputs = ["out"]
        example = '{"x":{"dtype":"float32","shape":[9],"values":[4.0]},"out":{"dtype":"float32","shape":[9]}}'
    "#;
    let contract = Arc::new(Contract::parse("ones.toml", text).unwrap());
    let count = |test: &str| {
        let test =
            Expr::parse(&format!("x.dtype == 'float32' && x.numel > 0 && ({test})")).unwrap();
        let generated = cases(&contract, Settings::default(), 1, 200);
        generated.filter(|new| holds(&contract, &test, &new.case)).count()
    };
    assert!(count("x.min < x.max") > 100);
    assert_eq!(count("x.min < 2 || x.max > 4"), 0);
}

#[test]
fn refusals_teach_which_calls_an_incomplete_contract_allows() {
    let contract = shapeless();
    let accepts = "out.shape == x.shape && gamma.shape == [x.shape[-1]] && index.rank == 1 \
        && sums.shape == without(x.shape, dim) && gamma.dtype == x.dtype && x.shape[-1] % 2 == 0";
    let accepts = Expr::parse(accepts).unwrap();
    let mut generator = Generator::new(contract.clone(), SOC, Settings::default());
    let mut late = Vec::new();
    for index in 0..4000 {
        let Some(generated) = generator.case(1, index) else { continue };
        let accepted = holds(&contract, &accepts, &generated.case);
        generator.learn(&generated, accepted);
        if index >= 2000 && generated.meant_valid {
            late.push((accepted, generated.case));
        }
    }
    let accepted: Vec<_> = late.iter().filter(|answer| answer.0).map(|answer| &answer.1).collect();
    assert!(accepted.len() * 10 >= late.len() * 9, "{} of {}", accepted.len(), late.len());
    for reached in [
        "x.rank == 3",
        "x.shape[-1] > 4096",
        "x.dtype == 'float16'",
        "dim == 0 && x.shape[0] > 4096 && x.rank > 1",
    ] {
        let expr = Expr::parse(reached).unwrap();
        assert!(accepted.iter().any(|case| holds(&contract, &expr, case)), "never {reached}");
    }
}

#[test]
fn a_length_at_the_limit_of_its_type_can_be_exceeded() {
    let (contract, settings) =
        (shipped("aclnnUpsampleBicubic2d"), Settings { host_only: true, ..Settings::default() });
    for generated in cases(&contract, settings.clone(), 1, 2000) {
        check(&contract, SOC, &settings, &generated);
    }
}

#[test]
fn a_vector_as_long_as_the_named_axis_is_guessed_to_follow_it() {
    let text = r#"
        operator = "aclnnPerChannel"
        origin = "imported"
        signature = ["aclTensor* x", "aclTensor* scale", "int64_t axis", "aclTensor* out"]
        outputs = ["out"]
        example = '''{"x":{"dtype":"float32","shape":[1]},"scale":{"dtype":"float32","shape":[1]},
            "axis":0,"out":{"dtype":"float32","shape":[1]}}'''
        args.x = { ranks = "1-8" }
        args.scale = { ranks = "1" }
        args.axis = { axis_of = "x.rank" }
        args.out = { shape = "x.shape" }
    "#;
    let contract = Arc::new(Contract::parse("per-channel.toml", text).unwrap());
    let long_rows = "x.rank > 1 && x.shape[axis] > 1 && scale.shape == [x.shape[axis]] \
        && x.numel / x.shape[axis] > 1000";
    let long_rows = Expr::parse(long_rows).unwrap();
    let generated = cases(&contract, Settings::default(), 1, 1000);
    assert!(generated.filter(|new| holds(&contract, &long_rows, &new.case)).count() > 30);
}

#[test]
fn a_tensor_that_is_tied_to_one_of_a_wrong_rank_leaves_its_own_ranks_too() {
    let text = r#"
        operator = "aclnnUntied"
        origin = "imported"
        signature = ["aclTensor* x", "aclTensor* other", "aclTensor* out"]
        outputs = ["out"]
        example = '''{"x":{"dtype":"float32","shape":[4,2]},"other":{"dtype":"float32","shape":[4,2]},
            "out":{"dtype":"float32","shape":[4,2]}}'''
        args.x = { ranks = "1-8" }
        args.other = { ranks = "1-8" }
        args.out = { ranks = "1-8" }
    "#;
    let contract = Arc::new(Contract::parse("untied.toml", text).unwrap());
    let all_scalars = Expr::parse("x.rank == 0 && other.rank == 0 && out.rank == 0").unwrap();
    let mut generated = cases(&contract, Settings::default(), 1, 300);
    assert!(generated.any(|new| holds(&contract, &all_scalars, &new.case)));
}

#[test]
fn a_case_near_a_recorded_call_keeps_the_limit_whatever_was_generated_before() {
    let contract = shipped("aclnnAbs");
    let tensor = r#"{"dtype":"float32","shape":[512,1024]}"#;
    let recorded = [case(&contract, &format!(r#"{{"self":{tensor},"out":{tensor}}}"#))];
    let settings = Settings { max_bytes: 5 << 20, ..Settings::default() };
    let (fresh, used) =
        [(); 2].map(|()| Generator::new(contract.clone(), SOC, settings.clone())).into();
    let mut large = 0;
    for index in 0..100 {
        used.case(1, 5000 + index);
        let near = |generator: &Generator| generator.near(&recorded, 1, index).map(|new| new.case);
        assert_eq!(near(&used), near(&fresh));
        let bytes = near(&fresh).and_then(|case| case.bytes()).unwrap_or(0);
        assert!(bytes <= settings.max_bytes, "{bytes}");
        large += u32::from(bytes > 1 << 20);
    }
    assert!(large > 50, "{large}");
}
