use std::collections::BTreeMap;

use npufuzz_model::{Assessed, Case, Finding, ReproducerState, Status};
use npufuzz_report::{Filer, Filing, FilingError, FilingState, Journal, Report, Round, Step};
use serde_json::json;

use crate::findings::{contract, evidence, finding};
use crate::tracker::{Mishap, TOKEN, Tracker};

#[derive(Default)]
pub struct Notes {
    filings: BTreeMap<String, Filing>,
    /// The process dies at this write, counted from 0.
    dies_at: Option<usize>,
    writes: usize,
    /// The operator whose calls a user gave with contents.
    given: Option<&'static str>,
}

impl Journal for Notes {
    fn filings(&self) -> Result<Vec<Filing>, String> {
        Ok(self.filings.values().cloned().collect())
    }

    fn save(&mut self, finding: &str, state: &FilingState) -> Result<(), String> {
        self.writes += 1;
        if self.dies_at == Some(self.writes - 1) {
            return Err("killed".into());
        }
        self.entry(finding).state = state.clone();
        Ok(())
    }

    fn was_given_contents(&self, operator: &str) -> bool {
        self.given == Some(operator)
    }
}

impl Notes {
    pub fn entry(&mut self, finding: &str) -> &mut Filing {
        self.filings
            .entry(finding.into())
            .or_insert_with(|| Filing { finding: finding.into(), ..Filing::default() })
    }
}

struct Desk {
    tracker: Tracker,
    filer: Filer,
    notes: Notes,
    now: u64,
    dry_run: bool,
}

impl Desk {
    fn new(service: &str) -> Self {
        let (tracker, token) = (Tracker::start(service), tempfile::NamedTempFile::new().unwrap());
        std::fs::write(&token, format!("\u{feff}{TOKEN}\r\n")).unwrap();
        let config = json!({
            "service": service, "api": tracker.url, "owner": "cann", "token_file": token.path(), "daily_cap": 2, "timeout": "3s",
        });
        let filer = Filer::new(serde_json::from_value(config).unwrap()).unwrap();
        Self { tracker, filer, notes: Notes::default(), now: 1_800_000_000, dry_run: false }
    }

    fn round_after(&mut self, seconds: u64, findings: &[Finding]) -> Vec<Step> {
        self.now += seconds;
        self.act(findings, |filer, round, notes| filer.file(round, notes))
    }

    fn act(
        &mut self,
        findings: &[Finding],
        act: impl FnOnce(&mut Filer, &Round<'_>, &mut Notes) -> Result<Vec<Report>, FilingError>,
    ) -> Vec<Step> {
        let clock = || self.now;
        let round = Round {
            findings,
            only: &[],
            contract: &contract,
            dry_run: self.dry_run,
            simulated: false,
            clock: &clock,
        };
        act(&mut self.filer, &round, &mut self.notes)
            .unwrap()
            .into_iter()
            .map(|report| report.step)
            .collect()
    }
}

fn lax(id: &str) -> Finding {
    finding(id, "aclnnAscendQuant", "invalid-accepted")
}

#[test]
fn a_finding_is_filed_once_whatever_goes_wrong() {
    let mishaps =
        [None, Some(Mishap::Status(429)), Some(Mishap::Status(503)), Some(Mishap::FailsAfterwards)];
    let troubles = mishaps
        .into_iter()
        .flat_map(|mishap| [None, Some(0), Some(1), Some(2)].map(|dies_at| (mishap, dies_at)));
    for (mishap, dies_at) in
        troubles.chain([(Some(Mishap::Silence), None), (Some(Mishap::Lost), None)])
    {
        for service in ["gitcode", "github"] {
            let mut desk = Desk::new(service);
            desk.notes.dies_at = dies_at;
            desk.tracker.data().mishaps.extend(mishap);
            let steps =
                [0, 1, 1000, 1000, 1000].map(|seconds| desk.round_after(seconds, &[lax("f1")]));
            assert_eq!(
                desk.tracker.data().issues.len(),
                1,
                "{service} {mishap:?} {dies_at:?}: {steps:?}"
            );
            assert_eq!(steps[4], [Step::AlreadyFiled("http://tracker.test/1".into())]);
            assert!(!format!("{steps:?}").contains(TOKEN));
        }
    }
}

#[test]
fn only_a_simulated_finding_is_marked_in_the_filed_title() {
    for simulated in [false, true] {
        let mut desk = Desk::new("gitcode");
        let found = finding("f1", "aclnnFakeQuantPerChannelAffineCachemask", "invalid-accepted");
        desk.act(&[Finding { simulated, ..found }], |filer, round, notes| {
            filer.file(&Round { simulated: true, ..*round }, notes)
        });
        let title = desk.tracker.data().issues[0]["title"].as_str().unwrap().to_owned();
        assert_eq!(title.contains("]: [模拟] aclnnFakeQuant"), simulated, "{title}");
        assert!(title.chars().count() <= 110, "{title}");
    }
}

#[test]
fn nothing_is_sent_until_a_rate_limit_ends() {
    for (service, status) in [("gitcode", 429), ("github", 403)] {
        let mut desk = Desk::new(service);
        desk.tracker.data().retry_after = 600;
        desk.tracker.data().mishaps.push_back(Mishap::Status(status));
        desk.round_after(0, &[lax("f1")]);
        let requests = desk.tracker.data().requests;
        desk.round_after(599, &[lax("f1")]);
        assert_eq!(desk.tracker.data().requests, requests);
        assert!(matches!(desk.round_after(2, &[lax("f1")])[0], Step::Filed(_)));
    }
}

#[test]
fn an_issue_on_a_later_page_that_names_operator_and_symptom_holds_the_finding() {
    for service in ["gitcode", "github"] {
        let mut desk = Desk::new(service);
        let mut data = desk.tracker.data();
        for _ in 0..60 {
            data.add(json!({"title": "aclnnAscendQuantV3 accepts rank 0", "body": null}));
            data.add(json!({"title": "aclnnAscendQuant is slow", "body": ""}));
        }
        data.add(json!({"title": "aclnnAscendQuant未拦截0维输入", "state": "closed"}));
        data.indexed = 121;
        drop(data);
        let steps = desk.round_after(0, &[lax("f1")]);
        assert!(steps[0].to_string().contains("held, since http://tracker.test/121"), "{steps:?}");
        desk.notes.entry("f1").approved = true;
        assert_eq!(
            desk.round_after(0, &[lax("f1")]),
            [Step::Filed("http://tracker.test/122".into())]
        );
    }
}

#[test]
fn doubtful_simulated_and_memory_safety_findings_stay_home() {
    let mut desk = Desk::new("gitcode");
    let findings = [
        Finding { status: Status::Suspect, ..lax("f1") },
        Finding { simulated: true, ..lax("f2") },
        finding("f3", "aclnnRepeat", "out-of-bounds-write"),
    ];
    desk.round_after(0, &findings);
    assert_eq!(desk.tracker.data().requests, 0);
    for finding in &findings {
        desk.notes.entry(&finding.id).approved = true;
    }
    desk.round_after(0, &findings);
    let issues = desk.tracker.data().issues.clone();
    assert_eq!(issues.len(), 1);
    assert_eq!(
        (&issues[0]["repo"], &issues[0]["security_hole"]),
        (&json!("ops-math"), &json!("true"))
    );
}

#[test]
fn a_merge_lifts_no_hold_and_an_earlier_approval_does_not_cover_it() {
    let crash = finding("f2", "aclnnAscendQuant", "host-crash").hit;
    let merged =
        [Finding { merged: vec!["f2".into()], variants: Vec::from_iter(crash), ..lax("f1") }];
    let mut desk = Desk::new("gitcode");
    for approved in ["f1", "f2"] {
        assert!(matches!(desk.round_after(0, &merged)[..], [Step::NotFiled(_)]));
        desk.notes.entry(approved).approved = true;
    }
    desk.round_after(0, &merged);
    assert_eq!(desk.tracker.data().issues[0]["security_hole"], "true");
}

#[test]
fn a_finding_has_the_issue_and_the_hold_of_one_that_was_merged_into_it() {
    let (mut desk, merged) =
        (Desk::new("github"), Finding { merged: vec!["f2".into()], ..lax("f1") });
    desk.notes.entry("f2").state = FilingState::Held { url: "http://tracker.test/9".into() };
    assert!(matches!(desk.round_after(0, std::slice::from_ref(&merged))[..], [Step::NotFiled(_)]));
    desk.notes.entry("f2").state = FilingState::Unfiled;
    desk.round_after(0, &[lax("f2")]);
    let filing = Filing::of(&merged, |id| desk.notes.filings.get(id));
    assert!(
        matches!(filing.state, FilingState::Filed(filed) if filed.url == "http://tracker.test/1")
    );
}

#[test]
fn the_cap_and_groups_hold_in_a_dry_run_too() {
    let grouped = |finding| Finding { group: Some("rank 0".into()), ..finding };
    let findings = [
        grouped(lax("f1")),
        grouped(finding("f2", "aclnnBatchNorm", "invalid-accepted")),
        lax("f3"),
        lax("f4"),
    ];
    let mut desk = Desk::new("github");
    for dry_run in [true, false] {
        desk.dry_run = dry_run;
        let stayed: Vec<_> = desk
            .round_after(0, &findings)
            .iter()
            .map(|step| matches!(step, Step::NotFiled(_)))
            .collect();
        assert_eq!(stayed, [false, true, false, true]);
        assert_eq!(desk.tracker.data().issues.len(), if dry_run { 0 } else { 2 });
    }
    desk.round_after(24 * 3600, &findings);
    assert_eq!(desk.tracker.data().issues.len(), 3);
}

#[test]
fn a_refused_issue_is_not_sent_again() {
    let mut desk = Desk::new("gitcode");
    desk.tracker.data().mishaps.push_back(Mishap::Status(418));
    desk.round_after(0, &[lax("f1")]);
    assert!(desk.round_after(1000, &[lax("f1")])[0].to_string().contains("refused it (418"));
    assert!(desk.tracker.data().issues.is_empty());
}

#[test]
fn a_regression_gets_one_comment_and_no_twin() {
    for mishap in [None, Some(Mishap::Status(500)), Some(Mishap::FailsAfterwards)] {
        let (mut desk, mut finding) = (Desk::new("gitcode"), lax("f1"));
        desk.round_after(0, std::slice::from_ref(&finding));
        finding.status = Status::Regressed;
        finding.evidence.push(serde_json::from_value(evidence("later")).unwrap());
        desk.tracker.data().mishaps.extend(mishap);
        for seconds in [0, 1, 1000, 1000] {
            desk.round_after(seconds, std::slice::from_ref(&finding));
        }
        let data = desk.tracker.data();
        assert_eq!((data.issues.len(), data.comments.len()), (1, 1), "{mishap:?}");
    }
}

#[test]
fn no_approval_files_a_finding_whose_reproducer_fails_or_is_about_to_run() {
    let mut desk = Desk::new("gitcode");
    desk.notes.entry("f1").approved = true;
    for (state, words) in [
        (ReproducerState::Fails, "not filed: its reproducer does not reproduce"),
        (ReproducerState::Pending, "not filed: an agent has yet to run"),
        (ReproducerState::Unchecked, "filed as"),
    ] {
        let mut finding = Assessed::from(lax("f1"));
        finding.assessment.reproducer = Some(state);
        let steps =
            desk.act(&[], |filer, round, notes| filer.file_assessed(&[finding], round, notes));
        assert!(steps[0].to_string().starts_with(words), "{steps:?}");
    }
}

#[test]
fn an_unanswered_request_is_looked_for_without_sending_another() {
    for (mishap, issues) in [(Mishap::FailsAfterwards, 1), (Mishap::Status(503), 0)] {
        let mut desk = Desk::new("github");
        desk.tracker.data().mishaps.push_back(mishap);
        desk.round_after(0, &[lax("f1")]);
        desk.now += 1000;
        let steps = desk.act(&[], |filer, round, notes| filer.check_unanswered(round, notes));
        assert_eq!(desk.tracker.data().issues.len(), issues);
        assert_eq!(matches!(steps[..], [Step::Filed(_)]), issues == 1, "{steps:?}");
        assert!(!matches!(desk.notes.entry("f1").state, FilingState::Sending { .. }));
    }
}

#[test]
fn a_hold_names_its_control_and_says_who_could_read_the_issue() {
    for (service, audience) in [("github", "issue is public"), ("gitcode", "private issue")] {
        let steps =
            Desk::new(service).round_after(0, &[finding("f1", "aclnnRepeat", "host-crash")]);
        let message = steps[0].to_string();
        let phrases = ["\"approve for filing\"", "`npufuzz approve f1`", audience];
        assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{message}");
    }
}

#[test]
fn a_user_s_own_tensors_are_not_filed_without_approval() {
    let (mut desk, mut private) = (Desk::new("github"), lax("f1"));
    let mut tensor = npufuzz_model::Tensor::new(npufuzz_model::Dtype::Uint8, vec![5000]);
    let _blob = tensor.set_packed(vec![7; 5000], &[5000]);
    let case = private.case.as_mut().unwrap();
    let (slot, _) = case.tensors().next().unwrap();
    *case.tensor_mut(slot).unwrap() = tensor;
    let steps = desk.round_after(0, &[private]);
    assert!(format!("{steps:?}").contains("may be private"), "{steps:?}");
    assert!(desk.tracker.data().issues.is_empty());
}

/// With no `values` anywhere.
fn bare(id: &str, operator: &str) -> Finding {
    let mut bare = finding(id, operator, "invalid-accepted");
    let case = bare.case.as_mut().unwrap();
    for slot in Vec::from_iter(case.tensors().map(|(slot, _)| slot)) {
        case.tensor_mut(slot).unwrap().values.clear();
    }
    (bare.hit.as_mut().unwrap().case, bare.control) = (case.clone(), Some(case.clone()));
    bare
}

fn with_values(finding: &Finding) -> Case {
    let mut case = finding.case.clone().unwrap();
    let (slot, _) = case.tensors().next().unwrap();
    case.tensor_mut(slot).unwrap().values = vec![npufuzz_model::Number::Int(7)];
    case
}

#[test]
fn values_are_held_only_where_a_user_gave_the_operator_contents() {
    let places: [fn(&mut Finding, Case); 5] = [
        |finding, case| finding.case = Some(case),
        |finding, case| finding.control = Some(case),
        |finding, case| finding.hit.as_mut().unwrap().history.push(case),
        |finding, case| finding.hit.as_mut().unwrap().compared_with.push(case),
        |it, case| it.variants.push(npufuzz_model::Hit { case, ..it.hit.clone().unwrap() }),
    ];
    let (mut desk, plain) = (Desk::new("github"), bare("f1", "aclnnAscendQuant"));
    desk.dry_run = true;
    let mut is_held = |given, finding: &Finding| {
        desk.notes.given = Some(given);
        let step = desk.round_after(0, std::slice::from_ref(finding))[0].to_string();
        assert!(step.contains("may be private") || step.contains("would send"), "{step}");
        step.contains("may be private")
    };
    assert!(!is_held("aclnnAscendQuant", &plain));
    for place in places {
        let mut finding = plain.clone();
        place(&mut finding, with_values(&plain));
        assert!(is_held("aclnnAscendQuant", &finding) && !is_held("aclnnAbs", &finding));
    }
}

#[test]
fn a_user_s_values_leave_neither_in_a_group_s_table_nor_under_an_earlier_approval() {
    let grouped = |finding| Finding { group: Some("rank 0".into()), ..finding };
    let mut private = grouped(bare("f2", "aclnnBatchNorm"));
    private.case = Some(with_values(&private));
    let mut desk = Desk::new("github");
    desk.notes.given = Some("aclnnBatchNorm");
    let steps = desk.round_after(0, &[grouped(bare("f1", "aclnnAscendQuant")), private.clone()]);
    assert!(steps[0].to_string().contains("the case of f2 in its group"), "{steps:?}");

    private.merged.push("f3".into());
    for (part, issues) in [("f2", 0), ("f3", 1)] {
        desk.notes.entry(part).approved = true;
        desk.round_after(0, std::slice::from_ref(&private));
        assert_eq!(desk.tracker.data().issues.len(), issues);
    }
}
