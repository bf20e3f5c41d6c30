//! One child process and the socket to it.

use std::io::{self, IoSlice, Read};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

use crate::protocol::{self, Hello, Setup, Start};
use crate::shared::Shared;

/// A real runtime needs seconds to open a device, and much longer on a busy host.
const START_LIMIT: Duration = Duration::from_secs(180);
/// A process inside the driver may outlast SIGKILL.
const REAP_LIMIT: Duration = Duration::from_secs(30);

pub(crate) struct Process {
    /// Absent once it has been ended.
    child: Option<Child>,
    socket: UnixStream,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Event {
    Woken,
    Silence,
    Gone,
}

impl Process {
    pub fn spawn(command: &mut Command, setup: &Setup) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let child = command.stdin(OwnedFd::from(theirs)).spawn();
        // While the command holds the child's end, the child's death would not close the socket.
        command.stdin(Stdio::null());
        let process = Self { child: Some(child?), socket };
        // A child that is already dead is found out by `hello`, which can say why.
        let _ = protocol::send(&process.socket, setup);
        Ok(process)
    }

    pub fn id(&self) -> Option<u32> {
        self.child.as_ref().map(Child::id)
    }

    /// Hands over the shared memory, and lets the process open its device.
    pub fn begin(&self, shared: &Shared, device: Option<u32>) {
        let (files, mut space) =
            ([shared.file()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
        let mut ancillary = SendAncillaryBuffer::new(&mut space);
        ancillary.push(SendAncillaryMessage::ScmRights(&files));
        // As in `spawn`, a failure shows in `hello`.
        let _ = rustix::net::sendmsg(
            &self.socket,
            &[IoSlice::new(&[0])],
            &mut ancillary,
            SendFlags::NOSIGNAL,
        );
        let _ = protocol::send(&self.socket, &Start { device });
    }

    pub fn hello(&self) -> io::Result<Hello> {
        crate::stopping::await_word(&self.socket, START_LIMIT)?;
        self.socket.set_read_timeout(Some(START_LIMIT))?;
        protocol::receive(&self.socket)
    }

    pub fn wake(&self) {
        protocol::wake(&self.socket);
    }

    pub fn wait(&self, limit: Duration) -> Event {
        let limit = Timespec::try_from(limit).ok();
        match rustix::event::poll(&mut [PollFd::new(&self.socket, PollFlags::IN)], limit.as_ref()) {
            Ok(1..) => match (&self.socket).read(&mut [0; 64]) {
                Ok(1..) => Event::Woken,
                _ => Event::Gone,
            },
            // Something that it forked may be holding the socket open.
            _ if self.has_exited() => Event::Gone,
            _ => Event::Silence,
        }
    }

    /// Kills the process and all that it started. The status is its own if it had already died.
    pub fn end(&mut self) -> Option<ExitStatus> {
        let group = Pid::from_child(self.child.as_ref()?);
        // The leader is not reaped yet, so the id cannot have passed to another group.
        let _ = rustix::process::kill_process_group(group, Signal::KILL);
        let exited = self.exits_within(REAP_LIMIT);
        let mut child = self.child.take()?;
        if !exited {
            std::thread::spawn(move || child.wait());
            return None;
        }
        child.wait().ok()
    }

    pub fn exits_within(&self, limit: Duration) -> bool {
        let started = Instant::now();
        while !self.has_exited() {
            if started.elapsed() > limit {
                return false;
            }
            std::thread::sleep((started.elapsed() / 8).min(Duration::from_millis(20)));
        }
        true
    }

    fn has_exited(&self) -> bool {
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        self.child.as_ref().is_none_or(|child| {
            !matches!(rustix::process::waitid(WaitId::Pid(Pid::from_child(child)), peek), Ok(None))
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}
