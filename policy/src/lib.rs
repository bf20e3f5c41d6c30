//! Whether a hit counts, and which hits have one cause. Agent and coordinator both ask here.
//! This crate calls no device and stores nothing.

mod drops;
mod excuse;
mod explains;
mod fact;
mod facts;
mod given;
mod grouping;
mod region;
mod region_test;
mod reported;
mod rules;

pub use drops::{Dropped, Drops};
pub use excuse::{
    Control, Effect, Excuse, Experiment, HABIT_OPERATORS, Ruling, excuses_of, habit_of, judge,
    leaves_results_sound, reasons,
};
pub use explains::{Known, explains, may_stand_for};
pub use fact::{Fact, Harm, Promise, Reach, Unsteady};
pub use facts::{Facts, dtypes, exempts_kernel, holds_data, may_hold_indices};
pub use given::{Briefed, BrokenRule, Examined};
pub use grouping::{GROUPING_RULES, Mapped, grouping_rules, is_the_same, shared_pattern};
pub use region::{Region, is_on_a_size};
pub use region_test::RegionTest;
pub use reported::Reported;
pub use rules::objected_rule;
