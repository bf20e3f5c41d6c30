//! Which lane each index goes to.

use npufuzz_model::pattern_fraction;

use super::Generator;
use super::sweep::turn;

/// Of the turns of the lanes with small cases, where the library reports its paths.
const NEIGHBOUR_SHARE: f64 = 0.3;
/// Of those turns, while there are both rungs and variants left.
const LADDER_SHARE: f64 = 0.35;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) enum Lane {
    /// Small valid calls.
    #[default]
    Plain,
    /// Valid calls with several mutations at once, which covers pairs of them quickly.
    Mutated,
    /// Each dtype in turn, with special values in all data and unusual scalars.
    Values,
    /// Beside a multiple of many tiles.
    Multiple,
    /// Beside a counter width, a core split or one tile.
    Landmark,
    /// One change that may break a rule, alone or with one oddity.
    Violation,
    /// Wrong contents, which only the kernel sees, mostly in long rows.
    Control,
    /// Several large axes.
    Grid,
    /// Very many groups or list members.
    Crowd,
    /// A case that showed new behaviour, with any one change.
    Parent,
    /// A case that took a new path through the library, with another length, dtype or flag.
    Neighbour,
    /// The first call on a path, with each single change in turn.
    Variant,
    /// Row lengths in even steps, in calls that took a new path.
    Ladder,
    /// Huge descriptors, and now and then a case with tiles on every core.
    Large,
}

use Lane::{
    Control, Crowd, Grid, Landmark, Large, Multiple, Mutated, Neighbour, Parent, Plain, Values,
    Violation,
};

#[rustfmt::skip]
const DEVICE_WHEEL: [Lane; 64] = [
    Plain, Mutated, Violation, Multiple, Mutated, Landmark, Violation, Multiple,
    Mutated, Control, Violation, Multiple, Values, Mutated, Landmark, Parent,
    Grid, Mutated, Violation, Multiple, Values, Landmark, Violation, Multiple,
    Mutated, Control, Violation, Multiple, Values, Mutated, Landmark, Large,
    Plain, Mutated, Violation, Multiple, Mutated, Landmark, Violation, Multiple,
    Mutated, Control, Violation, Multiple, Values, Grid, Landmark, Parent,
    Grid, Mutated, Violation, Multiple, Values, Landmark, Violation, Multiple,
    Mutated, Control, Violation, Multiple, Values, Crowd, Landmark, Grid,
];

#[rustfmt::skip]
const HOST_WHEEL: [Lane; 16] = [
    Plain, Violation, Mutated, Violation, Plain, Violation, Landmark, Violation,
    Plain, Violation, Mutated, Violation, Parent, Violation, Mutated, Large,
];

/// With the earlier turns of that lane.
pub(super) fn lane(generator: &Generator, seed: u64, index: u64) -> (Lane, u64) {
    let wheel: &[Lane] = if generator.settings.host_only { &HOST_WHEEL } else { &DEVICE_WHEEL };
    let (lane, count) = turn(wheel, index);
    // Named sizes leave few lengths to sweep, and many more ways to be large.
    let is_spare = matches!(lane, Multiple | Plain) && count % 2 == 1 && generator.has_sizes();
    let (lane, count) = match lane {
        _ if is_spare => (Grid, count),
        Multiple if generator.has_sizes() => (lane, count / 2),
        _ => (lane, count),
    };
    let has_variants = generator.frontier.is_open();
    let yields = (generator.paths.has_pioneers() || has_variants)
        && matches!(lane, Plain | Mutated | Values | Violation)
        && pattern_fraction(!seed, index) < NEIGHBOUR_SHARE;
    let has_rungs = generator.paths.has_pioneers() && generator.ladder.is_open(&generator.dtypes);
    let chance = pattern_fraction(seed.rotate_left(32) ^ 1, index);
    let is_lent = yields || lane == Grid && count % 4 == 3;
    let lane = match is_lent {
        true if has_rungs && (!has_variants || chance < LADDER_SHARE) => Lane::Ladder,
        true if has_variants => Lane::Variant,
        true if yields => Neighbour,
        _ => lane,
    };
    (lane, count)
}
