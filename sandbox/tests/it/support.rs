use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use npufuzz_model::{CallOptions, Case, Depth, Direction, Observation, Signature};
use npufuzz_sandbox::{Sandbox, Target};

pub const LAUNCH: CallOptions = CallOptions {
    depth: Depth::Launch,
    poison: 0,
    poison_workspace: true,
    read_back: true,
    executor_cache: false,
    timeout: Duration::from_secs(120),
};

/// An installation that consists of `lib64/libascendcl.so`.
pub static MINIMAL_HOME: LazyLock<PathBuf> = LazyLock::new(|| {
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("minimal-installation");
    let _ = fs::remove_dir_all(&home);
    compile(include_str!("fixture.cpp"), &home.join("lib64/libascendcl.so"));
    home
});

pub fn compile(source: &str, library: &Path) {
    let file = library.with_extension("cpp");
    fs::create_dir_all(library.parent().unwrap()).unwrap();
    fs::write(&file, source).unwrap();
    let mut compiler = Command::new("c++");
    compiler.args(["-std=c++17", "-w", "-shared", "-fPIC", "-o"]).arg(library).arg(&file);
    assert!(compiler.status().unwrap().success());
}

/// Unaffected by a real installation on the testing machine.
pub fn target(home: &Path) -> Target {
    let target = Target::new(std::env::current_exe().unwrap(), home);
    target.with_env("ASCEND_CUSTOM_OPP_PATH", "").with_env("ASCEND_OPP_PATH", "")
}

pub fn minimal() -> Sandbox {
    Sandbox::start(&target(&MINIMAL_HOME), 0).unwrap()
}

/// Tensors whose names start with `out` are outputs.
pub fn signature(operator: &str, parameters: &str) -> Signature {
    let mut signature = Signature::new(operator, parameters.split(',')).unwrap();
    for param in signature.params.iter_mut().filter(|param| param.name.starts_with("out")) {
        param.direction = Direction::Out;
    }
    signature
}

pub fn case(signature: &Signature, args: &str) -> Case {
    let text = format!(r#"{{"operator":"{}","args":{{{args}}}}}"#, signature.operator);
    let mut case = Case::from_json(&text).unwrap();
    signature.conform(&mut case).unwrap();
    case
}

pub fn misbehaviour(how: &str, late: bool) -> (Signature, Case) {
    let signature = signature("aclnnMisbehave", "char* how, bool late");
    let case = case(&signature, &format!(r#""how":"{how}","late":{late}"#));
    (signature, case)
}

pub fn misbehave(sandbox: &mut Sandbox, how: &str, late: bool) -> Observation {
    let (signature, case) = misbehaviour(how, late);
    sandbox.call(&signature, &case, &LAUNCH).unwrap()
}

pub fn eventually(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(120), "it never came true");
        std::thread::sleep(Duration::from_millis(5));
    }
}
