use npufuzz_model::{
    CallOptions, Case, Dtype, Ending, Fault, Observation, Phase, Signature, StatusClass,
};
use npufuzz_sandbox::Sandbox;
use tempfile::TempDir;

use crate::support::{LAUNCH, case, signature, target};

fn start(bugs: &str) -> (Sandbox, TempDir) {
    let home = tempfile::tempdir().unwrap();
    npufuzz_sim::install(home.path()).unwrap();
    let target = target(home.path()).with_env("NPUFUZZ_SIM_BUGS", bugs);
    (Sandbox::start(&target, 0).unwrap(), home)
}

/// It faults for a `k` of 0.
fn sampling(k: i32) -> (Signature, Case) {
    let sample = signature(
        "aclnnTopKTopPSample",
        "aclTensor* logits, aclTensor* topK, aclTensor* topP, aclTensor* q, double eps, bool needLogits,
         int64_t guess, aclTensor* outIndex, aclTensor* outLogits",
    );
    let args = format!(
        r#""logits":{{"dtype":"float16","shape":[1,16384]}},"topK":{{"dtype":"int32","shape":[1],"values":[{k}]}},
               "topP":{{"dtype":"float16","shape":[1],"values":[1]}},"q":null,"eps":1e-8,"needLogits":false,"guess":32,
               "outIndex":{{"dtype":"int64","shape":[1]}},"outLogits":{{"dtype":"float32","shape":[1,16384]}}"#
    );
    let case = case(&sample, &args);
    (sample, case)
}

#[test]
fn results_and_error_text_belong_to_their_own_call() {
    let (mut sandbox, _home) = start("all");
    let repeat = signature("aclnnRepeat", "aclTensor* self, aclIntArray* repeats, aclTensor* out");
    let mut call = |length: i64| {
        let args = format!(
            r#""self":{{"dtype":"int32","shape":[2],"strides":[3],"offset":1,"values":[5,6]}},
               "repeats":[2],"out":{{"dtype":"int32","shape":[{length}]}}"#
        );
        sandbox.call(&repeat, &case(&repeat, &args), &LAUNCH).unwrap()
    };
    let (refused, done) = (call(5), call(4));
    assert_eq!(refused.ending, Ending::Failed { phase: Phase::First, code: 161_002 });
    assert!(!refused.message.is_empty() && done.message.is_empty(), "{done:?}");
    let values = Dtype::Int32.decode_all(done.tensors[1].contents.as_ref().unwrap());
    assert!(values.map(|value| value.as_i128()).eq([5, 6, 5, 6]));
    assert!(sandbox.build().simulated && sandbox.build().id != start("none").0.build().id);
}

#[test]
fn a_device_fault_does_not_echo_into_the_next_call() {
    let (mut sandbox, _home) = start("all");
    for k in [0, 1] {
        let (sample, case) = sampling(k);
        sandbox.submit(&sample, &case, &LAUNCH).unwrap();
    }
    let fault = sandbox.collect().unwrap();
    assert_eq!(fault.ending, Ending::Failed { phase: Phase::Synchronize, code: 507_035 });
    assert_eq!(StatusClass::of(507_035, &fault.message), StatusClass::KernelFault);
    assert_eq!(Fault::parse(&fault.message).kernel.as_deref(), Some("TopKTopPSample"));
    assert!(sandbox.log_tail().contains("TopKTopPSample"));
    assert_eq!(sandbox.collect().unwrap().ending, Ending::Completed);
}

#[test]
fn deferred_calls_are_collected_in_order_whatever_overtakes_them() {
    let (mut sandbox, _home) = start("none");
    let repeat = signature("aclnnRepeat", "aclTensor* self, aclIntArray* repeats, aclTensor* out");
    let copy = |value: i128, length: i128| {
        let tensor = format!(r#"{{"dtype":"int32","shape":[{length}],"values":[{value}]}}"#);
        case(&repeat, &format!(r#""self":{tensor},"repeats":[1],"out":{tensor}"#))
    };
    let value = |seen: Observation| {
        let contents = seen.tensors[1].contents.as_ref().unwrap();
        Dtype::Int32.decode_all(contents).next().unwrap().as_i128()
    };
    let mut collected = Vec::new();
    for number in 0..100 {
        let length = 1 << (number % 19);
        match number % 30 {
            29 => sandbox.submit(&repeat, &copy(number, length), &LAUNCH).unwrap(),
            _ => sandbox.defer(&repeat, &copy(number, length), &LAUNCH).unwrap(),
        }
        if number % 7 == 0 {
            let options = CallOptions { executor_cache: number % 21 == 0, ..LAUNCH };
            assert_eq!(
                value(sandbox.call(&repeat, &copy(-number, length), &options).unwrap()),
                -number
            );
            collected.push(value(sandbox.collect().unwrap()));
        }
    }
    while sandbox.pending() > 0 {
        collected.push(value(sandbox.collect().unwrap()));
    }
    assert_eq!(collected, Vec::from_iter(0..100));
}

#[test]
fn the_log_of_a_call_alone_tells_of_no_other_call() {
    let (mut sandbox, _home) = start("all");
    for (k, faults) in [(0, 1), (0, 1), (1, 0)] {
        let (sample, case) = sampling(k);
        let (_, log) = sandbox.call_alone(&sample, &case, &LAUNCH).unwrap();
        assert_eq!(log.matches("kernel_name=TopKTopPSample").count(), faults, "{log}");
    }
}
