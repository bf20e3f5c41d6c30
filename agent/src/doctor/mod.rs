//! Checks that a host is fit to be fuzzed, and says what to do where it is not.

mod calls;
mod contracts;

use npufuzz_corpus::Corpus;
use npufuzz_model::Build;
use npufuzz_sandbox::{Platform, Sandbox, SandboxError, Target, describe_platform};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Check {
    pub topic: String,
    pub grade: Grade,
    pub detail: String,
    pub remedy: Option<String>,
}

npufuzz_model::named_enum! {
    pub enum Grade as "grade" {
        Ok = "ok",
        /// A campaign can run, but will see less than it could.
        Warning = "warning",
        Failed = "failed",
    }
}

type Report<'a> = dyn FnMut(Check) + 'a;

/// Reports each check as it ends, since a real device takes seconds to open.
pub fn examine(target: &Target, devices: &[u32], corpus: &Corpus, report: &mut dyn FnMut(Check)) {
    let platform = match describe_platform(target) {
        Ok(platform) => platform,
        Err(error) => return report(Check::error("installation", &error)),
    };
    report(Check::ok("installation", target.cann_home.display().to_string()));
    check_libraries(&platform, report);
    let devices = match platform.choose_devices(devices) {
        Ok(devices) => devices,
        Err(error) => return report(Check::error("devices", &error)),
    };
    let visible =
        platform.devices.map_or("an unknown number".to_owned(), |count| count.to_string());
    report(Check::ok("devices", format!("{visible} visible; checking {devices:?}")));

    report(describe_reference());

    let mut usable = None;
    for device in devices {
        let topic = format!("device {device}");
        let checked = Sandbox::start(target, device).and_then(|mut sandbox| {
            if usable.is_none() {
                report(describe_build(sandbox.build()));
                usable = Some(contracts::check(&mut sandbox, corpus, report)?);
            }
            report(Check::ok(&topic, format!("opened as {}", sandbox.build().chip)));
            calls::check(&mut sandbox, &topic, usable.as_deref().unwrap_or_default(), report)
        });
        if let Err(error) = checked {
            report(Check::error(&topic, &error));
        }
    }
}

fn check_libraries(platform: &Platform, report: &mut Report) {
    let paths: Vec<_> = platform.libraries.iter().map(|path| path.display().to_string()).collect();
    report(Check::ok("libraries", paths.join("\n")));
    for failure in &platform.load_failures {
        report(Check::failed(
            "libraries",
            format!("does not load: {failure}"),
            "Install the package that it needs, or add that folder to LD_LIBRARY_PATH. Until then \
             its operators are missing, or served by another library",
        ));
    }
    let losses = [
        ("aclGetRecentErrMsg", "findings carry no error text"),
        ("aclrtSetOpExecuteTimeOut", "a stuck kernel may hold the device for 18 minutes"),
        ("aclrtSetSysParamOpt", "deterministic mode cannot be switched on"),
        (
            "aclDestroyAclOpExecutor",
            "unlaunched executors leak, so the sandbox restarts more often",
        ),
    ];
    let lacks = |name: &str| platform.missing_functions.iter().any(|missing| missing == name);
    let lost = losses.iter().filter(|(name, _)| lacks(name));
    let lost: Vec<_> = lost.map(|(name, loss)| format!("no {name}: {loss}")).collect();
    if !lost.is_empty() {
        report(Check::warning(
            "functions",
            lost.join("\n"),
            "None is needed; newer releases have them",
        ));
    }
}

/// It is optional, so its absence is no warning.
fn describe_reference() -> Check {
    match crate::pytorch::PyTorch::shared().version() {
        Ok(version) => Check::ok("reference", format!("PyTorch {version} on the CPU")),
        Err(reason) => Check::ok(
            "reference",
            format!(
                "off ({reason}), so a value that is wrong at every size and layout goes unseen\n\
                 to turn it on, set NPUFUZZ_PYTHON to a Python that has PyTorch"
            ),
        ),
    }
}

fn describe_build(build: &Build) -> Check {
    let or_unknown = |version: &Option<String>| version.clone().unwrap_or("unknown".to_owned());
    let (cann, driver) = (or_unknown(&build.cann_version), or_unknown(&build.driver_version));
    let kind = if build.simulated { "simulated".to_owned() } else { format!("driver {driver}") };
    Check::ok("build", format!("{}: SoC {}, CANN {cann}, {kind}", build.id, build.soc))
}

impl Check {
    pub fn ok(topic: &str, detail: impl Into<String>) -> Self {
        Self { topic: topic.to_owned(), grade: Grade::Ok, detail: detail.into(), remedy: None }
    }

    pub fn warning(topic: &str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { grade: Grade::Warning, remedy: Some(remedy.into()), ..Self::ok(topic, detail) }
    }

    pub fn failed(topic: &str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { grade: Grade::Failed, ..Self::warning(topic, detail, remedy) }
    }

    /// The sandbox's errors carry their own remedies.
    fn error(topic: &str, error: &SandboxError) -> Self {
        Self { grade: Grade::Failed, ..Self::ok(topic, error.to_string()) }
    }
}

/// The first few of many, one a line.
fn some_of(items: &[String]) -> String {
    const SHOWN: usize = 10;
    let shown = items[..items.len().min(SHOWN)].join("\n");
    match items.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown}\nand {more} more"),
    }
}
