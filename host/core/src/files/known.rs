//! The instances that an embedder's calls have used, found again without writing to shared memory.

use super::Mount;
use once_cell::race::OnceBox;
use std::sync::Arc;

/// A list that only grows, so its members can be borrowed with no lock and no count.
#[derive(Default)]
pub(crate) struct KnownMounts(OnceBox<(Arc<Mount>, KnownMounts)>);

impl KnownMounts {
    #[inline(always)]
    pub(super) fn find(&self, name: &str) -> Option<&Arc<Mount>> {
        let mut mounts = std::iter::successors(self.0.get(), |(_, rest)| rest.0.get());
        mounts.find(|(mount, _)| mount.scope.is(name, 0)).map(|(mount, _)| mount)
    }

    pub(super) fn add(&self, mount: Arc<Mount>) -> &Arc<Mount> {
        let mut list = self;
        loop {
            let (known, rest) = list.0.get_or_init(|| Box::new((mount.clone(), Self::default())));
            if Arc::ptr_eq(known, &mount) {
                return known;
            }
            list = rest;
        }
    }
}
