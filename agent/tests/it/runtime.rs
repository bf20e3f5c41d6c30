//! The habits of a real runtime, which the simulator shares.

use std::time::Duration;

use npufuzz_agent::lab::{Examination, Thoroughness};
use npufuzz_model::{Case, Ending, Fault, Kind, Phase, StatusClass};

use crate::rig::{Rig, call, edited, parsed, shipped};

fn examine(rig: &mut Rig, trigger_and_control: &str) -> Examination {
    let trigger = trigger_and_control.lines().last().unwrap();
    let contract = shipped(&Case::from_json(trigger).unwrap().operator);
    rig.lab(&contract).examine(&parsed(&contract, trigger), Thoroughness::AlwaysOn).unwrap()
}

const HANG: &str = include_str!("../../../sim/cases/batch-norm-empty-batch.jsonl");

#[test]
fn a_hang_is_waited_for_until_the_device_names_its_kernel() {
    let mut rig = Rig::new("batch-norm-empty-batch");
    let Examination { observation, hits, .. } = examine(&mut rig, HANG);
    assert_eq!(observation.ending, Ending::Failed { phase: Phase::Synchronize, code: 507_034 });
    assert!(
        Fault::parse(&observation.message).kernel.is_some() && hits[0].signature.kind == Kind::Hang
    );
}

#[test]
fn a_kernel_that_the_device_stops_before_its_time_is_no_hang() {
    let mut rig =
        Rig::with("batch-norm-empty-batch", "910b", &[("NPUFUZZ_SIM_TIME_OUT_STEP_US", "100")]);
    rig.settings.timeout = Duration::from_secs(60);
    let Examination { observation, hits, .. } = examine(&mut rig, HANG);
    assert!(matches!(observation.ending, Ending::NotRun { .. }) && hits.is_empty(), "{hits:?}");
}

#[test]
fn a_fault_among_bystanders_stands_and_an_assertion_is_dropped() {
    let contract = edited("aclnnGather", |spec| spec.complete = false);
    let gather = |length: u32, index: u32| {
        let args = format!(
            r#""self":{{"dtype":"float32","shape":[{length}]}},"dim":0,
               "index":{{"dtype":"int64","shape":[2],"values":[{index}]}},"out":{{"dtype":"float32","shape":[2]}}"#
        );
        call(&contract, &args)
    };
    for soc in ["910b", "950"] {
        let mut rig = Rig::on("gather-long-axis", soc);
        let mut examine = |case| rig.lab(&contract).examine(&case, Thoroughness::AlwaysOn).unwrap();
        let asserted = examine(gather(8, 8));
        let message = &asserted.observation.message;
        assert!(
            message.ends_with("[ASSERT] Assertion `the index is in range' failed.\n"),
            "{message}"
        );
        assert_eq!(asserted.kinds(), []);

        let faulted = examine(gather(16_384, 0));
        let message = &faulted.observation.message;
        assert!(
            message.contains("timeout or trap error") && !message.contains("ASSERT"),
            "{message}"
        );
        assert_eq!(faulted.kinds(), [Kind::DeviceFault]);
        assert_ne!(Fault::parse(message).error_code.unwrap(), "0");
    }
}

#[test]
fn deterministic_mode_holds_where_a_process_reads_it_once() {
    let contract = shipped("aclnnInplaceScatter");
    let racing = call(
        &contract,
        r#""selfRef":{"dtype":"float32","shape":[4]},"dim":0,"index":{"dtype":"int64","shape":[2],"values":[1]},
           "src":{"dtype":"float32","shape":[2],"values":[5,7]},"reduce":0"#,
    );
    let ordered = Case { deterministic: true, ..racing.clone() };
    for release in ["8.5", "9.0", "9.1"] {
        let mut rig = Rig::with("none", "950", &[("NPUFUZZ_SIM_RELEASE", release)]);
        let mut results = [(); 2].map(|()| std::collections::HashSet::new());
        let mut processes = std::collections::HashSet::new();
        for (mode, case) in [&racing, &ordered].into_iter().enumerate().cycle().take(80) {
            let seen = rig.lab(&contract).examine(case, Thoroughness::Sampled).unwrap();
            assert_eq!(seen.kinds(), [], "{release}");
            results[mode].insert(seen.observation.tensors[0].contents.clone());
            rig.lab(&contract).play(std::slice::from_ref(case)).unwrap();
            processes.insert(rig.sandbox.process_id());
        }
        assert_eq!(results.map(|results| results.len()), [2, 1], "{release}");
        assert_eq!(processes.len(), if release == "9.1" { 1 } else { 2 });
    }
}

#[test]
fn a_missing_kernel_is_no_refusal_in_the_words_of_any_release() {
    let contract = shipped("aclnnRepeat");
    for (release, words) in [("8.5", "does not support opType"), ("9.1", "verification failed")] {
        let settings =
            [("NPUFUZZ_SIM_RELEASE", release), ("NPUFUZZ_SIM_KERNELS", "all,-aclnnRepeat")];
        let mut rig = Rig::with("none", "910b", &settings);
        let seen = rig
            .lab(&contract)
            .examine(contract.example().unwrap(), Thoroughness::AlwaysOn)
            .unwrap();
        let (ending, message) = (&seen.observation.ending, &seen.observation.message);
        assert_eq!(*ending, Ending::Failed { phase: Phase::First, code: 161_001 });
        assert!(message.contains(words), "{message}");
        assert_eq!(StatusClass::of(161_001, message), StatusClass::Environment);
        assert!(seen.hits.iter().all(|hit| hit.doubt.is_some()), "{:?}", seen.hits);
    }
}
