//! Compiles `preload/` into the shared library that this crate embeds, optimised in every profile.

use std::env;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=preload/src");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc
        .args(["preload/src/lib.rs", "--edition=2024", "--crate-type=cdylib", "--cap-lints=allow"])
        .args(["--crate-name=npufuzz_record", "--cfg=library"])
        .args(["--out-dir", &variable("OUT_DIR"), "--target", &variable("TARGET")])
        // Panics unwind, so that a C++ exception can pass from an operator to the program.
        .args(["-Copt-level=2", "-Ccodegen-units=1", "-Cembed-bitcode=no", "-Cstrip=debuginfo"]);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    let status = rustc.status().expect("cargo's rustc can be started");
    assert!(status.success(), "libnpufuzz_record.so did not compile");
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}
