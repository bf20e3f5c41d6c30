//! Pages as others save them and lay them out.

use std::fs;

use npufuzz_importer::Import;
use npufuzz_model::Dtype;

use crate::support::{Demo, folder_with, imported};

fn import_of(name: &str, text: &str) -> Import {
    imported(folder_with(&[(name, text)]).path())
}

fn with_table(heading: &str, table: &str) -> Import {
    let prototype = "aclnnStatus aclnnTinyGetWorkspaceSize(const aclTensor *x, aclTensor *y, \
                     uint64_t *workspaceSize, aclOpExecutor **executor)";
    import_of(
        "aclnnTiny.md",
        &format!("# Tiny\n\n```\n{prototype}\n```\n\n## {heading}\n\n{table}\n"),
    )
}

#[test]
fn a_page_is_read_whatever_its_suffix_and_line_ends() {
    let text = Demo { note: "self的维度不能大于4。", ..Demo::default() }.text();
    let clean = import_of("aclnnDemo.md", &text).contracts.remove("aclnnDemo").unwrap();
    for (name, text) in [("aclnnDemo.MD", text.clone()), ("aclnnDemo.md", text.replace('\n', "\r"))]
    {
        let mut spec = import_of(name, &text).contracts.remove("aclnnDemo").unwrap();
        spec.page.clone_from(&clean.page);
        assert_eq!(spec, clean, "{name}");
    }
}

#[test]
fn a_page_or_header_in_another_encoding_is_named_with_the_remedy() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["aclnnDemo.md", "aclnn_demo.h"] {
        fs::write(folder.path().join(name), b"first\n\xb2\xce\xca\xfd\n").unwrap();
    }
    let skipped = imported(folder.path()).skipped;
    assert_eq!(skipped.len(), 2);
    assert!(
        skipped.iter().all(|it| it.reason.starts_with("line 2") && it.reason.ends_with("as UTF-8"))
    );
}

#[test]
fn columns_are_found_by_their_titles() {
    for (heading, table) in [
        (
            "aclnnTinyGetWorkspaceSize",
            "|数据类型|维度|参数名|输入/输出|\n|-|-|-|-|\n|FLOAT16|2|x|输入|\n|FLOAT16|2|y|输出|",
        ),
        ("参数", "|参数|数据类型|维度|\n|-|-|-|\n|x|FLOAT16|2|\n|y|FLOAT16|2|"),
        (
            "Parameters",
            "|Name|In/Out|Dtype|Rank|\n|-|-|-|-|\n|x|Input|FLOAT16|2|\n|y|Output|FLOAT16|2|",
        ),
    ] {
        let import = with_table(heading, table);
        let spec = &import.contracts["aclnnTiny"];
        assert_eq!(spec.args["x"].dtypes, Some(vec![Dtype::Float16]), "{table}");
        assert_eq!(Vec::from_iter(spec.args["x"].ranks.unwrap().iter()), [2], "{table}");
        assert_eq!(spec.outputs, ["y"]);
        assert!(spec.unread.is_empty() && import.skipped.is_empty(), "{table}");
    }
}

#[test]
fn a_table_or_column_that_is_not_understood_counts_as_unread() {
    let import = with_table("Operands", "|x|y|\n|-|-|\n|FLOAT16|FLOAT16|");
    assert_eq!(import.contracts["aclnnTiny"].unread, [9]);
    assert!(!import.contracts["aclnnTiny"].complete);

    let table =
        "|参数名|输入/输出|数据类型|大小|\n|-|-|-|-|\n|x|输入|FLOAT16|2|\n|y|输出|FLOAT16|2|";
    assert!(
        with_table("aclnnTinyGetWorkspaceSize", table).contracts["aclnnTiny"].unread.contains(&9)
    );
}
