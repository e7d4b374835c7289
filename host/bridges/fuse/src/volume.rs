//! All that one mount has. What it does is in the modules beside this one.

use crate::Settings;
use crate::claims::{Claim, Claims, Purpose};
use crate::errors::{Outcome, refusal, stale};
use crate::files::Ledger;
use crate::job::Job;
use crate::listing::Browsing;
use crate::tree::{Id, Tree};
use parking_lot::Mutex;
use plugdock::sdk::{Filesystem, Path, Space};
use plugdock::{Call, Capabilities, Code, Files, Host, Metadata, Result, Uri};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::SystemTime;

pub(crate) struct Volume {
    /// Its paths are URIs.
    pub(crate) fs: Box<dyn Filesystem>,
    files: Files,
    root: Uri,
    capabilities: Capabilities,
    /// Whether files can be changed in place. If not, they are changed in a draft.
    pub(crate) has_editors: bool,
    pub(crate) settings: Settings,
    pub(crate) mount_point: PathBuf,
    /// The user and the group of whoever mounted it.
    pub(crate) owner: (u32, u32),
    /// The time of a file whose store keeps none.
    pub(crate) mounted: SystemTime,
    pub(crate) tree: Mutex<Tree>,
    claims: Claims,
    pub(crate) browsing: Browsing,
    pub(crate) ledger: Ledger,
    pub(crate) notifier: OnceLock<fuser::Notifier>,
}

/// A node, or a name in a directory.
pub(crate) type Place<'a> = (Id, Option<&'a [u8]>);

impl Volume {
    pub(crate) fn new(
        host: &Host,
        root: Uri,
        mount_point: PathBuf,
        mut settings: Settings,
    ) -> Result<Self> {
        let files = host.files().with_timeout(settings.timeout);
        let capabilities = files.capabilities(&root)?;
        settings.read_only |= !capabilities.contains(Capabilities::WRITE);
        let fs = host.as_filesystem();
        let call = Call::new().with_timeout(settings.timeout);
        let found = find_root(&*fs, &call, &root, capabilities, settings.read_only)?;
        // The root is a directory, so this only tells whether the entry is there.
        let edited = fs.open_editor(&call, Path::new(&root.to_bytes()));
        Ok(Self {
            has_editors: edited.err().is_none_or(|error| error.code() != Code::Unimplemented),
            tree: Mutex::new(Tree::new(&found)),
            owner: crate::sys::this_user_and_group(),
            mounted: SystemTime::now(),
            claims: Claims::default(),
            browsing: Browsing::default(),
            ledger: Ledger::default(),
            notifier: OnceLock::new(),
            fs,
            files,
            root,
            capabilities,
            settings,
            mount_point,
        })
    }

    pub(crate) fn can(&self, capabilities: Capabilities) -> bool {
        self.capabilities.contains(capabilities)
    }

    /// Whether directories are only the starts of names, as in an object store. Each question is then taken to be slow.
    pub(crate) fn is_store(&self) -> bool {
        !self.can(Capabilities::DIRECTORIES)
    }

    pub(crate) fn uri(&self, path: Option<&[u8]>) -> Result<Vec<u8>> {
        Ok(match path.ok_or_else(stale)? {
            [] => self.root.to_bytes(),
            path => self.files.uri_below(&self.root, path).to_bytes(),
        })
    }

    /// Makes one call on a path that is claimed.
    pub(crate) fn ask<T>(
        &self,
        job: &Job,
        path: Option<&[u8]>,
        entry: impl FnOnce(&dyn Filesystem, &Call, Path) -> Result<T>,
    ) -> Result<T> {
        entry(&*self.fs, &job.call(), Path::new(&self.uri(path)?))
    }

    pub(crate) fn stat(&self, job: &Job, path: Option<&[u8]>) -> Result<Metadata> {
        self.ask(job, path, |fs, call, uri| match path {
            Some([]) => fs.stat(call, uri),
            _ => fs.stat_link(call, uri),
        })
    }

    pub(crate) fn claim<const N: usize>(
        &self,
        job: &Job,
        places: [Place; N],
        purpose: Purpose,
    ) -> Result<Claim<'_>> {
        self.claims.take(job, || {
            let tree = self.tree.lock();
            places.map(|(id, name)| (tree.path(id, name), purpose))
        })
    }

    /// For a node that has turned out not to be what the store has.
    pub(crate) fn outdate(&self, id: Id) {
        self.tree.lock().outdate(id);
        // Only its attributes, so this waits for no page. It fails if the kernel does not know the node.
        let _ = self.notifier.get().map(|kernel| kernel.inval_inode(fuser::INodeNo(id), -1, 0));
    }

    pub(crate) fn space(&self, job: &Job) -> Result<Space> {
        let space = self.ask(job, Some(&[]), |fs, call, uri| fs.space(call, uri));
        Ok(space.unless(Code::Unimplemented)?.unwrap_or(Space::new(0)))
    }
}

fn find_root(
    fs: &dyn Filesystem,
    call: &Call,
    root: &Uri,
    capabilities: Capabilities,
    is_read_only: bool,
) -> Result<Metadata> {
    let stat = |path: Path| {
        fs.stat(call, Path::new(&[root.scheme().as_bytes(), b"://", path.as_bytes()].concat()))
    };
    let may_be_new = !is_read_only && !capabilities.contains(Capabilities::DIRECTORIES);
    let has_ancestor = || {
        let mut above = std::iter::successors(root.path().parent(), |path| path.parent());
        above.any(|path| match stat(path) {
            Ok(found) => found.is_dir(),
            Err(error) => error.code() == Code::PermissionDenied,
        })
    };
    match fs.stat(call, Path::new(&root.to_bytes())) {
        Ok(found) if found.is_dir() => Ok(found),
        // A plugin that cannot list need not know its directories.
        Ok(_) if !capabilities.contains(Capabilities::LIST) => Ok(Metadata::directory()),
        Ok(_) => Err(refusal(libc::ENOTDIR).context("only a directory can be mounted")),
        Err(error)
            if matches!(error.code(), Code::NotFound | Code::PermissionDenied)
                && !capabilities.contains(Capabilities::LIST) =>
        {
            Ok(Metadata::directory())
        }
        Err(error) if error.code() == Code::NotFound && may_be_new && has_ancestor() => {
            tracing::warn!("there is nothing at {root:#} yet, so the mount starts empty");
            Ok(Metadata::directory())
        }
        Err(error) => Err(error),
    }
}
