//! Listing a directory, and all that is below one.

use super::location::Location;
use crate::{Code, Error, Metadata, Result};
use plugdock_sdk::{Entries, Failures, Path};
use std::cell::Cell;

/// Far deeper than any real tree, so only a filesystem that loops gets here.
pub(super) const MAX_DEPTH: usize = 4096;
/// With this many directories waiting, further ones are walked at once, which bounds memory.
const MAX_WAITING: usize = 4096;
/// Walking at once uses the stack, which must be bounded too.
const MAX_RECURSION: usize = 8;

/// How a listing of keys shows the directory whose name is empty.
pub(super) const EMPTY_NAME: &[u8] = b"/";

fn segments(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    name.split(|byte| *byte == b'/')
}

pub(super) fn has_empty_segment(name: &[u8]) -> bool {
    segments(name).any(<[u8]>::is_empty)
}

pub(super) fn too_deep() -> Error {
    Code::ResourceExhausted.because(format!("directories are nested more than {MAX_DEPTH} deep"))
}

fn odd_name(name: Path) -> Error {
    Code::InvalidArgument
        .because(format!("it holds an entry called {name:?}, which no path can name"))
}

impl Location<'_> {
    /// Whether a walk may give this name. One such as `..` would lead a copy or a delete out of its tree.
    fn can_hold_below(self, name: &[u8], metadata: &Metadata) -> bool {
        let is_whole = match name {
            EMPTY_NAME | [.., b'/', b'/'] => metadata.is_dir(),
            [] | [.., b'/'] => false,
            _ => true,
        };
        is_whole
            && !segments(name).any(|segment| matches!(segment, b"." | b".."))
            && (self.has_keys() || !has_empty_segment(name))
    }

    /// The same for a listing.
    pub(super) fn can_hold(self, name: &[u8], metadata: &Metadata) -> bool {
        (name == EMPTY_NAME || !name.contains(&b'/')) && self.can_hold_below(name, metadata)
    }

    /// Runs an entry that feeds `entries`. Their owner's error comes back as it was, since the plugin
    /// is not to blame for it.
    pub(super) fn feeding(
        self,
        entries: &mut Entries,
        entry: impl FnOnce(&mut Entries) -> Result<()>,
    ) -> Fed {
        let (kind_only, mut emitted, mut stopped) = (entries.kind_only(), false, None);
        let mut receive = |name: Path, metadata: &Metadata| {
            emitted = true;
            self.call.check()?;
            entries.emit(name, metadata).inspect_err(|error| stopped = Some(error.clone()))
        };
        let result = entry(&mut Entries::new(&mut receive).with_kind_only(kind_only));
        match (stopped, result) {
            (Some(error), _) => Fed::Stopped(error),
            (None, Ok(())) => Fed::All,
            // A fallback would emit them again.
            (None, Err(error)) if emitted && error.code() == Code::Unimplemented => {
                Fed::Failed(error.with_code(Code::Internal))
            }
            (None, Err(error)) => Fed::Failed(error),
        }
    }

    pub(super) fn list(self, entries: &mut Entries) -> Fed {
        self.feeding(entries, |entries| {
            self.run("list", |fs, call, path| fs.list(call, path, entries))
        })
    }

    /// The errors that go to `failures` name their paths already.
    pub(super) fn walk(self, entries: &mut Entries, failures: &mut Failures) -> Result<()> {
        let (kind_only, stopped) = (entries.kind_only(), Cell::new(None));
        let failures = std::cell::RefCell::new(failures);
        let fail = |path: Path, error| {
            failures.borrow_mut()(path, error).inspect_err(|error| stopped.set(Some(error.clone())))
        };
        let mut checked = |name: Path, metadata: &Metadata| match self
            .can_hold_below(name.as_bytes(), metadata)
        {
            true => entries.emit(name, metadata),
            false => fail(self.path, self.failed("walk", odd_name(name))),
        };
        let fed =
            self.feeding(&mut Entries::new(&mut checked).with_kind_only(kind_only), |entries| {
                self.run("walk", |fs, call, path| {
                    fs.walk(call, path, entries, &mut |path, error| {
                        fail(path, self.sibling(&path).failed("list", error))
                    })
                })
            });
        match (stopped.take(), fed) {
            (Some(error), _) => Err(error),
            (None, Fed::Failed(error)) if error.code() == Code::Unimplemented => {
                self.walk_fallback(entries, failures.into_inner())
            }
            (None, fed) => fed.into_result(),
        }
    }

    pub(super) fn walk_fallback(
        self,
        entries: &mut Entries,
        failures: &mut Failures,
    ) -> Result<()> {
        Walk { root: self, entries, failures }.below(Vec::new(), 0, 0)
    }
}

/// How a call that feeds a sink ended.
pub(super) enum Fed {
    All,
    /// The sink's owner returned this.
    Stopped(Error),
    /// The plugin returned this.
    Failed(Error),
}

impl Fed {
    pub(super) fn into_result(self) -> Result<()> {
        match self {
            Self::All => Ok(()),
            Self::Stopped(error) | Self::Failed(error) => Err(error),
        }
    }
}

struct Walk<'a, 'b, 'c> {
    root: Location<'a>,
    entries: &'a mut Entries<'b>,
    failures: &'a mut Failures<'c>,
}

impl Walk<'_, '_, '_> {
    fn below(&mut self, start: Vec<u8>, depth: usize, recursion: usize) -> Result<()> {
        let (root, kind_only) = (self.root, self.entries.kind_only());
        let mut waiting = vec![(start, depth)];
        while let Some((relative, depth)) = waiting.pop() {
            let whole = root.path.join(&relative);
            let directory = if depth == 0 { root } else { root.sibling(&whole) };
            if depth > MAX_DEPTH {
                return Err(root.failed("walk", too_deep()));
            }
            let mut receive = |name: Path, metadata: &Metadata| {
                if !root.can_hold(name.as_bytes(), metadata) {
                    return (self.failures)(
                        directory.path,
                        directory.failed("walk", odd_name(name)),
                    );
                }
                let child = Path::new(&relative).join(name);
                self.entries.emit(&child, metadata)?;
                if metadata.is_dir() {
                    if waiting.len() >= MAX_WAITING && recursion < MAX_RECURSION {
                        return self.below(child, depth + 1, recursion + 1);
                    }
                    waiting.push((child, depth + 1));
                }
                Ok(())
            };
            match directory.list(&mut Entries::new(&mut receive).with_kind_only(kind_only)) {
                Fed::Failed(error) if depth > 0 && root.call.check().is_ok() => {
                    (self.failures)(directory.path, error)?
                }
                fed => fed.into_result()?,
            }
        }
        Ok(())
    }
}
