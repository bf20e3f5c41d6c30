//! The executor cache of torch_npu, which launches a repeated call without any first phase.
//!
//! The framework lists its tensors' addresses and looks a key up. After a miss it calls the first
//! phase, which shows what the key stands for. A hit is then that call at the listed addresses.

use std::cell::{Cell, RefCell};
use std::hash::{DefaultHasher, Hasher};
use std::slice;

use super::Call;
use super::executors::Executor;
use crate::linking::{Frame, Hook};
use crate::state::{self, State};

const MAX_CALLS: usize = 32_768;
const MAX_ADDRESSES: usize = 1 << 16;
/// The size of the framework's buffer. It gives a greater length for a call that has no key.
const MAX_KEY_BYTES: u64 = 8192;

thread_local! {
    static ADDRESSES: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
    static MISSED_KEY: Cell<Option<u64>> = const { Cell::new(None) };
}

pub fn begin(hook: &Hook, frame: &Frame) -> u64 {
    MISSED_KEY.set(None);
    with_addresses(Vec::clear);
    hook.call(frame)
}

pub fn add_address(hook: &Hook, frame: &Frame) -> u64 {
    let [address] = frame.words();
    with_addresses(|all| all.extend((all.len() < MAX_ADDRESSES).then_some(address)));
    hook.call(frame)
}

pub fn find_by_hash(hook: &Hook, frame: &Frame) -> u64 {
    match frame.words() {
        [0] => hook.call(frame),
        [hash] => find(hook, frame, hash),
    }
}

pub fn find_by_bytes(hook: &Hook, frame: &Frame) -> u64 {
    let [start @ 1..=u64::MAX, length @ 1..=MAX_KEY_BYTES] = frame.words() else {
        return hook.call(frame);
    };
    let mut hasher = DefaultHasher::new();
    // SAFETY: the real function is about to read the same key.
    hasher.write(unsafe { slice::from_raw_parts(start as *const u8, length as usize) });
    find(hook, frame, hasher.finish())
}

/// The key whose miss led to the first phase that this thread is entering.
pub fn take_miss() -> Option<u64> {
    MISSED_KEY.take()
}

/// Only if the listed addresses are the call's own can a hit be put together from them.
pub fn remember(state: &mut State, key: u64, call: &Call) {
    let own = call.operands.iter().map(|operand| operand.address);
    if with_addresses(|listed| listed.iter().copied().eq(own)) == Some(true) {
        if state.cached_calls.len() >= MAX_CALLS {
            state.cached_calls.clear();
        }
        state.cached_calls.insert(key, call.clone());
    }
}

/// A key whose call is not known is made to miss, so that the framework calls the first phase.
fn find(hook: &Hook, frame: &Frame, key: u64) -> u64 {
    let known = state::lock().cached_calls.get(&key).cloned().and_then(at_listed_addresses);
    match known.map(|call| (hook.call(frame), call)) {
        Some((executor @ 1.., call)) => {
            state::lock().executors.insert(executor, Executor::new(call, None));
            executor
        }
        _ => {
            MISSED_KEY.set(Some(key));
            0
        }
    }
}

fn at_listed_addresses(mut call: Call) -> Option<Call> {
    let fits = with_addresses(|listed| {
        call.operands.iter_mut().zip(&*listed).for_each(|(operand, &at)| operand.address = at);
        listed.len() == call.operands.len()
    });
    fits?.then_some(call)
}

/// `None` while the thread is ending.
fn with_addresses<T>(use_them: impl FnOnce(&mut Vec<u64>) -> T) -> Option<T> {
    ADDRESSES.try_with(|addresses| use_them(&mut addresses.borrow_mut())).ok()
}
