//! A value of which each forked child makes its own.

use once_cell::race::OnceBox;
use plugdock_sdk::{Process, Result};

/// A chain with one link for each generation, so that no lock can be inherited in the middle of its use.
pub(crate) struct PerProcess<T>(OnceBox<Link<T>>);

struct Link<T> {
    process: Process,
    value: Option<T>,
    next: PerProcess<T>,
}

impl<T> Default for PerProcess<T> {
    fn default() -> Self {
        Self(OnceBox::new())
    }
}

impl<T> PerProcess<T> {
    pub(crate) fn existing(&self) -> Option<&T> {
        std::iter::successors(self.0.get(), |link| link.next.0.get())
            .find(|link| link.process.is_current())?
            .value
            .as_ref()
    }

    pub(crate) fn get(&self, make: impl Fn() -> Result<T>) -> Result<&T> {
        let fresh = || {
            make().map(|value| {
                Box::new(Link {
                    process: Process::current(),
                    value: Some(value),
                    next: Self::default(),
                })
            })
        };
        match self.0.get_or_try_init(fresh)? {
            Link { process, value: Some(value), .. } if process.is_current() => Ok(value),
            inherited => inherited.next.get(make),
        }
    }
}

impl<T> Drop for Link<T> {
    fn drop(&mut self) {
        // Its threads are gone, and its connections and files are still the parent's.
        if !self.process.is_current() {
            std::mem::forget(self.value.take());
        }
    }
}
