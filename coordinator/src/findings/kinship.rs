//! Whether two mapped hits of one operator have one cause.
//!
//! Most bugs need one or two oddities, such as a length just short of a tile or an empty tensor,
//! on some code path. Two triggers describe one cause when their oddities are alike, whichever
//! dtype, rank or mode leads there.

use npufuzz_model::{Arg, Condition, Doubt, Hit, Kind, Pattern, StraySite, Trigger};

use super::entry::Entry;

/// Periods up to this are alignments; longer ones are tiles.
const LONGEST_ALIGNMENT: u64 = 256;
/// A bound up to this says only that several axes are longer than 1.
const FEW_ELEMENTS: u64 = 16;
/// From here on, a float32 no longer holds every integer.
const HUGE_NUMBER: f64 = 16_777_216.0;

pub(super) fn same_cause(left: &Entry, right: &Entry, is_dismissed: bool) -> bool {
    let (Some(left_trigger), Some(right_trigger)) = (&left.trigger, &right.trigger) else {
        return false;
    };
    let pair = Pair {
        entries: [left, right],
        triggers: [left_trigger, right_trigger],
        strict: is_dismissed
            || left.is_doubted() != right.is_doubted()
            || left.kind() != right.kind(),
    };
    if !is_dismissed && (strays_as(left, right) || strays_as(right, left)) {
        return true;
    }
    if left.kind() != right.kind() {
        return pair.are_effects();
    }
    // A habit that was dismissed must not take a bug with it.
    pair.are_variants() || !is_dismissed && pair.is_an_unproven_form_of_the_other()
}

/// Whether `stray` is an access that the model saw, and `other` the same line or its effect.
fn strays_as(stray: &Entry, other: &Entry) -> bool {
    let Some(site) = StraySite::of(&stray.hit.signature) else { return false };
    let is_in_control = || {
        let control = other.control.clone().map(|case| Hit { case, ..other.hit.clone() });
        control.is_none_or(|control| stray.contains(&control))
    };
    match other.kind() {
        Kind::Sanitizer => other.hit.signature == stray.hit.signature,
        _ if other.is_doubted() || !other.hit.has_stray(site) => false,
        Kind::OutOfBoundsWrite | Kind::InputModified | Kind::DeviceFault => true,
        // The line also strays in calls that break no rule, so it has a fault of its own.
        Kind::InvalidAccepted => false,
        // An access that a sound call makes too is not what spoils the result.
        _ => !is_in_control(),
    }
}

struct Pair<'a> {
    entries: [&'a Entry; 2],
    triggers: [&'a Trigger; 2],
    /// Numbers must be equal, and a shared rule is not enough.
    strict: bool,
}

impl Pair<'_> {
    fn are_variants(&self) -> bool {
        let [left, right] = self.triggers.map(oddities);
        let is_doubted = self.entries.map(Entry::is_doubted);
        if self.inside() == [true; 2] && is_doubted[0] == is_doubted[1]
            || !self.strict && self.are_akin()
        {
            return true;
        }
        if !left.is_empty() && !right.is_empty() {
            return self.oddities_alike();
        }
        // With no oddity on one side, only the same choices, or a failed description, tie them.
        let vague = left.iter().chain(&right).all(|c| {
            matches!(c.pattern, Pattern::LengthWithin | Pattern::LengthFrom(..=FEW_ELEMENTS))
        });
        let [left, right] = self.triggers.map(choices);
        let nested = left.iter().all(|term| right.contains(term))
            || right.iter().all(|term| left.contains(term));
        let both_choose = !left.is_empty() && !right.is_empty() && !self.concerns_a_check();
        !self.strict && vague && nested && (self.same_bucket() || both_choose)
    }

    /// Signs of one cause that need no likeness of the oddities.
    fn are_akin(&self) -> bool {
        let overlap = || self.inside().contains(&true);
        self.concerns_a_check() && (self.share_a_rule() || self.differ_in_the_argument())
            || self.crash_on_null_members()
            || self.same_bucket()
                && (self.share_a_huge_number() || self.share_a_threshold() || overlap())
    }

    /// One cause shows as several kinds only in the same calls.
    fn are_effects(&self) -> bool {
        let [left, right] = self.entries;
        if ![left, right].iter().all(|entry| can_have_effects(entry.kind())) {
            return false;
        }
        let inside = self.inside();
        if let Some(lax) = self.entries.iter().position(|e| e.kind() == Kind::InvalidAccepted) {
            return inside[1 - lax] && self.share_a_rule();
        }
        let odd = self.triggers.iter().all(|trigger| !oddities(trigger).is_empty());
        left.is_doubted() == right.is_doubted()
            && (inside == [true; 2] || inside.contains(&true) && odd && self.oddities_alike())
    }

    /// For each, whether its case lies in the other's region. A partial one may be far too wide.
    fn inside(&self) -> [bool; 2] {
        [0, 1].map(|at| {
            !self.triggers[1 - at].partial && self.entries[1 - at].contains(&self.entries[at].hit)
        })
    }

    fn same_bucket(&self) -> bool {
        self.entries[0].hit.signature == self.entries[1].hit.signature
    }

    fn concerns_a_check(&self) -> bool {
        self.entries.iter().all(|e| matches!(e.kind(), Kind::InvalidAccepted | Kind::WrongCode))
    }

    /// One check that is wrong for several arguments alike.
    fn differ_in_the_argument(&self) -> bool {
        let [left, right] = [0, 1].map(|at| {
            let (name, _) = self.entries[at].hit.signature.cause.split_once('-')?;
            let conditions = self.triggers[at].conditions.iter();
            Some(Vec::from_iter(conditions.map(|condition| condition.text.replacen(name, "_", 1))))
        });
        left.is_some() && left == right
    }

    /// A real overrun may stay in the padding, and a real gap may lack its proof. A habit would have
    /// shrunk to a call outside the bug's region.
    fn is_an_unproven_form_of_the_other(&self) -> bool {
        let output = |entry: &Entry| entry.hit.mismatch.as_ref().map(|at| at.slot.param);
        output(self.entries[0]) == output(self.entries[1])
            && [0, 1].into_iter().any(|at| {
                self.entries[at].hit.doubt.as_ref().is_some_and(Doubt::is_on_a_habit)
                    && !self.entries[1 - at].is_doubted()
                    && self.inside()[at]
            })
    }

    /// An operator that checks no list's members dies in whichever function first reads one.
    fn crash_on_null_members(&self) -> bool {
        self.entries.iter().all(|entry| {
            entry.kind() == Kind::HostCrash
                && matches!(entry.hit.broken.as_slice(), [rule] if rule.ends_with("-null-member"))
        })
    }

    /// Shrinking leaves such a number only where it matters, and no region tells of both its signs.
    fn share_a_huge_number(&self) -> bool {
        let is_huge =
            |arg: &Arg| arg.as_number().is_some_and(|own| own.as_f64().abs() >= HUGE_NUMBER);
        let [left, right] = self.entries.map(|entry| entry.hit.case.args.values());
        left.zip(right).any(|(left, right)| is_huge(left) && is_huge(right))
    }

    /// A bug at the unaligned lengths past a threshold may look like a plain bound in another dtype.
    /// Shrinking ends at the threshold either way.
    fn share_a_threshold(&self) -> bool {
        let has = |at: usize, is_it: fn(&Pattern) -> bool| {
            self.triggers[at].conditions.iter().any(|condition| is_it(&condition.pattern))
        };
        let are_unlike = [0, 1].into_iter().any(|at| {
            has(at, |pattern| matches!(pattern, Pattern::Periodic(..=LONGEST_ALIGNMENT)))
                && has(1 - at, |pattern| matches!(pattern, Pattern::LengthFrom(_)))
        });
        let [left, right] = self.entries.map(|entry| {
            entry.hit.case.tensors().filter_map(|(_, tensor)| tensor.numel()).max().unwrap_or(0)
        });
        are_unlike && left.min(right) > LONGEST_ALIGNMENT && left.max(right) / 2 <= left.min(right)
    }

    fn share_a_rule(&self) -> bool {
        let [left, right] = self.entries.map(|entry| &entry.hit.broken);
        left.iter().any(|rule| right.contains(rule))
    }

    fn oddities_alike(&self) -> bool {
        let [left, right] = self.triggers.map(oddities);
        let unmatched = |these: &[&Condition], those: &[&Condition]| {
            let matched = |this: &Condition| those.iter().any(|that| self.alike(this, that));
            these.iter().filter(|c| !matched(c) && c.pattern != Pattern::LengthWithin).count()
        };
        let any_alike = left.iter().any(|this| right.iter().any(|that| self.alike(this, that)));
        let same_number = left.iter().any(|this| {
            matches!(this.pattern, Pattern::Periodic(LONGEST_ALIGNMENT..) | Pattern::LengthFrom(_))
                && right.iter().any(|that| this.pattern == that.pattern)
        });
        let partial = self.triggers.iter().any(|trigger| trigger.partial);
        let extras_are_incidental = !self.strict && (same_number || partial);
        // Two bugs of one bucket with an oddity in common are rarer than a roundabout region.
        if any_alike && !self.strict && self.same_bucket() {
            return true;
        }
        match (unmatched(&left, &right), unmatched(&right, &left)) {
            (0, 0) => any_alike,
            (0, _) | (_, 0) => any_alike && extras_are_incidental,
            _ => false,
        }
    }

    fn alike(&self, this: &Condition, that: &Condition) -> bool {
        use Pattern::*;
        let same_term = this.term == that.term;
        if self.strict {
            let has_number = matches!(this.pattern, Periodic(_) | LengthFrom(_));
            return this.pattern == that.pattern && (same_term || has_number);
        }
        // A limit in bytes is another number of elements for each dtype.
        let near = |a: u64, b: u64| a.max(b) <= a.min(b).saturating_mul(4);
        match (&this.pattern, &that.pattern) {
            (&Periodic(a), &Periodic(b)) => {
                near(a, b) || same_term && (a > LONGEST_ALIGNMENT) == (b > LONGEST_ALIGNMENT)
            }
            (&LengthFrom(a), &LengthFrom(b)) => same_term || near(a, b),
            // A lax check's lengths are mostly pinned by the checks that do work.
            (LengthWithin, LengthWithin | Periodic(_) | LengthFrom(_))
            | (Periodic(_) | LengthFrom(_), LengthWithin) => !self.concerns_a_check(),
            (a, b) if a != b => false,
            (Broadcast, _) => true,
            (Empty | RankZero, _) if self.concerns_a_check() => true,
            (Empty | RankZero | Null | View | Contents, _) if self.same_bucket() => true,
            _ => argument(&this.term) == argument(&that.term),
        }
    }
}

fn oddities(trigger: &Trigger) -> Vec<&Condition> {
    trigger.conditions.iter().filter(|condition| !is_choice(condition)).collect()
}

/// Without those on which axes are longer than 1: one pattern of broadcasting has many spellings.
fn choices(trigger: &Trigger) -> Vec<&str> {
    let terms = trigger.conditions.iter().filter(|c| is_choice(c)).map(|c| c.term.as_str());
    terms.filter(|term| !term.contains(".shape") && !term.contains(".numel")).collect()
}

fn is_choice(condition: &Condition) -> bool {
    matches!(condition.pattern, Pattern::Path | Pattern::Breaks(_))
}

fn argument(term: &str) -> &str {
    term.split(['.', '[']).next().unwrap_or(term)
}

fn can_have_effects(kind: Kind) -> bool {
    !matches!(kind, Kind::ValidRejected | Kind::WrongCode)
}
