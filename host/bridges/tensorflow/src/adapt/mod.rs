//! One of TensorFlow's plugins as one of ours.

mod file;
mod filesystem;
mod imports;
mod tables;

pub use imports::is_plugin;

use crate::runtime::{self, Runtime};
use crate::{SLOTS, slots};
use filesystem::Adapted;
use plugdock::foreign::{self, Format};
use plugdock::sdk::{Call, Context, CreateFilesystem, Filesystem, OptionSpec, Plugin};
use plugdock::{Code, Host, PluginInfo, Result};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tables::Tables;

#[doc(hidden)]
pub const FORMAT: Format = Format { name: "tensorflow", adapt };

const OPTIONS: &[OptionSpec] = &[
    OptionSpec::bool(
        "directories",
        "Whether its directories are real; by default, if its paths have no bucket",
    ),
    OptionSpec::string("configuration", "Its own options, as KEY=VALUE;KEY=VALUE").secret(),
];

/// A library is never unloaded.
static LOADED: [OnceLock<Loaded>; SLOTS] = [const { OnceLock::new() }; SLOTS];
static TAKEN: AtomicUsize = AtomicUsize::new(0);

struct Loaded {
    path: PathBuf,
    plugin: Plugin,
    schemes: Vec<Tables>,
}

/// Loads a library that exports `TF_InitPlugin`, with or without TensorFlow in the process. Its schemes
/// outrank discovered ones. The plugin is named after its file: `libdemo.so` is `demo`, also to
/// [`HostBuilder::isolate`](plugdock::HostBuilder::isolate).
///
/// Without TensorFlow, a small library that stands in for it is loaded first, and TensorFlow itself cannot
/// be loaded after that. An isolated plugin leaves this process as it is.
///
/// # Safety
///
/// As for [`Host::load`]. Such a library has no manifest, so its code runs before its numbers are checked.
pub unsafe fn load(host: &Host, library: impl AsRef<Path>) -> Result<PluginInfo> {
    // SAFETY: the caller's promise.
    unsafe { foreign::load(host, library.as_ref(), FORMAT) }
}

/// # Safety
///
/// As for [`load`].
unsafe fn adapt(path: &Path, name: &str, version: &str) -> Result<&'static Plugin> {
    if let Some(known) = LOADED.iter().filter_map(OnceLock::get).find(|known| known.path == path) {
        return Ok(&known.plugin);
    }
    let needed = imports::read(path)?;
    let runtime = Runtime::existing_or_shim()?;
    imports::check(&needed, runtime)?;
    // SAFETY: the caller's promise.
    let schemes = unsafe { tables::collect(&*runtime::open_plugin(path)?, runtime.statuses()?) }?;
    let slot = TAKEN.fetch_add(1, Relaxed);
    let place = LOADED.get(slot).ok_or_else(|| {
        Code::ResourceExhausted
            .because(format!("a process loads at most {SLOTS} of TensorFlow's plugins"))
    })?;
    let (makers, forever): ([CreateFilesystem; SLOTS], _) =
        (slots!(create), |text: &str| &*text.to_owned().leak());
    let plugin = Plugin::new(forever(name), forever(version))
        .description(schemes[0].origin)
        .options(OPTIONS)
        .filesystem(
            schemes.iter().map(|tables| forever(&tables.scheme)).collect::<Vec<_>>().leak(),
            makers[slot],
        );
    Ok(&place.get_or_init(|| Loaded { path: path.into(), plugin, schemes }).plugin)
}

fn create<const SLOT: usize>(_: &Call, context: Context) -> Result<Box<dyn Filesystem>> {
    let tables = LOADED[SLOT].wait().schemes.iter().find(|tables| tables.scheme == context.kind());
    Ok(Box::new(Adapted::new(tables.ok_or(Code::Internal)?, &context)?))
}
