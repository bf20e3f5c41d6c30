//! What the environment says about the machine. It is read once per process.

use std::env;
use std::ffi::CStr;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use super::status::MULTI_BIT_ECC;
use super::time_out::USUAL_STEP;
use crate::catalog::{BugSet, OPERATORS};

const MAX_DEVICES: usize = 1024;

pub struct Soc {
    pub name: &'static CStr,
    pub is_950: bool,
    pub cube_cores: usize,
    pub vector_cores: usize,
    /// The size of a vector core's on-chip buffer.
    pub buffer_bytes: usize,
    pub architecture: usize,
    /// What `aclrtMalloc` adds after rounding up to 32 bytes.
    pub allocation_padding: usize,
}

static ASCEND_910B: Soc = Soc {
    name: c"Ascend910B3",
    is_950: false,
    cube_cores: 20,
    vector_cores: 40,
    buffer_bytes: 196_608,
    architecture: 2201,
    allocation_padding: 32,
};

static ASCEND_950: Soc = Soc {
    name: c"Ascend950PR_9579",
    is_950: true,
    cube_cores: 28,
    vector_cores: 56,
    buffer_bytes: 253_952,
    architecture: 3510,
    allocation_padding: 0,
};

/// The release whose habits are followed where releases differ.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Release {
    V8_5,
    V9_0,
    V9_1,
}

const RELEASES: [(&str, Release); 3] =
    [("9.1", Release::V9_1), ("9.0", Release::V9_0), ("8.5", Release::V8_5)];

pub struct Settings {
    pub bugs: BugSet,
    pub release: Release,
    /// The operators whose kernels are not installed.
    pub missing_kernels: Vec<&'static str>,
    pub time_out_step: Duration,
    pub soc: &'static Soc,
    /// The physical id of each visible device.
    pub devices: Vec<usize>,
    /// Of a process, half in `aclInit` and half in its first `aclrtSetDevice` of each device.
    pub start_delay: Duration,
    /// Of each operator's first call in a process.
    pub load_delay: Duration,
    pub launch_delay: Duration,
    pub copy_ns_per_byte: f64,
    pub spins: bool,
    /// The vector cores that another stream's kernel holds while it waits for more.
    pub busy_cores: usize,
    pub sickness: Option<Sickness>,
    /// Entries of the executor cache; zero switches it off.
    pub cache_limit: usize,
}

/// A device that fails every launch with a hardware code.
pub struct Sickness {
    pub physical_id: usize,
    pub code: i32,
    pub while_exists: Option<PathBuf>,
}

impl Settings {
    pub fn from_environment() -> Result<Self, String> {
        let copy_ns_per_byte: f64 = number("NPUFUZZ_SIM_COPY_NS_PER_BYTE")?.unwrap_or(0.0);
        if !(0.0..=1e6).contains(&copy_ns_per_byte) {
            return Err("NPUFUZZ_SIM_COPY_NS_PER_BYTE must be from 0 to 1000000".to_owned());
        }
        let milliseconds =
            |name| number::<u32>(name).map(|ms| Duration::from_millis(ms.unwrap_or(0).into()));
        let launch_us: u32 = number("NPUFUZZ_SIM_LAUNCH_US")?.unwrap_or(0);
        let cache_limit = number("ACLNN_CACHE_LIMIT").ok().flatten().unwrap_or(10_000);
        let soc = choice("NPUFUZZ_SIM_SOC", [("910b", &ASCEND_910B), ("950", &ASCEND_950)])?;
        let busy_cores = number("NPUFUZZ_SIM_BUSY_CORES")?.unwrap_or(0);
        if busy_cores >= soc.vector_cores {
            return Err(format!("NPUFUZZ_SIM_BUSY_CORES must be below {}", soc.vector_cores));
        }
        let step_us: Option<NonZeroU32> = number("NPUFUZZ_SIM_TIME_OUT_STEP_US")?;
        Ok(Self {
            bugs: BugSet::parse(&text("NPUFUZZ_SIM_BUGS").unwrap_or_default())?,
            release: choice("NPUFUZZ_SIM_RELEASE", RELEASES)?,
            missing_kernels: missing_kernels()?,
            time_out_step: step_us.map_or(USUAL_STEP, |us| Duration::from_micros(us.get().into())),
            soc,
            devices: visible_devices()?,
            start_delay: milliseconds("NPUFUZZ_SIM_START_MS")?,
            load_delay: milliseconds("NPUFUZZ_SIM_LOAD_MS")?,
            launch_delay: Duration::from_micros(launch_us.into()),
            copy_ns_per_byte,
            spins: choice("NPUFUZZ_SIM_WAIT", [("sleep", false), ("spin", true)])?,
            busy_cores,
            sickness: Sickness::from_environment()?,
            cache_limit: if text("DISABLE_L2_CACHE").is_some() { 0 } else { cache_limit },
        })
    }

    pub fn version(&self) -> String {
        let named = RELEASES.iter().find(|(_, release)| *release == self.release);
        self.bugs.version().replacen(RELEASES[0].0, named.unwrap_or(&RELEASES[0]).0, 1)
    }

    /// What a process gets whose environment is wrong.
    pub fn without_devices() -> Self {
        Self {
            bugs: BugSet::default(),
            release: Release::V9_1,
            missing_kernels: Vec::new(),
            time_out_step: USUAL_STEP,
            soc: &ASCEND_910B,
            devices: Vec::new(),
            start_delay: Duration::ZERO,
            load_delay: Duration::ZERO,
            launch_delay: Duration::ZERO,
            copy_ns_per_byte: 0.0,
            spins: false,
            busy_cores: 0,
            sickness: None,
            cache_limit: 0,
        }
    }
}

impl Sickness {
    fn from_environment() -> Result<Option<Self>, String> {
        let code = number("NPUFUZZ_SIM_SICK_CODE")?.unwrap_or(MULTI_BIT_ECC);
        let while_exists = text("NPUFUZZ_SIM_SICK_WHILE").map(PathBuf::from);
        let physical_id = number("NPUFUZZ_SIM_SICK_DEVICE")?;
        Ok(physical_id.map(|physical_id| Self { physical_id, code, while_exists }))
    }

    pub fn affects(&self, physical_id: usize) -> bool {
        self.physical_id == physical_id
            && self.while_exists.as_ref().is_none_or(|file| file.exists())
    }
}

/// `ASCEND_RT_VISIBLE_DEVICES` is cut at its first entry that is unknown or out of order.
fn visible_devices() -> Result<Vec<usize>, String> {
    let count = number("NPUFUZZ_SIM_DEVICES")?.unwrap_or(1);
    if count > MAX_DEVICES {
        return Err(format!("NPUFUZZ_SIM_DEVICES is {count}; the limit is {MAX_DEVICES}"));
    }
    let Some(list) = text("ASCEND_RT_VISIBLE_DEVICES") else { return Ok((0..count).collect()) };
    let mut lowest = 0;
    let ascending = list.split(',').map_while(|entry| {
        let id = entry.parse().ok().filter(|id| (lowest..count).contains(id))?;
        lowest = id + 1;
        Some(id)
    });
    Ok(ascending.collect())
}

/// `NPUFUZZ_SIM_KERNELS` lists the installed ones: `all`, `none`, `NAME` and `-NAME`, left to right.
fn missing_kernels() -> Result<Vec<&'static str>, String> {
    let Some(list) = text("NPUFUZZ_SIM_KERNELS") else { return Ok(Vec::new()) };
    let all = || OPERATORS.iter().map(|operator| operator.name);
    let mut missing: Vec<_> = all().collect();
    for word in list.split(',').map(str::trim).filter(|word| !word.is_empty()) {
        let named = all().find(|name| *name == word.strip_prefix('-').unwrap_or(word));
        match (word, named) {
            ("all", _) => missing.clear(),
            ("none", _) => missing = all().collect(),
            (_, Some(name)) if word == name => missing.retain(|other| *other != name),
            (_, Some(name)) => missing.push(name),
            _ => return Err(format!("NPUFUZZ_SIM_KERNELS names the unknown operator `{word}`")),
        }
    }
    Ok(missing)
}

fn text(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn number<T: FromStr>(name: &str) -> Result<Option<T>, String> {
    let parse = |value: String| {
        value.trim().parse().map_err(|_| format!("{name} is `{value}`; set it to a number"))
    };
    text(name).map(parse).transpose()
}

/// The first option is the default.
fn choice<T: Copy, const N: usize>(name: &str, options: [(&str, T); N]) -> Result<T, String> {
    let Some(value) = text(name) else { return Ok(options[0].1) };
    let chosen = options.iter().find(|(word, _)| word.eq_ignore_ascii_case(value.trim()));
    chosen.map(|option| option.1).ok_or_else(|| {
        format!("{name} is `{value}`; set it to {}", options.map(|option| option.0).join(" or "))
    })
}
