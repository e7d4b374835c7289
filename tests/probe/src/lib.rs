//! Two plugins in one library. The path says what they should do.
#![forbid(unsafe_code)]

use plugdock_sdk::*;
use std::io::Cursor;

struct Probe(Context);

impl Filesystem for Probe {
    fn stat(&self, call: &Call, path: Path) -> Result<Metadata> {
        let token = self.0.string("token").unwrap_or_default();
        match path.to_str()? {
            "panic" => panic!("the probe gave up"),
            "panic-oddly" => std::panic::panic_any(7),
            "log" => {
                log::warn!("a line from the log crate");
                self.0.log(
                    log::Level::Warn,
                    format_args!("a line from an instance\x1b[2J with {token}"),
                );
            }
            "flood" => (0..25_000).for_each(|index| log::warn!("line {index}")),
            "leak" => return Err(Code::Unauthenticated.because(format!("{token} was rejected"))),
            "wait" => loop {
                call.check()?;
                std::thread::yield_now();
            },
            "itself" => return self.0.files(call)?.stat(call, Path::new("probe://itself")),
            "thread-local" => {
                thread_local!(static KEPT: String = "dropped when the thread ends".into());
                KEPT.with(|_| ());
            }
            _ => {}
        }
        Ok(Metadata::file(0))
    }

    fn open(&self, _: &Call, path: Path) -> Result<Box<dyn Reader>> {
        if path.as_bytes() == b"panic" {
            return Ok(Box::new(Panicky));
        }
        let c = &self.0;
        let values = (
            c.string("text"),
            c.bool("flag"),
            c.integer("count"),
            c.float("ratio"),
            c.size("block"),
            c.duration("timeout"),
        );
        Ok(Box::new(Cursor::new(format!("{} as {} {values:?}", c.kind(), c.name()))))
    }
}

struct Panicky;

impl Reader for Panicky {
    fn read_at(&self, _: &Call, offset: u64, _: &mut [u8]) -> Result<usize> {
        panic!("no bytes at {offset}")
    }
}

impl Drop for Panicky {
    fn drop(&mut self) {
        panic!("not even closing works")
    }
}

const OPTIONS: &[OptionSpec] = &[
    OptionSpec::string("text", "Any text"),
    OptionSpec::bool("flag", "A switch").default("false"),
    OptionSpec::integer("count", "A number"),
    OptionSpec::float("ratio", "A fraction"),
    OptionSpec::size("block", "A size").default("4KiB"),
    OptionSpec::duration("timeout", "A duration"),
    OptionSpec::string("token", "A secret").secret().default("default-secret"),
    OptionSpec::integer("pin", "A secret number").secret(),
];

export_plugin!(
    probe,
    Plugin::new("probe", "1.2.3")
        .filesystem(&["probe"], |_, context| Ok(Box::new(Probe(context))))
        .options(OPTIONS)
);
export_plugin!(
    stillborn,
    Plugin::new("stillborn", "1").filesystem(&["stillborn"], |_, _| panic!("no instance today"))
);
