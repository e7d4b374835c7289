//! Lists the sources that `plugdock new` copies into a Rust project. They are on no registry, and the
//! program may be all that its user has.

use std::path::Path;
use std::{env, fs, io};

const VENDORED: [&str; 7] =
    ["Cargo.toml", "Cargo.lock", "LICENSE", "abi/raw", "abi/sdk", "host/core", "host/check"];

fn main() -> io::Result<()> {
    let variable = |name| env::var_os(name).ok_or(io::ErrorKind::NotFound);
    let (root, mut entries) =
        (Path::new(&variable("CARGO_MANIFEST_DIR")?).join("../.."), Vec::new());
    for name in VENDORED {
        println!("cargo::rerun-if-changed=../../{name}");
        gather(&root, name, &mut entries)?;
    }
    entries.sort();
    fs::write(
        Path::new(&variable("OUT_DIR")?).join("vendored.rs"),
        format!("&[{}]", entries.concat()),
    )
}

fn gather(root: &Path, name: &str, entries: &mut Vec<String>) -> io::Result<()> {
    if root.join(name).is_file() {
        entries.push(format!("({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/../../\", {name:?}))),\n"));
        return Ok(());
    }
    for entry in fs::read_dir(root.join(name))? {
        let child = format!("{name}/{}", entry?.file_name().to_string_lossy());
        if root.join(&child).is_dir()
            || [".rs", ".toml", ".h"].iter().any(|ending| child.ends_with(ending))
        {
            gather(root, &child, entries)?;
        }
    }
    Ok(())
}
