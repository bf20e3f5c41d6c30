//! The sandbox process. One thread makes every CANN call; the main thread watches over it.

mod acl;
mod arguments;
mod call;
mod crash;
mod kernel_limit;
mod libraries;
mod memory;
mod printed;
mod recovery;
mod runtime;
mod thread;
mod tracer;
mod watchdog;

use std::fs::{self, File};
use std::io::{self, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Release, SeqCst};
use std::time::{Duration, Instant};

use npufuzz_model::Ending;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::process::{Resource, Rlimit};

use self::call::Caller;
use self::libraries::Libraries;
use self::runtime::Runtime;
use crate::patience::Patience;
use crate::protocol::{self, Hello, Reply, Request, Setup, Start, VERSION};
use crate::shared::{Control, Shared};

/// About what the parent needs to study one reply and lay out the next call.
const SPIN: Duration = Duration::from_micros(200);

static PARENT: OnceLock<(UnixStream, Setup)> = OnceLock::new();
static SHARED: OnceLock<Shared> = OnceLock::new();

/// Serves the [`crate::Sandbox`] that started this process.
pub fn child_main() -> ! {
    match connect().and_then(|parent| Ok((PARENT.get_or_init(|| parent), thread::spawn(run)?))) {
        Ok(((socket, setup), ())) => watchdog::watch(socket, setup),
        Err(error) => {
            eprintln!(
                "this command is for npufuzz's own use, and cannot reach its parent: {error}"
            );
            std::process::exit(2)
        }
    }
}

fn connect() -> io::Result<(UnixStream, Setup)> {
    // The socket moves off standard input, where the library or its children might read it.
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.peer_addr()?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    let setup: Setup = protocol::receive(&socket)?;
    if setup.version != VERSION {
        return Err(io::Error::other("the program was replaced by another version; restart it"));
    }
    rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    // If the host does run out of memory, this is the process to lose. Not every kernel allows it.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    Ok((socket, setup))
}

fn run(socket: &UnixStream, setup: &'static Setup) -> io::Result<()> {
    let started = Instant::now();
    let libraries = Libraries::load(setup);
    let runtime = Runtime::initialise(&libraries, setup);
    let initialising = started.elapsed();
    let shared = receive_memory(socket)?;
    let shared = SHARED.get_or_init(|| shared);
    let Start { device } = protocol::receive(socket)?;
    let opening_since = Instant::now();
    let (runtime, platform) = match runtime.and_then(|runtime| runtime.open(&libraries, device)) {
        Ok(opened) => opened,
        Err(problem) => return protocol::send(socket, &Hello::Err(problem)),
    };
    // After the runtime has started, since it may install handlers of its own.
    crash::install();
    // Before the greeting, since it tells the parent whether replies hold traces.
    let caller = Caller::new(libraries, runtime, setup, shared.control());
    let start_time = initialising + opening_since.elapsed();
    shared.control().start_micros.store(start_time.as_micros().max(1) as u64, SeqCst);
    protocol::send(socket, &Hello::Ok(platform))?;
    serve(socket, shared, recovery::keep(caller))
}

fn receive_memory(socket: &UnixStream) -> io::Result<Shared> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    rustix::io::retry_on_intr(|| {
        rustix::net::recvmsg(
            socket,
            &mut [IoSliceMut::new(&mut [0])],
            &mut ancillary,
            RecvFlags::CMSG_CLOEXEC,
        )
    })?;
    let file = ancillary.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    match file {
        Some(file) => Shared::open(file),
        None => watchdog::await_end(),
    }
}

/// Exits when the parent asks the process to finish.
fn serve(socket: &UnixStream, shared: &Shared, caller: &mut Caller) -> io::Result<()> {
    let control = shared.control();
    let mut patience = Patience::default();
    for number in control.completed.load(SeqCst).. {
        if !await_request(socket, control, number, &mut patience) {
            break;
        }
        // SAFETY: the record is submitted and not completed, so the parent leaves it alone.
        let parts = unsafe { shared.parts(control.record(number)) };
        let reply = match postcard::from_bytes(parts.request).map_err(io::Error::other)? {
            Request::Locate { operator } => {
                Reply { library: caller.locate(operator), ..Reply::new(Ending::Accepted) }
            }
            Request::Scribble(zone) => caller.scribble(number, zone, parts.before, parts.after),
            Request::Call(call) => caller.call(number, &call, parts.before, parts.after),
            Request::Remember(call) => caller.remember(call.operator, parts.request, parts.before),
        };
        complete(socket, control, &reply, parts.reply)?;
    }
    caller.shut_down();
    // A sanitizer reports from its exit handlers.
    crash::expect_exit();
    std::process::exit(0)
}

/// Answers the oldest open request.
fn complete(
    socket: &UnixStream,
    control: &Control,
    reply: &Reply,
    place: &mut [u8],
) -> io::Result<()> {
    postcard::to_slice(reply, place).map_err(io::Error::other)?;
    control.step.store(0, Release);
    let completed = control.completed.fetch_add(1, SeqCst) + 1;
    if reply.last {
        // Resetting the device or running destructors could block on the failed task.
        crash::leave(0);
    }
    if (1..=completed).contains(&control.wake_parent_at.load(SeqCst)) {
        control.wake_parent_at.store(0, SeqCst);
        protocol::wake(socket);
    }
    Ok(())
}

fn await_request(
    mut socket: &UnixStream,
    control: &Control,
    number: u64,
    patience: &mut Patience,
) -> bool {
    let submitted = || control.submitted.load(SeqCst) > number;
    patience.spin(SPIN, submitted);
    while !submitted() {
        control.child_sleeps.store(true, SeqCst);
        if control.finish.load(SeqCst) {
            return false;
        }
        if !submitted() && matches!(socket.read(&mut [0; 64]), Ok(0)) {
            watchdog::await_end();
        }
        control.child_sleeps.store(false, SeqCst);
    }
    true
}
