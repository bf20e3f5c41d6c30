//! Fuzz jobs.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use npufuzz_agent::fuzz;
use npufuzz_agent::lab::{Device, DeviceError, Lab, LabSettings, Notebook};
use npufuzz_model::{
    Build, CallOptions, Case, Doubt, FuzzWork, HitSignature, JobResult, Kind, KnownRegion,
    Observation, ServedBy, Signature, Trace,
};
use npufuzz_sim::{BUGS, OPERATORS};

use crate::rig::{Rig, edited, parsed, shipped};

fn run(rig: &mut Rig, operator: &str, work: &FuzzWork) -> JobResult {
    let deadline = Instant::now() + Duration::from_secs(300);
    fuzz::run(&mut rig.lab(&shipped(operator)), work, deadline).unwrap()
}

/// A job of nothing but the bug's trigger.
fn triggering(bug: &str, cases: u64) -> (&'static str, FuzzWork) {
    let bug = BUGS.iter().find(|known| known.name == bug).unwrap();
    let saved = vec![parsed(&shipped(bug.operator), bug.trigger()); cases as usize];
    (bug.operator, FuzzWork { cases, saved, ..FuzzWork::default() })
}

fn known(signature: &HitSignature, region: &str) -> Vec<KnownRegion> {
    let (finding, signature) = ("known".to_owned(), signature.clone());
    vec![KnownRegion { finding, signature, region: region.to_owned() }]
}

#[test]
fn with_bugs_off_no_operator_gives_a_hit_without_doubt() {
    let mut rig = Rig::new("none");
    for operator in OPERATORS {
        let result = run(&mut rig, operator.name, &FuzzWork { cases: 100, ..FuzzWork::default() });
        assert!(result.counts.accepted > 0 && !result.behaviours.is_empty(), "{}", operator.name);
        for hit in result.hits.iter().flat_map(|hits| &hits.samples) {
            assert!(hit.doubt.is_some(), "{:?}: {} in {}", hit.signature, hit.actual, hit.case);
        }
    }
}

#[test]
fn hits_are_counted_with_few_samples_and_go_to_their_region() {
    let (operator, mut work) = triggering("repeat-early-return", 10);
    let mut rig = Rig::new("repeat-early-return");
    let new = run(&mut rig, operator, &work).hits.remove(0);
    assert_eq!((new.finding, new.count, new.first_case, new.samples.len()), (None, 10, 1, 3));
    work.known_regions = known(&new.samples[0].signature, "'out-shape' in broken");
    let again = run(&mut rig, operator, &work).hits.remove(0);
    assert_eq!((again.finding.as_deref(), again.count), (Some("known"), 10));
}

#[test]
fn a_job_ends_after_a_few_faults_and_skips_them_once_they_are_mapped() {
    let (operator, mut work) = triggering("top-k-zero", 50);
    let mut rig = Rig::new("top-k-zero");
    let first = run(&mut rig, operator, &work);
    assert_eq!((first.counts.cases, first.indices, first.hits[0].count), (3, 3, 3));
    work.known_regions = known(&first.hits[0].samples[0].signature, "topK.min <= 0");
    let mapped = run(&mut rig, operator, &work);
    assert_eq!(mapped.indices, 50);
    assert!(mapped.counts.cases <= 1, "{:?}", mapped.counts);
}

#[test]
fn an_unmapped_hang_is_waited_out_once() {
    let (operator, work) = triggering("batch-norm-empty-batch", 50);
    let mut rig = Rig::new("batch-norm-empty-batch");
    let first = run(&mut rig, operator, &work);
    assert_eq!((first.counts.cases, first.hits[0].samples[0].signature.kind), (1, Kind::Hang));
    let second = run(&mut rig, operator, &work);
    assert_eq!((second.counts.cases, second.hits.len()), (1, 0));
}

#[test]
fn a_refused_known_good_call_pauses_the_operator() {
    let contract = edited("aclnnRepeat", |spec| {
        spec.args["out"].shape = None;
        spec.example = spec.example.as_ref().map(|example| example.replace("[6,8]", "[6,9]"));
    });
    let (work, deadline) = (FuzzWork { cases: 50, ..FuzzWork::default() }, Instant::now());
    let result = fuzz::run(&mut Rig::new("none").lab(&contract), &work, deadline).unwrap();
    assert!(result.pause.unwrap().contains("161002"));
    assert_eq!((result.counts.cases, result.hits.len()), (0, 1));
    assert_eq!(result.hits[0].samples[0].doubt, Some(Doubt::ExampleRefused));
}

#[test]
fn a_known_good_call_that_is_not_promised_on_this_soc_pauses_nothing() {
    let contract = edited("aclnnRepeat", |spec| {
        let rule = "holds = \"soc == '950' || out.shape != [6, 9]\"\notherwise = 'unspecified'";
        spec.rules.insert("only-950".to_owned(), toml::from_str(rule).unwrap());
        spec.args["out"].shape = None;
        spec.example = spec.example.as_ref().map(|example| example.replace("[6,8]", "[6,9]"));
    });
    let work = FuzzWork { cases: 5, ..FuzzWork::default() };
    let deadline = Instant::now() + std::time::Duration::from_secs(300);
    let result = fuzz::run(&mut Rig::new("none").lab(&contract), &work, deadline).unwrap();
    assert_eq!((result.pause, result.counts.cases), (None, 5));
}

#[test]
fn a_fault_s_history_is_in_the_order_in_which_calls_ran() {
    let mut rig = Rig::new("flip-leftover-mask");
    let (contract, mut faults) = (shipped("aclnnFlip"), Vec::new());
    for seed in 0..3 {
        let result =
            run(&mut rig, "aclnnFlip", &FuzzWork { seed, cases: 2000, ..Default::default() });
        faults.extend(result.hits.into_iter().flat_map(|hits| hits.samples));
    }
    assert!(faults.len() >= 3, "{faults:?}");
    for fault in faults {
        let mut lab = rig.lab(&contract);
        lab.restart().unwrap();
        lab.play(&fault.history).unwrap();
        assert!(lab.shows(&fault.case, &fault).unwrap().is_some(), "{fault:?}");
    }
}

#[test]
fn known_wrong_results_are_only_sampled() {
    let mut work = FuzzWork { cases: 400, ..FuzzWork::default() };
    let wrong =
        |work: &FuzzWork| run(&mut Rig::new("softmax-repeat-count"), "aclnnSoftmax", work).hits;
    let unmapped = wrong(&work).remove(0);
    work.known_regions = known(&unmapped.samples[0].signature, "self.shape[dim] <= 8");
    let mapped: u64 = wrong(&work).iter().map(|hits| hits.count).sum();
    assert!(mapped * 2 < unmapped.count, "{mapped} of {}", unmapped.count);
}

/// A device whose library reports a tiling key, and whose calls seem to take longer than they do.
struct Keyed<'a> {
    device: &'a mut dyn Device,
    key: fn(&Case) -> Option<usize>,
    delay: fn(&Case) -> Duration,
    pending: VecDeque<Case>,
    last_key: Option<usize>,
    collected: Vec<Case>,
    /// The cases that ran outside the queue with their results read back, as the oracles' do.
    examined: Vec<Case>,
}

impl<'a> Keyed<'a> {
    fn new(
        rig: &'a mut Rig,
        key: fn(&Case) -> Option<usize>,
        delay: fn(&Case) -> Duration,
    ) -> Self {
        let (pending, collected, examined) = Default::default();
        Self { device: &mut rig.sandbox, key, delay, pending, last_key: None, collected, examined }
    }

    fn fuzz_softmax(&mut self, cases: u64) -> JobResult {
        let (settings, mut notebook) = (LabSettings::default(), Notebook::default());
        let mut lab = Lab::new(self, shipped("aclnnSoftmax"), &settings, &mut notebook);
        let deadline = Instant::now() + Duration::from_secs(300);
        fuzz::run(&mut lab, &FuzzWork { cases, ..FuzzWork::default() }, deadline).unwrap()
    }
}

fn rank(case: &Case) -> usize {
    case.tensors().next().map_or(0, |(_, tensor)| tensor.rank())
}

impl Device for Keyed<'_> {
    fn build(&self) -> &Build {
        self.device.build()
    }

    fn served_by(
        &mut self,
        signature: &Signature,
    ) -> Result<Result<ServedBy, String>, DeviceError> {
        self.device.served_by(signature)
    }

    fn call(
        &mut self,
        signature: &Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<Observation, DeviceError> {
        self.last_key = (self.key)(case);
        self.examined.extend(options.read_back.then(|| case.clone()));
        self.device.call(signature, case, options)
    }

    fn submit(
        &mut self,
        signature: &Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<(), DeviceError> {
        self.pending.push_back(case.clone());
        self.device.submit(signature, case, options)
    }

    fn collect(&mut self) -> Result<Observation, DeviceError> {
        let (case, mut observation) = (self.pending.pop_front().unwrap(), self.device.collect()?);
        self.last_key = (self.key)(&case);
        observation.elapsed += (self.delay)(&case);
        self.collected.push(case);
        Ok(observation)
    }

    fn take_trace(&mut self) -> Trace {
        let Some(key) = self.last_key else { return Trace::default() };
        let launch = format!(r#"{{"kernel":"Softmax","tiling_key":{key},"cores":1}}"#);
        Trace::from_json(format!(r#"{{"launches":[{launch}]}}"#).as_bytes()).unwrap()
    }

    fn cancel(&mut self) -> Result<(), DeviceError> {
        self.pending.clear();
        self.device.cancel()
    }

    fn restart(&mut self) -> Result<(), DeviceError> {
        self.device.restart()
    }

    fn log_tail(&mut self) -> String {
        self.device.log_tail()
    }
}

#[test]
fn each_new_tiling_key_is_a_behaviour() {
    let (mut rig, work) = (Rig::new("none"), FuzzWork { cases: 200, ..FuzzWork::default() });
    let untraced = run(&mut rig, "aclnnSoftmax", &work).behaviours;
    let mut keyed = Keyed::new(&mut rig, |case| Some(rank(case)), |_| Duration::ZERO);
    let traced = keyed.fuzz_softmax(work.cases).behaviours;
    assert!(traced.len() > untraced.len() + 8, "{} for {}", traced.len(), untraced.len());
    assert!((1..=4).all(|key| traced.iter().any(|(_, case)| rank(case) == key)));
}

fn is_large(case: &Case) -> bool {
    case.bytes() > Some(64 << 10)
}

fn slow_if_large(case: &Case) -> Duration {
    Duration::from_secs(is_large(case).into())
}

#[test]
fn a_key_s_first_case_meets_the_oracles_however_slow_it_is() {
    let mut rig = Rig::new("none");
    let mut keyed = Keyed::new(&mut rig, |case| Some(is_large(case).into()), slow_if_large);
    keyed.fuzz_softmax(64);
    let first = keyed.collected.iter().find(|case| is_large(case)).unwrap();
    assert!(keyed.examined.contains(first), "{first}");
}

#[test]
fn on_the_simulator_s_own_kernels_the_seed_alone_picks_the_cases() {
    let cases = |delay| -> BTreeSet<_> {
        let mut rig = Rig::new("none");
        let mut keyed = Keyed::new(&mut rig, |_| None, delay);
        keyed.fuzz_softmax(150);
        assert!(keyed.collected.iter().any(is_large));
        keyed.collected.iter().map(Case::to_string).collect()
    };
    assert_eq!(cases(slow_if_large), cases(|_| Duration::ZERO));
}
