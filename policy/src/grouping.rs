//! Whether two mapped hits of one operator have one cause.
//!
//! Each rule is symmetric and reads nothing but the two, so findings do not depend on the order in
//! which hits arrive. The regression corpus holds a case that needs each rule.

mod across_operators;
mod oddities;

use npufuzz_contract::{Facet, Measure};
use npufuzz_model::{Case, Hit, Kind, Pattern, Soc, StraySite};

use crate::region::Clause;
use crate::rules::FacetRule;
use crate::{Known, Region, excuses_of, explains, may_stand_for, objected_rule};
pub use across_operators::shared_pattern;

/// A bound up to this says only that several axes are longer than 1.
const FEW_ELEMENTS: u64 = 16;

/// A hit after triage.
#[derive(Clone, Copy)]
pub struct Mapped<'a> {
    pub hit: &'a Hit,
    pub region: &'a Region,
    pub control: Option<&'a Case>,
    pub soc: Soc,
}

/// Tried both ways round.
type Rule = fn(Mapped<'_>, Mapped<'_>) -> bool;

const RULES: &[(&str, Rule)] = &[
    ("explains", explains_the_other),
    ("same-line", stray_from_one_line),
    ("stray-effect", strays_with_this_effect),
    ("same-rule", skip_one_check),
    ("same-check", differ_only_in_the_argument),
    ("null-members", crash_on_null_members),
    ("alike-oddities", have_alike_oddities),
    ("same-path", take_one_path),
    ("lax-effect", lets_through_what_misbehaves),
    ("second-effect", shows_in_the_calls_of),
    ("same-sizes", compare_the_same_sizes),
    ("weaker-form", is_a_weaker_form_of),
];

pub const GROUPING_RULES: usize = RULES.len();

/// The names of the rules by which the two have one cause.
pub fn grouping_rules(one: Mapped<'_>, other: Mapped<'_>) -> impl Iterator<Item = &'static str> {
    let holding = RULES.iter().filter(move |(_, rule)| rule(one, other) || rule(other, one));
    holding.map(|(name, _)| *name)
}

/// Whether `new` is `known` to the number and no worse, so that what a user said of one holds for
/// the other.
pub fn is_the_same(known: Mapped<'_>, new: Mapped<'_>) -> bool {
    known.kind() == new.kind()
        && may_stand_for(known.hit, new.hit)
        && (explains_the_other(known, new) || oddities::are_equal(known, new))
}

impl Mapped<'_> {
    fn kind(self) -> Kind {
        self.hit.signature.kind
    }

    fn is_doubted(self) -> bool {
        self.hit.doubt.is_some()
    }

    fn holds(self, other: Self) -> bool {
        !self.region.is_partial && self.region.contains(other.hit, other.soc)
    }

    /// Of one kind, and both or neither in doubt: likeness is then enough.
    fn is_peer_of(self, other: Self) -> bool {
        self.kind() == other.kind() && self.is_doubted() == other.is_doubted()
    }

    fn shares_a_bucket_with(self, other: Self) -> bool {
        self.is_peer_of(other) && self.hit.signature == other.hit.signature
    }

    fn concerns_a_rule(self) -> bool {
        self.kind().traits().concerns_a_rule
    }

    /// Whether the call was accepted, and went on to misbehave.
    fn is_an_effect(self) -> bool {
        !self.concerns_a_rule() && self.kind() != Kind::ValidRejected
    }
}

fn explains_the_other(one: Mapped<'_>, other: Mapped<'_>) -> bool {
    // The worse of two is triaged apart even where it lies in the other's region, and rejoins it here.
    let as_bad = Hit { severity: one.hit.severity.min(other.hit.severity), ..one.hit.clone() };
    let own = if one.shares_a_bucket_with(other) { &as_bad } else { one.hit };
    let known = Known { signature: &own.signature, region: Some(one.region), hit: Some(own) };
    explains(&known, other.hit, other.soc)
}

fn stray_from_one_line(one: Mapped<'_>, other: Mapped<'_>) -> bool {
    StraySite::of(&one.hit.signature).is_some() && one.hit.signature == other.hit.signature
}

fn strays_with_this_effect(stray: Mapped<'_>, effect: Mapped<'_>) -> bool {
    let Some(site) = StraySite::of(&stray.hit.signature) else { return false };
    let is_in_control = |control| stray.region.holds(control, &effect.hit.broken, effect.soc);
    match effect.kind() {
        _ if effect.is_doubted() || !effect.hit.has_stray(site) => false,
        Kind::OutOfBoundsWrite | Kind::InputModified | Kind::DeviceFault => true,
        // The line also strays in calls that break no rule, so it has a fault of its own.
        Kind::InvalidAccepted | Kind::Sanitizer => false,
        // An access that a sound call makes too is not what spoils the result.
        _ => !effect.control.is_none_or(is_in_control),
    }
}

fn skip_one_check(one: Mapped<'_>, other: Mapped<'_>) -> bool {
    one.concerns_a_rule()
        && one.is_peer_of(other)
        && one.hit.broken.iter().any(|rule| other.hit.broken.contains(rule))
}

/// One check that is wrong for several arguments alike.
fn differ_only_in_the_argument(one: Mapped<'_>, other: Mapped<'_>) -> bool {
    let [Some(own), Some(theirs)] = [one, other].map(|it| FacetRule::objected(it.hit)) else {
        return false;
    };
    let [own_tests, other_tests] = [one, other].map(|it| {
        let clauses = it.region.clauses.iter();
        Vec::from_iter(clauses.filter(|clause| !matches!(clause.pattern, Pattern::Breaks(_))))
    });
    let is_same = |(left, right): (&&Clause, &&Clause)| {
        left.test.is_same_but_for(&right.test, [own.name, theirs.name])
    };
    one.is_peer_of(other)
        && own.facet == theirs.facet
        && own_tests.len() == other_tests.len()
        && own_tests.iter().zip(&other_tests).all(is_same)
}

/// An operator that checks no list's members dies in whichever function first reads one.
fn crash_on_null_members(one: Mapped<'_>, other: Mapped<'_>) -> bool {
    one.is_peer_of(other)
        && crashes_on_a_null_member(one.hit)
        && crashes_on_a_null_member(other.hit)
}

fn crashes_on_a_null_member(hit: &Hit) -> bool {
    hit.signature.kind == Kind::HostCrash
        && hit.broken.len() == 1
        && FacetRule::broken(hit).any(|rule| rule.facet == Facet::NullMember)
}

/// Most bugs need one or two oddities on some code path, whichever dtype, rank or mode leads there.
fn have_alike_oddities(one: Mapped<'_>, other: Mapped<'_>) -> bool {
    match one.is_peer_of(other) {
        true => oddities::are_alike(one, other),
        false => one.kind() == other.kind() && oddities::are_equal(one, other),
    }
}

/// With no oddity on one side, only the same choices, or a failed description, tie two hits.
fn take_one_path(one: Mapped<'_>, other: Mapped<'_>) -> bool {
    let is_vague = other.region.oddities().all(|clause| {
        matches!(clause.pattern, Pattern::LengthWithin | Pattern::LengthFrom(..=FEW_ELEMENTS))
    });
    // One pattern of broadcasting has many spellings in which axes are longer than 1.
    let [own, theirs] = [one, other].map(|it| {
        let choices = it.region.clauses.iter().filter(|clause| clause.is_choice());
        let choices = choices.filter(|clause| !clause.measures(&[Measure::Shape, Measure::Numel]));
        Vec::from_iter(choices.map(|clause| (&clause.term, &clause.pattern)))
    });
    let are_nested =
        own.iter().all(|it| theirs.contains(it)) || theirs.iter().all(|it| own.contains(it));
    let both_choose = !own.is_empty() && !theirs.is_empty() && !one.concerns_a_rule();
    one.is_peer_of(other)
        && one.region.oddities().next().is_none()
        && is_vague
        && are_nested
        && (one.shares_a_bucket_with(other) || both_choose)
}

/// A call that dies or hangs may do so before the missing check, which the lax call gets past.
fn lets_through_what_misbehaves(lax: Mapped<'_>, effect: Mapped<'_>) -> bool {
    lax.kind() == Kind::InvalidAccepted
        && effect.is_an_effect()
        && !matches!(effect.kind(), Kind::HostCrash | Kind::Hang)
        && objected_rule(lax.hit).is_some_and(|rule| effect.region.needs_rule(rule))
        && lax.holds(effect)
}

/// One cause shows as several kinds only in the same calls. The second kind may need more, as a
/// wrong stride shows only in contents that differ, and a race as a steady wrong value only where it
/// always strikes.
fn shows_in_the_calls_of(effect: Mapped<'_>, cause: Mapped<'_>) -> bool {
    let is_a_steady_race = cause.kind() == Kind::Nondeterministic
        && effect.kind() == Kind::WrongValue
        && oddities::share_one(cause, effect);
    effect.kind() != cause.kind()
        && effect.is_an_effect()
        && cause.is_an_effect()
        && effect.is_doubted() == cause.is_doubted()
        && cause.holds(effect)
        && (effect.holds(cause) || oddities::are_among(cause, effect) || is_a_steady_race)
}

/// Where nothing holds two sizes to each other, the kernel overruns in one direction and reads or
/// leaves garbage in the other.
fn compare_the_same_sizes(one: Mapped<'_>, other: Mapped<'_>) -> bool {
    let compared = |it: Mapped<'_>| {
        let [only] = Vec::from_iter(it.region.oddities())[..] else { return None };
        let mut names = Vec::from_iter(only.test.reads().into_iter().map(|read| read.name));
        names.sort();
        names.dedup();
        (only.pattern == Pattern::LengthWithin && names.len() == 2).then_some(names)
    };
    [one, other].iter().all(|it| it.is_an_effect() && it.kind().traits().completes)
        && one.is_doubted() == other.is_doubted()
        && compared(one).is_some_and(|names| Some(names) == compared(other))
}

/// A real overrun stays in the padding while the call is small, and a real gap may lack its proof.
/// What the kernel does on purpose would have shrunk to a call that differs in more than size.
fn is_a_weaker_form_of(weak: Mapped<'_>, proven: Mapped<'_>) -> bool {
    let output = |it: Mapped<'_>| it.hit.mismatch.as_ref().map(|mismatch| mismatch.slot.param);
    let is_excused = excuses_of(weak.hit).iter().any(|excuse| excuse.is_harmless());
    let stays_in_padding =
        weak.kind() == Kind::OutOfBoundsWrite && weak.hit.severity > proven.hit.severity;
    let is_inside = proven.holds(weak) || stays_in_padding && is_only_too_small(weak, proven);
    weak.kind() == proven.kind()
        && (is_excused || stays_in_padding)
        && !proven.is_doubted()
        && output(weak) == output(proven)
        && is_inside
}

/// Whether `proven` starts where its write first passes the padding, and `weak` lies below that.
fn is_only_too_small(weak: Mapped<'_>, proven: Mapped<'_>) -> bool {
    let is_at_the_edge = proven.hit.overruns.iter().all(|(_, overrun)| {
        let end = overrun.storage_bytes;
        (end..end + 2 * proven.soc.padding_after(end)).contains(&overrun.last.unsigned_abs())
    });
    let mut unbounded = proven.region.clone();
    unbounded.clauses.retain(|clause| !matches!(clause.pattern, Pattern::LengthFrom(_)));
    is_at_the_edge && Mapped { region: &unbounded, ..proven }.holds(weak)
}
