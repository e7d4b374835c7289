//! The sizes on which a client and a server agree.

/// The most of a tensor in one message.
pub(crate) const PIECE: usize = 1 << 20;
pub(crate) const MAX_MESSAGE: usize = 2 << 20;
/// How much of a stream may be on its way, which over 5 ms allows 800 MB/s.
pub(crate) const STREAM_WINDOW: u32 = 4 << 20;
/// Never reached. h2 ends a connection once its unread small frames count for half of this, at 256 bytes each,
/// and a stream's window may be full of small requests.
pub(crate) const CONNECTION_WINDOW: u32 = 512 << 20;
