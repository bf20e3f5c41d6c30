//! Pages whose tables differ from the plain demo's.

use npufuzz_contract::{Contract, Verdict};
use npufuzz_model::{Dtype, Soc};
use serde_json::{Value, json};

use crate::support::{Demo, case, folder_with, imported, judge, tensor, written};

const SELF_CELLS: &str = "FLOAT、FLOAT16、BFLOAT16、INT32</td><td>ND</td><td>0-8</td><td>√";

fn edited(page: Demo<'_>, old: &str, new: &str) -> Contract {
    let text = page.text();
    assert!(text.contains(old), "{old}");
    let folder = folder_with(&[("aclnnDemo.md", &text.replace(old, new))]);
    written(&imported(folder.path()), "aclnnDemo")
}

fn with_cells(page: Demo<'_>, dtypes: &str, ranks: &str) -> Contract {
    edited(page, SELF_CELLS, &format!("{dtypes}</td><td>ND</td><td>{ranks}</td><td>√"))
}

fn is_invalid(contract: &Contract, changes: Value) -> bool {
    judge(contract, &changes, Soc::Ascend910B).verdict == Verdict::Invalid
}

#[test]
fn a_parameter_like_a_later_one_gets_its_lists() {
    for cell in ["与other保持一致", "与“other”参数一致。"] {
        let args = with_cells(Demo::default(), cell, cell).spec.args;
        assert_eq!(args["self"].dtypes.as_ref().map(Vec::len), Some(4), "{cell}");
        assert_eq!(args["self"].ranks.unwrap().to_string(), "0-8", "{cell}");
    }
}

#[test]
fn dtype_and_rank_cells_are_read_in_their_many_spellings() {
    for (dtypes, ranks, expected) in [
        ("uint8_t、int64_t", "2-4，其中首轴是批次", "2-4"),
        ("UINT8<sup>1、2</sup>、INT64<sup>3</sup>", "2及以上", "2-25"),
        ("UINT8、INT64、nullptr", "HWC(C=1、3)", "3"),
    ] {
        let arg = &with_cells(Demo::default(), dtypes, ranks).spec.args["self"];
        assert_eq!(arg.dtypes, Some(vec![Dtype::Uint8, Dtype::Int64]), "{dtypes}");
        assert_eq!(arg.optional.is_some(), dtypes.contains("nullptr"), "{dtypes}");
        assert_eq!(arg.ranks.unwrap().to_string(), expected, "{ranks}");
    }
}

#[test]
fn a_table_of_combinations_widens_a_list_or_gives_one() {
    let note = "- <term>Ascend 950PR/Ascend 950DT</term>：

    | `self`数据类型 | other | out shape |
    |---|---|---|
    | INT8 | INT8（打包） | (m, n) |
    | FLOAT/INT64 | FLOAT | (m, n) |";
    let contract = with_cells(Demo { note, ..Demo::default() }, "-", "0-8");
    let refused_on = |name: &str, dtype| {
        let changes = json!({name: tensor(dtype, &[2])});
        [Soc::Ascend910B, Soc::Ascend950]
            .map(|soc| judge(&contract, &changes, soc).verdict == Verdict::Invalid)
    };
    let packed = json!({"self": tensor("int8", &[2]), "other": tensor("int8", &[2])});
    assert_ne!(judge(&contract, &packed, Soc::Ascend950).verdict, Verdict::Invalid);
    assert!(is_invalid(&contract, packed));
    assert_eq!(refused_on("other", "int32"), [false, false]);
    assert_eq!(refused_on("self", "int64"), [false, false]);
    assert_eq!(refused_on("self", "int32"), [false, true]);
}

#[test]
fn letters_refuse_nothing_where_a_flag_may_move_the_axes() {
    let page = Demo::default().text().replacen("0-8", "(M, K)", 1).replace("不超过8维", "(K, N)");
    for (flag, expected) in [
        ("dim", Verdict::Invalid),
        ("transposeOther", Verdict::Unspecified),
        ("inputLayout", Verdict::Unspecified),
    ] {
        let folder = folder_with(&[("aclnnDemo.md", &page.replace("dim", flag))]);
        let contract = written(&imported(folder.path()), "aclnnDemo");
        let verdict = |other: &[i64]| {
            let (plain, other) = (tensor("float32", &[2, 4]), tensor("float32", other));
            let args = json!({"self": plain, "other": other, "indexOptional": null, flag: 1,
                "sizes": [1], "mode": "sum", "out": plain});
            let mut case = case("aclnnDemo", args);
            contract.signature.conform(&mut case).unwrap();
            contract.judge(&case, Soc::Ascend910B).verdict
        };
        assert_eq!([verdict(&[3, 4]), verdict(&[4])], [expected, Verdict::Invalid], "{flag}");
    }
}

#[test]
fn a_row_of_required_pointers_refuses_those_that_it_names_alone() {
    for (row, is_self_required) in [
        ("传入的self、out指针是空指针。", true),
        ("必选输入（self）或result是空指针。", true),
        ("训练场景下，self是空指针。", false),
    ] {
        let contract = edited(Demo::default(), "self、other或out是空指针。", row);
        assert_eq!(is_invalid(&contract, json!({"self": null})), is_self_required, "{row}");
        assert!(!is_invalid(&contract, json!({"other": null})), "{row}");
    }
}

#[test]
fn a_section_is_found_under_the_name_of_the_second_phase() {
    let contract = edited(Demo::default(), "## aclnnDemoGetWorkspaceSize", "## aclnnDemo");
    assert!(is_invalid(&contract, json!({"self": tensor("int8", &[2])})));
}
