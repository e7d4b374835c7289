//! The instances that an embedder's calls have used, found again without writing to shared memory.

use super::Backend;
use once_cell::race::OnceBox;
use std::sync::Arc;

/// A list that only grows, so its members can be borrowed with no lock and no count.
#[derive(Default)]
pub(crate) struct KnownBackends(OnceBox<Known>);

struct Known {
    key: u64,
    len: usize,
    backend: Arc<Backend>,
    rest: KnownBackends,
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

impl KnownBackends {
    #[inline(always)]
    pub(super) fn find(&self, name: &str) -> Option<&Arc<Backend>> {
        let (key, mut all) =
            (key_of(name), std::iter::successors(self.0.get(), |known| known.rest.0.get()));
        let is_it = |known: &&Known| {
            known.key == key
                && known.len == name.len()
                && (name.len() <= 8 || known.backend.scope.is(name, 0))
        };
        all.find(is_it).map(|known| &known.backend)
    }

    pub(super) fn add(&self, backend: Arc<Backend>) -> &Arc<Backend> {
        let (mut list, name) = (self, &backend.scope.name);
        let new = || {
            Box::new(Known {
                key: key_of(name),
                len: name.len(),
                backend: backend.clone(),
                rest: Self::default(),
            })
        };
        loop {
            let known = list.0.get_or_init(new);
            if Arc::ptr_eq(&known.backend, &backend) {
                return &known.backend;
            }
            list = &known.rest;
        }
    }
}
