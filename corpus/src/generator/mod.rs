//! Cases from a contract. `docs/search.md` describes the search.

mod ceiling;
mod changes;
mod contents;
mod crowd;
mod discovery;
mod draft;
mod experience;
mod formulas;
mod frontier;
mod grid;
mod ladder;
mod lanes;
mod layouts;
mod lengths;
mod modal;
mod mutation;
mod numbers;
mod paths;
mod recorded;
mod stock;
mod sweep;
mod time_shares;
mod variants;
mod violation;
mod wheel;

use std::sync::Arc;
use std::time::Duration;

use npufuzz_contract::{Contract, Judgement, ModeSet};
use npufuzz_model::{Case, Dtype, Soc, Strategy};

pub use formulas::with_guessed_shapes;

use crate::Editor;
use crate::plan::Combinations;
use ceiling::Ceiling;
use experience::{Experience, Lesson};
use frontier::Frontier;
use ladder::Ladder;
use paths::Paths;
use stock::Stock;
use time_shares::{Account, Expense, TimeShares};
use violation::Violation;

pub struct Generator {
    contract: Arc<Contract>,
    /// The contract with guesses at the shapes that it lacks: to build with, never to judge by.
    guessed: Option<Contract>,
    soc: Soc,
    /// The counts of vector cores that work is likely to be split over.
    cores: &'static [u64],
    settings: Settings,
    violations: Vec<Violation>,
    /// The dtypes that sweeps take in turn.
    dtypes: Vec<Dtype>,
    experience: Experience,
    time_shares: TimeShares,
    paths: Paths,
    frontier: Frontier,
    ladder: Ladder,
    stock: Stock,
    ceiling: Ceiling,
    combinations: Combinations,
    /// For each group that the search is limited in, the modes that are left.
    limits: Vec<ModeSet>,
}

#[derive(Debug, Clone)]
pub struct Settings {
    pub strategy: Strategy,
    /// Of all of a case's tensors. Most cases stay far below it.
    pub max_bytes: u64,
    /// No kernel will run, so checks of arguments matter more than tile boundaries.
    pub host_only: bool,
    /// Also make calls whose effect is undefined, such as an index out of range.
    pub undefined: bool,
    /// Use the contract's tile hints.
    pub use_hints: bool,
    /// Tile lengths found on any operator.
    pub tile_lengths: Vec<u64>,
    /// Cases to mutate.
    pub parents: Vec<Case>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            strategy: Strategy::default(),
            max_bytes: 16 << 20,
            host_only: false,
            undefined: false,
            use_hints: true,
            tile_lengths: Vec::new(),
            parents: Vec::new(),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Generated {
    pub case: Case,
    pub judgement: Judgement,
    /// It breaks no rule and rests on no doubtful guess, so the operator should accept it.
    pub meant_valid: bool,
    /// It has a boundary length, a view or special values: costly oracles pay off most here.
    pub at_boundary: bool,
    /// Its tensors are past the byte limit, and must not be allocated.
    pub descriptors_only: bool,
    lesson: Lesson,
    account: Account,
}

impl Generator {
    pub fn new(contract: Arc<Contract>, soc: Soc, settings: Settings) -> Self {
        let experience = Experience::new(Editor::new(&contract, soc));
        let (violations, dtypes) = (Violation::all(&contract), Vec::new());
        let (guessed, usual) = (formulas::with_guessed_shapes(&contract, soc), Settings::default());
        let combinations = contract.modal().map(|modal| Combinations::new(modal, modal.on(soc)));
        let mut generator = Self {
            combinations: combinations.unwrap_or_default(),
            limits: Vec::new(),
            contract,
            guessed,
            soc,
            cores: soc.vector_cores(),
            settings: usual,
            violations,
            dtypes,
            experience,
            time_shares: TimeShares::default(),
            paths: Paths::default(),
            frontier: Frontier::default(),
            ladder: Ladder::default(),
            stock: Stock::default(),
            ceiling: Ceiling::default(),
        };
        generator.dtypes = sweep::dtype_wheel(&generator);
        generator.configure(settings);
        generator
    }

    /// Aims at the core counts of chips like this one, by its name from `aclrtGetSocName`.
    pub fn for_chip(self, chip: &str) -> Self {
        Self { cores: self.soc.vector_cores_like(chip), ..self }
    }

    /// Keeps what has been learnt.
    pub fn configure(&mut self, mut settings: Settings) {
        // A case that has been stored spells NaN as a string again.
        settings.parents.retain_mut(|parent| self.contract.signature.conform(parent).is_ok());
        self.settings = settings;
    }

    /// Starts each call in all of these modes, or in any of those that share a group. A change
    /// may still take a call out of them.
    pub fn limit_to_modes(&mut self, names: &[&str]) -> Result<(), String> {
        let (operator, known) = (self.contract.operator(), self.contract.modes());
        let named = names.iter().try_fold(0, |set: ModeSet, name| {
            match known.iter().position(|own| own == name) {
                Some(mode) => Ok(set | 1 << mode),
                None if known.is_empty() => Err(format!("{operator} has no modes")),
                None => {
                    Err(format!("{operator} has no mode `{name}`; it has {}", known.join(", ")))
                }
            }
        })?;
        let Some(modal) = self.contract.modal().filter(|_| named != 0) else { return Ok(()) };
        let rivals =
            modal.groups().filter(|group| group & named != 0).fold(0, |all, one| all | one);
        let limited = Combinations::new(modal, modal.on(self.soc) & (named | !rivals));
        if limited.reachable() == 0 {
            return Err(format!(
                "no call of {operator} is in {} on the {}",
                names.join(" and "),
                self.soc
            ));
        }
        (self.combinations, self.stock) = (limited, Stock::default());
        self.limits = modal.groups().map(|group| group & named).filter(|&set| set != 0).collect();
        self.dtypes = sweep::dtype_wheel(self);
        Ok(())
    }

    /// Whether a call is in the modes that the search is limited to.
    pub fn is_in_its_modes(&self, case: &Case) -> bool {
        let modes = self.contract.scope(case, self.soc).modes();
        self.limits.iter().all(|left| left & modes != 0)
    }

    /// The same for the same seed, index, settings, answers, costs and paths. Sweeps go by the
    /// index, so a campaign keeps its seed and counts up. Once there are paths, the earlier cases
    /// matter too: a variant or a rung of the ladder is made only once.
    /// `None` where nothing within the limits came up.
    pub fn case(&self, seed: u64, index: u64) -> Option<Generated> {
        lanes::case(self, seed, index)
    }

    /// Takes the first phase's answer, which settles what an incomplete contract leaves open.
    pub fn learn(&mut self, generated: &Generated, accepted: bool) {
        if self.settings.strategy != Strategy::Uniform {
            self.experience.learn(&generated.lesson, &generated.case, accepted);
        }
    }

    /// Holds dear cases back even before the first charge, as if the operator had had `head_start`
    /// already. It does nothing once time counts.
    pub fn start_charging(&mut self, head_start: Duration) {
        self.time_shares.open(head_start);
    }

    /// Takes the time of a case's own call. A lane that is past its share makes smaller cases.
    pub fn charge_call(&mut self, generated: &Generated, time: Duration) {
        self.time_shares.charge(generated.account, Expense::Call, time);
    }

    /// Takes the time that the oracles spent on a case.
    pub fn charge_oracles(&mut self, generated: &Generated, time: Duration) {
        self.time_shares.charge(generated.account, Expense::Oracles, time);
    }

    /// Whether the lane has time for the costly oracles on a case whose own call took this long.
    pub fn affords_oracles(&self, generated: &Generated, call: Duration) -> bool {
        self.settings.strategy != Strategy::Search
            || self.time_shares.affords_oracles(generated.account, call)
    }

    /// Whether no call on this path has been counted.
    pub fn is_new_path(&self, path: u64) -> bool {
        self.paths.is_new(path)
    }

    /// Counts a call that took a path, such as a tiling key, and says whether that is still rare.
    pub fn count_path(&mut self, path: u64) -> bool {
        self.paths.count(path)
    }

    /// Keeps an accepted case that showed something new, to vary it: the more, the rarer its path.
    pub fn explore_from(&mut self, case: &Case, path: u64) {
        let broken_rules = self.contract.judge(case, self.soc).broken.len();
        self.extend_frontier(case, path, broken_rules);
        if broken_rules == 0 {
            self.paths.keep(path, case);
        }
    }
}
