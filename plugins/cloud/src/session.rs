//! All that an instance holds in one process: threads, connections, and what it has cached.

use crate::cache::{Cache, lock};
use crate::counters::Counters;
use crate::disk::Disk;
use crate::net::Transport;
use crate::object::{self, Version};
use crate::settings::{Settings, Vendor};
use crate::store::Bucket;
use crate::upload::Spill;
use plugdock_sdk::{Call, Code, Path, Result};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use tokio::runtime::{Builder, Runtime};

const MAX_THREADS: usize = 4;
const MAX_VERSIONS: usize = 20_000;
const CHECK_EVERY: Duration = Duration::from_millis(50);

pub(crate) struct Session {
    runtime: Option<Runtime>,
    pub(crate) settings: Settings,
    pub(crate) counters: Arc<Counters>,
    pub(crate) transport: Transport,
    pub(crate) cache: Arc<Cache>,
    pub(crate) disk: Option<Arc<Disk>>,
    pub(crate) spill: Arc<Spill>,
    buckets: Mutex<HashMap<String, Arc<Bucket>>>,
    versions: Mutex<Versions>,
}

/// The versions that were seen lately, by URL.
#[derive(Default)]
struct Versions {
    seen: HashMap<String, (Version, Instant)>,
    /// How often this instance has changed anything.
    changes: u64,
}

/// When a request began: its answer is no fresher than that.
#[derive(Clone, Copy)]
pub(crate) struct Moment(Instant, u64);

/// Where an object is.
#[derive(Clone)]
pub(crate) struct Place {
    /// Absent on the web.
    pub(crate) bucket: Option<Arc<Bucket>>,
    pub(crate) key: String,
    /// Unique across endpoints.
    pub(crate) url: String,
}

impl Session {
    pub(crate) fn new(settings: &Settings) -> Result<Self> {
        let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let disk = settings
            .text("cache_dir", &[])
            .map(|directory| Disk::open(directory.as_ref(), settings.cache_size))
            .transpose()?;
        let runtime = Builder::new_multi_thread()
            .worker_threads(threads)
            .thread_name("plugdock-cloud")
            .enable_all()
            .build()?;
        let (counters, spill) = (Arc::<Counters>::default(), Arc::<Spill>::default());
        Ok(Self {
            transport: Transport::new(settings, counters.clone(), spill.clone()),
            cache: Arc::new(Cache::new(settings.memory)),
            runtime: Some(runtime),
            settings: settings.clone(),
            disk: disk.map(Arc::new),
            counters,
            spill,
            buckets: Mutex::default(),
            versions: Mutex::default(),
        })
    }

    /// Runs `work` on this thread until it ends or the call is over. Tokio's own way panics on a thread
    /// that belongs to the embedder's runtime.
    pub(crate) fn wait<T>(&self, call: &Call, work: impl Future<Output = Result<T>>) -> Result<T> {
        struct Unpark(Thread);
        impl Wake for Unpark {
            fn wake(self: Arc<Self>) {
                self.0.unpark();
            }
        }
        let (_inside, waker) = (
            self.runtime.as_ref().map(Runtime::enter),
            Waker::from(Arc::new(Unpark(thread::current()))),
        );
        let mut work = std::pin::pin!(tokio::task::unconstrained(work));
        loop {
            call.check()?;
            match work.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(result) => return result,
                Poll::Pending => thread::park_timeout(CHECK_EVERY),
            }
        }
    }

    pub(crate) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.runtime.as_ref().map(|runtime| runtime.spawn(work));
    }

    pub(crate) fn bucket<'a>(&self, call: &Call, path: Path<'a>) -> Result<(Arc<Bucket>, &'a str)> {
        if self.settings.vendor == Vendor::Web {
            return Err(
                Code::Unimplemented.because("the web can only be read, and has no directories")
            );
        }
        let (name, key) = object::split(path, self.settings.vendor)?;
        if let Some(bucket) = lock(&self.buckets).get(name) {
            return Ok((bucket.clone(), key));
        }
        let bucket = Arc::new(self.wait(call, Bucket::new(&self.settings, &self.transport, name))?);
        Ok((lock(&self.buckets).entry(name.into()).or_insert(bucket).clone(), key))
    }

    pub(crate) fn place(&self, call: &Call, path: Path) -> Result<Place> {
        if self.settings.vendor == Vendor::Web {
            let url = crate::net::web_url(&format!(
                "{}://{}",
                self.settings.context.kind(),
                path.to_str()?
            ))?;
            return Ok(Place { bucket: None, key: String::new(), url });
        }
        let (bucket, key) = self.bucket(call, path)?;
        Ok(Place { url: bucket.url(key), bucket: Some(bucket), key: key.into() })
    }

    pub(crate) fn now(&self) -> Moment {
        Moment(Instant::now(), lock(&self.versions).changes)
    }

    /// The version that was last seen, and whether that was lately enough.
    pub(crate) fn recall(&self, url: &str) -> Option<(Version, bool)> {
        lock(&self.versions)
            .seen
            .get(url)
            .map(|(version, when)| (version.clone(), when.elapsed() < self.settings.staleness))
    }

    pub(crate) fn remember(&self, url: &str, version: &Version, Moment(when, changes): Moment) {
        let mut versions = lock(&self.versions);
        if versions.seen.len() >= MAX_VERSIONS {
            versions.seen.clear();
        }
        // An answer that crossed one of our own writes may be from before it.
        if versions.changes == changes {
            versions.seen.insert(url.into(), (version.clone(), when));
        }
    }

    /// Called after a change, even one that failed, since that may have happened all the same.
    pub(crate) fn forget(&self, url: &str) {
        let mut versions = lock(&self.versions);
        versions.changes += 1;
        versions.seen.remove(url);
    }

    pub(crate) fn flush(&self) -> Result<()> {
        let mut versions = lock(&self.versions);
        *versions = Versions { seen: HashMap::new(), changes: versions.changes + 1 };
        drop(versions);
        self.cache.flush();
        self.disk.as_ref().map_or(Ok(()), |disk| disk.clear())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Nothing that is still running is wanted, and a name lookup cannot be interrupted.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
