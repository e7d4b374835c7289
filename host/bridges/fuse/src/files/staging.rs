//! The private copy of a file that is being written. It has no name, so not even a kill leaves it behind.

use crate::sys;
use plugdock::{Error, Result};
use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

pub(crate) struct Staging(File);

impl Staging {
    pub(crate) fn new(directory: &Path) -> Result<Self> {
        tempfile::tempfile_in(directory).map(Self).map_err(|error| {
            Error::from(error)
                .context(format_args!("cannot stage a file in {}", directory.display()))
        })
    }

    pub(super) fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        Ok(self.0.read_exact_at(buffer, offset)?)
    }

    pub(super) fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let written = self.0.write_all_at(bytes, offset);
        written.map_err(|error| Error::from(error).context("cannot write to the staging directory"))
    }

    pub(super) fn resize(&self, size: u64) -> Result<()> {
        Ok(self.0.set_len(size)?)
    }

    /// Gives the bytes a name that ends like `name`, which only this user can read.
    pub(super) fn rescue(&self, directory: &Path, name: &[u8]) -> io::Result<PathBuf> {
        let suffix = [b"-", &name[name.len().saturating_sub(100)..]].concat();
        let mut builder = tempfile::Builder::new();
        builder.prefix("plugdock-unsaved-").suffix(OsStr::from_bytes(&suffix));
        self.0.set_permissions(Permissions::from_mode(0o600))?;
        self.0.sync_all()?;
        if let Ok(linked) = builder.make_in(directory, |path| sys::name_file(&self.0, path)) {
            return Ok(linked.keep()?.1);
        }
        // Not every filesystem can name such a file.
        let mut copy = builder.tempfile_in(directory)?;
        io::Seek::rewind(&mut &self.0)?;
        io::copy(&mut &self.0, copy.as_file_mut())?;
        Ok(copy.keep()?.1)
    }
}
