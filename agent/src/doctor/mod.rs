//! Checks that a host is fit to be fuzzed, and says what to do where it is not.

mod bug_report;
mod calls;
mod contracts;
mod release;
mod secrets;

use std::fmt;
use std::path::Path;

use npufuzz_corpus::Corpus;
use npufuzz_model::Build;
use npufuzz_sandbox::{Platform, Release, Sandbox, SandboxError, Target, describe_platform};
use serde::Serialize;

pub use self::bug_report::bug_report;
use crate::supervisor::host::Host;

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
    let found = Release::of(target).and_then(|release| Ok((release, describe_platform(target)?)));
    let (Release { home, name, .. }, platform) = match found {
        Ok(found) => found,
        Err(error) => return report(Check::error("installation", &error)),
    };
    let named = name.as_ref().map(|name| format!(" (CANN {name})")).unwrap_or_default();
    report(Check::ok("installation", format!("{}{named}", home.display())));
    check_libraries(&platform, report);
    let devices = match platform.choose_devices(devices) {
        Ok(devices) => devices,
        Err(error) => return report(Check::error("devices", &error)),
    };
    let visible =
        platform.devices.map_or("an unknown number".to_owned(), |count| count.to_string());
    report(Check::ok("devices", format!("{visible} visible; checking {devices:?}")));

    report(describe_reference());

    let (mut usable, wanted) = (None, devices.len());
    for device in devices {
        let topic = format!("device {device}");
        let checked = Sandbox::start(target, device).and_then(|mut sandbox| {
            if usable.is_none() {
                report(describe_build(sandbox.build()));
                if !sandbox.build().simulated
                    && let Some(check) = check_bound_cards(wanted)
                {
                    report(check);
                }
                let installed = name.clone().or_else(|| sandbox.build().cann_version.clone());
                usable =
                    Some(contracts::check(&mut sandbox, corpus, installed.as_deref(), report)?);
            }
            report(Check::ok(&topic, format!("opened as {}", sandbox.build().chip)));
            calls::check(&mut sandbox, &topic, usable.as_deref().unwrap_or_default(), report)
        });
        if let Err(error) = checked {
            report(Check::error(&topic, &error));
        }
    }
}

/// A warning if the driver binds more cards to this process than the `wanted` that it will use.
pub fn check_bound_cards(wanted: usize) -> Option<Check> {
    bound_cards(&Host::new(Path::new("/dev")), wanted)
}

fn bound_cards(host: &Host, wanted: usize) -> Option<Check> {
    let cards = host.cards();
    (cards.len() > wanted && host.is_container()).then(|| {
        Check::warning(
            "host",
            format!(
                "this process has a mount namespace of its own, so unless it is privileged the \
                 driver binds all of the cards {cards:?} to it, and other containers cannot use them"
            ),
            "Map only your own cards into a container. In a systemd unit, use no setting that \
             mounts anything, such as ProtectSystem, PrivateTmp or ReadWritePaths",
        )
    })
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

/// As a row under the others, with the remedy below the detail.
impl fmt::Display for Check {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let remedy =
            self.remedy.as_ref().map(|remedy| format!("\n-> {remedy}")).unwrap_or_default();
        let text = format!("{}{remedy}", self.detail).replace('\n', &format!("\n{:22}", ""));
        write!(formatter, "{:8}{:14}{text}", self.grade, self.topic)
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::supervisor::host::tests::StandIn;

    #[test]
    fn a_mount_namespace_with_cards_that_are_not_wanted_is_a_warning() {
        let stand_in = StandIn::new();
        assert!(bound_cards(&stand_in.host(), 1).is_none());
        stand_in.write("proc/self/mountinfo", "731 690 8:1 / /");
        assert!(bound_cards(&stand_in.host(), 1).unwrap().detail.contains("[4, 12]"));
        assert!(bound_cards(&stand_in.host(), 2).is_none());
    }
}
