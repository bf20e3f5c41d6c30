//! A launch under `--sync`: wait, read the inputs, launch, and wait again.

use std::fs;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use super::Call;
use crate::linking::{Frame, Hook};
use crate::memory::{self, Read};
use crate::wire::Event;
use crate::{journal, runtime, state};

/// A program that goes on after its faults must not fill the disk.
const MAX_SAVED_CALLS: u32 = 4;

/// A fault stops every stream of a device, so each device runs one call at a time.
static TURNS: [Mutex<()>; 64] = [const { Mutex::new(()) }; 64];

/// An input's number, and its bytes if they could be read within the limit.
type Input = (u64, Option<Vec<u8>>);

pub fn launch(hook: &Hook, frame: &Frame) -> u64 {
    let [_, _, executor, stream] = frame.words();
    let turn = &TURNS[runtime::current_device() as usize % TURNS.len()];
    let _turn = turn.lock().unwrap_or_else(PoisonError::into_inner);
    let is_sound = state::lock().device.may_be_read() && wait_before(stream);
    let launch = state::lock().start_launch(hook, executor);
    let inputs = match &launch {
        Some((number, call)) if is_sound => read_inputs(*number, call, stream),
        _ => Vec::new(),
    };
    let result = super::enter(hook, frame, launch.as_ref().map(|launch| launch.0));
    let waited = (is_sound && result as i32 == 0).then(|| runtime::synchronise(stream));

    let mut state = state::lock();
    if let Some(status) = waited.filter(|&status| status != 0) {
        let call = launch.as_ref().map_or(0, |launch| launch.0);
        for (tensor, file) in save(inputs) {
            state.journal.write(Event::Saved { call, tensor, file: &file });
        }
        state.journal.write(Event::Faulted { call, operator: &hook.name, status });
        (state.device.has_failed, state.device.owed_error) = (true, Some((stream, status)));
    }
    state.finish_launch(launch.as_ref(), stream, result as i32);
    if waited == Some(0) {
        let order = state.next_number();
        state.waited(stream, order, 0);
    }
    result
}

/// Whether what was on the stream has ended well. If not, this call is not to blame.
fn wait_before(stream: u64) -> bool {
    let status = runtime::synchronise(stream);
    if status != 0 {
        let mut state = state::lock();
        state.fail(status);
        state.device.owed_error = Some((stream, status));
    }
    status == 0
}

/// Control tensors go to the journal at once. Of the others, the smallest are read first.
fn read_inputs(number: u64, call: &Call, stream: u64) -> Vec<Input> {
    let mut controls = Vec::new();
    for (tensor, _, from) in memory::controls(call) {
        controls.push(tensor);
        Read::Now { tensor, from }.make(number, stream);
    }
    let mut others: Vec<_> = call.inputs().filter(|input| !controls.contains(&input.0)).collect();
    others.sort_by_key(|(_, _, range)| memory::length(range));
    let mut room = state::settings().map_or(0, |settings| settings.save_limit as usize);
    let read = others.into_iter().map(|(tensor, _, range)| {
        let length = memory::length(&range);
        let fits = room.checked_sub(length).map(|left| room = left);
        (tensor, fits.and_then(|()| runtime::read(range.start, length)))
    });
    read.collect()
}

/// Gives each input's file in the library's folder, or no name.
fn save(inputs: Vec<Input>) -> Vec<(u64, String)> {
    static SAVED_CALLS: AtomicU32 = AtomicU32::new(0);
    let has_room = SAVED_CALLS.fetch_add(1, Relaxed) < MAX_SAVED_CALLS;
    let folder = state::folder().filter(|_| has_room);
    let saved = inputs.into_iter().map(|(tensor, bytes)| {
        let name = format!("{}-{tensor}", journal::unique_name());
        let written =
            folder.zip(bytes).and_then(|(to, bytes)| fs::write(to.join(&name), bytes).ok());
        (tensor, written.map_or_else(String::new, |()| name))
    });
    saved.collect()
}
