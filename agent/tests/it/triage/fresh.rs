//! Regions that one case does not show, and that fresh cases must correct.

use npufuzz_model::{RegionState, Soc};

use super::*;

fn rigged(operator: &str, faults: &str) -> Bench {
    let expr = Expr::parse(faults).unwrap();
    Bench::rigged(operator, move |calls| {
        expr.holds(&Scope::new(calls.last()?, Soc::Ascend910B)).then_some(FAULT)
    })
}

fn along(dtype: &str, shape: &[i64], dim: i64) -> Value {
    json!({"self": tensor(dtype, shape), "dim": dim, "out": tensor(dtype, shape)})
}

#[test]
fn a_tile_of_bytes_is_one_condition_for_all_dtypes() {
    for (dtype, length) in
        [("float32", 8083), ("float16", 32_329), ("int8", 32_350), ("int64", 4042)]
    {
        let mut bench = Bench::new("aclnnNeg", "neg-short-block");
        let case = json!({"self": tensor(dtype, &[length]), "out": tensor(dtype, &[length])});
        assert_eq!(
            bench.triage(&bench.case(case)).region,
            "out.bytes % 32320 >= 1 && out.bytes % 32320 <= 31 && out.bytes > 32320 && out.contiguous",
            "from {dtype}"
        );
    }
}

#[test]
fn so_are_a_length_along_an_axis_and_the_bytes_after_it() {
    for (dtype, shape, dim) in
        [("float32", &[41, 5][..], 0), ("float16", &[2, 77, 3, 3], 1), ("float64", &[3, 45], -1)]
    {
        let mut bench = Bench::new("aclnnLogSoftmax", "log-softmax-tail-mask");
        assert_eq!(
            // Only some draws have an empty tensor, which overruns nothing.
            bench
                .triage(&bench.case(along(dtype, shape, dim)))
                .region
                .replace(" && out.numel > 0", ""),
            "self.shape[dim] >= 40 && (after(out, dim) * out.itemsize) % 32 != 0 && out.contiguous",
            "from {dtype}"
        );
    }
}

#[test]
fn regions_are_in_the_quantities_that_kernels_use() {
    for (faults, start) in [
        ("self.bytes > 16384", along("float32", &[30, 200], 0)),
        ("before(self, dim) > 512", along("float16", &[40, 20, 3], 2)),
        ("ceil_div(self.rows, 40) >= 256", along("float32", &[11_000, 2], 1)),
    ] {
        let mut bench = rigged("aclnnSoftmax", faults);
        assert_eq!(bench.triage(&bench.case(start)).region, faults);
    }
}

#[test]
fn a_condition_that_the_shrunk_case_cannot_show_is_found() {
    // The case shrinks to one element, where no single change ends the fault.
    let mut bench = rigged("aclnnSoftmax", "self.rank <= 2 || self.numel <= 4");
    let found = bench.triage(&bench.case(along("float32", &[3], 0)));
    assert_eq!(found.region, "self.rank <= 2");
}

#[test]
fn the_score_counts_fresh_cases_and_tells_when_no_region_fits() {
    let mut bench = rigged("aclnnSoftmax", "self.numel > 64");
    let score = bench.triage(&bench.case(along("float32", &[100], 0))).score;
    assert_eq!(
        (score.state(), score.inside_shown, score.outside_shown),
        (RegionState::Tested, score.inside, 0)
    );
    assert!(score.outside >= 10, "{score:?}");

    let scattered = "(self.numel * 7919 + self.rank * 31) % 11 < 5";
    let mut bench = rigged("aclnnSoftmax", scattered);
    let mut cases = (1..).map(|length| bench.case(along("float32", &[length], 0)));
    let case = cases.find(|case| bench.holds(scattered, case)).unwrap();
    assert_ne!(bench.triage(&case).score.state(), RegionState::Tested);
}
