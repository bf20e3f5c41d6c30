//! The opened runtime: one device, one stream, and the settings of the process.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::ptr::{null, null_mut};
use std::time::Duration;

use super::acl::{Acl, Handle};
use super::kernel_limit::{KernelLimit, Setters};
use super::libraries::Libraries;
use crate::Platform;
use crate::protocol::{MESSAGE_BYTES, Setup};

const ALREADY_INITIALISED: i32 = 100_002;
const DETERMINISM_OPTION: i32 = 0;
const TAKEN_CARD: &str = "In a container, no card that is mapped in may be bound to another one";
const PACKAGES: [&str; 6] =
    ["runtime", "opbase", "ops-math", "ops-nn", "ops-cv", "ops-transformer"];

pub(super) struct Runtime {
    pub acl: Acl,
    pub stream: Handle,
    device: i32,
    deterministic: bool,
    pub kernel_limit: KernelLimit,
}

impl Runtime {
    /// The error says what failed, and what to do about it.
    pub fn initialise(libraries: &Libraries, setup: &Setup) -> Result<Self, String> {
        let acl = Acl::find(libraries).map_err(|name| match libraries.failures.first() {
            Some(failure) => format!(
                "{failure}. Install what is missing (libascend_hal.so comes with the NPU driver), \
                 or add its folder to LD_LIBRARY_PATH"
            ),
            None => {
                format!("no library has `{name}`. Install the CANN toolkit, or correct --cann-home")
            }
        })?;
        let runtime = Self {
            acl,
            stream: null_mut(),
            device: 0,
            deterministic: false,
            kernel_limit: KernelLimit::default(),
        };
        runtime.call_init(setup).map(|()| runtime)
    }

    pub fn open(
        mut self,
        libraries: &Libraries,
        device: Option<u32>,
    ) -> Result<(Self, Platform), String> {
        let mut platform = Platform {
            devices: self.count_devices()?,
            versions: self.versions(),
            libraries: libraries.paths(),
            load_failures: libraries.failures.clone(),
            missing_functions: self.acl.missing(),
            chip: String::new(),
        };
        if let Some(device) = device {
            platform.chip = self.open_device(device)?;
        }
        self.take_message();
        Ok((self, platform))
    }

    /// Gives another thread the device's default context, which takes milliseconds once it is open.
    pub fn enter_context(&self) -> bool {
        // SAFETY: any number is allowed.
        unsafe { (self.acl.aclrtSetDevice)(self.device) == 0 }
    }

    fn call_init(&self, setup: &Setup) -> Result<(), String> {
        let config = setup
            .acl_config
            .as_ref()
            .and_then(|path| CString::new(path.as_os_str().as_bytes()).ok());
        // SAFETY: the argument is null or a C string.
        let status = unsafe { (self.acl.aclInit)(config.as_deref().map_or(null(), CStr::as_ptr)) };
        let status = if status == ALREADY_INITIALISED { 0 } else { status };
        self.require(
            "aclInit",
            status,
            &format!("Check that the driver is loaded and fits this CANN release. {TAKEN_CARD}"),
        )
    }

    fn count_devices(&self) -> Result<Option<u32>, String> {
        let Some(get_count) = self.acl.aclrtGetDeviceCount else { return Ok(None) };
        let mut count = 0;
        // SAFETY: the pointer is to a live `u32`.
        let status = unsafe { get_count(&mut count) };
        let remedy = format!(
            "Check `npu-smi info`, and that this user may open /dev/davinci_manager. {TAKEN_CARD}"
        );
        self.require("aclrtGetDeviceCount", status, &remedy).map(|()| Some(count))
    }

    fn versions(&self) -> BTreeMap<String, String> {
        let version = |package: &str| {
            let mut name = CString::new(package).ok()?.into_bytes_with_nul();
            let mut text = [0u8; 1024];
            // SAFETY: the name ends with NUL, and the function writes at most 128 bytes.
            let status = unsafe {
                self.acl.aclsysGetVersionStr?(name.as_mut_ptr().cast(), text.as_mut_ptr().cast())
            };
            let text = CStr::from_bytes_until_nul(&text)
                .ok()
                .filter(|text| status == 0 && !text.is_empty())?;
            Some((package.to_owned(), text.to_string_lossy().into_owned()))
        };
        PACKAGES.into_iter().filter_map(version).collect()
    }

    /// Returns the chip's name.
    fn open_device(&mut self, device: u32) -> Result<String, String> {
        self.take_message();
        self.device = device.try_into().unwrap_or(i32::MAX);
        let remedy = "Check --devices against `npu-smi info`; visible devices are numbered from 0";
        // SAFETY: any number is allowed.
        let status = unsafe { (self.acl.aclrtSetDevice)(self.device) };
        self.require(&format!("aclrtSetDevice({device})"), status, remedy)?;
        // SAFETY: the pointer is to a live handle.
        let status = unsafe { (self.acl.aclrtCreateStream)(&mut self.stream) };
        self.require("aclrtCreateStream", status, "Check the device's health with `npu-smi info`")?;
        // SAFETY: the function returns null or a C string.
        let chip = unsafe { text_at((self.acl.aclrtGetSocName)()) };
        if chip.is_empty() {
            return Err(
                "aclrtGetSocName names no chip. Check that the driver fits this CANN release"
                    .to_owned(),
            );
        }
        Ok(chip)
    }

    fn require(&self, function: &str, status: i32, remedy: &str) -> Result<(), String> {
        if status == 0 {
            return Ok(());
        }
        let message = self.take_message();
        Err(format!("{function} returned {status}. {remedy}.\n{message}").trim_end().to_owned())
    }

    /// Error text piles up until it is read.
    pub fn take_message(&self) -> String {
        // SAFETY: the function returns null or a C string, which is copied before the next call.
        let text =
            self.acl.aclGetRecentErrMsg.map_or_else(String::new, |read| unsafe { text_at(read()) });
        npufuzz_model::FaultText::shorten(&text, MESSAGE_BYTES)
    }

    /// nnopbase reads the process's option, while operator pages name the context's.
    pub fn set_deterministic(&mut self, on: bool) {
        if std::mem::replace(&mut self.deterministic, on) != on {
            for set in [self.acl.aclrtSetSysParamOpt, self.acl.aclrtCtxSetSysParamOpt]
                .into_iter()
                .flatten()
            {
                // SAFETY: both arguments are plain numbers.
                unsafe { set(DETERMINISM_OPTION, on.into()) };
            }
            self.take_message();
        }
    }

    pub fn limit_kernels(&mut self, limit: Duration) {
        let setters = Setters {
            microseconds: self.acl.aclrtSetOpExecuteTimeOutV2,
            seconds: self.acl.aclrtSetOpExecuteTimeOut,
        };
        if self.kernel_limit.set(limit, setters) {
            self.take_message();
        }
    }

    pub fn synchronise(&self, limit: Duration) -> i32 {
        // SAFETY: the stream is this runtime's.
        unsafe {
            match self.acl.aclrtSynchronizeStreamWithTimeout {
                Some(wait) => {
                    wait(self.stream, limit.as_millis().clamp(1, i32::MAX as u128) as i32)
                }
                None => (self.acl.aclrtSynchronizeStream)(self.stream),
            }
        }
    }

    pub fn close(&self) {
        // SAFETY: the stream and the device are this runtime's, and the process exits next.
        unsafe {
            self.acl.aclrtDestroyStream.map(|destroy| destroy(self.stream));
            self.acl.aclrtResetDevice.map(|reset| reset(self.device));
            self.acl.aclFinalize.map(|finalise| finalise());
        }
    }
}

/// # Safety
/// `pointer` is null or a C string.
unsafe fn text_at(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: as the caller vouches.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned()
}
