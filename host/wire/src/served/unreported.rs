//! The failures of calls that nobody waited for, until a wait has reported them.

use plugdock::{Code, Error};

/// Past this many for one device, only the first is sure to be reported.
const MAX_KEPT: usize = 16;

#[derive(Default)]
pub(super) struct Unreported {
    /// Each with the id of its device, or 0 for any.
    waiting: Vec<(u64, Error)>,
    has_dropped_some: bool,
    /// What waits have given, until the client says that it has heard.
    unacknowledged: Vec<(u64, Error)>,
}

impl Unreported {
    pub(super) fn add(&mut self, device: u64, error: Error) {
        let of_device = || self.waiting.iter().filter(|(other, _)| *other == device);
        if of_device().any(|(_, other)| *other == error) {
            // What depends on a failure fails with the same error.
        } else if of_device().count() < MAX_KEPT {
            self.waiting.push((device, error));
        } else {
            self.has_dropped_some = true;
        }
    }

    /// Another call has failed with this error, so no wait need.
    pub(super) fn note_reported(&mut self, error: &Error) {
        self.waiting.retain(|(_, other)| self.has_dropped_some || other != error);
    }

    /// What a wait for all on `device` reports, given what the device itself has said.
    pub(super) fn report(&mut self, device: u64, own: Option<Error>) -> Option<Error> {
        if !self.unacknowledged.iter().any(|(other, _)| *other == device) {
            let mut taken = self
                .waiting
                .extract_if(.., |(other, _)| [0, device].contains(other))
                .collect::<Vec<_>>()
                .into_iter();
            self.has_dropped_some &= !self.waiting.is_empty();
            self.unacknowledged
                .extend(taken.next().map(|(_, first)| first).or(own).map(|error| (device, error)));
        } else if let Some(own) = own {
            self.add(device, own);
        }
        self.unacknowledged
            .iter()
            .find(|(other, _)| *other == device)
            .map(|(_, error)| error.clone())
    }

    pub(super) fn acknowledge(&mut self, device: u64) {
        self.unacknowledged.retain(|(other, _)| *other != device);
    }

    pub(super) fn forget(&mut self, device: u64) {
        self.acknowledge(device);
        self.waiting.retain(|(other, _)| *other != device);
    }

    pub(super) fn lack_of_room(&self) -> Option<Error> {
        self.waiting
            .iter()
            .map(|(_, error)| error)
            .find(|error| error.code() == Code::ResourceExhausted)
            .cloned()
    }
}
