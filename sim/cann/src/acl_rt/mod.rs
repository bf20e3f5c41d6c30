//! `libacl_rt.so`: start-up, devices and options.

mod memory;
mod stream;

use std::ffi::{CStr, CString, c_char};
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex, MutexGuard, OnceLock};
use std::thread::sleep;
use std::time::Duration;

use crate::catalog::PACKAGES;
use crate::device::queue::Device;
use crate::device::settings::Settings;
use crate::device::status::*;
use crate::device::time_out::TimeOut;
use crate::device::{Process, Thread, context, lock, process, soc, thread};

const INVALID_FILE: i32 = 100_003;

#[unsafe(no_mangle)]
fn rt_sim_process() -> &'static Process {
    static PROCESS: LazyLock<Process> = LazyLock::new(|| {
        let (settings, misconfigured) = match Settings::from_environment() {
            Ok(settings) => (settings, None),
            Err(problem) => (Settings::without_devices(), Some(problem)),
        };
        Process {
            devices: settings.devices.iter().map(|&id| Mutex::new(Device::new(id))).collect(),
            time_out: Mutex::new(TimeOut::new(Duration::ZERO, settings.time_out_step)),
            settings,
            misconfigured,
            initialised: false.into(),
            opened: Mutex::default(),
            loaded: Mutex::default(),
            deterministic: false.into(),
            first_deterministic: OnceLock::new(),
        }
    });
    &PROCESS
}

#[unsafe(no_mangle)]
fn rt_sim_thread() -> *const Thread {
    // Never dropped, since a program's static destructors may still call the runtime.
    thread_local!(static THREAD: ManuallyDrop<Thread> = ManuallyDrop::default());
    THREAD.with(|thread| &raw const **thread)
}

#[unsafe(no_mangle)]
extern "C" fn aclInit(_config: *const c_char) -> i32 {
    code(|| {
        check_configuration()?;
        if process().initialised.swap(true, Relaxed) {
            return Err(REPEAT_INITIALIZE);
        }
        sleep(process().settings.start_delay / 2);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn aclFinalize() -> i32 {
    process().initialised.store(false, Relaxed);
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aclsysGetVersionStr(package: *const c_char, version: *mut c_char) -> i32 {
    code(|| {
        check_configuration()?;
        if package.is_null() || version.is_null() {
            return Err(null_argument());
        }
        // SAFETY: the caller passes a C string.
        let package = unsafe { CStr::from_ptr(package) }.to_string_lossy().replace('_', "-");
        if !PACKAGES.contains(&&*package) {
            return Err(INVALID_FILE);
        }
        let text = process().settings.version() + "\0";
        // SAFETY: the caller's buffer holds 128 bytes, and no version is longer.
        unsafe { ptr::copy_nonoverlapping(text.as_ptr().cast(), version, text.len()) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn aclGetRecentErrMsg() -> *const c_char {
    let text = thread().errors.take();
    if text.is_empty() {
        return ptr::null();
    }
    thread().last_read.replace(CString::new(text).unwrap_or_default());
    thread().last_read.borrow().as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn aclrtGetSocName() -> *const c_char {
    soc().name.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn aclrtGetDeviceCount(count: Option<&mut u32>) -> i32 {
    code(|| check_configuration().and_then(|()| put(count, process().devices.len() as u32)))
}

#[unsafe(no_mangle)]
extern "C" fn aclrtGetDeviceInfo(id: i32, attribute: i32, value: Option<&mut i64>) -> i32 {
    code(|| {
        drop(device(id)?);
        let known = match attribute {
            101 | 102 => soc().cube_cores,
            201 => soc().vector_cores,
            204 => soc().buffer_bytes,
            601 => soc().architecture,
            _ => return Err(error!(RT_PARAM_INVALID, "device attribute {attribute} is unknown")),
        };
        put(value, known as i64)
    })
}

#[unsafe(no_mangle)]
extern "C" fn aclrtSetDevice(id: i32) -> i32 {
    code(|| {
        device(id)?.users += 1;
        if lock(&process().opened).insert(id) {
            sleep(process().settings.start_delay / 2);
        }
        thread().device.set(Some(id as usize));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn aclrtGetDevice(id: Option<&mut i32>) -> i32 {
    code(|| put(id, context()? as i32))
}

#[unsafe(no_mangle)]
extern "C" fn aclrtResetDevice(id: i32) -> i32 {
    code(|| reset(id, 1))
}

#[unsafe(no_mangle)]
extern "C" fn aclrtResetDeviceForce(id: i32) -> i32 {
    code(|| reset(id, usize::MAX))
}

#[unsafe(no_mangle)]
extern "C" fn aclrtSetSysParamOpt(option: i32, value: i64) -> i32 {
    match (option, value) {
        (0, 0..=3) => process().deterministic.store(value != 0, Relaxed),
        (1, 0..=1) => {}
        _ => return error!(RT_PARAM_INVALID, "option {option} cannot be {value}"),
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn aclrtCtxSetSysParamOpt(option: i32, value: i64) -> i32 {
    context().err().unwrap_or_else(|| aclrtSetSysParamOpt(option, value))
}

#[unsafe(no_mangle)]
extern "C" fn aclrtSetOpExecuteTimeOut(seconds: u32) -> i32 {
    aclrtSetOpExecuteTimeOutV2(u64::from(seconds) * 1_000_000, Some(&mut 0))
}

#[unsafe(no_mangle)]
extern "C" fn aclrtSetOpExecuteTimeOutV2(micros: u64, actual: Option<&mut u64>) -> i32 {
    let time_out = TimeOut::new(Duration::from_micros(micros), process().settings.time_out_step);
    code(|| {
        put(actual, time_out.in_effect.as_micros() as u64)?;
        *lock(&process().time_out) = time_out;
        Ok(())
    })
}

/// Waits for unfinished tasks. The last user's reset frees all memory and clears a fault.
fn reset(id: i32, users: usize) -> Status {
    let mut device = device(id)?;
    let _ = device.synchronise(None);
    device.users = device.users.saturating_sub(users);
    if device.users == 0 {
        *device = Device::new(device.physical_id);
    }
    Ok(())
}

fn device(id: i32) -> Status<MutexGuard<'static, Device>> {
    check_configuration()?;
    let devices = &process().devices;
    let device = devices.get(id as usize).ok_or_else(|| {
        error!(INVALID_DEVICE, "device id {id} is invalid, valid range is [0, {})", devices.len())
    })?;
    Ok(lock(device))
}

fn check_configuration() -> Status {
    process().misconfigured.as_ref().map_or(Ok(()), |why| Err(error!(INVALID_PARAM, "{why}")))
}

fn put<T>(place: Option<&mut T>, value: T) -> Status {
    *place.ok_or_else(null_argument)? = value;
    Ok(())
}

fn null_argument() -> i32 {
    error!(INVALID_PARAM, "an argument is a null pointer")
}
