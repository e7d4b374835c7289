//! What is special to the zip example.

use super::pack;
use crate::support::*;
use plugdock::{Code, Files};

fn files() -> Files {
    let host = host();
    ["zip", "memfs"].iter().for_each(|name| drop(load(&host, build::library(name)).unwrap()));
    host.files()
}

/// An archive that Python writes, given the statements that fill `z`.
fn archive(scratch: &Scratch, statements: &str) -> String {
    let script = format!("from zipfile import *\nwith ZipFile('a.zip', 'w') as z: {statements}");
    scratch.command("python3").args(["-c", &script]).succeeds();
    format!("zip://{{{}}}/", scratch.path("a.zip").display())
}

#[test]
fn an_archive_is_read_from_any_uri_even_from_inside_another() {
    let (files, scratch) = (files(), Scratch::with(&["inner/d/a.txt=text", "outer/"]));
    pack(&scratch, "inner");
    std::fs::rename(scratch.path("inner.zip"), scratch.path("outer/inner.zip")).unwrap();
    pack(&scratch, "outer");
    files.copy(scratch.path("outer.zip"), "mem://outer.zip").unwrap();
    let nested = "zip://{zip://{mem://outer.zip}/inner.zip}";
    assert_eq!(
        files.glob(format!("{nested}/**/*.txt")).unwrap()[0].uri.to_string(),
        format!("{nested}/d/a.txt")
    );
    files.copy_tree(nested, scratch.path("unpacked")).unwrap();
    assert_eq!(scratch.tree("unpacked"), ["d/a.txt=text"]);
    assert_fails(files.write(format!("{nested}/new"), ""), Code::Unimplemented, &["read-only"]);
    assert_fails(files.stat("zip://outer.zip/a"), Code::InvalidArgument, &["zip://{ARCHIVE}/PATH"]);
}

#[test]
fn text_that_compresses_well_is_read_at_any_offset() {
    let (files, scratch) = (files(), Scratch::new());
    let root = archive(
        &scratch,
        "z.writestr('a', ''.join(f'{n // 99:07}\\n' for n in range(500_000)), ZIP_DEFLATED)",
    );
    let (file, mut line) = (files.open(root + "a").unwrap(), [0; 8]);
    for number in [499_999, 0, 32_767, 32_768, 250_000, 65_535, 499_998] {
        assert_eq!(file.read_at(number * 8, &mut line), Ok(8));
        assert_eq!(line, format!("{:07}\n", number / 99).as_bytes());
    }
}

#[test]
fn a_changed_archive_is_read_again() {
    let (files, scratch) = (files(), Scratch::new());
    for text in ["first", "the second"] {
        assert_eq!(
            files.read(archive(&scratch, &format!("z.writestr('a', '{text}')")) + "a").unwrap(),
            text.as_bytes()
        );
    }
}

#[test]
fn no_member_lands_outside_the_target() {
    let (files, scratch) = (files(), Scratch::new());
    let root = archive(
        &scratch,
        "[z.writestr(name, 'x') for name in ['../up', 'd/../../up', '/absolute', './plain']]",
    );
    assert_mentions(
        &logs_of(|| files.copy_tree(root, scratch.path("out")).unwrap()),
        &["\"../up\" is left out"],
    );
    assert_eq!(
        (scratch.tree("out"), scratch.path("up").exists()),
        (vec!["absolute=x".into(), "plain=x".into()], false)
    );
}

#[test]
fn damage_is_an_error_and_never_wrong_bytes() {
    let scratch = Scratch::new();
    let root = archive(
        &scratch,
        "z.writestr('s', 'stored text'); z.writestr('d', 'deflated text ' * 9, ZIP_DEFLATED); z.writestr('b', 'x', ZIP_BZIP2)",
    );
    assert_fails(files().read(format!("{root}b")), Code::FailedPrecondition, &["only deflate"]);
    let (whole, mut refused) = (scratch.read("a.zip"), 0);
    for index in 0..whole.len() {
        let mut damaged = whole.clone();
        damaged[index] ^= 0x11;
        scratch.write("a.zip", damaged);
        let files = files();
        for (name, text) in [("s", "stored text".to_owned()), ("d", "deflated text ".repeat(9))] {
            match files.read(format!("{root}{name}")) {
                Ok(bytes) => assert_eq!(bytes, text.as_bytes(), "byte {index}"),
                Err(error) => {
                    assert_ne!(error.code(), Code::Internal, "byte {index}: {error}");
                    refused += 1;
                }
            }
        }
    }
    assert!(refused > 50);
    scratch.write("a.zip", &whole[..whole.len() - 30]);
    assert_fails(files().list(&root), Code::DataLoss, &["not a zip archive"]);
}
