//! Streams. Those of one device share its queue.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::{null_argument, put};
use crate::device::handle::Handle;
use crate::device::status::{RT_PARAM_INVALID, code};
use crate::device::{Stream, context, device_of};

#[unsafe(no_mangle)]
extern "C" fn aclrtCreateStream(stream: Option<&mut *mut Handle<Stream>>) -> i32 {
    code(|| {
        put(stream, Handle::create(Stream { device: context()?, has_failure_mode: false.into() }))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aclrtDestroyStream(stream: *const Handle<Stream>) -> i32 {
    // SAFETY: the caller passes null or a stream, and gives it up.
    unsafe {
        aclrtSynchronizeStream(stream.as_ref());
        aclrtDestroyStreamForce(stream)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aclrtDestroyStreamForce(stream: *const Handle<Stream>) -> i32 {
    // SAFETY: the caller passes null or a stream, and gives it up.
    unsafe { Handle::destroy(stream) }.map_or_else(null_argument, |_| 0)
}

/// A fault stops the device in either mode.
#[unsafe(no_mangle)]
extern "C" fn aclrtSetStreamFailureMode(stream: Option<&Handle<Stream>>, mode: u64) -> i32 {
    let Some(stream) = stream else { return null_argument() };
    if mode > 1 || stream.has_failure_mode.swap(true, Relaxed) {
        return error!(RT_PARAM_INVALID, "the failure mode is set once per stream, to 0 or 1");
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn aclrtSynchronizeStream(stream: Option<&Handle<Stream>>) -> i32 {
    aclrtSynchronizeStreamWithTimeout(stream, -1)
}

#[unsafe(no_mangle)]
extern "C" fn aclrtSynchronizeDevice() -> i32 {
    aclrtSynchronizeStream(None)
}

#[unsafe(no_mangle)]
extern "C" fn aclrtSynchronizeStreamWithTimeout(stream: Option<&Handle<Stream>>, ms: i32) -> i32 {
    let limit = match ms {
        -1 => None,
        1.. => Some(Duration::from_millis(ms as u64)),
        _ => return error!(RT_PARAM_INVALID, "the timeout is {ms}; it must be -1 or positive"),
    };
    code(|| device_of(stream)?.synchronise(limit))
}
