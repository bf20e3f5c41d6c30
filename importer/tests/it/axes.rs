//! Ties between axes, formulas for sizes, and ranks that are given case by case.

use crate::sketch::{Param, X, contract, demo, expect};

const OUT: Param<'static> = ("aclTensor *out", "-", "-");
const DIM: Param<'static> = ("int64_t dim", "-", "-");

#[test]
fn some_axes_follow_those_of_another_tensor() {
    for (usage, allowed, refused) in [
        ("前两维和self相同。", "[[2,3,4],[2,3,9]]", "[[2,3,4],[2,4,4]]"),
        ("前两维和self相同，其余维度是1。", "[[2,3,4],[2,3,1]]", "[[2,3,4],[2,3,4]]"),
        (
            "shape等于self.shape[:-1]+[K, 2]。",
            "[[2,3],[2,9,2]]",
            "[[2,3],[3,9,2]], [[2,3],[2,9,1]]",
        ),
        ("shape和self的前n-1维一样。", "[[2,3],[2]], [[3],[1]]", "[[2,3],[3]]"),
        ("shape和self相比，无最后一维。", "[[2,3],[2]]", "[[2,3],[2,1]]"),
        ("shape和self的batch一样。", "[[5,2,2],[5]], [[2,2],[1]]", "[[5,2,2],[2]]"),
        ("维度比self多一维。", "[[2],[1,1]]", "[[2],[2]]"),
        ("输出的shape同输入一样。", "[[2,3],[2,3]]", "[[2,3],[3,2]]"),
        ("shape的维度和self一样。", "[[2,3],[2,3]]", "[[2,3],[3,2]]"),
        ("元素个数等于self除最后一维外的维度乘积。", "[[2,3,4],[6]]", "[[2,3,4],[24]]"),
        ("元素个数为1或者与self的第二维相同。", "[[2,3],[1]], [[2,3],[3]]", "[[2,3],[2]]"),
        ("shape为(align(self的元素个数, 32)/8)。", "[[33],[8]]", "[[33],[5]]"),
        ("shape为[(self.shape[0]+3)/4]。", "[[5],[2]]", "[[5],[1]]"),
        ("shape为[self.shape[0]/4]。", "[[5],[2]], [[5],[1]]", ""),
        ("shape为(N, 2)，其中N是self第一维的大小。", "[[3,5],[3,2]]", "[[3,5],[5,2]]"),
        (
            "若self的shape为[A, B]，则out的shape为[A, ceil(B/4)]。",
            "[[2,5],[2,2]], [[2,5,1],[7]]",
            "[[2,5],[2,1]]",
        ),
        (
            "shape为self的-1轴的值除以32向上取整，并对其进行偶数pad。",
            "[[3,65],[3,2,2]]",
            "[[3,65],[3,3,2]]",
        ),
    ] {
        expect(&demo(&[X, ("aclTensor *out", usage, "-")], &[]), allowed, refused);
    }
}

#[test]
fn a_letter_holds_for_the_ranks_that_have_it() {
    let own = ("aclTensor *self", "-", "(N,C)或(C)");
    let out = ("aclTensor *out", "-", "(N,2)或(2)");
    expect(&demo(&[own, out], &[]), "[[3,4],[3,2]], [[4],[9,2]]", "[[3,4],[4,2]]");
    let out = ("aclTensor *out", "当self的shape为(N,C)时，shape为(N)。", "-");
    expect(&demo(&[own, out], &[]), "[[3,4],[3]], [[4],[9]]", "[[3,4],[4]]");
    let params = [("aclTensor *self", "-", "[T, 2H]"), ("aclTensor *out", "-", "[T, H]")];
    expect(&demo(&params, &[]), "[[3,4],[3,2]]", "[[3,4],[3,4]]");
    let params =
        [("aclTensor *self", "shape为(t,)，t为1或n。", "1"), ("aclTensor *out", "-", "(t,)")];
    expect(&demo(&params, &[]), "[[1],[5]]", "");
}

#[test]
fn a_block_of_shapes_may_name_the_members_of_an_array() {
    let params = [("aclTensor *self", "-", "3"), ("aclIntArray *sizes", "-", "-"), OUT];
    let note =
        "- Shape描述：\n  - self.shape = (C, A, B)\n  - sizes = [P, Q]\n  - out.shape = (C, P, Q)";
    expect(
        &contract("aclnnDemo", &params, &[], note),
        "[[2,8,8],[3,4],[2,3,4]]",
        "[[2,8,8],[3,4],[2,4,3]], [[2,8,8],[3,4],[1,3,4]]",
    );
}

#[test]
fn an_axis_is_counted_as_the_page_counts() {
    for (own, allowed, refused) in [
        ("第0维为N。", "[[2,3,4],[4]]", "[[2,3,4],[3]]"),
        ("第1维为N。", "[[2,3,4],[3]]", "[[2,3,4],[4]]"),
        ("-", "[[2,3,4],[3]], [[2,3,4],[4]]", ""),
    ] {
        let out = ("aclTensor *out", "长度和self的第2维相同。", "1");
        expect(&demo(&[("aclTensor *self", own, "3"), out], &[]), allowed, refused);
    }
}

#[test]
fn the_rank_is_among_those_of_all_cases() {
    for (usage, ranks, allowed, refused) in [
        (
            "-",
            "甲模式：shape为(a)或(1, a)<br>乙模式：shape为(a, b, c)",
            "[[],[1]], [[],[1,1,1]]",
            "[[],[]]",
        ),
        ("打包时为1D Tensor，否则shape为(a, b)。", "-", "[[],[1]], [[],[1,1]]", "[[],[1,1,1]]"),
        ("存放结果的Buffer，要求为2D Tensor。", "-", "[[],[1,1]]", "[[],[1]]"),
        ("打包时为1D Tensor，否则shape由dim推导。", "-", "[[],[1,1,1]]", ""),
        ("-", "与self一致", "[[2,3],[2,3]]", "[[2,3],[2,4]]"),
    ] {
        expect(&demo(&[X, ("aclTensor *out", usage, ranks)], &[]), allowed, refused);
    }
}

#[test]
fn a_return_code_row_relates_sizes_and_numbers() {
    let sizes = ("aclIntArray *sizes", "-", "-");
    for (second, refusal, allowed, refused) in [
        (sizes, "sizes两个元素的乘积小于self的元素个数。", "[[6],[2,3],[]]", "[[7],[2,3],[]]"),
        (sizes, "sizes的大小不是2或3。", "[[],[9,9],[]]", "[[],[2],[]]"),
        (sizes, "out最后两维的size与sizes的元素不同。", "[[],[2,3],[1,2,3]]", "[[],[2,3],[3,2]]"),
        (DIM, "self在dim对应维度上不能整除2。", "[[3,2],1,[]]", "[[3,2],0,[]]"),
        (DIM, "dim对应的self的轴必须是偶数。", "[[3,2],1,[]]", "[[3,2],0,[]]"),
        (DIM, "dim指定的轴为空轴。", "[[0,2],1,[]]", "[[0,2],0,[]]"),
        (DIM, "self的channel轴长度为0。", "[[0,2],1,[]]", "[[2,0],1,[]]"),
        (DIM, "self和out的前导维度不匹配。", "[[2,3],0,[2,6]]", "[[2,3],0,[1,3]]"),
        (
            ("aclTensor *other", "-", "-"),
            "out和self@other的shape不同。",
            "[[2,3],[3,4],[2,4]]",
            "[[2,3],[3,4],[2,3]]",
        ),
    ] {
        expect(&demo(&[X, second, OUT], &[refusal]), allowed, refused);
    }
    let listed = "不满足以下条件：<ul><li>self和out的最后一维相同。</li></ul>";
    expect(&demo(&[X, OUT], &[listed]), "[[2,3],[3]]", "[[2,3],[2]]");
    let steps =
        [("double start", "-", "-"), ("double end", "-", "-"), ("double step", "-", "-"), OUT];
    let row = "方向不对，即在step大于0时start大于end，或者step小于0时start小于end。";
    expect(&demo(&steps, &[row]), "[0,4,1,[]], [4,0,-1,[]]", "[4,0,1,[]]");
}

#[test]
fn an_operation_on_images_gives_the_shape() {
    let array = |declaration| (declaration, "-", "-");
    let pool = [
        X,
        array("aclIntArray *kernelSize"),
        array("aclIntArray *stride"),
        array("aclIntArray *padding"),
        array("bool ceilMode"),
        OUT,
    ];
    expect(
        &contract("aclnnDemoPool2d", &pool, &[], ""),
        "[[1,5,6],[2],[],[0],false,[1,2,3]], [[1,5,6],[2,3],[2,1],[0],true,[1,3,4]]",
        "[[1,5,6],[2],[],[0],false,[1,3,3]]",
    );
    let sizes = ("aclIntArray *sizes", "表示输出out在H和W维度上的空间大小。", "-");
    expect(
        &demo(&[X, sizes, OUT], &[]),
        "[[1,1,2,2],[3,4],[1,1,3,4]]",
        "[[1,1,2,2],[3,4],[1,1,4,3]]",
    );
    let sizes = ("aclIntArray *sizes", "表示输出out在N、C和L维度上的空间大小。", "-");
    expect(
        &demo(&[X, sizes, OUT], &[]),
        "[[2,3,8],[2,3,4],[2,3,4]], [[2,3,8],[9,3,4],[2,3,4]]",
        "[[2,3,8],[2,3,4],[2,3,5]]",
    );
    let padded = [X, array("aclIntArray *padding"), OUT];
    expect(
        &contract("aclnnDemoPad2d", &padded, &["padding的数值大于等于self对应维度的大小。"], ""),
        "[[2,4],[3,3,1,1],[]]",
        "[[2,4],[1,1,2,1],[]]",
    );
    let sampled = [X, array("aclTensor *grid"), ("aclTensor *out", "H轴、W轴和grid相同。", "-")];
    expect(&demo(&sampled, &[]), "[[],[1,3,4,2],[1,5,3,4]]", "[[],[1,3,4,2],[1,3,4,2]]");
    expect(
        &demo(&[X, DIM, array("bool keepdim"), OUT], &[]),
        "[[2,3],0,true,[1,3]]",
        "[[2,3],0,true,[3]]",
    );
}

#[test]
fn a_value_is_limited_in_other_words() {
    for (declaration, usage, allowed, refused) in [
        ("double scale", "取值为0或大于等于1。", "0, 1.5", "0.5"),
        ("double scale", "支持取值0.0和2.0-4.0。", "0, 3", "1, 5"),
        ("double scale", "推荐0.5，范围0~1。", "1", "2"),
        ("int64_t mode", "支持0：关闭，1：打开，2：自动。", "2", "3"),
        ("int64_t mode", "可选取值1，2，4。", "4", "3"),
        ("int64_t mode", "取值支持0或1，0表示关闭，1表示打开。", "1", "2"),
        ("int64_t mode", "取值范围[0, 2]，打包时仅支持2。", "0", "3"),
        ("int64_t axis", "取值范围为[-r, r)，其中r为self的维度数。", "-2", "2"),
        ("aclIntArray *order", "支持[0,1,2]或[2,1,0]。", "[2,1,0]", "[1,0,2]"),
        ("aclIntArray *gaps", "仅支持gaps为(1, 1)。", "[1,1]", "[1,2]"),
    ] {
        let calls = |values: &str| {
            let calls = values.split(", ").map(|value| format!("[[2,3],{value},[]]"));
            calls.collect::<Vec<_>>().join(",")
        };
        expect(&demo(&[X, (declaration, usage, "-"), OUT], &[]), &calls(allowed), &calls(refused));
    }
}

#[test]
fn the_dtype_of_the_output_follows_an_input_or_a_flag() {
    let out = ("aclTensor *out", "数据类型和输入相同。", "-");
    expect(
        &demo(&[X, ("aclTensor *other", "-", "-"), out], &[]),
        r#"["int8","float16","float16"]"#,
        r#"["int8","float16","float32"]"#,
    );
    let flag = ("bool narrow", "True表示输出的数据类型为INT8。", "-");
    expect(
        &demo(&[X, flag, OUT], &[]),
        r#"[[],true,"int8"], [[],false,"float16"]"#,
        r#"[[],true,"float16"]"#,
    );
    let cases =
        ("aclTensor *out", "self的数据类型为INT8时，shape为[1]；其他类型时，shape为[2]。", "-");
    expect(&demo(&[X, cases], &[]), r#"["int8",[1]], ["float16",[2]]"#, r#"["float16",[1]]"#);
}

#[test]
fn the_factors_of_a_product_need_not_broadcast() {
    let params = [
        ("aclTensor *x1", "shape要和x2满足broadcast关系。", "2"),
        ("aclTensor *x2", "-", "2"),
        ("aclTensor *out", "shape是x1与x2 broadcast之后的shape。", "2"),
    ];
    expect(&contract("aclnnDemoMatmul", &params, &[], ""), "[[2,3],[3,4],[2,4]]", "");
    expect(&demo(&params, &[]), "[[2,3],[1,3],[2,3]]", "[[2,3],[3,4],[2,4]]");
}

#[test]
fn a_tie_of_one_axis_becomes_a_shape_that_the_generator_can_meet() {
    let contract = demo(&[X, ("aclTensor *out", "第一维和self的第一维相同。", "2")], &[]);
    assert_eq!(contract.spec.args["out"].shape.as_ref().unwrap().text(), "[self.shape[0], ANY]");
    assert!(contract.spec.rules.is_empty());
}

#[test]
fn a_matrix_product_shares_its_sizes_as_its_flags_say() {
    let plain = |declaration| (declaration, "-", "-");
    let params = [plain("aclTensor *x1"), plain("aclTensor *x2"), plain("bool transposeX2"), OUT];
    expect(
        &contract("aclnnDemoMatmul", &params, &[], ""),
        "[[2,3],[3,4],false,[2,4]], [[2,3],[4,3],true,[2,4]]",
        "[[2,3],[4,3],false,[2,3]], [[2,3],[4,3],true,[2,3]], [[2,3],[3,4],false,[3,4]]",
    );
}
