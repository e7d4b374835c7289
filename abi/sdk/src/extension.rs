//! Extensions: optional tables that a plugin or a host offers by name, and that need no change to the ABI.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;

/// The name of an extension, and the type `T` that the name stands for. Both sides declare the same constant.
///
/// ```
/// use plugdock_sdk::{Extension, Offer, Plugin};
///
/// #[repr(C)]
/// pub struct Thermometer {
///     pub celsius: extern "C" fn() -> f64,
/// }
///
/// // SAFETY: this name is ours, and a changed struct would get a new revision.
/// pub const THERMOMETER: Extension<Thermometer> = unsafe { Extension::new("acme.thermometer/1") };
///
/// extern "C" fn celsius() -> f64 {
///     41.5
/// }
///
/// const OFFERS: &[Offer] = &[THERMOMETER.offer(&Thermometer { celsius })];
/// static PLUGIN: Plugin = Plugin::new("acme", "1.0.0").extensions(OFFERS);
/// ```
pub struct Extension<T> {
    name: &'static str,
    /// Invariant, or an offer could be of a type that only resembles `T`.
    table: PhantomData<fn(T) -> T>,
}

impl<T: Sync + 'static> Extension<T> {
    /// The extension with this name, which is written as `vendor.feature/1`.
    ///
    /// # Safety
    ///
    /// Whoever offers anything by this name offers a `T`. So `T` is `#[repr(C)]`, and never changes.
    pub const unsafe fn new(name: &'static str) -> Self {
        Self { name, table: PhantomData }
    }

    /// Its name.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// An implementation of it, for [`Plugin::extensions`](crate::Plugin::extensions) or for a host's builder.
    pub const fn offer(&self, table: &'static T) -> Offer {
        Offer { name: self.name, table: std::ptr::from_ref(table).cast() }
    }

    /// # Safety
    ///
    /// `found` is what an `extension` entry gave for this name.
    #[doc(hidden)]
    pub unsafe fn table(&self, found: *const c_void) -> Option<&'static T> {
        // SAFETY: the name fixes the type, and what is offered lasts as long as the process.
        unsafe { found.cast::<T>().as_ref() }
    }
}

impl<T> fmt::Debug for Extension<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Extension({})", self.name)
    }
}

/// An implementation of an [`Extension`].
#[derive(Clone, Copy, Debug)]
pub struct Offer {
    name: &'static str,
    table: *const c_void,
}

// SAFETY: it stands for a `&'static T` whose `T` is `Sync`.
unsafe impl Send for Offer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Offer {}

impl Offer {
    /// Its name and its table.
    #[doc(hidden)]
    pub fn parts(&self) -> (&'static str, *const c_void) {
        (self.name, self.table)
    }
}
