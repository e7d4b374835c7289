//! The trait that a filesystem plugin implements.

use crate::error::unimplemented;
use crate::*;

bitflags::bitflags! {
    /// What a filesystem can do. It steers the host's fallbacks and the compliance suite.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Capabilities: u64 {
        /// Directories can be listed.
        const LIST = abi::CAN_LIST;
        /// Files can be written in truncate mode, and deleted.
        const WRITE = abi::CAN_WRITE;
        /// The append mode works.
        const APPEND = abi::CAN_APPEND;
        /// The create-new mode works.
        const CREATE_NEW = abi::CAN_CREATE_NEW;
        /// The replace mode works.
        const REPLACE = abi::CAN_REPLACE;
        /// In the truncate and append modes, readers see what has been flushed.
        const FLUSH = abi::CAN_FLUSH;
        /// Directories are real: one must be made before its files, and outlasts them. Without this,
        /// parents are implicit and a write need not check its ancestors.
        const DIRECTORIES = abi::CAN_DIRECTORIES;
        /// Files can be renamed atomically.
        const RENAME = abi::CAN_RENAME;
        /// Directories can be renamed atomically.
        const RENAME_DIRECTORIES = abi::CAN_RENAME_DIRECTORIES;
        /// `rename` knows [`OnExisting::Fail`].
        const RENAME_NO_REPLACE = abi::CAN_RENAME_NO_REPLACE;
        /// `map` works.
        const MAP = abi::CAN_MAP;
        /// There are symbolic links.
        const LINK = abi::CAN_LINK;
        /// Permission bits are stored, and can be set where files can be written.
        const PERMISSIONS = abi::CAN_PERMISSIONS;
        /// Modification times can be set.
        const SET_MODIFIED = abi::CAN_SET_MODIFIED;
        /// Names need not be UTF-8.
        const BYTE_NAMES = abi::CAN_BYTE_NAMES;
    }
}

/// What a rename or a move does if its target exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnExisting {
    /// A file replaces a file.
    Replace,
    /// It fails with [`Code::AlreadyExists`].
    Fail,
}

/// Receives the entries of a listing, a walk or a glob.
pub struct Entries<'a> {
    kind_only: bool,
    receive: &'a mut dyn FnMut(Path, &Metadata) -> Result<()>,
}

impl<'a> Entries<'a> {
    /// Hands each entry to `receive`, whose first error ends the listing.
    pub fn new(receive: &'a mut impl FnMut(Path, &Metadata) -> Result<()>) -> Self {
        Self { kind_only: false, receive }
    }

    /// Says whether only the kinds are wanted.
    pub fn with_kind_only(self, kind_only: bool) -> Self {
        Self { kind_only, ..self }
    }

    /// Whether only the kinds are wanted, so that the rest may be left out where it costs.
    pub fn kind_only(&self) -> bool {
        self.kind_only
    }

    /// Passes one entry on. The receiver may use or change the filesystem, so hold no lock. Stop at
    /// an error, and return it.
    pub fn emit(&mut self, name: impl AsRef<[u8]>, metadata: &Metadata) -> Result<()> {
        (self.receive)(Path::new(&name), metadata)
    }
}

/// Receives the whole paths on which a call has failed while it goes on with the rest. If it returns
/// an error, stop and return that.
pub type Failures<'a> = dyn FnMut(Path, Error) -> Result<()> + 'a;

/// Receives an instance's counters.
pub type Counters<'a> = dyn FnMut(&str, u64) -> Result<()> + 'a;

/// One filesystem. Only `stat` and `open` are required; where another method answers
/// [`Code::Unimplemented`], having done nothing, the host uses its fallback.
///
/// Any number of threads use one instance at once, and it must work in the child after `fork`. With
/// real directories, a missing path or parent is [`Code::NotFound`]. A path that passes through a
/// file, a directory where a file is needed and the reverse are [`Code::FailedPrecondition`]. Links
/// are followed unless a method says otherwise.
#[allow(unused_variables)]
pub trait Filesystem: Send + Sync + 'static {
    /// What this instance can do. It never changes.
    fn capabilities(&self) -> Capabilities {
        Capabilities::empty()
    }

    /// Describes a file or a directory.
    fn stat(&self, call: &Call, path: Path) -> Result<Metadata>;

    /// Opens a file for reading.
    fn open(&self, call: &Call, path: Path) -> Result<Box<dyn Reader>>;

    /// Emits the name of each child of a directory once, in any order, without `.` and `..`. A link's
    /// metadata is that of the link itself.
    fn list(&self, call: &Call, path: Path, entries: &mut Entries) -> Result<()> {
        unimplemented()
    }

    /// Opens a file for writing.
    fn open_writer(
        &self,
        call: &Call,
        path: Path,
        options: WriteOptions,
    ) -> Result<Box<dyn Writer>> {
        unimplemented()
    }

    /// Deletes a file, or a link itself.
    fn delete_file(&self, call: &Call, path: Path) -> Result<()> {
        unimplemented()
    }

    /// Makes one directory, with exactly `permissions` if they are given and stored. If the path
    /// exists: [`Code::AlreadyExists`].
    fn create_dir(&self, call: &Call, path: Path, permissions: Option<u32>) -> Result<()> {
        unimplemented()
    }

    /// Deletes an empty directory. Any other: [`Code::FailedPrecondition`].
    fn delete_dir(&self, call: &Call, path: Path) -> Result<()> {
        unimplemented()
    }

    /// Renames atomically, following no link at either end. A directory replaces nothing, and is
    /// never replaced. Renaming a path to itself does nothing. Where it cannot be atomic:
    /// [`Code::Unimplemented`].
    fn rename(&self, call: &Call, from: Path, to: Path, existing: OnExisting) -> Result<()> {
        unimplemented()
    }

    /// As `stat`, but describes a link itself. Fallback: `stat`.
    fn stat_link(&self, call: &Call, path: Path) -> Result<Metadata> {
        unimplemented()
    }

    /// What a link points to.
    fn read_link(&self, call: &Call, path: Path) -> Result<Vec<u8>> {
        unimplemented()
    }

    /// Makes a link at `path`. If the path exists: [`Code::AlreadyExists`].
    fn create_link(&self, call: &Call, path: Path, target: Path) -> Result<()> {
        unimplemented()
    }

    /// Sets the mode and the modification time, each if `metadata` has it and the capability is
    /// declared.
    fn set_metadata(&self, call: &Call, path: Path, metadata: &Metadata) -> Result<()> {
        unimplemented()
    }

    /// Makes a directory's list of names durable. By default it always is.
    fn sync_dir(&self, call: &Call, path: Path) -> Result<()> {
        Ok(())
    }

    /// Maps a file, an empty one too. Fallback: reading it whole.
    fn map(&self, call: &Call, path: Path) -> Result<Region> {
        unimplemented()
    }

    /// Copies a file as the replace mode would, and reports progress. A new target gets the source's
    /// permission bits. A file onto itself: [`Code::FailedPrecondition`]. `durability` is as for
    /// [`Writer::commit`]. Fallback: reading and writing.
    fn copy(&self, call: &Call, from: Path, to: Path, durability: Durability) -> Result<()> {
        unimplemented()
    }

    /// As `rename`, but it need not be atomic: it deletes the source only once the target is durable.
    /// Fallback: `rename`, then copying and deleting.
    fn move_path(&self, call: &Call, from: Path, to: Path) -> Result<()> {
        unimplemented()
    }

    /// Makes a directory and its missing parents; an existing one is fine. Fallback: `create_dir`.
    fn create_dirs(&self, call: &Call, path: Path) -> Result<()> {
        unimplemented()
    }

    /// Deletes a file, a link, or a directory with all in it, never following a link. What cannot be
    /// deleted inside the directory goes to `failures`. Fallback: `walk`, `delete_many`, `delete_dir`.
    fn delete_tree(&self, call: &Call, path: Path, failures: &mut Failures) -> Result<()> {
        unimplemented()
    }

    /// Deletes files; one that is missing is fine. What cannot be deleted goes to `failures`.
    /// Fallback: `delete_file`.
    fn delete_many(&self, call: &Call, paths: &[Path], failures: &mut Failures) -> Result<()> {
        unimplemented()
    }

    /// As `list`, for everything below a directory, by paths relative to it, each directory before its
    /// content. It follows no link below `path`. A directory below that cannot be read goes to
    /// `failures`. Fallback: `list`.
    fn walk(
        &self,
        call: &Call,
        path: Path,
        entries: &mut Entries,
        failures: &mut Failures,
    ) -> Result<()> {
        unimplemented()
    }

    /// Emits each whole path that matches `pattern` (`*`, `?`, `[..]`, `**`) once, in any order.
    /// Fallback: `list` and `stat`.
    fn glob(&self, call: &Call, pattern: Path, entries: &mut Entries) -> Result<()> {
        unimplemented()
    }

    /// Forgets all that is cached.
    fn flush_caches(&self, call: &Call) -> Result<()> {
        Ok(())
    }

    /// Emits the instance's counters.
    fn counters(&self, call: &Call, counters: &mut Counters) -> Result<()> {
        Ok(())
    }

    /// Deletes a file or a link only if it [is still the version](Metadata::is_same_version) in `expected`. Any
    /// other version stays: [`Code::Aborted`]. A move deletes its source by this. Fallback: `stat_link` and then
    /// `delete_file`, so that a write between the two is lost.
    fn delete_version(&self, call: &Call, path: Path, expected: &Metadata) -> Result<()> {
        unimplemented()
    }

    /// Copies a file for a move: durably, with its mode, time and properties, and only if it is still the version in
    /// `source` (else [`Code::Aborted`]). It describes the version that it made. `existing` is as for
    /// [`Writer::inherit`]. Fallback: `copy`, or else reading and writing.
    fn copy_version(
        &self,
        call: &Call,
        from: Path,
        to: Path,
        source: &Metadata,
        existing: OnExisting,
    ) -> Result<Metadata> {
        unimplemented()
    }
}
