//! A call that succeeds allocates nothing. The plugin is linked in, so that its side is counted too.

use crate::support::*;
use plugdock::Host;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

struct Counting;

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

// SAFETY: it passes everything on.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn reading_and_stat_allocate_nothing() {
    let (host, scratch) = (Host::new(), Scratch::with(&["a=text"]));
    host.register(&plugdock_posix::PLUGIN).unwrap();
    let (files, uri) = (host.files(), scratch.uri("file", "a"));
    let file = files.open(&uri).unwrap();
    let before = ALLOCATIONS.get();
    assert_eq!(file.read_at(0, &mut [0; 16]), Ok(4));
    assert_eq!(files.stat(&uri).unwrap().size(), Some(4));
    assert_eq!(ALLOCATIONS.get(), before);
    assert_eq!(files.read(&uri).unwrap(), b"text");
    assert!(ALLOCATIONS.get() > before);
}
