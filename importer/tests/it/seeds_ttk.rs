//! TTK rows for shipped operators: each is kept as it is, or a note or a skip says how not.

use serde_json::{Value, json};

use crate::seeds_atk::read;

/// A row of `aclnnAdds` with further columns, and the text of their cells.
fn row(columns: &str, cells: &str) -> (Value, String) {
    let header = "api_name,tensor_view_shapes,tensor_dtypes,scalar_dtypes";
    let start = r#"aclnnAdds,"((4,),(4,))","('float32',)","('float32','float32')""#;
    read("cases.csv", &format!("{header},{columns}\n{start},{cells}\n"))
}

#[test]
fn numbers_are_read_as_python_spells_them() {
    for (spelt, value) in [
        ("+0", json!(0)),
        ("-.5", json!(-0.5)),
        ("+1.e+3", json!(1000.0)),
        ("1_000", json!(1000)),
        ("-0x10", json!(-16)),
        ("-float('inf')", json!("-inf")),
        ("np.nan", json!("nan")),
    ] {
        let cells = format!(r#""{{'other': {spelt}, 'alpha': 1}}","(({spelt},{spelt},),)""#);
        let (args, said) = row("attributes,input_data_ranges", &cells);
        assert_eq!(
            (&args["other"]["value"], &args["self"]["values"][0]),
            (&value, &value),
            "{said}"
        );
        assert_eq!(said, "");
    }
}

#[test]
fn nothing_in_a_row_is_passed_over_in_silence() {
    let plain = r#""{'other': 2, 'alpha': 1}""#;
    for (column, cell, gives_case, said) in [
        ("is_enabled", "FALSE", false, "switched off"),
        ("tensor_view_stride", r#""((2,),)""#, true, "column `tensor_view_stride` is not read"),
        ("manual_tensor_binaries", "x.bin", true, "column `manual_tensor_binaries` is not read"),
        ("tensor_storage_shapes", r#""((9,),)""#, true, "the storage of `self`"),
        ("input_data_ranges", r#""((0,1,7),)""#, true, "values after the range"),
        ("input_data_ranges", r#""((identity,),)""#, true, "not understood"),
        ("output_inplace_indexes", r#""(0,)""#, true, "not updated in place"),
        ("tensor_view_offsets", r#""(1.5,)""#, false, "line 2: `tensor_view_offsets`"),
        ("remark", "one,two", false, "more cells than the header"),
        ("remark", "\"open\naclnnAbs,x", false, "a quote is not closed"),
    ] {
        let (args, all) = row(&format!("attributes,{column}"), &format!("{plain},{cell}"));
        assert!(args.is_null() != gives_case && all.contains(said), "{column}: {all}");
    }
    let (_, said) = row("attributes", r#""{'other': 2, 'alhpa': 3}""#);
    assert!(
        said.contains("`alhpa` is no parameter") && said.contains("`alpha` is given one"),
        "{said}"
    );
}
