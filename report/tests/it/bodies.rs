//! What a report tells its reader.

use npufuzz_model::{
    Against, Assessed, Frame, Kind, Mismatch, Number, Overrun, RegionState, ReproducerState, Slot,
};
use npufuzz_report::{Draft, Language, Template, description, region_note};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::drafts::rank_zero;
use crate::findings::{contract, finding};

fn draft(finding: impl Into<Assessed>) -> Draft {
    Draft::of(&finding.into(), &[], &contract, Template::Bug).unwrap()
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase} is not in {text}");
    }
}

/// Without the template's headings, which are in both languages, and without blocks of code.
fn running_text(markdown: &str) -> String {
    let (mut text, mut is_skipped) = (String::new(), false);
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::Heading { .. } | Tag::CodeBlock(_)) => is_skipped = true,
            Event::End(TagEnd::Heading(_) | TagEnd::CodeBlock) => is_skipped = false,
            Event::Text(words) | Event::Code(words) if !is_skipped => text += &format!("{words}|"),
            _ => {}
        }
    }
    text
}

#[test]
fn the_rule_the_known_issue_and_a_refused_control_stand_in_words() {
    let mut finding = rank_zero();
    finding.control.as_mut().unwrap().args["x"].as_tensor_mut().unwrap().shape = vec![1; 9];
    finding.known_issue = Some("https://gitcode.com/cann/ops-nn/issues/7094".into());
    finding.region = Some("'x-rank' in broken".into());
    let draft = draft(finding);
    assert_says(
        &draft.en.body,
        &[
            "requires that the rank of `x` is 1 to 8, and gives the code 161002 otherwise ([line 93](https://",
            "**Expected:** the first phase rejects the call with 161002.",
            "| **Result** | both phases return 0 | rejected with an error code |",
            "known issue <https://gitcode.com/cann/ops-nn/issues/7094>",
        ],
    );
    assert_says(
        &draft.zh.body,
        &[
            "文档要求 `x` 的维数为 1 到 8，否则返回 161002（[第 93 行](",
            "| 两段接口均返回 0 | 被拦截",
        ],
    );
    assert!([&draft.en, &draft.zh].iter().all(|issue| !issue.body.contains("x-rank")));
}

#[test]
fn every_kind_has_a_short_title_and_no_english_or_inner_word_in_chinese() {
    for kind in Kind::ALL.iter().filter(|kind| **kind != Kind::Sanitizer) {
        let mut finding = finding("f1", "aclnnFakeQuantPerChannelAffineCachemask", kind.name());
        finding.region = Some("self.rank == 1".into());
        let hit = finding.hit.as_mut().unwrap();
        (hit.expected, hit.actual) =
            ("the same results as ever".into(), "3 elements of mine".into());
        let (actual, expected, slot) =
            (Number::Float(0.5), Number::Int(1), Slot { param: 0, member: None });
        let mismatch = Mismatch {
            slot,
            element: 0,
            actual,
            expected,
            tolerance: 0.0,
            against: Against::Known,
        };
        hit.mismatch = kind.traits().needs_contents.then_some(mismatch);
        let overrun = Overrun {
            first: 4,
            last: 23,
            changed_bytes: 20,
            storage_bytes: 4,
            expected: vec![],
            found: vec![],
        };
        hit.overruns.extend((*kind == Kind::OutOfBoundsWrite).then(|| ("out".to_owned(), overrun)));
        let draft = draft(finding);
        let chinese = running_text(&draft.zh.body);
        let words = Vec::from_iter(chinese.split(' '));
        let is_english =
            |word: &&str| !word.is_empty() && word.bytes().all(|it| it.is_ascii_lowercase());
        assert!(!words.windows(2).any(|pair| pair.iter().all(is_english)), "{chinese}");
        for issue in [&draft.en, &draft.zh] {
            assert!(
                issue.title.chars().count() <= 110 && !issue.title.contains('`'),
                "{}",
                issue.title
            );
            let text = running_text(&issue.body).to_lowercase();
            for inner in ["poison", "oracle", "contract", "sandbox", "triage", "farm", "broken"] {
                assert!(!text.contains(inner), "{inner} is in {text}");
            }
        }
    }
}

#[test]
fn a_report_without_a_condition_points_to_none() {
    let mut finding = Assessed::from(finding("f1", "aclnnAscendQuant", "host-crash"));
    finding.finding.region = Some("true".into());
    finding.assessment.region_state = Some(RegionState::Untested);
    let draft = draft(finding);
    assert_says(&draft.en.body, &["No condition on the arguments was found", "(untested: "]);
    assert!(!draft.en.body.contains("condition above") && !draft.zh.body.contains("上述触发条件"));
}

#[test]
fn the_description_leads_and_the_note_follows_the_region_everywhere() {
    let mut finding = Assessed::from(finding("f1", "aclnnAscendQuant", "host-crash"));
    finding.assessment.region_state = Some(RegionState::Partial);
    let files = draft(finding.clone()).files;
    let note = |language| region_note(&finding, language).unwrap();
    for name in ["issue.en.md", "repro_manifest.json", "security_email.txt"] {
        assert_says(&files[name], &["x.rank == 0", &note(Language::En)]);
    }
    assert_says(&files["issue.zh.md"], &[&note(Language::Zh)]);
    let lead = format!("必填)\n\n`aclnnAscendQuant` {}.", description(&finding, Language::En));
    assert_says(&files["issue.en.md"], &[&lead]);
}

#[test]
fn source_lines_and_functions_come_without_the_paths_of_a_machine() {
    let mut fault = finding("f1", "aclnnRepeat", "device-fault");
    fault.hit.as_mut().unwrap().message = "EZ9999: see /home/me/log/plog.txt\n  [MODEL] Block 1 stopped at \
        /home/me/ops-math/math/tile/op_kernel/tile.h:31, called from /home/me/ops-math/math/tile/op_kernel/tile.cpp:9".into();
    let mut refusal = finding("f2", "aclnnRepeat", "valid-rejected");
    refusal.hit.as_mut().unwrap().message =
        "bad[FUNC:Check][FILE:/home/me/tile_tiling.cpp][LINE:368]".into();
    let mut crash = finding("f3", "aclnnRepeat", "host-crash");
    let hit = crash.hit.as_mut().unwrap();
    hit.message = "what an earlier call printed".into();
    let frames = [("libopapi_math.so", "_ZN4l0op4TileEPK9aclTensor"), ("npufuzz", "main")];
    hit.frames = frames
        .map(|(library, name)| Frame {
            library: library.into(),
            symbol: Some(name.into()),
            offset: 16,
        })
        .into();
    for (finding, place) in [
        (fault, "`math/tile/op_kernel/tile.h:31`"),
        (refusal, "`tile_tiling.cpp:368`"),
        (crash, "`l0op::Tile`"),
    ] {
        let draft = draft(finding);
        for body in [&draft.en.body, &draft.zh.body] {
            assert_says(body, &[place]);
            assert!(
                ["/home/me", "/opt/cann", "_ZN", "(npufuzz", "earlier call"]
                    .iter()
                    .all(|it| !body.contains(it)),
                "{body}"
            );
        }
    }
}

#[test]
fn a_draft_says_what_became_of_its_reproducer() {
    for (state, is_ready, en, zh) in [
        (ReproducerState::Reproduces, true, "It exited with 42", "退出码为 42"),
        (ReproducerState::Unchecked, true, "is unchecked", "未经验证"),
        (ReproducerState::Pending, false, "Not ready to file", "暂勿提交"),
        (ReproducerState::Fails, false, "Do not file this", "请勿提交"),
    ] {
        let mut finding = Assessed::from(rank_zero());
        finding.assessment.reproducer = Some(state);
        let draft = draft(finding);
        assert_says(&draft.en.body, &[en]);
        assert_says(&draft.zh.body, &[zh]);
        assert_says(&draft.files["repro_manifest.json"], &[&format!("\"ready\": {is_ready}")]);
    }
}

#[test]
fn a_log_that_may_tell_of_other_calls_is_not_quoted() {
    let mut assessed = Assessed::from(rank_zero());
    let quotes_it = |assessed: &Assessed| {
        draft(assessed.clone()).files.values().any(|text| text.contains("the last log line"))
    };
    assert!(quotes_it(&assessed));
    assessed.assessment.log_is_shared = true;
    assert!(!quotes_it(&assessed));
}
