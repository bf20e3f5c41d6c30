//! Which functions are watched, and what is done at a call of each.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::CStr;

use crate::calls::{self, executors, framework_cache, handles};
use crate::linking::{Frame, Hook};
use crate::wire::Class;
use crate::{memory, runtime, state};

#[derive(Clone, Copy)]
pub enum Role {
    FirstPhase,
    SecondPhase,
    /// Device work or a write to device memory that is not followed in detail.
    OtherWork,
    /// One of the fixed functions, with what handles it.
    Known(fn(&Hook, &Frame) -> u64),
}

/// The starts of the names of [`Role::OtherWork`].
const OTHER_WORK: [&str; 27] = [
    "aclmdlExecute",
    "aclmdlRIExecute",
    "aclopCompileAndExecute",
    "aclopExec",
    "aclrtLaunchKernel",
    "aclrtMemcpy",
    "aclrtMemset",
    "aclrtRandomNum",
    "aclrtReduce",
    "aclrtValueWrite",
    "rtAicpuKernelLaunch",
    "rtCpuKernelLaunch",
    "rtFftsPlusTaskLaunch",
    "rtKernelLaunch",
    "rtLaunchKernel",
    "rtModelExecute",
    "rtVectorCoreKernelLaunch",
    "rtsLaunchCpuKernel",
    "rtsLaunchKernel",
    "HcclAllGather",
    "HcclAllReduce",
    "HcclAlltoAll",
    "HcclBatchSendRecv",
    "HcclBroadcast",
    "HcclRecv",
    "HcclReduce",
    "HcclScatter",
];

thread_local! {
    /// Whether the thread is within a watched function, whose own calls are not the program's.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// A quick test that every name with a role passes.
pub fn may_matter(name: &CStr) -> bool {
    let starts = ["acl", "Acl", "rt", "Hccl", "PTA", "InitPTA", "AddTensorAddr"];
    starts.iter().any(|start| name.to_bytes().starts_with(start.as_bytes()))
}

/// The operator whose first phase has this name.
pub fn operator_of(name: &str) -> Option<&str> {
    name.strip_suffix("GetWorkspaceSize").filter(|operator| operator.starts_with("aclnn"))
}

pub fn handle(hook: &Hook, frame: &Frame) -> u64 {
    /// An exception may leave the function too.
    struct Leave;
    impl Drop for Leave {
        fn drop(&mut self) {
            IS_INSIDE.set(false);
        }
    }
    if IS_INSIDE.replace(true) {
        return hook.call(frame);
    }
    let _leave = Leave;
    match hook.role {
        _ if state::settings().is_none() => hook.call(frame),
        Role::FirstPhase => calls::first_phase(hook, frame),
        Role::SecondPhase => calls::second_phase(hook, frame),
        Role::OtherWork => memory::other_work(hook, frame),
        Role::Known(handler) => handler(hook, frame),
    }
}

impl Role {
    /// `operators` are those whose first phases the same library has.
    pub fn of(name: &str, operators: &BTreeSet<&str>) -> Option<Self> {
        if operator_of(name).is_some() {
            Some(Self::FirstPhase)
        } else if operators.contains(name) {
            Some(Self::SecondPhase)
        } else if let Some(handler) = handler(name) {
            Some(Self::Known(handler))
        } else {
            OTHER_WORK.iter().any(|start| name.starts_with(start)).then_some(Self::OtherWork)
        }
    }

    /// At least as many words as the function takes on the stack.
    pub fn stack_words(self) -> usize {
        match self {
            Self::FirstPhase => 66,
            Self::OtherWork => 16,
            Self::SecondPhase | Self::Known(_) => 4,
        }
    }
}

fn handler(name: &str) -> Option<fn(&Hook, &Frame) -> u64> {
    // The setters of addresses are also exported with a capital.
    let setter = name.strip_prefix("aclSet").or(name.strip_prefix("AclSet"));
    Some(match (name, setter.unwrap_or_default()) {
        ("aclCreateTensor", _) => handles::create_tensor,
        ("aclInitTensor", _) => handles::init_tensor,
        ("aclCreateScalar", _) => handles::create_scalar,
        ("aclCreateIntArray", _) => |h, f| handles::create_array(h, f, Class::IntArray, 8),
        ("aclCreateFloatArray", _) => |h, f| handles::create_array(h, f, Class::FloatArray, 4),
        ("aclCreateBoolArray", _) => |h, f| handles::create_array(h, f, Class::BoolArray, 1),
        ("aclCreateTensorList", _) => |h, f| handles::create_list(h, f, Class::TensorList),
        ("aclCreateScalarList", _) => |h, f| handles::create_list(h, f, Class::ScalarList),
        ("aclDestroyTensor" | "aclDestroyTensorList", _)
        | ("aclDestroyScalar" | "aclDestroyScalarList", _)
        | ("aclDestroyIntArray" | "aclDestroyFloatArray" | "aclDestroyBoolArray", _) => {
            handles::destroy
        }
        (_, "RawTensorAddr") => handles::set_address,
        (_, "TensorAddr" | "InputTensorAddr" | "OutputTensorAddr") => executors::set_address,
        (_, "DynamicTensorAddr" | "DynamicInputTensorAddr" | "DynamicOutputTensorAddr") => {
            executors::set_member_address
        }
        (_, "AclOpExecutorRepeatable") => executors::set_repeatable,
        ("aclDestroyAclOpExecutor", _) => executors::destroy,
        ("InitPTACacheThreadLocal", _) => framework_cache::begin,
        ("AddTensorAddrToCachedList", _) => framework_cache::add_address,
        ("PTAGetExecCache", _) => framework_cache::find_by_hash,
        ("PTAFindExecCache", _) => framework_cache::find_by_bytes,
        ("aclrtMalloc" | "aclrtMallocAlign32", _) => memory::allocate,
        ("aclrtMemcpy", _) => memory::copy,
        ("aclrtMemcpyAsync" | "aclrtMemcpyAsyncWithCondition", _) => memory::copy_on_stream,
        ("aclrtMemset" | "aclrtMemsetAsync", _) => memory::fill,
        ("aclrtSynchronizeStream" | "aclrtSynchronizeStreamWithTimeout", _) => {
            runtime::wait_for_stream
        }
        ("aclrtSynchronizeDevice" | "aclrtSynchronizeDeviceWithTimeout", _) => {
            runtime::wait_for_device
        }
        ("aclrtSynchronizeEvent" | "aclrtSynchronizeEventWithTimeout", _) => {
            runtime::wait_for_event
        }
        ("aclrtSetDevice", _) => runtime::set_device,
        ("aclrtResetDevice" | "aclrtResetDeviceForce" | "aclFinalize", _) => runtime::reset,
        ("aclrtSetSysParamOpt" | "aclrtCtxSetSysParamOpt", _) => runtime::set_option,
        ("aclmdlRICaptureBegin", _) => runtime::begin_capture,
        ("aclmdlRICaptureEnd", _) => runtime::end_capture,
        _ => return None,
    })
}
