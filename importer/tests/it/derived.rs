//! Sizes, shapes and dtypes that follow from others, and pages that contradict themselves.

use npufuzz_contract::{Consequence, Contract};
use serde_json::{Value, json};

use crate::sketch::{X, contract, demo, expect, judged};
use crate::support::tensor;

#[test]
fn one_shape_follows_from_another() {
    for (own, derived, allowed, refused) in [
        (
            "shape为[M,N]，N不超过6。",
            "shape为1维(2N,)。",
            "[[2,3],[6]]",
            "[[2,3],[3]], [[2,7],[14]]",
        ),
        (
            "shape为[B…, S, H]。",
            "shape为[B…, H]或[B…, 1, H]。",
            "[[2,3,4],[2,1,4]]",
            "[[2,3,4],[2,3]]",
        ),
        ("shape满足(*, n, n)形式。", "-", "[[2,3,3],[]]", "[[3,3,2],[]]"),
        (
            "-",
            "最后一维是self最后一维的1/4，其余维度和self相同。",
            "[[3,8],[3,2]], [[3,9],[3,3]]",
            "[[3,8],[3,4]], [[3,8],[2,2]]",
        ),
        ("-", "尾轴是self尾轴的两倍。", "[[3,2],[4]]", "[[3,2],[2]]"),
        ("-", "shape为self的shape去掉最后一维。", "[[3,2],[3]], [[3],[1]]", "[[3,2],[2]]"),
        ("-", "shape和self的后几维相同。", "[[3,2],[2]], [[3,2],[3,2]]", "[[3,2],[3]]"),
        ("最后两维大小相同。", "shape大小为1。", "[[2,2],[1,1]]", "[[2,3],[1]], [[2,2],[2]]"),
    ] {
        let own_ranks = if own.contains("[M,N]") { "2" } else { "1-8" };
        let params = [("aclTensor *self", own, own_ranks), ("aclTensor *out", derived, "-")];
        expect(&demo(&params, &[]), allowed, refused);
    }
}

#[test]
fn a_number_or_an_array_sets_a_size() {
    let (dim, sizes) = ("int64_t dim", "aclIntArray *inputSize");
    for (declaration, refusal, allowed, refused) in [
        (dim, "self在dim对应的维度上不是偶数。", "[[3,2],-1,[]]", "[[3,2],0,[]]"),
        (dim, "out在dim对应维度上的大小不是self的一半。", "[[4,2],0,[2,2]]", "[[4,2],1,[2,2]]"),
        (dim, "out的元素个数与dim不相等。", "[[],6,[2,3]]", "[[],5,[2,3]]"),
        (dim, "self的最后一维不能被dim整除。", "[[6],3,[]], [[6],0,[]]", "[[6],4,[]]"),
        (dim, "dim的值不在[-R, R-1]范围中。", "[[3,2],-2,[]]", "[[3,2],2,[]]"),
        (
            sizes,
            "self与inputSize在N、C维度上的size不同。",
            "[[1,2,3],[1,2,9],[]]",
            "[[1,2,3],[1,3,3],[]]",
        ),
        (
            sizes,
            "out在H、W维度上的size与inputSize中的两个值不同。",
            "[[],[3,4],[1,1,3,4]]",
            "[[],[3,4],[1,1,4,3]]",
        ),
        (sizes, "inputSize某个维度值小于0。", "[[],[0,1],[]]", "[[],[1,-1],[]]"),
    ] {
        let params = [X, (declaration, "-", "-"), ("aclTensor *out", "-", "-")];
        expect(&demo(&params, &[refusal]), allowed, refused);
    }
}

#[test]
fn a_named_operation_gives_the_shape() {
    let out = ("aclTensor *out", "-", "-");
    let params = [X, ("aclIntArray *dim", "-", "-"), ("bool keepDim", "-", "-"), out];
    expect(
        &demo(&params, &["out的shape不能由self、dim和keepDim算出。"]),
        "[[2,3],[0],false,[3]], [[2,3],[-1],true,[2,1]], [[2,3],[],false,[1]], [[2],[0],false,[1]]",
        "[[2,3],[0],false,[2]], [[2,3],[0],true,[3]]",
    );
    let padding = ("aclIntArray *padding", "前两个数值要小于self最后一维的大小。", "-");
    let gradient = ("aclTensor *gradOutput", "shape同demo_pad1d正向传播的结果。", "-");
    expect(
        &contract("aclnnDemoPad1dBackward", &[gradient, X, padding, out], &[], ""),
        "[[2,6],[2,3],[1,2],[]]",
        "[[2,5],[2,3],[1,2],[]], [[2,6],[2,3],[3,0],[]]",
    );
    let half = ("aclTensor *out", "shape除dim维以外都和self一样，dim维是self的一半。", "-");
    expect(&demo(&[X, ("int64_t dim", "-", "-"), half], &[]), "[[4,6],0,[2,6]]", "[[4,6],0,[2,3]]");
    let padding = ("aclIntArray *padding", "数值在[0, window/2]内。", "-");
    expect(
        &demo(&[X, ("aclIntArray *window", "-", "-"), padding, out], &[]),
        "[[],[2,5],[1,2],[]], [[],[4],[2,2],[]]",
        "[[],[2,5],[2,1],[]], [[],[2],[-1],[]]",
    );
}

#[test]
fn the_shape_for_some_calls_is_an_exception_to_the_usual_one() {
    for otherwise in ["否则为(1,)。", "否则out为标量。"] {
        let usage = format!("当reduction为'none'时，shape和self一样，{otherwise}");
        let params = [X, ("int64_t reduction", "-", "-"), ("aclTensor *out", &usage, "与self一致")];
        expect(
            &demo(&params, &["out和self的shape不同。"]),
            "[[2,3],0,[2,3]], [[2,3],1,[1]]",
            "[[2,3],0,[1]], [[2,3],1,[2,3]]",
        );
    }
}

#[test]
fn an_output_that_goes_unused_may_be_anything() {
    let out = ("aclTensor *out", "只在训练场景输出。", "1");
    let contract = demo(&[X, ("bool training", "-", "-"), out], &[]);
    expect(&contract, "[[],true,[2]], [[],false,[2,2]]", "[[],true,[2,2]]");
}

#[test]
fn neither_side_of_a_contradiction_makes_a_call_invalid() {
    let params = [("aclTensor *self", "-", "1"), ("aclTensor *out", "shape和self一样。", "2")];
    expect(&demo(&params, &[]), "[[4],[4]], [[4],[1,4]]", "[[4],[1,1,4]]");
    let params = [X, ("aclTensor *out", "shape仅支持[1]或[]。", "1")];
    expect(&demo(&params, &[]), "[[],[]], [[],[1]]", "[[],[2]]");
    let twice = "当dim为0时，shape为[1]。当dim为0时，shape为[2,1]。";
    let params = [X, ("int64_t dim", "-", "-"), ("aclTensor *out", twice, "-")];
    expect(&demo(&params, &[]), "[[],0,[1]], [[],0,[2,1]]", "[[],0,[1,1,1]]");
}

#[test]
fn words_that_resemble_a_rule_refuse_nothing() {
    let pair = [X, ("aclTensor *other", "-", "-"), ("aclTensor *out", "-", "-")];
    let either = "self和other的第一维不相等或不能做broadcast。";
    expect(&demo(&pair, &[either]), "[[1,2],[3,2],[]]", "");
    let sizes = ("aclIntArray *sizes", "长度为2，两个值各管一边，且均需小于self的最后一维。", "-");
    expect(&demo(&[X, sizes, pair[2]], &[]), "[[2],[1,1],[]]", "[[2],[1],[]]");
}

#[test]
fn dtypes_go_together_as_a_table_or_a_code_says() {
    let params = [X, ("aclTensor *biasOptional", "-", "-"), ("aclTensor *out", "-", "-")];
    let table = "| self | biasOptional | out |\n|-|-|-|\n\
                 | FLOAT | FLOAT/null | FLOAT |\n| FLOAT16 | null | FLOAT16/FLOAT |";
    expect(
        &contract("aclnnDemo", &params, &[], table),
        r#"["float32",null,"float32"], ["float16",null,"float32"], ["int8",null,"float16"]"#,
        r#"["float32",null,"float16"], ["float16","float32","float16"]"#,
    );
    let params =
        [X, ("int64_t dstType", "-", "-"), ("aclTensor *out", "数据类型和dstType对应。", "-")];
    expect(&demo(&params, &[]), r#"[[],2,"int8"], [[],29,"int8"]"#, r#"[[],1,"int8"]"#);
}

#[test]
fn what_the_operation_cannot_serve_is_not_promised() {
    let doubts = |contract: &Contract, call: Value| {
        let broken = judged(contract, &call).broken;
        broken.iter().map(|rule| rule.consequence).collect::<Vec<_>>()
    };
    let params = [X, ("int64_t mode", "支持0、1、2。", "-"), ("aclTensor *out", "-", "-")];
    let modes = contract("aclnnDemo", &params, &[], "- mode=2，当输入是INT8时不支持该选项。");
    assert_eq!(doubts(&modes, json!([[], 1, []])), []);
    assert_eq!(doubts(&modes, json!([[], 2, []])), [Consequence::Unspecified]);
    let other = ("aclTensor *other", "shape与selfRef满足broadcast关系。", "-");
    let in_place = demo(&[("aclTensor *selfRef", "-", "-"), other], &[]);
    assert_eq!(doubts(&in_place, json!([[2, 3], [3]])), []);
    assert_eq!(doubts(&in_place, json!([[3], [2, 3]])), [Consequence::Unspecified]);
}

#[test]
fn a_fault_that_two_rows_describe_may_have_either_code() {
    let lists = [("aclTensorList *x", "-", "-"), ("aclTensorList *out", "-", "-")];
    let contract = demo(&lists, &["x和out的数据类型不同。", "out中Tensor的数据类型不同。"]);
    let (single, half) = (tensor("float32", &[2]), tensor("float16", &[2]));
    let found = judged(&contract, &json!([[single, single], [single, half]]));
    let codes: Vec<_> = found.rejected().map(|rule| rule.consequence).collect();
    assert_eq!(codes, [Consequence::Rejected(None)]);
}

#[test]
fn a_list_of_choices_ends_where_the_page_ends_it() {
    for (declaration, usage, allowed, refused) in [
        ("char *layout", "支持TND。", r#"[[],"TND"]"#, r#"[[],"BSH"]"#),
        ("char *layout", "支持BSH、TND。目前只支持TND。", r#"[[],"TND"]"#, r#"[[],"BSH"]"#),
        ("int64_t mode", "值=1", "[[],1]", "[[],2]"),
    ] {
        expect(&demo(&[X, (declaration, usage, "-")], &[]), allowed, refused);
    }
}

#[test]
fn a_dtype_that_a_note_demands_is_allowed() {
    let params = [X, ("aclTensor *out", "-", "-")];
    let note = "- 若self类型为INT8，out的类型为INT8、INT64。";
    let contract = contract("aclnnDemo", &params, &[], note);
    expect(&contract, r#"["int8","int64"]"#, r#"["int8","float32"]"#);
}

#[test]
fn empty_tensors_are_refused_by_rank() {
    let refusals = ["二维self不支持为空tensor。"];
    expect(&demo(&[X], &refusals), "[[0]], [[2,2]]", "[[0,2]]");
}

#[test]
fn an_unread_line_hedges_the_promises_that_it_names() {
    let note = "- 压缩场景下，INT8的空tensor另有限制。";
    assert_eq!(contract("aclnnDemo", &[X], &[], note).spec.hedged, ["empty", "int8"]);
}

#[test]
fn a_vector_has_a_length_and_a_matrix_has_none() {
    let (vector, matrix) = (("aclTensor *self", "-", "1"), ("aclTensor *self", "-", "2"));
    let tied = ("aclTensor *out", "shape长度与self相同。", "1");
    expect(&demo(&[vector, tied], &[]), "[[3],[3]]", "[[3],[4]]");
    expect(&demo(&[matrix, tied], &[]), "[[3,5],[3]], [[3,5],[15]]", "[[3,5],[3,5]]");
    let last = ("aclTensor *out", "长度等于self最后一维。", "1");
    expect(&demo(&[matrix, last], &[]), "[[3,5],[5]]", "[[3,5],[3]]");
}

#[test]
fn sizes_are_read_through_their_trimmings() {
    for (usage, allowed, refused) in [
        ("最后一维（D）必须等于8。", "[[2],[3,8]]", "[[2],[8,3]]"),
        ("out.shape[-1] = ceil(self.shape[-1] / 4)。", "[[9],[3]]", "[[9],[2]]"),
        ("演示用。<ul><li>shape为(N,C)或者(C)。</li></ul>", "[[2],[2]]", "[[2],[2,2,2]]"),
        ("有两种。<ul><li>shape为(N,C)。</li><li>标量亦可。</li></ul>", "[[2],[]]", ""),
    ] {
        expect(&demo(&[X, ("aclTensor *out", usage, "-")], &[]), allowed, refused);
    }
}

#[test]
fn values_are_read_through_their_trimmings() {
    for (declaration, usage, allowed, refused) in [
        ("int64_t block", "输入范围为{64}。", "[[],64]", "[[],32]"),
        ("int64_t block", "取值支持[8, 32]内8整数倍的数值", "[[],24]", "[[],12], [[],40]"),
        ("char *mode", r#"支持{"up", "down"}；默认值为"up"。"#, r#"[[],"up"]"#, r#"[[],"odd"]"#),
    ] {
        expect(&demo(&[X, (declaration, usage, "-")], &[]), allowed, refused);
    }
}

#[test]
fn n_is_the_batch_of_images_only() {
    let (params, refusals) =
        ([X, ("aclTensor *out", "-", "-")], ["out与self在N维度上的size大小不一致。"]);
    expect(&contract("aclnnPool", &params, &refusals, ""), "[[2,3],[2,4]]", "[[2,3],[4,3]]");
    expect(&contract("aclnnMatmul", &params, &refusals, ""), "[[2,3],[4,3]]", "");
}

#[test]
fn a_count_follows_the_axis_that_it_repeats() {
    let params =
        [("aclTensor *self", "shape第一维长度与rows一致。", "2"), ("int64_t rows", "-", "-")];
    let contract = demo(&params, &[]);
    expect(&contract, "[[3,5],3]", "[[3,5],5]");
    assert_eq!(contract.spec.args["rows"].one_of.as_ref().unwrap().text(), "[self.shape[0]]");
}

#[test]
fn an_input_that_its_row_calls_a_result_may_be_updated() {
    let params =
        [X, ("aclTensor *sum", "将sum作为y的输出地址。", "-"), ("aclTensor *out", "-", "-")];
    assert_eq!(contract("aclnnInplaceDemo", &params, &[], "").spec.in_place, ["sum"]);
    assert!(demo(&params, &[]).spec.in_place.is_empty());
}
