//! How far text that is not understood, or meant for other calls, weakens a contract.

use npufuzz_contract::Verdict;
use npufuzz_model::Soc;
use serde_json::json;

use crate::sketch::{X, demo, expect};
use crate::support::{Demo, folder_with, imported, judge, tensor};

const A2: &str = "- <term>Atlas A2 训练系列产品/Atlas A2 推理系列产品</term>：";

fn is_refused(note: &str, dtype: &str, soc: Soc) -> bool {
    let contract = Demo { note, ..Demo::default() }.contract();
    judge(&contract, &json!({"self": tensor(dtype, &[2, 4])}), soc).verdict == Verdict::Invalid
}

#[test]
fn an_unread_note_opens_only_the_dtypes_that_it_names() {
    let note = format!("{A2}调试场景下self也支持INT8。");
    assert!(!is_refused(&note, "int8", Soc::Ascend910B));
    assert!(is_refused(&note, "int16", Soc::Ascend910B));
}

#[test]
fn a_dtype_for_one_product_is_refused_on_the_others() {
    let note = format!("{A2}BFLOAT16仅支持该产品。");
    assert!(!is_refused(&note, "bfloat16", Soc::Ascend910B));
    assert!(is_refused(&note, "bfloat16", Soc::Ascend950));
}

#[test]
fn a_limit_is_read_under_a_label_or_a_remark() {
    for note in ["- 数据类型：\n    - self不支持INT32。", "- 确定性计算：\n    - self不支持INT32。"]
    {
        assert!(is_refused(note, "int32", Soc::Ascend910B), "{note}");
    }
}

#[test]
fn unread_text_hedges_the_dtypes_that_it_may_limit() {
    for (usage, hedged) in [
        (("self", "当self为INT32时，不支持很长的行。"), &["int32"][..]),
        (("self", "调试场景下仅支持FLOAT。"), &["bfloat16", "float16", "float32", "int32"]),
        (("dim", "INT64"), &[]),
    ] {
        assert_eq!(Demo { usage, ..Demo::default() }.contract().spec.hedged, hedged, "{usage:?}");
    }
}

#[test]
fn an_argument_that_some_calls_skip_may_be_anything() {
    let other = ("aclTensor *other", "行数很多时不参与计算。", "2");
    expect(&demo(&[X, other, ("aclTensor *out", "-", "1")], &[]), "[[],[1],[1]]", "[[],[1,1],[]]");
}

#[test]
fn a_cast_is_demanded_of_a_result_alone() {
    let value = ("aclScalar *value", "需要可转换为self的数据类型。", "-");
    let call = r#"["int8",{"dtype":"float32","value":1},"int8"]"#;
    let out = ("aclTensor *out", "-", "-");
    expect(&demo(&[X, value, out], &[]), call, "");
    expect(&demo(&[X, value, out], &["value的数据类型不能转换为self的数据类型。"]), "", call);
    let other = ("aclTensor *other", "数据类型是self与other推导后可转换的数据类型。", "-");
    expect(&demo(&[X, other, out], &[]), r#"["float32","int8","float32"]"#, "");
}

#[test]
fn a_name_and_a_description_outweigh_the_direction_cell() {
    let page = Demo::default().text().replace("const aclTensor *other", "aclTensor *minOut");
    let page = page
        .replace("other</td><td>输入</td><td>演示用", "minOut</td><td>输入</td><td>输出的最小值");
    let import = imported(folder_with(&[("aclnnDemo.md", &page)]).path());
    assert_eq!(import.contracts["aclnnDemo"].outputs, ["minOut", "out"]);
}

#[test]
fn a_row_that_lacks_a_cell_keeps_its_columns() {
    let page =
        Demo::default().text().replacen("<td>演示用。</td><td>-</td>", "<td>演示用。</td>", 1);
    let import = imported(folder_with(&[("aclnnDemo.md", &page)]).path());
    assert_eq!(
        import.contracts["aclnnDemo"].args["self"],
        Demo::default().contract().spec.args["self"]
    );
}
