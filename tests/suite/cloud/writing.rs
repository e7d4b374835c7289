use super::*;
use plugdock::{Code, WriteMode};
use plugdock_test_servers::{Fault, Response};

#[test]
fn a_large_object_goes_in_parts_and_shows_only_at_the_commit() {
    let (rig, content) = (Rig::new(), noise(33 * MIB));
    for (key, mode) in [("replaced", WriteMode::Replace), ("new", WriteMode::CreateNew)] {
        let files = rig.files(&[]);
        let mut writers =
            [(); 2].map(|()| files.open_writer(format!("gs://bucket/{key}"), mode).unwrap());
        writers.iter_mut().for_each(|writer| writer.write_all(&content).unwrap());
        assert_eq!(
            (rig.store.unfinished_uploads(), rig.store.keys().contains(&key.into())),
            (2, false)
        );
        let [dropped, committed] = writers;
        drop(dropped);
        committed.commit().unwrap();
        assert!(*rig.store.content(key) == content && rig.store.unfinished_uploads() == 0);
    }
}

#[test]
fn a_part_that_is_refused_leaves_the_old_object_and_no_upload() {
    let (rig, old) = Rig::holding("a", 10);
    rig.proxy.inject(|head| {
        (head.query("partNumber").as_deref() == Some("2"))
            .then(|| Fault::Answer(Response::new(403, "")))
    });
    assert_fails(
        rig.files(&[]).write("gs://bucket/a", noise(25 * MIB)),
        Code::PermissionDenied,
        &["403"],
    );
    assert_eq!((&*rig.store.content("a"), rig.store.unfinished_uploads()), (&old, 0));
}

#[test]
fn one_thread_drives_1200_writers_within_the_budget() {
    let (rig, content) = (Rig::new(), noise(100_000));
    let files = rig.files(&[("memory", "8MiB")]);
    let mut writers: Vec<_> =
        (0..1200).map(|index| files.overwrite(format!("gs://bucket/{index}")).unwrap()).collect();
    for piece in 0..4 {
        writers.iter_mut().enumerate().for_each(|(index, writer)| {
            writer.write_all(&content[index + piece * 20_000..][..20_000]).unwrap()
        });
    }
    files.write("gs://bucket/large", noise(20 * MIB)).unwrap();
    assert!(files.read("gs://bucket/large").unwrap() == noise(20 * MIB));
    writers.into_iter().for_each(|writer| writer.commit().unwrap());
    assert!(
        (0..1200).all(|index| *rig.store.content(&index.to_string()) == content[index..][..80_000])
    );
    assert!(
        counter(&files, "memory_peak") <= 8 * MIB as u64
            && counter(&files, "bytes_spilled") > 80 * MIB as u64
    );
}

#[test]
fn a_copy_stays_on_the_server_and_a_tree_is_listed_and_deleted_in_pages() {
    let (rig, content) = Rig::holding("a", 3 * MIB);
    let files = rig.files(&[]);
    files.copy("gs://bucket/a", "gs://bucket/b").unwrap();
    assert!(*rig.store.content("b") == content && rig.proxy.take_bytes_down() < 10_000);
    (0..2500).for_each(|index| rig.store.put(&format!("tree/{}/{index}", index % 50), ""));
    rig.proxy.take_requests();
    files.delete_tree("gs://bucket/tree").unwrap();
    assert!(rig.store.keys() == ["a", "b"] && rig.proxy.take_requests().len() < 40);
}

#[test]
fn a_tree_goes_up_and_comes_back_by_moves() {
    let (rig, scratch) =
        (Rig::new(), Scratch::with(&["up/a=1", "up/d/e/b=2", "up/empty/", "up/zero="]));
    let (before, options) = (scratch.tree("up"), rig.options(&[]));
    for line in [
        "mv up gs://bucket/there",
        "mv gs://bucket/there gs://bucket/elsewhere",
        "mv gs://bucket/elsewhere back",
    ] {
        command_with(&scratch, &options, line).succeeds();
    }
    assert_eq!(
        (scratch.tree("back"), scratch.path("up").exists(), rig.store.keys()),
        (before, false, vec![])
    );
}
