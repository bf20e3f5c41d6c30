//! The host's side of a launch.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char};
use std::sync::{LazyLock, Mutex, OnceLock};
use std::{ptr, slice};

use super::machine::ARGUMENT_BYTES;
use super::run::{self, Run};
use super::signals;
use super::trace::Extent;
use crate::device::fault::{KernelName, no_kernel};
use crate::device::handle::Handle;
use crate::device::pages::Window;
use crate::device::queue::{Hardware, Task};
use crate::device::status::{OUT_OF_MEMORY, RT_PARAM_INVALID, Status, code};
use crate::device::{Stream, context, device_of, lock, process, soc, thread};

const MAX_BLOCKS: u32 = 65_535;

type Entry = unsafe extern "C" fn(arguments: *mut u8);

/// A `vcKernel`.
#[repr(C)]
struct Request {
    name: *const c_char,
    tiling_key: u64,
    blocks: u32,
    entry: Option<Entry>,
    arguments: *const u8,
    argument_bytes: usize,
    extents: *const RequestedExtent,
    extent_count: usize,
    toolkit_path: *const c_char,
    batch_mode: u32,
}

/// A `vcExtent`.
#[repr(C)]
struct RequestedExtent {
    name: *const c_char,
    address: u64,
    bytes: u64,
}

/// A launch in the queue.
pub struct Kernel {
    pub name: KernelName,
    pub blocks: usize,
    pub entry: Entry,
    pub arguments: Vec<u8>,
    pub extents: Vec<Extent>,
    pub toolkit_path: Option<&'static str>,
    pub is_batch_mode: bool,
    pub window: &'static Window,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn vcLaunch(request: Option<&Request>, stream: Option<&Handle<Stream>>) -> i32 {
    code(|| {
        // SAFETY: the caller fills in the request as the header says.
        let kernel = unsafe { request.ok_or_else(null_argument)?.capture() }?;
        let name = kernel.name;
        if soc().is_950 {
            return Err(no_kernel(name.operator, "The vector core model is of the 910B alone."));
        }
        let work = Box::new(move |hardware: &mut Hardware| run::execute(&kernel, hardware));
        enqueue(Task { kernel: name, work }, stream)
    })
}

/// Devices use the same addresses, so the pointer is for the calling thread's device.
#[unsafe(no_mangle)]
extern "C" fn vcGlobal(address: u64) -> *mut u8 {
    let window = if signals::is_in_kernel() {
        Some(Run::current().kernel.window)
    } else {
        window(thread().device.get().unwrap_or(0))
    };
    window.filter(|_| address != 0).map_or(ptr::null_mut(), |window| window.pointer(address))
}

pub fn enqueue(task: Task, stream: Option<&Handle<Stream>>) -> Status {
    let mut device = device_of(stream)?;
    device.check_health()?;
    device.enqueue(task, process().settings.launch_delay);
    Ok(())
}

impl Request {
    /// # Safety
    /// Each pointer is null or points to what the header says.
    unsafe fn capture(&self) -> Status<Kernel> {
        let Self { tiling_key, blocks, argument_bytes, .. } = *self;
        if !(1..=MAX_BLOCKS).contains(&blocks) {
            return Err(error!(
                RT_PARAM_INVALID,
                "the block dim is {blocks}, not 1 to {MAX_BLOCKS}"
            ));
        }
        if argument_bytes > ARGUMENT_BYTES {
            return Err(error!(
                RT_PARAM_INVALID,
                "{argument_bytes} bytes of arguments are too many"
            ));
        }
        let window = window(context()?)
            .ok_or_else(|| error!(OUT_OF_MEMORY, "Failed to reserve addresses for kernels."))?;
        // SAFETY: as the caller promises.
        unsafe {
            let extent = |&RequestedExtent { name, address, bytes }| Extent {
                name: intern(name).unwrap_or("allocation"),
                address,
                bytes,
            };
            let operator = intern(self.name).ok_or_else(null_argument)?;
            Ok(Kernel {
                name: KernelName { operator, tiling_key },
                blocks: blocks as usize,
                entry: self.entry.ok_or_else(null_argument)?,
                arguments: array(self.arguments, argument_bytes)?.to_vec(),
                extents: array(self.extents, self.extent_count)?.iter().map(extent).collect(),
                toolkit_path: intern(self.toolkit_path).filter(|path| !path.is_empty()),
                is_batch_mode: self.batch_mode != 0,
                window,
            })
        }
    }
}

/// A device's window outlasts a reset, so that a pointer to an address never changes.
fn window(device: usize) -> Option<&'static Window> {
    static WINDOWS: LazyLock<Vec<OnceLock<Option<Window>>>> =
        LazyLock::new(|| process().devices.iter().map(|_| OnceLock::new()).collect());
    WINDOWS.get(device)?.get_or_init(Window::new).as_ref()
}

/// A lasting copy of a name. The same few come again and again, so none is ever freed.
///
/// # Safety
/// `text` is null or a C string.
pub unsafe fn intern(text: *const c_char) -> Option<&'static str> {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    // SAFETY: as the caller promises.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })?.to_string_lossy();
    let mut names = lock(&NAMES);
    names.get(&*text).copied().or_else(|| {
        let name: &str = text.into_owned().leak();
        names.insert(name);
        Some(name)
    })
}

/// # Safety
/// `start` is null or points to `len` values that outlive the slice.
pub unsafe fn array<'a, T>(start: *const T, len: usize) -> Status<&'a [T]> {
    match len {
        0 => Ok(&[]),
        _ if start.is_null() => Err(null_argument()),
        // SAFETY: as the caller promises.
        _ => Ok(unsafe { slice::from_raw_parts(start, len) }),
    }
}

pub fn null_argument() -> i32 {
    error!(RT_PARAM_INVALID, "an argument is a null pointer")
}
