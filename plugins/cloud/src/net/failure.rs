//! Why an attempt has failed.

use plugdock_sdk::{Code, Error};
use std::time::Duration;

/// An attempt that failed, and may be made again.
pub(crate) struct Failure {
    pub(crate) error: Error,
    pub(super) is_stall: bool,
    /// Whether the server may have done what was asked all the same.
    pub(super) may_have_landed: bool,
    pub(super) asked_pause: Option<Duration>,
}

impl Failure {
    pub(crate) fn passing(reason: impl Into<String>) -> Self {
        Self {
            error: Code::Unavailable.because(reason.into()),
            is_stall: false,
            may_have_landed: true,
            asked_pause: None,
        }
    }
}
