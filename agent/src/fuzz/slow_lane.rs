//! The largest cases that the memory limit allows, on a share of time of their own.

use std::time::{Duration, Instant};

use npufuzz_model::{FuzzWork, Hit, Strategy};

use super::regions::Regions;
use super::source;
use crate::lab::{DeviceError, Lab, Thoroughness};

/// The lane gets one part in so many of an operator's time.
const DIVISOR: u32 = 10;
/// What its next case is taken to cost.
const EXPECTED_COST: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct SlowLane {
    spent: Duration,
}

impl SlowLane {
    /// Runs one case, if the lane has saved up for it. `spent` is all of the operator's time.
    pub fn take_turn(
        &mut self,
        lab: &mut Lab<'_>,
        work: &FuzzWork,
        regions: &Regions<'_>,
        spent: Duration,
    ) -> Result<Vec<Hit>, DeviceError> {
        let is_due = (self.spent + EXPECTED_COST) * DIVISOR <= spent;
        if !is_due || work.strategy != Strategy::Search || lab.host_only() {
            return Ok(Vec::new());
        }
        let (started, settings) = (Instant::now(), source::settings(lab, work, Strategy::Slow));
        let generator = lab.generator(settings);
        let generated = generator.case(work.seed, work.first_index);
        tracing::debug!(case = generated.as_ref().map(|new| new.case.to_string()), "slow lane");
        let hits =
            match generated.filter(|new| !regions.ends_process(lab, &new.case, &new.judgement)) {
                // A wrapped offset mostly gives wrong values, so the costly oracles are worth their time.
                Some(generated) => lab.examine(&generated.case, Thoroughness::Sampled)?.hits,
                None => Vec::new(),
            };
        self.spent += started.elapsed();
        Ok(hits)
    }
}
