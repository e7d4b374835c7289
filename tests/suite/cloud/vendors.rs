//! What the vendors document, and MinIO does not do: flat keys, narrow rights, and each one's own demands.

use super::servers::assert_conforms;
use super::*;
use plugdock::Code;
use plugdock_test_servers::{AZURE_KEY, Conditions};

#[test]
fn a_store_with_amazons_flat_keys_conforms() {
    let (scratch, store) = (Scratch::new(), S3::start(Manner::default()));
    assert_conforms(
        command_with(&scratch, &s3_options(&store.server.url()), "check --root s3://b"),
        280,
    );
    assert_eq!((store.keys(), store.unfinished_uploads()), (vec![], 0));
}

#[test]
fn an_empty_segment_is_part_of_a_key() {
    let (amazon, scratch) =
        (Amazon::holding(&["r/keep=1", "r//stray=2", "r//d//deep=3"]), Scratch::new());
    let run = |line| amazon.plugdock(&scratch, line);
    let found: Vec<_> = amazon
        .files()
        .glob("s3://b/r/**")
        .unwrap()
        .iter()
        .map(|entry| entry.uri.to_string())
        .collect();
    for key in ["s3://b/r/keep", "s3://b/r//stray", "s3://b/r//d//deep"] {
        assert!(found.iter().any(|uri| uri == key), "{found:?}");
    }
    run("cp -r s3://b/r s3://c/r").succeeds();
    assert_eq!(*amazon.store.content("c/r//stray"), b"2");
    assert_eq!(*amazon.store.content("c/r//d//deep"), b"3");
    // On a disk, it would be another file's name.
    run("mv s3://b/r local").fails(&["/stray", "no empty names"]);
    run("rm -r --glob s3://b/r//*").succeeds();
    assert_eq!(amazon.entries(), ["r/keep=1"]);
    run("rm -r s3://c/r//").succeeds();
    assert_eq!(amazon.store.keys(), ["b/r/keep", "c/r/", "c/r/keep"]);
    amazon.store.put("c/r//stray", "2");
    run("rm -r --glob s3://c/r/ s3://c/r//*").succeeds();
    assert_eq!(amazon.store.keys(), ["b/r/keep"]);
}

#[test]
fn an_empty_object_beside_keys_below_it_marks_a_directory() {
    let entries = ["ds=", "ds/0=zero", "ds/in=", "ds/in.txt=", "ds/in/1=one"];
    let (amazon, scratch) = (Amazon::holding(&entries), Scratch::new());
    amazon.plugdock(&scratch, "cp -r s3://b/ds copied").succeeds();
    amazon.plugdock(&scratch, "mv s3://b/ds moved").succeeds();
    assert_eq!(
        [scratch.tree("copied"), scratch.tree("moved")],
        [["0=zero", "in.txt=", "in/1=one"]; 2]
    );
    assert_eq!(amazon.entries(), [""; 0]);

    let amazon = Amazon::holding(&entries);
    amazon.files().delete_tree("s3://b/ds").unwrap();
    assert_eq!(amazon.entries(), [""; 0]);
}

#[test]
fn a_file_and_a_directory_of_one_name_are_told_apart_by_the_slash() {
    let (amazon, scratch) =
        (Amazon::holding(&["ds=file", "ds/0=zero", "other/0=zero"]), Scratch::new());
    amazon.plugdock(&scratch, "rm -r s3://b/ds/").succeeds();
    assert_fails(
        amazon.files().write("s3://b/other", "file"),
        Code::FailedPrecondition,
        &["directory"],
    );
    amazon.plugdock(&scratch, "cp - s3://b/other").given(b"file").expect(1, &["directory"]);
    assert_eq!(amazon.entries(), ["ds=file", "other/0=zero"]);
}

#[test]
#[cfg_attr(not(has_azurite), ignore = "needs Azurite, which `cargo xtask test` installs with npm")]
fn azures_hierarchical_directories_are_directories() {
    use plugdock::sdk::{Call, Durability, Filesystem, Path, WriteMode};
    let (scratch, server) =
        (Scratch::new(), Installed::azurite(&tools("PLUGDOCK_TEST_AZURITE"), &data("folders")));
    let options = options(
        "az",
        &format!("{}/dummy", server.url()),
        &[("account", "dummy"), ("account_key", AZURE_KEY)],
    );
    let pairs: Vec<_> = options.iter().map(|(name, value)| (&**name, &**value)).collect();
    let host = host_loading(&["cloud"], &pairs);
    let (call, raw) = (&Call::new(), host.filesystem("az").unwrap());
    // Such an account shows each directory as an empty blob with this metadata.
    for folder in ["bucket/ds", "bucket/ds/empty", "bucket/ds/in"] {
        let mut writer =
            raw.open_writer(call, Path::new(folder), WriteMode::Replace.into()).unwrap();
        writer.set_properties(call, &[("meta-hdi_isfolder", "true")]).unwrap();
        writer.commit(call, Durability::Durable).unwrap();
    }
    host.files().write("az://bucket/ds/in/1", "one").unwrap();
    let run = |line| command_with(&scratch, &options, line);
    run("cat az://bucket/ds/empty").fails(&["directory"]);
    run("cp -r az://bucket/ds copied").succeeds();
    run("cp -r az://bucket/ds az://bucket/twin").succeeds();
    run("mv az://bucket/ds moved").succeeds();
    assert_eq!([scratch.tree("copied"), scratch.tree("moved")], [["empty/", "in/1=one"]; 2]);
    run("rm -r az://bucket/twin").succeeds();
    assert_eq!(run("ls az://bucket").succeeds().text(), "");
}

#[test]
fn the_right_to_put_is_enough_to_upload() {
    let amazon = Amazon::new(Manner { is_put_only: true, ..Manner::default() });
    let scratch = Scratch::with(&["f=1", "g=2", "tree/d/h=3"]);
    scratch.write("large", noise(9 * MIB));
    for line in [
        "cp f s3://b/k",
        "cp f s3://b/in/",
        "cp f g s3://b/two",
        "cp -r tree s3://b/t",
        "cp large s3://c/l",
        "mv g s3://b/k",
    ] {
        amazon.plugdock(&scratch, line).succeeds();
    }
    amazon.files().write("s3://b/written", "4").unwrap();
    let files: Vec<_> =
        amazon.entries().into_iter().filter(|entry| !entry.ends_with("/=")).collect();
    assert_eq!(files, ["in/f=1", "k=2", "t/d/h=3", "two/f=1", "two/g=2", "written=4"]);
    assert!(*amazon.store.content("c/l") == noise(9 * MIB));
    amazon.plugdock(&scratch, "cat s3://b/k").fails(&["AccessDenied"]);
}

#[test]
fn the_right_to_one_prefix_is_enough_to_work_below_it() {
    let (amazon, scratch) =
        (Amazon::new(Manner { allowed_prefix: "team/", ..Manner::default() }), Scratch::new());
    amazon.store.put("b/team/d/a", "1");
    let run = |line| amazon.plugdock(&scratch, line);
    assert_eq!(run("ls s3://b/team").succeeds().text(), "d\n");
    run("cp -r s3://b/team local").succeeds();
    run("cp local/d/a s3://b/team").succeeds();
    run("mv s3://b/team/d s3://b/team/e").succeeds();
    assert_eq!(amazon.entries(), ["team/a=1", "team/e/=", "team/e/a=1"]);
    run("rm -r s3://b/team/e").succeeds();
    run("ls s3://b/theirs").fails(&["403"]);
    assert_eq!(amazon.entries(), ["team/a=1"]);
}

#[test]
fn each_vendors_demands_are_met() {
    let usual = Manner::default();
    for manner in [
        Manner { has_object_lock: true, ..usual },
        Manner { is_virtual_only: true, ..usual },
        Manner { wants_equal_parts: true, ..usual },
        Manner { conditions: Conditions::Refused, ..usual },
        Manner { conditions: Conditions::Ignored, ..usual },
    ] {
        let (store, scratch) = (S3::start(manner), Scratch::with(&["tree/small=1"]));
        scratch.write("tree/large", noise(11 * MIB));
        let options = s3_options(&format!("http://localhost:{}", store.server.port));
        // Each is a new process, which has learnt nothing about the store.
        for line in [
            "cp tree/large s3://b/one -o s3.part_size=5MiB",
            "rm s3://b/one",
            "mv tree s3://b/t",
            "ls s3://b/t",
            "mv s3://b/t s3://b/u",
            "mv s3://b/u back",
        ] {
            command_with(&scratch, &options, line).succeeds();
        }
        assert!(
            scratch.read("back/large") == noise(11 * MIB) && scratch.read("back/small") == b"1"
        );
        assert_eq!((store.keys(), store.unfinished_uploads()), (vec![], 0), "{manner:?}");
    }
}

#[test]
fn a_known_size_is_cut_into_equal_parts_that_are_few_enough() {
    let amazon =
        Amazon::new(Manner { wants_equal_parts: true, discards_parts: true, ..Manner::default() });
    let options =
        plugdock::WriteOptions::new(plugdock::WriteMode::Replace).with_size_hint(Some(100 << 30));
    let mut writer = amazon.files().open_writer("s3://b/k", options).unwrap();
    writer.write_all(&vec![0; 40 * MIB]).and_then(|()| writer.commit()).unwrap();
    let parts = amazon.store.last_parts();
    assert!(parts.len() == 3 && parts[0] * 10_000 >= 100 << 30, "{parts:?}");
}

#[test]
#[cfg_attr(not(full), ignore = "uploads 9 GiB: cargo xtask test --full")]
fn r2_takes_a_file_and_a_stream_of_9_gib() {
    let store =
        S3::start(Manner { wants_equal_parts: true, discards_parts: true, ..Manner::default() });
    let (scratch, options) = (Scratch::new(), s3_options(&store.server.url()));
    let file = std::fs::File::create(scratch.path("huge")).unwrap();
    file.set_len(9 << 30).unwrap();
    for line in ["cp huge s3://b/file", "cp - s3://b/stream"] {
        let input = std::fs::File::open(scratch.path("huge")).unwrap();
        assert!(command_with(&scratch, &options, line).stdin(input).status().unwrap().success());
        assert_eq!(store.last_parts().iter().sum::<usize>(), 9 << 30);
    }
}

#[test]
fn an_open_after_a_stat_is_never_older_and_never_fails_as_changed() {
    let amazon = Amazon::holding(&["state=step=1000 loss=0.25"]);
    let (files, uri) = (amazon.files(), "s3://b/state");
    for text in ["step=7", "step=8", "step=1000 loss=0.125"] {
        files.read(uri).unwrap();
        // TensorFlow opens first, then asks for the size, and then reads that much.
        let opened_before = files.open(uri).unwrap();
        amazon.store.put("b/state", text);
        let mut buffer = vec![0; files.stat(uri).unwrap().size().unwrap() as usize];
        opened_before.read_at(0, &mut buffer).unwrap();
        assert_eq!([buffer, files.read(uri).unwrap()], [text.as_bytes(); 2]);
    }
    amazon.store.put("b/state", "seen only by a stat");
    files.stat(uri).unwrap();
    amazon.store.put("b/state", "newer still");
    assert_eq!(files.read(uri).unwrap(), b"newer still");
}
