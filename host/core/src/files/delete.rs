//! Deleting files and trees. The errors that go to `failures` name their paths already.

use super::Fallback;
use super::location::Location;
use crate::{Code, Metadata, Result};
use plugdock_sdk::{Entries, Failures, Path};
use std::cell::RefCell;

const VERB: &str = "delete";
/// As many as an object store takes in one request.
const BATCH: usize = 1000;

impl Location<'_> {
    pub(super) fn delete_file(self) -> Result<()> {
        self.change(VERB, |fs, call, path| fs.delete_file(call, path))
    }

    pub(super) fn delete_version(self, expected: &Metadata) -> Result<()> {
        self.change(VERB, |fs, call, path| fs.delete_version(call, path, expected))
            .or_fallback(|| self.delete_version_fallback(expected))
    }

    pub(super) fn delete_version_fallback(self, expected: &Metadata) -> Result<()> {
        match expected.is_same_version(&self.stat_link()?) {
            true => self.delete_file(),
            false => Err(self.failed(VERB, Code::Aborted.because("it is another version by now"))),
        }
    }

    pub(super) fn delete_dir(self) -> Result<()> {
        self.change("delete the directory", |fs, call, path| fs.delete_dir(call, path))
    }

    /// An implicit directory has gone with its last file.
    pub(super) fn delete_emptied_dir(self) -> Result<()> {
        match self.delete_dir() {
            Err(error)
                if error.code() == Code::Unimplemented && self.has_implicit_directories() =>
            {
                Ok(())
            }
            result => result.unless(Code::NotFound).map(drop),
        }
    }

    /// Deletes other paths of this instance.
    pub(super) fn delete_many(self, paths: &[Path], failures: &mut Failures) -> Result<()> {
        let mut named = |path: Path, error| failures(path, self.sibling(&path).failed(VERB, error));
        let result =
            self.change("delete files in", |fs, call, _| fs.delete_many(call, paths, &mut named));
        result.or_fallback(|| self.delete_many_fallback(paths, failures))
    }

    pub(super) fn delete_many_fallback(
        self,
        paths: &[Path],
        failures: &mut Failures,
    ) -> Result<()> {
        paths.iter().try_for_each(|path| {
            match self.sibling(path).delete_file().unless(Code::NotFound) {
                Err(error) if error.code() == Code::Unimplemented || self.call.check().is_err() => {
                    Err(error)
                }
                Err(error) => failures(*path, error),
                Ok(_) => Ok(()),
            }
        })
    }

    pub(super) fn delete_tree(self, failures: &mut Failures) -> Result<()> {
        if matches!(self.path.file_name(), Some(b"." | b"..")) {
            return Err(self.failed(
                VERB,
                Code::InvalidArgument.because("a path that ends in `.` or `..` cannot be deleted"),
            ));
        }
        let mut named = |path: Path, error| failures(path, self.sibling(&path).failed(VERB, error));
        let result = self.change(VERB, |fs, call, path| fs.delete_tree(call, path, &mut named));
        result.or_fallback(|| self.delete_tree_fallback(failures))
    }

    pub(super) fn delete_tree_fallback(self, failures: &mut Failures) -> Result<()> {
        self.check_writable().map_err(|error| self.failed(VERB, error))?;
        // With its trailing slash, a link would be followed.
        let bare = if self.has_keys() { self.path } else { self.path.without_trailing_slashes() };
        if !self.sibling(&bare).stat_link()?.is_dir() {
            return self.delete_file();
        }
        let state = RefCell::new((failures, false));
        let fail = |path: Path, error| {
            let (failures, any_failed) = &mut *state.borrow_mut();
            *any_failed = true;
            failures(path, error)
        };
        let flush = |files: &mut Vec<Vec<u8>>| {
            let batch = std::mem::take(files);
            self.delete_many(&batch.iter().map(Path::new).collect::<Vec<_>>(), &mut &fail)
        };
        let (mut files, mut directories) = (Vec::new(), vec![self.path.as_bytes().to_vec()]);
        let mut receive = |name: Path, metadata: &Metadata| {
            if metadata.is_dir() { &mut directories } else { &mut files }
                .push(self.path.join(name));
            if files.len() < BATCH { Ok(()) } else { flush(&mut files) }
        };
        self.walk(&mut Entries::new(&mut receive).with_kind_only(true), &mut &fail)?;
        flush(&mut files)?;
        for path in directories.iter().rev() {
            match self.sibling(path).delete_emptied_dir() {
                // That it is not empty is no news after a failure inside it.
                Err(error) if error.code() == Code::FailedPrecondition && state.borrow().1 => {}
                Err(error) if path == self.path.as_bytes() => return Err(error),
                Err(error) => fail(Path::new(path), error)?,
                Ok(()) => {}
            }
        }
        Ok(())
    }
}
