use npufuzz_contract::Verdict;
use npufuzz_model::Soc;
use serde_json::json;

use crate::support::{Demo, folder_with, imported, judge, written};

/// With `dim` named as a mode is.
fn listed(page: Demo<'_>, param: &str) -> Option<String> {
    let folder = folder_with(&[("demo/docs/aclnnDemo.md", &page.text().replace("dim", "padMode"))]);
    let contract = written(&imported(folder.path()), "aclnnDemo");
    Some(contract.spec.args[param].one_of.as_ref()?.text().to_owned())
}

#[test]
fn the_values_that_a_row_names_are_listed() {
    for (usage, expected) in [
        (("mode", r#"传"sum"时求和，传"peak"时取峰值，结果为FLOAT16。"#), Some("['sum', 'peak']")),
        (
            ("mode", "类型有Row、Row_Major，建议设为Row。不支持Column。"),
            Some("['Row', 'Row_Major']"),
        ),
        (("mode", r#"建议传入"sum"。"#), None),
        (("dim", "0/1代表补零；3代表镜像。"), Some("[0, 1, 3]")),
        (("dim", "0表示补零，1表示镜像，其他表示循环。"), Some("[0, 1, 2]")),
        (("dim", "维度为2时按行处理，维度为3时按块处理。"), None),
    ] {
        let param = usage.0.replace("dim", "padMode");
        assert_eq!(
            listed(Demo { usage, ..Demo::default() }, &param).as_deref(),
            expected,
            "{usage:?}"
        );
    }
}

#[test]
fn so_are_those_of_notes_and_tables() {
    let note = "- dim为4时按某种办法处理。\n\n  <table><tr><th>dim</th><th>含义</th></tr>
        <tr><td>1</td><td>镜像</td></tr><tr><td>2</td><td>不支持</td></tr></table>";
    assert_eq!(listed(Demo { note, ..Demo::default() }, "padMode").unwrap(), "[4, 1]");
}

#[test]
fn another_value_is_not_refused() {
    let page = Demo {
        usage: ("mode", r#"传"sum"时求和，传"peak"时取峰值。"#), ..Demo::default()
    };
    let judgement = judge(&page.contract(), &json!({"mode": "mean"}), Soc::Ascend910B);
    assert_eq!(
        (judgement.verdict, judgement.broken_ids()),
        (Verdict::Unspecified, vec!["mode-value".into()])
    );
}
