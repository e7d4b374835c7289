//! A device's threads outlast ONNX Runtime's `dlclose`, so the library must stay.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
