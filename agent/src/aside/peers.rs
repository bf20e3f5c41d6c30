//! One SoC's results against another's, with the coordinator carrying them across.

use npufuzz_model::{FuzzWork, JobResult};

use crate::lab::{DeviceError, Lab};
use crate::oracle;

/// Outputs travel whole, so the cases are small.
const MAX_CASE_BYTES: u64 = 128 << 10;
/// Cases that are tried for each witness wanted; some have nothing to compare.
const TRIES: usize = 4;

/// Checks the witnesses that came with the job, and adds this device's own to the result.
pub fn compare_with_peers(
    lab: &mut Lab<'_>,
    work: &FuzzWork,
    result: &mut JobResult,
) -> Result<(), DeviceError> {
    for witness in &work.witnesses {
        if let Some(hit) = oracle::contradict(lab, witness)? {
            super::record(result, hit, 1);
        }
    }
    if work.witnesses_wanted == 0 {
        return Ok(());
    }
    let regions = crate::fuzz::Regions::new(&work.known_regions);
    for case in
        super::valid_cases(lab, work, result, MAX_CASE_BYTES).take(TRIES * work.witnesses_wanted)
    {
        if result.witnesses.len() < work.witnesses_wanted
            && !regions.ends_process(lab, &case, &lab.judge(&case))
        {
            result.witnesses.extend(oracle::witness(lab, &case)?);
        }
    }
    Ok(())
}
