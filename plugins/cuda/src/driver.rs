//! Loading the driver, calling it, and explaining its errors.
//!
//! `cudarc` panics on a library or a symbol that is missing, so both are looked for before any call.
#![allow(unsafe_code)]

use cudarc::driver::sys::{self, CUresult};
use plugdock_sdk::{Code, Error, Process, Result};
use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

/// The version of the compiler that made the PTX.
const OLDEST: i32 = 12_000;

/// All that the plugin calls. Each is in every driver since CUDA 11.2.
pub(crate) const FUNCTIONS: &[&str] = &[
    "cuCtxPopCurrent_v2",
    "cuCtxPushCurrent_v2",
    "cuDeviceGet",
    "cuDeviceGetAttribute",
    "cuDeviceGetCount",
    "cuDeviceGetName",
    "cuDevicePrimaryCtxRelease_v2",
    "cuDevicePrimaryCtxRetain",
    "cuDeviceTotalMem_v2",
    "cuDriverGetVersion",
    "cuEventCreate",
    "cuEventDestroy_v2",
    "cuEventRecord",
    "cuEventSynchronize",
    "cuGetErrorName",
    "cuGetErrorString",
    "cuInit",
    "cuLaunchKernel",
    "cuMemAllocFromPoolAsync",
    "cuMemAlloc_v2",
    "cuMemFreeAsync",
    "cuMemFreeHost",
    "cuMemFree_v2",
    "cuMemHostAlloc",
    "cuMemPoolCreate",
    "cuMemPoolDestroy",
    "cuMemPoolSetAttribute",
    "cuMemPoolTrimTo",
    "cuMemcpyDtoDAsync_v2",
    "cuMemcpyDtoHAsync_v2",
    "cuMemcpyHtoDAsync_v2",
    "cuMemcpyPeerAsync",
    "cuMemsetD8Async",
    "cuModuleGetFunction",
    "cuModuleLoadData",
    "cuModuleUnload",
    "cuStreamCreate",
    "cuStreamDestroy_v2",
    "cuStreamSynchronize",
    "cuStreamWaitEvent",
];

pub(crate) const fn is_among(name: &str, names: &[&str]) -> bool {
    match names {
        [] => false,
        [first, rest @ ..] => {
            first.as_bytes().eq_ignore_ascii_case(name.as_bytes()) || is_among(name, rest)
        }
    }
}

/// Calls the driver, once `start` has succeeded. A function that was not looked for does not compile.
macro_rules! cuda {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        const { assert!($crate::driver::is_among(stringify!($function), $crate::driver::FUNCTIONS)) };
        $crate::driver::outcome(stringify!($function), cudarc::driver::sys::$function($($argument),*))
    }};
}
pub(crate) use cuda;

/// Loads the driver, once, and gives the process that it works in.
pub(crate) fn start() -> Result<Process> {
    static STARTED: OnceLock<Result<Process>> = OnceLock::new();
    let process = STARTED.get_or_init(|| load().map(|()| Process::current())).clone()?;
    ensure_current(process).map(|()| process)
}

#[inline]
pub(crate) fn ensure_current(process: Process) -> Result<()> {
    if process.is_current() {
        return Ok(());
    }
    Err(Code::FailedPrecondition.because(
        "CUDA does not work in a child that was forked after its parent started the driver; \
         fork earlier, or start a new program",
    ))
}

/// The newest CUDA that it supports, as 1000 × major + 10 × minor. Its library must have been found.
pub(crate) fn version() -> Result<i32> {
    let mut version = 0;
    // SAFETY: the pointer is writable.
    unsafe { cuda!(cuDriverGetVersion(&mut version)) }.map(|()| version)
}

fn load() -> Result<()> {
    let unavailable = |reason: String| Err(Code::Unavailable.because(reason));
    // SAFETY: a library of this name is NVIDIA's driver, and the pointer is writable.
    unsafe {
        if !sys::is_culib_present() {
            return unavailable("NVIDIA's driver, libcuda.so.1, is not installed".into());
        }
        let is_missing = |name: &&&str| sys::culib().get::<*const ()>(name.as_bytes()).is_err();
        if let Some(name) = FUNCTIONS.iter().find(is_missing) {
            return unavailable(format!(
                "the driver lacks {name}; it must support CUDA 12 or later"
            ));
        }
        let version = version()?;
        if version < OLDEST {
            let (major, minor) = (version / 1000, version % 1000 / 10);
            return unavailable(format!(
                "the driver supports CUDA {major}.{minor}, and must support 12 or later"
            ));
        }
        cuda!(cuInit(0)).map_err(|error| match error.code() {
            Code::Internal => error.with_code(Code::Unavailable),
            _ => error,
        })
    }
}

#[inline]
pub(crate) fn outcome(function: &str, result: CUresult) -> Result<()> {
    if result == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(explain(function, result)) }
}

#[cold]
fn explain(function: &str, result: CUresult) -> Error {
    let text = |look_up: unsafe fn(CUresult, *mut *const c_char) -> CUresult| {
        let mut text = std::ptr::null();
        // SAFETY: the driver gives a static string, or null for a code that it does not know.
        unsafe {
            look_up(result, &mut text);
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())
        }
    };
    let cause = match (text(sys::cuGetErrorName), text(sys::cuGetErrorString)) {
        (Some(name), Some(meaning)) => format!("{function} gave {name} ({meaning})"),
        _ => format!("{function} gave the error {}", result as u32),
    };
    match result {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Code::ResourceExhausted.because(cause),
        CUresult::CUDA_ERROR_NOT_INITIALIZED => Code::FailedPrecondition.because(format!(
            "{cause}, as it does in a child that was forked after its parent started the driver"
        )),
        // The driver repeats these to every call, from any library.
        CUresult::CUDA_ERROR_ECC_UNCORRECTABLE
        | CUresult::CUDA_ERROR_NVLINK_UNCORRECTABLE
        | CUresult::CUDA_ERROR_CONTAINED
        | CUresult::CUDA_ERROR_ILLEGAL_ADDRESS
        | CUresult::CUDA_ERROR_LAUNCH_TIMEOUT
        | CUresult::CUDA_ERROR_ASSERT
        | CUresult::CUDA_ERROR_HARDWARE_STACK_ERROR
        | CUresult::CUDA_ERROR_ILLEGAL_INSTRUCTION
        | CUresult::CUDA_ERROR_MISALIGNED_ADDRESS
        | CUresult::CUDA_ERROR_INVALID_ADDRESS_SPACE
        | CUresult::CUDA_ERROR_INVALID_PC
        | CUresult::CUDA_ERROR_LAUNCH_FAILED => Code::Internal.because(format!(
            "{cause}: earlier work on this GPU failed, its tensors are lost, and the process must be restarted to use it again"
        )),
        _ => Code::Internal.because(cause),
    }
}
