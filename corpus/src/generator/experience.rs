//! What the first phase has accepted, where the contract leaves the generator guessing.

use std::collections::HashMap;

use npufuzz_contract::{ArgSpec, Contract, Origin};
use npufuzz_model::{Arg, Case, Slot, Tensor};

use super::discovery::Goal;
use crate::Editor;
use crate::dice::{Dice, key};
use crate::draw::dtype_of;
use crate::place::slots;

/// The odds of acceptance from which a guess counts as knowledge.
const TRUSTED: f32 = 0.75;
/// The odds before any answer: of what the page promises or the example suggests, and of the rest.
pub(super) const LIKELY: f32 = 0.88;
pub(super) const UNSURE: f32 = 0.55;
/// How many answers those odds are worth.
const PRIOR_WEIGHT: f32 = 1.5;
const MAX_GUESSES: usize = 1 << 14;
const MAX_MODELS: usize = 24;
/// After so many refusals a goal has half of its turns, and fewer from then on.
const PATIENCE: f64 = 48.0;
const MAX_MODEL_BYTES: u64 = 64 << 10;

/// Something that a case takes the operator to allow.
#[derive(Debug, Clone, Copy)]
pub(super) struct Guess {
    pub key: u64,
    pub prior: f32,
}

/// What the answer to a case teaches.
#[derive(Debug, Clone, Default)]
pub(super) struct Lesson {
    pub guesses: Vec<Guess>,
    /// If accepted, the case can stand in for the known-good call.
    pub is_model: bool,
    /// The goal that it is a try at, by position.
    pub goal: Option<usize>,
    /// What an acceptance proves, though a refusal says nothing against it.
    pub proves: Vec<Guess>,
}

/// A goal, and how far the search for it has come.
struct Pursuit {
    goal: Goal,
    refusals: u32,
    /// The first accepted call that meets it. Unlike other models, it is kept for good.
    model: Option<Case>,
    /// How that differs from the known-good call.
    proven: Vec<Guess>,
}

pub(super) struct Experience {
    /// Whether there is anything to learn: a refusal under a curated, complete contract is a bug.
    pub is_needed: bool,
    /// The known-good call, then accepted calls of other structures, each with a hash of that.
    models: Vec<(u64, Case)>,
    pursuits: Vec<Pursuit>,
    /// Acceptances and refusals.
    answers: HashMap<u64, [f32; 2]>,
}

impl Experience {
    pub fn new(editor: Editor<'_>) -> Self {
        let spec = &editor.contract.spec;
        let example = editor.contract.example().and_then(|example| editor.repair(example));
        let goals =
            Goal::all(editor.contract, editor.soc).into_iter().filter(|_| example.is_some());
        Self {
            pursuits: goals
                .map(|goal| Pursuit { goal, refusals: 0, model: None, proven: Vec::new() })
                .collect(),
            is_needed: !spec.complete || spec.origin != Origin::Curated,
            models: Vec::from_iter(example.map(|example| (structure(&example), example))),
            answers: HashMap::new(),
        }
    }

    pub fn model(&self, dice: &mut Dice) -> Option<&Case> {
        let found = self.pursuits.iter().filter_map(|pursuit| pursuit.model.as_ref());
        if found.clone().next().is_some() && dice.chance(0.35) {
            return dice.among(found);
        }
        let model = if dice.chance(0.6) { dice.pick(&self.models) } else { self.models.first() };
        model.map(|model| &model.1)
    }

    /// The differences from the known-good call that go together in a model which met a goal.
    pub fn proven_by(&self, model: &Case) -> &[Guess] {
        let has_it =
            |pursuit: &&Pursuit| pursuit.model.as_ref().is_some_and(|own| std::ptr::eq(own, model));
        self.pursuits.iter().find(has_it).map_or(&[], |pursuit| &pursuit.proven)
    }

    /// A goal that no accepted call has met, with its position. The more one was refused, the
    /// more often this gives none.
    pub fn open_goal(&self, dice: &mut Dice) -> Option<(usize, &Goal)> {
        let open = self.pursuits.iter().enumerate().filter(|(_, pursuit)| pursuit.model.is_none());
        open.clone().next()?;
        let (position, pursuit) = dice.among(open)?;
        let eagerness = PATIENCE / (PATIENCE + f64::from(pursuit.refusals));
        dice.chance(eagerness).then_some((position, &pursuit.goal))
    }

    pub fn odds(&self, guess: Guess) -> f32 {
        let [accepted, refused] = self.answers.get(&guess.key).copied().unwrap_or_default();
        (accepted + guess.prior * PRIOR_WEIGHT) / (accepted + refused + PRIOR_WEIGHT)
    }

    pub fn trusts(&self, guess: Guess) -> bool {
        self.odds(guess) >= TRUSTED
    }

    /// Whether to make a guess this time. None is given up for good.
    pub fn dares(&self, guess: Guess, dice: &mut Dice) -> bool {
        let odds = self.odds(guess);
        odds >= TRUSTED || dice.chance((odds * odds).max(0.02).into())
    }

    pub fn learn(&mut self, lesson: &Lesson, case: &Case, accepted: bool) {
        // A refusal is put down to each guess as far as it was in doubt.
        let doubts: Vec<_> =
            lesson.guesses.iter().map(|&guess| 1.0 / self.odds(guess) - 1.0).collect();
        let total = doubts.iter().sum::<f32>().max(f32::MIN_POSITIVE);
        for (guess, doubt) in lesson.guesses.iter().zip(doubts) {
            if self.answers.len() < MAX_GUESSES || self.answers.contains_key(&guess.key) {
                let answers = self.answers.entry(guess.key).or_default();
                answers[usize::from(!accepted)] += if accepted { 1.0 } else { doubt / total };
            }
        }
        if let Some(pursuit) = lesson.goal.and_then(|goal| self.pursuits.get_mut(goal)) {
            if !accepted {
                pursuit.refusals = pursuit.refusals.saturating_add(1);
            } else if pursuit.model.is_none() {
                pursuit.model = Some(case.clone());
                pursuit.proven.clone_from(&lesson.proves);
                // The others may have been refused for want of this one.
                self.pursuits.iter_mut().for_each(|other| other.refusals /= 4);
            }
        }
        if accepted && lesson.is_model {
            self.keep_model(case);
        }
    }

    /// Takes an accepted call, if it is small, plain and of a new structure.
    pub fn keep_model(&mut self, case: &Case) {
        let is_plain =
            |tensor: &Tensor| tensor.rank() > 0 && !tensor.is_empty() && tensor.strides.is_none();
        let structure = structure(case);
        if !case.tensors().all(|(_, tensor)| is_plain(tensor))
            || case.bytes().is_none_or(|bytes| bytes > MAX_MODEL_BYTES)
            || self.models.iter().any(|model| model.0 == structure)
        {
            return;
        }
        if self.models.len() == MAX_MODELS {
            self.models.swap_remove(1 + structure as usize % (MAX_MODELS - 1));
        }
        self.models.push((structure, case.clone()));
    }
}

/// A guess for each way in which a case differs from the known-good call.
pub(super) fn differences(contract: &Contract, case: &Case, guesses: &mut Vec<Guess>) {
    let (unstated, start) = (ArgSpec::default(), guesses.len());
    let example = contract.example();
    for (param, (name, arg)) in case.args.iter().enumerate() {
        let spec = contract.spec.args.get(name).unwrap_or(&unstated);
        let known = example.map_or(&Arg::Null, |example| &example.args[param]);
        let mut add = |what: &str, own: u64, old: Option<u64>, is_stated: bool| {
            let guess = Guess {
                key: key((param, what, own)),
                prior: if is_stated { LIKELY } else { UNSURE },
            };
            if Some(own) != old && !guesses[start..].iter().any(|known| known.key == guess.key) {
                guesses.push(guess);
            }
        };
        let is_stated = |stated: bool| stated || contract.spec.complete || example.is_none();
        let count = |arg: &Arg| {
            if *arg == Arg::Null { 0 } else { 1 + size_class(arg.members().len() as f64) }
        };
        let is_list = matches!((arg, known), (Arg::List(_), Arg::List(_)));
        add("count", count(arg), Some(count(known)), is_stated(!is_list || spec.length.is_some()));
        for (position, member) in arg.members().iter().enumerate().take(8) {
            let old = known.members().get(position).or(known.members().last());
            for (what, feature, stated) in FEATURES {
                if let Some(own) = feature(member) {
                    add(what, own, old.and_then(feature), is_stated(stated(spec)));
                }
            }
        }
    }
    if example.is_some_and(|example| dtypes(example) != dtypes(case)) {
        guesses.push(Guess { key: dtypes(case), prior: LIKELY });
    }
}

/// The same from a model with `proven` differences: keeping one is no guess, and losing one is.
pub(super) fn differences_beside(
    contract: &Contract,
    case: &Case,
    proven: &[Guess],
    guesses: &mut Vec<Guess>,
) {
    let start = guesses.len();
    differences(contract, case, guesses);
    for known in proven {
        match guesses[start..].iter().position(|guess| guess.key == known.key) {
            Some(position) => drop(guesses.remove(start + position)),
            None => {
                guesses.push(Guess { key: key(("lost", proven.len(), known.key)), prior: UNSURE })
            }
        }
    }
}

type Feature = (&'static str, fn(&Arg) -> Option<u64>, fn(&ArgSpec) -> bool);

/// What can differ in an argument, and whether the contract says anything of it.
const FEATURES: [Feature; 6] = [
    ("dtype", |arg| Some(dtype_of(arg)? as u64), |_| true),
    (
        "rank",
        |arg| Some(arg.as_tensor()?.rank() as u64),
        |spec| spec.ranks.is_some() || spec.shape.is_some(),
    ),
    ("format", |arg| Some(arg.as_tensor()?.format as u64), |_| true),
    ("strided", |arg| Some(arg.as_tensor()?.is_contiguous().into()), |_| true),
    ("empty", |arg| Some(arg.as_tensor()?.is_empty().into()), |_| false),
    ("value", value_class, |spec| {
        spec.one_of.is_some() || spec.min.is_some() || spec.max.is_some() || spec.axis_of.is_some()
    }),
];

fn value_class(arg: &Arg) -> Option<u64> {
    match arg {
        Arg::Text(text) => Some(key(text)),
        _ => arg.as_number().map(|number| size_class(number.as_f64())),
    }
}

/// Small whole numbers are each their own class, and the others go by sign and magnitude.
fn size_class(value: f64) -> u64 {
    let class = match value.abs() {
        size if size <= 4.0 && size.fract() == 0.0 => size as u64,
        size if size.is_nan() => 5,
        size => 6 + [1.0, 16.0, 1024.0, 2e9].iter().filter(|&&limit| size > limit).count() as u64,
    };
    2 * class + u64::from(value < 0.0)
}

fn dtypes(case: &Case) -> u64 {
    let firsts = slots(case).filter(|(slot, _)| slot.member.unwrap_or(0) == 0);
    firsts.fold(0, |hash, (slot, arg)| {
        dtype_of(arg).map_or(hash, |dtype| key((hash, slot.param, dtype)))
    })
}

/// All that decides which lengths go together.
fn structure(case: &Case) -> u64 {
    slots(case).fold(0, |hash, (Slot { param, .. }, arg)| match arg {
        Arg::Tensor(tensor) => key((hash, param, tensor.rank(), tensor.format)),
        Arg::Float(_) | Arg::Scalar(_) => hash,
        _ => key((hash, param, value_class(arg))),
    })
}
