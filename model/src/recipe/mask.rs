//! Masks: each row keeps one run of columns and hides the rest.

use std::ops::Range;

use super::MaskStyle;
use crate::contents::random_word;
use crate::{Number, PATTERN_LENGTH, pattern_fraction};

const PERIOD: u64 = PATTERN_LENGTH as u64;

pub(super) enum Kept {
    Band { before: i64, after: i64 },
    Ragged { least: u64, empty: u8 },
}

pub(crate) struct Mask {
    pub(super) kept: Kept,
    pub(super) style: MaskStyle,
    pub(super) count: u64,
    /// Of one matrix.
    pub(super) rows: u64,
    pub columns: u64,
    pub(super) seed: u64,
}

impl Mask {
    /// Rows are counted through the whole tensor.
    pub fn kept_columns(&self, row: u64) -> Range<u64> {
        match self.kept {
            Kept::Band { before, after } => {
                let row = i128::from(row % self.rows);
                let column = |at: i128| at.clamp(0, self.columns.into()) as u64;
                let start = column(row - i128::from(before));
                start..column(row + i128::from(after) + 1).max(start)
            }
            Kept::Ragged { least, empty } => {
                let draw = |which| random_word(!self.seed, 2 * (row % PERIOD) + which);
                let least = least.min(self.columns);
                let is_empty = draw(0) % 100 < empty.into();
                0..if is_empty { 0 } else { least + draw(1) % (self.columns - least + 1) }
            }
        }
    }

    /// What the element at `index` is if it is kept. It repeats as pseudo-random contents do.
    pub fn kept_value(&self, index: u64) -> Number {
        match self.style {
            MaskStyle::Hides | MaskStyle::Additive => Number::Int(0),
            MaskStyle::Keeps => Number::Int(1),
            MaskStyle::Data(bounds) => {
                let [low, high] = bounds.map(f64::from);
                Number::Float(low + pattern_fraction(self.seed, index % PERIOD) * (high - low))
            }
        }
    }

    pub fn hidden_value(&self) -> Number {
        match self.style {
            MaskStyle::Hides => Number::Int(1),
            MaskStyle::Keeps => Number::Int(0),
            MaskStyle::Additive | MaskStyle::Data(_) => Number::Float(f64::NEG_INFINITY),
        }
    }

    pub(super) fn at(&self, index: u64) -> Number {
        let is_kept = self.kept_columns(index / self.columns).contains(&(index % self.columns));
        if is_kept { self.kept_value(index) } else { self.hidden_value() }
    }

    /// Every number that occurs.
    pub(super) fn members(&self) -> Vec<Number> {
        let period = if matches!(self.style, MaskStyle::Data(_)) { PERIOD } else { 1 };
        let all_rows = self.count / self.columns;
        let is_full = |row| self.kept_columns(row) == (0..self.columns);
        let (hides_some, matrices, rows) = match self.kept {
            Kept::Ragged { .. } => {
                let rows = 0..all_rows.min(PERIOD);
                (!rows.clone().all(is_full), 1, rows)
            }
            // A band widens, runs on and narrows. A period of each shows all that it can hold.
            Kept::Band { after, .. } => {
                let first = after.min(0).unsigned_abs();
                let rows = first..self.rows.min(first + 3 * period);
                (!is_full(0) || !is_full(self.rows - 1), (all_rows / self.rows).min(period), rows)
            }
        };
        let mut members = Vec::new();
        let mut seen = [false; PATTERN_LENGTH];
        for row in (0..matrices).flat_map(|at| rows.clone().map(move |row| at * self.rows + row)) {
            for column in self.kept_columns(row).take(period as usize) {
                let phase = (row * self.columns + column) % period;
                if !std::mem::replace(&mut seen[phase as usize], true) {
                    members.push(self.kept_value(phase));
                }
            }
            if members.len() as u64 == period {
                break;
            }
        }
        members.extend(hides_some.then(|| self.hidden_value()));
        members
    }
}
