//! What the generator does with measured costs and reported paths. Both are made up here.

use std::collections::HashSet;
use std::time::Duration;

use npufuzz_contract::Expr;
use npufuzz_corpus::{Generated, Generator, Settings};
use npufuzz_model::Case;

use crate::support::{SOC, case, holds, shipped};

/// A generator on a device where a call takes a given time, and the oracles eight times that.
struct Clocked {
    generator: Generator,
    cost: fn(&Case) -> Duration,
    clock: Duration,
}

impl Clocked {
    fn new(operator: &str, cost: fn(&Case) -> Duration) -> Self {
        let settings = Settings { use_hints: false, ..Settings::default() };
        let generator = Generator::new(shipped(operator), SOC, settings);
        Self { generator, cost, clock: Duration::ZERO }
    }

    /// With whether the oracles saw it.
    fn run(&mut self, seed: u64, index: u64) -> Option<(Generated, bool)> {
        let new = self.generator.case(seed, index).filter(|new| !new.descriptors_only)?;
        let call = (self.cost)(&new.case);
        self.generator.charge_call(&new, call);
        let is_examined = new.at_boundary && self.generator.affords_oracles(&new, call);
        let oracles = call * 8 * u32::from(is_examined);
        self.generator.charge_oracles(&new, oracles);
        self.clock += call + oracles;
        Some((new, is_examined))
    }
}

fn rows_and_width(case: &Case) -> (u64, u64) {
    let Some((_, lead)) = case.tensors().next() else { return (0, 0) };
    let width = lead.shape.last().map_or(1, |&width| width.max(1) as u64);
    (lead.numel().unwrap_or(0) / width, width)
}

/// A kernel with a scalar loop over its rows: [1, 100000] takes 5 ms, and [100000, 1] takes 2 s.
fn by_rows(case: &Case) -> Duration {
    let (rows, width) = rows_and_width(case);
    Duration::from_nanos(300_000 + rows * (20_000 + 50 * width))
}

/// As most kernels are on the vector core model.
fn on_the_model(case: &Case) -> Duration {
    let (rows, width) = rows_and_width(case);
    Duration::from_nanos(300_000 + rows * (20_000 + 15 * width))
}

#[test]
fn the_first_four_seconds_hold_a_thousand_cases_and_dozens_of_grids() {
    let mut scarce = Vec::new();
    for operator in ["aclnnFakeQuantPerChannelAffineCachemask", "aclnnRmsNorm", "aclnnSoftmax"] {
        for seed in 0..2 {
            let (mut device, mut cases, mut grids) = (Clocked::new(operator, on_the_model), 0, 0);
            for index in 0.. {
                let Some((new, _)) = device.run(seed, index) else { continue };
                if device.clock > Duration::from_secs(4) {
                    break;
                }
                let (rows, width) = rows_and_width(&new.case);
                cases += 1;
                grids += u32::from(rows > 16 && rows * width > 4096);
            }
            println!("{operator}: {cases} cases, {grids} grids");
            scarce.extend((cases <= 1000 || grids < 24).then_some((operator, cases, grids)));
        }
    }
    assert_eq!(scarce, []);
}

#[test]
fn fast_calls_keep_one_model_like_shape_in_100() {
    let mut device = Clocked::new("aclnnRmsNorm", |case| on_the_model(case) / 10);
    let shapes = (0..3000).filter_map(|index| Some(rows_and_width(&device.run(1, index)?.0.case)));
    let count = shapes.filter(|&(rows, width)| rows > 40 && width > 2000).count();
    println!("{count} of 3000");
    assert!(count >= 30);
}

#[test]
fn a_stall_of_the_host_does_not_keep_a_cheap_case_from_the_oracles() {
    let mut device = Clocked::new("aclnnRmsNorm", |_| Duration::from_micros(100));
    let (new, _) = device.run(1, 0).unwrap();
    let (stall, generator) = (Duration::from_secs(1), &mut device.generator);
    generator.charge_call(&new, Duration::from_micros(100));
    generator.charge_call(&new, stall);
    assert!(generator.affords_oracles(&new, stall));
}

#[test]
fn slow_shapes_do_not_keep_the_search_from_a_tile_or_a_wrong_count() {
    let triggers = [
        (
            "aclnnFakeQuantPerChannelAffineCachemask",
            "broken == [] && self.dtype == 'float32' && wrap(axis, self.rank) == 0 \
                && self.numel / channels % 2752 >= 2745",
        ),
        (
            "aclnnTopKTopPSample",
            "broken == ['topK-contents'] && topK.min == 0 && logits.shape[1] > 8192",
        ),
    ];
    for (operator, region) in triggers {
        let (contract, region) = (shipped(operator), Expr::parse(region).unwrap());
        for seed in 0..5 {
            let mut device = Clocked::new(operator, by_rows);
            let hit = (0..20_000).find(|&index| {
                device.run(seed, index).is_some_and(|(new, _)| holds(&contract, &region, &new.case))
            });
            println!("{operator}: case {hit:?} after {:?}", device.clock);
            assert!(hit.is_some() && device.clock < Duration::from_secs(30), "{operator}");
        }
    }
}

#[test]
fn dear_cases_are_thinned_but_go_on_and_meet_the_oracles() {
    const CASES: u64 = 12_000;
    let mut device = Clocked::new("aclnnRmsNorm", by_rows);
    let late: Vec<_> =
        (0..CASES).filter_map(|index| Some((index, device.run(1, index)?))).collect();
    let late = late.iter().filter(|(index, _)| *index > CASES / 2).map(|(_, run)| run);
    let is_dear = |case: &Case| by_rows(case) > Duration::from_millis(10);
    let dear: Vec<_> = late.filter(|(new, _)| is_dear(&new.case)).collect();
    let examined = dear.iter().filter(|(_, is_examined)| *is_examined).count();
    let uncharged = Generator::new(shipped("aclnnRmsNorm"), SOC, Settings::default());
    let all = (0..CASES).filter_map(|index| uncharged.case(1, index));
    let calls_alone: Duration =
        all.filter(|new| !new.descriptors_only).map(|new| by_rows(&new.case)).sum();
    println!("{:?} for {calls_alone:?}; {} dear, {examined} examined", device.clock, dear.len());
    assert!(device.clock * 2 < calls_alone);
    assert!(dear.len() > 50 && examined > 0 && examined < dear.len());
}

#[test]
fn an_operator_that_is_slow_on_every_call_keeps_its_mix() {
    let mut device = Clocked::new("aclnnRmsNorm", |_| Duration::from_millis(50));
    let uncharged = Generator::new(shipped("aclnnRmsNorm"), SOC, Settings::default());
    let is_same = |&index: &u64| {
        let run = device.run(1, index).map(|(new, _)| new.case.to_string());
        let usual = uncharged.case(1, index).filter(|new| !new.descriptors_only);
        run == usual.map(|new| new.case.to_string())
    };
    assert!((0..1000).filter(is_same).count() > 950);
}

#[test]
fn a_case_on_a_rare_path_gets_most_of_the_neighbours() {
    let contract = shipped("aclnnSoftmax");
    let with_rows = |rows: u64| {
        let tensor = format!(r#"{{"dtype":"float32","shape":[{rows},777]}}"#);
        case(&contract, &format!(r#"{{"self":{tensor},"dim":1,"out":{tensor}}}"#))
    };
    let mut generator = Generator::new(contract.clone(), SOC, Settings::default());
    generator.explore_from(&with_rows(101), 1);
    generator.explore_from(&with_rows(103), 2);
    assert!(generator.count_path(2));
    assert_eq!((0..100).filter(|_| generator.count_path(1)).count(), 16);
    let cases: Vec<_> = (0..4000).filter_map(|index| generator.case(1, index)).collect();
    let widths = |rows| -> HashSet<_> {
        let shapes = cases.iter().map(|new| rows_and_width(&new.case));
        shapes.filter(|shape| shape.0 == rows).map(|shape| shape.1).collect()
    };
    let (common, rare) = (widths(101), widths(103));
    assert!(rare.len() > 30 && rare.len() > 2 * common.len(), "{rare:?} {common:?}");
    assert!(rare.iter().any(|&width| width < 200) && rare.iter().any(|&width| width > 3000));
}
