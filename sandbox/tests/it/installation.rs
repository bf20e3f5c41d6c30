use std::fs;
use std::path::Path;

use npufuzz_model::{CallOptions, Ending, Signature, Soc};
use npufuzz_sandbox::{Sandbox, SandboxError, describe_platform};
use tempfile::TempDir;

use crate::support::{
    LAUNCH, MINIMAL_HOME, case, compile, minimal, misbehave, misbehaviour, signature, target,
};

fn home_with(names: &[&str]) -> TempDir {
    let home = tempfile::tempdir().unwrap();
    fs::create_dir(home.path().join("lib64")).unwrap();
    for name in names {
        fs::copy(MINIMAL_HOME.join("lib64/libascendcl.so"), home.path().join("lib64").join(name))
            .unwrap();
    }
    home
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[test]
fn a_minimal_installation_has_an_identity() {
    let sandbox = minimal();
    let build = sandbox.build();
    assert_eq!((build.soc, &build.cann_version, build.simulated), (Soc::Ascend910B, &None, false));
    let platform = describe_platform(sandbox.target()).unwrap();
    assert_eq!(platform.choose_devices(&[]).unwrap(), [0]);
}

#[test]
fn copies_of_one_library_share_their_state() {
    let home = home_with(&["libascendcl.so", "libnnopbase.so", "libopapi.so"]);
    let mut sandbox = Sandbox::start(&target(home.path()), 0).unwrap();
    assert_eq!(misbehave(&mut sandbox, "nothing", true).ending, Ending::Completed);
}

#[test]
fn custom_packages_come_first_and_are_part_of_the_build() {
    let home = home_with(&["libacl_rt.so"]);
    let root = |name: &str| home.path().join("opp/vendors").join(name);
    let library = |name| root(name).join("op_api/lib/libcust_opapi.so");
    for (code, path) in [
        (1, home.path().join("lib64/libopapi_nn.so")),
        (2, library("low")),
        (3, library("high")),
        (4, library("own")),
    ] {
        let phases = format!(
            "int aclnnMisbehaveGetWorkspaceSize() {{ return {code}; }} void aclnnMisbehave() {{}}"
        );
        compile(&format!(r#"extern "C" {{ {phases} }}"#), &path);
    }
    let served = |custom: &Path| {
        let target = target(home.path()).with_env("ASCEND_CUSTOM_OPP_PATH", custom);
        let mut sandbox = Sandbox::start(&target, 0).unwrap();
        let Ending::Failed { code, .. } = misbehave(&mut sandbox, "", false).ending else {
            panic!()
        };
        let vendor = sandbox.operator(&misbehaviour("", false).0).unwrap().vendor;
        (code, vendor.unwrap_or_default(), sandbox.build().id.clone())
    };
    let built_in = served(Path::new(""));
    write(&root("config.ini"), "load_priority=high,low\r\n");
    let (listed, own) = (served(Path::new("")), served(&root("own")));
    assert_eq!(
        [&built_in, &listed, &own].map(|by| (by.0, by.1.as_str())),
        [(1, ""), (3, "high"), (4, "own")]
    );
    write(&root("own").join("op_impl/kernel.o"), "a fixed kernel");
    assert!(built_in.2 != listed.2 && served(&root("own")).2 != own.2);
}

#[test]
fn a_header_disables_an_operator_only_if_its_abi_differs() {
    let home = home_with(&["libacl_rt.so"]);
    write(
        &home.path().join("include/aclnnop/aclnn_misbehave.h"),
        "// aclnnMisbehaveGetWorkspaceSize(int old);\naclnnStatus aclnnMisbehaveGetWorkspaceSize(\n\
         const char *renamed /* a, b */, bool late, uint64_t* size, aclOpExecutor** executor);",
    );
    let mut sandbox = Sandbox::start(&target(home.path()), 0).unwrap();
    let served_by = sandbox.operator(&misbehaviour("", false).0).unwrap();
    assert_eq!(served_by.header.as_deref(), Some("aclnnop/aclnn_misbehave.h"));
    let wrong = signature("aclnnMisbehave", "char* how, int64_t late");
    let refused = sandbox.call(&wrong, &case(&wrong, r#""how":"","late":0"#), &LAUNCH);
    assert!(matches!(refused, Err(SandboxError::Unavailable(why)) if why.contains("bool late")));
}

#[test]
fn only_operators_can_be_called() {
    let mut sandbox = minimal();
    for name in ["aclnnInit", "aclnnAbsent", "aclrtFree", "system"] {
        let signature = Signature { operator: name.to_owned(), params: Vec::new() };
        assert!(
            matches!(sandbox.operator(&signature), Err(SandboxError::Unavailable(_))),
            "{name}"
        );
        assert!(!sandbox.has_symbol(name).unwrap());
    }
}

#[test]
fn the_environment_lacks_secrets_and_switches_the_cache() {
    let target = ["NPUFUZZ_TOKEN", "GITCODE_TOKEN", "NPUFUZZ_SIM_SOC", "DISABLE_L2_CACHE"]
        .into_iter()
        .fold(target(&MINIMAL_HOME), |target, name| target.with_env(name, "0"));
    let mut sandbox = Sandbox::start(&target, 0).unwrap();
    let signature = signature("aclnnGetenv", "char* name");
    let mut has = |name: &str, executor_cache| {
        let case = case(&signature, &format!(r#""name":"{name}""#));
        let options = CallOptions { executor_cache, ..LAUNCH };
        sandbox.call(&signature, &case, &options).unwrap().ending == Ending::Accepted
    };
    assert!(
        has("NPUFUZZ_SIM_SOC", false)
            && !has("NPUFUZZ_TOKEN", false)
            && !has("GITCODE_TOKEN", false)
    );
    assert!(has("DISABLE_L2_CACHE", false) && !has("DISABLE_L2_CACHE", true));
}

#[test]
fn a_failure_to_start_says_what_to_do() {
    let failure =
        |home: &Path, device| Sandbox::start(&target(home), device).err().unwrap().to_string();
    let home = home_with(&[]);
    assert!(failure(home.path(), 0).contains("--cann-home"));
    write(&home.path().join("lib64/libacl_rt.so"), "no library");
    assert!(failure(home.path(), 0).contains("libacl_rt.so"));
    assert!(failure(&MINIMAL_HOME, 3).contains("aclrtSetDevice(3) returned 107001"));
}

#[test]
fn a_library_replaced_on_disk_is_not_run_as_the_old_build() {
    let (home, other) = (home_with(&["libacl_rt.so"]), home_with(&["libacl_rt.so"]));
    let mut sandbox = Sandbox::start(&target(home.path()), 0).unwrap();
    fs::rename(other.path().join("lib64/libacl_rt.so"), home.path().join("lib64/libacl_rt.so"))
        .unwrap();
    sandbox.restart().unwrap();
    assert!(matches!(sandbox.has_symbol("aclnnEcho"), Err(SandboxError::InstallationChanged(_))));
}
