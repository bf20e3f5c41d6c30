//! Running a share of a job's cases again under mssanitizer.

use std::ffi::OsString;

use npufuzz_model::{CallOptions, Case, FuzzWork, Hit, HitSignature, JobResult};
use npufuzz_report::{Artefacts, Cause, read_sanitizer_log};
use npufuzz_sandbox::{Sandbox, Target};

use crate::fuzz::Regions;
use crate::lab::{DeviceError, Lab};

/// The tool records every access, and is slow.
const MAX_CASE_BYTES: u64 = 1 << 20;
const SLOWDOWN: u32 = 20;
const MAX_BATCH: usize = 64;

#[derive(Debug, Clone)]
pub struct Sanitizer {
    /// Of a job's cases, from 0 to 1.
    pub share: f64,
    /// The words before the program's own.
    pub command: Vec<OsString>,
}

impl Sanitizer {
    pub(crate) fn sample(
        &self,
        lab: &mut Lab<'_>,
        (target, device): (&Target, u32),
        work: &FuzzWork,
        result: &mut JobResult,
    ) -> Result<(), DeviceError> {
        // Rounding both ends lets jobs too small for one case add up.
        let due = |index: u64| (index as f64 * self.share) as usize;
        let count = (due(work.first_index + result.indices) - due(work.first_index)).min(MAX_BATCH);
        let regions = Regions::new(&work.known_regions);
        let cases = super::valid_cases(lab, work, result, MAX_CASE_BYTES);
        let batch: Vec<_> = cases
            .filter(|case| !regions.ends_process(lab, case, &lab.judge(case)))
            .take(count)
            .collect();
        if batch.is_empty() || lab.host_only() {
            return Ok(());
        }
        lab.device().vacate()?;
        let target =
            Target { wrapper: self.command.clone(), separate_allocations: true, ..target.clone() };
        let run = |cases: &[Case]| causes(lab, Sandbox::start(&target, device)?, cases);
        let mut found = Vec::new();
        for Cause { hit, count } in run(&batch)? {
            let signature = HitSignature {
                operator: lab.contract().operator().to_owned(),
                ..hit.signature.clone()
            };
            let mut suspects = batch.as_slice();
            while suspects.len() > 1 {
                let (first, second) = suspects.split_at(suspects.len() / 2);
                let shows = run(first)?.iter().any(|cause| cause.hit.signature == hit.signature);
                suspects = if shows { first } else { second };
            }
            found.push((Hit { signature, case: suspects[0].clone(), ..hit }, count));
        }
        found.into_iter().for_each(|(hit, count)| super::record(result, hit, count));
        Ok(())
    }
}

fn causes(lab: &Lab<'_>, mut sandbox: Sandbox, cases: &[Case]) -> Result<Vec<Cause>, DeviceError> {
    for case in cases {
        let options = lab.options(case);
        sandbox.call(
            &lab.contract().signature,
            case,
            &CallOptions { timeout: options.timeout * SLOWDOWN, ..options },
        )?;
    }
    // Text in memory cannot fail to be read.
    Ok(read_sanitizer_log(sandbox.finish().as_bytes(), &Artefacts::shipped()).unwrap_or_default())
}
