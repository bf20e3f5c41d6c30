//! What a page allows in passing, beyond its table, and what it allows without a promise.

use npufuzz_contract::Verdict;
use npufuzz_model::Soc;
use serde_json::json;

use crate::examples::PROGRAM;
use crate::sketch::{X, contract, demo, expect, judged};
use crate::support::{Demo, folder_with, imported, judge, tensor};

#[test]
fn a_rank_that_a_note_gives_is_not_refused() {
    for (note, allowed) in [
        ("分页场景下，self必须为二维。", "[[2,2]]"),
        ("分页场景下，self的shape为(A, B)。", "[[2,2]]"),
        ("self(aclTensor*，计算输入)：维度支持2~3维。", "[[2,2]], [[2,2,2]]"),
        ("self(aclTensor*，计算输入)：维度支持1~3维，其中batch表示批次，支持0~1维。", "[[2,2,2]]"),
        ("- self：\n    - 分页场景下，shape支持2~3维。", "[[2,2]], [[2,2,2]]"),
        ("self在FRACTAL_NZ格式下，shape支持4维。", "[[1,1,2,2]]"),
        ("self的shape随排布变化：layout为BSH时H轴照旧。", "[[1,2,2]]"),
    ] {
        let page = contract("aclnnDemo", &[("aclTensor *self", "-", "1")], &[], note);
        expect(&page, allowed, "[[1,1,1,1,1]]");
    }
}

#[test]
fn an_advised_shape_or_a_scale_for_each_channel_leaves_the_rank_open() {
    for usage in ["支持per-tensor，per-channel。", "很宽时shape为[1,1,H]，其余建议拉平。"]
    {
        let params = [("aclTensor *query", "-", "3"), ("aclTensor *scale", usage, "1")];
        expect(&demo(&params, &[]), "[[1,2,2],[1,2,1,2]]", "[[2],[2]]");
    }
}

#[test]
fn a_rank_is_read_in_any_of_its_wordings() {
    for (usage, cell, note, allowed, refused) in [
        ("-", "[BSND]、[TND]", "", "[[1,2,2,2]], [[2,2,2]]", "[[2]]"),
        ("有分组时为1D Tensor。", "-", "", "[[2]]", "[[2,2]]"),
        (
            "为1D或2D Tensor（1D时shape为(A, )，2D时shape为(A, B)）。",
            "-",
            "",
            "[[2]], [[2,2]]",
            "[[]]",
        ),
        ("2D（shape A, B）或3D（shape A, 1, B）Tensor。", "-", "", "[[2,2]], [[2,1,2]]", "[[2]]"),
        ("是一个数据类型为FLOAT，一维包含一个元素的Tensor。", "-", "", "[[1]]", "[[]], [[2]]"),
        ("-", "-", "关于self参数shape的约束：[A, 8]。", "[[2,8]]", "[[8]]"),
        ("-", "-", "self参数中，shape为[A, 8]。", "[[2,8]]", "[[8]]"),
    ] {
        let page = contract("aclnnDemo", &[("aclTensor *self", usage, cell)], &[], note);
        expect(&page, allowed, refused);
    }
    expect(&demo(&[X], &["self的维度超过8。", "self的shape不是[1]。"]), "[[1]]", "[[]], [[1,1]]");
}

#[test]
fn a_format_cell_may_hold_a_rank_or_a_promise() {
    let imported_with = |cell: &str| {
        let page = Demo::default().text().replacen("<td>ND</td><td>0-8</td><td>√</td>", cell, 1);
        imported(folder_with(&[("aclnnDemo.md", &page)]).path()).contracts["aclnnDemo"].args["self"]
            .clone()
    };
    assert_eq!(imported_with("<td>1维ND</td><td>-</td><td>-</td>").ranks.unwrap().to_string(), "1");
    let promising = imported_with("<td>ND（支持非连续Tensor）</td><td>-</td><td>-</td>");
    assert_eq!(promising.strided, Some(true));
}

#[test]
fn a_value_or_dtype_that_a_note_describes_is_not_refused() {
    let mode = ("int64_t mode", "支持0、1、2。", "-");
    let page = contract("aclnnDemo", &[X, mode], &[], "风很大且mode为2、3时，照常累加。");
    expect(&page, "[[2],3]", "[[2],4]");
    let page = contract("aclnnDemo", &[X], &[], "风很大且self的数据类型为INT32时，照常累加。");
    expect(&page, r#"["int32"]"#, r#"["int64"]"#);
}

#[test]
fn a_tie_gives_way_to_text_that_offers_more() {
    let out = ("aclTensor *out", "数据类型与self一致。", "-");
    for note in ["风很大时，out的数据类型可以是INT8。", "风很大时，输出数据类型由out指定。"]
    {
        expect(&contract("aclnnDemo", &[X, out], &[], note), r#"["float32","int8"]"#, "");
    }
    expect(&demo(&[X, out], &[]), "", r#"["float32","int8"]"#);
    let other = ("aclTensor *other", "与self的shape一致或满足broadcast关系。", "-");
    expect(&demo(&[X, other], &["self和other的shape不同。"]), "[[2,3],[3]]", "");
    let note = "- Atlas A2 训练系列产品：self的维度支持2~3维。";
    let page = contract("aclnnDemo", &[("aclTensor *self", "-", "(A, 4)")], &[], note);
    expect(&page, "[[2,2,4]]", "[[4]]");
}

#[test]
fn an_empty_tensor_that_is_both_allowed_and_refused_is_not_invalid() {
    let refusal = ["self是空tensor。"];
    expect(&demo(&[("aclTensor *self", "支持空Tensor。", "1")], &refusal), "[[0]]", "");
    expect(&demo(&[X], &refusal), "", "[[0]]");
}

#[test]
fn a_bound_for_one_dtype_does_not_hold_for_all() {
    let step = ("int64_t step", "step大于0。fp16数据类型，step不超过8。", "-");
    expect(&demo(&[X, step], &[]), "[[2],9]", "[[2],0]");
}

#[test]
fn a_product_may_be_named_within_a_sentence() {
    let note = "- 在 `Atlas A2/Atlas A3` 上，本接口仅支持self/other为FLOAT、别的照旧。";
    let page = Demo { note, ..Demo::default() }.contract();
    let verdict = |soc| judge(&page, &json!({"other": tensor("int32", &[2, 4])}), soc).verdict;
    assert_eq!(verdict(Soc::Ascend910B), Verdict::Invalid);
    assert_ne!(verdict(Soc::Ascend950), Verdict::Invalid);
}

#[test]
fn a_gradient_is_not_tied_to_a_third_tensor() {
    let gradient = ("aclTensor *weightGradOut", "第一维与self的第一维相同。", "2");
    let page = demo(&[X, ("aclTensor *weight", "-", "2"), gradient], &[]);
    expect(&page, "[[5],[2,3],[2,3]]", "[[5],[2,3],[2]]");
}

#[test]
fn an_unlisted_promoted_dtype_is_not_promised() {
    let page = Demo::default().text().replacen("FLOAT、FLOAT16、BFLOAT16", "FLOAT16、BFLOAT16", 1);
    let page = page.replacen("<td>-</td>", "<td>数据类型与other满足推导规则。</td>", 1);
    let import = imported(folder_with(&[("aclnnDemo.md", &page)]).path());
    let page = crate::support::written(&import, "aclnnDemo");
    let broken = |other| {
        let changes = json!({"self": tensor("float16", &[2, 4]), "other": tensor(other, &[2, 4])});
        let found = judge(&page, &changes, Soc::Ascend910B);
        (found.verdict, found.broken.len())
    };
    assert_eq!(broken("int32").1, 0);
    assert_eq!(broken("bfloat16"), (Verdict::Unspecified, 1));
}

#[test]
fn a_promise_for_a_blocked_format_does_not_reach_that_of_the_example() {
    let promises = |format| {
        let page =
            Demo { usage: ("self", "支持空Tensor。"), program: PROGRAM, ..Demo::default() };
        let page = page.text().replacen("<td>ND</td>", &format!("<td>{format}</td>"), 1);
        let import = imported(folder_with(&[("aclnnDemo.md", &page)]).path());
        let own = &import.contracts["aclnnDemo"].args["self"];
        (own.empty, own.strided)
    };
    assert_eq!(promises("NCHW"), (Some(true), Some(true)));
    assert_eq!(promises("FRACTAL_NZ"), (None, None));
}

#[test]
fn a_shape_that_some_calls_lack_leaves_a_contract_incomplete() {
    let verdict = |usage, shape: &str| {
        let tensor = |name, lengths: &str| {
            format!(
                "std::vector<int64_t> {name}Shape{{{lengths}}}; aclTensor* {name} = aclCreateTensor({name}Shape.data(), \
                 {name}Shape.size(), ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, {name}Shape.data(), {name}Shape.size(), nullptr);\n"
            )
        };
        let program = format!(
            "## 调用示例\n\n```cpp\n#include <vector>\nint main() {{\n{}{}aclnnDemoGetWorkspaceSize(a, b, &bytes, &executor);\n}}\n```",
            tensor("a", "2, 3"),
            tensor("b", shape),
        );
        let page = contract("aclnnDemo", &[X, ("aclTensor *out", usage, "-")], &[], &program);
        assert!(
            page.spec.unread.is_empty()
                && judged(&page, &json!([[2, 3], [9]])).verdict == Verdict::Invalid
        );
        page.spec.complete
    };
    assert!(verdict("shape与self一致。", "2, 3"));
    assert!(!verdict("shape和self相比，无最后一维。", "2"));
}

#[test]
fn a_group_that_the_program_leaves_unnamed_keeps_its_rule() {
    let program = &PROGRAM.replace("{'m', 'a', 'x'}", "{0}");
    let page =
        Demo { usage: ("mode", "字符串长度范围为[1, 9)。"), program, ..Demo::default() };
    let page = page.text().replace("mode", "group");
    let import = imported(folder_with(&[("aclnnDemo.md", &page)]).path());
    let rules = &import.contracts["aclnnDemo"].rules;
    assert!(rules.values().any(|rule| rule.holds.names().contains("group")), "{rules:?}");
}
