use npufuzz_model::{Dtype, Number, Tensor, pattern_fraction};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn holding(dtype: Dtype, shape: &[i64], values: &[i64]) -> Tensor {
    Tensor {
        values: values.iter().map(|&value| value.into()).collect(),
        ..Tensor::new(dtype, shape.to_vec())
    }
}

#[test]
fn values_fill_a_strided_view_in_row_major_order_and_leave_its_gaps() {
    let tensor = Tensor {
        strides: Some(vec![1, 3]),
        offset: 1,
        ..holding(Dtype::Uint8, &[2, 2], &[1, 2, 3])
    };
    let mut storage = vec![9; tensor.storage_bytes().unwrap() as usize];
    tensor.write_contents(&mut storage);
    assert_eq!(storage, [9, 1, 3, 9, 2, 1]);
}

#[test]
fn an_expanded_axis_repeats_its_one_element() {
    let tensor = Tensor { strides: Some(vec![1, 0]), ..holding(Dtype::Uint8, &[2, 3], &[5, 6, 7]) };
    assert!(tensor.overlaps_itself());
    assert_eq!(tensor.contents(), [5, 5, 5, 6, 6, 6]);
}

#[test]
fn small_types_are_packed_from_the_low_bits() {
    assert_eq!(holding(Dtype::Int4, &[3], &[1, -1, 2]).contents(), [0xf1, 0x02]);
}

#[test]
fn a_long_tensor_repeats_its_values_at_any_width_and_offset() {
    for (dtype, offset) in
        [(Dtype::Int4, 0), (Dtype::Int4, 3), (Dtype::Float6E2m3, 1), (Dtype::Int16, 5)]
    {
        let tensor = Tensor { offset, ..holding(dtype, &[9001], &[1, -2, 3]) };
        let numbers =
            dtype.decode_all(&tensor.contents()).take(9001).map(Number::as_f64).collect::<Vec<_>>();
        assert!(numbers.into_iter().eq([1.0, -2.0, 3.0].into_iter().cycle().take(9001)), "{dtype}");
    }
}

#[test]
fn the_pattern_is_splitmix64() {
    assert_eq!(pattern_fraction(0, 0), (0xe220_a839_7b1d_cdaf_u64 >> 11) as f64 / 2f64.powi(53));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn layout_does_not_change_contents(
        dtype in prop::sample::select(Dtype::ALL).prop_filter("sized", |dtype| dtype.bits() > 0),
        (rows, columns, gap, offset, seed) in (0..20i64, 0..20i64, 0..3i64, 0..9i64, any::<u64>()),
    ) {
        let plain = Tensor { seed, range: Some([Number::Int(0), Number::Int(6)]), ..Tensor::new(dtype, vec![rows, columns]) };
        let transposed = Tensor { strides: Some(vec![1, rows + gap]), offset, ..plain.clone() };
        prop_assert!(!transposed.overlaps_itself());
        prop_assert_eq!(plain.contents(), transposed.contents());
    }
}
