//! What lets a struct gain fields without breaking the binaries built before.
#![allow(unsafe_code)]

use crate::*;

/// A struct that starts with its own size and may gain fields at its end.
///
/// # Safety
///
/// The type is `#[repr(C)]`, starts with a `usize`, has no padding, and is valid when all zero.
pub unsafe trait Growable: Copy + 'static {
    /// The size filled in and every other field absent.
    const EMPTY: Self;
}

/// A struct of function pointers that has version numbers of its own.
pub trait Table: Growable {
    /// Its `TABLE_*` number in the manifest.
    const KIND: u32;
    /// Its name in messages.
    const NAME: &'static str;
    /// Raised by a change that breaks existing binaries.
    const ABI: u32;
    /// Raised when it, or a struct that it passes, grows.
    const API: u32;
    /// The size and both numbers filled in, and every entry absent.
    const HEADER: Self;

    /// The ABI and API numbers that this value declares.
    fn numbers(&self) -> (u32, u32);
}

macro_rules! tables {
    ($($table:ident $name:literal $kind:ident $abi:ident $api:ident;)*) => {$(
        impl Table for $table {
            const KIND: u32 = $kind;
            const NAME: &'static str = $name;
            const ABI: u32 = $abi;
            const API: u32 = $api;
            const HEADER: Self = Self { abi: $abi, api: $api, ..Self::EMPTY };

            fn numbers(&self) -> (u32, u32) {
                (self.abi, self.api)
            }
        }

        // SAFETY: a table is constant, and its entries state their own thread rules.
        unsafe impl Send for $table {}
        // SAFETY: as for `Send`.
        unsafe impl Sync for $table {}
    )*};
}

tables! {
    PluginTable "plugin" TABLE_PLUGIN PLUGIN_ABI PLUGIN_API;
    HostTable "host" TABLE_HOST HOST_ABI HOST_API;
    FilesystemTable "filesystem" TABLE_FILESYSTEM FILESYSTEM_ABI FILESYSTEM_API;
    ReaderTable "reader" TABLE_READER READER_ABI READER_API;
    WriterTable "writer" TABLE_WRITER WRITER_ABI WRITER_API;
    RegionTable "region" TABLE_REGION REGION_ABI REGION_API;
    DeviceTable "device" TABLE_DEVICE DEVICE_ABI DEVICE_API;
    EditorTable "editor" TABLE_EDITOR EDITOR_ABI EDITOR_API;
}

/// Declares growable structs. The header generator reads its input as plain `#[repr(C)]` structs.
macro_rules! growable {
    ($(
        $(#[$doc:meta])*
        pub struct $name:ident { $($(#[$field_doc:meta])* pub $field:ident: $type:ty,)* }
    )*) => {$(
        $(#[$doc])*
        #[repr(C)]
        #[derive(Clone, Copy)]
        #[non_exhaustive]
        pub struct $name { $($(#[$field_doc])* pub $field: $type,)* }

        // A field added into tail padding would leave the size, and so the version, unchanged.
        const _: () = assert!(size_of::<$name>() == 0 $(+ size_of::<$type>())*, "implicit padding");
        const _: () = assert!(std::mem::offset_of!($name, struct_size) == 0);

        #[allow(unsafe_code)]
        // SAFETY: the layout is asserted above, and the compiler rejects an invalid `EMPTY`.
        unsafe impl $crate::Growable for $name {
            // SAFETY: every field is a number, a raw pointer or an optional function pointer.
            const EMPTY: Self = Self { struct_size: size_of::<Self>(), ..unsafe { std::mem::zeroed() } };
        }

        #[cfg(feature = "layouts")]
        describe_layout!($name { $($field: $type,)* });
    )*};
}

/// Describes a growable struct to abi_stable twice, because abi_stable lets only prefix types grow:
/// as an opaque name, for where it is passed by pointer, and as a prefix type with its fields.
#[cfg(feature = "layouts")]
macro_rules! describe_layout {
    ($name:ident { $first:ident: $first_type:ty, $($field:ident: $type:ty,)* }) => {
        #[allow(unsafe_code, dead_code, unreachable_pub)]
        const _: () = {
            use abi_stable::{StableAbi, type_layout::TypeLayout};
            type Real = $name;

            const _: () = {
                #[derive(StableAbi)]
                #[repr(C)]
                pub struct $name;

                // SAFETY: `Real` is `'static`.
                unsafe impl abi_stable::abi_stability::GetStaticEquivalent_ for Real {
                    type StaticEquivalent = Self;
                }
                // SAFETY: it is only passed by pointer, and its fields are compared separately.
                unsafe impl StableAbi for Real {
                    type IsNonZeroType = abi_stable::type_level::bools::False;
                    const LAYOUT: &'static TypeLayout = $name::LAYOUT;
                }
            };

            #[derive(StableAbi)]
            #[repr(C)]
            #[sabi(kind(Prefix(prefix_ref = FieldsRef)))]
            pub struct Fields {
                #[sabi(last_prefix_field)]
                $first: $first_type,
                $($field: $type,)*
            }

            impl $crate::layouts::Described for Real {
                const FIELDS: &'static TypeLayout = FieldsRef::LAYOUT;
            }
        };
    };
}
