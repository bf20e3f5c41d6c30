//! A reproducer gives its tensors the bytes that the sandbox gives them.

use std::fs;
use std::process::Command;

use npufuzz_model::{Case, Tensor};
use npufuzz_report::{Draft, Subject, Template};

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
    {"dtype":"int8","shape":[2,20,70],"format":"FRACTAL_NZ"},
    {"dtype":"int4","shape":[2,70,20],"strides":[1400,1,70],"format":"FRACTAL_NZ"},
    {"dtype":"float16","shape":[2,3,16,16],"format":"FRACTAL_NZ"}"#;

/// Prints what the inputs hold, and then whether the output lies in the first.
const MAIN: &str = r#"
#undef main
int main() {
  return kShown != Isolated("", [] {
    Call call = Make(Trigger);
    for (int i = 0; call.buffers.count("tensors[" + std::to_string(i) + "]"); i++) {
      const Bytes& image = call.buffers["tensors[" + std::to_string(i) + "]"].before;
      for (size_t at = kGuard; at < image.size() - kGuard; at++) fprintf(stderr, "%02x", image[at]);
      fprintf(stderr, "\n");
    }
    return call.buffers["out"].device == call.buffers["tensors[0]"].device;
  });
}
"#;

#[test]
fn recipes_tiles_and_shared_memory_come_out_as_in_the_case() {
    let out = r#"{"dtype":"bool","shape":[2500],"shares":"tensors[0]"}"#;
    let args = format!(r#"{{"tensors":[{TENSORS}],"dim":0,"out":{out}}}"#);
    let case = Case::from_json(&format!(r#"{{"operator":"aclnnCat","args":{args}}}"#)).unwrap();
    let mut finding = finding("f1", "aclnnCat", "out-of-bounds-write");
    (finding.case, finding.hit.as_mut().unwrap().case) = (Some(case.clone()), case.clone());
    let subject = Subject { finding: &finding, findings: &[], contract: &contract };
    let files = Draft::new(&subject, Template::Bug).unwrap().files;
    assert!(files["repro.cpp"].len() < 30_000 && !files.contains_key("ttk.csv"));

    let home = tempfile::tempdir().unwrap();
    npufuzz_sim::install(home.path()).unwrap();
    fs::write(home.path().join("repro.cpp"), files["repro.cpp"].clone() + MAIN).unwrap();
    let flags = "-std=c++17 -Wall -Werror -Dmain=verdict repro.cpp -Iinclude -Llib64 -lascendcl -lnnopbase -lopapi -ldl";
    assert!(
        Command::new("c++").current_dir(&home).args(flags.split(' ')).status().unwrap().success()
    );
    let mut program = Command::new(home.path().join("a.out"));
    let output = program.env("LD_LIBRARY_PATH", home.path().join("lib64")).output().unwrap();
    assert!(output.status.success());

    let printed = String::from_utf8(output.stderr).unwrap();
    let inputs: Vec<&Tensor> =
        case.args["tensors"].members().iter().filter_map(|arg| arg.as_tensor()).collect();
    assert_eq!(printed.lines().count(), inputs.len());
    assert_eq!(printed.lines().next().unwrap().len(), 2 * 2500);
    for (line, tensor) in printed.lines().zip(inputs) {
        let mut memory = hex::decode(line).unwrap();
        assert!(memory.len() as u64 >= tensor.allocated_bytes().unwrap());
        tensor.write_allocation(&mut memory);
        assert!(hex::encode(memory) == line, "{}", serde_json::to_string(tensor).unwrap());
    }
}
