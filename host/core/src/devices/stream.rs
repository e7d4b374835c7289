//! From a file onto a device, with reading and copying at the same time.

use super::Checked;
use crate::{Code, File, Result, Tensor, TensorSpec};
use crossbeam_channel::bounded;
use plugdock_sdk::{Call, Device as _, Staging};

const CHUNK: usize = 4 << 20;

pub(super) fn load(device: &Checked, spec: TensorSpec, file: &File, offset: u64) -> Result<Tensor> {
    let call = &file.call();
    let mut tensor = device.allocate(call, spec)?;
    let total = tensor.byte_len();
    let read = |start: usize, staging: &mut Staging| {
        let chunk = &mut (**staging).as_mut()[..CHUNK.min(total - start)];
        match file.read_at(offset.saturating_add(start as u64), chunk)? {
            filled if filled == chunk.len() => Ok(()),
            filled => Err(file.failed(
                "load a tensor from",
                Code::OutOfRange.because(format!(
                    "{spec} takes {total} bytes from {offset} on, but the file has only {} there",
                    start + filled
                )),
            )),
        }
    };
    let mut copy = |start: usize, staging: &mut Staging| {
        let chunk = &(**staging).as_mut()[..CHUNK.min(total - start)];
        device
            .copy_from_host(call, tensor.to_mut()?, start, chunk)
            .map(|()| call.progress(chunk.len() as u64))
    };
    if total > CHUNK && overlapped(device, call, total, read, &mut copy)? {
        return Ok(tensor);
    } else if total > 0 {
        let mut staging = device.allocate_staging(call, total.min(CHUNK))?;
        for start in (0..total).step_by(CHUNK) {
            read(start, &mut staging).and_then(|()| copy(start, &mut staging))?;
        }
    }
    Ok(tensor)
}

/// Two buffers go round between a reading thread and this one. False if no thread can be started.
fn overlapped(
    device: &Checked,
    call: &Call,
    total: usize,
    read: impl Fn(usize, &mut Staging) -> Result<()> + Send,
    mut copy: impl FnMut(usize, &mut Staging) -> Result<()>,
) -> Result<bool> {
    let buffers = [device.allocate_staging(call, CHUNK)?, device.allocate_staging(call, CHUNK)?];
    std::thread::scope(|scope| {
        // Made in here, so that a failure drops our ends and the reader stops.
        let ((give_back, empty), (hand_over, full)) = (bounded(2), bounded(2));
        let reader = std::thread::Builder::new().name("plugdock-load".into()).spawn_scoped(
            scope,
            move || {
                for (start, mut staging) in
                    (0..total).step_by(CHUNK).zip(buffers.into_iter().chain(empty))
                {
                    read(start, &mut staging)?;
                    if hand_over.send((start, staging)).is_err() {
                        break;
                    }
                }
                Ok(())
            },
        );
        let Ok(reader) = reader else { return Ok(false) };
        for (start, mut staging) in full {
            copy(start, &mut staging)?;
            // After its last chunk the reader wants no more.
            let _ = give_back.send(staging);
        }
        reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map(|()| true)
    })
}
