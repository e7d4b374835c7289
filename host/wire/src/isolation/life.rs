//! A worker's process, and how it ended.

use crate::lane::{Patience, Peer};
use crate::sync::lock;
use plugdock::{Code, Error};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

/// How long a worker that has closed a lane gets to finish dying, so that the cause is known.
pub(super) const DYING: Duration = Duration::from_secs(2);

pub(super) struct Life {
    /// Until it has been waited for, so that its id is never used after that.
    child: Mutex<Option<Child>>,
    pub(super) id: u32,
    patience: Patience,
    loss: OnceLock<Error>,
}

impl Life {
    pub(super) fn new(child: Child, patience: Patience) -> Self {
        Self { id: child.id(), child: Mutex::new(Some(child)), patience, loss: OnceLock::new() }
    }

    pub(super) fn has_ended(&self) -> bool {
        let mut child = lock(&self.child);
        if let Some(status) = child.as_mut().and_then(|child| child.try_wait().transpose()) {
            // An embedder that waits for any child may have had the status first.
            self.loss.get_or_init(|| {
                Code::Unavailable.because(status.map_or("its worker ended".into(), describe))
            });
            *child = None;
        }
        child.is_none()
    }

    pub(super) fn ends_within(&self, patience: Duration) -> bool {
        let (started, mut pause) = (Instant::now(), Duration::from_micros(50));
        while !self.has_ended() && started.elapsed() < patience {
            std::thread::sleep(pause);
            pause = (pause * 5 / 4).min(Duration::from_millis(10));
        }
        self.has_ended()
    }

    /// Its private memory: not the files that it maps, nor the lanes' windows.
    pub(super) fn memory(&self) -> Option<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id)).ok()?;
        let counted = status.lines().filter_map(|line| {
            let (name, value) = line.split_once(':')?;
            ["RssAnon", "VmSwap"]
                .contains(&name)
                .then(|| value.split_whitespace().next()?.parse::<u64>().ok())?
        });
        Some(counted.sum::<u64>() << 10)
    }
}

fn describe(status: ExitStatus) -> String {
    const NAMES: [(i32, &str); 8] = [
        (libc::SIGSEGV, "SIGSEGV, a segmentation fault"),
        (libc::SIGABRT, "SIGABRT, an abort"),
        (libc::SIGBUS, "SIGBUS, a bus error"),
        (libc::SIGILL, "SIGILL, an illegal instruction"),
        (libc::SIGFPE, "SIGFPE, an arithmetic fault"),
        (libc::SIGTRAP, "SIGTRAP, a trap"),
        (libc::SIGXFSZ, "SIGXFSZ, at the limit on a file's size"),
        (libc::SIGKILL, "SIGKILL, sent by a user or for lack of memory"),
    ];
    match (status.signal(), NAMES.iter().find(|(signal, _)| status.signal() == Some(*signal))) {
        (_, Some((_, name))) => format!("its worker died of {name}"),
        (Some(signal), None) => format!("its worker died of signal {signal}"),
        (None, None) => {
            format!("its worker exited with code {}", status.code().unwrap_or_default())
        }
    }
}

impl Peer for Life {
    fn loss(&self) -> Option<Error> {
        self.loss.get().cloned()
    }

    fn condemn(&self, reason: Error) -> Error {
        if !self.has_ended() {
            self.loss.get_or_init(|| reason.clone());
            // It fails only if the process is gone.
            let _ = lock(&self.child).as_mut().map(Child::kill);
            self.ends_within(DYING);
        }
        self.loss().unwrap_or(reason)
    }

    fn loss_soon(&self) -> Option<Error> {
        self.ends_within(DYING);
        self.loss()
    }

    fn explain(&self, symptom: &str) -> Error {
        self.ends_within(DYING);
        self.condemn(
            Code::Internal
                .because(format!("its worker broke the protocol, and was killed: {symptom}")),
        )
    }

    fn patience(&self) -> Option<Patience> {
        Some(self.patience)
    }
}
