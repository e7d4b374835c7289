//! `veil://`: local files through the basic entries alone, with a hook before every call. It makes the
//! host use its fallbacks, and lets a test watch them or make them fail.

use plugdock::sdk::*;
use plugdock::{Files, Host};
use std::sync::{Arc, Mutex};

type Hook = Arc<dyn Fn(&str, &str) -> Result<()> + Send + Sync>;

static HOOKS: Mutex<Vec<(Capabilities, Hook)>> = Mutex::new(Vec::new());

static PLUGIN: Plugin = Plugin::new("veil", "1")
    .options(&[OptionSpec::integer("hook", "")])
    .filesystem(&["veil"], |call, context| {
        let (capabilities, hook) =
            HOOKS.lock().unwrap()[context.integer("hook").unwrap() as usize].clone();
        Ok(Box::new(Veil { inner: context.files(call)?, capabilities, hook }))
    });

pub const BASIC: Capabilities = Capabilities::LIST
    .union(Capabilities::WRITE)
    .union(Capabilities::DIRECTORIES)
    .union(Capabilities::LINK);

/// `hook` gets each entry's name and path.
pub fn files(
    capabilities: Capabilities,
    hook: impl Fn(&str, &str) -> Result<()> + Send + Sync + 'static,
) -> Files {
    let index = {
        let mut hooks = HOOKS.lock().unwrap();
        hooks.push((capabilities, Arc::new(hook)));
        hooks.len() - 1
    };
    let host = super::host_from(Host::builder().option("veil.hook", index));
    host.register(&PLUGIN).unwrap();
    host.files()
}

/// Also gives the calls so far, each as its entry's name and its path.
pub fn journalled(capabilities: Capabilities) -> (Files, impl Fn() -> Vec<(String, String)>) {
    let journal = Arc::new(Mutex::new(Vec::new()));
    let written = journal.clone();
    let files = files(capabilities, move |entry, path| {
        written.lock().unwrap().push((entry.to_owned(), path.to_owned()));
        Ok(())
    });
    (files, move || journal.lock().unwrap().clone())
}

struct Veil {
    inner: Box<dyn Filesystem>,
    capabilities: Capabilities,
    hook: Hook,
}

impl Veil {
    fn before(&self, entry: &str, path: Path) -> Result<&dyn Filesystem> {
        (self.hook)(entry, &path.to_string()).map(|()| &*self.inner)
    }

    fn open_file<T>(&self, path: Path, inner: T) -> Box<Open<T>> {
        Box::new(Open { inner, path: path.to_string(), hook: self.hook.clone() })
    }
}

impl Filesystem for Veil {
    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    fn stat(&self, call: &Call, path: Path) -> Result<Metadata> {
        self.before("stat", path)?.stat(call, path)
    }

    fn open(&self, call: &Call, path: Path) -> Result<Box<dyn Reader>> {
        Ok(self.open_file(path, self.before("open", path)?.open(call, path)?))
    }

    fn list(&self, call: &Call, path: Path, entries: &mut Entries) -> Result<()> {
        self.before("list", path)?.list(call, path, entries)
    }

    fn open_writer(
        &self,
        call: &Call,
        path: Path,
        options: WriteOptions,
    ) -> Result<Box<dyn Writer>> {
        Ok(self
            .open_file(path, self.before("open_writer", path)?.open_writer(call, path, options)?))
    }

    fn delete_file(&self, call: &Call, path: Path) -> Result<()> {
        self.before("delete_file", path)?.delete_file(call, path)
    }

    fn create_dir(&self, call: &Call, path: Path, permissions: Option<u32>) -> Result<()> {
        self.before("create_dir", path)?.create_dir(call, path, permissions)
    }

    fn delete_dir(&self, call: &Call, path: Path) -> Result<()> {
        self.before("delete_dir", path)?.delete_dir(call, path)
    }

    fn rename(&self, call: &Call, from: Path, to: Path, existing: OnExisting) -> Result<()> {
        self.before("rename", to)?.rename(call, from, to, existing)
    }

    fn stat_link(&self, call: &Call, path: Path) -> Result<Metadata> {
        self.before("stat_link", path)?.stat_link(call, path)
    }

    fn read_link(&self, call: &Call, path: Path) -> Result<Vec<u8>> {
        self.before("read_link", path)?.read_link(call, path)
    }

    fn create_link(&self, call: &Call, path: Path, target: Path) -> Result<()> {
        self.before("create_link", path)?.create_link(call, path, target)
    }

    fn sync_dir(&self, _: &Call, path: Path) -> Result<()> {
        self.before("sync_dir", path).map(drop)
    }
}

struct Open<T> {
    inner: T,
    path: String,
    hook: Hook,
}

impl Reader for Open<Box<dyn Reader>> {
    fn read_at(&self, call: &Call, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        (self.hook)("read_at", &self.path)?;
        self.inner.read_at(call, offset, buffer)
    }
}

impl Writer for Open<Box<dyn Writer>> {
    fn write(&mut self, call: &Call, bytes: &[u8]) -> Result<()> {
        (self.hook)("write", &self.path)?;
        self.inner.write(call, bytes)
    }

    fn tell(&mut self, call: &Call) -> Result<u64> {
        self.inner.tell(call)
    }

    fn commit(self: Box<Self>, call: &Call, durability: Durability) -> Result<()> {
        (self.hook)(
            if durability == Durability::Durable { "commit durably" } else { "commit" },
            &self.path,
        )?;
        self.inner.commit(call, Durability::Eventual)
    }
}
