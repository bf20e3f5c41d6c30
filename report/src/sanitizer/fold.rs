//! Folding any number of reports into one entry per cause, in bounded memory.

use std::collections::{HashMap, VecDeque};

use indexmap::IndexMap;
use npufuzz_model::{Case, Doubt, Hit, HitSignature, Kind};

use super::Cause;
use super::artefacts::{Artefacts, Fit};
use super::record::{self, Record};

/// Past this, new causes share one entry.
const MAX_CAUSES: usize = 500;
/// How many addresses wait for a neighbour before the oldest is settled without one.
const MAX_WAITING: usize = 200_000;
const MAX_SAMPLE_BYTES: usize = 2000;
const UNKNOWN: &str = "unknown";

pub(super) struct Fold<'a> {
    artefacts: &'a Artefacts,
    /// By operator and cause.
    causes: IndexMap<(String, String), Cause>,
    waiting: HashMap<Place, Waiting>,
    arrivals: VecDeque<Place>,
    /// A leak names no kernel, and is put down to the last one that ran.
    last_operator: String,
}

/// The artefact's entry, the size and the address.
type Place = (usize, u64, u64);

struct Waiting {
    /// The entry that the reports go to if no neighbour comes.
    own_cause: usize,
    count: u64,
    has_neighbour: bool,
    sample: Option<Box<str>>,
}

impl<'a> Fold<'a> {
    pub fn new(artefacts: &'a Artefacts) -> Self {
        let (causes, waiting, arrivals) = Default::default();
        Self { artefacts, causes, waiting, arrivals, last_operator: UNKNOWN.into() }
    }

    pub fn note_kernel(&mut self, kernel: &str) {
        self.last_operator = record::operator(kernel);
    }

    pub fn add(&mut self, record: &Record) {
        if let Some(kernel) = &record.kernel {
            self.note_kernel(kernel);
        }
        let own_cause = self.entry(record.cause(), None);
        let fit = self
            .artefacts
            .rules
            .iter()
            .find_map(|rule| Some((rule, rule.fit(record, &self.last_operator)?)));
        let Some((rule, fit)) = fit else { return self.count(own_cause, 1, Some(&record.text)) };
        let artefact = self.entry(format!("{} ({})", record.kind, rule.name), Some(&rule.reason));
        match (fit, record.size, record.address) {
            (Fit::WithNeighbour { step }, Some(size), Some(address)) => {
                self.wait((artefact, size, address), step, own_cause, &record.text);
            }
            _ => self.count(artefact, 1, Some(&record.text)),
        }
    }

    pub fn finish(mut self) -> Vec<Cause> {
        while !self.arrivals.is_empty() {
            self.settle_oldest();
        }
        self.causes.into_values().filter(|cause| cause.count > 0).collect()
    }

    fn wait(&mut self, place: Place, step: u64, own_cause: usize, text: &str) {
        let (artefact, size, address) = place;
        let mut has_neighbour = false;
        for other in [address.wrapping_sub(step), address.wrapping_add(step)] {
            if let Some(neighbour) = self.waiting.get_mut(&(artefact, size, other)) {
                (neighbour.has_neighbour, neighbour.sample, has_neighbour) = (true, None, true);
            }
        }
        if has_neighbour {
            self.count(artefact, 0, Some(text));
        }
        let waiting = self.waiting.entry(place).or_insert_with(|| {
            self.arrivals.push_back(place);
            // Only a report that may turn out real needs its text, and only its start.
            let sample = (!has_neighbour).then(|| text[..text.floor_char_boundary(300)].into());
            Waiting { own_cause, count: 0, has_neighbour, sample }
        });
        waiting.count += 1;
        if self.arrivals.len() > MAX_WAITING {
            self.settle_oldest();
        }
    }

    fn settle_oldest(&mut self) {
        let Some((place, waiting)) =
            self.arrivals.pop_front().and_then(|place| self.waiting.remove_entry(&place))
        else {
            return;
        };
        let cause = if waiting.has_neighbour { place.0 } else { waiting.own_cause };
        self.count(cause, waiting.count, waiting.sample.as_deref());
    }

    fn count(&mut self, entry: usize, count: u64, sample: Option<&str>) {
        let cause = &mut self.causes[entry];
        cause.count += count;
        if let Some(sample) = sample.filter(|_| cause.hit.message.is_empty()) {
            sample[..sample.floor_char_boundary(MAX_SAMPLE_BYTES)]
                .clone_into(&mut cause.hit.message);
        }
    }

    fn entry(&mut self, cause: String, doubt: Option<&str>) -> usize {
        let (mut key, mut doubt) = ((self.last_operator.clone(), cause), doubt);
        if self.causes.len() >= MAX_CAUSES && !self.causes.contains_key(&key) {
            (key, doubt) =
                ((UNKNOWN.into(), format!("causes past the first {MAX_CAUSES} of a log")), None);
        }
        let entry = self.causes.entry(key);
        let index = entry.index();
        entry.or_insert_with_key(|(operator, cause)| Cause {
            hit: hit(operator, cause, doubt),
            count: 0,
        });
        index
    }
}

fn hit(operator: &str, cause: &str, doubt: Option<&str>) -> Hit {
    let signature =
        HitSignature { operator: operator.into(), kind: Kind::Sanitizer, cause: cause.into() };
    Hit {
        doubt: doubt.map(|reason| Doubt::Other(reason.into())),
        ..Hit::new(signature, Case::default(), "no report from mssanitizer", cause)
    }
}
