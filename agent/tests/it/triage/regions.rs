use super::*;

fn fake_quant(dtype: &str, shape: &[i64], axis: usize) -> Value {
    json!({
        "self": tensor(dtype, shape), "scale": tensor("float32", &[shape[axis]]),
        "zeroPoint": tensor("int32", &[shape[axis]]), "axis": axis, "quantMin": 0, "quantMax": 255,
        "out": tensor(dtype, shape), "mask": tensor("bool", shape),
    })
}

fn top_k(batch: i64, vocabulary: i64, k: &[i64]) -> Value {
    json!({
        "logits": tensor("bfloat16", &[batch, vocabulary]),
        "topK": {"dtype": "int32", "shape": [batch], "values": k},
        "topP": {"dtype": "bfloat16", "shape": [batch], "values": [1.0]},
        "q": null, "eps": 1e-8, "isNeedLogits": false, "topKGuess": 32,
        "logitsSelectIdx": tensor("int64", &[batch]),
        "logitsTopKPSelect": tensor("float32", &[batch, vocabulary]),
    })
}

/// The region of a fault that `aclnnRepeat` has wherever `faults` holds, found from `start`.
fn region_of(faults: &'static str, start: Value) -> (String, usize) {
    let expr = Expr::parse(faults).unwrap();
    let mut bench = Bench::rigged("aclnnRepeat", move |calls| {
        expr.holds(&Scope::new(calls.last()?, npufuzz_model::Soc::Ascend910B)).then_some(FAULT)
    });
    let region = bench.triage(&bench.case(start)).region;
    (region, bench.device.rigged_calls)
}

#[test]
fn a_tile_overrun_gives_its_period_and_residues_from_any_shape() {
    for (shape, axis) in [(&[1, 5503][..], 0), (&[3, 8251], 0), (&[2, 3, 917], 0)] {
        let mut bench = Bench::new("aclnnFakeQuantPerChannelAffineCachemask", "all");
        let found = bench.triage(&bench.case(fake_quant("float32", shape, axis)));
        assert!(found.region.contains("% 2752 >= 2745"), "{}", found.region);
        assert_eq!(found.hit.case.args[0].as_tensor().unwrap().numel(), Some(2745));
        for (dtype, shape, axis, inside) in [
            ("float32", &[1, 2747][..], 0, true),
            ("float32", &[2, 5503], 0, true),
            ("float32", &[2, 3, 917], 0, true),
            ("float32", &[1, 3, 2747], 0, false),
            ("float32", &[1, 2752], 0, false),
            ("float32", &[2747, 1], 0, false),
            ("float16", &[1, 2747], 0, false),
        ] {
            let case = bench.case(fake_quant(dtype, shape, axis));
            assert_eq!(bench.holds(&found.region, &case), inside, "{} on {case}", found.region);
        }
    }
}

#[test]
fn a_fault_of_two_factors_gives_both() {
    let mut bench = Bench::new("aclnnTopKTopPSample", "all");
    let found = bench.triage(&bench.case(top_k(3, 20_011, &[5, 0, 9])));
    assert!(found.region.contains("logits.shape[-1] > 8192"), "{}", found.region);
    assert_eq!((shape(&found.hit.case), shape(&found.control)), (&[1, 8193][..], &[1, 8192][..]));
    assert!(bench.holds(&found.region, &bench.case(top_k(2, 16_384, &[3, 0]))), "{}", found.region);
    assert!(!bench.holds(&found.region, &bench.case(top_k(1, 16_384, &[128]))), "{}", found.region);
}

#[test]
fn each_way_past_a_check_is_stated_with_the_broken_rule() {
    let mut bench = Bench::new("aclnnRepeat", "all");
    for (args, oddity) in [
        (repeat(&[3, 2], &[0, 4], &[4, 4]), "0 in repeats"),
        (repeat(&[0, 2], &[2, 4], &[9, 9]), "self.numel == 0"),
        (repeat(&[3, 2], &[2, 4], &[0, 8]), "out.numel == 0"),
    ] {
        let found = bench.triage(&bench.case(args));
        assert_eq!(found.region, format!("'out-shape' in broken && {oddity}"));
        assert!(bench.holds("'out-shape' in broken", &found.control));
    }
}

#[test]
fn regions_are_the_conditions_that_were_rigged() {
    let strided = json!({"dtype": "float32", "shape": [5, 7], "strides": [20, 2]});
    let with_nan = json!({"dtype": "float32", "shape": [9], "values": [1.0, "nan", 2.0]});
    let halves = |shape| tensor("float16", shape);
    for (faults, start) in [
        ("self.numel > 4096", repeat(&[30, 200], &[1, 1], &[30, 200])),
        ("self.shape[-1] % 8 != 0 && self.shape[-1] > 64", repeat(&[3, 203], &[1, 2], &[3, 406])),
        ("repeats.exists(x, x >= 256)", repeat(&[2, 2], &[1, 300], &[2, 600])),
        ("self.rank >= 5", repeat(&[2; 6], &[1; 6], &[2; 6])),
        (
            "!self.contiguous",
            json!({"self": strided, "repeats": [1, 1], "out": tensor("float32", &[5, 7])}),
        ),
        ("self.has_nan", json!({"self": with_nan, "repeats": [1], "out": tensor("float32", &[9])})),
        (
            "self.dtype in ['bfloat16', 'float16']",
            json!({"self": halves(&[4, 6]), "repeats": [1, 1], "out": halves(&[4, 6])}),
        ),
    ] {
        let (region, faults_spent) = region_of(faults, start);
        assert_eq!(region, faults);
        assert!(faults_spent < 150, "{faults_spent} faults for {faults}");
    }
}

#[test]
fn shrinking_does_not_slip_into_a_known_bug() {
    let mut bench = Bench::rigged("aclnnRepeat", |calls| {
        let length = *shape(calls.last()?).last()?;
        (!(8..=5000).contains(&length)).then_some(FAULT)
    });
    let case = bench.case(repeat(&[7000], &[1], &[7000]));
    let signature = bench.hit(&case).unwrap().signature;
    let region = "self.shape[-1] < 8".to_owned();
    bench.known_regions.push(KnownRegion { finding: "older".to_owned(), signature, region });
    assert_eq!(shape(&bench.triage(&case).hit.case), [5001]);
}

#[test]
fn a_stage_without_time_gives_no_region_that_claims_every_call() {
    let mut bench = Bench::new("aclnnTopKTopPSample", "all");
    let hit = bench.hit(&bench.case(top_k(1, 9000, &[0]))).unwrap();
    let work = TriageWork {
        finding: String::new(),
        stage: Stage::Map,
        hit,
        reliability: Reliability::default(),
        related: Vec::new(),
        known_regions: Vec::new(),
        runs: 0,
    };
    assert_eq!(triage::run(&mut bench.lab(), &work, Instant::now()).unwrap().trigger, None);
}

#[test]
fn regions_relate_two_arguments() {
    let mul = |dtypes: [&str; 3], shapes: [&[i64]; 3]| {
        let [left, right, out] = [0, 1, 2].map(|at| tensor(dtypes[at], shapes[at]));
        json!({"self": left, "other": right, "out": out})
    };
    let floats = ["float32"; 3];
    for (faults, start) in [
        ("self.dtype != out.dtype", mul(["float16", "float16", "float32"], [&[4]; 3])),
        ("self.numel < other.numel", mul(floats, [&[3, 1], &[3, 7], &[3, 7]])),
        ("self.shape[-1] != other.shape[-1]", mul(floats, [&[3, 1], &[3, 7], &[3, 7]])),
        ("self.rank < other.rank", mul(floats, [&[7], &[3, 7], &[3, 7]])),
    ] {
        let expr = Expr::parse(faults).unwrap();
        let mut bench = Bench::rigged("aclnnMul", move |calls| {
            expr.holds(&Scope::new(calls.last()?, npufuzz_model::Soc::Ascend910B)).then_some(FAULT)
        });
        assert_eq!(bench.triage(&bench.case(start)).region, faults);
    }
}

#[test]
fn a_write_into_the_padding_that_no_rounding_explains_is_a_bug_at_any_size() {
    let mut bench = Bench::new("aclnnConstantPadNd", "pad-cropped-row");
    let pad = |bench: &Bench, length: i64, pad: [i64; 2]| {
        bench.case(json!({
            "self": tensor("float32", &[length]), "pad": pad, "value": {"dtype": "float32", "value": 0},
            "out": tensor("float32", &[length + pad[0] + pad[1]]),
        }))
    };
    let found = bench.triage(&pad(&bench, 5, [1, -1]));
    assert_eq!(found.hit.doubt, None);
    assert!(bench.holds(&found.region, &pad(&bench, 90, [3, -70])), "{}", found.region);
    assert!(!bench.holds(&found.region, &pad(&bench, 90, [0, -70])), "{}", found.region);
}

#[test]
fn an_axis_that_is_named_twice_is_stated_for_any_rank() {
    let mut bench = Bench::new("aclnnReduceSum", "reduce-sum-twin-axes");
    let found = bench.triage(&bench.case(json!({
        "self": tensor("float32", &[3, 4]), "dims": [1, -1], "keepDims": false, "dtype": "float32",
        "out": tensor("float32", &[3]),
    })));
    assert_eq!(found.region, "'dims-order' in broken && distinct(dims)");
}

#[test]
fn an_early_return_is_stated_without_the_sizes_that_other_checks_demand() {
    let mut bench = Bench::new("aclnnCat", "cat-empty-member");
    let found = bench.triage(&bench.case(json!({
        "tensors": [tensor("float32", &[2, 3]), tensor("float32", &[0, 5])], "dim": 0,
        "out": tensor("float32", &[2, 3]),
    })));
    assert_eq!(found.region, "'tensors-shape' in broken && tensors.exists(t, t.numel == 0)");
}

#[test]
fn a_view_far_down_a_list_is_part_of_the_region() {
    let mut bench = Bench::rigged("aclnnForeachNeg", |calls| {
        let fifth = calls.last()?.args["x"].members().get(4)?.as_tensor()?;
        (!fifth.is_contiguous()).then_some(FAULT)
    });
    let plain = vec![tensor("float32", &[2]); 5];
    let mut viewed = plain.clone();
    viewed[4]["strides"] = json!([2]);
    let found = bench.triage(&bench.case(json!({"x": viewed, "out": plain})));
    let contiguous = bench.case(json!({"x": plain, "out": plain}));
    assert!(!bench.holds(&found.region, &contiguous), "{}", found.region);
}
