//! How soon the search reaches triggers of which it knows nothing.

use npufuzz_contract::Expr;
use npufuzz_corpus::{Generator, Settings};
use npufuzz_model::Strategy;

use crate::support::{SOC, cases, holds, shipped};

const FAKE_QUANT: &str = "aclnnFakeQuantPerChannelAffineCachemask";
const TILE_TAIL: &str =
    "broken == [] && self.dtype == 'float32' && self.numel / channels % 2752 >= 2745";

/// The index of the first case in a region, for each of so many seeds.
fn first_hits(
    operator: &str,
    region: &str,
    settings: &Settings,
    seeds: u64,
    budget: u64,
) -> Vec<u64> {
    let (contract, region) = (shipped(operator), Expr::parse(region).unwrap());
    let generator = Generator::new(contract.clone(), SOC, settings.clone());
    let hits = |seed, index| {
        generator
            .case(seed, index)
            .is_some_and(|new| !new.descriptors_only && holds(&contract, &region, &new.case))
    };
    (0..seeds).map(|seed| (0..budget).find(|&index| hits(seed, index)).unwrap_or(budget)).collect()
}

#[test]
fn an_unknown_tile_is_met_within_3000_cases_for_every_seed() {
    let settings = Settings { use_hints: false, ..Settings::default() };
    let hits = first_hits(FAKE_QUANT, TILE_TAIL, &settings, 20, 3000);
    println!("{hits:?}");
    assert!(hits.iter().all(|&index| index < 3000), "{hits:?}");
}

#[test]
fn a_learnt_tile_is_tried_on_another_operator() {
    let region = "broken == [] && self.numel == 3331 + 1";
    let learnt = Settings { tile_lengths: vec![3331], ..Settings::default() };
    assert!(first_hits("aclnnAbs", region, &learnt, 1, 2000)[0] < 2000);
    assert_eq!(first_hits("aclnnAbs", region, &Settings::default(), 1, 2000), [2000]);
}

#[test]
fn each_kind_of_trigger_is_met_within_4000_cases() {
    let triggers = [
        (
            "aclnnTopKTopPSample",
            "broken == ['topK-contents'] && topK.min == 0 && logits.shape[1] > 8192",
        ),
        ("aclnnAscendQuant", "broken == ['x-rank', 'y-rank'] && x.rank == 0"),
        ("aclnnAscendQuant", "broken == ['x-rank', 'y-rank'] && x.rank == 9"),
        ("aclnnRepeat", "broken == ['out-shape'] && 0 in repeats"),
        ("aclnnRepeat", "broken == ['out-shape'] && self.numel == 0 && out.numel > 0"),
        ("aclnnRepeat", "broken == ['out-shape'] && self.numel > 0 && out.numel == 0"),
        ("aclnnRepeat", "broken == [] && self.rank == 8"),
        ("aclnnReduceSum", "size(dims) == 0 && 'out-dtype-match' in broken"),
        ("aclnnAbs", "self.numel > 1 && slice(out.shape, 0, -1) == self.shape"),
        ("aclnnCat", "size(tensors) == 0"),
        ("aclnnCat", "size(tensors) > 1 && tensors[-1] == null"),
        ("aclnnCat", "broken == [] && size(tensors) > 32 && tensors[0].dtype == 'float16'"),
        ("aclnnTopk", "k == 0 && valuesOut.numel > 0"),
        ("aclnnAdd", "broken == [] && other.expanded && self.numel > 4096"),
        ("aclnnAdd", "broken == [] && !out.contiguous && out.dtype == 'bfloat16'"),
        ("aclnnAdd", "broken == [] && self.dtype == 'int32' && self.max == 16777217"),
        ("aclnnAbs", "broken == [] && self.dtype == 'float16' && self.has_nan && self.offset > 0"),
        ("aclnnAbs", "broken == [] && self.dtype == 'float32' && self.numel == 65536"),
        ("aclnnSoftmax", "broken == [] && self.shape[dim] > 49152 && self.dtype == 'float32'"),
        (
            "aclnnSoftmax",
            "broken == [] && self.shape[dim] < 8 && self.numel / self.shape[dim] > 4095 && deterministic",
        ),
        (
            "aclnnGather",
            "broken == [] && index.max == self.shape[dim] - 1 && self.shape[dim] > 255",
        ),
        (
            "aclnnMm",
            "broken == [] && self.shape[0] % 16 == 1 && self.shape[0] > 16 && mat2.shape[1] % 16 == 0",
        ),
        (
            "aclnnBatchNorm",
            "broken == [] && weight == null && bias != null && input.format == 'NCDHW'",
        ),
    ];
    let missed = triggers.iter().filter(|(operator, region)| {
        let hits = first_hits(operator, region, &Settings::default(), 3, 4000);
        println!("{hits:?} {operator} {region}");
        hits.contains(&4000)
    });
    assert_eq!(missed.collect::<Vec<_>>(), [&("", ""); 0]);
}

#[test]
fn most_cases_are_small_and_some_descriptors_are_huge() {
    for operator in ["aclnnAdd", "aclnnMm", "aclnnRepeat", FAKE_QUANT] {
        let generated = cases(&shipped(operator), Settings::default(), 1, 6000);
        let (huge, run): (Vec<_>, Vec<_>) = generated.partition(|new| new.descriptors_only);
        let mut bytes: Vec<_> = run.iter().map(|new| new.case.bytes().unwrap()).collect();
        bytes.sort_unstable();
        let (median, mean) =
            (bytes[bytes.len() / 2], bytes.iter().sum::<u64>() / bytes.len() as u64);
        println!("{operator}: median {median}, mean {mean}, {} huge", huge.len());
        assert!(median < 16 << 10 && mean < 320 << 10 && huge.len() > 30, "{operator}");
    }
}

#[test]
fn the_slow_lane_passes_two_to_the_31_as_far_as_memory_allows() {
    let contract = shipped("aclnnAbs");
    let spans = |max_bytes| -> Vec<_> {
        let settings = Settings { strategy: Strategy::Slow, max_bytes, ..Settings::default() };
        let span = |case: &npufuzz_model::Case| {
            case.tensors().filter_map(|(_, tensor)| tensor.storage_elements()).max()
        };
        cases(&contract, settings, 1, 20).filter_map(|new| span(&new.case)).collect()
    };
    let (roomy, tight) = (spans(6 << 30), spans(1 << 30));
    assert!(
        roomy.len() == 20 && roomy.iter().filter(|&&span| span > 1 << 31).count() >= 15,
        "{roomy:?}"
    );
    assert!(!tight.is_empty() && tight.iter().all(|&span| span > 1 << 24), "{tight:?}");
}
