//! What a Rust plugin tells `abi_stable` of its types. A host compares it with that of a binary of any age.

use super::facts::{Facts, assert_broken, assert_kept};
use crate::support::*;
use abi_stable::type_layout::{TLData, TLFields, TypeLayout};
use plugdock::sdk::abi::{self, Growable};
use std::path::Path;

const EXTENSION: &str = "plugdock.abi_stable-0.11.3/1";

/// As revision 1 of the extension has it.
#[repr(C)]
struct StructLayout {
    name: abi::Str,
    size: usize,
    fields: &'static TypeLayout,
}

/// They are below abi_stable's wrappers.
fn fields_of(layout: &'static TypeLayout) -> Option<(&'static TypeLayout, TLFields)> {
    let below = match layout.data() {
        TLData::PrefixType(prefix) => return Some((layout, prefix.fields)),
        TLData::Struct { fields } => Some(fields),
        _ => None,
    };
    let mut below = below.into_iter().flatten().chain(layout.phantom_fields());
    below.find_map(|field| fields_of(field.layout()))
}

fn described(layout: &TypeLayout) -> String {
    let inner = layout.phantom_fields().into_iter().map(|field| described(field.layout()));
    let (name, size) = (layout.full_type(), layout.size());
    format!("{name} of {size}{}", inner.map(|inner| format!(" ({inner})")).collect::<String>())
}

fn facts(library: &Path) -> Facts {
    // SAFETY: the tests built the library, which is never unloaded, and the extension's name fixes its type.
    let structs: &[StructLayout] = unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(library).unwrap()));
        let (entry, mut table) =
            (library.get::<abi::EntryFn>("plugdock_entry_probe").unwrap(), std::ptr::null());
        assert_eq!(entry(&abi::Call::EMPTY, &mut table), abi::OK);
        let found =
            (*table).extension.unwrap()((*table).plugin, abi::Str::new(EXTENSION.as_bytes()));
        let array = found.cast::<abi::Array>().as_ref().expect("it has the extension");
        std::slice::from_raw_parts(array.data.cast(), array.count)
    };
    let mut facts = Facts::new();
    for layout in structs {
        // SAFETY: it is a literal of that library.
        let name =
            unsafe { std::slice::from_raw_parts(layout.name.data, layout.name.len) }.escape_ascii();
        let (whole, fields) = fields_of(layout.fields).unwrap();
        let (package, version) = whole.package_and_version();
        facts.insert(format!("{name} is in {package} {}", version.parsed().unwrap().major));
        facts.insert(format!("sizeof {name} >= {}", layout.size));
        for (index, field) in fields.into_iter().enumerate() {
            let functions = field.function_range().into_iter().map(|function| {
                let parameters: Vec<_> =
                    function.param_type_layouts.iter().map(|it| described(it())).collect();
                format!(" {function}, taking {}", parameters.join(", "))
            });
            let (kind, functions) = (described(field.layout()), functions.collect::<String>());
            facts.insert(format!("{name} field {index:02} {}: {kind}{functions}", field.name()));
        }
    }
    facts
}

#[test]
fn the_layouts_are_kept() {
    let now = facts(&build::library("probe"));
    assert_kept("layouts", &now);
    let described = now.iter().filter(|fact| fact.starts_with("sizeof ")).count();
    assert_eq!(described, abi::C_HEADER.matches("  size_t struct_size;").count());
    assert_broken(
        "layouts",
        &facts(variant::probe_with_a_changed_signature()),
        &["WriterTable", "tell"],
    );
}
