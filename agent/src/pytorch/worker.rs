//! The Python process. It ends when its standard input closes.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use serde::de::DeserializeOwned;

pub(super) struct Worker {
    pub version: String,
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl Worker {
    pub fn start(python: &Path) -> io::Result<Self> {
        let mut command = Command::new(python);
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.to_string_lossy().contains("TOKEN"))
        {
            command.env_remove(name);
        }
        let mut child = command
            .args(["-c", include_str!("worker.py")])
            // `-c` imports from the working directory first.
            .current_dir("/")
            // Or torch_npu would load, and open a device.
            .env("TORCH_DEVICE_BACKEND_AUTOLOAD", "0")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let (requests, replies) =
            child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let mut worker =
            Self { version: String::new(), child, requests, replies: BufReader::new(replies) };
        worker.version = worker.read().map_err(|_| io::Error::other("it cannot import torch"))?;
        Ok(worker)
    }

    pub fn ask<T: DeserializeOwned>(&mut self, request: &serde_json::Value) -> io::Result<T> {
        self.requests.write_all(format!("{request}\n").as_bytes())?;
        self.read()
    }

    fn read<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = String::new();
        self.replies.read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
