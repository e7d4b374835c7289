//! What a user can choose about a mount.

use std::path::PathBuf;
use std::time::Duration;

/// How to mount. docs/mount.md explains each.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// Refuse every change.
    pub read_only: bool,
    /// Let other users in, as far as the files' modes allow.
    pub allow_other: bool,
    /// How long attributes and absent names are believed.
    pub cache_time: Duration,
    /// How long the plugin may take for one step.
    pub timeout: Duration,
    /// Where the copies of files that are being written are kept.
    pub staging_dir: PathBuf,
    /// The largest such copy.
    pub staging_size: u64,
    /// The permission bits of a file whose store keeps none.
    pub file_mode: u32,
}

impl Default for Settings {
    fn default() -> Self {
        // /tmp is often in memory.
        let temporary = std::env::var_os("TMPDIR").filter(|path| !path.is_empty());
        Self {
            read_only: false,
            allow_other: false,
            cache_time: Duration::from_secs(5),
            timeout: Duration::from_secs(60),
            staging_dir: temporary.unwrap_or("/var/tmp".into()).into(),
            staging_size: 16 << 30,
            file_mode: 0o644,
        }
    }
}
