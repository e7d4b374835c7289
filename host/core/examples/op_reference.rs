//! Prints the page `docs/ops.md`.

fn main() {
    print!("{}", plugdock::ops::reference());
}
