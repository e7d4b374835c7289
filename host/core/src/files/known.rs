//! The instances that an embedder's calls have used, found again without writing to shared memory.

use super::Mount;
use once_cell::race::OnceBox;
use std::sync::Arc;

/// A list that only grows, so its members can be borrowed with no lock and no count.
#[derive(Default)]
pub(crate) struct KnownMounts(OnceBox<Known>);

struct Known {
    key: u64,
    len: usize,
    mount: Arc<Mount>,
    rest: KnownMounts,
}

/// Among the names of its length, one of up to 8 characters is the only one with its key. Comparing that spares
/// three dependent loads. Of a scheme's characters, only capitals lack the bit that is set here.
#[inline(always)]
fn key_of(name: &str) -> u64 {
    let word = |bytes: &[u8; 4]| u64::from(u32::from_ne_bytes(*bytes));
    let bytes = name.as_bytes();
    let packed = match (bytes.first_chunk().zip(bytes.last_chunk()), bytes) {
        (Some((first, last)), _) => word(first) << 32 | word(last),
        (_, [first, .., last] | [first @ last]) => {
            word(&[*first, bytes[bytes.len() / 2], *last, 0])
        }
        _ => 0,
    };
    packed | 0x2020_2020_2020_2020
}

impl KnownMounts {
    #[inline(always)]
    pub(super) fn find(&self, name: &str) -> Option<&Arc<Mount>> {
        let (key, mut all) =
            (key_of(name), std::iter::successors(self.0.get(), |known| known.rest.0.get()));
        let is_it = |known: &&Known| {
            known.key == key
                && known.len == name.len()
                && (name.len() <= 8 || known.mount.scope.is(name, 0))
        };
        all.find(is_it).map(|known| &known.mount)
    }

    pub(super) fn add(&self, mount: Arc<Mount>) -> &Arc<Mount> {
        let (mut list, name) = (self, &mount.scope.name);
        let new = || {
            Box::new(Known {
                key: key_of(name),
                len: name.len(),
                mount: mount.clone(),
                rest: Self::default(),
            })
        };
        loop {
            let known = list.0.get_or_init(new);
            if Arc::ptr_eq(&known.mount, &mount) {
                return &known.mount;
            }
            list = &known.rest;
        }
    }
}
