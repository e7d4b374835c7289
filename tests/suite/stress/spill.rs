//! The limit of the file that uploads spill to. Reaching it through the plugin would take 256 GiB of disk, so its own
//! source is run here, with slots that stay empty.

#[allow(dead_code)]
#[path = "../../../plugins/cloud/src/upload/spill.rs"]
mod source;

use super::limits::is_capped;
use crate::support::*;
use std::sync::{Arc, Mutex, MutexGuard};

const BLOCK: usize = 1 << 20;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap()
}

#[test]
fn the_last_block_works_and_one_more_is_refused() {
    if !is_capped() {
        return;
    }
    let spill = Arc::new(source::Spill::default());
    let mut slots: Vec<_> = (0..(256 << 30) / BLOCK).map(|_| spill.slot().unwrap()).collect();
    assert_fails(spill.slot().map(drop), plugdock::Code::ResourceExhausted, &["limit of 256 GiB"]);
    slots.pop();
    let mut last = spill.slot().unwrap();
    last.append(b"far out").unwrap();
    assert_eq!(last.read(0..7).unwrap(), b"far out");
}
