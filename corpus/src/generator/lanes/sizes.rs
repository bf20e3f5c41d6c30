//! The lanes that are about lengths and sizes.

use super::{ATTEMPTS, Run};
use crate::dice::key;
use crate::generator::crowd::Crowd;
use crate::generator::draft::{Draft, Start};
use crate::generator::grid::Grid;
use crate::generator::mutation::{Mutation, early};
use crate::generator::sweep::{Role, Stop, turn};
use crate::generator::{Generated, Generator};

#[rustfmt::skip]
const GRIDS: [Grid; 11] = [
    Grid::Tokens, Grid::Cores, Grid::Any, Grid::Tokens, Grid::Image, Grid::Tall,
    Grid::Tokens, Grid::Cores, Grid::Image, Grid::Tokens, Grid::Any,
];

impl Run<'_> {
    pub fn multiple(&mut self) -> Option<Generated> {
        let stop = self.stop();
        let multiples = &stop.lengths(self.generator).multiples;
        let multiple = multiples.get(stop.position % multiples.len())?;
        // Long multiples are dear, and the rarer dtypes make do with single tiles.
        let is_main = self.generator.dtypes.iter().take(3).any(|&dtype| dtype == stop.dtype);
        let is_whole = is_main && self.attempt < ATTEMPTS / 2;
        self.at_stop(stop, if is_whole { multiple.length } else { multiple.tile })
    }

    pub fn landmark(&mut self) -> Option<Generated> {
        let (settings, spec) = (&self.generator.settings, &self.generator.contract.spec);
        let hints = spec.tile_hints.iter().filter(|_| settings.use_hints);
        let known: Vec<_> = hints
            .chain(&settings.tile_lengths)
            .filter_map(|&tile| i32::try_from(tile).ok())
            .collect();
        let stop = self.stop();
        if let Some(&tile) = self.dice.pick(&known).filter(|_| self.dice.chance(0.2)) {
            let length = i64::from(tile) * self.dice.one_of([1, 1, 2, 3]);
            return self.at_stop(stop, length);
        }
        let landmarks = &stop.lengths(self.generator).landmarks;
        self.at_stop(stop, *landmarks.get(stop.position % landmarks.len())?)
    }

    /// The seed decides which cell has its turn first.
    fn stop(&self) -> Stop {
        const CELLS: u64 = 12;
        Stop::at(
            self.generator,
            self.count / CELLS * CELLS + (self.count % CELLS + self.seed % CELLS) % CELLS,
        )
    }

    fn at_stop(&mut self, stop: Stop, length: i64) -> Option<Generated> {
        let bytes = stop.dtype.bytes_of(length.unsigned_abs())?;
        // Many stops are out of reach, and drafting them would take the time.
        self.generator.ceiling.admits(bytes).then_some(())?;
        let attempt = self.attempt;
        let start = match attempt {
            // A length and its two neighbours show different bugs, so they lose nothing by sharing.
            0 => Start::Shared(
                key((self.seed, stop.dtype, stop.role, stop.position, length)),
                Some(stop.dtype),
            ),
            _ => Start::Typed(stop.dtype),
        };
        let mut draft = Draft::new(self.generator, &mut self.dice, start, attempt >= ATTEMPTS - 2);
        if draft.has_model() {
            draft.reseed();
            draft.maybe(&[(Mutation::Value, 0.4)]);
        }
        let role = if attempt % 6 == 5 { Role::Any } else { stop.role };
        if role == Role::Row && attempt.is_multiple_of(2) && draft.dice.chance(0.8) {
            // For any other axis an operator often transposes, and its kernel then writes to a
            // temporary where a wrong tail goes unseen.
            draft.name_axis(0);
        }
        // Rules may want the other lengths as they were drawn.
        let thins = attempt % 4 != 3;
        draft.stretch(role, (length + stop.neighbour).max(1), thins)?;
        if attempt < 2 {
            draft.maybe(&[
                (Mutation::Contents, 0.15),
                (Mutation::View, 0.08),
                (Mutation::Deterministic, 0.15),
            ]);
        }
        draft.valid()
    }

    /// A call with any dtypes, flags, modes and optional inputs: a tiling key is their product.
    pub fn any_variant(&mut self) -> Draft<'_> {
        let dtype = self.dice.pick(&self.generator.dtypes).filter(|_| self.dice.chance(0.5));
        let start = dtype.map_or(Start::Drawn, |&dtype| Start::Typed(dtype));
        let is_careful = self.attempt % 2 == 1 && !self.generator.contract.spec.complete;
        let is_bold = self.attempt < ATTEMPTS / 2;
        let mut draft = Draft::new(self.generator, &mut self.dice, start, is_careful);
        draft.heeds_rules = is_careful;
        if draft.has_model() {
            draft.reseed();
        }
        if is_bold && !draft.contract.spec.complete {
            draft.maybe(&[
                (Mutation::Presence, 0.5),
                (Mutation::Presence, 0.2),
                (Mutation::Dtype, 0.3),
            ]);
            draft.maybe(&[(Mutation::Value, 0.5), (Mutation::Value, 0.2), (Mutation::Format, 0.1)]);
            draft.toss_flags();
        }
        draft
    }

    pub fn grid(&mut self) -> Option<Generated> {
        let attempt = self.attempt;
        if self.generator.has_sizes() {
            let mut draft = Draft::new(self.generator, &mut self.dice, Start::Large, false);
            draft.at_boundary = true;
            draft.maybe(&[(Mutation::Contents, 0.15), (Mutation::Deterministic, 0.15)]);
            return draft.valid();
        }
        let in_turn = turn(&GRIDS, self.count + self.seed % 64).0;
        let grid = if attempt < ATTEMPTS * 2 / 3 { in_turn } else { Grid::Any };
        let mut draft = self.any_variant();
        // Rules may want the other lengths as they were drawn.
        draft.grid(grid, attempt % 4 != 2)?;
        draft.maybe(&[
            (Mutation::Contents, 0.15),
            (Mutation::View, 0.08),
            (Mutation::Deterministic, 0.15),
        ]);
        draft.valid()
    }

    pub fn crowd(&mut self) -> Option<Generated> {
        let mut draft = self.any_variant();
        draft.heeds_rules = false;
        let was_sound = draft.broken_rules() == 0;
        let crowd = draft.crowd()?;
        // A page's limit on groups is often what the buffer holds, and nothing checks it.
        if was_sound && matches!(crowd, Crowd::Groups(_)) && draft.broken_rules() == 1 {
            return draft.finish();
        }
        draft.valid()
    }

    pub fn rung(&mut self) -> Option<Generated> {
        let Generator { ladder, paths, dtypes, .. } = self.generator;
        if self.attempt == 0 {
            ladder.climb();
        }
        let pioneer = paths.pioneer(&mut self.dice)?;
        let mut draft = Draft::neighbour_of(self.generator, &mut self.dice, pioneer);
        draft.heeds_rules = self.attempt.is_multiple_of(2);
        let (dtype, length) = ladder.rung(dtypes);
        draft.stand_on(dtype, length)?;
        // A guess at ties may have left the other lengths as they were, and so may a rule.
        let is_thin = draft.case.tensor(draft.lead()?)?.numel()? <= 3 * length.unsigned_abs();
        (is_thin || self.attempt >= ATTEMPTS / 2).then_some(())?;
        draft.valid()
    }

    pub fn large(&mut self) -> Option<Generated> {
        let (generator, is_launched) = (self.generator, self.count % 4 == 3);
        if is_launched && generator.settings.host_only {
            // Tiling is part of the first phase.
            return self.grid();
        }
        if is_launched {
            let stop = Stop::at(generator, self.count / 4);
            let tiles = &stop.lengths(generator).tiles;
            let cores = *self.dice.pick(generator.cores)? as i64;
            let tile = (0..4).map(|_| early(tiles, &mut self.dice)).find(|&tile| tile <= 12_288)?;
            let neighbour = stop.neighbour * self.dice.one_of([1, cores]);
            return self.at_stop(Stop { neighbour, ..stop }, cores * tile);
        }
        let mut draft = self.start();
        let elements =
            (1 << draft.dice.one_of([31, 31, 31, 32, 32, 33, 40])) + draft.dice.between(-1, 1);
        draft.enlarge(elements)?;
        draft.may_be_huge = true;
        draft.finish().filter(|generated| generated.descriptors_only)
    }

    /// Past 2^32 or 2^31 elements, else past as many bytes, else as far as the limit allows.
    pub fn slow(&mut self) -> Option<Generated> {
        let (generator, attempt) = (self.generator, self.attempt as usize);
        let narrowest = generator
            .dtypes
            .iter()
            .copied()
            .filter(|dtype| dtype.bits() >= 8)
            .min_by_key(|dtype| dtype.bits());
        let dtype = narrowest
            .filter(|_| attempt < 4)
            .or_else(|| self.dice.pick(&generator.dtypes).copied())?;
        let mut draft = Draft::new(generator, &mut self.dice, Start::Typed(dtype), false);
        let width = i64::from(draft.lead_dtype().bits().div_ceil(8));
        let sizes = [1 << 32, 1 << 31, 1 << 31, (1 << 32) / width, (1 << 31) / width, 1 << 24];
        let size = sizes[attempt / 2 % sizes.len()] + draft.dice.between(1, 64);
        if attempt % 2 == 1 { draft.spread_out(size) } else { draft.enlarge(size) }?;
        draft.valid()
    }
}
