//! The command line, environment and set-up with which every process of a sandbox starts.

use std::collections::HashSet;
use std::env::{join_paths, split_paths};
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::{fs, io};

use crate::error::Context;
use crate::identity::{Stamp, file_hash};
use crate::installation::Installation;
use crate::logs::Logs;
use crate::process::Process;
use crate::protocol::{Setup, VERSION};
use crate::{CHILD_COMMAND, SandboxError, Target};

/// What mssanitizer's guide asks of a program that calls aclnn.
const SANITIZER_CONFIG: &str = r#"{"dump":{"dump_scene":"lite_exception"}}"#;

pub(crate) struct Launcher {
    pub target: Target,
    pub installation: Installation,
    pub logs: Logs,
    setup: Setup,
    stamps: Vec<(PathBuf, Option<Stamp>)>,
}

impl Launcher {
    pub fn new(target: &Target) -> Result<Self, SandboxError> {
        let installation = Installation::find(target)?;
        let logs = Logs::create().while_trying_to("create a temporary folder (see TMPDIR)")?;
        let stamps =
            installation.libraries().map(|path| (path.clone(), Stamp::of(path).ok())).collect();
        let under_sanitizer = target.separate_allocations && !target.wrapper.is_empty();
        let acl_config = under_sanitizer.then(|| logs.folder().join("acl.json"));
        if let Some(path) = &acl_config {
            fs::write(path, SANITIZER_CONFIG)
                .while_trying_to("write the runtime's configuration")?;
        }
        let mut seen = HashSet::new();
        let setup = Setup {
            version: VERSION.to_owned(),
            runtime_libraries: without_copies(&installation.runtime_libraries, &mut seen)?,
            operator_libraries: without_copies(&installation.operator_libraries, &mut seen)?,
            acl_config,
            has_kernel_tree: [installation.kernels(), installation.opp.clone()]
                .iter()
                .any(|opp| opp.join("built-in/op_impl/ai_core/tbe/kernel").is_dir()),
            separate_allocations: target.separate_allocations,
            memory_limit: target.memory_limit,
            host_memory_limit: target.host_memory_limit,
            scratch: logs.folder().to_owned(),
        };
        Ok(Self { target: target.clone(), installation, logs, setup, stamps })
    }

    /// A process that initialises the runtime, and then waits for [`Process::begin`].
    pub fn spawn(&self, worker: usize, executor_cache: bool) -> Result<Process, SandboxError> {
        self.check_installation()?;
        let mut command =
            self.command(worker, executor_cache).while_trying_to("prepare the sandbox process")?;
        let program = command.get_program().to_owned();
        Process::spawn(&mut command, &self.setup)
            .while_trying_to(format_args!("run {}", program.display()))
    }

    /// What a process loads must not be reported under an older build.
    pub fn check_installation(&self) -> Result<(), SandboxError> {
        let changed = self.stamps.iter().find(|(path, stamp)| Stamp::of(path).ok() != *stamp);
        changed.map_or(Ok(()), |(path, _)| Err(SandboxError::InstallationChanged(path.clone())))
    }

    pub fn environment(&self) -> Result<Vec<(OsString, OsString)>, SandboxError> {
        let command = self.command(0, false).while_trying_to("prepare the sandbox process")?;
        let set = command.get_envs().filter_map(|(name, value)| Some((name.into(), value?.into())));
        Ok(set.collect())
    }

    fn command(&self, worker: usize, executor_cache: bool) -> io::Result<Command> {
        let mut command = match self.target.wrapper.split_first() {
            Some((wrapper, arguments)) => {
                let mut command = Command::new(wrapper);
                command.args(arguments).arg(&self.target.executable);
                // A sanitizer leaves files of its own in the working directory.
                if self.target.separate_allocations {
                    command.current_dir(self.logs.folder());
                }
                command
            }
            None => Command::new(&self.target.executable),
        };
        let output = self.logs.open_output(worker)?;
        // In a group of its own, Ctrl-C does not reach it, and one signal ends all that it started.
        command.arg(CHILD_COMMAND).process_group(0).stdout(output.try_clone()?).stderr(output);
        self.set_environment(&mut command, executor_cache)?;
        Ok(command)
    }

    pub fn set_environment(&self, command: &mut Command, executor_cache: bool) -> io::Result<()> {
        let (target, installation) = (&self.target, &self.installation);
        for (name, value) in &target.env {
            if value.is_empty() {
                command.env_remove(name)
            } else {
                command.env(name, value)
            };
        }
        let names = std::env::vars_os().map(|(name, _)| name).chain(target.env.keys().cloned());
        for name in names.filter(|name| is_secret(&name.to_string_lossy())) {
            command.env_remove(name);
        }
        let inherited = target.var("LD_LIBRARY_PATH");
        let library_path =
            installation.library_path().chain(inherited.iter().flat_map(split_paths));
        command
            .env("LD_LIBRARY_PATH", join_paths(library_path).map_err(io::Error::other)?)
            .env("ASCEND_HOME_PATH", &installation.home)
            .env("ASCEND_OPP_PATH", &installation.opp)
            .env("ASCEND_COREDUMP_SIGNAL", "none");
        let defaults: [(_, OsString); 4] = [
            ("ASCEND_AICPU_PATH", installation.home.clone().into()),
            ("ASCEND_PROCESS_LOG_PATH", self.logs.cann_folder().into()),
            ("ASCEND_WORK_PATH", self.logs.cann_folder().into()),
            ("ASCEND_LOG_DEVICE_FLUSH_TIMEOUT", "0".into()),
        ];
        command.envs(defaults.into_iter().filter(|(name, _)| target.var(name).is_none()));
        // One of the two caches is turned off by any value, even 0.
        if executor_cache {
            command.env_remove("DISABLE_L2_CACHE");
        } else {
            command.env("DISABLE_L2_CACHE", "1");
        }
        Ok(())
    }
}

fn is_secret(name: &str) -> bool {
    let owners = ["NPUFUZZ_", "GITCODE_", "GITHUB_", "GH_", "GITEE_"];
    let kinds = ["TOKEN", "SECRET", "PASSWORD", "TLS_KEY", "WEBHOOK"];
    owners.iter().any(|owner| name.starts_with(owner))
        && kinds.iter().any(|kind| name.contains(kind))
}

/// One library copied under two names would load twice, each copy with its own state.
fn without_copies(
    libraries: &[PathBuf],
    seen: &mut HashSet<String>,
) -> Result<Vec<PathBuf>, SandboxError> {
    let mut distinct = Vec::new();
    for library in libraries {
        if seen.insert(file_hash(library)?) {
            distinct.push(library.clone());
        }
    }
    Ok(distinct)
}
