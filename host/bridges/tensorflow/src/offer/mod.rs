//! A host's filesystems as one of TensorFlow's plugins.

mod entries;
mod pattern;
mod scheme;
mod writer;

use crate::interface::{PluginInfo, SchemeTables, Versioned};
use crate::runtime::Runtime;
use crate::{SLOTS, slots};
use entries::{OFFERED, complain, given, given_text, init};
use plugdock::{AsUri, Code, Host, Result};
use scheme::Scheme;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const VARIABLE: &str = "PLUGDOCK_TF_SCHEMES";

static TAKEN: AtomicUsize = AtomicUsize::new(0);

/// Schemes of a host, each under the name that TensorFlow is to know it by.
pub struct Offer(Vec<Scheme>);

fn invalid(reason: String) -> plugdock::Error {
    Code::InvalidArgument.because(reason)
}

fn schemes_of(host: &Host) -> Vec<String> {
    let served = host.plugins().into_iter().flat_map(|plugin| plugin.manifest.schemes);
    let mut all: Vec<_> = served.chain(host.mounts().into_iter().map(|(name, _)| name)).collect();
    all.sort_unstable();
    all.dedup();
    all
}

impl Offer {
    /// What its builds may have. It has no C function that tells.
    pub const TENSORFLOWS_OWN: [&str; 3] = ["file", "gs", "ram"];

    /// Each pair is TensorFlow's name, and the host's scheme.
    pub fn new(host: &Host, pairs: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        let (known, mut offered) = (schemes_of(host), Vec::<Scheme>::new());
        for (name, scheme) in pairs {
            let scheme = scheme.to_ascii_lowercase();
            // TensorFlow takes a URI with any other scheme for a local path.
            let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'.');
            if !is_plain || format!("{name}://").uri_parts().0 != Some(&name) {
                return Err(invalid(format!(
                    "TensorFlow cannot have a scheme called {name:?}: use a letter, and then letters, digits and `.`"
                )));
            } else if !known.contains(&scheme) {
                return Err(invalid(format!(
                    "no plugin serves the scheme {scheme:?}; those that are served: {}",
                    known.join(", ")
                )));
            }
            match offered.iter().find(|other| other.name == name) {
                Some(other) if other.scheme != scheme => {
                    return Err(invalid(format!("{name} is offered for two schemes")));
                }
                Some(_) => {}
                None => offered.push(Scheme { name, scheme, files: host.files() }),
            }
        }
        Ok(Self(offered))
    }

    /// What `PLUGDOCK_TF_SCHEMES` lists, or else all that the host has and TensorFlow can have, but for `taken`.
    pub fn from_environment(host: &Host, taken: &[impl AsRef<str>]) -> Result<Self> {
        let listed =
            std::env::var_os(VARIABLE).unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let items: Vec<_> =
            listed.split(',').map(str::trim).filter(|item| !item.is_empty()).collect();
        if items.is_empty() {
            let is_free = |scheme: &String| {
                !taken.iter().any(|other| other.as_ref() == scheme) && !scheme.contains(['+', '-'])
            };
            return Self::new(
                host,
                schemes_of(host).into_iter().filter(is_free).map(|scheme| (scheme.clone(), scheme)),
            );
        }
        let pairs = items.into_iter().map(|item| item.split_once('=').unwrap_or((item, item)));
        Self::new(host, pairs.map(|(name, scheme)| (name.trim().into(), scheme.trim().into())))
            .map_err(|error| error.context(VARIABLE))
    }

    /// As `new` takes them.
    pub fn pairs(&self) -> Vec<(String, String)> {
        self.0.iter().map(|offered| (offered.name.clone(), offered.scheme.clone())).collect()
    }

    /// The body of `TF_InitPlugin`.
    ///
    /// # Safety
    ///
    /// `info` is writable.
    pub unsafe fn answer(info: *mut PluginInfo, make: impl FnOnce() -> Result<Self>) {
        let tables: Vec<_> = match (Runtime::existing(), entries::caught(make)) {
            (None, _) => complain("TensorFlow's TF_SetStatus is not in this process"),
            (_, Ok(Self(schemes))) => schemes
                .into_iter()
                .filter_map(|scheme| tables_of(scheme.name.clone(), Ok(scheme)))
                .collect(),
            // This function has no status, but a filesystem's `init` has.
            (_, Err(error)) => {
                tables_of("plugdock".into(), Err(error.context("plugdock"))).into_iter().collect()
            }
        };
        // SAFETY: the caller's promise.
        unsafe {
            info.write(PluginInfo {
                count: tables.len(),
                schemes: given(tables),
                allocate: Some(libc::malloc),
                free: Some(libc::free),
            })
        };
    }
}

fn tables_of(name: String, scheme: Result<Scheme>) -> Option<SchemeTables> {
    fn versioned<T>(table: T) -> Versioned<T> {
        Versioned { abi: 0, api: 0, size: size_of::<T>(), table: given(vec![table]) }
    }
    let slot = TAKEN.fetch_add(1, Relaxed);
    let Some(place) = OFFERED.get(slot) else {
        return complain(format_args!(
            "{name}:// is left out, since at most {SLOTS} schemes can be offered"
        ));
    };
    let _ = place.set(scheme);
    Some(SchemeTables {
        scheme: given_text(name.as_bytes()),
        filesystem: versioned(entries::filesystem_table(slots!(init)[slot])),
        reader: versioned(entries::READER),
        writer: versioned(entries::WRITER),
        region: versioned(entries::REGION),
    })
}
