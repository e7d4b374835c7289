//! From `stat` to the ABI's metadata.

use plugdock_sdk::{Kind, Metadata};
use std::fs;
use std::io::{Cursor, Write};
use std::os::unix::fs::MetadataExt;

pub(crate) fn kind(file_type: fs::FileType) -> Kind {
    match file_type {
        _ if file_type.is_file() => Kind::File,
        _ if file_type.is_dir() => Kind::Directory,
        _ if file_type.is_symlink() => Kind::Link,
        _ => Kind::Other,
    }
}

pub(crate) fn identity(stat: &fs::Metadata) -> [u64; 2] {
    [stat.dev(), stat.ino()]
}

pub(crate) fn describe(stat: &fs::Metadata) -> Metadata {
    let known =
        Metadata::new(kind(stat.file_type())).with_mode(stat.mode()).with_identity(identity(stat));
    let known = stat.modified().map_or(known, |time| known.with_modified(time));
    match known.kind() {
        Kind::File => {
            // Not the change time, which moves when another hard link to the file is deleted.
            let (inode, size, seconds, nanos) =
                (stat.ino(), stat.len(), stat.mtime(), stat.mtime_nsec());
            let mut version = Cursor::new([0; 4 * 17]);
            // Four numbers of at most 16 digits always fit.
            let _ = write!(version, "{inode:x}-{size:x}-{seconds:x}-{nanos:x}");
            known.with_size(size).with_version(&version.get_ref()[..version.position() as usize])
        }
        Kind::Link => known.with_size(stat.len()),
        _ => known,
    }
}
