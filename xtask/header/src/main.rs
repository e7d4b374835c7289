//! Prints `plugdock_plugin.h` or, given the argument `embedding`, `plugdock.h`.

fn main() -> anyhow::Result<()> {
    let is_embedding = std::env::args().nth(1).is_some_and(|which| which == "embedding");
    let generate =
        if is_embedding { plugdock_header::embedding::generate } else { plugdock_header::generate };
    print!("{}", generate()?);
    Ok(())
}
