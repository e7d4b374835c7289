//! What a forwarded device needs of a lane or a connection.

use crate::proto::{DeviceAnswer, DeviceCall};
use plugdock::sdk::{Call, Tensor};
use plugdock::{Code, Error, Result};

/// The way to one table of ids in another process.
pub(crate) trait Link: Send + Sync {
    /// The first of `count` ids that have never been used.
    fn new_ids(&self, count: u64) -> u64;

    /// Why nothing behind it can be used any more.
    fn loss(&self) -> Option<Error>;

    /// Gives up on the other side, whose answer is impossible.
    fn breach(&self, what: &str) -> Error;

    /// Whether a round trip is worth avoiding.
    fn is_distant(&self) -> bool;

    fn ask(&self, call: &Call, request: DeviceCall) -> Result<DeviceAnswer>;

    /// As `ask`, but a failure may show only later.
    fn tell(&self, call: &Call, request: DeviceCall) -> Result<()>;

    fn write(&self, call: &Call, tensor: u64, offset: usize, bytes: &[u8]) -> Result<()>;

    fn read(&self, call: &Call, tensor: u64, offset: usize, buffer: &mut [u8]) -> Result<()>;

    /// Unless it is urgent, it may wait for the next call.
    fn release(&self, id: u64, is_urgent: bool);

    /// Makes a tensor of this process known there, under `id`.
    fn lend(&self, _call: &Call, _tensor: &Tensor, _id: u64) -> Result<()> {
        Err(Code::Unimplemented.into())
    }
}
