//! Excuses: the reasons why something that looks like a bug may be none.

mod conditions;
mod doubt;
mod table;

use npufuzz_model::{Doubt, Hit, Kind, Severity};

use crate::Facts;
pub use doubt::{excuses_of, reasons};
use table::EXCUSES;

/// One operator that takes rank 0 against its page has a lax check. When so many do, that is how the
/// library works, and no maintainer wants an issue for each.
pub const HABIT_OPERATORS: usize = 10;

pub struct Excuse {
    pub id: &'static str,
    /// When it applies, as the manual words it.
    pub summary: &'static str,
    pub effect: Effect,
    /// What triage looks for to lift it.
    pub control: Option<Control>,
    condition: Condition,
    is_harmless: bool,
    /// The variant that stands for it in format 1, if it has one.
    variant: Option<fn(&Facts<'_>) -> Doubt>,
    /// A cause of its own keeps its hits out of the bucket of real ones.
    cause: Option<fn(&Facts<'_>) -> String>,
    severity: Option<Severity>,
}

npufuzz_model::named_enum! {
    pub enum Effect as "effect" {
        /// There is no hit. It is counted, and one case is kept.
        Drop = "drop",
        /// The finding stays `suspect`, unless a control lifts the excuse.
        Suspect = "suspect",
        /// The finding is `suspect` once enough operators have such a finding.
        Habit = "habit",
    }
}

#[derive(Clone, Copy)]
enum Condition {
    Call(fn(&Facts<'_>) -> Applies),
    /// On a hit that operators may share.
    Shared(fn(&Hit) -> bool),
    /// The hit comes with it.
    Given,
}

#[derive(Clone, Copy)]
enum Applies {
    No,
    Yes,
    If(Experiment),
}

/// What only further calls can show. The agent makes them when an excuse asks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Experiment {
    ExampleIsRefused,
    ExampleHasNoExecutor,
    ExampleChangesTheInput,
    ExampleVaries,
    ExampleDependsOnPoison,
    /// With every rule mended, the call gets the same code and text.
    RepairedCallIsRefusedAlike,
    /// With zeros or with ones in its integer tensors, the call behaves.
    PlainIntegersBehave,
    /// The call uses a dtype, an empty tensor, a view or an axis that the example does not.
    UsesMoreThanTheExample,
    OtherLengthsOverrunToo,
    NoOtherLengthFillsTheOutput,
    OrdinaryContentsAgree,
    SizeExplainsTheWait,
    NoSmallerCallReturns,
}

/// A call near the hit's that lifts an excuse.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Control {
    RuleEnforced,
    PromiseKept,
    MixtureAccepted,
    CleanLength,
}

/// What the table makes of a fact.
pub enum Ruling {
    Dropped(&'static Excuse),
    /// With its severity, and a doubt that holds every excuse that applies.
    Hit(Box<Hit>),
}

/// Puts a fact through the table. `shows` makes an experiment.
pub fn judge<E>(
    facts: &Facts<'_>,
    mut shows: impl FnMut(Experiment) -> Result<bool, E>,
) -> Result<Ruling, E> {
    let mut standing = Vec::new();
    for excuse in EXCUSES {
        let Condition::Call(condition) = excuse.condition else { continue };
        let applies = match condition(facts) {
            Applies::No => false,
            Applies::Yes => true,
            Applies::If(experiment) => shows(experiment)?,
        };
        if applies && excuse.effect == Effect::Drop {
            return Ok(Ruling::Dropped(excuse));
        }
        standing.extend(applies.then_some(excuse));
    }
    let mut hit = facts.hit.clone();
    let severity = standing.iter().find_map(|excuse| excuse.severity);
    hit.severity = severity.unwrap_or_else(|| facts.fact.severity(hit.signature.kind));
    if let Some(cause) = standing.iter().find_map(|excuse| excuse.cause) {
        hit.signature.cause = cause(facts);
    }
    hit.doubt = doubt::citing(&standing, facts);
    Ok(Ruling::Hit(hit.into()))
}

/// The habit that would explain a hit, if enough operators share it. A hit counts towards one.
pub fn habit_of(hit: &Hit) -> Option<&'static Excuse> {
    EXCUSES.iter().find(|row| matches!(row.condition, Condition::Shared(fits) if fits(hit)))
}

/// Whether a hit spoils no output, so that it must not hide another bug in the same call.
pub fn leaves_results_sound(hit: &Hit) -> bool {
    hit.signature.kind == Kind::Sanitizer || excuses_of(hit).iter().any(|it| it.is_harmless)
}

impl Excuse {
    pub const ALL: &[Self] = EXCUSES;

    pub fn with_id(id: &str) -> Option<&'static Self> {
        EXCUSES.iter().find(|excuse| excuse.id == id)
    }

    /// Whether a kernel may do so on purpose, with its results sound.
    pub fn is_harmless(&self) -> bool {
        self.is_harmless
    }

    const fn new(id: &'static str, summary: &'static str, effect: Effect, when: Condition) -> Self {
        Self {
            id,
            summary,
            effect,
            control: None,
            condition: when,
            is_harmless: false,
            variant: None,
            cause: None,
            severity: None,
        }
    }

    const fn drop(
        id: &'static str,
        summary: &'static str,
        when: fn(&Facts<'_>) -> Applies,
    ) -> Self {
        Self::new(id, summary, Effect::Drop, Condition::Call(when))
    }

    const fn suspect(
        id: &'static str,
        summary: &'static str,
        when: fn(&Facts<'_>) -> Applies,
    ) -> Self {
        Self::new(id, summary, Effect::Suspect, Condition::Call(when))
    }

    /// `conduct` completes "operators ...".
    const fn habit(id: &'static str, conduct: &'static str, fits: fn(&Hit) -> bool) -> Self {
        Self::new(id, conduct, Effect::Habit, Condition::Shared(fits))
    }

    const fn lifted_by(self, control: Control) -> Self {
        Self { control: Some(control), ..self }
    }

    const fn harmless(self) -> Self {
        Self { is_harmless: true, ..self }
    }

    const fn stored_as(self, variant: fn(&Facts<'_>) -> Doubt) -> Self {
        Self { variant: Some(variant), ..self }
    }

    const fn with_cause(self, cause: fn(&Facts<'_>) -> String) -> Self {
        Self { cause: Some(cause), ..self }
    }

    const fn ranking(self, severity: Severity) -> Self {
        Self { severity: Some(severity), ..self }
    }
}

impl PartialEq for Excuse {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl std::fmt::Debug for Excuse {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.id)
    }
}

impl Control {
    /// Completes "a call that ...".
    pub fn summary(self) -> &'static str {
        match self {
            Self::RuleEnforced => "breaks the same rule, and is refused for it as the page says",
            Self::PromiseKept => "uses the same promise, and is accepted",
            Self::MixtureAccepted => "has the same dtypes, and is accepted",
            Self::CleanLength => "is as unaligned, and leaves the padding alone",
        }
    }
}

fn when(condition: bool) -> Applies {
    if condition { Applies::Yes } else { Applies::No }
}

impl Applies {
    fn and_if(self, experiment: Experiment) -> Self {
        if matches!(self, Self::Yes) { Self::If(experiment) } else { self }
    }

    /// The first that could apply.
    fn or(self, other: Self) -> Self {
        if matches!(self, Self::No) { other } else { self }
    }
}
