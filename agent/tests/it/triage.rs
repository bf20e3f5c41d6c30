//! Triage on the simulator's bugs, and on faults that a test rigs into its sound operators.

mod doubts;
mod evidence;
mod fresh;
mod model;
mod planted;
mod regions;
mod repeats;

use std::sync::Arc;
use std::time::{Duration, Instant};

use npufuzz_agent::lab::{Device, DeviceError, Lab, LabSettings, Notebook, Thoroughness};
use npufuzz_agent::triage;
use npufuzz_contract::{Contract, Expr, Scope};
use npufuzz_model::{
    Build, CallOptions, Case, Ending, Hit, KnownRegion, Observation, Overrun, Phase, Reliability,
    Score, ServedBy, Signature, Stage, Tensor, Trace, TriageResult, TriageWork,
};
use serde_json::{Value, json};

use crate::rig::{Rig, edited, excuses_on, parsed, shipped};

/// Sees the process's calls, the present one last, and may replace how that ends.
type Script = Box<dyn FnMut(&[Case]) -> Option<Ending>>;

/// The stray accesses that a call's trace lists.
type Accesses = Box<dyn Fn(&Case) -> Vec<Value>>;

const FAULT: Ending = Ending::Failed { phase: Phase::Synchronize, code: 507_035 };

struct Rigged {
    simulator: Rig,
    script: Script,
    calls: Vec<Case>,
    rigged_calls: usize,
    /// The accepted calls that leave `*executor` unwritten.
    lacks_executor: fn(&Case) -> bool,
    /// What every call logs.
    error_text: &'static str,
    accesses: Accesses,
    /// The call that the operator makes of the one that it is given.
    misreads: fn(&Case) -> Case,
    /// The completed calls that write their last block whole.
    rounds_up: fn(&Case) -> bool,
}

struct Bench {
    device: Rigged,
    notebook: Notebook,
    contract: Arc<Contract>,
    settings: LabSettings,
    known_regions: Vec<KnownRegion>,
    thoroughness: Thoroughness,
}

struct Triaged {
    hit: Hit,
    control: Case,
    region: String,
    score: Score,
}

impl Bench {
    fn new(operator: &str, bugs: &str) -> Self {
        Self::on(Rig::new(bugs), operator)
    }

    fn on(simulator: Rig, operator: &str) -> Self {
        Self {
            device: Rigged {
                simulator,
                script: Box::new(|_| None),
                calls: Vec::new(),
                rigged_calls: 0,
                lacks_executor: |_| false,
                error_text: "",
                accesses: Box::new(|_| Vec::new()),
                misreads: Case::clone,
                rounds_up: |_| false,
            },
            notebook: Notebook::default(),
            contract: shipped(operator),
            settings: LabSettings::default(),
            known_regions: Vec::new(),
            thoroughness: Thoroughness::AlwaysOn,
        }
    }

    fn rigged(operator: &str, rig: impl FnMut(&[Case]) -> Option<Ending> + 'static) -> Self {
        let mut bench = Self::new(operator, "none");
        bench.device.script = Box::new(rig);
        bench
    }

    fn case(&self, args: Value) -> Case {
        let case = json!({"operator": self.contract.operator(), "args": args});
        parsed(&self.contract, &case.to_string())
    }

    fn lab(&mut self) -> Lab<'_> {
        Lab::new(&mut self.device, self.contract.clone(), &self.settings, &mut self.notebook)
    }

    fn hit(&mut self, case: &Case) -> Option<Hit> {
        let thoroughness = self.thoroughness;
        self.lab().examine(case, thoroughness).unwrap().hits.pop()
    }

    fn stage(&mut self, stage: Stage, hit: &Hit, reliability: Reliability) -> TriageResult {
        self.tested_stage(stage, hit, reliability).0
    }

    fn tested_stage(
        &mut self,
        stage: Stage,
        hit: &Hit,
        reliability: Reliability,
    ) -> (TriageResult, Score) {
        let work = TriageWork {
            finding: "test".to_owned(),
            stage,
            hit: hit.clone(),
            reliability,
            related: Vec::new(),
            known_regions: self.known_regions.clone(),
            runs: 4,
        };
        let deadline = Instant::now() + Duration::from_secs(600);
        let (result, test) = triage::run_and_test(&mut self.lab(), &work, deadline).unwrap();
        (result, test.map(|test| test.score).unwrap_or_default())
    }

    /// Takes a case through all stages, and checks what holds for every finding.
    fn triage(&mut self, case: &Case) -> Triaged {
        // All runs of a race may come out alike.
        let hit = (0..5).find_map(|_| self.hit(case)).expect("the case has a hit");
        let confirmed = self.stage(Stage::Confirm, &hit, Reliability::default());
        let shrunk = self.stage(Stage::Shrink, &confirmed.hit.unwrap(), confirmed.reliability);
        let (mapped, score) =
            self.tested_stage(Stage::Map, &shrunk.hit.unwrap(), confirmed.reliability);
        let (hit, control) = (mapped.hit.unwrap(), mapped.control.unwrap());
        let region = mapped.trigger.unwrap().to_string();
        assert!(self.holds(&region, &hit.case), "{region} on {}", hit.case);
        assert!(!self.holds(&region, &control), "{region} on {control}");
        assert_eq!(self.hit(&control).filter(|hit| hit.doubt.is_none()), None);
        Triaged { hit, control, region, score }
    }

    fn holds(&self, region: &str, case: &Case) -> bool {
        let soc = self.device.build().soc;
        let broken = self.contract.judge(case, soc).broken_ids();
        Expr::parse(region).unwrap().holds(&Scope::new(case, soc).with_broken(&broken))
    }
}

fn tensor(dtype: &str, shape: &[i64]) -> Value {
    json!({"dtype": dtype, "shape": shape})
}

fn repeat(shape: &[i64], repeats: &[i64], out: &[i64]) -> Value {
    json!({"self": tensor("float32", shape), "repeats": repeats, "out": tensor("float32", out)})
}

fn shape(case: &Case) -> &[i64] {
    case.args[0].as_tensor().map_or(&[], |tensor| &tensor.shape)
}

fn whole_last_block(output: &Tensor) -> Option<Overrun> {
    let storage_bytes = output.storage_bytes()?;
    let (first, changed_bytes) =
        (storage_bytes as i64, storage_bytes.next_multiple_of(32) - storage_bytes);
    let (last, expected, found) = (first + changed_bytes as i64 - 1, Vec::new(), Vec::new());
    (changed_bytes > 0).then_some(Overrun {
        first,
        last,
        changed_bytes,
        storage_bytes,
        expected,
        found,
    })
}

impl Device for Rigged {
    fn build(&self) -> &Build {
        self.simulator.sandbox.build()
    }

    fn served_by(&mut self, of: &Signature) -> Result<Result<ServedBy, String>, DeviceError> {
        self.simulator.sandbox.served_by(of)
    }

    fn call(
        &mut self,
        signature: &Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<Observation, DeviceError> {
        let mut observation =
            self.simulator.sandbox.call(signature, &(self.misreads)(case), options)?;
        if let Some(output) = observation.tensors.last_mut().filter(|_| (self.rounds_up)(case)) {
            output.overrun = whole_last_block(case.tensor(output.slot).unwrap());
        }
        self.calls.push(case.clone());
        observation.has_executor &= !(self.lacks_executor)(case);
        observation.message.push_str(self.error_text);
        let is_accepted = matches!(observation.ending, Ending::Accepted | Ending::Completed);
        if is_accepted && let Some(ending) = (self.script)(&self.calls) {
            (observation.ending, observation.tensors) = (ending, Vec::new());
            self.rigged_calls += 1;
            self.calls.pop();
            observation.history = std::mem::take(&mut self.calls);
        }
        Ok(observation)
    }

    fn submit(&mut self, _: &Signature, _: &Case, _: &CallOptions) -> Result<(), DeviceError> {
        unreachable!("triage makes one call at a time")
    }

    fn collect(&mut self) -> Result<Observation, DeviceError> {
        unreachable!("triage makes one call at a time")
    }

    fn take_trace(&mut self) -> Trace {
        let accesses = self.calls.last().map(&self.accesses).unwrap_or_default();
        Trace::from_json(json!({ "accesses": accesses }).to_string().as_bytes()).unwrap()
    }

    fn cancel(&mut self) -> Result<(), DeviceError> {
        Ok(())
    }

    fn restart(&mut self) -> Result<(), DeviceError> {
        self.calls.clear();
        Device::restart(&mut self.simulator.sandbox)
    }

    fn log_tail(&mut self) -> String {
        self.simulator.sandbox.log_tail()
    }
}
