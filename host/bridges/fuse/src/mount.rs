//! A mount, from its start to its end.

use crate::files::Staging;
use crate::kernel::{Kernel, Server};
use crate::volume::Volume;
use crate::{Settings, mount_point, sys};
use fuser::{Config, MountOption, Session, SessionACL, SessionUnmounter};
use plugdock::sdk::Process;
use plugdock::{Code, Error, Host, Result, Uri};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// Most of them wait for a network.
pub(crate) const THREADS: usize = 32;
/// A program that has written nothing for this long is not waited for.
const QUIET: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(5);

/// A mounted filesystem. Dropping it unmounts, as [`Mount::unmount`] does.
pub struct Mount {
    /// Absent once it has ended.
    running: Option<Running>,
    owner: Process,
}

struct Running {
    server: Arc<Server>,
    unmounter: SessionUnmounter,
    session: JoinHandle<std::io::Result<()>>,
}

impl Mount {
    /// Returns once programs can use the files below `uri` at `directory`.
    pub fn new(host: &Host, uri: Uri, directory: &Path, settings: Settings) -> Result<Self> {
        Self::after(host, uri, directory, settings, || ())
    }

    /// As [`Mount::new`], and calls `prepare` between finding the files and mounting them.
    pub fn after(
        host: &Host,
        uri: Uri,
        directory: &Path,
        settings: Settings,
        prepare: fn(),
    ) -> Result<Self> {
        let action = format!("cannot mount {uri:#} on {}", directory.display());
        let running = Running::start(host, uri, directory, settings, prepare)
            .map_err(|error| error.context(action))?;
        Ok(Self { running: Some(running), owner: Process::current() })
    }

    /// Lets the process have as many files open as the system allows. Its later children inherit that.
    pub fn allow_all_descriptors() {
        sys::allow_all_descriptors();
    }

    /// False once somebody has unmounted it from outside.
    pub fn is_mounted(&self) -> bool {
        self.running.as_ref().is_some_and(|running| !running.session.is_finished())
    }

    /// Unmounts, and finishes the uploads. It fails if any file's changes did not reach the store.
    pub fn unmount(mut self) -> Result<()> {
        self.end()
    }

    fn end(&mut self) -> Result<()> {
        match self.running.take() {
            Some(running) if self.owner.is_current() => running.end(),
            // A forked child leaves the mount to its parent.
            inherited => {
                std::mem::forget(inherited);
                Ok(())
            }
        }
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        // The log has told of each loss.
        let _ = self.end();
    }
}

/// The working directory may change, and may come to lie in the mount.
fn anchored(uri: Uri, mount_point: &Path) -> Result<Uri> {
    let local = uri.path().as_std();
    let Some(real) = local.canonicalize().ok().filter(|_| uri.scheme() == "file") else {
        return Ok(uri);
    };
    match real.starts_with(mount_point) || mount_point.starts_with(&real) {
        true => Err(Code::InvalidArgument
            .because("one lies inside the other, so the mount would hold itself")),
        false => Ok(if local.is_relative() { Uri::new(real) } else { uri }),
    }
}

fn staging_directory(directory: &Path, mount_point: &Path) -> Result<PathBuf> {
    Staging::new(directory)?;
    let directory = directory.canonicalize()?;
    match directory.starts_with(mount_point) {
        true => {
            Err(Code::InvalidArgument.because("the staging directory would be inside the mount"))
        }
        false => Ok(directory),
    }
}

impl Running {
    fn start(
        host: &Host,
        uri: Uri,
        directory: &Path,
        settings: Settings,
        prepare: fn(),
    ) -> Result<Self> {
        if settings.timeout.is_zero() {
            return Err(Code::InvalidArgument.because("the timeout must be above 0"));
        } else if settings.file_mode > 0o777 {
            let reason =
                format!("the file mode must be at most 0o777, not {:#o}", settings.file_mode);
            return Err(Code::InvalidArgument.because(reason));
        }
        let mount_point = mount_point::prepare(directory)
            .map_err(|error| error.context("the directory to mount on"))?;
        let uri = anchored(uri, &mount_point)?;
        // The table of mounts is public, so it gets the form without secrets.
        let name = format!("{uri:#}").chars().take(200).collect();
        let mut volume = Volume::new(host, uri, mount_point.clone(), settings)?;
        let settings = &mut volume.settings;
        if !settings.read_only && !volume.has_editors {
            settings.staging_dir = staging_directory(&settings.staging_dir, &mount_point)?;
        }
        let mut config = Config::default();
        config.n_threads = Some(THREADS);
        config.acl = if settings.allow_other { SessionACL::All } else { SessionACL::Owner };
        config.mount_options = vec![
            MountOption::FSName(name),
            MountOption::Subtype("plugdock".into()),
            MountOption::DefaultPermissions,
            MountOption::NoAtime,
            if settings.read_only { MountOption::RO } else { MountOption::RW },
        ];
        let server = Arc::new(Server {
            volume: volume.into(),
            jobs: Default::default(),
            is_closed: false.into(),
        });
        prepare();
        let mut session = Session::new(Kernel(server.clone()), &mount_point, &config)
            .map_err(mount_point::explain)?;
        let _ = server.volume.notifier.set(session.notifier());
        let unmounter = session.unmount_callable();
        let session =
            std::thread::Builder::new().name("plugdock-mount".into()).spawn(|| session.run())?;
        Ok(Self { server, unmounter, session })
    }

    fn end(mut self) -> Result<()> {
        let (server, volume, started) = (&*self.server, &*self.server.volume, Instant::now());
        // The name goes at once. Programs keep the files that they have open.
        let unmounted = self.unmounter.unmount();
        while !self.session.is_finished()
            && started.elapsed() < volume.settings.timeout
            && (volume.ledger.has_write_within(QUIET) || !server.jobs.are_done())
            && !volume.files_with_writers().is_empty()
        {
            std::thread::sleep(POLL);
        }
        volume.collect_mapped_changes();
        server.is_closed.store(true, SeqCst);
        while !server.jobs.are_done() {
            std::thread::sleep(POLL);
        }
        volume.save_all();
        volume.ledger.verdict()?;
        unmounted.map_err(|error| Error::from(error).context("cannot unmount"))?;
        match self.session.is_finished().then(|| self.session.join()) {
            Some(Ok(Err(error))) => Err(Error::from(error).context("the mount has failed")),
            _ => Ok(()),
        }
    }
}
