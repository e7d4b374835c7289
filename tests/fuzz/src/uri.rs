//! A URI, as a name, as a nested URI and as a pattern.

use crate::{accepted, texts};
use plugdock::{Files, Host, Uri};
use plugdock_sdk::*;
use std::sync::LazyLock;

const NAMES: [&[u8]; 4] = [b"a", b"[a]*", "é.txt".as_bytes(), b"\xff"];

/// Directories with `NAMES` in them, two deep, and then files.
struct Tree;

impl Filesystem for Tree {
    fn capabilities(&self) -> Capabilities {
        Capabilities::LIST | Capabilities::DIRECTORIES | Capabilities::BYTE_NAMES
    }

    fn stat(&self, _: &Call, path: Path) -> Result<Metadata> {
        match path.segments().count() {
            _ if !path.segments().all(|name| NAMES.contains(&name)) => Err(Code::NotFound.into()),
            0..3 => Ok(Metadata::directory()),
            3 => Ok(Metadata::file(0)),
            _ => Err(Code::FailedPrecondition.into()),
        }
    }

    fn open(&self, _: &Call, _: Path) -> Result<Box<dyn Reader>> {
        Err(Code::PermissionDenied.into())
    }

    fn list(&self, call: &Call, path: Path, entries: &mut Entries) -> Result<()> {
        self.stat(call, path)?;
        NAMES
            .iter()
            .try_for_each(|name| entries.emit(name, &self.stat(call, Path::new(&path.join(name)))?))
    }
}

static FILES: LazyLock<Files> = LazyLock::new(|| {
    static PLUGIN: Plugin = Plugin::new("tree", "1").filesystem(&["t"], |_, _| Ok(Box::new(Tree)));
    let host = Host::new();
    host.register(&PLUGIN).unwrap();
    host.files()
});

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    texts(&["t://a/a/a", "T://**/[!a-c]*.t?t", "t://*/[[]a]*/", "t://{z://{a}/b}/*", "./a://b\n"])
}

pub(crate) fn check(input: &[u8]) -> bool {
    let uri = Uri::new(input);
    assert_eq!(Uri::new(uri.to_bytes()), uri);
    assert!(input.ends_with(uri.path().as_bytes()), "the path is not literal");
    assert!(!uri.to_string().contains(char::is_control));
    if let Some((parent, name)) = uri.path().parent().zip(uri.path().file_name()) {
        assert!(Path::new(&parent.join(name)).segments().eq(uri.path().segments()));
    }
    if let Some((inner, rest)) = uri.path().split_nested() {
        let whole = [b"{", inner.as_bytes(), b"}/", rest.as_bytes()].concat();
        assert!(whole.starts_with(uri.path().as_bytes()));
    }
    if let Err(error) = FILES.stat(input) {
        assert!(!error.message().contains(char::is_control), "{error:?}");
    }
    let Some(found) = accepted(FILES.glob(input)) else { return false };
    assert!(found.is_sorted_by(|one, next| one.uri < next.uri), "not sorted, or not once each");
    found.iter().for_each(|entry| assert_eq!(FILES.stat(&entry.uri), Ok(entry.metadata)));
    true
}
