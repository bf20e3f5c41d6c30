//! The search reaches the shapes on which tiling branches.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use npufuzz_contract::{Contract, Expr};
use npufuzz_corpus::{Generator, Settings};
use npufuzz_model::{Case, Soc};

use crate::support::{SOC, holds, shipped};

fn imported(operator: &str) -> Arc<Contract> {
    let path = format!("{}/contracts/imported/{operator}.toml", env!("CARGO_MANIFEST_DIR"));
    Arc::new(Contract::parse(&path, &std::fs::read_to_string(&path).unwrap()).unwrap())
}

/// The allocated cases in a region. With `learns`, each call is answered as accepted.
fn within(contract: &Arc<Contract>, region: &str, indices: Range<u64>, learns: bool) -> Vec<Case> {
    let mut generator = Generator::new(contract.clone(), SOC, Settings::default());
    let region = Expr::parse(region).unwrap();
    let case = |index| {
        let new = generator.case(1, index).filter(|new| !new.descriptors_only)?;
        if learns {
            generator.learn(&new, true);
        }
        holds(contract, &region, &new.case).then_some(new.case)
    };
    indices.filter_map(case).collect()
}

fn assert_reached(regions: &[(Arc<Contract>, &str)], cases: u64) {
    let missed = regions.iter().filter(|(contract, region)| {
        let count = within(contract, region, 0..cases, true).len();
        println!("{count} of {cases}: {} {region}", contract.operator());
        count == 0
    });
    assert_eq!(missed.map(|missed| missed.1).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn one_case_in_100_of_a_norm_or_a_softmax_has_over_40_rows_of_over_2000() {
    let rows = [
        ("aclnnAddRmsNorm", "x1", "gamma.numel"),
        ("aclnnRmsNorm", "x", "gamma.numel"),
        ("aclnnAddLayerNorm", "x1", "gamma.numel"),
        ("aclnnLayerNorm", "input", "input.shape[-1]"),
        ("aclnnGroupNormSilu", "self", "self.shape[-1]"),
        ("aclnnSoftmax", "self", "self.shape[dim]"),
        ("aclnnLogSoftmax", "self", "self.shape[-1]"),
    ];
    let mut scarce = Vec::new();
    for (operator, x, row) in rows {
        let region = format!("broken == [] && {row} > 2000 && {x}.numel / {row} > 40");
        for contract in [shipped(operator), imported(operator)] {
            for first in [0, 50_000] {
                let count = within(&contract, &region, first..first + 2000, false).len();
                println!("{count} of 2000 from {first}: {operator} {:?}", contract.spec.origin);
                scarce.extend((count < 20).then_some((operator, first, count)));
            }
        }
    }
    assert_eq!(scarce, []);
}

#[test]
fn rows_meet_the_core_count_and_the_width_of_counters() {
    let norm = |region| (shipped("aclnnRmsNorm"), region);
    let regions = [
        norm("broken == [] && gamma.numel > 8192 && x.numel / gamma.numel in [41, 49]"),
        norm("broken == [] && gamma.numel > 256 && x.numel / gamma.numel in [39, 47]"),
        norm("broken == [] && gamma.numel > 1 && x.numel / gamma.numel > 48 * 255"),
        norm("broken == [] && gamma.numel > 0 && x.numel / gamma.numel > 40 * 4095"),
        (shipped("aclnnSoftmax"), "broken == [] && self.numel / self.shape[dim] > 40 * 65535"),
        norm("broken == [] && x.rank == 3 && x.shape.all(length, length > 16)"),
    ];
    assert_reached(&regions, 12_000);
}

#[test]
fn images_are_deep_and_small_or_shallow_and_large() {
    let norm = |region| (shipped("aclnnGroupNormSilu"), region);
    let regions = [
        norm("broken == [] && self.shape[1] >= 512 && self.shape[2] > 1 && group > 8"),
        norm("broken == [] && self.shape[1] <= 4 && self.shape[2] > 64 && self.shape[3] > 64"),
        (
            shipped("aclnnUpsampleBilinear2d"),
            "broken == [] && self.numel > 4096 && outputSize.all(n, n > 32)",
        ),
    ];
    assert_reached(&regions, 9000);
}

#[test]
fn groups_and_list_members_come_in_crowds() {
    let parts = "broken == [] && size(out) > 32 && size(splitSize) == size(out) \
        && sum(splitSize) == self.shape[dim] && out.all(part, part.numel > 0)";
    let regions = [
        (shipped("aclnnClippedSwiglu"), "groupIndexOptional.numel >= 30000 && x.numel >= 60000"),
        (shipped("aclnnSplitWithSize"), parts),
        (imported("aclnnSplitWithSize"), parts),
        (shipped("aclnnSplitTensor"), "broken == [] && size(out) > 64"),
        (shipped("aclnnCat"), "broken == [] && size(tensors) > 256"),
    ];
    assert_reached(&regions, 2000);
}

#[test]
fn large_shapes_come_with_each_dtype_flag_and_optional_input() {
    for contract in [shipped("aclnnAddLayerNorm"), imported("aclnnAddLayerNorm")] {
        let region = "broken == [] && gamma.numel > 2000 && x1.numel / gamma.numel > 40";
        let facts = ["x1.dtype == 'float32'", "x1.dtype == 'float16'", "biasOptional == null"];
        let facts =
            facts.iter().chain(&["additionalOutput"]).map(|fact| Expr::parse(fact).unwrap());
        let facts: Vec<_> = facts.collect();
        let variant = |case: &Case| facts.iter().map(|fact| holds(&contract, fact, case)).collect();
        let variants: HashSet<Vec<_>> =
            within(&contract, region, 0..16_000, true).iter().map(variant).collect();
        assert_eq!(variants.len(), 3 * 2 * 2, "{:?}: {variants:?}", contract.spec.origin);
    }
}

#[test]
fn rows_are_aimed_at_the_core_count_of_a_small_950() {
    let beside = |chip, cores: i64| {
        let generator =
            Generator::new(shipped("aclnnSoftmax"), Soc::Ascend950, Settings::default());
        let generator = generator.for_chip(chip);
        let cases = (0..3000).filter_map(|index| generator.case(1, index));
        let rows = cases.filter_map(|new| new.case.tensors().next()?.1.shape.first().copied());
        rows.filter(|&rows| rows == cores + 1).count()
    };
    let (small, large) = ("Ascend950DT_950x", "Ascend950PR_9599");
    assert!(beside(small, 16) > beside(large, 16) && beside(large, 72) > beside(small, 72));
    assert_eq!(Soc::Ascend950.vector_cores_like("Ascend950PR_950z"), [8, 16]);
}
