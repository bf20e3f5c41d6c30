//! Several large axes at once. Tiling mostly picks a kernel by the rows that a core gets and by
//! the share of the buffer that a row takes, so neither length shows much by itself.

use npufuzz_model::Dtype;

use super::draft::Draft;
use super::lengths::Lengths;
use super::mutation::early;
use super::sweep::Role;
use crate::dice::Dice;
use crate::draw::small_length;
use crate::place::{FactorKind, Place};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Grid {
    /// More rows than cores, each of thousands of elements: a model's tokens and features.
    Tokens,
    /// Rows beside a multiple of the core count, from short ones to those that fill the buffer.
    Cores,
    /// So many short rows that each core's part passes a counter's width.
    Tall,
    /// Many channels of a small image, or few of a large one.
    Image,
    /// Any two or three lengths or sizes.
    Any,
}

/// The lengths of a call, in the order in which they are set.
type Plan = Vec<(Place, i64)>;

/// For all of a call's tensors together.
const BYTES_PER_ELEMENT: u64 = 64;

impl Draft<'_> {
    /// With `thins`, the other lengths become 1.
    pub fn grid(&mut self, grid: Grid, thins: bool) -> Option<()> {
        let cores = *self.dice.pick(self.generator.cores)? as i64;
        let plan = match grid {
            Grid::Tokens => {
                let (rows, width) = tokens(cores, self.dice);
                self.rows_of(rows, width)
            }
            Grid::Cores => {
                let (rows, width) = (beside_cores(cores, self.dice), self.any_width());
                self.rows_of(rows, width)
            }
            Grid::Tall => {
                let (rows, width) = tall(cores, self.dice);
                self.rows_of(rows, width)
            }
            Grid::Image => self.image(cores),
            Grid::Any => self.any_lengths(),
        }?;
        self.carry_out(&plan, thins)?;
        if self.dice.chance(0.4) {
            let &(_, length) = self.dice.pick(&plan)?;
            self.divide_into_groups(length);
        }
        Some(())
    }

    fn carry_out(&mut self, plan: &Plan, thins: bool) -> Option<()> {
        let (lead, mirrors) = (plan.first()?.0, self.dice.chance(0.4));
        let own = plan.iter().filter(|(place, _)| place.slot() == lead.slot());
        let least = own.fold(1u64, |all, step| all.saturating_mul(step.1 as u64));
        // Fitting the call to it would take the time.
        let dtype = lead.tensor(&self.case).map_or(Dtype::Int8, |tensor| tensor.dtype);
        self.generator.ceiling.admits(dtype.bytes_of(least)?).then_some(())?;
        let is_planned = |place: &Place| plan.iter().any(|step| step.0 == *place);
        let others = self.free_lengths().into_iter().filter(|place| thins && !is_planned(place));
        let (own, foreign): (Vec<_>, Vec<_>) = others.partition(|at| at.slot() == lead.slot());
        // Another tensor is as likely to be as large as the lead, as an index is, as to be tiny.
        let thin = own.iter().chain(foreign.iter().filter(|_| !mirrors)).map(|&place| (place, 1));
        let lengths: Plan = thin.chain(plan.iter().copied()).collect();
        self.set_lengths(&lengths);
        for place in foreign.into_iter().filter(|_| mirrors) {
            if let Some(length) = self.facing_length(place, lead) {
                self.set(place, &length.into());
            }
        }
        let elements = plan.iter().fold(1u64, |all, step| all.saturating_mul(step.1 as u64));
        self.budget = self.budget.max(elements.saturating_mul(BYTES_PER_ELEMENT));
        plan.iter().try_for_each(|&(place, length)| self.accept_length(place, length))
    }

    /// The length of the other place's tensor at the same distance from the last axis.
    fn facing_length(&self, place: Place, other: Place) -> Option<i64> {
        let FactorKind::Length { axis } = place.kind else { return None };
        let from_end = place.tensor(&self.case)?.rank().checked_sub(axis + 1)?;
        other.tensor(&self.case)?.shape.iter().rev().nth(from_end).copied()
    }

    /// The free lengths of the first tensor that has any. It gains axes if it has too few and may.
    fn lead_axes(&mut self, wanted: usize) -> Option<Vec<Place>> {
        let slot = self.free_lengths().first().map(|place| place.slot()).or(self.lead())?;
        let rank = Place::at(slot, FactorKind::Rank);
        let may_grow = self.facets(slot.param).ranks.is_none_or(|ranks| ranks.contains(wanted));
        // A refusal would be blamed on the guessed rank, which plain cases try by itself.
        let may_grow = may_grow && (wanted <= 2 || !self.generator.experience.is_needed);
        if rank.int(&self.case)? < wanted as i64 && may_grow && self.is_free(rank) {
            self.set(rank, &(wanted as i64).into());
        }
        Some(self.free_lengths().into_iter().filter(|place| place.slot() == slot).collect())
    }

    fn rows_of(&mut self, rows: i64, width: i64) -> Option<Plan> {
        let mut axes = self.lead_axes(2)?;
        let row = if self.dice.chance(0.75) {
            // Models reduce over the last axis.
            if self.dice.chance(0.7) {
                self.name_axis(-1);
            }
            axes.last().copied()
        } else {
            let role = self.dice.one_of([Role::Row, Role::Named]);
            self.in_role(role, &axes).or(axes.last().copied())
        }?;
        if axes.len() == 1 {
            axes = self.free_lengths();
        }
        axes.retain(|&place| place != row);
        if self.dice.chance(0.3) {
            self.dice.shuffle(&mut axes);
        }
        let batch = self.dice.one_of([1, 1, 2, 3, 4]);
        Some(match axes[..] {
            [] => vec![(row, rows * width)],
            [outer, inner, ..] if rows % batch == 0 => {
                vec![(row, width), (outer, batch), (inner, rows / batch)]
            }
            [outer, ..] => vec![(row, width), (outer, rows)],
        })
    }

    fn any_width(&mut self) -> i64 {
        let (soc, dtype) = (self.generator.soc, self.lead_dtype());
        match self.dice.below(8) {
            0..2 => small_length(self.dice, 256),
            2..5 => sized(self.dice, 64, 4096),
            5 => early(&Lengths::of(soc, dtype).tiles, self.dice) + self.dice.between(-1, 1),
            _ => sized(self.dice, 4096, soc.buffer_bytes() as i64 / 6),
        }
    }

    fn image(&mut self, cores: i64) -> Option<Plan> {
        let rank = self.dice.one_of([3, 4, 4]);
        let mut axes = self.lead_axes(rank).filter(|axes| axes.len() >= 3)?;
        let is_channels_last = self.dice.chance(0.25);
        let channel = axes.remove(if is_channels_last { axes.len() - 1 } else { 1 });
        let images = beside_cores(cores, self.dice);
        let images = self.dice.one_of([1, 1, 2, 3, images]);
        let mut plan = vec![(axes.remove(0), images)];
        let room = self.dice.log_between(1 << 13, 1 << 19) / images;
        let channels = match self.dice.below(5) {
            0..2 => self.dice.between(1, 4),
            2 => sized(self.dice, 8, 64),
            _ => sized(self.dice, 64, room.min(16_384)),
        };
        plan.push((channel, channels));
        self.dice.shuffle(&mut axes);
        axes.truncate(3);
        let sides = factors(self.dice, room / channels, axes.len());
        plan.extend(axes.into_iter().zip(sides));
        if self.dice.chance(0.6) {
            self.resample(room / channels);
        }
        Some(plan)
    }

    /// Makes an array from which a shape derives, such as an output's size, about so large an image.
    fn resample(&mut self, pixels: i64) -> Option<()> {
        let mut sizes = self.size_values();
        let param = self.dice.among(sizes.iter().filter(|place| place.member.is_some()))?.param;
        sizes.retain(|place| place.param == param);
        let pixels = self.dice.log_between((pixels / 16).max(1), pixels * 2);
        for (side, place) in factors(self.dice, pixels, sizes.len()).into_iter().zip(sizes) {
            self.set(place, &side.into());
        }
        Some(())
    }

    fn any_lengths(&mut self) -> Option<Plan> {
        let count = self.dice.one_of([2, 2, 3]);
        self.lead_axes(count)?;
        let mut places = self.free_lengths();
        if self.dice.chance(0.4) {
            let sizes = self.size_values();
            places.extend(self.dice.pick(&sizes));
        }
        self.dice.shuffle(&mut places);
        places.truncate(count);
        // A size is often bounded by a length.
        places.sort_by_key(|place| (place.kind == FactorKind::Value, place.param));
        let elements = self.dice.log_between(1 << 12, 1 << 19);
        let lengths = factors(self.dice, elements, places.len());
        Some(places.into_iter().zip(lengths).collect())
    }

    /// Sets an integer from which a shape derives to a divisor of the length, as a count of groups is.
    fn divide_into_groups(&mut self, length: i64) -> Option<()> {
        let sizes = self.size_values();
        let place = self.dice.among(sizes.into_iter().filter(|place| place.member.is_none()))?;
        let divisor = self.dice.among((1..=64).filter(|divisor| length % divisor == 0))?;
        let groups = self.dice.one_of([divisor, length / divisor]);
        self.set(place, &groups.into())
    }
}

/// Rows and their width. Most are as small as such a shape can be, since it is dear.
fn tokens(cores: i64, dice: &mut Dice) -> (i64, i64) {
    let rows = match dice.below(8) {
        0..3 => cores + dice.one_of([1, 1, 2, 7]),
        3..5 => 64,
        5 => 2 * cores + dice.between(-1, 1),
        6 => dice.between(cores + 1, 2 * cores),
        _ => sized(dice, 2 * cores, 256),
    };
    let most = dice.one_of([4096, 4096, 8192, 16_384]).min((1 << 20) / rows);
    (rows, sized(dice, 2048, most).max(2047))
}

fn beside_cores(cores: i64, dice: &mut Dice) -> i64 {
    match dice.below(8) {
        0 => dice.between(2, cores),
        1 => cores / 2 + dice.between(-1, 1),
        _ => cores * dice.one_of([1, 1, 1, 2, 2, 3, 4, 8]) + dice.between(-1, 1),
    }
}

fn tall(cores: i64, dice: &mut Dice) -> (i64, i64) {
    let each = match dice.below(16) {
        0..2 => 65_536,
        2..5 => 4096,
        5..11 => 256,
        _ => dice.log_between(8, 2048),
    };
    let rows = cores * (each + dice.one_of([0, 0, 1, 7])) + dice.one_of([0, 0, 1, -1, cores / 2]);
    (rows, small_length(dice, ((1 << 19) / rows).max(1)))
}

/// So many lengths whose product is about `elements`.
fn factors(dice: &mut Dice, mut elements: i64, count: usize) -> Vec<i64> {
    let length = |left: usize| {
        let even = (elements.max(1) as f64).powf(1.0 / left as f64);
        let spread = if left == 1 { 1.0 } else { even.sqrt() };
        let length = sized(dice, (even / spread) as i64, (even * spread) as i64);
        elements /= length;
        length
    };
    (1..=count).rev().map(length).collect()
}

/// A length from about `low` to `high`: a round one as models have, its neighbour, or any.
pub(super) fn sized(dice: &mut Dice, low: i64, high: i64) -> i64 {
    let any = dice.log_between(low.max(1), high);
    // Three leading bits give 768, 1,280, 4,096, 5,120 and 7,168.
    let unit = 1 << any.ilog2().saturating_sub(dice.one_of([0, 2, 2]));
    let round = any / unit * unit;
    dice.one_of([round, round, round, round, round - 1, round + 1, any, any]).max(1)
}
