//! Writing to a store, which takes only whole files.

use super::*;
use plugdock_test_servers::{Fault, Object, Objects, Response};
use std::io::{Read, Seek, Write};
use std::os::unix::fs::FileExt;

fn edit(mounted: &Mounted, name: &str) -> File {
    File::options().read(true).write(true).open(mounted.path(name)).unwrap()
}

fn uploads(amazon: &Amazon) -> usize {
    amazon.proxy.take_requests().iter().filter(|head| head.method == "PUT").count()
}

/// The one file that was kept, which the log must name.
fn rescued(mounted: &Mounted) -> Vec<u8> {
    let kept = fs::read_dir(mounted.scratch.path("staging")).unwrap();
    let [kept] = &Vec::from_iter(kept.map(|entry| entry.unwrap().path()))[..] else {
        panic!("not one file is kept: {}", mounted.log())
    };
    assert_mentions(&mounted.log(), &[kept.to_str().unwrap()]);
    fs::read(kept).unwrap()
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn the_store_has_the_bytes_when_fsync_or_close_returns() {
    alone(|| {
        let amazon = Amazon::holding(&["a=old"]);
        let mounted = Mounted::on(&amazon, "");
        let mut file = File::create(mounted.path("a")).unwrap();
        file.write_all(b"one").unwrap();
        assert_eq!((amazon.entries(), mounted.read("a")), (vec!["a=old".into()], "one".into()));
        file.sync_all().unwrap();
        assert_eq!(amazon.entries(), ["a=one"]);
        file.write_all(b" two").unwrap();
        close(file.try_clone().unwrap()).unwrap();
        assert_eq!(amazon.entries(), ["a=one two"]);
        file.write_all(b" three").unwrap();
        close(file).unwrap();
        close(File::create(mounted.path("empty")).unwrap()).unwrap();
        assert_eq!(amazon.entries(), ["a=one two three", "empty="]);
        assert_eq!(mounted.scratch.tree("staging"), [""; 0]);
    });
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn a_shell_stores_a_redirection_once_and_never_an_empty_file() {
    let amazon = Amazon::holding(&["a=old"]);
    let mounted = Mounted::on(&amazon, "");
    for (script, content) in [
        ("printf builtin > a", "a=builtin"),
        ("/bin/echo -n child > a", "a=child"),
        ("{ printf x; /bin/true; printf y; } > a", "a=xy"),
        ("printf z >> a", "a=xyz"),
        (": > a", "a="),
    ] {
        mounted.run(script);
        assert_eq!((amazon.entries(), uploads(&amazon)), (vec![content.into()], 1), "{script}");
    }
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn a_program_can_seek_back_truncate_and_read_what_it_writes() {
    alone(|| {
        let (amazon, mut content) = (Amazon::holding(&[]), noise(20 * MIB));
        let mounted = Mounted::on(&amazon, "");
        let mut file = File::create_new(mounted.path("a")).unwrap();
        // By now some of it has been streamed.
        file.write_all(&content).unwrap();
        file.write_all_at(b"header", 3).unwrap();
        file.set_len(17 * MIB as u64).unwrap();
        file.write_all_at(b"end", 18 * MIB as u64).unwrap();
        content[3..9].copy_from_slice(b"header");
        content.splice(17 * MIB.., [&[0; MIB][..], b"end"].concat());
        let mut read = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut read)).unwrap();
        close(file).unwrap();
        assert!(read == content && *amazon.store.content("b/a") == content);
        eventually("the first upload's end", || amazon.store.unfinished_uploads() == 0);
    });
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn a_change_keeps_the_rest_of_the_object_and_its_properties() {
    let amazon = Amazon::holding(&[]);
    let described =
        |content| Object::new(content).with("content-type", "text/csv").with("meta-by", "us");
    amazon.store.swap("b/a", Some(described("0123456789")));
    let script = "printf x | dd of=a bs=1 seek=2 conv=notrunc; truncate -s 5 a; printf y >> a";
    Mounted::on(&amazon, "").run(script);
    assert_eq!(amazon.store.all()["b/a"], described("01x34y"));
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn a_mapping_is_stored_at_msync_and_when_it_goes() {
    alone(|| {
        let amazon = Amazon::holding(&["a=...."]);
        let mounted = Mounted::on(&amazon, "");
        let file = edit(&mounted, "a");
        // SAFETY: nobody else changes the file.
        let mut mapped = unsafe { memmap2::MmapMut::map_mut(&file) }.unwrap();
        mapped[0] = b'1';
        close(file).unwrap();
        assert_eq!(amazon.entries(), ["a=1..."]);
        mapped[1] = b'2';
        mapped.flush().unwrap();
        assert_eq!(amazon.entries(), ["a=12.."]);
        mapped[2] = b'3';
        drop(mapped);
        eventually("the last change", || amazon.entries() == ["a=123."]);
    });
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn a_local_file_is_synced_through_a_handle_that_only_reads() {
    let scratch = workplace(&["back/", "trace="]);
    let mut command = scratch.plugdock("mount back m");
    command.env("LD_PRELOAD", build::fault_injector()).env("FAULT_TRACE", scratch.path("trace"));
    let script = "echo text > a; ls > /dev/null; grep -c fsync ../trace || true; sync a; grep -m1 fsync ../trace";
    assert_eq!(Mounted::start(scratch, &mut command).run(script), "0\nfsync\n");
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn a_change_that_came_before_the_open_is_no_conflict() {
    let amazon = Amazon::holding(&["a=1"]);
    let mounted = Mounted::on(&amazon, "--cache-time 1h -o s3.staleness=1h");
    for (theirs, script, expected) in [("22", "tee -a a", "a=22ours"), ("333", "tee a", "a=ours")] {
        mounted.run("cat a");
        amazon.store.put("b/a", theirs);
        mounted.run(&format!("printf ours | {script}"));
        assert_eq!(amazon.entries(), [expected]);
    }
}

/// Its file is closed, and its first byte is changed after that.
fn changed_mapping(mounted: &Mounted) -> memmap2::MmapMut {
    // SAFETY: the tests that change the file meanwhile do not read the mapping.
    let mut mapped = unsafe { memmap2::MmapMut::map_mut(&edit(mounted, "a")) }.unwrap();
    mapped[0] = b'1';
    mapped
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn a_mapping_is_stored_when_the_mount_ends() {
    alone(|| {
        let amazon = Amazon::holding(&["a=...."]);
        let mut mounted = Mounted::on(&amazon, "");
        let _mapped = changed_mapping(&mounted);
        mounted.unmount();
        assert_eq!(amazon.entries(), ["a=1..."]);
    });
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn an_editor_is_flushed_when_its_last_mapping_goes() {
    alone(|| {
        let (scratch, library) = (workplace(&["back/a=...."]), build::library("mutants"));
        let (root, library) = (scratch.uri("mutant", "back"), library.display());
        let line = format!("{root} m --plugin {library} -o mutant.fault=edit-waits-for-a-flush");
        let mounted = Mounted::new(scratch, &line);
        drop(changed_mapping(&mounted));
        eventually("the change", || mounted.scratch.read("back/a") == b"1...");
    });
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn a_mapping_that_cannot_be_written_back_is_reported() {
    alone(|| {
        let mut mounted = Mounted::new(workplace(&["back/a=...."]), "back m");
        let mapped = changed_mapping(&mounted);
        fs::write(mounted.scratch.path("back/a"), "theirs").unwrap();
        drop(mapped);
        assert_eq!(mounted.end_with(libc::SIGTERM).code(), Some(1));
        assert_mentions(&mounted.log(), &["changes to a are not stored"]);
        assert_eq!(mounted.scratch.tree("back"), ["a=theirs"]);
    });
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn a_large_file_is_not_emptied_to_be_added_to() {
    let scratch = workplace(&[]);
    crate::compliance::c_example(&scratch, &[("PLUGDOCK_CAN_REPLACE | ", "")]);
    let mounted = Mounted::new(scratch, "cfs:// m --plugin libcfs.so --staging-size 1MiB");
    mounted.run("head -c 3000000 /dev/zero > a");
    mounted.shell("echo more >> a").fails(&["too large"]);
    assert_eq!(mounted.run("cat a | wc -c"), "3000000\n");
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn past_the_staging_size_a_file_can_only_be_added_to() {
    alone(|| {
        let (amazon, content) = (Amazon::holding(&[]), noise(12 * MIB));
        let mounted = Mounted::on(&amazon, "--staging-size 1MiB");
        let mut file = File::create(mounted.path("a")).unwrap();
        file.write_all(&content[..10 * MIB]).unwrap();
        assert_eq!(errno(file.write_all_at(b"x", 0)), libc::EFBIG);
        close(file).unwrap();
        assert_eq!(errno(edit(&mounted, "a").write_all(b"x")), libc::EFBIG);
        let mut file = File::options().append(true).open(mounted.path("a")).unwrap();
        file.write_all(&content[10 * MIB..]).unwrap();
        close(file).unwrap();
        assert!(*amazon.store.content("b/a") == content);
        assert_mentions(&mounted.log(), &["--staging-size"]);
    });
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn a_failed_upload_fails_the_close_and_loses_neither_version() {
    alone(|| {
        for len in [100, 20 * MIB] {
            let (amazon, content) = (Amazon::holding(&["a=old"]), noise(len));
            let mut mounted = Mounted::on(&amazon, "");
            amazon.proxy.inject(|head| {
                (head.method == "PUT").then(|| Fault::Answer(Response::new(403, "")))
            });
            let mut file = File::create(mounted.path("a")).unwrap();
            file.write_all(&content).unwrap();
            assert_eq!(errno(file.sync_all()), libc::EACCES);
            assert_eq!(close(file), Err(libc::EACCES));
            eventually("the old version to show", || {
                fs::read(mounted.path("a")).is_ok_and(|read| read == b"old")
            });
            assert_eq!(mounted.end_with(libc::SIGTERM).code(), Some(1));
            assert!(amazon.entries() == ["a=old"] && rescued(&mounted) == content);
        }
    });
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn a_failed_fsync_can_be_repeated() {
    alone(|| {
        let amazon = Amazon::holding(&[]);
        let mut mounted = Mounted::on(&amazon, "");
        let mut file = File::create(mounted.path("a")).unwrap();
        file.write_all(b"new").unwrap();
        amazon.proxy.inject(|_| Some(Fault::Answer(Response::new(403, ""))));
        assert_eq!(errno(file.sync_all()), libc::EACCES);
        amazon.proxy.inject(|_| None);
        close(file).unwrap();
        mounted.unmount();
        assert_eq!(
            (amazon.entries(), mounted.scratch.tree("staging")),
            (vec!["a=new".into()], vec![])
        );
    });
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn somebody_elses_change_is_not_overwritten() {
    alone(|| {
        for (before, len) in [(&["a=old"][..], 4), (&[], 4), (&["a=old"], 20 * MIB)] {
            let (amazon, content) = (Amazon::holding(before), noise(len));
            let mounted = Mounted::on(&amazon, "--cache-time 1h");
            let mut file = File::create(mounted.path("a")).unwrap();
            file.write_all(&content).unwrap();
            amazon.store.put("b/a", "theirs");
            assert_eq!(close(file), Err(libc::ESTALE));
            assert_eq!(
                (amazon.entries(), &*mounted.read("a")),
                (vec!["a=theirs".into()], "theirs")
            );
            assert!(rescued(&mounted) == content);
        }

        let mounted = Mounted::new(workplace(&["back/a=old"]), "back m");
        let mut file = edit(&mounted, "a");
        mounted.scratch.write("back/a", "theirs");
        assert_eq!(errno(file.write_all(b"ours")), libc::ESTALE);
        assert_eq!(mounted.scratch.tree("back"), ["a=theirs"]);
    });
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn a_local_file_is_changed_in_place_with_no_staging() {
    alone(|| {
        let mounted = Mounted::new(workplace(&["back/a=0123"]), "back m --staging-size 1");
        edit(&mounted, "a").write_all_at(b"xy", 1).unwrap();
        assert_eq!(mounted.scratch.tree("back"), ["a=0xy3"]);
        let size = "df --output=size";
        assert_eq!(mounted.run(&format!("{size} .")), mounted.run(&format!("{size} ../back")));
    });
}
