//! The Python process. It ends when its standard input closes.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use serde::de::DeserializeOwned;

/// The packed elements of each result that was asked for, or why PyTorch refuses the call.
pub(super) type Reply = Result<Vec<Option<Vec<u8>>>, String>;

pub(super) struct Worker {
    pub version: String,
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl Worker {
    pub fn start(python: &Path) -> io::Result<Self> {
        let modules = serde_json::to_string(&super::modules::load()?)?;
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
        writeln!(worker.requests, "{modules}")?;
        Ok(worker)
    }

    /// `tensors` follow the request as they are. So do the results, behind a line of their sizes.
    pub fn ask(&mut self, request: &serde_json::Value, tensors: &[u8]) -> io::Result<Reply> {
        self.requests.write_all(format!("{} {request}\n", tensors.len()).as_bytes())?;
        self.requests.write_all(tensors)?;
        let sizes = match self.read::<Result<Vec<Option<u64>>, String>>()? {
            Ok(sizes) => sizes,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let mut result = |size| {
            let mut bytes = Vec::new();
            self.replies.by_ref().take(size).read_to_end(&mut bytes).map(|_| bytes)
        };
        let results = sizes.into_iter().map(|size| size.map(&mut result).transpose());
        results.collect::<io::Result<_>>().map(Ok)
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
