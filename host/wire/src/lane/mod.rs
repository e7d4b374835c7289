//! How a host and its worker talk: `isolation.proto` describes it.
//!
//! A lane is a gRPC stream on a socket of its own, with a window of shared memory. It carries one call at a
//! time, and the calling and the answering thread each drive their own end. So a call costs two switches
//! between threads, where a shared connection would cost six, and one that hangs holds up no other.

mod answering;
mod calling;
mod driver;
mod watch;
mod window;

pub(crate) use answering::{Answering, answer_lane};
pub(crate) use calling::{Batches, Lanes, Turn};
pub(crate) use watch::{Patience, Peer};
pub(crate) use window::WINDOW;

use std::cell::Cell;

/// Bulk data is not in the messages, so only options or very long paths come near it.
const MAX_MESSAGE: usize = 16 << 20;

/// A read of at least twice this is done in such steps, so that the caller copies one while the next is read.
pub(crate) const STEP: usize = 128 << 10;

thread_local! {
    /// How many calls between processes this thread is working inside.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}
