use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use npufuzz_model::{Arg, Finding, StraySite};
use npufuzz_report::{Draft, Language, Subject, Template, headline};
use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::findings::{contract, finding};

fn draft(findings: &[Finding], template: Template) -> Draft {
    Draft::new(&Subject { finding: &findings[0], findings, contract: &contract }, template).unwrap()
}

pub fn rank_zero() -> Finding {
    let mut finding = finding("f1", "aclnnAscendQuant", "invalid-accepted");
    let case = finding.case.as_mut().unwrap();
    case.args["x"].as_tensor_mut().unwrap().shape.clear();
    finding.hit.as_mut().unwrap().case = case.clone();
    finding
}

#[test]
fn a_report_fills_every_field_of_the_owning_repository() {
    let draft = draft(&[rank_zero()], Template::Bug);
    let sentence = headline(&rank_zero().into(), Language::En).replace('`', "");
    assert_eq!(draft.en.title, format!("[Bug-Report|缺陷反馈]: aclnnAscendQuant {sentence}"));
    assert!(draft.files["issue.en.md"].starts_with(&format!("# {}\n", draft.en.title)));
    for issue in [&draft.en, &draft.zh] {
        let fields: Vec<_> = issue.body.split("### ").skip(1).collect();
        assert_eq!(fields.len(), 6);
        assert!(fields.iter().all(|field| field.trim().lines().count() > 2), "{}", issue.body);
        for fact in [
            "`Ascend910B3`",
            "`9.1.0`",
            "`25.2.0`",
            "libopapi_nn.so",
            "`opp 9.1.0`",
            "| `x` | `float32 []` | `float32 [4, 2]` |",
            "the last log line",
            "https://gitcode.com/cann/ops-nn/blob/e5c3fa932/quant/ascend_quant_v2/docs/aclnnAscendQuant.md#L93",
        ] {
            assert!(issue.body.contains(fact), "{fact} is not in {}", issue.body);
        }
    }
    assert!(!draft.files.contains_key("security_email.txt"));
}

#[test]
fn each_repository_and_purpose_has_its_template() {
    let math = draft(&[finding("f1", "aclnnRepeat", "out-of-bounds-write")], Template::Bug);
    assert!(
        math.zh.body.starts_with("#### 一、问题描述 （必填）")
            && math.zh.body.contains("the last log line")
    );
    assert!(math.files["security_email.txt"].starts_with(
        "To: security@cann.osinfra.cn\nSubject: Suspected vulnerability: aclnnRepeat"
    ));
    let page = draft(&[rank_zero()], Template::Documentation);
    assert!(page.en.title.starts_with("[Documentation|文档反馈]: "));
    assert_eq!(page.en.label, "documentation");
    assert!(page.en.body.starts_with("### Document Link（文档链接）\n\n<https://gitcode.com/"));
}

#[test]
fn a_lax_rule_of_many_operators_is_one_report_with_a_table_for_each_repository() {
    let grouped = |id, operator| Finding {
        group: Some("rank 0".into()),
        ..finding(id, operator, "invalid-accepted")
    };
    let findings = [
        Finding { group: Some("rank 0".into()), ..rank_zero() },
        grouped("f2", "aclnnBatchNorm"),
        grouped("f3", "aclnnRepeat"),
    ];
    let draft = draft(&findings, Template::Bug);
    assert!(draft.en.title.ends_with(", in 2 operators") && draft.zh.title.contains("等 2 个算子"));
    let table = draft.en.body.split_once("| Operator | Argument | Trigger | Result |").unwrap().1;
    let rows = Vec::from_iter(table.lines().skip(2).take_while(|line| !line.is_empty()));
    assert!(rows.len() == 2 && rows[1].starts_with("| [`aclnnBatchNorm`](https://"), "{rows:?}");
    assert!(rows[0].ends_with("| `x` | `float32 []`; the documentation requires that the rank of `x` is 1 to 8 | both phases return 0 |"), "{rows:?}");
}

fn ttk_row(finding: Finding) -> BTreeMap<String, String> {
    let table = &draft(&[finding], Template::Bug).files["ttk.csv"];
    csv::Reader::from_reader(table.as_bytes()).deserialize().next().unwrap().unwrap()
}

#[test]
fn the_ttk_row_lists_all_tensors_in_order() {
    let row = ttk_row(finding("f1", "aclnnRepeat", "hang"));
    assert_eq!(row["tensor_view_shapes"], "((3,2),(6,8))");
    assert_eq!(row["output_tensor_indexes"], "(1,)");
    assert_eq!(row["attributes"], "{'repeats': [2, 4]}");
}

#[test]
fn the_ttk_row_counts_in_place_tensors_as_outputs_and_has_an_entry_for_each_scalar_parameter() {
    let mut in_place = finding("f1", "aclnnInplaceAdd", "hang");
    in_place.hit.as_mut().unwrap().case.args["alpha"] = Arg::Null;
    let row = ttk_row(in_place);
    assert_eq!([&row["output_tensor_indexes"], &row["output_inplace_indexes"]], ["(0,)"; 2]);
    assert_eq!([&row["scalar_dtypes"], &row["attributes"]], ["(None,)", "{}"]);
    let row = ttk_row(finding("f2", "aclnnForeachAddScalarList", "hang"));
    assert_eq!(row["scalar_dtypes"], "(('float32','float32'),)");
}

#[test]
fn a_reproducer_for_mssanitizer_allocates_exactly_and_asks_for_its_dump_scene() {
    let files = draft(&[finding("f1", "aclnnRepeat", "sanitizer")], Template::Bug).files;
    assert!(
        !files["repro.cpp"].contains("kGuard")
            && files["repro.cpp"].contains("aclInit(\"acl.json\")")
    );
    assert!(
        files["build_and_run_repro.sh"].contains(r#"{"dump":{"dump_scene":"lite_exception"}}"#)
    );
}

const HOSTILE: &str = "=EVIL(\"); */ EVIL // \\\n```\n<script>EVIL</script> `` | [EVIL](x) @EVIL\r\n# EVIL '; $(EVIL) ??/";

#[test]
fn hostile_text_stays_text() {
    let mut finding = finding("f1", "aclnnAscendQuant", "host-crash");
    let hit = finding.hit.as_mut().unwrap();
    hit.case.args["roundMode"] = Arg::Text(HOSTILE.into());
    (hit.message, hit.actual, hit.expected) = (HOSTILE.into(), HOSTILE.into(), HOSTILE.into());
    (finding.case, finding.region, finding.id) =
        (Some(hit.case.clone()), Some(HOSTILE.into()), HOSTILE.into());
    let evidence = &mut finding.evidence[0];
    (evidence.log, evidence.build.chip, evidence.served_by.vendor) =
        (HOSTILE.into(), HOSTILE.into(), Some(HOSTILE.into()));
    let files = draft(&[finding], Template::Bug).files;

    for name in ["issue.en.md", "issue.zh.md"] {
        let mut headings = 0;
        for event in Parser::new_ext(&files[name], Options::ENABLE_TABLES) {
            match event {
                Event::Html(html) | Event::InlineHtml(html) => {
                    assert!(html.contains("details>"), "{html}")
                }
                Event::Start(Tag::Link { dest_url, .. }) => {
                    assert!(dest_url.starts_with("https://gitcode.com/"))
                }
                Event::Start(Tag::Heading { .. }) => headings += 1,
                _ => {}
            }
        }
        assert_eq!(headings, 7);
    }
    let spoken: Vec<_> = files["repro.cpp"].lines().filter(|line| line.contains("EVIL")).collect();
    assert_eq!(spoken.len(), 1);
    assert!(spoken[0].contains(" \"\\075EVIL\\050\\042") && spoken[0].matches('"').count() == 2);
    assert!(!files["build_and_run_repro.sh"].contains("EVIL"));
    assert!(files["security_email.txt"].lines().all(|line| !line.starts_with(['#', '<', '`'])));
    let rows: Vec<_> =
        csv::Reader::from_reader(files["ttk.csv"].as_bytes()).into_records().collect();
    assert_eq!(rows.len(), 1);
    assert!(rows[0].as_ref().unwrap().iter().all(|cell| !cell.starts_with(['=', '+', '-', '@'])));
}

#[test]
fn a_draft_from_the_model_says_so_and_what_its_reproducer_can_show() {
    let mut finding = Finding { simulated: true, ..finding("f1", "aclnnRepeat", "sanitizer") };
    let (mut clean, model) = (finding.evidence[0].clone(), &mut finding.evidence[0]);
    (clean.hits, clean.reliability.hits, clean.clean) = (0, 0, true);
    (model.build.simulated, model.served_by) = (true, model.served_by.clone().on_the_model());
    finding.evidence.push(clean);
    let hit = finding.hit.as_mut().unwrap();
    hit.signature.cause = "stray write of GM in Tile at tile.h:31".to_owned();
    hit.note_stray(StraySite::of(&hit.signature.clone()).unwrap(), "404 bytes past `out`");

    let draft = draft(&[finding], Template::Bug);
    for (issue, phrases) in [
        (
            &draft.en,
            [
                "model of the vector core",
                "model may be wrong",
                "did not show on a real",
                "exits with 1.",
            ],
        ),
        (&draft.zh, ["Vector 核模型", "模型可能有误", "上未复现", "以 1 退出"]),
    ] {
        assert!(!issue.title.contains("mssanitizer"));
        for phrase in phrases.into_iter().chain(["tile.h:31"]) {
            assert!(issue.body.contains(phrase), "{phrase} is not in {}", issue.body);
        }
    }
    assert!(draft.files["repro.cpp"].contains("npufuzzTakeTrace"));
    assert!(!draft.files["build_and_run_repro.sh"].contains("mssanitizer"));
}

#[test]
fn a_draft_replaces_an_earlier_one_and_leaves_other_files() {
    let folder = tempfile::tempdir().unwrap();
    let add = |name: &str| fs::write(folder.path().join(name), "00\n").unwrap();
    let others = |draft: &Draft| {
        draft.write_to(folder.path()).unwrap();
        let entries = fs::read_dir(&folder).unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        BTreeSet::from_iter(
            names.filter(|name| !draft.files.contains_key(name) && !name.starts_with('.')),
        )
    };
    let plain = draft(&[Finding { control: None, ..rank_zero() }], Template::Bug);
    add("control.json");
    for _ in 0..2 {
        assert_eq!(others(&plain), ["control.json".to_owned()].into());
    }

    let mut fault = finding("f2", "aclnnRepeat", "device-fault");
    let tensor = fault.case.as_mut().unwrap().args["self"].as_tensor_mut().unwrap();
    *tensor = npufuzz_model::Tensor::new(npufuzz_model::Dtype::Uint8, vec![5000]);
    let _blob = tensor.set_packed(vec![7; 5000], &[5000]);
    let fault = draft(&[fault], Template::Bug);
    assert!(["security_email.txt", "case_self.hex"].iter().all(|it| fault.files.contains_key(*it)));
    assert_eq!(others(&fault), BTreeSet::new());

    let own = ["notes.md", "mine.hex", "case_mine.hex", "case_self_old.hex", "repro_data.hex"];
    own.into_iter().for_each(add);
    assert_eq!(others(&plain), own.map(str::to_owned).into());
}
