//! The two phases of an operator: planning, the executor cache, and the launch.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::arguments::Call;
use super::{Fault, Launch, Run, Status, present};
use crate::device::fault::{KernelName, no_package};
use crate::device::handle::Handle;
use crate::device::queue::{Hardware, Task};
use crate::device::settings::Release;
use crate::device::status::{PARAM_NULLPTR, RUNTIME_ERROR};
use crate::device::{Stream, device_of, lock, process};

/// Exports both phases of each operator in a table. `MODULE::plan` gets copies of the arguments.
macro_rules! export {
    ($library:literal $($name:ident $header:literal $module:ident
        ($($parameter:ident: $kind:ident $([unless $bug:ident])?),*))*) => {$(
        #[allow(non_snake_case)]
        mod $name {
            use $crate::device::{Stream, handle::Handle, status::code};
            use $crate::kit::{arguments::*, *};

            #[unsafe(export_name = concat!(stringify!($name), "GetWorkspaceSize"))]
            unsafe extern "C" fn first_phase(
                $($parameter: $kind,)*
                size: Option<&mut u64>,
                executor: Option<&mut *mut Handle<Executor>>,
            ) -> i32 {
                let mut call = executor::begin(stringify!($name));
                $(
                    let call_for_key = &mut call;
                    $(
                        let mut forgotten = Call::default();
                        let call_for_key = if Bug::$bug.is_on() { &mut forgotten } else { call_for_key };
                    )?
                    let name = stringify!($parameter).trim_end_matches('_');
                    // SAFETY: the caller passes what the C signature says.
                    let $parameter = unsafe { $parameter.capture(name, call_for_key) };
                )*
                let mut arguments = Some(($($parameter,)*));
                code(|| executor::prepare(stringify!($name), call, size, executor, &mut || {
                    let ($($parameter,)*) = arguments.take().expect("a call is planned once");
                    super::$module::plan($($parameter),*)
                }))
            }

            #[unsafe(export_name = stringify!($name))]
            unsafe extern "C" fn second_phase(
                workspace: u64,
                size: u64,
                executor: *const Handle<Executor>,
                stream: Option<&Handle<Stream>>,
            ) -> i32 {
                // SAFETY: the caller passes null or an executor, and gives it up.
                code(|| unsafe { executor::launch(workspace, size, executor, stream) })
            }
        }
    )*};
}

type Kernel = Box<dyn Fn(&Launch) -> Run + Send + Sync>;

/// What a first phase decides. It holds no address, so the cache can use it again.
pub struct Plan {
    name: KernelName,
    workspace: u64,
    kernel: Kernel,
}

impl Plan {
    pub fn new(
        operator: &'static str,
        kernel: impl Fn(&Launch) -> Run + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: KernelName { operator, tiling_key: 0 },
            workspace: 0,
            kernel: Box::new(kernel),
        }
    }

    /// For a call with nothing to compute.
    pub fn nothing() -> Self {
        Self::new("Empty", |_| Ok(()))
    }

    /// Names the variant of the kernel in fault reports.
    pub fn with_tiling_key(self, tiling_key: u32) -> Self {
        Self { name: KernelName { tiling_key: tiling_key.into(), ..self.name }, ..self }
    }

    pub fn with_workspace(self, workspace: u64) -> Self {
        Self { workspace, ..self }
    }
}

pub struct Executor {
    plan: Arc<Plan>,
    addresses: Vec<u64>,
    /// Under which key the launch is to cache the plan.
    key: Option<Vec<i64>>,
    pub is_repeatable: AtomicBool,
}

static CACHE: Mutex<BTreeMap<Vec<i64>, Arc<Plan>>> = Mutex::new(BTreeMap::new());

/// Before 9.1 the option is read once, at the first call of an operator.
pub fn is_deterministic() -> bool {
    let process = process();
    let now = process.deterministic.load(Relaxed);
    let is_latched = process.settings.release < Release::V9_1;
    if is_latched { *process.first_deterministic.get_or_init(|| now) } else { now }
}

pub fn begin(operator: &str) -> Call {
    let delay = process().settings.load_delay;
    if !delay.is_zero() && lock(&process().loaded).insert(operator.to_owned()) {
        std::thread::sleep(delay);
    }
    let mode = is_deterministic().into();
    let key = || operator.bytes().map(i64::from).chain([mode]).collect();
    Call { key: (process().settings.cache_limit > 0).then(key), ..Call::default() }
}

/// A cache hit skips every check. A refusal leaves both results untouched.
#[inline(never)]
pub fn prepare(
    operator: &str,
    call: Call,
    size: Option<&mut u64>,
    executor: Option<&mut *mut Handle<Executor>>,
    plan: &mut dyn FnMut() -> Status<Plan>,
) -> Status {
    let (size, executor) = (present(size, "workspaceSize")?, present(executor, "executor")?);
    if process().settings.missing_kernels.contains(&operator) {
        return Err(no_package(operator));
    }
    let cached = call.key.as_ref().and_then(|key| lock(&CACHE).get(key).cloned());
    let (plan, key) = match cached {
        Some(plan) => (plan, None),
        None => {
            require!(!call.has_negative_size, "A tensor has a negative size.");
            let mut plan = plan()?;
            plan.workspace = plan.workspace.saturating_add(call.temporaries);
            (Arc::new(plan), call.key)
        }
    };
    *size = plan.workspace;
    let addresses = call.addresses;
    *executor = Handle::create(Executor { plan, addresses, key, is_repeatable: false.into() });
    Ok(())
}

/// Queues the kernel. The executor is consumed even if that fails, unless it is repeatable.
///
/// # Safety
/// `executor` is null or came from `prepare`.
#[inline(never)]
pub unsafe fn launch(
    workspace: u64,
    size: u64,
    executor: *const Handle<Executor>,
    stream: Option<&Handle<Stream>>,
) -> Status {
    // SAFETY: as the caller promises.
    let (plan, addresses, key) = unsafe {
        match executor.as_ref() {
            Some(kept) if kept.is_repeatable.load(Relaxed) => {
                (kept.plan.clone(), kept.addresses.clone(), None)
            }
            _ => present(Handle::destroy(executor), "executor")
                .map(|own| (own.plan, own.addresses, own.key))?,
        }
    };
    require!(workspace != 0 || size == 0 => PARAM_NULLPTR, "The workspace is null but its size is {size}.");
    require!(
        size >= plan.workspace,
        "The workspace has {size} bytes but needs {}.",
        plan.workspace
    );
    let failed = |code| error!(RUNTIME_ERROR, "Kernel launch failed, runtime result = {code}.");
    let mut device = device_of(stream).map_err(failed)?;
    device.check_health().map_err(failed)?;
    if let Some(key) = key {
        remember(key, plan.clone());
    }
    let kernel = plan.name;
    let work = Box::new(move |hardware: &mut Hardware| {
        let noise = hardware.memory.noise();
        let (memory, leftover) = (&hardware.memory, Cell::from_mut(&mut hardware.leftover));
        if plan.workspace > 0 {
            memory.mapped(workspace, plan.workspace as usize).ok_or(Fault::Unmapped)?;
        }
        let launch = Launch {
            memory,
            addresses: &addresses,
            workspace,
            noise,
            leftover,
            extra_time: Cell::default(),
        };
        (plan.kernel)(&launch)?;
        Ok(launch.extra_time.get())
    });
    device.enqueue(Task { kernel, work }, process().settings.launch_delay);
    Ok(())
}

fn remember(key: Vec<i64>, plan: Arc<Plan>) {
    let mut cache = lock(&CACHE);
    if cache.len() >= process().settings.cache_limit {
        cache.clear();
    }
    cache.insert(key, plan);
}
