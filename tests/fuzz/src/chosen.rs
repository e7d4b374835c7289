//! The target that `PLUGDOCK_FUZZ` names. Without one, the program writes the seeds and ends.

use crate::{TARGETS, Target};
use std::sync::LazyLock;

pub static CHOSEN: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("PLUGDOCK_FUZZ").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| write_seeds())
});

fn write_seeds() -> ! {
    for Target { name, seeds, .. } in TARGETS {
        std::fs::create_dir_all(format!("corpus/{name}")).unwrap();
        for (index, seed) in seeds().iter().enumerate() {
            std::fs::write(format!("corpus/{name}/seed-{index}"), seed).unwrap();
        }
        println!("{name}");
    }
    std::process::exit(0)
}
