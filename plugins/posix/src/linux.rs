//! All that only Linux has. Each caller has a portable way to go on when one of these is unsupported.
#![allow(unsafe_code)]

use crate::sys::{self, c_path, checked};
use std::ffi::CStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, SeekFrom};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

const DESCRIPTORS: &str = "/proc/self/fd";

pub(crate) fn clear_errno() {
    // SAFETY: it is this thread's own.
    unsafe { *libc::__errno_location() = 0 };
}

/// Whether a link, such as the one behind /dev/stdout, stands for an open file and not for a path.
pub(crate) fn is_descriptor_link(link: &fs::Metadata) -> bool {
    fs::metadata(DESCRIPTORS).is_ok_and(|descriptors| descriptors.dev() == link.dev())
}

/// Whether something is mounted on the path itself.
pub(crate) fn is_mount_point(path: &Path) -> bool {
    // It works on kernels from before `statx` could tell.
    let mount_of = |path: &Path| {
        let file = File::options().read(true).custom_flags(libc::O_PATH).open(path).ok()?;
        let facts = fs::read_to_string(format!("/proc/self/fdinfo/{}", file.as_raw_fd())).ok()?;
        Some(facts.lines().find_map(|line| line.strip_prefix("mnt_id:"))?.to_owned())
    };
    mount_of(path).zip(mount_of(sys::directory_of(path))).is_some_and(|(own, around)| own != around)
}

/// A file that vanishes when it is closed unless [`name_file`] was called; `None` if there can be none.
pub(crate) fn create_unnamed(directory: &Path, mode: u32) -> io::Result<Option<File>> {
    static HAS_PROC: AtomicBool = AtomicBool::new(false);
    if !HAS_PROC.load(Ordering::Relaxed) {
        if !Path::new(DESCRIPTORS).is_dir() {
            return Ok(None);
        }
        HAS_PROC.store(true, Ordering::Relaxed);
    }
    match File::options().write(true).custom_flags(libc::O_TMPFILE).mode(mode).open(directory) {
        // A kernel that does not know the flag sees an attempt to write to the directory.
        Err(error) if sys::is_unsupported(&error) || error.kind() == ErrorKind::IsADirectory => {
            Ok(None)
        }
        opened => opened.map(Some),
    }
}

pub(crate) fn name_file(file: &File, name: &Path) -> io::Result<()> {
    let name = c_path(name)?;
    let link = |directory, from: &CStr, flags| {
        // SAFETY: both paths are C strings.
        checked(|| unsafe {
            libc::linkat(directory, from.as_ptr(), libc::AT_FDCWD, name.as_ptr(), flags)
        })
        .map(drop)
    };
    match link(file.as_raw_fd(), c"", libc::AT_EMPTY_PATH) {
        // Before Linux 6.10, only root may take the short way.
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let descriptor = c_path(format!("{DESCRIPTORS}/{}", file.as_raw_fd()).as_ref())?;
            link(libc::AT_FDCWD, &descriptor, libc::AT_SYMLINK_FOLLOW)
        }
        linked => linked,
    }
}

pub(crate) fn rename_no_replace(from: &Path, to: &Path) -> io::Result<()> {
    let (from, to, here) = (c_path(from)?, c_path(to)?, libc::AT_FDCWD);
    // SAFETY: both paths are C strings.
    checked(|| unsafe {
        libc::renameat2(here, from.as_ptr(), here, to.as_ptr(), libc::RENAME_NOREPLACE)
    })
    .map(drop)
}

pub(crate) fn reflink(from: &File, to: &File) -> io::Result<()> {
    // SAFETY: this request takes a descriptor, not a pointer.
    checked(|| unsafe { libc::ioctl(to.as_raw_fd(), libc::FICLONE, from.as_raw_fd()) }).map(drop)
}

pub(crate) fn copy_file_range(
    from: &File,
    to: &File,
    offset: u64,
    len: usize,
) -> io::Result<usize> {
    let (from, to, mut read_at, mut write_at) =
        (from.as_raw_fd(), to.as_raw_fd(), offset as i64, offset as i64);
    // SAFETY: both offsets are writable.
    Ok(checked(|| unsafe { libc::copy_file_range(from, &mut read_at, to, &mut write_at, len, 0) })?
        as usize)
}

pub(crate) fn sendfile(from: &File, mut to: &File, offset: u64, len: usize) -> io::Result<usize> {
    to.seek(SeekFrom::Start(offset))?;
    let mut read_at = offset as i64;
    // SAFETY: the offset is writable.
    Ok(checked(|| unsafe { libc::sendfile(to.as_raw_fd(), from.as_raw_fd(), &mut read_at, len) })?
        as usize)
}

/// The first stretch of data within `range`: empty if the rest is a hole.
pub(crate) fn next_data(file: &File, range: Range<u64>) -> io::Result<Range<u64>> {
    let seek = |offset: u64, whence| {
        // SAFETY: it takes no pointer.
        checked(|| unsafe { libc::lseek(file.as_raw_fd(), offset as i64, whence) })
    };
    let found = seek(range.start, libc::SEEK_DATA)
        .and_then(|start| Ok((start as u64, seek(start as u64, libc::SEEK_HOLE)? as u64)));
    match found {
        Ok((start, end)) if range.start <= start && start < end => {
            Ok(start.min(range.end)..end.min(range.end))
        }
        Err(error) if error.raw_os_error() == Some(libc::ENXIO) => Ok(range.end..range.end),
        Err(error)
            if !sys::is_unsupported(&error) && error.raw_os_error() != Some(libc::ESPIPE) =>
        {
            Err(error)
        }
        _ => Ok(range),
    }
}

/// Reserves blocks, which spares each write the work. Says whether any may have been reserved.
pub(crate) fn preallocate(file: &File, offset: u64, len: u64) -> bool {
    const WORTHWHILE: u64 = 1 << 20;
    let mut filesystem = MaybeUninit::<libc::statfs>::uninit();
    // SAFETY: the struct is writable, and is read only once it has been filled.
    let filesystem = unsafe {
        if len < WORTHWHILE || libc::fstatfs(file.as_raw_fd(), filesystem.as_mut_ptr()) != 0 {
            return false;
        }
        filesystem.assume_init()
    };
    // On tmpfs it would clear every page first, and on btrfs it would turn compression off.
    let helps = [libc::EXT4_SUPER_MAGIC, libc::XFS_SUPER_MAGIC].contains(&filesystem.f_type);
    // A size may be wrong, and must not fill the disk by itself.
    let is_safe = len <= filesystem.f_bavail.saturating_mul(filesystem.f_bsize as u64) / 2;
    if helps && is_safe {
        // SAFETY: it takes no pointer. If it fails, the writes will say why.
        unsafe {
            libc::fallocate(file.as_raw_fd(), libc::FALLOC_FL_KEEP_SIZE, offset as i64, len as i64)
        };
    }
    helps && is_safe
}

/// Gives `to` the access control list of `from`, and as many of its other extended attributes as may be set.
pub(crate) fn copy_attributes(from: &Path, to: &File) -> io::Result<()> {
    const ACL: &CStr = c"system.posix_acl_access";
    /// The kernel's limit, for the list of names and for a value.
    const MAX: usize = 64 << 10;
    let (from, to) = (c_path(from)?, to.as_raw_fd());
    // SAFETY: every name is a C string, and every buffer has the length that is passed with it.
    unsafe {
        // It may have one from its directory that the old file did not.
        libc::fremovexattr(to, ACL.as_ptr());
        if libc::listxattr(from.as_ptr(), std::ptr::null_mut(), 0) <= 0 {
            return Ok(());
        }
        let (mut names, mut value) = (vec![0u8; MAX], vec![0u8; MAX]);
        let len = checked(|| libc::listxattr(from.as_ptr(), names.as_mut_ptr().cast(), MAX))?;
        for name in names[..len as usize]
            .split_inclusive(|byte| *byte == 0)
            .flat_map(CStr::from_bytes_with_nul)
        {
            // The others, such as a program's capabilities, vouch for the old content.
            if name == ACL || name == c"security.selinux" || name.to_bytes().starts_with(b"user.") {
                let copied = checked(|| {
                    libc::getxattr(from.as_ptr(), name.as_ptr(), value.as_mut_ptr().cast(), MAX)
                })
                .and_then(|len| {
                    checked(|| {
                        libc::fsetxattr(to, name.as_ptr(), value.as_ptr().cast(), len as usize, 0)
                    })
                });
                if name == ACL {
                    copied?;
                }
            }
        }
    }
    Ok(())
}
