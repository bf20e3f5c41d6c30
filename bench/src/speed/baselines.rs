//! What the farm is measured against: the programs in `baselines/`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use npufuzz_sandbox::Sandbox;
use tempfile::TempDir;

use super::script::Script;

pub(super) struct Baselines(TempDir);

/// One pass over some cases.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pass {
    pub per_case: Duration,
    pub accepted: u64,
}

impl Baselines {
    pub fn build() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("npufuzz-bench-").tempdir()?;
        fs::write(folder.path().join("bare.cpp"), include_str!("../../baselines/bare.cpp"))?;
        fs::write(folder.path().join("loop.py"), include_str!("../../baselines/loop.py"))?;
        let mut compiler = Command::new("c++");
        compiler.current_dir(&folder).args(["-std=c++17", "-O2", "bare.cpp", "-o", "bare", "-ldl"]);
        output(&mut compiler)?;
        Ok(Self(folder))
    }

    /// Each baseline calls the libraries that `like` has loaded, under the same settings.
    pub fn bare_loop(&self, like: &Sandbox, script: &Script) -> Result<Pass> {
        warm_pass(Command::new(self.file("bare")), like, script)
    }

    pub fn python_loop(&self, like: &Sandbox, script: &Script) -> Result<Pass> {
        let mut python = Command::new("python3");
        python.arg(self.file("loop.py"));
        warm_pass(python, like, script)
    }

    /// From starting a bare process to the end of its last call, and to its exit.
    pub fn process(&self, like: &Sandbox, script: &Script) -> Result<[Duration; 2]> {
        let mut command = set_up(Command::new(self.file("bare")), like, script, 1)?;
        let started = Instant::now();
        let mut child = command.stdout(Stdio::piped()).spawn()?;
        let line = child.stdout.take().and_then(|out| BufReader::new(out).lines().next());
        let called = started.elapsed();
        ensure!(child.wait()?.success() && line.is_some(), "{command:?} failed");
        Ok([called, started.elapsed()])
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }
}

/// The second of two.
fn warm_pass(command: Command, like: &Sandbox, script: &Script) -> Result<Pass> {
    let printed = output(&mut set_up(command, like, script, 2)?)?;
    let last = printed.lines().last().and_then(|line| line.split_once(' '));
    let (seconds, accepted) = last.context("a baseline printed no time")?;
    let per_case = Duration::try_from_secs_f64(seconds.parse()?)? / script.len.max(1);
    Ok(Pass { per_case, accepted: accepted.parse()? })
}

fn set_up(mut command: Command, like: &Sandbox, script: &Script, passes: u32) -> Result<Command> {
    command.args([script.calls.path(), script.images.path()]).arg(passes.to_string());
    command.args(&like.platform().libraries).envs(like.environment()?);
    Ok(command)
}

fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}; install it"))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed ({}): {errors}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
