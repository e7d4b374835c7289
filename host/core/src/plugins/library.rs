//! A library whose manifests were accepted, and loading it.
#![allow(unsafe_code)]

use super::elf::{self, ENTRY_PREFIX, MANIFEST_PREFIX, RawManifest};
use super::{Manifest, refusal, shown, table_rules};
use crate::Result;
use libloading::os::unix::{self as dl, RTLD_LOCAL, RTLD_NOW};
use plugdock_sdk::import::{Tables, invoke};
use plugdock_sdk::{self as sdk, Call, abi, export};
use std::error::Error as _;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub(crate) struct Library {
    source: Source,
    pub(super) manifests: Vec<Manifest>,
    /// The tables of each plugin, once all of them have been accepted.
    tables: OnceLock<Vec<Tables>>,
}

enum Source {
    File { path: PathBuf, raw: Vec<RawManifest> },
    Linked(&'static sdk::Plugin),
}

impl Library {
    /// Reads and checks the manifests, running none of the library's code.
    ///
    /// # Safety
    ///
    /// The code runs once [`Library::tables`] is called: see [`Host::load`](crate::Host::load).
    pub(crate) unsafe fn read(path: &Path) -> Result<Self> {
        // `dlopen` searches for a name with no slash, and the working directory may change.
        let path = path.canonicalize()?;
        let raw = elf::read_manifests(&path)?;
        let manifests = raw.iter().map(Manifest::of_symbol).collect::<Result<_>>()?;
        Self::checked(Source::File { path, raw }, manifests)
    }

    pub(crate) fn linked(plugin: &'static sdk::Plugin) -> Result<Self> {
        Self::checked(Source::Linked(plugin), vec![Manifest::parse(&export::manifest(plugin))?])
    }

    fn checked(source: Source, manifests: Vec<Manifest>) -> Result<Self> {
        manifests.iter().try_for_each(Manifest::check)?;
        Ok(Self { source, manifests, tables: OnceLock::new() })
    }

    pub(super) fn path(&self) -> Option<&Path> {
        match &self.source {
            Source::File { path, .. } => Some(path),
            Source::Linked(_) => None,
        }
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.path() == other.path() && self.manifests == other.manifests
    }

    pub(super) fn is_loaded(&self) -> bool {
        self.tables.get().is_some()
    }

    /// The tables of each plugin, loading the library if need be.
    pub(super) fn tables(&self) -> Result<&[Tables]> {
        if let Some(tables) = self.tables.get() {
            return Ok(tables);
        }
        // Outside `get_or_init`, which is a lock. Entry functions may run more than once.
        let tables = match &self.source {
            Source::File { path, raw } => self.load(path, raw)?,
            Source::Linked(plugin) => {
                // SAFETY: the SDK's tables keep the contract.
                vec![unsafe { table_rules::accept(&self.manifests[0], &export::table(plugin)) }?]
            }
        };
        for manifest in &self.manifests {
            let (plugin, version) = (&manifest.name, sdk::Path::new(&manifest.version));
            let origin = self.path().map_or(sdk::Path::new("this program"), shown);
            tracing::debug!("loaded plugin {plugin} {version} from {origin}");
            manifest.notes().iter().for_each(|note| tracing::info!("plugin {plugin}: {note}"));
        }
        Ok(self.tables.get_or_init(|| tables))
    }

    fn load(&self, path: &Path, raw: &[RawManifest]) -> Result<Vec<Tables>> {
        // Long may have passed since discovery, and what runs must be what was checked.
        if elf::read_manifests(path)? != raw {
            return Err(refusal("the file has changed since its manifest was read"));
        }
        // SAFETY: whoever called `Library::read` vouched for the code.
        let library = unsafe { dl::Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }
            .map_err(loader_error)?;
        // Never unloaded: the destructors of its thread-locals may be waiting to run.
        let library = ManuallyDrop::new(library);
        raw.iter().try_for_each(|raw| check_in_memory(&library, raw))?;
        let each = self.manifests.iter().map(|manifest| {
            enter(&library, manifest)
                .map_err(|error| error.context(format_args!("plugin {}", manifest.name)))
        });
        each.collect()
    }
}

fn loader_error(error: libloading::Error) -> crate::Error {
    let cause = error.source().map_or_else(|| error.to_string(), ToString::to_string);
    refusal(format!("the dynamic loader refused it: {cause}"))
}

/// `dlopen` of a path that it has seen before gives the old code, whatever the file holds now.
fn check_in_memory(library: &dl::Library, raw: &RawManifest) -> Result<()> {
    // SAFETY: the symbol is data. An older manifest may be shorter, but then it differs from this one
    // by its own end, where the comparison stops.
    let same = unsafe {
        library.get::<*const u8>(format!("{MANIFEST_PREFIX}{}", raw.name)).is_ok_and(|start| {
            raw.bytes
                .iter()
                .enumerate()
                .all(|(index, byte)| start.add(index).read_volatile() == *byte)
        })
    };
    if same {
        return Ok(());
    }
    Err(refusal(
        "another build was loaded from this path earlier, and cannot be unloaded; restart the process, or give the new build another file name",
    ))
}

fn enter(library: &dl::Library, manifest: &Manifest) -> Result<Tables> {
    // SAFETY: the ABI fixes the entry function's type, and whoever called `Library::read` vouched
    // for the code.
    unsafe {
        let entry = library
            .get::<abi::EntryFn>(format!("{ENTRY_PREFIX}{}", manifest.name))
            .map_err(loader_error)?;
        let mut table = std::ptr::null();
        invoke(&Call::new(), |call| entry(call, &mut table))
            .map_err(|error| error.context("its entry function failed"))?;
        table_rules::accept(manifest, table)
    }
}
