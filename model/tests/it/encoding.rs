use npufuzz_model::Dtype::{self, *};
use npufuzz_model::Number;

#[test]
fn known_values_have_their_known_bits() {
    for (dtype, value, bits) in [
        (Float16, 1.0, 0x3c00),
        (Bfloat16, -2.0, 0xc000),
        (Float8E4m3fn, 448.0, 0x7e),
        (Float8E4m3fn, 1e9, 0x7e),
        (Float8E5m2, f64::INFINITY, 0x7c),
        (Float8E8m0, 1.0, 127),
        (Float4E2m1, 6.0, 7),
        (Float4E2m1, 0.0, 0),
        (Float6E3m2, 28.0, 31),
        (Hifloat8, 1.0, 0x08),
        (Hifloat8, 32768.0, 0x6e),
        (Int8, -300.0, 0x80),
        (Bool, 0.5, 1),
    ] {
        assert_eq!(dtype.encode(Number::Float(value)), bits, "{dtype} {value}");
    }
}

#[test]
fn every_code_of_a_narrow_type_survives_decoding() {
    for dtype in
        Dtype::ALL.iter().filter(|dtype| (1..=8).contains(&dtype.bits()) && **dtype != Bool)
    {
        for bits in 0..1 << dtype.bits() {
            let value = dtype.decode(bits);
            let again = dtype.round(value).as_f64();
            assert!(
                again == value.as_f64() || again.is_nan() && value.as_f64().is_nan(),
                "{dtype} {bits}"
            );
        }
    }
}

#[test]
fn wide_integers_are_exact() {
    assert_eq!(Uint64.round(Number::Int(u64::MAX.into())), Number::Int(u64::MAX.into()));
    assert_eq!(Int64.round(Number::from(i64::MIN + 1)), Number::from(i64::MIN + 1));
}
