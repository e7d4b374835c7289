use crate::support::*;
use plugdock::{Code, DType, Host, TensorSpec, WriteMode};

#[test]
fn the_handles_cross_threads() {
    fn shared<T: Send + Sync + Clone>(_: &T) {}
    let (host, scratch) = (host(), Scratch::with(&["a=text"]));
    let (files, device) = (host.files(), host.device("cpu").unwrap());
    let _ = (shared(&host), shared(&files), shared(&device));
    let file = files.open(scratch.path("a")).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(file.read_at(1, &mut [0; 8]), Ok(3)));
        }
    });
}

#[test]
fn loading_twice_is_harmless_even_by_another_path() {
    let (host, fixture) = (Host::new(), Fixture::new(&[]));
    std::os::unix::fs::symlink(&fixture.path, fixture.scratch.path("alias.so")).unwrap();
    for path in [&fixture.path, &fixture.path, &fixture.scratch.path("alias.so")] {
        assert_eq!(load(&host, path).unwrap()[0].manifest.name, "fixture");
        host.files().stat("fixture://file").unwrap();
    }
    assert_eq!((host.plugins().len(), host.skipped_files().len()), (1, 0));
    assert_eq!(fixture.events(), ["constructor", "create"]);
}

#[test]
fn two_hosts_share_a_library_and_dropping_one_leaves_the_other_working() {
    let (fixture, hosts) = (Fixture::new(&[]), [Host::new(), Host::new()]);
    for host in &hosts {
        load(host, &fixture.path).unwrap();
        host.files().stat("fixture://file").unwrap();
    }
    let [first, second] = hosts;
    drop(first);
    assert_eq!(fixture.events(), ["constructor", "create", "create", "destroy"]);
    assert_eq!(second.files().read("fixture://file").unwrap(), b"version 1.0");
}

#[test]
fn an_instance_is_destroyed_after_its_last_file_or_tensor() {
    let (host, fixture) = (Host::new(), Fixture::new(&[]));
    load(&host, &fixture.path).unwrap();
    let file = host.files().open("fixture://file").unwrap();
    let tensor =
        host.device("fixture").unwrap().upload(TensorSpec::new(DType::U8, &[1]), &[7]).unwrap();
    drop(host);
    assert_eq!(file.read_at(0, &mut [0; 7]), Ok(7));
    drop(file);
    assert_eq!(fixture.events()[1..], ["create", "create", "close", "destroy"]);
    drop(tensor);
    assert_eq!(fixture.events()[5..], ["destroy"]);
}

#[test]
fn threads_that_race_to_a_first_use_leak_no_instance() {
    let (host, fixture, start) = (Host::new(), Fixture::new(&[]), std::sync::Barrier::new(8));
    load(&host, &fixture.path).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (start.wait(), host.files().stat("fixture://file").unwrap()));
        }
    });
    let count = |event| fixture.events().iter().filter(|other| *other == event).count();
    assert_eq!(count("create"), count("destroy") + 1);
    drop(host);
    assert_eq!(count("create"), count("destroy"));
}

#[test]
fn a_library_stays_loaded_for_its_thread_locals() {
    let scratch = Scratch::new();
    let library = scratch.write("libprobe.so", std::fs::read(build::library("probe")).unwrap());
    std::thread::scope(|scope| {
        let work = scope.spawn(|| {
            let host = Host::new();
            load(&host, &library).unwrap();
            host.files().stat("probe://thread-local").unwrap();
        });
        work.join().unwrap();
    });
    assert!(
        std::fs::read_to_string("/proc/self/maps").unwrap().contains(library.to_str().unwrap())
    );
}

#[test]
fn a_new_build_at_a_loaded_path_does_not_pass_for_loaded() {
    let (old, new) = (Fixture::new(&[]), Fixture::new(&[("VERSION", "\"2.0\"")]));
    load(&Host::new(), &old.path).unwrap();
    std::fs::rename(&new.path, &old.path).unwrap();
    assert_fails(
        load(&Host::new(), &old.path),
        Code::FailedPrecondition,
        &["another build was loaded from this path"],
    );
}

#[test]
fn a_forked_child_reads_on_and_leaves_its_parents_writers_alone() {
    let (host, scratch) = (host(), Scratch::with(&["old=old", "tree/a=1", "tree/b=2"]));
    let files = host.files();
    let file = files.open(scratch.path("old")).unwrap();
    let mut writers = vec![
        files.open_writer(scratch.path("new"), WriteMode::CreateNew).unwrap(),
        files.overwrite(scratch.path("old")).unwrap(),
    ];
    writers.iter_mut().for_each(|writer| writer.write_all(b"parent").unwrap());
    in_forked_child(|| {
        assert_eq!(file.read_at(0, &mut [0; 9]), Ok(3));
        assert_fails(writers[0].write_all(b"child"), Code::FailedPrecondition, &["fork"]);
        assert_fails(writers.pop().unwrap().commit(), Code::FailedPrecondition, &["fork"]);
        writers.clear();
        files.copy_tree(scratch.path("tree"), scratch.path("copy")).unwrap();
        host.device("cpu").unwrap().upload(TensorSpec::new(DType::U8, &[1]), &[7]).unwrap();
    });
    writers.into_iter().for_each(|writer| writer.commit().unwrap());
    assert_eq!(
        scratch.tree(""),
        ["copy/a=1", "copy/b=2", "new=parent", "old=parent", "tree/a=1", "tree/b=2"]
    );
}
