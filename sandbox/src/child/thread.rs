//! The thread that makes every CANN call.

use std::ffi::{c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::net::UnixStream;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use super::{PARENT, crash};
use crate::protocol::Setup;

/// What a program's main thread usually has, whatever the limits of this one are.
const STACK_BYTES: usize = 8 << 20;
const STACK_GUARD_BYTES: usize = 1 << 20;

static CALLING: AtomicUsize = AtomicUsize::new(0);

type Work = fn(&UnixStream, &'static Setup) -> io::Result<()>;

unsafe extern "C" {
    fn pthread_create(
        thread: *mut libc::pthread_t,
        attributes: *const libc::pthread_attr_t,
        entry: extern "C-unwind" fn(*mut c_void) -> *mut c_void,
        argument: *mut c_void,
    ) -> i32;
}

/// Starts a thread that is the calling one from now on, and whose end is that of the process.
///
/// A thread of the standard library would catch a C++ exception after unwinding the vendor's
/// frames. With no handler on the stack, the C++ runtime aborts where the exception is thrown.
pub(super) fn spawn(work: Work) -> io::Result<()> {
    let (mut thread, mut attributes) = (0, MaybeUninit::uninit());
    // SAFETY: the attributes are initialised before use, and `entry` takes a `Work`.
    let status = unsafe {
        libc::pthread_attr_init(attributes.as_mut_ptr());
        libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), STACK_BYTES);
        libc::pthread_attr_setguardsize(attributes.as_mut_ptr(), STACK_GUARD_BYTES);
        pthread_create(&mut thread, attributes.as_ptr(), entry, work as *mut c_void)
    };
    if status == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(status)) }
}

pub(super) fn is_calling() -> bool {
    // SAFETY: `pthread_self` has no precondition.
    unsafe { libc::pthread_self() as usize == CALLING.load(SeqCst) }
}

/// Only while a call runs, so that there is such a thread.
pub(super) fn signal_calling(signal: c_int) {
    // SAFETY: no calling thread is ever joined or detached, so its handle stays valid.
    unsafe { libc::pthread_kill(CALLING.load(SeqCst) as libc::pthread_t, signal) };
}

extern "C-unwind" fn entry(work: *mut c_void) -> *mut c_void {
    // SAFETY: `spawn` passes a `Work`, and `pthread_self` has no precondition.
    let (work, own) =
        unsafe { (std::mem::transmute::<*mut c_void, Work>(work), libc::pthread_self()) };
    CALLING.store(own as usize, SeqCst);
    if let Some(Err(error)) = PARENT.get().map(|(socket, setup)| work(socket, setup)) {
        eprintln!("the sandbox process lost its parent: {error}");
    }
    crash::leave(1)
}
