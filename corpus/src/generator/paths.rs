//! The paths that a library says its calls took, and the cases from which to look for others.

use std::collections::HashMap;

use npufuzz_model::Case;

use super::draft::Draft;
use super::lengths::Lengths;
use super::mutation::{Mutation, early};
use crate::dice::Dice;
use crate::place::Place;

const MAX_PATHS: usize = 4096;
const MAX_PIONEERS: usize = 128;
/// A path is rare for its first so many calls.
const RARE_CALLS: u64 = 16;
/// Of so many pioneers, the one on the rarest path is varied.
const CONTESTANTS: usize = 3;

#[derive(Default)]
pub(super) struct Paths {
    calls: HashMap<u64, u64>,
    /// Cases that were the first to show something, each with its path, the oldest first.
    pioneers: Vec<(u64, Case)>,
}

impl Paths {
    /// Whether the path is still rare.
    pub fn count(&mut self, path: u64) -> bool {
        if self.calls.len() == MAX_PATHS && !self.calls.contains_key(&path) {
            return false;
        }
        let calls = self.calls.entry(path).or_default();
        *calls += 1;
        *calls <= RARE_CALLS
    }

    pub fn is_new(&self, path: u64) -> bool {
        self.calls.len() < MAX_PATHS && !self.calls.contains_key(&path)
    }

    /// The commonest path makes room.
    pub fn keep(&mut self, path: u64, case: &Case) {
        if self.pioneers.len() == MAX_PIONEERS {
            let commonest =
                (0..MAX_PIONEERS).rev().max_by_key(|&at| self.calls(self.pioneers[at].0));
            self.pioneers.remove(commonest.unwrap_or(0));
        }
        self.pioneers.push((path, case.clone()));
    }

    pub fn has_pioneers(&self) -> bool {
        !self.pioneers.is_empty()
    }

    pub fn pioneer(&self, dice: &mut Dice) -> Option<&Case> {
        let contestants = (0..CONTESTANTS).filter_map(|_| dice.pick(&self.pioneers));
        contestants.min_by_key(|(path, _)| self.calls(*path)).map(|(_, case)| case)
    }

    fn calls(&self, path: u64) -> u64 {
        self.calls.get(&path).copied().unwrap_or(u64::MAX)
    }
}

impl Draft<'_> {
    /// One change that may cross into the next path, or reach a boundary within this one.
    pub fn wander(&mut self) -> Option<()> {
        use Mutation::{Count, Dtype, Format, Presence, Rank, Value};
        match self.dice.below(20) {
            0..8 => self.move_length(),
            8..13 => self.round_length(),
            13..19 => {
                let mutation = self.dice.one_of([Dtype, Dtype, Value, Value, Presence, Format]);
                self.mutate(mutation)
            }
            _ => {
                let mutation = self.dice.one_of([Rank, Count]);
                self.mutate(mutation)
            }
        }
    }

    fn move_length(&mut self) -> Option<()> {
        let (place, own) = self.some_length()?;
        let (step, factor) = (self.dice.log_between(1, own.min(64)), self.dice.log_between(2, 32));
        let length = self.dice.one_of([own - step, own + step, own / factor, own * factor]);
        self.lengthen(place, length.max(1))
    }

    /// To beside a near multiple of a block, a vector, the core count or a likely tile.
    fn round_length(&mut self) -> Option<()> {
        let ((place, own), soc) = (self.some_length()?, self.generator.soc);
        let cores = *self.dice.pick(self.generator.cores)? as i64;
        let tile = early(&Lengths::of(soc, self.lead_dtype()).tiles, self.dice);
        let units = [8, 16, 64, 256, cores, tile, tile];
        let unit = self.dice.among(units.into_iter().filter(|&unit| unit <= 4 * own)).unwrap_or(8);
        let multiple = (own / unit + self.dice.between(0, 1)).max(1) * unit;
        let length = multiple + self.dice.between(-1, 1);
        self.lengthen(place, length)
    }

    fn some_length(&mut self) -> Option<(Place, i64)> {
        let mut places = self.free_lengths();
        if self.dice.chance(0.3) {
            places.extend(self.size_values());
        }
        // Most axes of a high rank are 1, and tiling folds them away.
        let [first, second] = [*self.dice.pick(&places)?, *self.dice.pick(&places)?];
        let place = if first.int(&self.case) == Some(1) { second } else { first };
        Some((place, place.int(&self.case).filter(|own| (0..1 << 32).contains(own))?))
    }
}
