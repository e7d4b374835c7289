//! Keys that other clients have stored.

use super::*;
use plugdock::Code;

const ODD: [&str; 8] =
    ["/", "/rooted", "d/../../escape", "d/./dot", "d//double", "d/plain", "d/space ", "rooted"];

fn rig() -> Rig {
    let rig = Rig::new();
    ODD.iter().for_each(|key| rig.store.put(key, *key));
    rig
}

#[test]
fn an_odd_key_is_listed_and_is_read_or_refused_by_name_but_never_mistaken() {
    let (rig, scratch) = (rig(), Scratch::new());
    let ls = |line| command_with(&scratch, &rig.options(&[]), line).succeeds().text();
    assert_eq!(
        [ls("ls gs://bucket"), ls("ls gs://bucket/d"), ls("ls gs://bucket/d//")],
        ["/\nd\nrooted\n", "/\n.\n..\nplain\nspace \n", "double\n"]
    );
    let files = rig.files(&[]);
    for key in ["d//double", "d/space ", "rooted"] {
        assert_eq!(files.read(format!("gs://bucket/{key}")).unwrap(), key.as_bytes());
    }
    for key in ["/rooted", "d/./dot", "d/../rooted"] {
        assert_fails(
            files.read(format!("gs://bucket/{key}")),
            Code::InvalidArgument,
            &[key, "cannot be addressed"],
        );
    }
    assert_fails(files.read("gs://bucket/d/space"), Code::NotFound, &[]);
    assert_eq!(files.glob("gs://bucket/**/p*").unwrap().len(), 1);
    assert_fails(files.stat("gs://bucket?x=/a"), Code::InvalidArgument, &["name of a bucket"]);
}

#[test]
fn downloading_a_tree_writes_nothing_outside_its_target() {
    let (rig, scratch) = (rig(), Scratch::with(&["deep/er/"]));
    command_with(&scratch, &rig.options(&[]), "cp -r gs://bucket deep/er/out").fails(&[
        "\"d/../../escape\"",
        "\"d//double\"",
        "\"/\"",
    ]);
    assert_eq!(
        scratch.tree(""),
        [
            "deep/er/out/d/plain=d/plain",
            "deep/er/out/d/space =d/space ",
            "deep/er/out/rooted=rooted"
        ]
    );
}

#[test]
fn deleting_a_tree_reaches_no_other_key() {
    let rig = rig();
    rig.store.put("escape", "");
    assert_fails(
        rig.files(&[]).delete_tree("gs://bucket/d"),
        Code::InvalidArgument,
        &["2 entries failed", "d/../../escape"],
    );
    assert_eq!(rig.store.keys(), ["/", "/rooted", "d/../../escape", "d/./dot", "escape", "rooted"]);
}

#[test]
fn a_marker_is_a_directory_from_first_to_last() {
    let rig = Rig::new();
    rig.store.put("d/", "");
    let files = rig.files(&[]);
    for _ in 0..2 {
        assert!(
            files.stat("gs://bucket/d").unwrap().is_dir()
                && files.stat("gs://bucket/d/").unwrap().is_dir()
        );
        assert!(
            files.list("gs://bucket").unwrap()[0].metadata.is_dir()
                && files.list("gs://bucket/d").unwrap().is_empty()
        );
    }
    files.delete_dir("gs://bucket/d").unwrap();
    assert_eq!(rig.store.keys(), [""; 0]);
}
