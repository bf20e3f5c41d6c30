//! A reproducer gives its tensors the bytes that the sandbox gives them.

use std::fs;
use std::process::Command;

use npufuzz_model::{Arg, Case, Dtype, Reliability, Tensor};
use npufuzz_report::Reproducer;
use tempfile::TempDir;

use crate::findings::{contract, finding};

const TENSORS: &str = r#"
    {"dtype":"bool","shape":[2,30,40],"recipe":{"kind":"causal","shift":-2}},
    {"dtype":"int4","shape":[31,33],"recipe":{"kind":"band","before":3,"after":1,"as":"keeps"}},
    {"dtype":"float16","shape":[300,400],"recipe":{"kind":"ragged","least":3,"empty":20,"as":{"data":[-2,2]}},"seed":18446744073709551615},
    {"dtype":"bfloat16","shape":[3,20,20],"strides":[0,1,20],"recipe":{"kind":"causal","as":"additive"}},
    {"dtype":"float32","shape":[3,1000],"recipe":{"kind":"permutation"},"seed":1},
    {"dtype":"float16","shape":[300],"recipe":{"kind":"permutation"}},
    {"dtype":"int32","shape":[300,8],"recipe":{"kind":"distinct","low":-1,"high":63},"seed":2},
    {"dtype":"int64","shape":[20,20],"recipe":{"kind":"distinct","high":999,"whole":true}},
    {"dtype":"int64","shape":[333],"recipe":{"kind":"partition","total":9000,"empty":30},"seed":3},
    {"dtype":"int32","shape":[300],"recipe":{"kind":"partition","total":900,"as":"offsets","least":1,"most":5}},
    {"dtype":"int32","shape":[300],"recipe":{"kind":"partition","total":1000,"as":"ends","even":true}},
    {"dtype":"int32","shape":[2,4],"recipe":{"kind":"permutation"}},
    {"dtype":"float16","shape":[999],"range":[-70,0.001],"seed":5},
    {"dtype":"bfloat16","shape":[30,9],"strides":[1,40],"offset":3},
    {"dtype":"int16","shape":[4,100],"strides":[0,2],"range":[-9,9]},
    {"dtype":"float64","shape":[9,9],"strides":[1,1]},
    {"dtype":"complex64","shape":[300]},
    {"dtype":"float32","shape":[7],"values":["nan","-inf",1e-45]},
    {"dtype":"int64","shape":[30],"values":[3,1,-1,-3,-5,-7,-9,-11,-13,-15]},
    {"dtype":"int8","shape":[2,20,70],"format":"FRACTAL_NZ"},
    {"dtype":"int4","shape":[2,70,20],"strides":[1400,1,70],"format":"FRACTAL_NZ"},
    {"dtype":"float16","shape":[2,3,16,16],"format":"FRACTAL_NZ"}"#;

/// Prints what the inputs hold.
const MAIN: &str = r#"
#undef main
int main() {
  CHECK(aclInit(nullptr) || aclrtSetDevice(0) || aclrtCreateStream(&stream));
  Call();
  for (int i = 0; buffers.count("tensors[" + std::to_string(i) + "]"); i++) {
    const Bytes& image = buffers["tensors[" + std::to_string(i) + "]"].before;
    for (size_t at = kGuard; at < image.size() - kGuard; at++) fprintf(stderr, "%02x", image[at]);
    fprintf(stderr, "\n");
  }
}
"#;

fn cat(tensors: &str, out: &str) -> Case {
    let args = format!(r#"{{"tensors":[{tensors}],"dim":0,"out":{out}}}"#);
    Case::from_json(&format!(r#"{{"operator":"aclnnCat","args":{args}}}"#)).unwrap()
}

/// The folder with the reproducer of an overrun, and its source.
fn write(case: &Case, is_exact: bool) -> (TempDir, String) {
    let mut hit = finding("f1", "aclnnCat", "out-of-bounds-write").hit.unwrap();
    hit.case = case.clone();
    let (contract, folder) = (contract("aclnnCat").unwrap(), tempfile::tempdir().unwrap());
    let reproducer = Reproducer::new(&contract, &hit, None, Reliability::default(), is_exact);
    reproducer.unwrap().write_to(folder.path()).unwrap();
    let source = fs::read_to_string(folder.path().join("repro.cpp")).unwrap();
    (folder, source)
}

/// Gives the source.
fn assert_exact(case: &Case) -> String {
    let (home, source) = write(case, true);
    npufuzz_sim::install(home.path()).unwrap();
    fs::write(home.path().join("repro.cpp"), source.clone() + MAIN).unwrap();
    let flags = "-std=c++17 -Wall -Werror -Dmain=verdict repro.cpp -Iinclude -Llib64 -lascendcl -lnnopbase -lopapi -ldl";
    let compiled = Command::new("c++").current_dir(&home).args(flags.split(' ')).status();
    assert!(compiled.unwrap().success(), "{source}");
    let mut program = Command::new(home.path().join("a.out"));
    program.current_dir(&home).env("LD_LIBRARY_PATH", home.path().join("lib64"));
    let printed = String::from_utf8(program.output().unwrap().stderr).unwrap();

    let inputs = Vec::from_iter(case.args["tensors"].members().iter().filter_map(Arg::as_tensor));
    assert_eq!(printed.lines().count(), inputs.len());
    for (line, tensor) in printed.lines().zip(inputs) {
        let mut memory = hex::decode(line).unwrap();
        assert_eq!(memory.len() as u64, tensor.allocated_bytes().unwrap());
        tensor.write_allocation(&mut memory);
        assert!(hex::encode(memory) == line, "{}", serde_json::to_string(tensor).unwrap());
    }
    source
}

#[test]
fn every_kind_of_contents_comes_out_as_in_the_case() {
    let out = r#"{"dtype":"bool","shape":[2500],"shares":"tensors[0]"}"#;
    let source = assert_exact(&cat(TENSORS, out));
    assert!(source.len() < 30_000 && source.contains(r#"/*memoryOf=*/"tensors[0]""#));
    assert!(
        ["Float16)", "Bfloat16)", "Load<", "3 + i * -2"].iter().all(|it| source.contains(it)),
        "{source}"
    );
}

#[test]
fn a_long_list_is_a_loop_and_contents_that_do_not_matter_are_plain() {
    let mut case = cat("", r#"{"dtype":"float32","shape":[9000]}"#);
    let member = |at: u64| Tensor {
        seed: 7 + at,
        ..Tensor::new(Dtype::Float32, vec![20 + at as i64 / 100])
    };
    case.args["tensors"] = Arg::List((0..300).map(member).map(Arg::Tensor).collect());
    let (exact, (_, plain)) = (assert_exact(&case), write(&case, false));
    assert!(exact.contains("Random<float>(7 + i, ") && !plain.contains("Random"), "{exact}");
    assert_eq!(plain.matches("Tensor<float>(").count(), 4, "one for each shape: {plain}");
}
