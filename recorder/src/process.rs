//! Follows one process's journal, and holds each call until it is known how it ended.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use npufuzz_recorder_preload::wire::{ALL_STREAMS, Event, Reader};
use rustc_hash::FxHashMap;

use crate::folder::Journal;
use crate::recording::Recording;
use crate::summary::Failure;
use crate::table::{Call, Mark};

/// Past this weight, the oldest open call is taken to have ended well.
const MAX_OPEN_BYTES: usize = 64 << 20;
/// So many of the launches that a process leaves unfinished are suspects.
const LAST_LAUNCHES: usize = 64;
/// A call that a process has been in for so long was not just interrupted.
const HANG: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Process {
    /// By their numbers in the journal.
    open: BTreeMap<u64, OpenCall>,
    open_bytes: usize,
    /// By stream: the order and number of each launch that no wait has settled.
    launches: FxHashMap<u64, VecDeque<(u64, u64)>>,
    /// A failure may be due to something else than the open launches.
    has_other_suspects: bool,
    events: Vec<u8>,
}

pub(crate) struct OpenCall {
    pub call: Call,
    pub time: u64,
    /// Since when the process is in one of its phases.
    entered: Option<Instant>,
}

impl Process {
    /// Reads what is new. False once the process has ended, and all its calls are in the table.
    pub fn follow(&mut self, journal: &mut Journal, recording: &mut Recording) -> bool {
        // Asked first, so that nothing is written after the last read.
        let has_ended = journal.has_ended();
        let (mut events, now) = (std::mem::take(&mut self.events), Instant::now());
        let is_intact = journal.ring.drain(&mut events);
        recording.has_changed |= !events.is_empty();
        let mut reader = Reader(&events);
        while let Some(event) = Event::read(&mut reader) {
            match event {
                Event::Asked { operator, library } => {
                    journal.ring.answer(&recording.plan(operator, library));
                }
                event => self.apply(event, now, recording),
            }
        }
        if !is_intact || !reader.0.is_empty() {
            recording.summary.warn("the program overwrote its journal, and calls were lost".into());
        }
        self.events = events;
        if has_ended {
            self.end(now, recording);
        }
        !has_ended
    }

    pub fn open_calls(&self) -> impl Iterator<Item = &OpenCall> {
        self.open.values()
    }

    fn apply(&mut self, event: Event<'_>, now: Instant, recording: &mut Recording) {
        match event {
            Event::Began { call: number, description } => {
                if let Some(call) = recording.begin(description) {
                    self.open_bytes += call.weight();
                    let open = OpenCall { call, time: recording.tick(), entered: Some(now) };
                    self.open.insert(number, open);
                }
                self.limit_open_calls(recording);
            }
            Event::Planned { call, status } => {
                self.change(call, |open| (open.call.status, open.entered) = (status, None));
                if status != 0 {
                    self.close(call, Mark::None, recording);
                }
            }
            Event::Contents { call, tensor, bytes } => {
                self.change(call, |open| open.call.set_contents(tensor, bytes));
            }
            Event::Launching { call } => self.change(call, |open| {
                open.call.contents.clear();
                (open.time, open.entered) = (recording.tick(), Some(now));
            }),
            Event::Launched { call, stream, order, status: 0 } => {
                self.change(call, |open| open.entered = None);
                let launches = self.launches.entry(stream).or_default();
                while launches.pop_front_if(|launch| !self.open.contains_key(&launch.1)).is_some() {
                }
                launches.push_back((order, call));
            }
            Event::Launched { call, status, .. } => {
                self.close_with_remark(call, &format!("the launch returned {status}"), recording);
            }
            Event::Threw { call } => {
                self.close_with_remark(call, "it threw an exception", recording)
            }
            Event::Synchronised { stream, order } => {
                for call in self.take_launches(stream, order) {
                    self.close(call, Mark::None, recording);
                }
            }
            Event::Failed { status } => self.fail(status, recording),
            Event::Saved { call, tensor, file } => {
                self.change(call, |open| recording.save(&mut open.call, tensor, file));
            }
            Event::Faulted { call, operator, status } => {
                if !self.open.contains_key(&call) {
                    let operator = operator.to_owned();
                    recording.summary.fail(Failure::Unrecorded { operator, status });
                }
                self.close(call, Mark::Faulted(status), recording);
                self.has_other_suspects = true;
            }
            Event::Undecoded { operator, reason } => recording.undecoded(operator, reason),
            Event::Untracked { operator } => {
                self.has_other_suspects = true;
                recording.untracked(operator);
            }
            Event::OtherWork {} => self.has_other_suspects = true,
            Event::Unwatched { library, reason } => {
                recording.summary.warn(format!("calls through {library} are missed: {reason}"));
            }
            Event::Asked { .. } => {}
        }
    }

    /// A fault is reported on every stream, so any open launch may have caused it.
    fn fail(&mut self, status: i32, recording: &mut Recording) {
        let suspects = self.take_launches(ALL_STREAMS, u64::MAX);
        let calls = suspects.iter().map(|call| self.open.get(call));
        let mut operators = BTreeMap::<String, u64>::new();
        for open in calls.flatten() {
            *operators.entry(open.call.arguments.operator.clone()).or_default() += 1;
        }
        let is_alone = suspects.len() == 1 && operators.len() == 1 && !self.has_other_suspects;
        if !is_alone {
            recording.summary.fail(Failure::AfterCalls { status, operators });
        }
        for call in suspects {
            self.close(
                call,
                if is_alone { Mark::Faulted(status) } else { Mark::Suspect },
                recording,
            );
        }
        // Later failures may only echo this one.
        self.has_other_suspects = true;
    }

    fn end(&mut self, now: Instant, recording: &mut Recording) {
        let unfinished = self.take_launches(ALL_STREAMS, u64::MAX);
        for &call in unfinished.iter().rev().take(LAST_LAUNCHES) {
            self.close(call, Mark::Suspect, recording);
        }
        for open in std::mem::take(&mut self.open).into_values() {
            let mark = match open.entered {
                Some(entered) if now - entered >= HANG => Mark::Hung,
                Some(_) => Mark::DiedIn,
                None => Mark::None,
            };
            recording.add(open, mark);
        }
    }

    /// The calls launched on a stream, or on all, before `order`.
    fn take_launches(&mut self, stream: u64, order: u64) -> Vec<u64> {
        let mut taken = Vec::new();
        self.launches.retain(|&own, launches| {
            if [own, ALL_STREAMS].contains(&stream) {
                taken.extend(launches.drain(..launches.partition_point(|launch| launch.0 < order)));
            }
            !launches.is_empty()
        });
        taken.sort_unstable();
        taken.into_iter().map(|(_, call)| call).collect()
    }

    fn change(&mut self, call: u64, change: impl FnOnce(&mut OpenCall)) {
        if let Some(open) = self.open.get_mut(&call) {
            self.open_bytes -= open.call.weight();
            change(open);
            self.open_bytes += open.call.weight();
        }
    }

    fn close(&mut self, call: u64, mark: Mark, recording: &mut Recording) {
        if let Some(open) = self.open.remove(&call) {
            self.open_bytes -= open.call.weight();
            recording.add(open, mark);
        }
    }

    fn close_with_remark(&mut self, call: u64, remark: &str, recording: &mut Recording) {
        if let Some(open) = self.open.get(&call) {
            recording.summary.remark(&open.call.arguments.operator, remark);
        }
        self.close(call, Mark::None, recording);
    }

    fn limit_open_calls(&mut self, recording: &mut Recording) {
        while self.open_bytes > MAX_OPEN_BYTES
            && let Some(&oldest) = self.open.keys().next()
        {
            self.close(oldest, Mark::None, recording);
        }
    }
}
