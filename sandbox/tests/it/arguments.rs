use npufuzz_model::{CallOptions, Depth, Ending, Phase};

use crate::support::{LAUNCH, case, minimal, misbehave, signature};

#[test]
fn every_type_arrives_in_a_signature_of_47_parameters() {
    let (mut parameters, mut args, mut expected) = (String::new(), String::new(), String::new());
    for n in 0..5 {
        parameters += &format!(
            "bool b{n}, int8_t c{n}, float f{n}, int32_t i{n}, double d{n}, int64_t l{n},"
        );
        let (flag, long) = (n % 2, i64::MIN + n);
        args += &format!(
            r#""b{n}":{flag},"c{n}":-10{n},"f{n}":{n}.5,"i{n}":-7{n},"d{n}":{n}.25,"l{n}":{long},"#
        );
        expected += &format!("{flag} -10{n} {n}.5 -7{n} {n}.25 {long} ");
    }
    parameters +=
        "aclTensor* view, aclTensor* absent, aclTensorList* tensors, aclTensorList* noList,
        aclTensorList* empty, aclScalar* scalar, aclScalarList* scalars, aclIntArray* ints,
        aclFloatArray* floats, aclBoolArray* bools, char* text, char* noText, aclDataType dtype,
        int plain, uint64_t large";
    args += r#""view":{"dtype":"float16","shape":[2,3],"strides":[1,4],"offset":5},"absent":null,
        "tensors":[null,{"dtype":"int64","shape":[]},{"dtype":"float16","shape":[3,20],"format":"NZ"}],
        "noList":null,"empty":[],"scalar":{"dtype":"float32","value":1.5},
        "scalars":[{"dtype":"int64","value":-3},null],"ints":[-1,4294967296],"floats":[0.5],
        "bools":[true,false],"text":"round","noText":null,"dtype":"bfloat16","plain":-9,
        "large":18446744073709551615"#;
    expected += "1:2:5[2,3,][1,4,][15,] null [null,9:2:0[][][],1:29:0[3,20,][20,1,][2,1,16,16,],] null [] \
        0:1.5 [9:-3,null,] [-1,4294967296,] [0.5,] [1,0,] round null 27 -9 18446744073709551615 \n";
    let signature = signature("aclnnEcho", &parameters);
    assert_eq!(signature.params.len() + 2, 47);

    let mut sandbox = minimal();
    for _ in 0..2 {
        let seen = sandbox.call(&signature, &case(&signature, &args), &LAUNCH).unwrap();
        // The operator reports its live handles: none may be left from the first call.
        assert_eq!((seen.ending, seen.workspace_size), (Ending::Accepted, Some(11)));
    }
    assert_eq!(sandbox.log_tail(), expected.repeat(2));
}

#[test]
fn results_that_the_first_phase_leaves_alone_are_reported_as_absent() {
    let mut sandbox = minimal();
    let silent = misbehave(&mut sandbox, "nothing", false);
    assert_eq!(
        (silent.ending, silent.workspace_size, silent.has_executor),
        (Ending::Accepted, None, false)
    );
    let refused = misbehave(&mut sandbox, "refuse", false);
    assert_eq!(refused.ending, Ending::Failed { phase: Phase::First, code: 161_002 });
    assert_eq!(sandbox.restarts(), 0);
}

#[test]
fn huge_tensors_are_described_but_never_allocated() {
    let signature = crate::guards::write_signature();
    let with_shape = |shape: &str| {
        let small = r#"{"dtype":"int8","shape":[1]}"#;
        let huge = format!(r#"{{"dtype":"float32","shape":{shape}}}"#);
        case(
            &signature,
            &format!(
                r#""in":{huge},"out":{small},"outNext":{small},"target":1,"from":0,"bytes":1"#
            ),
        )
    };
    let mut sandbox = minimal();
    let mut ending = |shape, depth| {
        sandbox
            .call(&signature, &with_shape(shape), &CallOptions { depth, ..LAUNCH })
            .unwrap()
            .ending
    };
    assert!(matches!(ending("[1099511627776]", Depth::Launch), Ending::NotRun { .. }));
    assert_eq!(ending("[1099511627776]", Depth::Descriptors), Ending::Accepted);
    assert!(matches!(ending("[4611686018427387904,4]", Depth::Descriptors), Ending::NotRun { .. }));
    assert_eq!(ending("[10000000]", Depth::Launch), Ending::Completed);
    assert_eq!(ending("[0]", Depth::Launch), Ending::Completed);
}
