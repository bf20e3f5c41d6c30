//! Contents with structure, as the generator builds them.

use std::sync::Arc;

use npufuzz_contract::{Contract, Expr};
use npufuzz_corpus::Settings;

use crate::support::{cases, holds, shipped};

#[test]
fn each_structure_is_well_formed_and_has_its_edge_cases() {
    // The second column says again what the structure means, in other words.
    for (keys, always, sometimes) in [
        (
            "shape = '[R]', structure = 'counts', total = 'T'",
            "sum(x.values) == T && x.min >= 0",
            "R > 300 && x.min == 0 && x.max > 1",
        ),
        (
            "shape = '[R]', structure = 'ends', max_total = 'T'",
            "sorted(x.values) && x.max <= T",
            "R > 2 && x.max < T && !distinct(x.values)",
        ),
        (
            "shape = '[R + 1]', structure = 'offsets', total = 'T'",
            "x.values[0] == 0 && x.values[-1] == T",
            "R > 1 && x.values[1] % 64 == 63",
        ),
        (
            "shape = '[R]', structure = 'counts', min_part = 1, max_part = 'T'",
            "x.min >= 1 && x.max <= T",
            "T > 9 && x.min == 1 && x.max == T",
        ),
        (
            "shape = '[R, 2]', structure = 'numbered-counts', total = 'T'",
            "sum(x.values) == T + R * (R - 1) / 2",
            "R > 2 && x.values[0] > 0",
        ),
        (
            "shape = '[R]', structure = 'permutation'",
            "distinct(x.values) && x.max == R - 1",
            "R > 4000 && !sorted(x.values)",
        ),
        (
            "shape = '[R, 2]', structure = 'distinct-ids', among = 8",
            "x.values[0] != x.values[1] && x.max < 8",
            "R > 8 && x.max - x.min == 1",
        ),
        (
            "shape = '[R]', structure = 'slots', among = 'R + T'",
            "distinct(x.values) && x.max < R + T",
            "R > 1 && x.max == R + T - 1",
        ),
        ("shape = '[R]', structure = 'ids', among = 4, min_part = -1", "x.max < 4", "x.min == -1"),
        (
            "shape = '[R, T]', structure = 'mask'",
            "x.values[0] == 0 && x.max <= 1",
            "T > 2 && x.values[1] == 1",
        ),
        ("shape = '[T, R]', structure = 'packed-int4'", "true", "x.min < -1000000"),
    ] {
        let text = format!(
            "format = 2\noperator = 'aclnnDemo'\nsignature = ['aclTensor* x', 'aclTensor* out']\noutputs = ['out']\n\
             complete = true\nsocs = {{ 910b = true }}\nsizes = {{ R = {{ max = 9000 }}, T = {{}} }}\n\
             args = {{ x = {{ dtypes = ['int32'], {keys} }}, out.shape = '[T]' }}"
        );
        let contract = Arc::new(Contract::parse("demo.toml", &text).unwrap());
        let valid = cases(&contract, Settings::default(), 2, 500).filter(|new| new.meant_valid);
        let valid = Vec::from_iter(valid.map(|new| new.case));
        let [always, sometimes] = [always, sometimes].map(|text| Expr::parse(text).unwrap());
        assert!(valid.len() > 350, "{keys}: {}", valid.len());
        valid.iter().for_each(|case| assert!(holds(&contract, &always, case), "{keys}: {case}"));
        assert!(valid.iter().any(|case| holds(&contract, &sometimes, case)), "{keys}");
    }
}

#[test]
fn long_rows_of_scores_are_masked_raggedly() {
    let contract = shipped("aclnnTopk");
    let trigger = "self.dtype == 'float32' && self.has_inf && self.shape[dim] == 8193 && k >= 256";
    let trigger = Expr::parse(trigger).unwrap();
    let mut made = cases(&contract, Settings::default(), 0, 20_000);
    assert!(made.any(|new| new.meant_valid && holds(&contract, &trigger, &new.case)));
}
