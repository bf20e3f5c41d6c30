use npufuzz_model::{Assessed, Case, Overrun, RegionState};
use npufuzz_report::{Language, description, headline, region_note};

use crate::findings::finding;

fn tested(operator: &str, kind: &str, region: &str) -> Assessed {
    let mut assessed = Assessed::from(finding("id", operator, kind));
    assessed.finding.region = Some(region.to_owned());
    assessed.assessment.region_state = Some(RegionState::Tested);
    assessed
}

#[test]
fn a_tile_overrun_reads_as_a_person_would_say_it() {
    let region = "self.shape[-1] % 2752 >= 2745 && self.dtype == 'float32' && out.contiguous";
    let mut found =
        tested("aclnnFakeQuantPerChannelAffineCachemask", "out-of-bounds-write", region);
    let (expected, bytes) = (Vec::new(), Vec::new());
    let overrun = Overrun {
        first: 100,
        last: 127,
        changed_bytes: 28,
        storage_bytes: 100,
        expected,
        found: bytes,
    };
    found.finding.hit.as_mut().unwrap().overruns.push(("out".to_owned(), overrun));
    assert_eq!(
        description(&found, Language::En),
        "writes up to 28 bytes past `out` when the row length of `self` is 1 to 7 short of a multiple \
         of 2752, `self` is float32 and `out` is contiguous"
    );
    assert_eq!(
        headline(&found, Language::En),
        "overruns `out` when the row length is 1 to 7 short of a multiple of 2752"
    );
    assert_eq!(
        headline(&found, Language::Zh),
        "在 `self` 的每行长度比 2752 的倍数少 1 到 7 且 `self` 为 float32 时在 `out` 末尾越界写最多 28 字节"
    );
}

#[test]
fn each_form_of_condition_has_words_in_both_languages() {
    for (region, en, zh) in [
        ("self.numel == 0", "`self` is empty", "`self` 为空"),
        ("self.rank == 0", "`self` has rank 0", "`self` 为 0 维"),
        ("self == null || out == null", "`self` or `out` is null", "`self` 或 `out` 为空指针"),
        ("'out-shape' in broken", "`out` has a wrong shape", "`out` 的形状不合法"),
        (
            "'self-rank' in broken || 'out-rank' in broken || 'out-shape' in broken || 'self-shape' in broken",
            "`self` or `out` has a wrong rank or has a wrong shape",
            "`self` 或 `out` 的维数不合法或形状不合法",
        ),
        ("0 in self.values", "`self` holds 0", "`self` 含 0"),
        (
            "self.bytes > 16384",
            "the size in bytes of `self` is over 16384",
            "`self` 的字节数大于 16384",
        ),
        (
            "self.shape[dim] >= 40",
            "`self`'s length along `dim` is at least 40",
            "`self` 在 `dim` 轴的长度不小于 40",
        ),
        (
            "(after(self, dim) * self.itemsize) % 32 != 0",
            "`self`'s size in bytes after `dim` is not a multiple of 32",
            "`self` 在 `dim` 轴之后的字节数不是 32 的倍数",
        ),
        (
            "ceil_div(self.rows, 40) > 255",
            "the row count of `self` on each of 40 cores is at least 256",
            "`self` 的行数均分到 40 核后不小于 256",
        ),
        (
            "self.rank < out.rank",
            "the rank of `self` is below that of `out`",
            "`self` 的维数小于 `out` 的维数",
        ),
        (
            "self.dtype in ['bfloat16', 'float16']",
            "`self` is bfloat16 or float16",
            "`self` 为 bfloat16 或 float16",
        ),
        (
            "wrap(dim, self.rank) != self.rank - 1",
            "`dim` is not the last axis",
            "`dim` 不是最后一维",
        ),
        ("self.values.exists(x, x < 0)", "an item of `self` is negative", "`self` 中的某一项为负"),
    ] {
        let found = tested("aclnnSoftmax", "hang", region);
        assert_eq!(headline(&found, Language::En), format!("hangs when {en}"));
        let zh_sentence = headline(&found, Language::Zh);
        assert_eq!(zh_sentence.replace(" 时", "时"), format!("在 {zh}时卡死"));
    }
}

#[test]
fn a_region_that_is_not_proven_says_so() {
    let mut found = tested("aclnnSoftmax", "hang", "self.numel == 0");
    for state in [RegionState::Inexact, RegionState::Untested, RegionState::Partial] {
        found.assessment.region_state = Some(state);
        assert_eq!(headline(&found, Language::En), format!("hangs when `self` is empty ({state})"));
        assert!(region_note(&found, Language::En).unwrap().starts_with(state.name()));
    }
}

#[test]
fn without_a_region_the_case_is_told_from_its_control() {
    let mut plain = finding("id", "aclnnSoftmax", "hang");
    let case: &mut Case = plain.case.as_mut().unwrap();
    case.args["self"].as_tensor_mut().unwrap().shape = vec![4, 9000];
    let mut free = Assessed::from(plain.clone());
    free.finding.region = Some("'row-limit' in broken".to_owned());
    plain.region = None;
    assert_eq!(headline(&free, Language::En), headline(&plain.clone().into(), Language::En));
    assert_eq!(
        headline(&plain.into(), Language::En),
        "hangs, for example when `self` has shape 4×9000"
    );
}

#[test]
fn no_headline_is_too_long_or_holds_an_expression() {
    let long = "(self.numel % 8080 >= 1 && self.numel % 8080 <= 7 && self.numel > 8080 && \
                !(out.dtype in ['bfloat16', 'float16'])) || (product(slice(self.shape, 0, -1)) > 9 && \
                range(self.rank).exists(a, self.strides[a] == 7) && 'some-rule-2' in broken)";
    for operator in ["aclnnSoftmax", "aclnnFakeQuantPerChannelAffineCachemask"] {
        for (kind, language) in npufuzz_model::Kind::ALL
            .iter()
            .flat_map(|kind| [(kind, Language::En), (kind, Language::Zh)])
        {
            let found = tested(operator, kind.name(), long);
            let title = format!("{operator} {}", headline(&found, language).replace('`', ""));
            assert!(title.chars().count() <= 110, "{title}");
            for text in [title, description(&found, language)] {
                assert!(!text.contains(['&', '|', '%', '=', '<', '>', '[', '(', '.']), "{text}");
            }
        }
    }
}

#[test]
fn a_side_on_which_no_case_ran_is_not_reported() {
    let mut found = tested("aclnnSoftmax", "invalid-accepted", "'out-shape' in broken");
    found.assessment.region_score.get_or_insert_default().count(true, true);
    let note = region_note(&found, Language::En).unwrap();
    assert_eq!(note, "tested: 1 of 1 fresh cases inside it misbehave");
}
