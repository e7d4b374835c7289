//! One file that two plugins show.

use crate::support::*;
use plugdock::Host;
use plugdock::sdk::*;

/// Local files with little metadata. `named://` gives their identities, and `nameless://` does not.
struct Terse(Box<dyn Filesystem>, bool);

static PLUGIN: Plugin = Plugin::new("terse", "1")
    .filesystem(&["named", "nameless"], |call, context| {
        Ok(Box::new(Terse(context.files(call)?, context.kind() == "named")))
    });

struct Opened(Box<dyn Reader>);

impl Reader for Opened {
    fn read_at(&self, call: &Call, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.0.read_at(call, offset, buffer)
    }
}

impl Filesystem for Terse {
    fn capabilities(&self) -> Capabilities {
        Capabilities::WRITE
    }

    fn stat(&self, call: &Call, path: Path) -> Result<Metadata> {
        let whole = self.0.stat(call, path)?;
        let terse =
            whole.size().filter(|_| whole.is_file()).map_or(Metadata::directory(), Metadata::file);
        Ok(whole
            .identity()
            .filter(|_| self.1)
            .map_or(terse, |identity| terse.with_identity(identity)))
    }

    fn open(&self, call: &Call, path: Path) -> Result<Box<dyn Reader>> {
        Ok(Box::new(Opened(self.0.open(call, path)?)))
    }

    fn open_writer(
        &self,
        call: &Call,
        path: Path,
        options: WriteOptions,
    ) -> Result<Box<dyn Writer>> {
        self.0.open_writer(call, path, options)
    }

    fn delete_file(&self, call: &Call, path: Path) -> Result<()> {
        self.0.delete_file(call, path)
    }
}

#[test]
fn it_is_not_copied_or_moved_onto_itself_but_onto_its_twin() {
    let host = host_from(Host::builder());
    host.register(&PLUGIN).unwrap();
    let files = host.files();
    for scheme in ["named", "nameless"] {
        let scratch = Scratch::with(&["d/a=1", "e/a=2"]);
        let (local, shown) = (scratch.uri("file", "d/a"), scratch.uri(scheme, "d/a"));
        let outcomes = [
            files.copy(&local, &shown),
            files.move_path(&local, &shown),
            files.move_path(&shown, &local),
        ];
        for outcome in outcomes {
            assert_fails(outcome, Code::FailedPrecondition, &["the same file"]);
        }
        assert_eq!(scratch.tree(""), ["d/a=1", "e/a=2"]);
        files.move_path(&shown, scratch.uri("file", "e/a")).unwrap();
        assert_eq!(scratch.tree(""), ["d/", "e/a=1"]);
    }
}

#[test]
fn nor_by_any_two_of_the_paths_that_a_wrapper_gives_it() {
    let (host, scratch) = (host_loading(&["meter"], &[]), Scratch::with(&["d/a=1"]));
    host.register(&PLUGIN).unwrap();
    let (files, root) = (host.files(), scratch.root().display());
    let paths = [
        format!("nameless://{root}/d/a"),
        format!("meter://{{{root}/d}}/a"),
        format!("meter://{{nameless://{root}/d}}/a"),
        format!("meter://{{nameless://{root}}}/d/a"),
        format!("meter://{{nameless://{root}/d/a}}"),
        format!("meter://{{meter://{{nameless://{root}/d/a}}}}"),
    ];
    for (from, to) in paths.iter().flat_map(|from| paths.iter().map(move |to| (from, to))) {
        // Where the target is replaced at once, a copy onto itself does no harm.
        let _ = files.copy(from, to);
        if from != to {
            assert_fails(files.move_path(from, to), Code::FailedPrecondition, &["the same file"]);
        }
        assert_eq!(scratch.tree(""), ["d/a=1"], "{from} to {to}");
    }
    assert!(files.capabilities(&paths[1]).unwrap().is_all());
}
