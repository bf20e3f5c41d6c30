//! Modes, counts, reserved arguments and the sizes that follow from the usual names.

use crate::sketch::{Param, X, contract, demo, expect};

const OUT: Param<'static> = ("aclTensor *out", "-", "-");

#[test]
fn a_second_argument_is_held_to_its_row() {
    for (declaration, usage, allowed, refused) in [
        ("int64_t mode", "0表示向左，1表示向右。", "[[2],1]", "[[2],2]"),
        ("int64_t mode", "0表示向左，1表示向右，其他值表示不动。", "[[2],2]", ""),
        ("int64_t mode", "仅支持mode取值16、32。", "[[2],32]", "[[2],8]"),
        ("int64_t mode", "保留，暂不支持，传0即可。", "[[2],0]", "[[2],1]"),
        ("aclTensor *spare", "保留，暂不支持，传入nullptr。", "[[2],null]", "[[2],[2]]"),
        ("double rate", "可选取值范围为[0.0, 2.0]。", "[[2],2.0]", "[[2],2.5]"),
        ("double rate", "范围0 &lt; rate &lt; 1。", "[[2],0.5]", "[[2],1.0]"),
        ("int64_t groups", "必须可以被self的channels整除。", "[[1,6],3]", "[[1,6],4]"),
        ("aclIntArray *sizes", "不支持空数组。", "[[2],[1]]", "[[2],[]]"),
        ("aclIntArray *sizes", "最后两个元素大于0。", "[[2],[0,1,1]]", "[[2],[1,0,1]]"),
        ("aclTensor *other", "tensor中元素只有一个。", "[[2],[1,1]]", "[[2],[2]]"),
        (
            "aclTensor *other",
            "元素个数为1或元素个数与self的channels一致。",
            "[[2,3],[3]], [[2,3],[1]]",
            "[[2,3],[2]]",
        ),
        ("aclTensor *other", "与self的shape大小一致。", "[[2,3],[6]]", "[[2,3],[5]]"),
        ("aclTensor *other", "shape同self.shape。", "[[2,3],[2,3]]", "[[2,3],[6]]"),
        ("aclTensor *other", "shape与输入图片self一致。", "[[2,3],[2,3]]", "[[2,3],[6]]"),
        ("aclTensor *other", "与selfshape一致。", "[[2,3],[2,3]]", "[[2,3],[6]]"),
        ("aclTensor *other", "第一维和第二维大于0。", "[[2],[1,1,0]]", "[[2],[1,0,1]]"),
        (
            "aclTensor *other",
            "最后一维随意。其他维度的乘积不超过6。",
            "[[2],[2,3,9]]",
            "[[2],[7,1]]",
        ),
        (
            "aclTensor *gamma",
            "shape与self需要norm的维度一致。",
            "[[2,3],[3]], [[2,3],[1,3]]",
            "[[2,3],[2]]",
        ),
        ("aclTensor *gamma", "gamma_shape = self_shape[n:]。", "[[2,3],[3]]", "[[2,3],[2]]"),
        (
            "aclTensor *out",
            "shape与self除最后一维后的shape一致，或者与self除最后一维的乘积一致。",
            "[[2,3,4],[2,3]], [[2,3,4],[6]]",
            "[[2,3,4],[4]]",
        ),
        (
            "aclTensor *out",
            "维度与self一致，除最后一维外各维度与self对应维度一致。",
            "[[2,3],[2,1]]",
            "[[2,3],[3,1]]",
        ),
        (
            "aclTensor *out",
            "若self的shape为[K,L]，则out的shape为[½K(K-1)]。",
            "[[4,1],[6]]",
            "[[4,1],[4]]",
        ),
    ] {
        expect(&demo(&[X, (declaration, usage, "-")], &[]), allowed, refused);
    }
}

#[test]
fn a_list_has_as_many_members_as_its_row_says() {
    let lists = |counts: &[usize]| -> Vec<String> {
        let member = r#"{"dtype":"float32","shape":[1]}"#;
        counts.iter().map(|&count| format!("[{}]", vec![member; count].join(","))).collect()
    };
    let [one, two, four] = &lists(&[1, 2, 4])[..] else { unreachable!() };
    for (usage, allowed, refused) in [
        ("TensorList支持包含的Tensor个数为1-3。", two, four),
        ("列表长度为2。", two, one),
        ("列表长度为D * layers。", four, two),
    ] {
        let params = [
            ("aclTensorList *x", usage, "-"),
            ("int64_t layers", "-", "-"),
            ("bool bidirectional", "-", "-"),
        ];
        expect(&demo(&params, &[]), &format!("[{allowed},2,true]"), &format!("[{refused},2,true]"));
    }
}

#[test]
fn a_return_code_row_ties_axes() {
    let params = [X, ("int64_t dim", "-", "-"), ("aclTensor *index", "-", "-")];
    for (refusal, allowed, refused) in [
        (
            "d != dim时，index.size(d) <= self.size(d)未被满足。",
            "[[2,3],0,[9,3]]",
            "[[2,3],0,[2,4]]",
        ),
        (
            "shape不满足：index.shape == self.shape[:-1] + [2]。",
            "[[4,3],0,[4,2]]",
            "[[4,3],0,[3,2]]",
        ),
        ("shape不满足：1<=rank(index)<=2。", "[[4],0,[4,2]]", "[[4],0,[]]"),
        (
            "index的维度不为2，或者第一维和第二维与self的第二维不一致。",
            "[[4,3],0,[3,3]]",
            "[[4,3],0,[3,4]]",
        ),
        ("height * width > max int32。", "[[2,2],0,[1]]", "[[65536,32768],0,[1]]"),
    ] {
        expect(&demo(&params, &[refusal]), allowed, refused);
    }
}

#[test]
fn the_other_case_may_follow_a_semicolon_or_two_conditions() {
    for usage in [
        "当keep为true时，shape为[2]；否则shape为[1]。",
        "当keep为true且self的shape为1维时，shape为[2]，否则为[1]。",
        "shape支持一维（1）或者当keep为True时（2）。",
    ] {
        let page = demo(&[X, ("bool keep", "-", "-"), ("aclTensor *out", usage, "-")], &[]);
        expect(&page, "[[3],true,[2]], [[3],false,[1]]", "[[3],true,[1]], [[3],false,[2]]");
    }
}

#[test]
fn a_rank_shows_where_counting_starts() {
    let other = ("aclTensor *other", "第2维与self的第1维相同。", "2");
    expect(&demo(&[X, other], &[]), "[[3,5],[9,3]]", "[[3,5],[9,5]]");
}

#[test]
fn an_array_of_sizes_shapes_a_result() {
    let out = ("aclTensor *out", "-", "(N, H, W, 2)");
    let page = demo(&[("aclIntArray *size", "-", "(N, C, H, W)"), out], &[]);
    expect(&page, "[[1,9,3,4],[1,3,4,2]]", "[[1,9,3,4],[1,4,3,2]]");
    let out = ("aclTensor *out", "shape为(align(input的元素个数,16)/8)。", "-");
    expect(&demo(&[("aclIntArray *shape", "-", "-"), out], &[]), "[[3,6],[4]]", "[[3,6],[3]]");
}

#[test]
fn the_input_is_the_parameter_of_that_name() {
    let out = ("aclTensor *out", "输出的shape与输入一致。", "-");
    let page = demo(&[("aclTensor *input", "-", "-"), ("aclTensor *limit", "-", "-"), out], &[]);
    expect(&page, "[[2],[1],[2]]", "[[2],[1],[1]]");
}

#[test]
fn a_flag_chooses_the_dtype_of_an_index() {
    let page = demo(
        &[
            X,
            ("bool outInt32", "-", "-"),
            ("aclTensor *out", "数据类型额外支持INT32、INT64。", "-"),
        ],
        &[],
    );
    expect(&page, r#"[[2],true,"int32"]"#, r#"[[2],false,"int32"]"#);
}

#[test]
fn a_code_that_is_glossed_by_its_dtypes_limits_a_mode() {
    let mode = ("char *mode", r#"当dstType为2时，对应out数据类型为INT8时，仅支持{"rint"}。"#, "-");
    let page = demo(&[("int64_t dstType", "-", "-"), mode, OUT], &[]);
    expect(&page, r#"[2,"rint",[1]], [1,"floor",[1]]"#, r#"[2,"floor",[1]]"#);
}

#[test]
fn a_state_has_a_row_for_each_layer_and_direction() {
    let out = ("aclTensor *out", "-", "(D * layers, 2)");
    let page = demo(&[("int64_t layers", "-", "-"), ("bool bidirectional", "-", "-"), out], &[]);
    expect(&page, "[3,true,[6,2]], [3,false,[3,2]]", "[3,true,[3,2]]");
}

#[test]
fn tensors_that_no_row_names_share_a_dtype() {
    let page = demo(&[X, OUT], &["输入输出的数据类型不一致。"]);
    expect(&page, r#"["int8","int8"]"#, r#"["int8","float32"]"#);
}

#[test]
fn a_bias_has_a_member_for_each_column() {
    let factors = [("aclTensor *x1", "-", "2"), ("aclTensor *x2", "-", "2")];
    let params = [factors[0], factors[1], ("aclTensor *bias", "其中n与x2的n一致。", "1"), OUT];
    let page = contract("aclnnDemoMatmul", &params, &[], "");
    expect(&page, "[[2,3],[3,4],[4],[2,4]]", "[[2,3],[3,4],[3],[2,4]]");
}

#[test]
fn members_that_are_joined_agree_on_the_other_axes() {
    let params = [("aclTensorList *parts", "-", "1-8"), ("int64_t dim", "-", "-")];
    let page = demo(&params, &["各成员在非拼接轴上的大小不一致。"]);
    let call = |other: &str| {
        let [first, second] =
            ["[2,3]", other].map(|shape| format!(r#"{{"dtype":"float32","shape":{shape}}}"#));
        format!("[[{first},{second}],0]")
    };
    expect(
        &page,
        &[call("[5,3]"), call("[0]")].join(","),
        &[call("[2,4]"), call("[0,4]")].join(","),
    );
}
