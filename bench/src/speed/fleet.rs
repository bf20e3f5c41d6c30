//! A coordinator and an agent as processes of their own, so that the system accounts for each.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use npufuzz_proto::{Remote, request};
use npufuzz_sandbox::Target;
use serde::de::DeserializeOwned;
use tempfile::TempDir;
use tokio::runtime::Runtime;

pub(super) struct Fleet {
    pub coordinator: Process,
    pub remote: Remote,
    pub runtime: Runtime,
    url: String,
    pages: String,
    folder: TempDir,
}

/// Killed when dropped. An agent's sandboxes end with it.
pub(super) struct Process(Child);

impl Fleet {
    /// A coordinator with default settings and no agent, on free loopback ports.
    pub fn start(target: &Target) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("npufuzz-bench-").tempdir()?;
        let mut command = npufuzz(target, &folder);
        command.args(["coordinator", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]);
        command.arg("--state").arg(folder.path().join("state")).env_remove("NPUFUZZ_LOG");
        let mut coordinator = Process(command.stderr(Stdio::piped()).spawn()?);
        let log = coordinator.0.stderr.take().context("the coordinator has no log")?;
        let mut log = BufReader::new(log).lines().map_while(Result::ok);
        let mut address = |after| {
            let found = log.find_map(|line| Some(line.split_once(after)?.1.to_owned()));
            found.context("the coordinator did not start")
        };
        let (url, pages) = (address("connect to ")?, address("are at ")?);
        std::thread::spawn(move || log.for_each(drop));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self {
            coordinator,
            remote: Remote::new(&url, None, None)?,
            runtime,
            url,
            pages,
            folder,
        })
    }

    pub fn add_agent(&self, target: &Target, workers: u32) -> Result<Process> {
        let mut command = npufuzz(target, &self.folder);
        command.args(["agent", "--coordinator", &self.url]).env("NPUFUZZ_LOG", "error");
        command.arg("--cann-home").arg(&target.cann_home).envs(&target.env);
        command.arg("--memory-limit").arg(target.memory_limit.to_string());
        command
            .args(["--workers", &workers.to_string()])
            .args(target.host_only.then_some("--host-only"));
        // PyTorch is optional, and its time would be the figure.
        command.env("NPUFUZZ_PYTHON", "");
        command.arg("--spool").arg(self.folder.path().join("spool"));
        Ok(Process(command.spawn()?))
    }

    pub fn ask<T: DeserializeOwned>(&self, body: request::Body) -> Result<T> {
        let reply =
            self.runtime.block_on(async { self.remote.connect().await?.ask(body).await })?;
        Ok(serde_json::from_slice(&reply)?)
    }

    /// The sum over all its labels.
    pub fn metric(&self, name: &str) -> Result<f64> {
        let url = format!("{}/metrics", self.pages.trim_end_matches('/'));
        let request = ureq::get(url).config().proxy(None).build();
        let page = request.call()?.body_mut().read_to_string()?;
        let samples = page.lines().filter(|line| line.starts_with(name));
        Ok(samples.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum())
    }
}

fn npufuzz(target: &Target, folder: &TempDir) -> Command {
    let mut command = Command::new(&target.executable);
    command
        .env("TMPDIR", folder.path())
        .env_remove("NPUFUZZ_TOKEN")
        .env_remove("NPUFUZZ_TOKEN_FILE");
    command
}

impl Process {
    pub fn cpu_time(&self) -> Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0.id()))?;
        // User and system time are the 12th and 13th field after the name, in hundredths of a second.
        let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        let ticks: Result<u64, _> = fields.skip(11).take(2).map(str::parse::<u64>).sum();
        Ok(Duration::from_millis(ticks? * 10))
    }

    pub fn peak_mib(&self) -> f64 {
        mib(&format!("/proc/{}/status", self.0.id()), "VmHWM:")
    }

    /// With its children, each shared page counted once.
    pub fn family_mib(&self) -> f64 {
        let id = self.0.id().to_string();
        let threads = fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten();
        let children: String = threads
            .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
            .collect();
        let family = children.split_whitespace().chain([id.as_str()]);
        family.map(|id| mib(&format!("/proc/{id}/smaps_rollup"), "Pss:")).sum()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

/// A process that has just ended holds nothing.
fn mib(file: &str, key: &str) -> f64 {
    let text = fs::read_to_string(file).unwrap_or_default();
    let kib = text.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next());
    kib.and_then(|kib| kib.parse().ok()).unwrap_or(0.0) / 1024.0
}
