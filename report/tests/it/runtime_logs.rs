use npufuzz_report::{Artefacts, Log, read_log};

fn log(text: &str) -> Log {
    read_log(text.as_bytes(), &Artefacts::shipped()).unwrap()
}

/// Of each incident: operator, kind, cause, count and whether it is doubted.
fn kept(text: &str) -> Vec<String> {
    let causes = log(text).incidents.into_iter().filter_map(|incident| incident.cause());
    let line = |cause: npufuzz_report::Cause| {
        let (it, doubt) = (cause.hit.signature, if cause.hit.doubt.is_some() { "?" } else { "" });
        format!("{} {} [{}] x{}{doubt}", it.operator, it.kind, it.cause, cause.count)
    };
    causes.map(line).collect()
}

fn fault(kernel: &str, code: &str, words: &str) -> String {
    format!(
        "EZ9999: there is an aivec error exception, core id is 3, error code = {code}, dump info: pc start: 0x1\n\
         The extend info: errcode:({code}, 0, 0) errorStr: {words} fixp_error0 info: 0, subErrType:4.\n\
         Kernel task happen error, retCode=0x31, [vector core exception].\n\
         Aicore kernel execute failed, fault kernel_name={kernel}_0123456789abcdef0123_high_performance_7, hash=1\n"
    )
}

fn out_of_range(kernel: &str) -> String {
    fault(kernel, "0x800000", "The address is out of range.")
}

fn prefixed(prefix: &str, text: &str) -> Vec<String> {
    text.lines().map(|line| format!("{prefix}{line}\n")).collect()
}

#[test]
fn a_fault_is_named_however_the_log_was_written() {
    let text = format!(
        "step 7\nRuntimeError: the current working operator name is aclnnCat.\n{}\
         Warning: NPU warning, error code is 507035\nruntime result = 507035.\n",
        out_of_range("GatherV3")
    );
    for text in [
        text.clone(),
        text.replace('\n', "\r"),
        text.replace('\n', "\\n"),
        text.replace(", ", ",\n  "),
        prefixed("\x1b[0;36m(Worker pid=7)\x1b[0m ERROR [core.py:1] ", &text).concat(),
        prefixed("[ERROR] RUNTIME(7,python):2026-01-02-03:04:05.678 [a.cc:1]7 F:", &text).concat(),
    ] {
        assert_eq!(kept(&text), ["GatherV3 device-fault [aivec GatherV3] x1"], "{text}");
        let incident = &log(&text).incidents[0];
        assert_eq!(incident.fault(), "vector core exception (507035): The address is out of range");
        assert_eq!(incident.core().unwrap(), "aivec 3, error code 0x800000");
        assert_eq!(incident.call.as_deref(), Some("aclnnCat"));
    }
}

#[test]
fn faults_of_several_runs_and_processes_are_kept_apart_and_echoes_are_not() {
    let [one, other] = [(1, "Add"), (2, "Sort")]
        .map(|(pid, kernel)| prefixed(&format!("(Worker pid={pid}) "), &out_of_range(kernel)));
    let mixed: String = one.iter().zip(&other).flat_map(|(a, b)| [a.as_str(), b]).collect();
    let text = format!("{mixed}{}(Worker pid=3) failed, error code is 507035\n", one.concat());
    let mut kept = kept(&text);
    kept.sort();
    assert_eq!(kept, ["Add device-fault [aivec Add] x2", "Sort device-fault [aivec Sort] x1"]);
}

#[test]
fn each_kind_of_failure_gets_its_own_standing() {
    let trap = fault("Demo", "0", "timeout or trap error.");
    for (text, expected) in [
        (trap.clone(), "Demo device-fault [aivec Demo (kernel-assertion)] x1?"),
        (trap.replace("core exception", "core timeout"), "Demo hang [aivec Demo] x1"),
        ("synchronize failed, error code:507035".into(), "unknown device-fault [507035] x1"),
        ("EZ9999: new words, error code is 507777".into(), "unknown device-fault [507777] x1"),
        (
            "call aclnnAbs failed, error code is 161002".into(),
            "aclnnAbs valid-rejected [161002] x1?",
        ),
        (
            "aclnnAbsGetWorkspaceSize failed. ERROR: 561103".into(),
            "aclnnAbs valid-rejected [561103] x1?",
        ),
    ] {
        assert_eq!(kept(&text), [expected]);
    }
    let missing =
        "call aclnnAbs failed, error code is 161001\nEZ1001: it does not support opType [Abs].";
    assert!(kept(missing).is_empty());
    assert!(
        kept("call aclnnAbs failed, error code is 561103\nOp Abs does not has any binary.")
            .is_empty()
    );
    assert!(log(missing).incidents[0].fault().starts_with("the installation lacks a kernel"));
}

#[test]
fn an_ordinary_log_holds_nothing() {
    let text = "loss 507035 at step 161002\nusing aclnnAdd on the aicore\n\
                [INFO] RUNTIME(7,python): stream_id=2, kernel_name=Add_1, error code = 0\n";
    let log = log(text);
    assert!(log.incidents.is_empty() && log.reports.is_empty() && !log.says_clean);
}

#[test]
fn a_run_is_clean_only_if_mssanitizer_says_so_and_checked_it_all() {
    let clean = "[mssanitizer] Sanitizer finished on kernel Add. No error detected.\n";
    assert!(log(clean).says_clean);
    for more in
        ["No active sanitizer tool on kernel Mul.", "user program a.out exited by signal(11)"]
    {
        assert!(!log(&format!("{clean}[mssanitizer] {more}\n")).says_clean);
    }
}
