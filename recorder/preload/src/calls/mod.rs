//! The two phases of an operator, which may run on different threads.

mod arguments;
pub mod executors;
pub mod framework_cache;
pub mod handles;
mod synchronous;

use std::ops::Range;
use std::sync::Arc;

use executors::Executor;
use handles::Tensor;

use crate::linking::{Frame, Hook};
use crate::state::{self, State};
use crate::wire::{Event, Plan, put_number};
use crate::{memory, runtime};

#[derive(Clone)]
pub struct Call {
    /// What [`Event::Began`] has, up to the overlaps.
    description: Vec<u8>,
    /// Its tensors, in the order of its arguments.
    operands: Vec<Operand>,
}

#[derive(Clone)]
pub struct Operand {
    pub tensor: Arc<Tensor>,
    /// Of its storage; 0 if that is not known.
    address: u64,
    is_read: bool,
    is_written: bool,
}

/// A call that is being launched, with its number in the journal.
type Launch = (u64, Call);

pub fn first_phase(hook: &Hook, frame: &Frame) -> u64 {
    let lookup = framework_cache::take_miss();
    let Some((number, call, executor_place)) = state::lock().begin(hook, frame) else {
        return hook.call(frame);
    };
    let result = enter(hook, frame, Some(number));
    let mut state = state::lock();
    state.journal.write(Event::Planned { call: number, status: result as i32 });
    if result as i32 == 0 && executor_place != 0 {
        // SAFETY: the first phase has just written its executor there.
        let executor = unsafe { (executor_place as *const u64).read_unaligned() };
        if let Some(key) = lookup {
            framework_cache::remember(&mut state, key, &call);
        }
        state.executors.insert(executor, Executor::new(call, Some(number)));
    }
    result
}

pub fn second_phase(hook: &Hook, frame: &Frame) -> u64 {
    let [_, _, executor, stream] = frame.words();
    let mut state = state::lock();
    if state::settings().is_some_and(|settings| settings.synchronises) && state.device.may_be_read()
    {
        drop(state);
        return synchronous::launch(hook, frame);
    }
    let launch = state.start_launch(hook, executor);
    let reads = launch
        .as_ref()
        .map(|(number, call)| (*number, state.note_controls(*number, call, Some(stream))));
    drop(state);
    if let Some((number, reads)) = reads {
        reads.into_iter().for_each(|read| read.make(number, stream));
    }
    let result = enter(hook, frame, launch.as_ref().map(|launch| launch.0));
    state::lock().finish_launch(launch.as_ref(), stream, result as i32);
    result
}

/// Runs a phase of the call with this number. An exception must not pass for a death in it.
fn enter(hook: &Hook, frame: &Frame, call: Option<u64>) -> u64 {
    struct Unwinding(u64);
    impl Drop for Unwinding {
        fn drop(&mut self) {
            state::lock().journal.write(Event::Threw { call: self.0 });
        }
    }
    let unwinding = call.map(Unwinding);
    let result = hook.call(frame);
    std::mem::forget(unwinding);
    result
}

impl State {
    /// Gives the call's number, the call and the place of its executor.
    fn begin(&mut self, hook: &Hook, frame: &Frame) -> Option<(u64, Call, u64)> {
        let plan = self.plan(hook).ok_or("");
        match plan.and_then(|plan| arguments::decode(self, &plan, frame)) {
            Ok((mut call, executor_place)) => {
                let number = self.announce(&mut call);
                self.note_controls(number, &call, None);
                Some((number, call, executor_place))
            }
            Err(reason) => {
                self.journal.write(Event::Undecoded { operator: &hook.name, reason });
                None
            }
        }
    }

    /// The recorder is asked once for each operator, so that it reads only the contracts in use.
    fn plan(&mut self, hook: &Hook) -> Option<Arc<Plan>> {
        let ask = || {
            let question = Event::Asked { operator: &hook.name, library: hook.library.to_bytes() };
            Plan::from_bytes(&self.journal.ask(question)?).map(Arc::new)
        };
        self.plans.entry(std::ptr::from_ref(hook) as u64).or_insert_with(ask).clone()
    }

    fn announce(&mut self, call: &mut Call) -> u64 {
        let (number, length) = (self.next_number(), call.description.len());
        let overlaps: Vec<_> = call.overlaps().collect();
        overlaps.iter().flatten().for_each(|&field| put_number(&mut call.description, field));
        self.journal.write(Event::Began { call: number, description: &call.description });
        call.description.truncate(length);
        number
    }

    fn start_launch(&mut self, hook: &Hook, executor: u64) -> Option<Launch> {
        self.memory.read_backs.collect(&mut self.journal);
        let Some((number, mut call)) = executors::take(self, executor) else {
            self.journal.write(Event::Untracked { operator: &hook.name });
            return None;
        };
        let number = number.unwrap_or_else(|| self.announce(&mut call));
        self.journal.write(Event::Launching { call: number });
        Some((number, call))
    }

    fn finish_launch(&mut self, launch: Option<&Launch>, stream: u64, status: i32) {
        if let Some((number, call)) = launch {
            let written =
                call.operands.iter().filter(|it| it.is_written && it.tensor.extent.is_some());
            written.for_each(|operand| self.note_kernel_write(stream, operand.range()));
            let order = self.next_number();
            self.journal.write(Event::Launched { call: *number, stream, order, status });
        } else {
            self.note_kernel_write(stream, None);
        }
        if runtime::is_device_error(status) {
            self.fail(status);
        }
    }
}

impl Call {
    /// The inputs that have bytes on the device, each with its number among the tensors.
    pub fn inputs(&self) -> impl Iterator<Item = (u64, &Operand, Range<u64>)> {
        let inputs = (0..).zip(&self.operands).filter(|(_, operand)| operand.is_read);
        inputs.filter_map(|(number, operand)| Some((number, operand, operand.range()?)))
    }

    /// Each output that overlaps an input: the two numbers, and how far after the input's storage
    /// the output's starts.
    fn overlaps(&self) -> impl Iterator<Item = [u64; 3]> {
        let outputs = (0..).zip(&self.operands).filter(|(_, operand)| !operand.is_read);
        outputs.filter_map(|(number, output)| {
            let written = output.range()?;
            let overlapped = self.inputs().filter(|(_, _, read)| memory::overlap(read, &written));
            let distance = |input: &Operand| output.address.wrapping_sub(input.address);
            let (other, input, _) = overlapped.min_by_key(|(_, input, _)| distance(input))?;
            Some([number, other, distance(input)])
        })
    }
}

impl Operand {
    fn range(&self) -> Option<Range<u64>> {
        let extent = self.tensor.extent.as_ref().filter(|_| self.address != 0)?;
        let end = self.address.checked_add(extent.end)?;
        Some(self.address + extent.start..end)
    }
}
