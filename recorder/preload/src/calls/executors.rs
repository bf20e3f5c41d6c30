//! Executors between their two phases, and those that a program launches again and again.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Call;
use super::handles::Object;
use crate::linking::{Frame, Hook};
use crate::state::{self, State};

pub struct Executor {
    call: Call,
    /// The call's number in the journal. A launch without one is a new call there.
    number: Option<u64>,
    is_repeatable: bool,
    /// It was given an address through a tensor that is not one of its own.
    has_unknown_addresses: bool,
}

impl Executor {
    pub fn new(call: Call, number: Option<u64>) -> Self {
        Self { call, number, is_repeatable: false, has_unknown_addresses: false }
    }
}

/// The call that a launch makes, with its number if it has one. A launch consumes its executor,
/// unless that is repeatable.
pub fn take(state: &mut State, handle: u64) -> Option<(Option<u64>, Call)> {
    let executor = state.executors.get_mut(&handle)?;
    if !executor.is_repeatable {
        return state.executors.remove(&handle).map(|executor| (executor.number, executor.call));
    }
    let mut call = executor.call.clone();
    for operand in &mut call.operands {
        let address = operand.tensor.address.load(Relaxed);
        operand.address = if executor.has_unknown_addresses { 0 } else { address };
    }
    Some((executor.number.take(), call))
}

pub fn set_repeatable(hook: &Hook, frame: &Frame) -> u64 {
    let ([handle], result) = (frame.words(), hook.call(frame));
    if let Some(executor) = state::lock().executors.get_mut(&handle) {
        executor.is_repeatable |= result as i32 == 0;
    }
    result
}

pub fn destroy(hook: &Hook, frame: &Frame) -> u64 {
    let [handle] = frame.words();
    state::lock().executors.remove(&handle);
    hook.call(frame)
}

pub fn set_address(hook: &Hook, frame: &Frame) -> u64 {
    let [executor, _, tensor, address] = frame.words();
    move_tensor(&mut state::lock(), executor, tensor, address);
    hook.call(frame)
}

pub fn set_member_address(hook: &Hook, frame: &Frame) -> u64 {
    let [executor, _, member, list, address] = frame.words();
    {
        let mut state = state::lock();
        let tensor = match state.objects.get(&list) {
            Some(Object::List(_, members)) => members.get(member as usize).copied(),
            _ => None,
        };
        move_tensor(&mut state, executor, tensor.unwrap_or(0), address);
    }
    hook.call(frame)
}

fn move_tensor(state: &mut State, executor: u64, tensor: u64, address: u64) {
    let tensor = state.tensor(tensor).cloned();
    tensor.iter().for_each(|tensor| tensor.address.store(address, Relaxed));
    if let Some(executor) = state.executors.get_mut(&executor) {
        let mut own = executor.call.operands.iter().map(|operand| &operand.tensor);
        let is_own = tensor.is_some_and(|tensor| own.any(|own| Arc::ptr_eq(own, &tensor)));
        executor.has_unknown_addresses |= !is_own;
    }
}
