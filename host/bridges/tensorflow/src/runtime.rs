//! TensorFlow's status functions: its own, or else the shim's.

use crate::interface::{Status, Text};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use plugdock::sdk::Path;
use plugdock::{Code, Error, Result};
use std::ffi::{CStr, CString, c_int};
use std::mem::ManuallyDrop;
use std::sync::OnceLock;

const FRAMEWORK: &str = "libtensorflow_framework.so.2";
static SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shim.so"));

pub(crate) struct Runtime {
    library: ManuallyDrop<Library>,
    set_status: unsafe extern "C" fn(Status, c_int, Text),
}

fn loader_error(error: libloading::Error) -> Error {
    Code::FailedPrecondition.because(
        std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string),
    )
}

impl Runtime {
    fn of(library: Library) -> Result<Self> {
        // SAFETY: that is its type.
        let set_status = *unsafe { library.get("TF_SetStatus") }.map_err(loader_error)?;
        Ok(Self { library: ManuallyDrop::new(library), set_status })
    }

    /// That of the TensorFlow in this process.
    pub(crate) fn existing() -> Option<&'static Self> {
        static FOUND: OnceLock<Runtime> = OnceLock::new();
        FOUND.get().or_else(|| {
            // Python keeps its symbols to itself, so a plugin cannot leave them to the loader. A program
            // that has linked it statically has them itself.
            // SAFETY: nothing is loaded.
            let loaded = unsafe { Library::open(Some(FRAMEWORK), RTLD_NOW | libc::RTLD_NOLOAD) };
            let found = Self::of(loaded.unwrap_or_else(|_| Library::this())).ok()?;
            Some(FOUND.get_or_init(|| found))
        })
    }

    /// The same, or else the shim, which then stays in the process for good.
    pub(crate) fn existing_or_shim() -> Result<&'static Self> {
        static SHIMMED: OnceLock<Result<()>> = OnceLock::new();
        if Self::existing().is_none() {
            SHIMMED
                .get_or_init(load_shim)
                .clone()
                .map_err(|error| error.context("cannot load the stand-in for TensorFlow"))?;
        }
        Self::existing().ok_or_else(|| {
            Code::Internal.because("the stand-in for TensorFlow was loaded, and cannot be found")
        })
    }

    /// # Safety
    ///
    /// `F` is the function's type.
    unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the caller's promise, and the library is never unloaded.
        unsafe { self.library.get::<F>(name) }.map(|symbol| *symbol).map_err(loader_error)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        // SAFETY: it is not called.
        unsafe { self.function::<fn()>(name) }.is_ok()
    }

    /// # Safety
    ///
    /// `status` is one of this runtime's.
    pub(crate) unsafe fn set(&self, status: Status, outcome: Result<(), &Error>) {
        let (code, message) =
            outcome.err().map_or((0, ""), |error| (error.code().to_raw(), error.message()));
        let message = CString::new(message.replace('\0', "\\0")).unwrap_or_default();
        // SAFETY: the caller's promise; the message is copied.
        unsafe { (self.set_status)(status, code, message.as_ptr()) };
    }

    pub(crate) fn statuses(&self) -> Result<Statuses> {
        // SAFETY: those are their types.
        unsafe {
            Ok(Statuses {
                new: self.function("TF_NewStatus")?,
                delete: self.function("TF_DeleteStatus")?,
                code: self.function("TF_GetCode")?,
                message: self.function("TF_Message")?,
            })
        }
    }
}

/// For the side that calls a plugin.
#[derive(Clone, Copy)]
pub(crate) struct Statuses {
    new: unsafe extern "C" fn() -> Status,
    delete: unsafe extern "C" fn(Status),
    code: unsafe extern "C" fn(Status) -> c_int,
    message: unsafe extern "C" fn(Status) -> Text,
}

impl Statuses {
    /// Gives what `entry` returns, and what it has put in its status.
    pub(crate) fn both<T>(&self, entry: impl FnOnce(Status) -> T) -> (T, Result<()>) {
        // SAFETY: the status lives from the first call to the last, and its message is copied.
        unsafe {
            let status = (self.new)();
            let (value, code) = (entry(status), (self.code)(status));
            let failure = || {
                Code::from_raw(code)
                    .because(CStr::from_ptr((self.message)(status)).to_string_lossy().into_owned())
            };
            let outcome = if code == 0 { Ok(()) } else { Err(failure()) };
            (self.delete)(status);
            (value, outcome)
        }
    }

    pub(crate) fn call<T>(&self, entry: impl FnOnce(Status) -> T) -> Result<T> {
        let (value, outcome) = self.both(entry);
        outcome.map(|()| value)
    }
}

fn load_shim() -> Result<()> {
    extern "C" fn code_of_errno(errno: c_int) -> c_int {
        Error::from(std::io::Error::from_raw_os_error(errno)).code().to_raw()
    }
    let path = crate::sys::lasting_file("plugdock-tensorflow-shim", SHIM)?;
    // SAFETY: the shim is ours, and that is its function's type.
    unsafe {
        // Global, for the plugins that do not name TensorFlow's library.
        let shim = Library::open(Some(path), RTLD_NOW | RTLD_GLOBAL);
        type Connect =
            unsafe extern "C" fn(unsafe extern "C" fn(c_int, Text), extern "C" fn(c_int) -> c_int);
        ManuallyDrop::new(shim.map_err(loader_error)?)
            .get::<Connect>("plugdock_shim_connect")
            .map_err(loader_error)?(log, code_of_errno);
    }
    Ok(())
}

unsafe extern "C" fn log(level: c_int, text: Text) {
    // SAFETY: the shim passes a string.
    let line = Path::new(unsafe { CStr::from_ptr(text) }.to_bytes().trim_ascii_end());
    // The embedder's subscriber may panic, and that must not unwind into the plugin.
    let _ = std::panic::catch_unwind(|| match level {
        1 => tracing::error!(target: "plugdock::plugin", "{line}"),
        2 => tracing::warn!(target: "plugdock::plugin", "{line}"),
        3 => tracing::info!(target: "plugdock::plugin", "{line}"),
        4 => tracing::debug!(target: "plugdock::plugin", "{line}"),
        _ => tracing::trace!(target: "plugdock::plugin", "{line}"),
    });
}

/// # Safety
///
/// The library's code runs.
pub(crate) unsafe fn open_plugin(path: &std::path::Path) -> Result<ManuallyDrop<Library>> {
    // SAFETY: the caller's promise. It is never unloaded.
    let library = unsafe { Library::open(Some(path), RTLD_NOW) };
    library
        .map(ManuallyDrop::new)
        .map_err(|error| loader_error(error).context("the dynamic loader refused it"))
}
