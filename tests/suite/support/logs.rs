//! Catching log lines.

use std::io::Write;
use std::sync::{Arc, Mutex};

/// What this thread logs during `work`.
pub fn logs_of(work: impl FnOnce()) -> String {
    #[derive(Clone, Default)]
    struct Lines(Arc<Mutex<Vec<u8>>>);
    impl Write for Lines {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.lock().unwrap().write(bytes)
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    // With only one subscriber alive, tracing would let another thread decide that a line is unwanted.
    static BYSTANDER: std::sync::OnceLock<tracing::Dispatch> = std::sync::OnceLock::new();
    BYSTANDER.get_or_init(|| {
        tracing::Dispatch::new(tracing_subscriber::fmt().with_writer(std::io::sink).finish())
    });
    let lines = Lines::default();
    let writer = lines.clone();
    tracing::subscriber::with_default(
        tracing_subscriber::fmt().with_writer(move || writer.clone()).finish(),
        work,
    );
    String::from_utf8(lines.0.lock().unwrap().clone()).unwrap()
}
