//! Which findings of different operators share a cause.

use npufuzz_model::{Arg, Doubt, Dtype, Frame, Hit, HitSignature, Kind, Tensor};
use npufuzz_policy::shared_pattern;
use serde_json::json;

fn hit(kind: Kind, cause: &str, broken: &[&str]) -> Hit {
    let args = json!({"x": [null], "out": [null], "dim": 9, "padding": [9]});
    let case = serde_json::from_value(json!({"operator": "aclnnOp", "args": args})).unwrap();
    let signature = HitSignature { operator: "aclnnOp".into(), kind, cause: cause.into() };
    let broken = broken.iter().map(ToString::to_string).collect();
    Hit { broken, ..Hit::new(signature, case, "", "") }
}

fn lax(rule: &str) -> Hit {
    hit(Kind::InvalidAccepted, rule, &[rule])
}

fn crash(signal: &str, stack: &[(&str, &str, u64)]) -> Hit {
    let frames = stack.iter().map(|&(library, symbol, offset)| Frame {
        library: library.into(),
        symbol: Some(symbol.into()),
        offset,
    });
    let actual = format!("{signal} in the first phase");
    Hit { frames: frames.collect(), actual, ..hit(Kind::HostCrash, "frames", &[]) }
}

fn share_a_cause(one: &Hit, other: &Hit) -> bool {
    shared_pattern(one).is_some_and(|name| Some(name) == shared_pattern(other))
}

#[test]
fn checks_are_shared_by_argument_but_for_the_members_of_lists() {
    assert!(share_a_cause(&lax("dim-value"), &lax("dim-value")));
    assert!(!share_a_cause(&lax("dim-value"), &lax("padding-value")));
    assert!(share_a_cause(&lax("x-null-member"), &lax("out-null-member")));
    let doubted =
        |rule: &str| Hit { doubt: Some(Doubt::CheckedLater { rule: rule.into() }), ..lax(rule) };
    assert!(!share_a_cause(&doubted("dim-value"), &doubted("padding-value")));

    let dies = |rule| hit(Kind::HostCrash, "frames", &[rule]);
    assert!(share_a_cause(&dies("x-null-member"), &dies("out-null-member")));
    assert!(share_a_cause(&dies("padding-length"), &dies("padding-length")));
    assert!(!share_a_cause(&dies("x-null-member"), &lax("x-null-member")));
    assert!(!share_a_cause(&dies("dim-value"), &dies("dim-value")));
}

#[test]
fn a_check_that_empty_tensors_skip_is_not_one_that_is_missing() {
    let accepts = |length| {
        let mut hit = lax("out-shape");
        hit.case.args["out"] = Arg::Tensor(Tensor::new(Dtype::Float32, vec![length]));
        hit
    };
    assert!(share_a_cause(&accepts(1), &accepts(9)) && share_a_cause(&accepts(0), &accepts(0)));
    assert!(!share_a_cause(&accepts(0), &accepts(9)));
}

#[test]
fn crashes_are_shared_by_the_code_and_not_by_its_name() {
    let divides = |library, symbol, offset| crash("SIGFPE", &[(library, symbol, offset)]);
    let tiling = |library, offset| divides(library, "tiling::Run", offset);
    assert!(share_a_cause(&tiling("a.so", 1), &tiling("a.so", 1)));
    assert!(!share_a_cause(&tiling("a.so", 1), &tiling("a.so", 900)));
    assert!(!share_a_cause(&tiling("a.so", 1), &tiling("b.so", 1)));
    let method = |library, flag| divides(library, flag, 7);
    assert!(share_a_cause(&method("a.so", "n::Glu::Cut<0>"), &method("b.so", "n::Glu::Cut<1>")));

    let passes_null = |caller, offset| {
        let accessor = ("libnnopbase.so", "aclTensor::GetDataType", 5);
        crash("SIGSEGV", &[accessor, ("libopapi.so", "Cast", 8), ("libopapi.so", caller, offset)])
    };
    assert!(share_a_cause(&passes_null("Scatter", 20), &passes_null("Scatter", 20)));
    assert!(!share_a_cause(&passes_null("Scatter", 20), &passes_null("Gather", 90)));
    assert_eq!(shared_pattern(&crash("SIGSEGV", &[])), None);
}

#[test]
fn overruns_are_shared_by_the_line_that_writes() {
    let overrun = |access: &str, kernel: &str, line: u32| Hit {
        message: format!("[MODEL] stray {access} of GM in {kernel} at copy.h:{line}: 4 bytes\n"),
        ..hit(Kind::OutOfBoundsWrite, "tensor", &[])
    };
    assert!(share_a_cause(&overrun("write", "A", 7), &overrun("write", "B", 7)));
    assert!(!share_a_cause(&overrun("write", "A", 7), &overrun("write", "A", 8)));
    assert_eq!(shared_pattern(&overrun("read", "A", 7)), None);
}
