use npufuzz_model::{Arg, Case, Signature, SignatureError, Soc};

fn signature() -> Signature {
    let parameters = "const aclTensor *self, const aclScalar* alpha, aclTensorList *list, const aclIntArray *dims, \
        aclDataType dtype, double eps, int8_t mode, uint64_t count, const char *name, \
        uint64_t *workspaceSize, aclOpExecutor **executor";
    Signature::from_prototype("aclnnDemo", parameters).unwrap()
}

const CLEAN: &str = r#"{"operator":"aclnnDemo","args":{"self":{"dtype":"float16","shape":[2,3],"format":"NC","strides":[1,2],"offset":4,"values":[1.5,"nan","-inf"]},"alpha":{"dtype":"int64","value":9007199254740993},"list":[null],"dims":[-1],"dtype":"bfloat16","eps":"inf","mode":1,"count":18446744073709551615,"name":"nan"}}"#;

fn read(json: &str) -> Result<Case, String> {
    let mut case = Case::from_json(json).map_err(|error| error.to_string())?;
    signature().conform(&mut case).map_err(|error| error.to_string())?;
    Ok(case)
}

#[test]
fn a_case_is_written_as_it_was_read() {
    let case = read(CLEAN).unwrap();
    assert_eq!(case.to_string(), CLEAN);
    assert_eq!(Case::from_json(CLEAN).unwrap().args["eps"], case.args["eps"]);
    assert_eq!(case.args["eps"], Arg::Float(f64::INFINITY));
    assert_eq!(case.args["name"], Arg::Text("nan".into()));
}

#[test]
fn other_spellings_and_orders_give_the_same_case() {
    let typed = CLEAN
        .replace(r#""mode":1,"#, "")
        .replace(r#""args":{"#, r#""args":{"mode":1.0,"#)
        .replace(r#""bfloat16""#, "27")
        .replace("float16", "FP16")
        .replace("NC", "nc");
    assert_eq!(read(&typed).unwrap().to_string(), CLEAN);
}

#[test]
fn a_bad_argument_is_named_with_its_problem() {
    let deep = format!(r#""shape":{:?},"format""#, [1; 26]);
    for (from, to, message) in [
        (r#""dims""#, r#""dim""#, "did you mean `dims`?"),
        (r#""list":[null],"#, "", "`list`: missing"),
        (r#""mode":1"#, r#""mode":128"#, "`mode`: this is no value of type `int8_t`"),
        (r#""mode":1"#, r#""mode":null"#, "`mode`: this is no value"),
        ("[-1]", "[0,0.5]", "`dims`: member 1"),
        ("[2,3]", "[2,-3]", "must not be negative"),
        ("[1,2]", "[1]", "one entry for each of the 2 axes"),
        (r#""shape":[2,3],"format""#, &deep, "rank 26 is past the limit of 25"),
        ("strides", "stride", "unknown field `stride`"),
        ("int64", "int4", "a scalar cannot have dtype int4"),
    ] {
        let error = read(&CLEAN.replace(from, to)).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn only_operator_names_make_a_signature() {
    for name in ["system", "aclrtMalloc", "aclnn", "aclnnAdd();", "aclnnadd"] {
        assert_eq!(
            Signature::new(name, ["bool a"]),
            Err(SignatureError::OperatorName(name.into()))
        );
    }
}

#[test]
fn abi_ignores_names_and_const_but_not_widths() {
    let of = |declaration| Signature::new("aclnnDemo", [declaration]).unwrap();
    assert!(of("const int a").same_abi(&of("int32_t b")));
    assert!(!of("int32_t a").same_abi(&of("int64_t a")));
    assert!(!of("aclTensor* a").same_abi(&of("aclTensorList* a")));
}

#[test]
fn a_size_that_overflows_has_no_bytes() {
    let bytes = |shape: &str| read(&CLEAN.replace("[2,3]", shape)).unwrap().bytes();
    assert_eq!(bytes("[2,3]"), Some(20));
    assert_eq!(bytes("[4611686018427387904,4]"), None);
}

#[test]
fn chips_are_matched_by_family() {
    assert_eq!(Soc::of_chip("Ascend910B4-1"), Some(Soc::Ascend910B));
    assert_eq!(Soc::of_chip("Ascend950PR_9579"), Some(Soc::Ascend950));
    assert_eq!(Soc::of_chip("Ascend910_9391"), Some(Soc::Ascend910_93));
    assert_eq!(Soc::of_chip("Ascend910B"), None);
}
