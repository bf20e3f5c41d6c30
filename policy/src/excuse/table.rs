//! Every excuse. Drops come first, so that no experiment is made for a fact that one of them takes.
//! A test holds the table in `docs/excuses.md` to this one.

use npufuzz_contract::{Facet, Tag};
use npufuzz_model::{Arg, Doubt, Kind, Phase, Severity};

use super::Applies::{If, No};
use super::Control::*;
use super::Experiment::*;
use super::conditions::*;
use super::{Condition, Effect, Excuse, when};
use crate::facts::has_unpromised_layout;
use crate::{Fact, Harm, Reach, Unsteady};

/// Well above the memory of any card.
const MOST_DEVICE_BYTES: u128 = 512 << 30;
const AI_CPU_FAULT: i32 = 507_018;
const GREATEST_USUAL_RANK: usize = 8;

pub(super) const OTHER: Excuse = Excuse::new(
    "other",
    "the hit came with a reason of its own, such as an artefact of mssanitizer",
    Effect::Suspect,
    Condition::Given,
);

pub(super) const EXCUSES: &[Excuse] = &[
    Excuse::drop(
        "undefined-call",
        "the page calls the call undefined, and it crashes or its kernel misbehaves",
        |it| {
            when(
                it.judgement.is_undefined()
                    && (it.concerns_the_kernel() || matches!(it.fact, Fact::Crash { .. })),
            )
        },
    ),
    Excuse::drop(
        "unpromised-layout",
        "a kernel misbehaves with a view or a blocked format that the page does not promise",
        |it| when(it.concerns_the_kernel() && has_unpromised_layout(it.case(), it.judgement)),
    ),
    Excuse::drop(
        "unlisted-format",
        "a shape or a second format is accepted beside a format that the page does not list",
        |it| {
            let follows_format = matches!(it.fact, Fact::Accepted { rule, .. }
            if matches!(rule.facet, Some(Facet::FormatMatch | Facet::Shape | Facet::Size)));
            when(follows_format && it.breaks(Facet::Format))
        },
    ),
    Excuse::drop(
        "rule-overflows",
        "a rule has no value, as when a size overflows, and may be the one that decides",
        |it| {
            when(
                !it.judgement.all_evaluated
                    && match it.fact {
                        Fact::Accepted { rule, .. } => {
                            rule.facet.is_none() && it.has_integer_from(i32::MAX.into())
                        }
                        // Null is checked first.
                        Fact::WrongCode { rule, .. } => rule.facet != Some(Facet::Null),
                        _ => false,
                    },
            )
        },
    ),
    Excuse::drop(
        "unread-line",
        "a call that an incomplete contract allows is refused, and no one promise is the reason",
        |it| {
            when(
                *it.fact == Fact::Refused { promise: None }
                    && !it.is_valid()
                    && !it.is_the_example(),
            )
        },
    ),
    Excuse::drop(
        "larger-than-any-device",
        "a call whose tensors take over 512 GiB is refused",
        |it| when(it.is_refusal() && it.dense_bytes() > MOST_DEVICE_BYTES),
    ),
    Excuse::drop(
        "zero-as-float32",
        "a call is refused that has a double so small that it is 0 as a float32",
        |it| {
            let vanishes =
                |arg: &Arg| matches!(arg, Arg::Float(x) if *x != 0.0 && *x as f32 == 0.0);
            when(it.is_refusal() && it.case().args.values().any(vanishes))
        },
    ),
    Excuse::drop(
        "kernel-assertion",
        "a kernel stops itself over a call that is not known to be valid",
        |it| when(*it.fact == Fact::Fault { is_assertion: true } && !it.is_valid()),
    ),
    Excuse::drop(
        "varies-as-documented",
        "the results of an operator tagged `nondeterministic` vary outside deterministic mode",
        |it| {
            when(
                *it.fact == Fact::Unsteady(Unsteady::Rerun)
                    && it.contract.has_tag(Tag::Nondeterministic),
            )
        },
    ),
    Excuse::drop(
        "stray-in-padding",
        "a stray access stays in the allocator's padding, where the guards judge writes",
        |it| when(matches!(it.fact, Fact::Stray { reach: Reach::Padding, .. })),
    ),
    Excuse::drop(
        "no-second-phase",
        "there is no executor, and the known-good call gets none either",
        |it| when(*it.fact == Fact::NoExecutor).and_if(ExampleHasNoExecutor),
    ),
    Excuse::drop(
        "refused-anyway",
        "the code is not the page's, but the call gets the same code and text with every rule \
         mended",
        |it| when(matches!(it.fact, Fact::WrongCode { .. })).and_if(RepairedCallIsRefusedAlike),
    ),
    Excuse::drop(
        "rounding",
        "results differ, but agree with modest positive contents, so cancellation or overflow \
         may part them",
        |it| {
            when(matches!(it.fact, Fact::Mismatch { .. } | Fact::Unsteady(Unsteady::Rerun)))
                .and_if(OrdinaryContentsAgree)
        },
    ),
    Excuse::drop(
        "slow-call",
        "a call outlasts its limit, and the time of a smaller one, scaled up, explains that",
        |it| {
            when(matches!(it.fact, Fact::Hang { was_waited_out: true, .. }))
                .and_if(SizeExplainsTheWait)
        },
    ),
    Excuse::suspect(
        "example-refused",
        "the known-good call is refused too, or has no kernel on a real device; the operator is \
         left out",
        |it| when(it.is_refusal()).and_if(ExampleIsRefused),
    )
    .stored_as(|_| Doubt::ExampleRefused)
    .with_cause(|_| "example".to_owned())
    .ranking(Severity::Low),
    Excuse::suspect(
        "no-kernel",
        "no kernel was found: the installation may lack a package",
        |it| when(it.hit.lacks_kernel() && (it.build.simulated || !it.is_the_example())),
    ),
    Excuse::suspect(
        "imported-rule",
        "a rule of an imported contract is not enforced, or one of an incomplete contract gets \
         another code",
        |it| {
            when(match it.fact {
                Fact::WrongCode { rule, is_late: false } => {
                    !it.contract.spec.complete && rule.facet != Some(Facet::Null)
                }
                _ if it.overran_after_a_lax_check() => false,
                _ => it.unchecked_rule().is_some() && !it.is_curated(),
            })
        },
    )
    .stored_as(|it| Doubt::UnenforcedRule { rule: it.hit.signature.cause.clone() })
    .lifted_by(RuleEnforced),
    Excuse::suspect(
        "checked-later",
        "nothing was launched and the rule has no early code, or tiling refuses with its own \
         code",
        |it| {
            let may_come_later = it.unchecked_rule().is_some_and(|rule| !has_an_early_code(rule));
            // An imported rule needs the same control anyway.
            when(
                may_come_later && !it.was_launched() && it.is_curated()
                    || matches!(it.fact, Fact::WrongCode { is_late: true, .. }),
            )
        },
    )
    .stored_as(|it| Doubt::CheckedLater { rule: it.hit.signature.cause.clone() })
    .lifted_by(RuleEnforced),
    Excuse::suspect(
        "folded-rules",
        "the page gives this code too, and the imported rule may fold two of its rules on a \
         list",
        |it| when(!it.is_curated() && has_another_rule_with_the_code(it)),
    ),
    Excuse::suspect(
        "other-release",
        "an earlier release's contract forbids an accepted dtype, or a later one's promises \
         what is refused",
        |it| {
            let order = it.release_order();
            let is_dtype = it.unchecked_rule().is_some_and(|rule| rule.facet == Some(Facet::Dtype));
            when(is_dtype && order.is_some_and(|order| order.is_lt()))
                .or(when(it.is_refusal() && order.is_some_and(|order| order.is_gt()))
                    .and_if(UsesMoreThanTheExample))
        },
    )
    .stored_as(|it| Doubt::OtherRelease {
        contract: it.contract.spec.release.clone().unwrap_or_default(),
        installed: it.build.cann_version.clone().unwrap_or_default(),
    }),
    Excuse::suspect("extreme-integer", "it takes an integer near the limit of int64", |it| {
        when((it.unchecked_rule().is_some() || it.is_refusal()) && it.has_integer_from(1 << 62))
    }),
    Excuse::suspect(
        "unproven-promise",
        "an incomplete contract's dtype, empty tensor, view or negative axis is refused",
        |it| {
            when(
                it.refused_promise().is_some_and(|promise| {
                    promise.is_provable() && !promise.is_hedged(it.contract)
                }),
            )
        },
    )
    .stored_as(|_| Doubt::UnprovenPromise)
    .lifted_by(PromiseKept),
    Excuse::suspect(
        "hedged-promise",
        "a line of the page that was not read may limit the promise",
        |it| when(it.refused_promise().is_some_and(|promise| promise.is_hedged(it.contract))),
    ),
    Excuse::suspect(
        "unprovable-promise",
        "the contract is incomplete, and its page may limit the promise",
        |it| when(it.refused_promise().is_some_and(|promise| !promise.is_provable())),
    ),
    Excuse::suspect(
        "unproven-mixture",
        "a valid call is refused whose dtypes differ, and the imported contract does not relate \
         them",
        |it| {
            when(
                it.is_refusal()
                    && it.is_valid()
                    && !it.is_curated()
                    && !it.is_the_example()
                    && mixes_dtypes_freely(it),
            )
        },
    )
    .stored_as(|_| Doubt::UnprovenMixture)
    .lifted_by(MixtureAccepted),
    Excuse::suspect(
        "died-before-the-call",
        "the process died before the operator was called",
        |it| when(*it.fact == Fact::Crash { phase: Phase::Prepare }),
    ),
    Excuse::suspect(
        "ai-cpu-refusal",
        "an AI CPU kernel may refuse its input with this code",
        |it| {
            when(
                matches!(it.fact, Fact::Fault { .. })
                    && it.hit.code == Some(AI_CPU_FAULT)
                    && !it.is_valid(),
            )
        },
    ),
    Excuse::suspect(
        "may-be-slow",
        "an operator tagged `slow` hangs, or a call past the memory limit does and no smaller \
         one returns",
        |it| {
            let is_huge =
                matches!(it.fact, Fact::Hang { was_waited_out: true, .. }) && it.had_no_memory();
            when(matches!(it.fact, Fact::Hang { .. }) && it.contract.has_tag(Tag::Slow))
                .or(when(is_huge).and_if(NoSmallerCallReturns))
        },
    )
    .stored_as(|_| Doubt::Slow),
    Excuse::suspect(
        "padding",
        "a write stays in the allocator's padding, and other unaligned lengths write there too",
        |it| {
            when(*it.fact == Fact::Overrun { passes_padding: false }).and_if(OtherLengthsOverrunToo)
        },
    )
    .stored_as(|_| Doubt::Padding)
    .with_cause(|_| "padding".to_owned())
    .ranking(Severity::Low)
    .lifted_by(CleanLength)
    .harmless(),
    Excuse::suspect(
        "slight-over-read",
        "the read ends a little past the allocator's padding: the kernel may load whole vectors",
        |it| when(matches!(it.fact, Fact::Stray { reach: Reach::Slight, .. })),
    )
    .harmless(),
    Excuse::suspect(
        "unknown-contents",
        "integer contents of unknown meaning lead to a fault, an overrun or a read of poison",
        |it| {
            let has_unknown = || !it.unknown_integers().is_empty();
            match it.fact {
                Fact::Unsteady(Unsteady::OtherPoison { .. }) => when(has_unknown()),
                Fact::Fault { .. }
                | Fact::Overrun { .. }
                | Fact::Stray { reach: Reach::Far, .. }
                    if has_unknown() =>
                {
                    // No index is in range of an empty axis.
                    when(has_empty_tensor(it.hit)).or(If(PlainIntegersBehave))
                }
                _ => No,
            }
        },
    )
    .stored_as(|_| Doubt::UnknownContents),
    Excuse::suspect("in-place-input", "the input may be meant to be updated in place", |it| {
        match *it.fact {
            Fact::ChangedInput { param, is_in_place: false }
                if !(it.contract.spec.complete && it.is_curated()) =>
            {
                when(looks_like_an_output(it, param)).or(If(ExampleChangesTheInput))
            }
            _ => No,
        }
    })
    .harmless(),
    Excuse::suspect(
        "unpromised-output",
        "an output that the contract does not promise has a gap, and no other length fills it",
        |it| {
            when(matches!(it.fact, Fact::Gap { is_promised: false, .. }))
                .and_if(NoOtherLengthFillsTheOutput)
        },
    )
    .stored_as(|_| Doubt::UnpromisedOutput)
    .with_cause(name_of_the_output)
    .harmless(),
    Excuse::suspect("duplicate-indices", "duplicate indices may leave the result open", |it| {
        when(
            varies_under_an_incomplete_contract(it)
                && (it.contract.has_tag(Tag::Indexed) || !it.unknown_integers().is_empty()),
        )
    }),
    Excuse::suspect(
        "may-be-random",
        "the known-good call varies too: the operator may be random",
        |it| {
            when(
                varies_under_an_incomplete_contract(it)
                    && !it.contract.has_tag(Tag::Nondeterministic),
            )
            .and_if(ExampleVaries)
        },
    ),
    Excuse::suspect("may-accumulate", "the operator may add to what its output holds", |it| {
        when(*it.fact == Fact::Unsteady(Unsteady::OtherPoison { is_output_promised: false }))
            .and_if(ExampleDependsOnPoison)
    }),
    Excuse::suspect(
        "refuted-relation",
        "small calls break the contract's relation too: it may be wrong",
        |it| when(*it.fact == Fact::Mismatch { is_relation_refuted: true }),
    ),
    Excuse::suspect(
        "socs-disagree",
        "two SoCs disagree, and no reference says which is right",
        |it| when(*it.fact == Fact::SocsDisagree),
    )
    .stored_as(|_| Doubt::SocsDisagree),
    OTHER,
    Excuse::habit("other-code", "refuse with another code than the page's", |hit| {
        hit.signature.kind == Kind::WrongCode
    }),
    Excuse::habit(
        "early-return",
        "return early for an empty tensor, before they check the sizes of others",
        |hit| Harm::of(hit) == Some(Harm::InSight) && has_empty_tensor(hit) && !logs_an_error(hit),
    ),
    Excuse::habit("rank-above-8", "accept a rank above 8", |hit| {
        accepts_rank(hit, |rank| rank > GREATEST_USUAL_RANK)
    }),
    Excuse::habit("rank-0", "accept a tensor of rank 0", |hit| accepts_rank(hit, |rank| rank == 0)),
    Excuse::habit(
        "equivalent-shape",
        "accept a view, a broadcast or a longer input for a shape",
        |hit| skips(hit, &[Facet::Rank, Facet::Shape]),
    ),
    Excuse::habit(
        "unchecked-when-empty",
        "accept an empty tensor without the other checks",
        |hit| is_harmless_lax_check(hit) && has_empty_tensor(hit),
    ),
    Excuse::habit("unlisted-dtype", "accept an unlisted dtype or mixture", |hit| {
        skips(hit, &[Facet::Dtype, Facet::DtypeMatch])
    }),
    Excuse::habit("past-the-limits", "accept a number outside the page's limits", |hit| {
        skips(hit, &[Facet::Value, Facet::Size])
    }),
    // An import gets other rules wrong too often for their number to say anything.
    Excuse::habit("lesser-rule", "let calls past a lesser rule of the page", |hit| {
        is_harmless_lax_check(hit) && hit.doubt.is_none()
    }),
];
