//! Standard input, which is read as it was inherited. Opening `/dev/stdin` would wait for a new writer of a named
//! pipe, fail on a socket, and start a file from its beginning.

use crate::sys;
use plugdock::{Code, Error, Result};
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsFd;

pub(crate) struct Stdin(File);

fn unreadable(error: io::Error) -> Error {
    Error::from(error).context("cannot read standard input")
}

impl Stdin {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self(io::stdin().as_fd().try_clone_to_owned().map_err(unreadable)?.into()))
    }

    pub(crate) fn metadata(&self) -> Option<Metadata> {
        self.0.metadata().ok()
    }

    /// Waits for some bytes, or for Ctrl-C. It gives none only at the end.
    pub(crate) fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        loop {
            sys::wait_for_input();
            if sys::is_interrupted() {
                return Err(Code::Cancelled.into());
            }
            match self.0.read(buffer) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => {}
                count => return count.map_err(unreadable),
            }
        }
    }
}
