//! Plugins in worker processes.

mod conformance;
mod faults;
mod kills;
mod lies;
mod lifetimes;
mod passing_on;
mod settings;

use crate::support::*;
use plugdock::{Host, HostBuilder};
use plugdock_wire::Wire;
use std::path::Path;

/// Starts the real worker through a script that notes each one's process id.
struct Workers(Scratch);

impl Workers {
    fn new() -> Self {
        let scratch = Scratch::new();
        scratch.write("started", "");
        Self(scratch)
    }

    fn builder(&self) -> HostBuilder {
        let script = "echo $$ >> \"$0\"; exec \"$@\"";
        let words = [
            Path::new("sh"),
            "-c".as_ref(),
            script.as_ref(),
            &self.0.path("started"),
            &build::program(),
        ]
        .map(Path::to_owned);
        Wire::new().worker(words).attach(Host::builder())
    }

    /// With the POSIX and CPU plugins, these others, and these options.
    fn host(&self, libraries: &[&str], options: &[(&str, &str)]) -> Host {
        host_adding(self.builder(), libraries, options)
    }

    fn isolating(&self, fixture: &Fixture, options: &[(&str, &str)]) -> Host {
        let host = self.host(&[], &[&[("plugin.fixture.isolate", "true")], options].concat());
        load(&host, &fixture.path).unwrap();
        host
    }

    fn started(&self) -> Vec<i32> {
        String::from_utf8(self.0.read("started"))
            .unwrap()
            .lines()
            .map(|line| line.parse().unwrap())
            .collect()
    }

    /// Those that still exist, if only as zombies.
    fn left(&self) -> Vec<i32> {
        self.started().into_iter().filter(|id| Path::new(&format!("/proc/{id}")).exists()).collect()
    }

    /// The host must be alive, and have had no reason to end that worker, so that the id is still its own.
    fn kill(id: i32) {
        // SAFETY: it takes no pointer.
        assert_eq!(unsafe { libc::kill(id, libc::SIGKILL) }, 0);
    }

    fn kill_latest_and_wait(&self) {
        let id = *self.started().last().unwrap();
        Self::kill(id);
        eventually("the host to notice", || !self.left().contains(&id));
    }
}

/// See `fixtures/misbehave.h`.
fn misbehaving(macros: &[(&str, &str)]) -> Fixture {
    let header = build::root().join("tests/fixtures/misbehave.h");
    let on_read = ("ON_READ", "return misbehave(offset, call)");
    Fixture::compiled("c", &["-include", header.to_str().unwrap()], &[&[on_read], macros].concat())
}
