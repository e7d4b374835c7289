//! Names the shared library as programs will ask for it.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // It is never unloaded: the destructors of its thread-locals may be waiting to run.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libplugdock.so.1,-z,nodelete");
}
