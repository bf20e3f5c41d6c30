//! A job's cases: the saved ones, then the generated ones.

use std::time::Duration;

use npufuzz_contract::Judgement;
use npufuzz_corpus::{Generated, Generator, Settings};
use npufuzz_model::{CallOptions, Case, Depth, FuzzWork, Strategy, pattern_fraction};

use crate::lab::Lab;
use crate::oracle::Outcome;

/// Room for more than 65,535 rows on each core, in a few tensors.
const MAX_SEARCH_BYTES: u64 = 32 << 20;
/// What the simulator is taken to need for a call, and a nanosecond more for each byte.
const NOMINAL_CALL: Duration = Duration::from_micros(50);
const NOMINAL_ORACLE_CALLS: u32 = 8;
/// Its calls are so fast that dear cases need not wait for the cheap ones.
const NOMINAL_HEAD_START: Duration = Duration::from_secs(16);
/// With a recording, the share of cases that lie near its calls.
const NEAR_SHARE: f64 = 0.875;

pub(super) struct Source<'a> {
    work: &'a FuzzWork,
    generator: Generator,
    saved: std::slice::Iter<'a, Case>,
    recorded: &'a [Case],
    consumed: u64,
}

pub(super) struct Candidate {
    origin: Origin,
    /// The job's indices up to this one.
    pub consumed: u64,
    /// If it has been charged a nominal time, whether that leaves room for the costly oracles.
    prepaid: Option<bool>,
}

enum Origin {
    Saved(Case, Judgement),
    Generated(Generated),
}

impl<'a> Source<'a> {
    /// `generator` is the one that the operator's last job left.
    pub fn new(
        lab: &Lab<'_>,
        work: &'a FuzzWork,
        recorded: &'a [Case],
        generator: Option<Generator>,
    ) -> Self {
        let mut settings = settings(lab, work, work.strategy);
        let room = recorded.iter().filter_map(Case::bytes).max().unwrap_or(0).saturating_mul(2);
        settings.max_bytes = settings.max_bytes.max(room.min(lab.settings().max_case_bytes));
        let mut generator = match generator.filter(|generator| generator.is_for(lab.contract())) {
            Some(mut generator) => {
                generator.configure(settings);
                generator
            }
            None => lab.generator(settings),
        };
        recorded.iter().for_each(|call| generator.learn_from_recorded(call));
        Self { work, generator, saved: work.saved.iter(), recorded, consumed: 0 }
    }

    pub fn has_recording(&self) -> bool {
        !self.recorded.is_empty()
    }

    /// A saved case takes the place of a generated one, so that a job never runs more than it may.
    pub fn next(&mut self, lab: &Lab<'_>) -> Option<Candidate> {
        while self.consumed < self.work.cases {
            let index = self.work.first_index + self.consumed;
            self.consumed += 1;
            let origin = match self.saved.next() {
                Some(case) => Some(Origin::Saved(case.clone(), lab.judge(case))),
                None => self.generate(index).map(Origin::Generated),
            };
            if let Some(origin) = origin {
                return Some(Candidate { origin, consumed: self.consumed, prepaid: None });
            }
        }
        None
    }

    fn generate(&self, index: u64) -> Option<Generated> {
        let seed = self.work.seed;
        let is_near =
            self.has_recording() && pattern_fraction(seed.swap_bytes() ^ 2, index) < NEAR_SHARE;
        let near = is_near.then(|| self.generator.near(self.recorded, seed, index)).flatten();
        near.or_else(|| self.generator.case(seed, index))
    }

    pub fn learn(&mut self, candidate: &Candidate, outcome: Outcome) {
        if let (Origin::Generated(generated), Outcome::Accepted | Outcome::Refused(_)) =
            (&candidate.origin, outcome)
        {
            self.generator.learn(generated, outcome == Outcome::Accepted);
        }
    }

    pub fn start_charging(&mut self, is_nominal: bool) {
        self.generator.start_charging(if is_nominal { NOMINAL_HEAD_START } else { Duration::ZERO });
    }

    /// Charges a case by its size before it runs, so that the host's load decides nothing.
    pub fn prepay(&mut self, candidate: &mut Candidate, options: &CallOptions) {
        let bytes = candidate.case().bytes().filter(|_| options.depth == Depth::Launch);
        let call = NOMINAL_CALL + Duration::from_nanos(bytes.unwrap_or(0));
        self.charge_call(candidate, call);
        let has_time = self.affords_oracles(candidate, call);
        if has_time && options.read_back {
            self.charge_oracles(candidate, call * NOMINAL_ORACLE_CALLS);
        }
        candidate.prepaid = Some(has_time);
    }

    pub fn charge_call(&mut self, candidate: &Candidate, time: Duration) {
        if let (Origin::Generated(generated), None) = (&candidate.origin, candidate.prepaid) {
            self.generator.charge_call(generated, time);
        }
    }

    pub fn charge_oracles(&mut self, candidate: &Candidate, time: Duration) {
        if let (Origin::Generated(generated), None) = (&candidate.origin, candidate.prepaid) {
            self.generator.charge_oracles(generated, time);
        }
    }

    /// `call` is the time of the case's own call.
    pub fn affords_oracles(&self, candidate: &Candidate, call: Duration) -> bool {
        candidate.prepaid.unwrap_or_else(|| match &candidate.origin {
            Origin::Saved(..) => true,
            Origin::Generated(generated) => self.generator.affords_oracles(generated, call),
        })
    }

    pub fn generator(&mut self) -> &mut Generator {
        &mut self.generator
    }

    pub fn consumed(&self) -> u64 {
        self.consumed
    }

    pub fn into_generator(self) -> Generator {
        self.generator
    }
}

pub(super) fn settings(lab: &Lab<'_>, work: &FuzzWork, strategy: Strategy) -> Settings {
    let (usual, limit) = (Settings::default(), lab.settings().max_case_bytes);
    let max_bytes = match strategy {
        Strategy::Slow => limit,
        Strategy::Search if !lab.host_only() => MAX_SEARCH_BYTES,
        _ => usual.max_bytes,
    };
    Settings {
        strategy,
        max_bytes: max_bytes.min(limit),
        host_only: lab.host_only(),
        use_hints: !work.from_scratch,
        tile_lengths: work.tile_lengths.clone(),
        parents: work.parents.clone(),
        ..usual
    }
}

impl Candidate {
    pub fn case(&self) -> &Case {
        match &self.origin {
            Origin::Saved(case, _) => case,
            Origin::Generated(generated) => &generated.case,
        }
    }

    pub fn judgement(&self) -> &Judgement {
        match &self.origin {
            Origin::Saved(_, judgement) => judgement,
            Origin::Generated(generated) => &generated.judgement,
        }
    }

    pub fn is_saved(&self) -> bool {
        matches!(self.origin, Origin::Saved(..))
    }

    pub fn meant_valid(&self) -> bool {
        matches!(&self.origin, Origin::Generated(generated) if generated.meant_valid)
    }

    pub fn descriptors_only(&self) -> bool {
        matches!(&self.origin, Origin::Generated(generated) if generated.descriptors_only)
    }

    pub fn at_boundary(&self) -> bool {
        matches!(&self.origin, Origin::Generated(generated) if generated.at_boundary)
    }
}
