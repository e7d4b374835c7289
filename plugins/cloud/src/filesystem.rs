//! The filesystem table.

use crate::object::{is_prefix, prefix_of};
use crate::per_process::PerProcess;
use crate::session::Session;
use crate::settings::{Settings, Vendor};
use crate::upload::Upload;
use crate::{download, listing, open};
use plugdock_sdk::*;
use std::sync::Arc;

pub(crate) struct Cloud(Arc<Instance>);

pub(crate) struct Instance {
    settings: Settings,
    session: PerProcess<Arc<Session>>,
}

impl Instance {
    pub(crate) fn session(&self) -> Result<&Arc<Session>> {
        self.session.get(|| Session::new(&self.settings).map(Arc::new))
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        self.session.existing().map_or(Vec::new(), |session| {
            [session.cache.counters().into(), session.counters.all()].concat()
        })
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        let counters: Vec<_> =
            self.counters().iter().map(|(name, value)| format!("{name}={value}")).collect();
        if !counters.is_empty() {
            self.settings.context.log(log::Level::Info, counters.join(" "));
        }
    }
}

fn a_directory() -> Error {
    Code::FailedPrecondition.because("it is a directory's name")
}

impl Cloud {
    pub(crate) fn new(context: Context) -> Result<Self> {
        Ok(Self(Arc::new(Instance {
            settings: Settings::new(context)?,
            session: PerProcess::default(),
        })))
    }
}

impl Filesystem for Cloud {
    fn capabilities(&self) -> Capabilities {
        match self.0.settings.vendor {
            Vendor::Web => Capabilities::empty(),
            _ => {
                Capabilities::LIST
                    | Capabilities::WRITE
                    | Capabilities::CREATE_NEW
                    | Capabilities::REPLACE
            }
        }
    }

    /// It always asks the server, so that a move can tell whether its source has changed.
    fn stat(&self, call: &Call, path: Path) -> Result<Metadata> {
        let session = self.0.session()?;
        let place = session.place(call, path)?;
        let Some(bucket) = &place.bucket else {
            return session.wait(call, download::describe(&session.transport, &place));
        };
        if !is_prefix(&place.key) {
            match open::look_up(session, call, &place) {
                Err(error) if error.code() == Code::NotFound => {}
                found => return found.map(|version| version.metadata(&place.url)),
            }
        }
        match listing::first_keys(session, call, bucket, &prefix_of(&place.key), 1) {
            Ok(keys) if !keys.is_empty() || place.key.is_empty() => Ok(Metadata::directory()),
            // The right to read objects need not come with the right to list them.
            Err(error) if error.code() != Code::PermissionDenied || is_prefix(&place.key) => {
                Err(error)
            }
            _ => Err(listing::nothing_there()),
        }
    }

    fn open(&self, call: &Call, path: Path) -> Result<Box<dyn Reader>> {
        let place = self.0.session()?.place(call, path)?;
        if place.bucket.is_some() && is_prefix(&place.key) {
            Err(a_directory())
        } else {
            open::open(&self.0, call, path, place)
        }
    }

    fn list(&self, call: &Call, path: Path, entries: &mut Entries) -> Result<()> {
        listing::list(self.0.session()?, call, path, entries)
    }

    fn walk(&self, call: &Call, path: Path, entries: &mut Entries, _: &mut Failures) -> Result<()> {
        listing::walk(self.0.session()?, call, path, entries)
    }

    fn open_writer(
        &self,
        call: &Call,
        path: Path,
        options: WriteOptions,
    ) -> Result<Box<dyn Writer>> {
        let session = self.0.session()?;
        match session.bucket(call, path)? {
            _ if options.mode == WriteMode::Append => {
                Err(Code::Unimplemented.because("an object cannot be added to"))
            }
            (_, key) if is_prefix(key) => Err(a_directory()),
            (bucket, key) => Ok(Box::new(Upload::new(
                session.clone(),
                bucket,
                key,
                options.mode == WriteMode::CreateNew,
            ))),
        }
    }

    fn delete_file(&self, call: &Call, path: Path) -> Result<()> {
        // Deleting what is missing is a success to a store.
        if self.stat(call, path)?.is_dir() {
            return Err(a_directory());
        }
        self.delete_many(call, &[path], &mut |_, error| Err(error))
    }

    fn delete_many(&self, call: &Call, paths: &[Path], failures: &mut Failures) -> Result<()> {
        listing::delete_files(self.0.session()?, call, paths, failures)
    }

    fn delete_tree(&self, call: &Call, path: Path, failures: &mut Failures) -> Result<()> {
        match self.stat(call, path)?.is_dir() {
            true => listing::delete_below(self.0.session()?, call, path, failures),
            false => self.delete_many(call, &[path], &mut |_, error| Err(error)),
        }
    }

    /// Makes a marker: an empty object whose key ends in a slash.
    fn create_dir(&self, call: &Call, path: Path, _: Option<u32>) -> Result<()> {
        let session = self.0.session()?;
        let (bucket, key) = session.bucket(call, path)?;
        match self.stat(call, path) {
            Ok(_) => Err(Code::AlreadyExists.into()),
            Err(error) if error.code() != Code::NotFound || key.is_empty() => Err(error),
            Err(_) => Box::new(Upload::new(session.clone(), bucket, &prefix_of(key), false))
                .commit(call, Durability::Durable),
        }
    }

    fn delete_dir(&self, call: &Call, path: Path) -> Result<()> {
        let session = self.0.session()?;
        let (bucket, key) = session.bucket(call, path)?;
        let marker = prefix_of(key);
        match &listing::first_keys(session, call, &bucket, &marker, 2)?[..] {
            _ if key.is_empty() => Err(Code::FailedPrecondition.because("it is a bucket")),
            [] => Err(listing::nothing_there()),
            [only] if *only == marker => session.wait(call, bucket.delete(&[marker])),
            _ => Err(Code::FailedPrecondition.because("it is not empty")),
        }
    }

    fn copy(&self, call: &Call, from: Path, to: Path, _: Durability) -> Result<()> {
        let session = self.0.session()?;
        let ((bucket, source), (other, target)) =
            (session.bucket(call, from)?, session.bucket(call, to)?);
        if !Arc::ptr_eq(&bucket, &other) {
            return Err(Code::Unimplemented.because("the server copies only within a bucket"));
        }
        let size =
            self.stat(call, from)?.size().filter(|_| !is_prefix(target)).ok_or_else(a_directory)?;
        if source == target {
            return Err(Code::FailedPrecondition.because("they are the same file"));
        }
        let copied = crate::store::copy(session, call, &bucket, [source, target], size);
        session.forget(&bucket.url(target));
        copied
    }

    fn flush_caches(&self, _: &Call) -> Result<()> {
        self.0.session()?.flush()
    }

    fn counters(&self, _: &Call, counters: &mut Counters) -> Result<()> {
        self.0.session()?;
        self.0.counters().into_iter().try_for_each(|(name, value)| counters(name, value))
    }
}
