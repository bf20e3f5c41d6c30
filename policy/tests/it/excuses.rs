//! For each excuse, a call that it is for, and the nearest real bug, which it must leave alone.

use std::collections::BTreeSet;
use std::convert::Infallible;

use npufuzz_contract::Contract;
use npufuzz_model::{Build, Case, Depth, Doubt, Dtype, Hit, HitSignature, Kind, Phase, Slot};
use npufuzz_policy::Experiment::{self, *};
use npufuzz_policy::{
    Effect, Excuse, Fact, Facts, Harm, Promise, Reach, Ruling, Unsteady, excuses_of, judge, reasons,
};
use serde_json::{Value, json};

const CONTRACT: &str = r#"
operator = "aclnnOp"
release = "9.1.0"
signature = ["aclTensor* x", "aclTensor* index", "int64_t k", "aclTensorList* list", "aclTensor* out", "double eps"]
outputs = ["out"]
socs = { 910b = true }
example = '{"x":{"dtype":"float32","shape":[2]},"index":null,"k":1,"list":null,"out":{"dtype":"float32","shape":[2]},"eps":0.5}'
[args.x]
dtypes = ["float32", "float16"]
ranks = "1-2"
empty = true
otherwise = { rank = 161002 }
[args.index]
optional = true
empty = true
[args.k]
min = 0
otherwise = { value = "undefined" }
[args.list]
optional = true
dtype = "x.dtype"
otherwise = { dtype-match = 161002, rank = 561002 }
[args.out]
shape = "x.shape"
empty = true
[rules.few]
holds = "k < 100"
otherwise = "rejected"
[rules.product]
holds = "k * k >= 0"
otherwise = "rejected"
"#;
const CURATED: &str = "complete = true";
const IMPORTED: &str = "origin = 'imported'";

/// A call under the contract, with what experiments on it would show.
#[derive(Clone)]
struct Call {
    heading: String,
    args: Value,
    installed: &'static str,
    shown: Vec<Experiment>,
    stopped_at: Option<Depth>,
    ending: (Option<i32>, &'static str),
}

fn call(heading: &str, changes: Value) -> Call {
    let mut args = json!({"x": floats(&[3]), "index": null, "k": 1, "list": null, "out": floats(&[3]), "eps": 0.5});
    args.as_object_mut().unwrap().extend(changes.as_object().cloned().unwrap_or_default());
    let (heading, installed, shown) = (heading.to_owned(), "9.1.0", Vec::new());
    Call { heading, args, installed, shown, stopped_at: None, ending: (None, "") }
}

fn floats(shape: &[i64]) -> Value {
    json!({"dtype": "float32", "shape": shape})
}

impl Call {
    fn showing(&self, experiment: Experiment) -> Self {
        Self { shown: [&self.shown[..], &[experiment]].concat(), ..self.clone() }
    }

    fn accepted(&self, harm: Harm) -> Vec<&'static str> {
        self.excuses(Kind::InvalidAccepted, |rule| Fact::Accepted { rule: rule.unwrap(), harm })
    }

    fn wrong_code(&self, is_late: bool) -> Vec<&'static str> {
        self.excuses(Kind::WrongCode, |rule| Fact::WrongCode { rule: rule.unwrap(), is_late })
    }

    fn refused(&self, promise: Option<Promise>) -> Vec<&'static str> {
        self.excuses(Kind::ValidRejected, |_| Fact::Refused { promise })
    }

    /// The table reads the kind only to tell a missing kernel.
    fn with(&self, fact: Fact) -> Vec<&'static str> {
        self.excuses(Kind::DeviceFault, |_| fact)
    }

    /// `fact` is given the last rule that demands a refusal.
    fn excuses(
        &self,
        kind: Kind,
        fact: impl FnOnce(Option<npufuzz_contract::Broken>) -> Fact,
    ) -> Vec<&'static str> {
        let contract = Contract::parse("op", &format!("{}{CONTRACT}", self.heading)).unwrap();
        let case = json!({"operator": "aclnnOp", "args": self.args});
        let mut case = Case::from_json(&case.to_string()).unwrap();
        contract.signature.conform(&mut case).unwrap();
        let build = json!({"id": "", "soc": "910b", "chip": "", "cann_version": self.installed, "simulated": false});
        let build: Build = serde_json::from_value(build).unwrap();
        let judgement = contract.judge(&case, build.soc);
        let fact = fact(judgement.rejected().last().cloned());
        let signature = HitSignature { operator: "aclnnOp".into(), kind, cause: "cause".into() };
        let (stopped_at, code, message) = (self.stopped_at, self.ending.0, self.ending.1.into());
        let hit = Hit { stopped_at, code, message, ..Hit::new(signature, case, "", "") };
        let facts = Facts {
            fact: &fact,
            hit: &hit,
            contract: &contract,
            judgement: &judgement,
            build: &build,
        };
        match judge(&facts, |experiment| Ok::<_, Infallible>(self.shown.contains(&experiment))) {
            Ok(Ruling::Dropped(excuse)) => vec![excuse.id],
            Ok(Ruling::Hit(hit)) => excuses_of(&hit).into_iter().map(|excuse| excuse.id).collect(),
        }
    }
}

/// The id, the excuses of the call that it is for, and those of the real bug.
fn rows() -> Vec<(&'static str, Vec<&'static str>, Vec<&'static str>)> {
    let (valid, unknown) = (call(CURATED, json!({})), call(IMPORTED, json!({})));
    let curated = |changes| call(CURATED, changes);
    let tagged = |tag| call(&format!("{CURATED}\ntags = ['{tag}']"), json!({}));
    let ending = |call: &Call, code, text| Call { ending: (Some(code), text), ..call.clone() };
    let stopped = |call: &Call, depth| Call { stopped_at: Some(depth), ..call.clone() };
    let on = |installed, call: &Call| Call { installed, ..call.clone() };
    let sized = |length| curated(json!({"x": floats(&[length]), "out": floats(&[length])}));
    let indexed = |length| call(IMPORTED, json!({"index": {"dtype": "int32", "shape": [length]}}));
    let formatted = |format| {
        curated(json!({"out": {"dtype": "float32", "shape": [1, 1, 1, 4], "format": format}}))
    };
    let misshapen = curated(json!({"out": floats(&[4])}));
    let too_deep = curated(json!({"x": floats(&[1, 1, 3]), "out": floats(&[1, 1, 3])}));
    let doubles = json!({"x": {"dtype": "float64", "shape": [3]}});
    let halves = json!({"dtype": "float16", "shape": [3]});
    let mixed_list = |heading| ending(&call(heading, json!({"list": [halves]})), 561_002, "");
    let complete_import = format!("{IMPORTED}\n{CURATED}");
    let fault = || Fact::Fault { is_assertion: false };
    let hang = || Fact::Hang { in_first_phase: false, was_waited_out: true };
    let overrun = |passes_padding| Fact::Overrun { passes_padding };
    let stray = |reach| Fact::Stray { reach, is_write: false };
    let changed = || Fact::ChangedInput { param: 0, is_in_place: false };
    let gap = |is_promised| Fact::Gap {
        slot: Slot { param: 4, member: None },
        count: 1,
        elements: 3,
        is_promised,
    };
    let varies = || Fact::Unsteady(Unsteady::Rerun);
    let reads_poison =
        |is_output_promised| Fact::Unsteady(Unsteady::OtherPoison { is_output_promised });
    let mismatch = |is_relation_refuted| Fact::Mismatch { is_relation_refuted };
    let empty = || Some(Promise::Empty("x".into()));
    vec![
        ("undefined-call", curated(json!({"k": -1})).with(fault()), valid.with(fault())),
        (
            "unpromised-layout",
            formatted("FRACTAL_NZ").with(fault()),
            formatted("NCHW").with(fault()),
        ),
        ("unlisted-format", formatted("NCHW").accepted(Harm::None), misshapen.accepted(Harm::None)),
        (
            "rule-overflows",
            curated(json!({"k": 1i64 << 40})).accepted(Harm::None),
            curated(json!({"k": 100})).accepted(Harm::None),
        ),
        ("unread-line", unknown.refused(None), valid.refused(None)),
        // A counter of 32 bits overflows far below the limit.
        ("larger-than-any-device", sized(1 << 56).refused(None), sized(1 << 33).refused(None)),
        (
            "zero-as-float32",
            call(CURATED, json!({"eps": 1e-300})).refused(None),
            call(CURATED, json!({"eps": 1e-40})).refused(None),
        ),
        (
            "kernel-assertion",
            unknown.with(Fact::Fault { is_assertion: true }),
            valid.with(Fact::Fault { is_assertion: true }),
        ),
        (
            "varies-as-documented",
            tagged("nondeterministic").with(varies()),
            tagged("nondeterministic").with(Fact::Unsteady(Unsteady::DeterministicRerun)),
        ),
        ("stray-in-padding", valid.with(stray(Reach::Padding)), valid.with(stray(Reach::Far))),
        (
            "no-second-phase",
            valid.showing(ExampleHasNoExecutor).with(Fact::NoExecutor),
            valid.with(Fact::NoExecutor),
        ),
        (
            "refused-anyway",
            too_deep.showing(RepairedCallIsRefusedAlike).wrong_code(false),
            too_deep.wrong_code(false),
        ),
        (
            "rounding",
            valid.showing(OrdinaryContentsAgree).with(mismatch(false)),
            valid.showing(OrdinaryContentsAgree).with(reads_poison(true)),
        ),
        ("slow-call", valid.showing(SizeExplainsTheWait).with(hang()), valid.with(hang())),
        (
            "example-refused",
            valid.showing(ExampleIsRefused).refused(None),
            valid.showing(ExampleIsRefused).with(fault()),
        ),
        (
            "no-kernel",
            ending(&valid, 561_000, "Cannot find binary for op").refused(None),
            ending(&valid, 561_000, "").refused(None),
        ),
        (
            "imported-rule",
            call(IMPORTED, doubles.clone()).accepted(Harm::None),
            call(IMPORTED, doubles.clone()).accepted(Harm::NoExecutor),
        ),
        (
            "imported-rule",
            call(IMPORTED, doubles.clone()).accepted(Harm::InSight),
            call(IMPORTED, doubles.clone()).accepted(Harm::Overrun),
        ),
        (
            "checked-later",
            stopped(&misshapen, Depth::FirstPhase).accepted(Harm::None),
            stopped(&too_deep, Depth::FirstPhase).accepted(Harm::None),
        ),
        (
            "folded-rules",
            mixed_list(&complete_import).wrong_code(false),
            mixed_list(CURATED).wrong_code(false),
        ),
        (
            "other-release",
            on("9.2.0", &curated(doubles.clone())).accepted(Harm::None),
            on("9.2.0", &misshapen).accepted(Harm::None),
        ),
        (
            "other-release",
            on("8.5.0", &valid).showing(UsesMoreThanTheExample).refused(None),
            on("8.5.0", &valid).refused(None),
        ),
        (
            "extreme-integer",
            curated(json!({"k": i64::MAX, "out": floats(&[4])})).excuses(
                Kind::InvalidAccepted,
                |rule| {
                    let rule = npufuzz_contract::Broken {
                        facet: Some(npufuzz_contract::Facet::Shape),
                        ..rule.unwrap()
                    };
                    Fact::Accepted { rule, harm: Harm::None }
                },
            ),
            curated(json!({"k": 1 << 30})).accepted(Harm::None),
        ),
        ("unproven-promise", unknown.refused(empty()), valid.refused(None)),
        (
            "hedged-promise",
            call(&format!("{IMPORTED}\nhedged = ['float16']"), json!({}))
                .refused(Some(Promise::Dtype(Dtype::Float16))),
            valid.refused(None),
        ),
        (
            "unprovable-promise",
            unknown.refused(Some(Promise::AnySize)),
            sized(1 << 31).refused(None),
        ),
        (
            "unproven-mixture",
            call(&complete_import, json!({"out": halves})).refused(None),
            curated(json!({"out": halves})).refused(None),
        ),
        (
            "died-before-the-call",
            valid.with(Fact::Crash { phase: Phase::Prepare }),
            valid.with(Fact::Crash { phase: Phase::First }),
        ),
        (
            "ai-cpu-refusal",
            ending(&unknown, 507_018, "").with(fault()),
            ending(&valid, 507_018, "").with(fault()),
        ),
        (
            "may-be-slow",
            tagged("slow").with(hang()),
            valid.showing(NoSmallerCallReturns).with(hang()),
        ),
        (
            "may-be-slow",
            stopped(&valid, Depth::Descriptors).showing(NoSmallerCallReturns).with(hang()),
            stopped(&valid, Depth::Descriptors).with(hang()),
        ),
        (
            "padding",
            valid.showing(OtherLengthsOverrunToo).with(overrun(false)),
            valid.showing(OtherLengthsOverrunToo).with(overrun(true)),
        ),
        ("slight-over-read", valid.with(stray(Reach::Slight)), valid.with(stray(Reach::Far))),
        // An empty tensor has no contents that could be to blame.
        (
            "unknown-contents",
            indexed(2).showing(PlainIntegersBehave).with(fault()),
            indexed(0).showing(PlainIntegersBehave).with(fault()),
        ),
        (
            "in-place-input",
            unknown.showing(ExampleChangesTheInput).with(changed()),
            valid.showing(ExampleChangesTheInput).with(changed()),
        ),
        (
            "unpromised-output",
            valid.showing(NoOtherLengthFillsTheOutput).with(gap(false)),
            valid.showing(NoOtherLengthFillsTheOutput).with(gap(true)),
        ),
        ("duplicate-indices", indexed(2).with(varies()), unknown.with(varies())),
        (
            "may-be-random",
            unknown.showing(ExampleVaries).with(varies()),
            valid.showing(ExampleVaries).with(varies()),
        ),
        (
            "may-accumulate",
            valid.showing(ExampleDependsOnPoison).with(reads_poison(false)),
            valid.showing(ExampleDependsOnPoison).with(reads_poison(true)),
        ),
        ("refuted-relation", valid.with(mismatch(true)), valid.with(mismatch(false))),
        ("socs-disagree", valid.with(Fact::SocsDisagree), valid.with(Fact::StaleCache)),
    ]
}

#[test]
fn each_excuse_takes_its_own_call_and_leaves_the_nearest_bug() {
    let rows = rows();
    for (id, excused, bug) in &rows {
        assert_eq!((excused.as_slice(), bug.as_slice()), (&[*id][..], &[][..]), "{id}");
    }
    let tested = BTreeSet::from_iter(rows.iter().map(|row| row.0).chain(["other"]));
    let on_calls = Excuse::ALL.iter().filter(|excuse| excuse.effect != Effect::Habit);
    assert_eq!(tested, on_calls.map(|excuse| excuse.id).collect());
}

#[test]
fn one_excuse_hides_no_other() {
    let gained_dtype = call(IMPORTED, json!({"x": {"dtype": "float64", "shape": [3]}}));
    let on_a_newer_release = Call { installed: "9.2.0", ..gained_dtype };
    assert_eq!(on_a_newer_release.accepted(Harm::None), ["imported-rule", "other-release"]);
}

#[test]
fn a_reason_without_a_known_id_is_an_excuse_that_nothing_lifts() {
    let signature = HitSignature { operator: "aclnnOp".into(), kind: Kind::Hang, cause: "".into() };
    for text in ["the tool pads rows", "of a later release [new-excuse]", "rows [0]"] {
        let doubt = Doubt::Other(text.to_owned());
        assert_eq!(reasons(&doubt), text);
        let hit =
            Hit { doubt: Some(doubt), ..Hit::new(signature.clone(), Case::default(), "", "") };
        assert_eq!(excuses_of(&hit), [Excuse::with_id("other").unwrap()]);
    }
}

#[test]
fn ids_differ_and_drops_come_first() {
    let ids = BTreeSet::from_iter(Excuse::ALL.iter().map(|excuse| excuse.id));
    assert_eq!(ids.len(), Excuse::ALL.len());
    assert!(Excuse::ALL.is_sorted_by_key(|excuse| excuse.effect));
}
