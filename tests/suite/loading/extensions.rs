//! Optional tables that plugins and embedders offer each other by name.

use crate::support::*;
use plugdock::sdk::Extension;
use plugdock::{Code, Host};

#[repr(C)]
struct Number {
    get: extern "C" fn() -> u64,
}

fn number(name: &'static str) -> Extension<Number> {
    // SAFETY: each name that these tests use stands for this type.
    unsafe { Extension::new(name) }
}

fn asked(host: &Host, plugin: &str, name: &'static str) -> Option<u64> {
    host.extension(plugin, &number(name)).unwrap().map(|number| (number.get)())
}

extern "C" fn two() -> u64 {
    2
}

/// It offers `fixture.answer/1`, and gives its file the size that the embedder's `fixture.size/1` says.
fn c_plugin() -> Fixture {
    const OFFER: &str = "static uint64_t answer(void) { return 42; } \
        const void *find(void *plugin, PlugdockStr name) { \
            static uint64_t (*const table)(void) = answer; \
            (void)plugin; \
            return plugdock_str_is(name, \"fixture.answer/1\") ? &table : NULL; }";
    const ASK: &str = "const PlugdockContext *context = fs; \
        uint64_t (*const *size)(void) = context->services->extension(context->host, plugdock_str(\"fixture.size/1\")); \
        metadata.size = size ? (*size)() : 0";
    let entry = "const void *find(void *, PlugdockStr); plugin->extension = find";
    Fixture::new(&[("ALSO", OFFER), ("ON_ENTRY", entry), ("ON_STAT", ASK)])
}

#[test]
fn a_rust_plugin_offers_one_and_asks_for_one() {
    // The plugin counts for the whole process.
    if !is_alone(|_| ()) {
        return;
    }
    let scratch = Scratch::with(&["file=text"]);
    let builder = Host::builder().extension(number("meter.limit/1").offer(&Number { get: two }));
    let host = host_adding(builder, &["meter"], &[]);
    let uri = format!("meter://{{{}}}/file", scratch.root().display());
    for count in 0..2 {
        assert_eq!(asked(&host, "meter", "meter.opened/1"), Some(count));
        host.files().open(&uri).unwrap();
    }
    assert_fails(host.files().open(&uri), Code::ResourceExhausted, &["allows no more files"]);
    assert_eq!(asked(&host, "meter", "meter.opened/2"), None);
    assert_eq!(asked(&host, "posix", "meter.opened/1"), None);
    assert_fails(host.extension("metre", &number("a.b/1")).map(drop), Code::NotFound, &["metre"]);
}

#[test]
fn a_c_plugin_does_too_unless_it_is_in_a_worker() {
    let fixture = c_plugin();
    for (isolates, answer, size) in [("false", Some(42), 2), ("true", None, 0)] {
        let builder = wired().extension(number("fixture.size/1").offer(&Number { get: two }));
        let host = host_adding(builder, &[], &[("plugin.fixture.isolate", isolates)]);
        load(&host, &fixture.path).unwrap();
        assert_eq!(asked(&host, "fixture", "fixture.answer/1"), answer);
        assert_eq!(host.files().stat("fixture://file").unwrap().size(), Some(size));
    }
}
