use std::sync::Arc;

use npufuzz_importer::{ImportError, Seeds, read_seeds};
use serde_json::json;

use crate::support::{Demo, case, folder_with};

fn seeds(name: &str, text: &str) -> Result<Seeds, ImportError> {
    let contract = Arc::new(
        Demo {
            usage: ("out", "shape与other一致，数据类型与self一致。"), ..Demo::default()
        }
        .contract(),
    );
    let contracts = |name: &str| {
        (name == "aclnnDemo").then(|| contract.clone()).ok_or("no contract".to_owned())
    };
    read_seeds(&folder_with(&[(name, text)]).path().join(name), &contracts)
}

#[test]
fn atk_inputs_go_by_name_then_by_kind_and_outputs_are_derived() {
    let size = |value| json!({"type": "attrs", "dtype": "int", "range_values": value});
    let file = json!([{"aclnn_name": "Other", "inputs": []}, {"aclnn_name": "Demo", "extra": 1, "inputs": [
        {"name": "other", "type": "tensor", "dtype": "int32", "shape": [5], "range_values": 3},
        {"name": "input", "type": "tensor", "dtype": "fp16", "shape": [2], "range_values": [-4, 4]},
        {"name": "", "type": "attr", "dtype": "string", "range_values": "sum"},
        {"name": "axis", "type": "attr", "dtype": "int", "range_values": [-1, 0]},
        [size(6), size(7)],
    ]}]);
    let seeds = seeds("atk.json", &file.to_string()).unwrap();
    let expected = json!({
        "self": {"dtype": "float16", "shape": [2], "range": [-4, 4]},
        "other": {"dtype": "int32", "shape": [5], "values": [3]},
        "indexOptional": null, "dim": -1, "sizes": [6, 7], "mode": "sum",
        "out": {"dtype": "float16", "shape": [5]},
    });
    assert_eq!(seeds.cases, [case("aclnnDemo", expected)]);
    assert_eq!(seeds.skipped[0].reason, "case 1: no contract");
}

#[test]
fn a_ttk_row_gives_the_same_case_however_the_file_is_saved() {
    let header = [
        "api_name",
        "tensor_view_shapes",
        "tensor_dtypes",
        "tensor_view_strides",
        "attributes",
        "input_data_ranges",
    ];
    let row = [
        "aclnnDemo",
        "((2,3),(,),None,(3,),)",
        "('float32',)",
        "((1,2),)",
        "{'dim': -1, 'sizes': (4,), 'mode': 'a)b'}",
        "((-1.5,1e2),(0,0))",
    ];
    let line =
        |cells: [&str; 6], separator| cells.map(|cell| format!("\"{cell}\"")).join(separator);
    let expected = json!({
        "self": {"dtype": "float32", "shape": [2, 3], "strides": [1, 2], "range": [-1.5, 100.0]},
        "other": {"dtype": "float32", "shape": [], "values": [0, 0]},
        "indexOptional": null, "dim": -1, "sizes": [4], "mode": "a)b",
        "out": {"dtype": "float32", "shape": [3]},
    });
    for text in [
        format!("{}\n{}\n", line(header, ","), line(row, ",")),
        format!(
            "\u{feff}My cases\r\n\r\n{}\r\n;;\r\n{}",
            line(header, ";").to_uppercase(),
            line(row, ";")
        ),
    ] {
        let seeds = seeds("cases.CSV", &text).unwrap();
        assert_eq!(
            (seeds.cases, seeds.skipped.len()),
            (vec![case("aclnnDemo", expected.clone())], 0)
        );
    }
}

#[test]
fn a_file_of_kernel_cases_is_named_as_such() {
    let error = seeds("cases.csv", "op_name,input_shapes\nadd,()\n").unwrap_err().to_string();
    assert!(error.contains("cases.csv") && error.contains("describes kernels"), "{error}");
}
