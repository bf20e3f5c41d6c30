//! Contents from files, and cutting them.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use npufuzz_corpus::{Corpus, Editor, RecordedCall, read_calls};
use npufuzz_model::{Case, Number, Soc, Tensor};
use serde_json::{Value, json};
use tempfile::TempDir;

fn npy(descr: &str, is_fortran: bool, shape: &str, elements: &[u8]) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), elements]
        .concat()
}

fn read(folder: &Path, args: Value, limit: u64) -> Result<RecordedCall, String> {
    let path = folder.join("calls.jsonl");
    fs::write(&path, json!({"operator": "aclnnGather", "args": args}).to_string()).unwrap();
    read_calls(&path, limit).unwrap().next().unwrap().map_err(|error| error.to_string())
}

fn read_bytes(dtype: &str, name: &str, bytes: &[u8]) -> Result<Vec<u8>, String> {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join(name), bytes).unwrap();
    let call =
        read(folder.path(), json!({"x": [{"dtype": dtype, "shape": [2, 3], "file": name}]}), 1024)?;
    Ok(first(&call.case).contents())
}

fn first(case: &Case) -> &Tensor {
    case.tensors().next().unwrap().1
}

#[test]
fn every_way_to_save_an_array_gives_the_same_bytes() {
    let plain = [1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 0xc1, 0x7f];
    let big_fortran = [0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0x7f, 0xc1];
    for (dtype, name, bytes) in [
        ("int16", "x.bin", plain.to_vec()),
        ("int16", "x.hex", b"010002000300\r\n04000500C17f\n".to_vec()),
        ("int16", "x.NPY", npy("<i2", false, "(2, 3)", &plain)),
        ("int16", "x.dat", npy(">i2", true, "(2, 3)", &big_fortran)),
        // The last element is a NaN with a payload, which no number says.
        ("bfloat16", "x.npy", npy("<u2", false, "(2, 3)", &plain)),
        ("bfloat16", "x.npy", npy("|V2", false, "(2, 3)", &plain)),
    ] {
        assert_eq!(read_bytes(dtype, name, &bytes), Ok(plain.to_vec()), "{dtype} {name}");
    }
}

#[test]
fn a_file_that_does_not_fit_its_tensor_is_refused_with_the_cause() {
    for (name, bytes, cause) in [
        ("x.bin", vec![0; 11], "it has 11 bytes, but int16 of shape [2, 3] takes 12"),
        ("x.npy", vec![0; 12], "not a .npy file"),
        (
            "x.npy",
            npy("<f2", false, "(2, 3)", &[0; 12]),
            "holds float16, but the tensor's dtype is int16",
        ),
        (
            "x.npy",
            npy("<i2", false, "(3, 2)", &[0; 12]),
            "shape [3, 2], but the tensor has shape [2, 3]",
        ),
        ("x.npy", npy("<i2", false, "(2, 3)", &[0; 10]), "10 bytes of elements"),
        ("x.npy", npy("<i2", false, "(99999999999, 99999999999)", &[]), "larger than any tensor"),
        ("x.npy", npy("|O", false, "(2, 3)", &[]), "holds `|O`"),
        ("x.npy", npy("<i2", false, "(2, 3)", &[])[..20].to_vec(), "cut short"),
    ] {
        let error = read_bytes("int16", name, &bytes).unwrap_err();
        assert!(error.contains(":1: argument `x[0]`") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_case_reads_nothing_outside_its_folder_or_past_the_limit() {
    let outer = TempDir::new().unwrap();
    let (folder, secret) = (outer.path().join("case"), outer.path().join("secret"));
    fs::create_dir_all(folder.join("data")).unwrap();
    fs::write(&secret, [0; 4]).unwrap();
    fs::write(folder.join("data/own"), [0; 4]).unwrap();
    symlink(&secret, folder.join("link")).unwrap();
    symlink(outer.path(), folder.join("up")).unwrap();
    symlink("data/own", folder.join("alias")).unwrap();
    assert!(
        std::process::Command::new("mkfifo").arg(folder.join("pipe")).status().unwrap().success()
    );
    let args = |file: &str| json!({"x": {"dtype": "uint8", "shape": [4], "file": file}});
    for (file, cause) in [
        ("../secret", "without `..`"),
        (secret.to_str().unwrap(), "relative path"),
        ("link", "a link leads outside"),
        ("up/secret", "a link leads outside"),
        ("pipe", "not a regular file"),
        ("data", "not a regular file"),
    ] {
        let error = read(&folder, args(file), 4).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    assert!(read(&folder, args("alias"), 4).is_ok());
    assert!(read(&folder, args("alias"), 3).unwrap_err().contains("--memory-limit"));
    let pasted = json!({"operator": "aclnnAbs", "args": args("Cargo.toml")}).to_string();
    let error = RecordedCall::all_in("text", pasted.into()).next().unwrap().unwrap_err();
    assert!(error.to_string().contains("only a case in a file"), "{error}");
}

#[test]
fn a_cut_keeps_stored_rows_in_place_and_indices_on_their_slices() {
    let (folder, rows) = (TempDir::new().unwrap(), 3000);
    let elements = Vec::from_iter((0..rows * 4).map(i32::to_le_bytes));
    fs::write(folder.path().join("self.bin"), elements.as_flattened()).unwrap();
    let args = json!({"self": {"dtype": "int32", "shape": [rows, 4], "file": "self.bin"}, "dim": 0,
        "index": {"dtype": "int64", "shape": [1, 4], "values": [2001, 10, 2000, 11]},
        "out": {"dtype": "int32", "shape": [1, 4]}});
    let mut call = read(folder.path(), args, u64::MAX).unwrap();
    let contract = Corpus::load(&[]).unwrap().conform(&mut call.case).unwrap();
    let editor = Editor::new(&contract, Soc::Ascend910B);
    let factors = editor.factors(&call.case);
    let factor = factors.iter().find(|factor| factor.term == "self.shape[0]").unwrap();
    let cut = editor.cuts(&call.case, factor, &[[10, 12], [2000, 2002]]).remove(0);
    let mut cut = Case::from_json(&cut.to_string()).unwrap();

    let numbers = |tensor: &Tensor| Vec::from_iter(tensor.elements().map(Number::as_i128));
    assert_eq!(numbers(first(&cut)), Vec::from_iter((40..48).chain(8000..8008)));
    assert_eq!(numbers(cut.args["index"].as_tensor().unwrap()), [3, 0, 2, 1]);
    let plain =
        first(&cut).filled_except(&[[7, 9]], Number::Int(1)).unwrap().spelt_out(16).unwrap();
    assert_eq!(numbers(&plain), [1, 1, 1, 1, 1, 1, 1, 47, 8000, 1, 1, 1, 1, 1, 1, 1]);
    drop(call);
    assert!(contract.signature.conform(&mut cut).unwrap_err().to_string().contains("not at hand"));
}
