use std::fs;

use npufuzz_contract::{Consequence, Tag};
use npufuzz_model::{CType, Dtype, Soc};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::support::{Demo, folder_with, imported, judge, tensor, written};

const PAGE: &str = "ops-demo/math/demo/docs/aclnnDemo.md";

#[test]
fn the_tables_give_directions_lists_and_codes_with_their_lines() {
    let page = Demo { refusal: "风向不对。", ..Demo::default() };
    let (contract, text) = (page.contract(), page.text());
    let line_of = |words| 1 + text.lines().position(|line| line.contains(words)).unwrap() as u32;
    assert_eq!(contract.spec.outputs, ["out"]);
    assert_eq!(contract.spec.unread, [line_of("风向")]);
    assert_eq!(
        Soc::ALL.iter().map(|&soc| contract.supports(soc)).collect::<Vec<_>>(),
        [Some(true), None, Some(true), Some(false)]
    );
    let index = &contract.spec.args["indexOptional"];
    assert_eq!(index.dtypes, Some(vec![Dtype::Int32, Dtype::Int64]));
    assert_eq!((index.optional, index.strided), (Some(true), Some(false)));
    assert_eq!(index.ranks.unwrap().to_string(), "1-2");
    assert!(contract.has_tag(Tag::Indexed) && !contract.spec.complete);
    let broken = |changes| {
        let rule = judge(&contract, &changes, Soc::Ascend950).broken.remove(0);
        (rule.consequence, rule.line.unwrap())
    };
    assert_eq!(
        broken(json!({"out": null})),
        (Consequence::Rejected(Some(161_001)), line_of("161001"))
    );
    assert_eq!(
        broken(json!({"self": tensor("int8", &[1])})),
        (Consequence::Rejected(Some(161_002)), line_of("<td>self<"))
    );
    assert_eq!(broken(json!({"sizes": null})).0, Consequence::Unspecified);
    assert!(contract.text().is_ascii());
}

#[test]
fn the_header_wins_and_the_rows_follow_it() {
    let header = "aclnnStatus aclnnDemoGetWorkspaceSize(const aclTensor* x, const aclTensor* other, /* may be null */
        const aclTensor* indexOptional, int32_t dim, const aclIntArray* sizes, char* mode, aclTensor* y,
        uint64_t* workspaceSize, aclOpExecutor** executor);";
    let folder = folder_with(&[
        (PAGE, &Demo::default().text()),
        ("ops-demo/math/demo/op_api/aclnn_demo.h", header),
    ]);
    let contract = written(&imported(folder.path()), "aclnnDemo");
    assert_eq!(contract.signature.params[3].ctype, CType::Int32);
    assert_eq!(contract.spec.outputs, ["y"]);
    assert_eq!(contract.spec.args["x"].dtypes.as_ref().unwrap().len(), 4);
    assert_eq!(contract.spec.page.as_deref(), Some("math/demo/docs/aclnnDemo.md"));
}

#[test]
fn bullets_and_plain_return_codes_are_read() {
    let page = "## 函数原型
- `aclnnStatus aclnnInplaceOldGetWorkspaceSize(aclTensor *selfRef, double rate, uint64_t *workspaceSize, aclOpExecutor **executor)`
## aclnnInplaceOldGetWorkspaceSize
- **参数说明**
  - selfRef(aclTensor \\*, 计算输入|计算输出)：被改写的张量，数据类型支持FLOAT、INT8，维度不超过4维。
    - <term>Atlas A3 训练系列产品</term>：数据类型支持FLOAT。
  - rate(double, 计算输入)：比例。
- **返回值**
  ```text
  返回161002 (ACLNN_ERR_PARAM_INVALID): 1. selfRef的维度大于4。
                                        2. rate小于0。
  ```
";
    let folder = folder_with(&[("aclnnInplaceOld.md", page)]);
    let spec = written(&imported(folder.path()), "aclnnInplaceOld").spec;
    assert_eq!(spec.in_place, ["selfRef"]);
    assert_eq!(spec.args["selfRef"].ranks.unwrap().to_string(), "0-4");
    assert_eq!(spec.args["selfRef"].variants[0].dtypes, Some(vec![Dtype::Float32]));
    assert_eq!(spec.args["rate"].min.as_ref().unwrap().text(), "0");
}

#[test]
fn a_page_saved_on_windows_gives_the_same_contract() {
    let page =
        Demo {
            usage: ("out", "shape与self一致。"), refusal: "风向不对。", ..Demo::default()
        }
        .text();
    let [clean, saved] = [page.clone(), format!("\u{feff}{}", page.replace('\n', "\r\n"))]
        .map(|text| imported(folder_with(&[(PAGE, &text)]).path()).contracts);
    assert_eq!(clean.len(), 1);
    assert_eq!(clean, saved);
}

#[test]
fn a_broken_page_costs_that_page_and_experiments_are_left_out() {
    let page = Demo::default().text();
    let folder = folder_with(&[
        (PAGE, &page),
        ("a/aclnnOdd.md", &page.replace("Demo", "Odd").replace("int64_t dim", "Thing dim")),
        ("a/aclnnStub.md", "# aclnnStub"),
        ("experimental/aclnnTrial.md", &page.replace("Demo", "Trial")),
    ]);
    fs::write(folder.path().join("a/aclnnBytes.md"), [0xff, 0xfe, 0]).unwrap();
    let import = imported(folder.path());
    assert_eq!(import.contracts.keys().collect::<Vec<_>>(), ["aclnnDemo"]);
    let skipped: Vec<_> = import.skipped.iter().map(|one| one.path.file_stem().unwrap()).collect();
    assert_eq!(skipped, ["aclnnBytes", "aclnnOdd", "aclnnStub"]);
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_garbled_page_gives_a_sound_contract_or_is_listed(cuts in prop::collection::vec((0..3000usize, 0..40usize), 1..6)) {
        let demo = Demo { usage: ("dim", "当self为2维时，取值范围为[-self.dim(), 3]。"), program: crate::examples::PROGRAM, ..Demo::default() };
        let mut letters: Vec<char> = demo.text().chars().collect();
        for (start, length) in cuts {
            letters.drain(start.min(letters.len())..(start + length).min(letters.len()));
        }
        let import = imported(folder_with(&[(PAGE, &String::from_iter(letters))]).path());
        prop_assert_eq!(import.contracts.len() + import.skipped.len(), 1);
        import.contracts.keys().for_each(|operator| drop(written(&import, operator)));
    }
}
