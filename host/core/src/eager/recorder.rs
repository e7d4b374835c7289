//! Telling others what a thread computes.

use super::{AnyTensor, Op};

/// Is told of a thread's ops while a [`Scope::recording`](super::Scope::recording) is open, as a gradient tape is.
pub trait Recorder {
    /// An op has run, or has been queued. No output has the [id](AnyTensor::id) of an input.
    fn ran(&self, op: &Op, inputs: &[&AnyTensor], outputs: &[AnyTensor]);

    /// `copy` has the values of `source`, on another device or under another id.
    fn copied(&self, source: &AnyTensor, copy: &AnyTensor);
}
