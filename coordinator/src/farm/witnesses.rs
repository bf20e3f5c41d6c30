//! Carrying one SoC's results to another. They are kept in memory only, and used once.

use std::collections::HashMap;

use npufuzz_model::{Soc, Witness};

const PER_JOB: usize = 8;
/// Over all operators.
const MAX_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Witnesses {
    by_operator: HashMap<String, Vec<Witness>>,
    bytes: usize,
}

impl Witnesses {
    /// How many a job on this SoC should bring back.
    pub fn wanted(&self, operator: &str, soc: Soc) -> usize {
        let waiting = self
            .by_operator
            .get(operator)
            .into_iter()
            .flatten()
            .filter(|witness| witness.soc == soc);
        if self.bytes < MAX_BYTES { PER_JOB.saturating_sub(waiting.count()) } else { 0 }
    }

    pub fn add(&mut self, operator: &str, witnesses: Vec<Witness>) {
        for witness in witnesses {
            if self.wanted(operator, witness.soc) > 0 {
                self.bytes += size(&witness);
                self.by_operator.entry(operator.to_owned()).or_default().push(witness);
            }
        }
    }

    /// Those that other SoCs have left.
    pub fn take(&mut self, operator: &str, soc: Soc) -> Vec<Witness> {
        let Some(waiting) = self.by_operator.get_mut(operator) else { return Vec::new() };
        let taken: Vec<_> = waiting.extract_if(.., |witness| witness.soc != soc).collect();
        self.bytes -= taken.iter().map(size).sum::<usize>();
        taken
    }
}

fn size(witness: &Witness) -> usize {
    witness.outputs.iter().map(|(_, contents)| contents.len()).sum()
}
