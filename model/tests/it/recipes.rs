use std::collections::BTreeSet;

use npufuzz_model::{
    Arg, Case, Direction, Dtype, MaskStyle, Number, PartitionForm, Recipe, Signature, Slot, Tensor,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn made(dtype: Dtype, shape: &[i64], recipe: Recipe, seed: u64) -> Tensor {
    let mut tensor = Tensor { seed, ..Tensor::new(dtype, shape.to_vec()) };
    tensor.set_recipe(recipe);
    tensor
}

fn parsed(json: &str) -> Tensor {
    serde_json::from_str::<Arg>(json).unwrap().as_tensor().unwrap().clone()
}

fn integers(tensor: &Tensor) -> Vec<i128> {
    tensor.dtype.decode_all(&tensor.contents()).map(Number::as_i128).collect()
}

#[test]
fn masks_keep_what_their_kind_says() {
    let mask = |recipe| parsed(&format!(r#"{{"dtype":"int8","shape":[3,4],"recipe":{recipe}}}"#));
    assert_eq!(integers(&mask(r#"{"kind":"causal"}"#)), [0, 1, 1, 1, 0, 0, 1, 1, 0, 0, 0, 1]);
    assert_eq!(
        integers(&mask(r#"{"kind":"causal","shift":-1,"as":"keeps"}"#)),
        [0, 0, 0, 0, 1, 0, 0, 0, 1, 1, 0, 0]
    );
    assert_eq!(
        integers(&mask(r#"{"kind":"band","before":0,"after":1}"#)),
        [0, 0, 1, 1, 1, 0, 0, 1, 1, 1, 0, 0]
    );
    assert_eq!(integers(&mask(r#"{"kind":"ragged","empty":100}"#)), [1; 12]);
}

#[test]
fn a_tensor_too_large_to_fill_tells_its_elements() {
    let shape = [1 << 10, 1 << 25, 1 << 25];
    let scores = made(
        Dtype::Float32,
        &shape,
        Recipe::Causal { shift: 0, style: MaskStyle::Data([1.0, 2.0]) },
        0,
    );
    assert!(scores.has_inf() && !scores.has_nan());
    assert_eq!(scores.element(1), Some(Number::Float(f64::NEG_INFINITY)));
    assert!((1.9..=2.0).contains(&scores.extremes().unwrap()[1].as_f64()));
    let ids = made(Dtype::Int64, &shape, Recipe::Permutation { whole: true }, 0);
    assert_eq!(ids.extremes(), Some([Number::Int(0), Number::Int((1 << 60) - 1)]));
    assert_eq!(ids.element(1 << 60), None);
}

#[test]
fn assigning_contents_replaces_a_recipe() {
    let recipe = made(Dtype::Int8, &[3], Recipe::Permutation { whole: false }, 0);
    let spelt = Tensor { values: vec![5.into()], ..recipe.clone() };
    assert_eq!(
        serde_json::to_string(&spelt).unwrap(),
        r#"{"dtype":"int8","shape":[3],"values":[5]}"#
    );
    assert_eq!(integers(&spelt), [5; 3]);
    assert_eq!(integers(&Tensor { range: Some([6.into(); 2]), ..recipe }), [6; 3]);
}

#[test]
fn an_output_shares_only_an_input_that_the_case_has() {
    let mut signature =
        Signature::new("aclnnCopy", ["aclTensorList *all", "aclTensor *out"]).unwrap();
    signature.params[1].direction = Direction::Out;
    let read = |input: &str, output: &str| {
        let text = format!(
            r#"{{"operator":"aclnnCopy","args":{{"all":[{{"dtype":"int8","shape":[2]{input}}}],"out":{{"dtype":"int8","shape":[2]{output}}}}}}}"#
        );
        let mut case = Case::from_json(&text).map_err(|error| error.to_string())?;
        signature.conform(&mut case).map_err(|error| error.to_string())?;
        assert_eq!(case.to_string(), text);
        Ok::<_, String>(case)
    };
    let case = read("", r#","shares":"all[0]""#).unwrap();
    assert_eq!(
        case.shared_input(Slot { param: 1, member: None }),
        Some(Slot { param: 0, member: Some(0) })
    );
    for (input, output, problem) in [
        ("", r#","shares":"all[1]""#, "no input tensor `all[1]`"),
        ("", r#","shares":"out""#, "no input tensor `out`"),
        (r#","shares":"out""#, "", "only an output"),
        ("", r#","values":[1],"shares":"all[0]""#, "no contents of its own"),
        (r#","values":[1],"recipe":{"kind":"causal"}"#, "", "no `values`"),
        (r#","recipe":{"kind":"causal","shfit":1}"#, "", "unknown field `shfit`"),
        (r#","recipe":{"kind":"distinct","low":3,"high":2}"#, "", "`high` must not be below"),
    ] {
        let error = read(input, output).unwrap_err();
        assert!(error.contains(problem), "{error}");
    }
}

fn recipes() -> impl Strategy<Value = Recipe> {
    let styles =
        [MaskStyle::Hides, MaskStyle::Keeps, MaskStyle::Additive, MaskStyle::Data([-3.5, 0.1])];
    let style = || prop::sample::select(styles.to_vec());
    let forms = vec![PartitionForm::Counts, PartitionForm::Ends, PartitionForm::Offsets];
    prop_oneof![
        (-30..30i64, style()).prop_map(|(shift, style)| Recipe::Causal { shift, style }),
        (-9..30i64, -9..30i64, style()).prop_map(|(before, after, style)| Recipe::Band {
            before,
            after,
            style
        }),
        (0..30u32, 0..=100u8, style()).prop_map(|(least, empty, style)| Recipe::Ragged {
            least,
            empty,
            style
        }),
        any::<bool>().prop_map(|whole| Recipe::Permutation { whole }),
        (-2..3i64, 3..60i64, any::<bool>()).prop_map(|(low, high, whole)| Recipe::Distinct {
            low,
            high,
            whole
        }),
        (
            0..900u64,
            prop::sample::select(forms),
            0..3u32,
            prop::option::of(3..40u32),
            0..=100u8,
            any::<bool>()
        )
            .prop_map(|(total, form, least, most, empty, even)| Recipe::Partition {
                total,
                form,
                least,
                most,
                empty,
                even
            }),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..ProptestConfig::default() })]

    #[test]
    fn bytes_elements_extremes_and_json_agree(
        recipe in recipes(),
        dtype in prop::sample::select(vec![Dtype::Bool, Dtype::Int4, Dtype::Int32, Dtype::Float16]),
        shape in prop::collection::vec(0..22i64, 0..4),
        (seed, expanded) in (any::<u64>(), 0..9usize),
    ) {
        // Rounding to a boolean does not keep the order of negative ids.
        prop_assume!(dtype != Dtype::Bool || !matches!(recipe, Recipe::Distinct { low: ..0, .. }));
        let mut tensor = made(dtype, &shape, recipe, seed);
        if expanded < shape.len() {
            let mut strides = tensor.effective_strides();
            strides[expanded] = 0;
            tensor.strides = Some(strides);
        }
        prop_assert_eq!(tensor.recipe(), Some(recipe));
        prop_assert_eq!(&parsed(&serde_json::to_string(&tensor).unwrap()), &tensor);
        let elements: Vec<_> = tensor.elements().collect();
        let stored: Vec<_> = dtype.decode_all(&tensor.contents()).take(elements.len()).collect();
        prop_assert_eq!(&stored, &elements);
        let numbers = || elements.iter().map(|number| number.as_f64());
        let extremes = numbers().reduce(f64::min).zip(numbers().reduce(f64::max));
        prop_assert_eq!(tensor.extremes().map(|ends| ends.map(Number::as_f64).into()), extremes);
    }

    #[test]
    fn ids_differ_within_a_row(rows in 1..5i64, columns in 1..70i64, spare in 0..40i64, seed: u64) {
        let recipe = Recipe::Distinct { low: 1, high: columns + spare, whole: false };
        for row in integers(&made(Dtype::Int32, &[rows, columns], recipe, seed)).chunks(columns as usize) {
            prop_assert_eq!(row.iter().collect::<BTreeSet<_>>().len(), row.len());
            prop_assert!(row.iter().all(|id| (1..=(columns + spare).into()).contains(id)));
        }
    }

    #[test]
    fn parts_make_up_their_total_within_their_bounds(
        parts in 1..70i64, mean in 2..9u64, empty in 0..=100u8, even: bool, seed: u64,
    ) {
        let total = parts as u64 * mean + 1;
        let recipe = |form| Recipe::Partition { total, form, least: 1, most: Some(12), empty, even };
        let counts = integers(&made(Dtype::Int64, &[parts], recipe(PartitionForm::Counts), seed));
        let offsets = integers(&made(Dtype::Int64, &[parts + 1], recipe(PartitionForm::Offsets), seed));
        prop_assert_eq!((offsets[0], offsets[parts as usize]), (0, total.into()));
        prop_assert!(offsets.windows(2).map(|pair| pair[1] - pair[0]).eq(counts.iter().copied()));
        prop_assert!(counts.iter().all(|count| (1..=12).contains(count)));
    }
}
