//! One text to attach to a bug report on npufuzz: the host, the settings and the checks.

use std::{env, fs};

use npufuzz_sandbox::{Release, Target};

use super::Check;
use super::secrets::Secrets;

/// The variables whose values say how CANN is found and run. Any other value might be a secret.
const SHOWN: [&str; 17] = [
    "ASCEND_AICPU_PATH",
    "ASCEND_CUSTOM_OPP_PATH",
    "ASCEND_GLOBAL_LOG_LEVEL",
    "ASCEND_HOME_PATH",
    "ASCEND_LAUNCH_BLOCKING",
    "ASCEND_OPP_PATH",
    "ASCEND_PROCESS_LOG_PATH",
    "ASCEND_RT_VISIBLE_DEVICES",
    "ASCEND_TOOLKIT_HOME",
    "ASCEND_VISIBLE_DEVICES",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "NPUFUZZ_PYTHON",
    "NPUFUZZ_SIM_BUGS",
    "NPUFUZZ_SIM_DEVICES",
    "NPUFUZZ_SIM_RELEASE",
    "NPUFUZZ_SIM_SOC",
];
/// Of these, the names alone are listed.
const NAMED: [&str; 3] = ["ACLNN_", "ASCEND_", "NPUFUZZ_"];

/// `target` is absent if no installation was found.
pub fn bug_report(target: Option<&Target>, checks: &[Check]) -> String {
    let text = |os: std::ffi::OsString| os.to_string_lossy().into_owned();
    let mut variables: Vec<_> =
        env::vars_os().map(|(name, value)| (text(name), text(value))).collect();
    variables.sort();
    let sections = [
        ("Host", host()),
        ("Target", target.map(settings).unwrap_or_default()),
        ("Environment", environment(&variables)),
        ("Checks", checks.iter().map(Check::to_string).collect()),
    ];
    let sections = sections.map(|(title, lines)| format!("\n== {title}\n{}\n", lines.join("\n")));
    let mut secrets = Secrets::among(&variables, &SHOWN);
    target.iter().flat_map(|target| target.wrapper.iter().skip(1)).for_each(|argument| {
        secrets.add_argument(&argument.to_string_lossy());
    });
    secrets.remove_from(&format!("npufuzz {}\n{}", env!("CARGO_PKG_VERSION"), sections.concat()))
}

/// Without the host's name.
fn host() -> Vec<String> {
    let system = rustix::system::uname();
    let [kernel, machine] = [system.release(), system.machine()].map(|it| it.to_string_lossy());
    let distribution = fs::read_to_string("/etc/os-release").unwrap_or_default();
    let distribution = distribution.lines().find_map(|line| line.strip_prefix("PRETTY_NAME="));
    let cores = std::thread::available_parallelism().map_or(0, usize::from);
    let user = if rustix::process::geteuid().is_root() { "root" } else { "an ordinary user" };
    vec![
        distribution.unwrap_or("an unknown distribution").trim_matches('"').to_owned(),
        format!("Linux {kernel} on {machine}, {cores} cores, as {user}"),
    ]
}

fn settings(target: &Target) -> Vec<String> {
    let Target { host_only, timeout, memory_limit, host_memory_limit, .. } = target;
    let wrapper = target.wrapper.first().map_or("none".into(), |program| program.to_string_lossy());
    let packages = Release::of(target).map(|release| release.packages).unwrap_or_default();
    [
        format!("home: {}", target.cann_home.display()),
        format!("host only: {host_only}; time-out: {timeout:?}; wrapper: {wrapper}"),
        format!("memory limit: {memory_limit}; host memory limit: {host_memory_limit}"),
    ]
    .into_iter()
    .chain(packages.iter().map(|(file, version)| format!("{}: {version}", file.display())))
    .collect()
}

fn environment(variables: &[(String, String)]) -> Vec<String> {
    let line = |(name, value): &(String, String)| match SHOWN.contains(&name.as_str()) {
        true => Some(format!("{name}={value}")),
        false => {
            NAMED.iter().any(|start| name.starts_with(start)).then(|| format!("{name} is set"))
        }
    };
    variables.iter().filter_map(line).collect()
}
