use crate::support::*;
use plugdock::{Code, Host, Uri};
use std::io::{Read, Seek, SeekFrom, Write};

#[test]
fn a_path_is_literal_in_every_form_of_uri() {
    let name = "a %20#b?[c]*";
    let (files, scratch) = (host().files(), Scratch::with(&[&format!("{name}=text")]));
    let path = scratch.path(name).display().to_string();
    for start in ["", "file://", "FILE://", "file://localhost"] {
        assert_eq!(files.read(format!("{start}{path}")).unwrap(), b"text");
    }
}

#[test]
fn a_wrong_uri_is_explained() {
    let files = host().files();
    assert_fails(files.stat("file://tmp/a"), Code::InvalidArgument, &["three slashes"]);
    assert_fails(files.stat("flie:///tmp"), Code::InvalidArgument, &["did you mean `file`"]);
    assert_fails(files.stat(""), Code::InvalidArgument, &["empty path"]);
    assert_fails(files.stat("/tmp/a\0b"), Code::InvalidArgument, &["NUL"]);
    assert_fails(
        files.stat("/missing/\x1b[2J\n"),
        Code::NotFound,
        &[r"cannot stat /missing/\u{1b}[2J\n (plugin posix)"],
    );
}

#[test]
fn a_local_path_that_looks_like_a_uri_stays_local() {
    let uri = Uri::new(std::path::Path::new("s3://bucket/key"));
    assert_eq!((uri.scheme(), Uri::new(uri.to_bytes()).scheme()), ("file", "file"));
}

#[test]
fn mounts_of_one_plugin_copy_between_their_roots() {
    let scratch = Scratch::with(&["one/d/a=text", "two/"]);
    let builder =
        Host::builder().mount("one", "file").option("one.root", scratch.path("one").display());
    let files =
        host_from(builder.mount("two", "file").option("two.root", scratch.path("two").display()))
            .files();
    files.copy_tree("one://d", "two:///e").unwrap();
    assert_fails(
        files.copy("one://d/a", scratch.path("one/d/a")),
        Code::FailedPrecondition,
        &["same file"],
    );
    assert_eq!(files.glob("two://*/*").unwrap()[0].uri, Uri::new("two://e/a"));
    assert_eq!(scratch.tree(""), ["one/d/a=text", "two/e/a=text"]);
}

#[test]
fn files_are_std_readers_seekers_and_writers() {
    let (files, scratch) = (host().files(), Scratch::new());
    let mut writer = files.overwrite(scratch.path("a")).unwrap();
    write!(writer, "{}-{}", 123, 456).and_then(|()| Write::flush(&mut writer)).unwrap();
    writer.commit().unwrap();
    let (mut file, mut text) = (files.open(scratch.path("a")).unwrap(), String::new());
    assert_eq!(file.seek(SeekFrom::End(-4)).unwrap(), 3);
    file.read_to_string(&mut text).unwrap();
    assert_eq!((&*text, file.stream_position().unwrap()), ("-456", 7));
    assert_eq!(
        file.seek(SeekFrom::Current(-8)).unwrap_err().kind(),
        std::io::ErrorKind::InvalidInput
    );
}
