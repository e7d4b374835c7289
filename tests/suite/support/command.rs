//! Running programs, and judging how they ended.

use super::assert_mentions;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};

#[derive(Debug)]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Outcome {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        Self {
            status: output.status,
            stdout: output.stdout,
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into()
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.stdout)
            .unwrap_or_else(|error| panic!("{error} in {}", self.text()))
    }

    #[track_caller]
    pub fn expect(self, code: i32, words: &[&str]) -> Self {
        assert_eq!(self.status.code(), Some(code), "{}\n{}", self.stderr, self.text());
        assert_mentions(&self.stderr, words);
        self
    }
}

pub trait Finish {
    fn start(&mut self) -> Child;

    /// Lets permission bits count, even for root.
    fn unprivileged(&mut self) -> &mut Self;

    fn given(&mut self, input: &[u8]) -> Outcome {
        let mut child = self.start();
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            // It need not read it all.
            scope.spawn(move || stdin.write_all(input));
            Outcome::of(child)
        })
    }

    fn finish(&mut self) -> Outcome {
        Outcome::of(self.start())
    }

    #[track_caller]
    fn succeeds(&mut self) -> Outcome {
        self.finish().expect(0, &[])
    }

    #[track_caller]
    fn fails(&mut self, words: &[&str]) -> Outcome {
        self.finish().expect(1, words)
    }
}

impl Finish for Command {
    fn start(&mut self) -> Child {
        self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        self.spawn().unwrap_or_else(|error| panic!("cannot run {self:?}: {error}"))
    }

    fn unprivileged(&mut self) -> &mut Self {
        const CHOWN_TO_FOWNER: std::ops::RangeInclusive<libc::c_ulong> = 0..=3;
        // SAFETY: the closure only makes system calls. Any other user has nothing to drop.
        unsafe {
            self.pre_exec(|| {
                for capability in CHOWN_TO_FOWNER {
                    libc::prctl(libc::PR_CAPBSET_DROP, capability);
                }
                Ok(())
            })
        }
    }
}
