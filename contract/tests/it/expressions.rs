use npufuzz_contract::{Expr, Scope};
use npufuzz_model::{Case, Soc};

const CASE: &str = r#"{"operator":"aclnnDemo","args":{"self":{"dtype":"float16","shape":[2,5503],"values":[0,"nan",3.5]},"var":{"dtype":"int32","value":4},"repeats":[0,4],"q":null}}"#;

fn evaluate(text: &str) -> Result<bool, String> {
    let case = Case::from_json(CASE).unwrap();
    let expr = Expr::parse(text).map_err(|error| error.to_string())?;
    let value = expr.eval(&Scope::new(&case, Soc::Ascend950));
    value.and_then(|value| value.bool()).map_err(|error| error.to_string())
}

#[test]
fn these_hold() {
    for text in [
        "self.shape[1] % 2752 >= 2745 && self.shape[-2] == 2 && self.numel == 11006",
        "self.min == 0 && self.max == 3.5 && self.has_nan && !self.has_inf && self.contiguous",
        "var_ == 4 && var_.value + 0.5 > 4 && var_.dtype == 'int32'",
        "q == null && self != null && soc == '950' && !has(self.strides)",
        "0 in repeats && repeats.exists(r, r > 3) && !repeats.all(r, r > 3) && repeats.exists_one(r, r == 0)",
        "repeats.map(r, repeats.filter(s, s >= r).size()) == [2, 1]",
        "q.rank > 0 || true",
        "repeats.map(r, r > 0, r * 2) == [8] && repeats.filter(r, r == 0) == [0] && size(soc) == 3",
        "4 in [1, repeats[1]] && !(self.dtype in ['float32']) && !(1 in []) && size(repeats) == 2",
        "![0, 1].all(n, 1 / n > 5)",
        "broadcast([3, 1], [0], []) == [3, 0] && !broadcastable([2], [3])",
        "reduce([2, 3, 4], [0, -1], true) == [1, 3, 1] && reduce([], 0, false) == []",
        "matmul([5, 1, 2, 3], [4, 3, 6]) == [5, 4, 2, 6] && matmul([3], [3]) == []",
        "windows(7, 3, 2, 1, 1, false) == 4 && windows(6, 3, 2, 0, 1, true) == 3 && windows(3, 2, 2, 1, 1, true) == 2",
        "with([1, 2], -1, 9) == [1, 9] && insert([1], -1, 2) == [1, 2] && without([1, 2], 0) == [2]",
        "slice([1, 2, 3], 0, -1) == [1, 2] && pad_left([2], 3) == [1, 1, 2] && ceil_div(-7, 2) == -3",
        "promote('float16', 'bfloat16') == 'float32' && promote('int8', 'uint8') == 'int16'",
        "promote('float64', 'complex32') == 'complex128' && !promotable('uint16', 'int32')",
        "promote_scalar('float16', 'float64') == 'float16' && promote_scalar('int8', 'float16') == 'float32'",
        "castable('bool', 'int8') && !castable('float32', 'int64') && dtype(29) == 'int4'",
        "cumsum([1, 0, 2]) == [1, 1, 3] && diff([0, 1, 1, 3]) == [1, 0, 2] && sorted([1, 1, 3])",
        "flatten([[1], [], [2, 3]]) == [1, 2, 3] && common([1, 2], [2, 3]) == [2] && !sorted([2, 1])",
        "holds_value('float16', 65504) && !holds_value('float16', 1e6) && !holds_value('uint8', -1)",
    ] {
        assert_eq!(evaluate(text), Ok(true), "{text}");
    }
}

#[test]
fn values_are_the_contents_and_not_the_pattern() {
    let case = r#"{"operator":"aclnnDemo","args":{
        "lengths":{"dtype":"int64","shape":[32769],"values":[2]},
        "huge":{"dtype":"int32","shape":[4294967296,3],"values":[1,5]},
        "expanded":{"dtype":"int32","shape":[2,2],"strides":[1,0],"values":[1,5]},
        "ends":{"dtype":"int32","shape":[900],"recipe":{"kind":"partition","total":5000,"as":"ends"}},
        "order":{"dtype":"int64","shape":[4000000],"recipe":{"kind":"permutation"}}}}"#;
    let case = Case::from_json(case).unwrap();
    for text in [
        "sum(lengths.values) == 65538 && size(lengths.values) == 32769 && lengths.values[-1] == 2",
        "!distinct(lengths.values) && sorted(lengths.values) && cumsum(lengths.values)[9] == 20",
        "!lengths.values.exists_one(n, n == 2) && size(lengths.values.filter(n, n > 1)) == 32769",
        "huge.values.exists(n, n == 5) && huge.values.all(n, n < 6) && !(2 in huge.values)",
        "sum(huge.values) == 9 * 4294967296 && max(huge.values) == 5 && huge.values[4294967297] == 5",
        "size(huge.values.filter(n, n > 1)) == 6442450944 && sum(expanded.values.map(n, n * n)) == 52",
        "!sorted(huge.values) && !distinct(huge.values) && has(huge.values)",
        "expanded.values == [1, 1, 5, 5] && sum(expanded.values) == 12 && sorted(expanded.values)",
        "sorted(ends.values) && ends.values[-1] == 5000 && ends.max == 5000",
        "distinct(order.values) && order.min == 0 && order.max == 3999999",
    ] {
        assert!(Expr::parse(text).unwrap().holds(&Scope::new(&case, Soc::Ascend950)), "{text}");
    }
}

#[test]
fn these_have_no_value() {
    let loops = "range(4096).all(a, range(4096).all(b, range(4096).all(c, true)))";
    let nested = format!("{}true{}", "(".repeat(500), ")".repeat(500));
    let chained =
        ["+1", ".rank", "[0]", ".size()"].map(|link| format!("self{}", link.repeat(1000)));
    for (text, message) in [
        ("q.rank > 0", "null pointer"),
        ("self.shape[2] == 1", "index is out of range"),
        ("9223372036854775807 + 1 > 0", "out of range"),
        ("self.shap == []", "did you mean `shape`?"),
        ("brodcast([1]) == []", "did you mean `broadcast`?"),
        ("wrap(1) == 0", "does not take 1 arguments"),
        ("1 +", "column"),
        (loops, "too many steps"),
        (&nested, "ecursion"),
        (&chained[0], "ecursion"),
        (&chained[1], "ecursion"),
        (&chained[2], "ecursion"),
        (&chained[3], "ecursion"),
    ] {
        let error = evaluate(text).unwrap_err();
        assert!(error.contains(message), "{text:.80}: {error}");
    }
}
