//! Copying on the server.

use super::Bucket;
use crate::cache::lock;
use crate::net::{Tap, from_client};
use crate::session::Session;
use crate::settings::Vendor;
use opendal::options::CopyOptions;
use opendal::raw::oio::Copy;
use opendal::raw::{OpCopy, OpStat};
use plugdock_sdk::{Call, Code, Result};
use std::time::Duration;

/// One request copies at most 5 GiB on S3. Smaller parts also show progress, and run in parallel.
const PART: u64 = 256 << 20;
const MAX_PARTS: u64 = 9000;

pub(crate) fn copy(
    session: &Session,
    call: &Call,
    bucket: &Bucket,
    [from, to]: [&str; 2],
    size: u64,
) -> Result<()> {
    let (service, tap) = (lock(&bucket.service).1.clone(), Tap::for_copy(&bucket.transport, size));
    // Azure copies in parts only from a URL that carries its own signature.
    let chunk = (bucket.vendor != Vendor::Azure)
        .then(|| PART.max(size.div_ceil(MAX_PARTS).next_multiple_of(1 << 20)) as usize);
    // Without the size, it looks the source up itself, and pins every part to that version.
    let options = CopyOptions {
        chunk,
        concurrent: 8,
        source_content_length_hint: Some(size).filter(|size| *size < PART),
        ..CopyOptions::default()
    };
    let request = OpCopy::from_options(&service.capability_dyn(), options).map_err(from_client)?;
    let (mut copier, mut reported) =
        (service.copy_dyn(&tap.context(), from, to, request).map_err(from_client)?, 0);
    let mut work = || {
        // The first step may start an upload, which can be aborted only once its id has come back.
        let unwatched = Call::new();
        let mut watched = &unwatched;
        while let Some(bytes) =
            session.wait(watched, async { copier.next().await.map_err(from_client) })?
        {
            let bytes = (bytes as u64).min(size - reported);
            call.progress(bytes);
            reported += bytes;
            // A step that may put the target in place is waited for, so that "cancelled" is true.
            if reported == size {
                watched = &unwatched;
            } else if bucket.vendor == Vendor::S3 {
                watched = call;
            } else {
                call.check()?;
            }
        }
        session.wait(&Call::new(), async { copier.close().await.map_err(from_client) })
    };
    if let Err(error) = work() {
        let _ = session.wait(&Call::new(), async { copier.abort().await.map_err(from_client) });
        return Err(error);
    }
    // Azure may answer before it has copied.
    while tap.header("x-ms-copy-status").is_some_and(|status| status == "pending") {
        session.wait(call, async {
            tokio::time::sleep(Duration::from_millis(200)).await;
            service.stat_dyn(&tap.context(), to, OpStat::new()).await.map_err(from_client)
        })?;
    }
    match tap.header("x-ms-copy-status").filter(|status| status != "success") {
        Some(status) => Err(Code::Aborted.because(format!("the server's copy has {status}"))),
        None => {
            call.progress(size - reported);
            Ok(())
        }
    }
}
