//! Which device an op runs on.

use super::AnyTensor;
use crate::{Code, Device, Error, Result};
use plugdock_sdk::Call;
use smallvec::SmallVec;

/// What happens when an op's input is on another device, or its device lacks the op. Set it with
/// [`Host::placement_scope`](crate::Host::placement_scope).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    /// Inputs are copied over, and a standard op that the device lacks runs on the CPU, where its
    /// results then are. Both are logged.
    #[default]
    Soft,
    /// Both are errors.
    Strict,
}

/// Gives the device, and whether it pinned the op.
#[inline]
pub(super) fn choose<'a>(
    op: &str,
    requested: Option<&'a Device>,
    placement: Placement,
    inputs: &[&'a AnyTensor],
) -> Result<(&'a Device, bool)> {
    let Some(likely) = requested.or(inputs.first().map(|input| input.device())) else {
        return Err(Code::InvalidArgument
            .because("it has no input to follow; name a device, or open a scope"));
    };
    if (requested.is_some() || likely.is_cpu())
        && inputs.iter().all(|input| input.device() == likely)
    {
        return Ok((likely, false));
    }
    let mut devices = SmallVec::<[&Device; 4]>::new();
    for device in inputs.iter().map(|input| input.device()) {
        if !devices.contains(&device) {
            devices.push(device);
        }
    }
    let (chosen, is_pinned) = choose_among(op, requested, &devices)?;
    let chosen = chosen.unwrap_or(likely);
    if placement == Placement::Strict && devices.iter().any(|device| *device != chosen) {
        let name = chosen.name().short();
        return Err(Code::InvalidArgument.because(format!(
            "it is placed on {name}, and strict placement copies no input there"
        )));
    }
    Ok((chosen, is_pinned))
}

/// Whether the chosen device pins the op. One that was asked for by name has not been asked this yet.
#[cold]
pub(super) fn insists(device: &Device, op: &str, inputs: &[&AnyTensor]) -> bool {
    inputs.iter().any(|input| input.device() == device)
        && device.interface().shall_pin(&Call::new(), op).unwrap_or(false)
}

fn choose_among<'a>(
    op: &str,
    requested: Option<&'a Device>,
    devices: &[&'a Device],
) -> Result<(Option<&'a Device>, bool)> {
    let others = || devices.iter().copied().filter(|device| !device.is_cpu());
    let custom = at_most_one(
        others().filter(|device| device.is_custom()),
        "are different custom devices; copy an input first",
    )?;
    let mut pinning = SmallVec::<[_; 2]>::new();
    for device in others().filter(|device| Some(*device) != requested) {
        pinning.extend(device.interface().shall_pin(&Call::new(), op)?.then_some(device));
    }
    let pinned = at_most_one(pinning.into_iter(), "both insist on running it")?;
    match pinned.or(requested).or(custom) {
        None => {
            Ok((at_most_one(others(), "both hold inputs; name a device, or open a scope")?, false))
        }
        chosen => Ok((chosen, pinned.is_some())),
    }
}

fn at_most_one<'a>(
    mut devices: impl Iterator<Item = &'a Device>,
    complaint: &str,
) -> Result<Option<&'a Device>, Error> {
    match (devices.next(), devices.next()) {
        (Some(a), Some(b)) => Err(Code::InvalidArgument.because(format!(
            "{} and {} {complaint}",
            a.name().short(),
            b.name().short()
        ))),
        (only, _) => Ok(only),
    }
}
