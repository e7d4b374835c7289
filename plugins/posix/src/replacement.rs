//! A new file that takes an old one's place at once, or not at all.

use crate::writer::Target;
use crate::{linux, sys};
use plugdock_sdk::{Durability, Error, Result};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use tempfile::TempPath;

pub(crate) struct Replacement {
    target: PathBuf,
    target_exists: bool,
    /// Absent while the file has no name, so that not even a kill leaves it behind.
    temporary: Option<TempPath>,
}

impl Replacement {
    pub(crate) fn start(
        Target { path, existing, .. }: Target,
        permissions: Option<u32>,
    ) -> Result<(File, Self)> {
        // A rename needs no right to the file itself, and would get round its protection.
        if existing.is_some() {
            sys::check_writable(&path)?;
        }
        let mode = if existing.is_some() { 0o600 } else { permissions.unwrap_or(0o666) };
        let created = create(sys::directory_of(&path), mode).map_err(Error::from);
        let (file, temporary) = created.map_err(|error| match existing {
            Some(_) => error.context("its replacement cannot be made in the same directory"),
            None => error,
        })?;
        match (&existing, permissions) {
            (Some(old), _) => inherit_access(&file, &path, old)?,
            (None, Some(permissions)) => sys::set_mode(&file, permissions)?,
            (None, None) => {}
        }
        Ok((file, Self { target: path, target_exists: existing.is_some(), temporary }))
    }

    /// Puts the file in place, and returns where that is.
    pub(crate) fn publish(self, file: File, durability: Durability) -> Result<PathBuf> {
        let name_as = |name: &Path| linux::name_file(&file, name);
        let temporary = match self.temporary {
            Some(temporary) => Some(temporary),
            None => match (!self.target_exists).then(|| name_as(&self.target)) {
                Some(Ok(())) => None,
                Some(Err(error)) if error.kind() != ErrorKind::AlreadyExists => {
                    return Err(error.into());
                }
                _ => Some(under_fresh_name(sys::directory_of(&self.target), name_as)?.1),
            },
        };
        if durability == Durability::Durable {
            // The count of its names has changed since its content was synced.
            sys::sync(&file)?;
        }
        // A network filesystem reports a failed write only now.
        match (sys::close(file), temporary) {
            (Ok(()), None) => {}
            (Ok(()), Some(temporary)) => {
                temporary.persist(&self.target).map_err(|failure| failure.error)?
            }
            (Err(error), None) => fs::remove_file(&self.target).and(Err(error))?,
            (Err(error), Some(_)) => return Err(error.into()),
        }
        Ok(self.target)
    }
}

fn create(directory: &Path, mode: u32) -> io::Result<(File, Option<TempPath>)> {
    if let Some(file) = linux::create_unnamed(directory, mode)? {
        return Ok((file, None));
    }
    let open = |name: &Path| File::options().write(true).create_new(true).mode(mode).open(name);
    under_fresh_name(directory, open).map(|(file, name)| (file, Some(name)))
}

fn under_fresh_name<T>(
    directory: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<(T, TempPath)> {
    // The process id tells a forked child's names from its parent's.
    let prefix = format!(".plugdock-{}-", std::process::id());
    Ok(tempfile::Builder::new().prefix(&prefix).make_in(directory, make)?.into_parts())
}

/// Lets the same people at the new file as at the old one, and nobody else.
fn inherit_access(file: &File, old_path: &Path, old: &fs::Metadata) -> io::Result<()> {
    let mut mode = old.mode() & 0o7777;
    // Only root may give a file away.
    if fchown(file, Some(old.uid()), Some(old.gid())).is_err() {
        mode &= 0o777;
        if fchown(file, None, Some(old.gid())).is_err() {
            mode &= 0o707 | (mode & 0o007) << 3;
        }
    }
    linux::copy_attributes(old_path, file)?;
    sys::set_mode(file, mode)
}
