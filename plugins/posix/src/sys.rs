//! The portable system calls that the standard library lacks.
#![allow(unsafe_code)]

use plugdock_sdk::Error;
use std::ffi::{CStr, CString};
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::ptr::NonNull;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub(crate) fn os_error(errno: i32) -> io::Error {
    io::Error::from_raw_os_error(errno)
}

pub(crate) fn errno(errno: i32) -> Error {
    os_error(errno).into()
}

/// Whether the kernel, the filesystem or a sandbox lacks a call, so that another way may work.
pub(crate) fn is_unsupported(error: &io::Error) -> bool {
    use libc::*;
    matches!(
        error.raw_os_error(),
        Some(
            ENOSYS
                | EOPNOTSUPP
                | ENOTTY
                | EXDEV
                | EINVAL
                | EPERM
                | EBADF
                | ETXTBSY
                | EOVERFLOW
                | EAGAIN
        )
    )
}

pub(crate) fn retry<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

/// Runs a call that returns -1 and sets errno when it fails.
pub(crate) fn checked<T: PartialEq + From<i8>>(mut call: impl FnMut() -> T) -> io::Result<T> {
    retry(|| {
        Some(call()).filter(|result| *result != T::from(-1)).ok_or_else(io::Error::last_os_error)
    })
}

pub(crate) fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

pub(crate) fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Forgives a filesystem, such as FAT, that has nowhere to store what was set.
pub(crate) fn where_stored(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if is_unsupported(&error) { Ok(()) } else { Err(error) })
}

pub(crate) fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    where_stored(file.set_permissions(Permissions::from_mode(mode)))
}

pub(crate) fn sync(file: &File) -> io::Result<()> {
    match file.sync_all() {
        // A pipe, or storage that is as durable as it gets.
        Err(error) if matches!(error.raw_os_error(), Some(libc::EINVAL | libc::EOPNOTSUPP)) => {
            Ok(())
        }
        result => result,
    }
}

pub(crate) fn sync_dir(path: &Path) -> io::Result<()> {
    match File::options().read(true).custom_flags(libc::O_DIRECTORY).open(path) {
        // A drop box can be written to but not opened, so everything is synced.
        Err(error) if error.kind() == ErrorKind::PermissionDenied && path.is_dir() => {
            // SAFETY: it has no arguments.
            unsafe { libc::sync() };
            Ok(())
        }
        directory => sync(&directory?),
    }
}

/// Unlike dropping, this reports a write that failed late.
pub(crate) fn close(file: File) -> io::Result<()> {
    // SAFETY: the descriptor is ours, and is closed once: it is gone even after an interruption.
    if unsafe { libc::close(file.into_raw_fd()) } == 0 {
        return Ok(());
    }
    Some(io::Error::last_os_error())
        .filter(|error| error.kind() != ErrorKind::Interrupted)
        .map_or(Ok(()), Err)
}

/// Fails with `WouldBlock` if the file is not ready in time.
pub(crate) fn poll(file: &File, events: i16, timeout: Duration) -> io::Result<()> {
    let mut request = libc::pollfd { fd: file.as_raw_fd(), events, revents: 0 };
    // SAFETY: it is given one request, which is writable.
    match checked(|| unsafe { libc::poll(&mut request, 1, timeout.as_millis() as i32) })? {
        0 => Err(ErrorKind::WouldBlock.into()),
        _ => Ok(()),
    }
}

/// The standard library's is not inlined, and every return after a system call is mispredicted.
#[inline(always)]
pub(crate) fn pread(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    // SAFETY: the buffer is writable for its length.
    let count = unsafe {
        libc::pread(file.as_raw_fd(), buffer.as_mut_ptr().cast(), buffer.len(), offset as i64)
    };
    usize::try_from(count).map_err(|_| io::Error::last_os_error())
}

pub(crate) fn map(file: &File) -> io::Result<memmap2::Mmap> {
    // SAFETY: only the address is passed on. Reading it takes `Region::bytes`, whose caller promises
    // that the file does not change.
    unsafe { memmap2::Mmap::map(file) }
}

pub(crate) fn check_writable(path: &Path) -> io::Result<()> {
    let path = c_path(path)?;
    // SAFETY: the path is a C string.
    match checked(|| unsafe {
        libc::faccessat(libc::AT_FDCWD, path.as_ptr(), libc::W_OK, libc::AT_EACCESS)
    }) {
        Err(error) if matches!(error.raw_os_error(), Some(libc::EACCES | libc::EROFS)) => {
            Err(error)
        }
        _ => Ok(()),
    }
}

pub(crate) fn set_modified(path: &Path, time: SystemTime) -> io::Result<()> {
    let nanos = match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos() as i128,
        Err(before) => -(before.duration().as_nanos() as i128),
    };
    let modified = libc::timespec {
        tv_sec: nanos.div_euclid(1_000_000_000) as _,
        tv_nsec: nanos.rem_euclid(1_000_000_000) as _,
    };
    let (path, times) =
        (c_path(path)?, [libc::timespec { tv_sec: 0, tv_nsec: libc::UTIME_OMIT }, modified]);
    // SAFETY: the path is a C string, and there are two times.
    checked(|| unsafe { libc::utimensat(libc::AT_FDCWD, path.as_ptr(), times.as_ptr(), 0) })
        .map(drop)
}

/// An open directory, whose entries are reached without a path. No link is followed to open one.
pub(crate) struct Directory(NonNull<libc::DIR>);

impl Directory {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        Self::open_at(libc::AT_FDCWD, &c_path(path)?)
    }

    pub(crate) fn open_child(&self, name: &CStr) -> io::Result<Self> {
        Self::open_at(self.descriptor(), name)
    }

    fn open_at(parent: RawFd, name: &CStr) -> io::Result<Self> {
        let flags = libc::O_RDONLY | libc::O_DIRECTORY | libc::O_NOFOLLOW | libc::O_CLOEXEC;
        // SAFETY: the name is a C string. The new descriptor is ours until `fdopendir` takes it.
        unsafe {
            let descriptor =
                OwnedFd::from_raw_fd(checked(|| libc::openat(parent, name.as_ptr(), flags))?);
            let stream = NonNull::new(libc::fdopendir(descriptor.as_raw_fd()))
                .ok_or_else(io::Error::last_os_error)?;
            let _ = descriptor.into_raw_fd();
            Ok(Self(stream))
        }
    }

    fn descriptor(&self) -> RawFd {
        // SAFETY: the stream is open.
        unsafe { libc::dirfd(self.0.as_ptr()) }
    }

    pub(crate) fn stat(&self) -> io::Result<fs::Metadata> {
        // SAFETY: the descriptor is open, and is not closed here.
        ManuallyDrop::new(unsafe { File::from_raw_fd(self.descriptor()) }).metadata()
    }

    /// The next name, and whether it is known to be a directory's.
    pub(crate) fn next_entry(&mut self) -> io::Result<Option<(CString, bool)>> {
        loop {
            crate::linux::clear_errno();
            // SAFETY: the stream is open, and the entry is valid until the next call on it. An entry
            // may be shorter than its type, so no reference to the whole of it is made.
            let (name, kind) = unsafe {
                let entry = libc::readdir(self.0.as_ptr());
                if entry.is_null() {
                    let error = io::Error::last_os_error();
                    return if error.raw_os_error() == Some(0) { Ok(None) } else { Err(error) };
                }
                (CStr::from_ptr((&raw const (*entry).d_name).cast()), (*entry).d_type)
            };
            if name != c"." && name != c".." {
                return Ok(Some((name.to_owned(), kind == libc::DT_DIR)));
            }
        }
    }

    pub(crate) fn delete(&self, name: &CStr, is_dir: bool) -> io::Result<()> {
        let flags = if is_dir { libc::AT_REMOVEDIR } else { 0 };
        // SAFETY: the name is a C string.
        checked(|| unsafe { libc::unlinkat(self.descriptor(), name.as_ptr(), flags) }).map(drop)
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        // SAFETY: the stream is open, and is not used again.
        unsafe { libc::closedir(self.0.as_ptr()) };
    }
}
