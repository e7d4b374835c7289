//! Work that needs a thread of its own, in a process that may have few.

use std::sync::{Arc, Mutex};
use std::thread;

/// Runs blocking `work` on a new thread, or on this one if no more may be started. Tokio's own way would then wait
/// for ever.
pub(crate) async fn on_own_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> std::io::Result<T> {
    let (sender, outcome) = tokio::sync::oneshot::channel();
    let job = Arc::new(Mutex::new(Some(move || drop(sender.send(work())))));
    let run = move || crate::cache::lock(&job).take().into_iter().for_each(|job| job());
    if thread::Builder::new().name("plugdock-cloud".into()).spawn(run.clone()).is_err() {
        run();
    }
    outcome.await.map_err(std::io::Error::other)
}

/// Fails unless one more thread can be started.
pub(crate) fn ensure_spare_thread() -> plugdock_sdk::Result<()> {
    let can_start_another =
        || thread::Builder::new().spawn(|| ()).is_ok_and(|it| it.join().is_ok());
    let probe = thread::Builder::new().spawn(can_start_another).map_err(|error| {
        plugdock_sdk::Code::ResourceExhausted.because(format!("cannot start a thread: {error}"))
    })?;
    if !probe.join().unwrap_or(false) {
        // It was the last one, and the kernel counts it for a moment after its end.
        thread::sleep(std::time::Duration::from_millis(20));
    }
    Ok(())
}
