//! The ops that eager code has prepared on one device.
//!
//! It has a fixed size, since a loop may ask for a new slice at every turn. It has no lock, which a
//! forked child could find taken.

use super::{Device, Prepared};
use crate::{Attribute, Code, DType, Error, OpRequest, Result};
use arc_swap::{ArcSwapOption, Guard};
use once_cell::race::OnceBox;
use plugdock_sdk::Call;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

const SETS: usize = 256;
const WAYS: usize = 4;

type Set = [ArcSwapOption<Entry>; WAYS];

#[derive(Default)]
pub(super) struct OpCache(OnceBox<[Set; SETS]>);

impl OpCache {
    pub(super) fn clear(&self) {
        self.0.get().into_iter().flatten().flatten().for_each(|slot| slot.store(None));
    }
}

/// A request that borrows its parts.
#[derive(Clone, Copy)]
pub(crate) struct OpKey<'a> {
    pub(crate) name: &'a str,
    pub(crate) dtypes: &'a [DType],
    pub(crate) attributes: &'a [(&'a str, Attribute)],
}

struct Entry {
    hash: u64,
    request: OpRequest,
    /// An error says why the device lacks the op.
    prepared: Result<Arc<Prepared>>,
}

pub(crate) struct Cached {
    entry: Guard<Option<Arc<Entry>>>,
    /// Whether the device was asked just now.
    pub(crate) is_new: bool,
}

impl Cached {
    /// The op, or why the device lacks it.
    #[inline]
    pub(crate) fn prepared(&self) -> Result<&Arc<Prepared>, &Error> {
        self.entry.as_ref().expect("only a full slot is handed out").prepared.as_ref()
    }
}

impl OpKey<'_> {
    pub(crate) fn request(self) -> OpRequest {
        let with = |request: OpRequest, (name, value): &(&str, Attribute)| {
            request.with(*name, value.clone())
        };
        self.attributes.iter().fold(OpRequest::new(self.name, self.dtypes), with)
    }

    #[inline(always)]
    fn hash(self) -> u64 {
        let mut hasher = rustc_hash::FxHasher::default();
        hasher.write(self.name.as_bytes());
        self.dtypes.iter().for_each(|dtype| dtype.hash(&mut hasher));
        for (_, value) in self.attributes {
            match value {
                Attribute::Int(value) => value.hash(&mut hasher),
                Attribute::Float(value) => value.to_bits().hash(&mut hasher),
                Attribute::Ints(values) => values.hash(&mut hasher),
                Attribute::String(text) => text.hash(&mut hasher),
                Attribute::DType(dtype) => dtype.hash(&mut hasher),
                _ => {}
            }
        }
        hasher.finish()
    }

    #[inline(always)]
    fn is(self, request: &OpRequest) -> bool {
        let mut theirs = request.attributes();
        let is_next = |(name, value): &(&str, Attribute)| match (theirs.next(), value) {
            // By their bits: 0 is not -0, and a NaN is itself.
            (Some((other, Attribute::Float(a))), Attribute::Float(b)) => {
                other == *name && a.to_bits() == b.to_bits()
            }
            (next, _) => next == Some((name, value)),
        };
        self.name.bytes().eq(request.name().bytes())
            && self.dtypes.iter().eq(request.dtypes())
            && self.attributes.iter().all(is_next)
            && theirs.next().is_none()
    }
}

impl Device {
    #[inline(always)]
    pub(crate) fn cached(&self, key: OpKey) -> Result<Cached> {
        let sets = self.0.0.ops.0.get_or_init(|| Box::new(std::array::from_fn(|_| Set::default())));
        let hash = key.hash();
        let set = &sets[hash as usize % SETS];
        for slot in set {
            let entry = slot.load();
            if entry.as_ref().is_some_and(|entry| entry.hash == hash && key.is(&entry.request)) {
                return Ok(Cached { entry, is_new: false });
            }
        }
        self.prepare_into(set, hash, key.request())
    }

    #[cold]
    fn prepare_into(&self, set: &Set, hash: u64, request: OpRequest) -> Result<Cached> {
        let prepared = match Prepared::new(&self.0, &Call::new(), &request) {
            Err(error) if error.code() != Code::Unimplemented => return Err(error),
            prepared => prepared.map(Arc::new),
        };
        let entry = Some(Arc::new(Entry { hash, request, prepared }));
        // The newest goes first, and the oldest drops out.
        set.iter()
            .fold(entry.clone(), |newer, slot| newer.and_then(|newer| slot.swap(Some(newer))));
        Ok(Cached { entry: Guard::from_inner(entry), is_new: true })
    }
}
