//! PyTorch on the CPU as a reference, in one optional worker process for all devices.

mod deaths;
mod modules;
mod request;
mod worker;

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use npufuzz_contract::{Contract, Reference};
use npufuzz_model::{Arg, Case, Direction, Number, Slot, Soc};

use deaths::Deaths;
use request::Request;
use worker::Worker;

const PYTHON_VARIABLE: &str = "NPUFUZZ_PYTHON";

pub struct PyTorch {
    python: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// `None` until it is first needed.
    worker: Option<Result<Worker, String>>,
    deaths: Deaths,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    /// The call's own dtypes, with their rounding and overflow.
    Native,
    Double,
}

impl PyTorch {
    /// Under the Python that `NPUFUZZ_PYTHON` names, or `python3`; an empty value turns it off.
    pub fn shared() -> &'static Self {
        static SHARED: std::sync::LazyLock<PyTorch> = std::sync::LazyLock::new(|| PyTorch {
            python: std::env::var_os(PYTHON_VARIABLE).unwrap_or_else(|| "python3".into()).into(),
            state: Mutex::default(),
        });
        &SHARED
    }

    /// PyTorch's version, or why the reference is off.
    pub fn version(&self) -> Result<String, String> {
        self.worker(&mut self.state()).map(|worker| worker.version.clone())
    }

    /// The packed elements that the contract's counterpart gives for each output that it covers.
    pub fn compute(
        &self,
        contract: &Contract,
        case: &Case,
        soc: Soc,
        precision: Precision,
    ) -> Result<Vec<(Slot, Vec<u8>)>, String> {
        let (scope, mut state) = (contract.scope(case, soc), self.state());
        let reference = contract.reference_for(case, soc).ok_or("the call has no counterpart")?;
        if case.args.values().flat_map(Arg::members).any(is_past_int64) {
            return Err("PyTorch would get a number of the call as a float".into());
        }
        if state.deaths.is_resting(&case.operator, Instant::now()) {
            return Err("the counterpart keeps ending the worker".into());
        }
        let worker = self.worker(&mut state)?;
        let slots = result_slots(contract, reference, case);
        let mut request = Request::new(contract, reference, case);
        let json = request.json(reference, &scope, &slots, precision)?;
        let reply = worker.ask(&json, &request.tensors).map_err(|error| {
            state.worker = None;
            state.deaths.note(&case.operator, Instant::now());
            format!("the worker ended: {error}")
        })?;
        let results = slots.into_iter().zip(reply?).filter_map(|(slot, bytes)| slot.zip(bytes));
        Ok(results.map(|(slot, bytes)| (slot, request.packed(slot, bytes))).collect())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn worker<'a>(&self, state: &'a mut State) -> Result<&'a mut Worker, String> {
        let start = || match self.python.as_os_str().is_empty() {
            true => Err(format!("{PYTHON_VARIABLE} is empty")),
            false => Worker::start(&self.python)
                .map_err(|error| format!("{}: {error}", self.python.display())),
        };
        state.worker.get_or_insert_with(start).as_mut().map_err(|reason| reason.clone())
    }
}

fn is_past_int64(arg: &Arg) -> bool {
    matches!(arg.as_number(), Some(Number::Int(value)) if i64::try_from(value).is_err())
}

/// For each of the function's results, the tensor that it stands for; a list takes one a member.
fn result_slots(contract: &Contract, reference: &Reference, case: &Case) -> Vec<Option<Slot>> {
    let params = &contract.signature.params;
    let with = |direction| {
        params.iter().filter(move |param| param.direction == direction).map(|param| &param.name)
    };
    let candidates = [
        reference.results.iter().collect(),
        with(Direction::Out).collect(),
        with(Direction::InOut).collect(),
    ];
    let names: Vec<&String> =
        candidates.into_iter().find(|names: &Vec<_>| !names.is_empty()).unwrap_or_default();
    let slots_of = |name: &String| {
        let param = contract.signature.position(name);
        let slots: Vec<_> = case
            .tensors()
            .filter(|(slot, _)| Some(slot.param) == param)
            .map(|(slot, _)| Some(slot))
            .collect();
        if slots.is_empty() { vec![None] } else { slots }
    };
    names.into_iter().flat_map(slots_of).collect()
}
