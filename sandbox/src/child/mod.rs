//! The sandbox process. One thread makes every CANN call; the main thread watches over it.

mod acl;
mod arguments;
mod call;
mod crash;
mod kernel_limit;
mod libraries;
mod memory;
mod printed;
mod runtime;
mod tracer;
mod watchdog;

use std::ffi::c_void;
use std::fs::{self, File};
use std::io::{self, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use npufuzz_model::Ending;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::process::{Resource, Rlimit};

use self::call::Caller;
use self::libraries::Libraries;
use self::runtime::Runtime;
use crate::patience::Patience;
use crate::protocol::{self, Hello, Reply, Request, Setup, Start, VERSION};
use crate::shared::{Control, Shared};

/// What a program's main thread usually has, whatever the limits of this one are.
const STACK_BYTES: usize = 8 << 20;
const STACK_GUARD_BYTES: usize = 1 << 20;
/// About what the parent needs to study one reply and lay out the next call.
const SPIN: Duration = Duration::from_micros(200);

static PARENT: OnceLock<(UnixStream, Setup)> = OnceLock::new();
static SHARED: OnceLock<Shared> = OnceLock::new();

/// Serves the [`crate::Sandbox`] that started this process.
pub fn child_main() -> ! {
    match connect().and_then(|parent| Ok((PARENT.get_or_init(|| parent), spawn_caller()?))) {
        Ok(((socket, setup), caller)) => watchdog::watch(socket, setup, caller),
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

/// A thread of the standard library would catch a C++ exception after unwinding the vendor's
/// frames. With no handler on the stack, the C++ runtime aborts where the exception is thrown.
fn spawn_caller() -> io::Result<libc::pthread_t> {
    unsafe extern "C" {
        fn pthread_create(
            thread: *mut libc::pthread_t,
            attributes: *const libc::pthread_attr_t,
            entry: extern "C-unwind" fn(*mut c_void) -> *mut c_void,
            argument: *mut c_void,
        ) -> i32;
    }
    extern "C-unwind" fn entry(_: *mut c_void) -> *mut c_void {
        if let Some(Err(error)) = PARENT.get().map(|(socket, setup)| run(socket, setup)) {
            eprintln!("the sandbox process lost its parent: {error}");
        }
        crash::leave(1)
    }
    let (mut thread, mut attributes) = (0, MaybeUninit::uninit());
    // SAFETY: the attributes are initialised before use, and `entry` takes no argument.
    let status = unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), STACK_BYTES);
        libc::pthread_attr_setguardsize(attributes.as_mut_ptr(), STACK_GUARD_BYTES);
        pthread_create(&mut thread, attributes.as_ptr(), entry, std::ptr::null_mut())
    };
    if status == 0 { Ok(thread) } else { Err(io::Error::from_raw_os_error(status)) }
}

fn run(socket: &UnixStream, setup: &'static Setup) -> io::Result<()> {
    let libraries = Libraries::load(setup);
    let shared = receive_memory(socket)?;
    let shared = SHARED.get_or_init(|| shared);
    let Start { device } = protocol::receive(socket)?;
    let (runtime, platform) = match Runtime::open(&libraries, setup, device) {
        Ok(opened) => opened,
        Err(problem) => return protocol::send(socket, &Hello::Err(problem)),
    };
    // After the runtime has started, since it may install handlers of its own.
    crash::install();
    // Before the greeting, since it tells the parent whether replies hold traces.
    let mut caller = Caller::new(libraries, runtime, setup, shared.control());
    protocol::send(socket, &Hello::Ok(platform))?;
    serve(socket, shared, &mut caller)?;
    caller.shut_down();
    // A sanitizer reports from its exit handlers.
    crash::expect_exit();
    std::process::exit(0)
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

/// Returns when the parent asks the process to finish.
fn serve(socket: &UnixStream, shared: &Shared, caller: &mut Caller) -> io::Result<()> {
    let control = shared.control();
    let mut number = control.completed.load(SeqCst);
    let mut patience = Patience::default();
    while await_request(socket, control, number, &mut patience) {
        // SAFETY: the record is submitted and not completed, so the parent leaves it alone.
        let parts = unsafe { shared.parts(control.record(number)) };
        let reply = match postcard::from_bytes(parts.request).map_err(io::Error::other)? {
            Request::Locate { operator } => {
                Reply { library: caller.locate(operator), ..Reply::new(Ending::Accepted) }
            }
            Request::Scribble(zone) => caller.scribble(number, zone, parts.before, parts.after),
            Request::Call(call) => caller.call(number, &call, parts.before, parts.after),
        };
        postcard::to_slice(&reply, parts.reply).map_err(io::Error::other)?;
        number += 1;
        control.step.store(0, SeqCst);
        control.completed.store(number, SeqCst);
        if reply.last {
            // Resetting the device or running destructors could block on the failed task.
            crash::leave(0);
        }
        if (1..=number).contains(&control.wake_parent_at.load(SeqCst)) {
            control.wake_parent_at.store(0, SeqCst);
            protocol::wake(socket);
        }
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
