//! Prints `plugdock_plugin.h`.

fn main() -> anyhow::Result<()> {
    print!("{}", plugdock_header::generate()?);
    Ok(())
}
