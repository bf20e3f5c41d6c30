//! Each call is written as the program made it, however it found the function.

use std::fs;

use serde_json::{Value, json};

use super::rig::{LINKED, Rig, SOURCES};
use crate::support::text;

fn float(shape: &[i64]) -> Value {
    json!({"dtype": "float32", "shape": shape})
}

fn call(operator: &str, args: Value) -> Value {
    json!({"operator": operator, "args": args, "count": 1})
}

fn calls_of_each_kind() -> Vec<Value> {
    let add = json!({
        "self": {"dtype": "float32", "shape": [2, 3], "strides": [1, 2], "offset": 4},
        "other": {"dtype": "float32", "shape": [1, 1, 3], "format": "NCL"},
        "alpha": {"dtype": "float32", "value": 0.1},
        "out": float(&[1, 2, 3]),
    });
    let in_place = json!({"dtype": "float32", "shape": [6], "shares": "self"});
    let joined = json!({"dtype": "float32", "shape": [3], "offset": 6});
    let sum = json!({
        "self": float(&[1, 4]), "dims": [-1], "keepDims": true, "dtype": "float32",
        "out": {"dtype": "float32", "shape": [1, 1], "offset": 9},
    });
    let refused = json!({"self": float(&[2]), "out": null});
    let cast = json!({
        "self": {"dtype": "int32", "shape": [2], "values": [7, 3]},
        "dtype": "int64",
        "out": {"dtype": "int64", "shape": [2]},
    });
    let index = json!({"dtype": "int64", "shape": [2], "values": [7, 3]});
    let select = json!({"self": float(&[12]), "dim": 0, "index": index, "out": float(&[2])});
    vec![
        call("aclnnAdd", add),
        call("aclnnMul", json!({"self": float(&[6]), "other": float(&[6]), "out": in_place})),
        call("aclnnCat", json!({"tensors": [float(&[2]), float(&[1])], "dim": -1, "out": joined})),
        call("aclnnReduceSum", sum),
        json!({"operator": "aclnnAbs", "args": refused, "count": 1, "status": 161_001}),
        call("aclnnCast", cast),
        call("aclnnIndexSelect", select),
    ]
}

#[test]
fn linked_and_looked_up_calls_are_recorded_alike_and_keep_their_results() {
    let rig = Rig::with_model("none");
    rig.compile("model.cpp", &format!("-Wl,-z,lazy -o lazy {LINKED}"));
    rig.compile("model.cpp", &format!("-Wl,-z,now,-z,relro -fno-plt -o bound {LINKED}"));
    for (flags, program) in [("", "model"), ("", "lazy"), ("", "bound"), ("--sync", "model")] {
        let recorded = rig.record(&format!("{flags} -- ./{program} kinds"));
        assert_eq!(recorded.lines, calls_of_each_kind(), "{program}: {}", recorded.stderr);
        assert_eq!(recorded.status, Some(7));
        assert!(recorded.stdout.starts_with("0: 7 3 "), "{}", recorded.stdout);
        assert_eq!(recorded.stdout, rig.output_of(&format!("./{program} kinds"), "cann/lib64"));
    }
    let replayed = text(&mut rig.npufuzz("replay calls.jsonl --cann-home cann --json"));
    assert_eq!(replayed, "{\"kinds\":[]}\n".repeat(7));

    let private = rig.record("--control-limit 0 -- ./model kinds");
    assert_eq!(private.lines.len(), 7);
    assert!(private.lines.iter().all(|line| !line.to_string().contains("values")));
}

#[test]
fn a_custom_package_is_read_by_its_header_through_both_ways_to_reuse_an_executor() {
    let rig = Rig::new("none");
    for folder in ["op_api/lib", "op_api/include"] {
        fs::create_dir_all(rig.path().join(folder)).unwrap();
    }
    fs::copy(format!("{SOURCES}/package.h"), rig.path().join("op_api/include/ops.h")).unwrap();
    rig.compile("package.cpp", "-shared -fPIC -o op_api/lib/libcust_opapi.so");
    rig.compile("framework.cpp", "-DLOOK_UP -o framework");
    let record = |flags: &str| {
        let mut recorder = rig.npufuzz(&format!("record --out calls.jsonl {flags} -- ./framework"));
        let libraries = rig.path().join("op_api/lib");
        let recorded = rig.read(recorder.env("LD_LIBRARY_PATH", libraries).output().unwrap());
        // The same arguments arrive, the cache hits as often, and the program sees its fault.
        assert_eq!(recorded.stdout, rig.output_of("./framework", "op_api/lib"));
        assert!(recorded.stdout.ends_with("caught\n507035\n"), "{}", recorded.stdout);
        recorded.assert_says("not recorded: 1 call of aclnnSecret: no contract or header");
        assert_eq!(recorded.stderr.matches("not recorded: ").count(), 1, "{}", recorded.stderr);
        recorded.assert_says("1 call of aclnnPick: it threw an exception");
        assert!(recorded.lines.iter().all(|line| line["faulted"].is_null()));
        recorded
    };
    record("--sync").assert_says("aclnnSecret faulted with 507035");

    let lines = record("").lines;
    let every_type = json!({
        "x": {"dtype": "float16", "shape": [32, 16], "format": "FRACTAL_NZ"},
        "f0": 0.25, "small": -3, "mode": "a \"mode\"", "d1": 1.0, "floats": [0.5, -2.0], "d2": 2.0,
        "d3": 3.0, "flags": [true, false], "d4": 4.0, "d5": 5.0, "narrow": -70_000, "d6": 6.0,
        "d7": 7.0, "flag": true, "spilt": 8.5,
        "scalars": [{"dtype": "float16", "value": 1.5}, {"dtype": "int64", "value": i64::MIN}],
        "wide": u64::MAX, "last": "-inf", "absent": null, "out": float(&[]),
    });
    assert_eq!(lines[0], call("aclnnEveryType", every_type));
    let pick = |line: &Value| json!([line["args"]["index"]["values"], line["count"]]);
    let picks = json!([[[1], 1], [[2], 2], [null, 1], [[0], 1], [[3], 1], [[4], 2], [null, 1]]);
    assert_eq!(Value::from_iter(lines[1..].iter().map(pick)), picks);
}

#[test]
fn threads_children_and_a_shell_add_up() {
    let rig = Rig::with_model("none");
    let mut recorder = rig.recorder("-- sh -c");
    let recorded =
        rig.read(recorder.arg("./model threads; exec ./model threads").output().unwrap());
    assert_eq!(recorded.status, Some(0), "{}", recorded.stderr);
    let rows = |line: &Value| (line["args"]["self"]["shape"][0].as_u64(), line["count"].as_u64());
    let mut counts: Vec<_> = recorded.lines.iter().map(rows).collect();
    counts.sort_unstable();
    let expected = [(1, 2000), (2, 2000), (3, 2000), (4, 2)];
    assert_eq!(counts, expected.map(|(rows, count)| (Some(rows), Some(count))));
    assert_eq!(
        recorded.stderr,
        "npufuzz: recorded 6002 calls of 1 operator as 4 lines in calls.jsonl\n"
    );
}
