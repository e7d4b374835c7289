use crate::support::*;
use plugdock::{Code, Kind};
use std::time::Duration;

#[test]
fn a_pipe_is_written_in_place_and_read_to_its_end() {
    let scratch = Scratch::new();
    scratch.write("source", noise(1 << 20));
    let script =
        "mkfifo pipe; plugdock cp pipe first & plugdock cp source pipe; wait $!; test -p pipe
        plugdock cp <(cat source) second; plugdock cat --range 5:9 <(cat source) > part";
    scratch.script("", script).succeeds();
    assert!(scratch.read("first") == noise(1 << 20) && scratch.read("second") == noise(1 << 20));
    assert_eq!(scratch.read("part"), noise(9)[5..]);
}

#[test]
fn waiting_for_the_other_end_of_a_pipe_keeps_to_the_deadline() {
    let (files, scratch) = (host().files().with_timeout(Duration::from_millis(50)), Scratch::new());
    // Two, since a child that another test forks may keep an end of the first open.
    scratch.command("mkfifo").args(["pipe", "other"]).succeeds();
    assert_fails(files.read(scratch.path("pipe")), Code::DeadlineExceeded, &[]);
    assert_fails(files.write(scratch.path("other"), "text"), Code::DeadlineExceeded, &[]);
    assert_eq!(files.stat(scratch.path("pipe")).unwrap().kind(), Kind::Other);
}

#[test]
#[cfg_attr(not(has_mounts), ignore = "needs `unshare -rm`, to keep the real devices out of reach")]
fn a_device_is_written_in_place() {
    let scratch = Scratch::with(&["source=text", "null=", "full="]);
    let script = "mount --bind /dev/null null; mount --bind /dev/full full; plugdock cp source null; test -c null; plugdock cp source full";
    scratch.script("unshare -rm", script).fails(&["cannot copy source to full", "No space left"]);
}

#[test]
fn a_redirected_standard_output_stays_the_same_file() {
    let scratch = Scratch::with(&["source=text"]);
    scratch
        .script(
            "",
            "ln -s /proc/self/fd/1 stdout; { plugdock cp source stdout; echo -n ' more'; } >> out",
        )
        .succeeds();
    assert_eq!(scratch.read("out"), b"text more");
}

#[test]
fn a_pipe_inside_a_tree_is_reported_and_not_read() {
    let scratch = Scratch::with(&["s/a=1"]);
    scratch.script("", "mkfifo s/pipe; plugdock cp -r s t").fails(&["s/pipe", "a pipe"]);
    assert_eq!(scratch.tree("t"), ["a=1"]);
}

#[test]
#[cfg_attr(not(has_mounts), ignore = "needs `unshare -rm`, to bind a file")]
fn a_bind_mounted_file_is_written_in_place() {
    let scratch = Scratch::with(&["source=new", "outside=the old text", "bound="]);
    let script = "mount --bind outside bound
        plugdock cp source bound; cat outside
        echo -n ' piped' | plugdock cp - bound; cat outside
        echo -n ' moved' > source; plugdock mv source bound; cat outside";
    assert_eq!(scratch.script("unshare -rm", script).succeeds().text(), "new piped moved");
    assert_eq!(scratch.tree(""), ["bound=", "outside= moved"]);
}

#[test]
fn a_pipe_can_be_read_from_inside_a_wait_for_it() {
    use std::sync::{Arc, OnceLock};
    /// Stands for a signal handler, which runs when a call asks whether it is cancelled.
    struct Handler(OnceLock<plugdock::File>, std::sync::atomic::AtomicUsize, std::fs::File);
    impl plugdock::Observer for Handler {
        fn is_cancelled(&self) -> bool {
            let Some(file) = self.0.get() else { return false };
            // The first time is before the read starts.
            let is_due = self.1.fetch_add(1, std::sync::atomic::Ordering::Relaxed) == 3;
            if is_due {
                std::io::Write::write_all(&mut &self.2, b"x").unwrap();
                assert_eq!(file.read_at(0, &mut [0]), Ok(1));
            }
            is_due
        }
    }
    let scratch = Scratch::new();
    scratch.command("mkfifo").arg("pipe").succeeds();
    let end = std::fs::File::options().read(true).write(true).open(scratch.path("pipe")).unwrap();
    let handler = Arc::new(Handler(OnceLock::new(), 0.into(), end));
    let opened = host().files().with_observer(handler.clone()).open(scratch.path("pipe")).unwrap();
    assert_fails(handler.0.get_or_init(|| opened).read_at(0, &mut [0]), Code::Cancelled, &[]);
}
