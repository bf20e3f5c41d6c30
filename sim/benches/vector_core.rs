//! Prints the speed of the vector core model: `cargo bench -p npufuzz-sim`.

use std::path::Path;
use std::process::Command;

fn main() {
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("vector-core-speed");
    npufuzz_sim::install(&home).unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/vector_core.cpp");
    let mut compile = Command::new("c++");
    compile.current_dir(&home).args(["-std=c++17", "-O1", "-fno-omit-frame-pointer", source]);
    compile.args(["-Iinclude", "-Llib64", "-lvector_core", "-lascendcl", "-o", "speed"]);
    assert!(compile.status().unwrap().success());
    let mut speed = Command::new(home.join("speed"));
    assert!(speed.env("LD_LIBRARY_PATH", home.join("lib64")).status().unwrap().success());
}
