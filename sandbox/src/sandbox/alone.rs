//! A call in a process of its own, whose log therefore tells of no other call.
//!
//! CANN names a log file by its process, buffers the lines, and writes them from a thread five
//! times a second. So within one process nothing says which call a line belongs to.

use std::ffi::OsStr;
use std::process::Command;

use npufuzz_model::{CallOptions, Case, Observation, Signature};

use super::{FINISH_LIMIT, LOG_TAIL_BYTES, Sandbox};
use crate::SandboxError;
use crate::error::Context;

impl Sandbox {
    /// Drops the pending calls, makes this one in a fresh process, and ends that process. Also
    /// gives the end of what it printed and logged.
    pub fn call_alone(
        &mut self,
        signature: &Signature,
        case: &Case,
        options: &CallOptions,
    ) -> Result<(Observation, String), SandboxError> {
        self.cancel();
        self.operator(signature)?;
        self.restart()?;
        // The executor cache makes no difference to a first call, and would choose another worker.
        let options = CallOptions { executor_cache: false, ..*options };
        self.queue.place(case, &options)?;
        let (number, process) = (self.queue.pool.worker_number(), self.process_id());
        let mark = self.launcher.logs.mark(number);
        let observation = self.call(signature, case, &options)?;
        // Shutting the runtime down writes what is still buffered.
        self.queue.pool.finish_active(FINISH_LIMIT);
        let log = process.map(|id| self.launcher.logs.since(&mark, number, id, LOG_TAIL_BYTES));
        Ok((observation, log.unwrap_or_default()))
    }

    /// A program with the environment of the sandbox's processes, and so without the farm's secrets.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Result<Command, SandboxError> {
        let mut command = Command::new(program);
        self.launcher.set_environment(&mut command, false).while_trying_to("prepare a program")?;
        Ok(command)
    }

    /// Whether the installation has the headers that a program needs to call operators.
    pub fn has_headers(&self) -> bool {
        let home = &self.launcher.installation.home;
        let folders = ["include".to_owned(), format!("{}-linux/include", std::env::consts::ARCH)];
        let is_there = |header| folders.iter().any(|it| home.join(it).join(header).is_file());
        ["acl/acl.h", "aclnn/acl_meta.h"].into_iter().all(is_there)
    }
}
