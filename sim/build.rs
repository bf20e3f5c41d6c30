//! Compiles `cann/` into the shared libraries that this crate embeds.

use std::env;
use std::process::Command;
use std::thread;

/// Each library with those that it links. A stage needs only the stages before it.
const STAGES: [&[(&str, &[&str])]; 3] = [
    &[("acl_rt", &[])],
    &[("opapi_math", &["acl_rt"]), ("opapi_nn", &["acl_rt"])],
    &[("nnopbase", &["acl_rt"]), ("opapi", &[]), ("vector_core", &["acl_rt"])],
];

fn main() {
    println!("cargo::rerun-if-changed=cann/src");
    for stage in STAGES {
        thread::scope(|scope| {
            for (library, needs) in stage {
                scope.spawn(|| compile(library, needs));
            }
        });
    }
}

fn compile(library: &str, needs: &[&str]) {
    let out = variable("OUT_DIR");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc
        .args(["cann/src/lib.rs", "--edition=2024", "--crate-type=cdylib", "--cap-lints=allow"])
        .args(["--crate-name", library, "--out-dir", &out, "--target", &variable("TARGET")])
        .args(["--cfg", "library", "--cfg", &format!("library=\"{library}\"")])
        .args(["-Copt-level=2", "-Ccodegen-units=1", "-Cpanic=abort", "-Cembed-bitcode=no"])
        // Symbols and unwind tables stay, so that a crash has named frames.
        .args(["-Cstrip=debuginfo", "-Cforce-unwind-tables=yes"])
        // The vector core tells the places in a kernel apart by walking frames, through its own.
        .args((library == "vector_core").then_some("-Cforce-frame-pointers=yes"))
        .arg(format!("-Clink-arg=-Wl,-soname,lib{library}.so,-rpath,$ORIGIN,-z,nodelete"))
        .args(["-L", &out])
        .args(needs.iter().map(|name| format!("-ldylib={name}")));
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    let status = rustc.status().expect("cargo's rustc can be started");
    assert!(status.success(), "lib{library}.so did not compile");
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}
