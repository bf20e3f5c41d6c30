//! Checking a finding's reproducer, and taking the log of its call.
//!
//! The source is written here, from the case and the contract. None comes over the network.

use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use npufuzz_contract::Contract;
use npufuzz_model::{
    JobResult, Kind, MissingTool, ReproducerRun, ReproducerState, ServedBy, StraySite,
    TriageResult, TriageWork,
};
use npufuzz_policy::Reported;
use npufuzz_report::{DraftError, Reproducer};
use rustix::process::{Pid, Signal, kill_process_group};

use super::Shared;
use super::watch::Watched;
use crate::lab::{Device, DeviceError, Lab, Notebook};

/// The script limits each run itself; this is for a compiler or a driver that is stuck.
const LIMIT: Duration = Duration::from_secs(1800);
const POLL: Duration = Duration::from_millis(10);

pub(super) static HAS_COMPILER: LazyLock<bool> = LazyLock::new(|| is_installed("g++"));

#[derive(Debug, thiserror::Error)]
pub(super) enum CheckError {
    #[error(transparent)]
    Device(#[from] DeviceError),
    #[error("cannot write the reproducer: {0}")]
    Write(#[from] DraftError),
    #[error("cannot run the reproducer: {0}")]
    Run(#[from] io::Error),
}

pub(super) struct Check<'a> {
    pub work: &'a TriageWork,
    pub contract: Arc<Contract>,
    pub served_by: &'a ServedBy,
    pub shared: &'a Shared,
    pub device_number: u32,
}

fn is_installed(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
}

impl Check<'_> {
    pub fn run(
        &self,
        device: &mut Watched<'_>,
        notebook: &mut Notebook,
    ) -> Result<Reported, CheckError> {
        let (hit, signature) = (&self.work.hit, &self.contract.signature);
        let (mut case, mut control) = (hit.case.clone(), self.work.reproducer_control().cloned());
        for case in control.iter_mut().chain([&mut case]) {
            signature.conform(case).map_err(DraftError::from)?;
        }
        let (mut run, mut result) = (ReproducerRun::default(), TriageResult::of(self.work));
        let mut lab = Lab::new(device, self.contract.clone(), &self.shared.lab, notebook);
        lab.load_operator()?;
        if let Some(control) = &control {
            run.control = Some(lab.call(control, &lab.options(control))?.ending);
        }
        // A call that leaves no error text logs nothing either, and a hang would cost its time-out.
        let (options, kind) = (lab.options(&case), hit.signature.kind);
        if kind == Kind::HostCrash || kind != Kind::Hang && !hit.message.is_empty() {
            result.log = device.log_of_call(signature, &case, &options)?;
        }
        run.missing = self.missing_tool(device);
        if run.missing.is_none() {
            self.try_both(device, options.timeout, &mut run)?;
        }
        let mut reported = Reported::from(JobResult { triage: Some(result), ..Default::default() });
        reported.reproducer = Some(run);
        Ok(reported)
    }

    fn missing_tool(&self, device: &Watched<'_>) -> Option<MissingTool> {
        let signature = &self.work.hit.signature;
        let needs_sanitizer =
            signature.kind == Kind::Sanitizer && StraySite::of(signature).is_none();
        if !*HAS_COMPILER {
            Some(MissingTool::Compiler)
        } else if !device.sandbox().has_headers() {
            Some(MissingTool::Headers)
        } else {
            (needs_sanitizer && !is_installed("mssanitizer")).then_some(MissingTool::Sanitizer)
        }
    }

    /// Plain contents make the shorter program, so the case's own come second.
    fn try_both(
        &self,
        device: &mut Watched<'_>,
        timeout: Duration,
        run: &mut ReproducerRun,
    ) -> Result<(), CheckError> {
        let (work, mut tried) = (self.work, None);
        for is_exact in [false, true] {
            let control = work.reproducer_control();
            let reproducer =
                Reproducer::new(&self.contract, &work.hit, control, work.reliability, is_exact)?;
            if tried.as_ref() == Some(&reproducer) {
                break;
            }
            let (status, output) = self.run_script(device, &reproducer, timeout)?;
            run.output = Reproducer::own_lines(&output);
            if status == Some(Reproducer::REPRODUCED) {
                (run.state, run.exact_contents) = (ReproducerState::Reproduces, is_exact);
                return Ok(());
            }
            tracing::debug!("the reproducer of {} ends with {status:?}: {output}", work.finding);
            tried = Some(reproducer);
        }
        tracing::warn!("the reproducer of {} does not reproduce it", work.finding);
        run.state = ReproducerState::Fails;
        Ok(())
    }

    fn run_script(
        &self,
        device: &mut Watched<'_>,
        reproducer: &Reproducer,
        timeout: Duration,
    ) -> Result<(Option<i32>, String), CheckError> {
        let folder = tempfile::Builder::new().prefix("npufuzz-reproducer-").tempdir()?;
        let mut command = device.sandbox().command("bash").map_err(DeviceError::from)?;
        command.arg(reproducer.write_to(folder.path())?);
        command.args(self.served_by.vendor.iter().flat_map(|name| ["--vendor", name.as_str()]));
        // What the script leaves when it is killed then goes with this folder.
        command.env("TMPDIR", folder.path()).env("REPRO_DEVICE", self.device_number.to_string());
        match self.work.hit.signature.kind {
            Kind::Hang => command.env("REPRO_SECONDS", timeout.as_secs_f64().ceil().to_string()),
            _ => command.env_remove("REPRO_SECONDS"),
        };
        // A driver that takes few processes must have room for the reproducer.
        device.vacate()?;
        if self.work.hit.signature.kind == Kind::DeviceFault {
            device.note_fault();
        }
        let output = folder.path().join("output");
        let status = self.wait_for(command, &output)?;
        Ok((status, String::from_utf8_lossy(&fs::read(output)?).into_owned()))
    }

    fn wait_for(&self, mut command: Command, output: &Path) -> Result<Option<i32>, CheckError> {
        let output = File::create(output)?;
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        let (mut child, started) = (command.process_group(0).spawn()?, Instant::now());
        while !self.shared.stop.is_cancelled() && started.elapsed() < LIMIT {
            if let Some(status) = child.try_wait()? {
                return Ok(status.code());
            }
            std::thread::sleep(POLL);
        }
        // The leader is not reaped yet, so the group is still its own.
        kill_process_group(Pid::from_child(&child), Signal::KILL).map_err(io::Error::from)?;
        child.wait()?;
        if self.shared.stop.is_cancelled() {
            return Err(DeviceError::Interrupted.into());
        }
        Err(io::Error::from(io::ErrorKind::TimedOut).into())
    }
}
