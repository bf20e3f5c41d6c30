//! Row lengths in even steps. Tiling has a key for each number of rows that fit into the buffer,
//! and such a band may be only a tenth wide.

use std::cell::Cell;

use npufuzz_model::Dtype;

use super::draft::Draft;
use super::sweep::Role;
use super::variants::Company;

const SHORTEST: f64 = 500.0;
const STEP: f64 = 1.08;
/// A prime, so that rungs and dtypes, both taken in turn, meet in every pair.
const RUNGS: usize = 61;
/// Near the golden section of the rungs, so that the first few already span the ladder.
const STRIDE: usize = 23;
const MAX_DTYPES: usize = 3;

/// How many rungs have been taken.
#[derive(Default)]
pub(super) struct Ladder(Cell<usize>);

impl Ladder {
    pub fn is_open(&self, dtypes: &[Dtype]) -> bool {
        self.0.get() < RUNGS * dtypes.len().min(MAX_DTYPES)
    }

    pub fn climb(&self) {
        self.0.set(self.0.get() + 1);
    }

    pub fn rung(&self, dtypes: &[Dtype]) -> (Dtype, i64) {
        let taken = self.0.get();
        let length = SHORTEST * STEP.powi((taken * STRIDE % RUNGS) as i32);
        (dtypes[taken % dtypes.len().min(MAX_DTYPES)], (length / 16.0).round() as i64 * 16)
    }
}

impl Draft<'_> {
    /// One to three rows of this length.
    pub fn stand_on(&mut self, dtype: Dtype, length: i64) -> Option<()> {
        self.retype(self.lead()?, dtype, Company::All)?;
        // Models reduce over the last axis.
        if self.dice.chance(0.7) {
            self.name_axis(-1);
            if self.stretch(Role::Named, length, true).is_some() {
                return Some(());
            }
        }
        self.stretch(Role::Row, length, true)
    }
}
