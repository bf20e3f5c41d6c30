use npufuzz_contract::{Consequence, Verdict};
use npufuzz_model::Soc;
use serde_json::{Value, json};

use crate::support::{Demo, judge, tensor};

const SOC: Soc = Soc::Ascend910B;

fn floats(shape: &[i64]) -> Value {
    tensor("float32", shape)
}

/// The plain call and `allowed` keep the page's rule; `refused` breaks it.
fn check(page: Demo<'_>, allowed: &Value, refused: &Value, consequence: Consequence) {
    let (contract, text) = (page.contract(), [page.usage.1, page.refusal].concat());
    for changes in [&json!({}), allowed] {
        assert_ne!(judge(&contract, changes, SOC).verdict, Verdict::Invalid, "{text} {changes}");
    }
    let consequences: Vec<_> =
        judge(&contract, refused, SOC).rejected().map(|rule| rule.consequence).collect();
    assert_eq!(consequences, [consequence], "{text} {refused}");
    assert!(contract.spec.unread.is_empty(), "{text}");
}

#[test]
fn a_usage_cell_states_what_must_hold() {
    let (half, whole) = (tensor("float16", &[2, 4]), tensor("int32", &[2, 4]));
    for (name, text, allowed, refused) in [
        (
            "out",
            "shape要和`self`一样。",
            json!({"other": floats(&[3])}),
            json!({"out": floats(&[4, 2])}),
        ),
        ("out", "数据类型须与other保持一致。", json!({"self": half}), json!({"out": half})),
        (
            "other",
            "shape需与self满足broadcast关系。",
            json!({"other": floats(&[1])}),
            json!({"other": floats(&[3])}),
        ),
        (
            "out",
            "shape是self和other广播之后的shape。",
            json!({"self": floats(&[1, 4])}),
            json!({"out": floats(&[1, 4])}),
        ),
        (
            "out",
            "数据类型是self和other推导后可转换的类型。",
            json!({"self": whole}),
            json!({"out": whole}),
        ),
        ("dim", "取值范围是[-self.dim(), self.dim())。", json!({"dim": -2}), json!({"dim": 2})),
        ("dim", "取值范围是(0, 2^31-1]。", json!({"dim": 2147483647}), json!({"dim": 0})),
        (
            "dim",
            "支持的取值如下：<ul><li>1：加。</li><li>3：减。</li></ul>",
            json!({"dim": 3}),
            json!({"dim": 2}),
        ),
        (
            "sizes",
            "长度为1或2，且元素都大于零。",
            json!({"sizes": [9]}),
            json!({"sizes": [1, 2, 3]}),
        ),
        ("sizes", "长度为1或2，且元素都大于零。", json!({"sizes": [9]}), json!({"sizes": [0]})),
        ("dim", "支持0(无)，1(均值)。", json!({"dim": 0}), json!({"dim": 2})),
        ("mode", "只支持“sum”、“max”。", json!({"mode": "max"}), json!({"mode": "min"})),
        (
            "self",
            "最后一维须为偶数。",
            json!({"self": floats(&[3, 2])}),
            json!({"self": floats(&[2, 3])}),
        ),
        ("self", "不支持空tensor。", json!({"other": floats(&[0])}), json!({"self": floats(&[0])})),
        (
            "out",
            "当dim为0时，数据类型只能是INT32。",
            json!({"dim": 0, "out": whole}),
            json!({"dim": 0}),
        ),
    ] {
        let page = Demo { usage: (name, text), ..Demo::default() };
        check(page, &allowed, &refused, Consequence::Rejected(None));
    }
}

#[test]
fn a_return_code_row_states_what_must_not() {
    let half = tensor("float16", &[2, 4]);
    for (refusal, allowed, refused) in [
        ("self、other和out的形状不同。", json!({"self": half}), json!({"other": floats(&[2])})),
        (
            "other的维数小于2或大于3。",
            json!({"other": floats(&[1, 1, 1])}),
            json!({"other": floats(&[1])}),
        ),
        ("dim小于0，或者sizes的size不等于2。", json!({"dim": 0}), json!({"sizes": [1]})),
        ("dim超出了other的维度范围。", json!({"dim": -2}), json!({"dim": -3})),
        ("sizes中的元素重复。", json!({"sizes": [2, 1]}), json!({"sizes": [2, 2]})),
        ("dim为0且self与out的数据类型不同。", json!({"out": half}), json!({"dim": 0, "out": half})),
        (
            "other的shape维度大于self。",
            json!({"other": floats(&[9])}),
            json!({"other": floats(&[1, 1, 1])}),
        ),
        ("sizes中存在值为0的元素。", json!({"sizes": [-1]}), json!({"sizes": [3, 0]})),
        ("dim大于self.size(0)。", json!({"dim": 2}), json!({"dim": 3})),
        (
            "other的shape不能向self做broadcast。",
            json!({"other": floats(&[1])}),
            json!({"other": floats(&[3, 2, 4])}),
        ),
        ("传入空tensor场景。", json!({"out": half}), json!({"self": floats(&[0])})),
        ("other是空tensor。", json!({"self": floats(&[0])}), json!({"other": floats(&[0])})),
    ] {
        let page = Demo { refusal, ..Demo::default() };
        check(page, &allowed, &refused, Consequence::Rejected(Some(161_002)));
    }
}

#[test]
fn a_rule_with_a_condition_or_exception_that_is_not_understood_refuses_nothing() {
    let changes = json!({"out": tensor("float16", &[7]), "dim": 5});
    for usage in [
        ("out", "训练场景下，shape与self一致。"),
        ("out", "shape与self一致，除非开启了压缩。"),
        ("out", "<ul><li>压缩模式：<ul><li>shape与self一致。</li></ul></li></ul>"),
        ("out", "<li>shape与self一致。</li><li>若开启压缩，最后一维减半。</li>"),
        ("out", "数据类型与self或other一致。"),
        ("dim", "dim=1，表示按列处理。"),
        ("dim", "dim=1，当输入为INT32时不支持该选项。"),
        ("dim", "仅支持0，5表示自动。"),
        ("out", "不支持self与out同时为FLOAT。"),
        ("out", "数据类型为FLOAT。"),
    ] {
        let contract = Demo { usage, ..Demo::default() }.contract();
        assert_eq!(judge(&contract, &changes, SOC).verdict, Verdict::Unspecified, "{}", usage.1);
        assert!(!contract.spec.unread.is_empty(), "{}", usage.1);
    }
}

#[test]
fn a_note_for_one_soc_changes_that_soc_alone() {
    let on_a2 = |text| {
        Demo {
            note: &format!("- <term>Atlas A2 训练系列产品</term>：{text}"), ..Demo::default()
        }
        .contract()
    };
    let verdicts = |contract: &npufuzz_contract::Contract, changes: Value| {
        [SOC, Soc::Ascend950].map(|soc| judge(contract, &changes, soc).verdict == Verdict::Invalid)
    };
    let fewer = on_a2("不支持BFLOAT16、INT32。");
    assert_eq!(verdicts(&fewer, json!({"other": tensor("bfloat16", &[2])})), [true, false]);
    assert_eq!(verdicts(&fewer, json!({"indexOptional": tensor("int32", &[2])})), [false, false]);
    let more = on_a2("other额外支持INT8。");
    assert_eq!(verdicts(&more, json!({"other": tensor("int8", &[2])})), [false, true]);
    assert_eq!(verdicts(&more, json!({"self": tensor("int8", &[2])})), [true, true]);
    let replaced = on_a2("self的数据类型仅支持FLOAT。");
    assert_eq!(verdicts(&replaced, json!({"self": tensor("float16", &[2])})), [true, false]);
}
