//! Turns the protocol into Rust, with no `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files =
        protox::compile(["plugdock/v1/devices.proto", "plugdock/v1/isolation.proto"], ["proto"])?;
    tonic_prost_build::configure()
        .build_transport(false)
        .bytes(".plugdock.v1.Request.data")
        .bytes(".plugdock.v1.Reply.data")
        .compile_fds(files)?;
    Ok(())
}
