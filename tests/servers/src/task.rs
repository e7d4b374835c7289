//! A `plugdock serve` process.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

pub const TOKEN: &str = "a-dummy-token-for-tests";

/// Dropping it kills the process.
pub struct Task {
    pub process: Child,
    pub address: SocketAddr,
}

impl Task {
    /// `command` is `plugdock serve`, with any flags. Unless they say otherwise, it takes a free port.
    pub fn start(command: &mut Command) -> Self {
        if !command.get_args().any(|argument| argument == "--listen") {
            command.args(["--listen", "127.0.0.1:0"]);
        }
        // SAFETY: the closure only makes a system call.
        unsafe {
            command.pre_exec(|| {
                Ok(_ = libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong))
            })
        };
        let (mut process, mut line) = (
            command.env("PLUGDOCK_SERVE_TOKEN", TOKEN).stdout(Stdio::piped()).spawn().unwrap(),
            String::new(),
        );
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let address = line.split_whitespace().last().and_then(|address| address.parse().ok());
        Self { process, address: address.unwrap_or_else(|| panic!("the server said {line:?}")) }
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: it is our child, and has not been waited for.
        unsafe { libc::kill(self.process.id() as i32, signal) };
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
