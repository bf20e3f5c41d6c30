//! The modes and named sizes of a contract, and which modes a call is in.

mod build;
mod judge;
mod pins;
mod sizes;

use npufuzz_model::{Arg, Case, Soc};
use rustc_hash::FxHashMap;

pub(crate) use pins::Pin;
pub use sizes::{Anchor, Limits, Measured};

use crate::extension::SizeSpec;
use crate::{ArgSpec, Consequence, Contract, Expr, Rule, Scope};

/// A set of modes, as one bit for each position in [`Contract::modes`].
pub type ModeSet = u64;

/// What a generator needs to know of a contract with modes or sizes.
#[derive(Debug)]
pub struct Modal {
    modes: Vec<Mode>,
    groups: Vec<Group>,
    pub(crate) sizes: Vec<Size>,
    /// The rules of modes, each with its mode and its id.
    rules: Vec<(ModeSet, String, Rule)>,
    undescribed: Vec<usize>,
    /// By parameter, what holds for it even in a mode that is not described.
    universal: Vec<ArgSpec>,
    pub(crate) names: FxHashMap<String, Meaning>,
}

#[derive(Debug)]
struct Mode {
    name: String,
    line: Option<u32>,
    share: f64,
    socs: Option<Vec<Soc>>,
    pins: Vec<Pin>,
    when: Option<Expr>,
    /// The modes that it says it does not go with, and what follows if it does.
    excluded: ModeSet,
    otherwise: Consequence,
    /// Itself, and the modes of other groups that a call can be in as well.
    companions: ModeSet,
}

#[derive(Debug)]
struct Group {
    name: String,
    modes: ModeSet,
    unlisted: Consequence,
}

#[derive(Debug)]
pub(crate) struct Size {
    pub name: String,
    /// Each with the mode in which it holds, or none for all.
    pub statements: Vec<(ModeSet, SizeSpec)>,
    /// The parameters whose facets may show it.
    pub params: Vec<usize>,
}

/// What a name in an expression stands for.
#[derive(Debug)]
pub(crate) enum Meaning {
    Mode(ModeSet),
    Group(ModeSet),
    Size(usize),
    /// The last of these whose mode the call is in.
    Let(Vec<(ModeSet, Expr)>),
}

impl Contract {
    /// `None` for a contract with neither modes nor sizes.
    pub fn modal(&self) -> Option<&Modal> {
        self.modal.as_ref()
    }

    /// The names of its modes, in the order of the file.
    pub fn modes(&self) -> Vec<&str> {
        self.mode_names(ModeSet::MAX)
    }

    /// The modes that a call is in: at most one of each group.
    pub fn modes_of(&self, case: &Case, soc: Soc) -> Vec<&str> {
        self.mode_names(self.scope(case, soc).modes())
    }

    fn mode_names(&self, set: ModeSet) -> Vec<&str> {
        self.modal.iter().flat_map(|modal| modal.names_of(set)).collect()
    }
}

impl Modal {
    /// The modes of each group.
    pub fn groups(&self) -> impl Iterator<Item = ModeSet> {
        self.groups.iter().map(|group| group.modes)
    }

    /// The positions of the modes in a set.
    pub fn members(mut set: ModeSet) -> impl Iterator<Item = usize> + Clone {
        std::iter::from_fn(move || {
            let first = (set != 0).then(|| set.trailing_zeros() as usize)?;
            set &= set - 1;
            Some(first)
        })
    }

    /// The modes that a SoC has.
    pub fn on(&self, soc: Soc) -> ModeSet {
        let modes = self.modes.iter().enumerate().filter(|(_, mode)| mode.is_on(soc));
        modes.fold(0, |set, (position, _)| set | 1 << position)
    }

    /// Its weight among the modes of its group.
    pub fn share(&self, mode: usize) -> f64 {
        self.modes[mode].share
    }

    /// The mode itself, and those of other groups that go with it.
    pub fn companions(&self, mode: usize) -> ModeSet {
        self.modes[mode].companions
    }

    /// The parameters that are not as a mode pins them, each with whether it is wrong to be there,
    /// or to be null, at all.
    pub fn misfits(&self, mode: usize, case: &Case) -> impl Iterator<Item = (usize, bool)> {
        let failing = self.modes[mode].pins.iter().filter(|pin| !pin.holds(case));
        failing.map(|pin| (pin.param, !pin.admits_presence(case)))
    }

    /// Whether the set has a mode of each group, and they all go together.
    pub fn is_combination(&self, set: ModeSet) -> bool {
        self.groups().all(|group| set & group != 0)
            && Self::members(set).all(|mode| set & !self.companions(mode) == 0)
    }

    /// Whether any mode or variant lets a parameter be null.
    pub fn may_be_null(&self, param: usize) -> bool {
        self.universal[param].optional == Some(true)
    }

    /// The strings, numbers and flags that any mode pins a parameter to.
    pub fn pinned_values(&self, param: usize) -> impl Iterator<Item = &Arg> {
        (0..self.modes.len())
            .filter_map(move |mode| self.pin(mode, param))
            .flat_map(|pin| &pin.values)
    }

    pub(crate) fn names_of(&self, set: ModeSet) -> impl Iterator<Item = &str> {
        Self::members(set).map_while(|mode| Some(self.modes.get(mode)?.name.as_str()))
    }

    pub(crate) fn pin(&self, mode: usize, param: usize) -> Option<&Pin> {
        self.modes[mode].pins.iter().find(|pin| pin.param == param)
    }

    /// In each group the first mode that fits, of those that go with the groups before if any does.
    /// Its `when` sees the modes of those groups.
    pub(crate) fn recognise(&self, scope: Scope<'_>) -> ModeSet {
        self.groups.iter().fold(0, |found, group| {
            let fits = |&position: &usize| {
                let mode = &self.modes[position];
                let holds = |when: &Expr| when.holds(&scope.in_modes(found | 1 << position));
                mode.is_on(scope.soc())
                    && mode.pins.iter().all(|pin| pin.holds(scope.case()))
                    && mode.when.as_ref().is_none_or(holds)
            };
            let companions =
                Self::members(found).fold(group.modes, |all, it| all & self.companions(it));
            let mut modes =
                Self::members(companions).chain(Self::members(group.modes & !companions));
            modes.find(fits).map_or(found, |mode| found | 1 << mode)
        })
    }
}

impl Mode {
    fn is_on(&self, soc: Soc) -> bool {
        self.socs.as_ref().is_none_or(|socs| socs.contains(&soc))
    }
}
