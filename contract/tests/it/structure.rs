use npufuzz_contract::Contract;
use npufuzz_model::{Case, Soc};

/// The rules that a call of `(x, array, out)` breaks, with a `?` if it is undefined.
fn broken(keys: &str, args: [&str; 3]) -> String {
    let text = format!(
        "format = 2\noperator = 'aclnnDemo'\nsignature = ['aclTensor* x', 'aclIntArray* array', 'aclTensor* out']\n\
         outputs = ['out']\n[args]\nx.optional = true\narray.optional = true\nout.optional = true\n{}",
        keys.replace("; ", "\n")
    );
    let contract = Contract::parse("demo.toml", &text).unwrap();
    let [x, array, out] = args;
    let json =
        format!(r#"{{"operator":"aclnnDemo","args":{{"x":{x},"array":{array},"out":{out}}}}}"#);
    let mut case = Case::from_json(&json).unwrap();
    contract.signature.conform(&mut case).unwrap();
    let judgement = contract.judge(&case, Soc::Ascend910B);
    assert!(judgement.all_evaluated, "{keys}");
    judgement.broken_ids().join(" ") + if judgement.is_undefined() { "?" } else { "" }
}

#[test]
fn an_array_keeps_its_structure() {
    for (keys, right, wrong) in [
        ("array.structure = 'counts'; array.total = 5", "[2,0,3]", "[6,-1]"),
        ("array.structure = 'counts'; array.max_part = [1, 4]", "[1,4,4]", "[2,4]"),
        ("array.structure = 'ends'; array.max_total = 5", "[2,2,4]", "[2,1,4]"),
        ("array.structure = 'ends'; array.min_part = 1", "[1,2]", "[1,1]"),
        ("array.structure = 'offsets'; array.total = 5", "[0,2,5]", "[1,2,5]"),
        ("array.structure = 'permutation'", "[2,0,1]", "[2,0,0]"),
        ("array.values = 'range(3)'", "[0,1,2]", "[0,1]"),
    ] {
        assert_eq!(broken(keys, ["null", right, "null"]), "", "{keys}");
        assert_eq!(broken(keys, ["null", wrong, "null"]), "array-order", "{keys}");
    }
}

#[test]
fn a_tensor_keeps_its_structure() {
    for (keys, right, wrong, rule) in [
        ("x.structure = 'counts'; x.total = 8", "[2]", "[1]", "x-contents?"),
        ("x.structure = 'numbered-counts'; x.total = 3", "[1,3,0,0]", "[1,3,1,0]", "x-contents?"),
        ("x.structure = 'ids'; x.among = 4", "[3]", "[4]", "x-contents?"),
        ("x.structure = 'distinct-ids'; x.among = 4", "[3,0]", "[3,0,1,1]", "x-contents?"),
        ("x.structure = 'slots'; x.among = 9", "[3,0,8,1]", "[3,0]", "x-contents?"),
        (
            "x.structure = 'block-table'; x.among = 4; x.used = [2, 1]",
            "[0,1,2,-1]",
            "[0,-1]",
            "x-contents?",
        ),
        ("x.structure = 'slots'; x.min_part = -1", "[3,-1,-1,1]", "[3,-2,0,1]", "x-contents?"),
        ("x.structure = 'mask'", "[1,0,0]", "[2]", "x-contents"),
        ("x.structure = 'causal-mask'", "[0,1,0,0]", "[0]", "x-contents"),
    ] {
        let x = |values| format!(r#"{{"dtype":"int32","shape":[2,2],"values":{values}}}"#);
        assert_eq!(broken(keys, [&x(right), "null", "null"]), "", "{keys}");
        assert_eq!(broken(keys, [&x(wrong), "null", "null"]), rule, "{keys}");
    }
}

#[test]
fn views_and_shared_memory_are_as_the_contract_says() {
    let plain = r#"{"dtype":"int8","shape":[2,3]}"#;
    let with = |key: &str| plain.replace('}', &format!(",{key}}}"));
    let (transposed, sliced) = (with(r#""strides":[1,2]"#), with(r#""strides":[4,1]"#));
    let shared = with(r#""shares":"x""#);
    for (keys, x, out, rule) in [
        ("x.transposed = 'may'", &*transposed, plain, ""),
        ("x.transposed = 'may'", &sliced, plain, "x-strided"),
        ("x.transposed = 'must'", plain, plain, "x-strided"),
        ("x.transposed = 'never'; x.strided = true", &transposed, plain, "x-strided"),
        ("out.may_share = 'x'", plain, &shared, ""),
        ("out.may_share = 'x'", plain, plain, ""),
        ("out.must_share = 'x'", plain, plain, "out-sharing"),
        ("", plain, &shared, "out-sharing"),
    ] {
        assert_eq!(broken(keys, [x, "null", out]), rule, "{keys} {x} {out}");
    }
}
