use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use npufuzz_model::{CallOptions, Case, Ending, Phase, Signature, Trace};
use npufuzz_sandbox::Sandbox;

use crate::support::{LAUNCH, case, compile, minimal, misbehave, misbehaviour, signature, target};

const OVER_READ: &str = r#"{"launches":[{"kernel":"K","tiling_key":10,"cores":40}],"accesses":[
    {"kernel":"K","access":"read","space":"GM","extent_address":@,"past":24,"frames":[{"file":"/a/k.h","line":7}]}]}"#;

fn traced() -> Sandbox {
    static HOME: LazyLock<PathBuf> = LazyLock::new(|| {
        let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("traced-installation");
        let parts =
            ["#include <utility>\n", include_str!("fixture.cpp"), include_str!("tracing.cpp")];
        compile(&parts.concat(), &home.join("lib64/libascendcl.so"));
        home
    });
    Sandbox::start(&target(&HOME), 0).unwrap()
}

fn request(text: &str, code: i32) -> (Signature, Case) {
    let parameters = "aclTensor* in, aclTensor* out, char* text, int64_t code";
    let (signature, tensor) =
        (signature("aclnnTrace", parameters), r#"{"dtype":"int8","shape":[9]}"#);
    let args = format!(r#""in":{tensor},"out":{tensor},"text":{text:?},"code":{code}"#);
    let case = case(&signature, &args);
    (signature, case)
}

fn call(sandbox: &mut Sandbox, text: &str, code: i32) -> (Ending, Trace) {
    let (signature, case) = request(text, code);
    (sandbox.call(&signature, &case, &LAUNCH).unwrap().ending, sandbox.take_trace())
}

#[test]
fn a_trace_names_the_tensor_and_outlasts_a_fault() {
    let mut sandbox = traced();
    for code in [0, 507_035] {
        let (_, trace) = call(&mut sandbox, OVER_READ, code);
        assert_eq!((trace.launches[0].tiling_key, trace.launches[0].cores), (10, 40));
        assert_eq!(trace.accesses[0].site().to_string(), "stray read of GM in K at k.h:7");
        assert_eq!(trace.accesses[0].tensor.map(|slot| slot.param), Some(1));
    }
}

#[test]
fn each_queued_call_has_its_own_trace_in_either_process() {
    let mut sandbox = traced();
    let calls = [(Some(1), false), (None, false), (Some(200), true), (Some(5), false)];
    for (key, executor_cache) in calls {
        let text = key.map(|key| format!(r#"{{"launches":[{{"tiling_key":{key}}}]}}"#));
        let (signature, case) = request(&text.unwrap_or_default(), 0);
        sandbox.submit(&signature, &case, &CallOptions { executor_cache, ..LAUNCH }).unwrap();
    }
    for (key, _) in calls {
        sandbox.collect().unwrap();
        assert_eq!(sandbox.take_trace().launches.first().map(|launch| launch.tiling_key), key);
    }
}

#[test]
fn a_bad_or_huge_trace_is_dropped() {
    let mut sandbox = traced();
    let huge = OVER_READ.replacen('K', "$", 1);
    let (deep, odd) = (r#"{"other":"#.repeat(400), OVER_READ.replace("read", "peek"));
    for text in ["{", "7", r#"{"accesses":[{"past":-1}]}"#, &huge, &deep, &odd] {
        let (ending, trace) = call(&mut sandbox, text, 0);
        assert_eq!((ending, trace.accesses), (Ending::Completed, vec![]));
    }
    assert_eq!(sandbox.restarts(), 0);
}

#[test]
fn a_kernel_that_is_missing_at_the_synchronise_costs_no_process() {
    let mut sandbox = traced();
    let (ending, _) = call(&mut sandbox, "", 561_000);
    assert_eq!(ending, Ending::Failed { phase: Phase::Synchronize, code: 561_000 });
    assert_eq!(sandbox.restarts(), 0);
}

#[test]
fn any_other_lack_at_the_synchronise_costs_the_process() {
    let mut sandbox = traced();
    for code in [107_001, 207_000, 207_004] {
        assert_eq!(
            call(&mut sandbox, "", code).0,
            Ending::Failed { phase: Phase::Synchronize, code }
        );
    }
    assert_eq!(call(&mut sandbox, "", 0).0, Ending::Completed);
    assert_eq!(sandbox.restarts(), 3);
}

#[test]
fn a_library_that_gives_traces_is_a_model_whatever_its_version_says() {
    for (mut sandbox, is_model) in [(traced(), true), (minimal(), false)] {
        let served_by = sandbox.operator(&misbehaviour("", true).0).unwrap();
        assert_eq!([served_by.is_on_the_model(), sandbox.build().simulated], [is_model; 2]);
        misbehave(&mut sandbox, "", true);
        assert_eq!(sandbox.take_trace(), Trace::default());
    }
}
