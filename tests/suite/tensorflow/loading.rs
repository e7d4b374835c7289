//! TensorFlow's plugins in our host, with no TensorFlow.

use super::demo;
use crate::support::*;
use plugdock::Code;

fn run(scratch: &Scratch, line: &str) -> std::process::Command {
    scratch.plugdock(&format!("--tensorflow-plugin libdemo.so {line}"))
}

#[test]
fn each_layout_is_told_by_its_size() {
    for (size, origin) in [(264, "up to 2.21"), (216, "TensorFlow 2.22")] {
        let scratch = Scratch::new();
        demo(&scratch, &[&format!("-DSIZE={size}")]);
        for flag in ["", "--isolate"] {
            let listed =
                &run(&scratch, &format!("{flag} plugins --json")).succeeds().json()["plugins"][0];
            assert_eq!((&listed["name"], &listed["schemes"][0]), (&"demo".into(), &"demo".into()));
            assert_mentions(listed["description"].as_str().unwrap(), &[origin]);
            assert_eq!(
                run(&scratch, &format!("{flag} cat demo://host/./a/../file")).succeeds().text(),
                "content"
            );
            assert_eq!(
                run(&scratch, &format!("{flag} -o demo.configuration=colour=red cat demo:///file"))
                    .succeeds()
                    .text(),
                "1: colour is red"
            );
        }
    }
}

#[test]
fn what_it_hands_over_goes_back_to_its_own_allocator_and_its_lines_are_logged() {
    let scratch = Scratch::new();
    demo(&scratch, &[]);
    let listed = run(&scratch, "ls --json demo:///").env("TMPDIR", scratch.root()).succeeds();
    assert_eq!([0, 1].map(|index| listed.json()[index]["kind"].clone()), ["file", "directory"]);
    assert_mentions(&listed.stderr, &["WARN a line with 2", "\n0 blocks are left"]);
    assert!(!listed.stderr.contains('\x1b') && scratch.tree("").len() == 1);
    run(&scratch, "cat demo:///missing")
        .fails(&["demo:///missing (plugin demo): /missing: No such file"]);
    run(&scratch, "mkdir demo:///new").fails(&["read-only"]);
}

#[test]
fn a_bad_one_is_refused_with_the_reason() {
    let scratch = Scratch::new();
    let needs_cpp = r#"-DDECLARE=void env(void) __asm__("_ZN10tensorflow3Env7DefaultEv"), log_line(void) __asm__("_ZN3tsl8internal10LogMessageD1Ev")"#;
    let second = "-DON_INIT=scheme[1] = (Scheme){text(\"second\"), {1, 0, 216, allocate(216)}, {0}, {0}, {0}}, info->count = 2";
    for (flags, words) in [
        (&["-DON_INIT=scheme->filesystem.abi = 1"][..], &["filesystem table has ABI 1"][..]),
        (&["-DON_INIT=scheme->reader.abi = 7"], &["random access file table has ABI 7"]),
        (&["-DSIZE=0"], &["a size of 0 bytes"]),
        (&["-DSIZE=208"], &["208 bytes", "264 up to 2.21"]),
        (&["-DON_INIT=filesystem[1] = NULL"], &["required entry: cleanup"]),
        (&["-DON_INIT=reader[0] = NULL"], &["cleanup of a random access file"]),
        (&["-DON_INIT=info->release = NULL"], &["no functions to allocate and free"]),
        (&["-DON_INIT=info->count = 0"], &["from 1 to 256 schemes"]),
        (&["-DON_INIT=scheme->name = NULL"], &["null"]),
        (&["-DON_INIT=scheme->name = text(\"no scheme\")"], &["\"no scheme\" is invalid"]),
        (&[second], &["\"second\"", "ABI 1", "0 blocks are left"]),
        (
            &[needs_cpp, "-DON_INIT=env(), log_line()"],
            &[
                "C++ symbols",
                "tensorflow::Env::Default()",
                "tsl::internal::LogMessage::~LogMessage()",
            ],
        ),
        (
            &["-DDECLARE=void TF_NewGraph(void)", "-DON_INIT=TF_NewGraph()"],
            &["C functions", "TF_NewGraph"],
        ),
    ] {
        demo(&scratch, flags);
        for flag in ["", "--isolate"] {
            let refused = run(&scratch, &format!("{flag} plugins"))
                .fails(&[&["cannot load libdemo.so"], words].concat());
            // For its symbols, it is refused before any of its code runs.
            assert_eq!(
                refused.stderr.contains("blocks are left"),
                !flags[0].contains("DECLARE"),
                "{}",
                refused.stderr
            );
        }
    }
    scratch
        .plugdock("plugins --tensorflow-plugin")
        .arg(build::library("posix"))
        .fails(&["exports no TF_InitPlugin"]);
    scratch.write("libdemo.so", "text");
    run(&scratch, "plugins").fails(&["not a shared library"]);
}

#[test]
fn a_later_api_is_loaded_with_a_note() {
    let scratch = Scratch::new();
    demo(&scratch, &["-DSIZE=280", "-DON_INIT=scheme->filesystem.api = 1"]);
    let read = run(&scratch, "-v cat demo:///file").succeeds();
    assert!(read.text() == "content" && read.stderr.contains("API 1"));
    run(&scratch, "-o demo.configuration=a=b cat demo:///file").fails(&["takes no configuration"]);
}

#[test]
fn the_65th_plugin_is_refused() {
    let scratch = Scratch::new();
    let library =
        std::fs::read(demo(&scratch, &["-DON_INIT=scheme->name = text(\"name00\")"])).unwrap();
    let at = library.windows(6).position(|bytes| bytes == b"name00").unwrap();
    let flags: Vec<_> = (0..65)
        .map(|index| {
            let (name, mut copy) = (format!("name{index:02}"), library.clone());
            copy[at..][..6].copy_from_slice(name.as_bytes());
            scratch.write(format!("lib{name}.so"), copy);
            format!("--tensorflow-plugin lib{name}.so")
        })
        .collect();
    let cat = |count| scratch.plugdock(&format!("{} cat name63:///file", flags[..count].join(" ")));
    assert_eq!(cat(64).succeeds().text(), "content");
    cat(65).fails(&["libname64.so", "at most 64"]);
}

#[test]
#[cfg_attr(not(has_tree), ignore = "needs the tree that cargo xtask test stages")]
fn schemes_past_the_64th_are_left_out_with_a_message() {
    let scratch = Scratch::with(&["file=text"]);
    let names: Vec<_> = (0..1000).map(|index| format!("name{index}=file")).collect();
    let read = scratch
        .plugdock(&format!("cat {} --tensorflow-plugin", scratch.uri("name63", "file")))
        .arg(build::tree().join("lib/libplugdock_for_tensorflow.so"))
        .env("PLUGDOCK_TF_SCHEMES", names.join(","))
        .succeeds();
    assert_eq!(read.text(), "text");
    assert!(
        read.stderr.starts_with("plugdock: name64:// is left out, since at most 64"),
        "{}",
        read.stderr
    );
}

#[test]
fn it_is_loaded_only_when_it_is_named() {
    let scratch = Scratch::new();
    demo(&scratch, &[]);
    scratch.chmod("libdemo.so", 0o755);
    let listed = scratch.plugdock("plugins").env("PLUGDOCK_PATH", scratch.root()).succeeds();
    assert_mentions(&listed.text(), &["skipped", "--tensorflow-plugin loads"]);
    assert_eq!(listed.stderr, "");
    scratch.plugdock("--plugin libdemo.so plugins").fails(&["--tensorflow-plugin loads"]);
}

#[test]
fn an_impossible_count_is_an_error() {
    let scratch = Scratch::new();
    for statement in ["return (int64_t)len + 1", "return -1"] {
        demo(&scratch, &[&format!("-DON_READ={statement}")]);
        run(&scratch, "cat demo:///file").fails(&["impossible number of bytes"]);
    }
}

#[test]
fn an_isolated_one_leaves_the_host_without_the_shim_and_can_be_replaced() -> plugdock::Result<()> {
    let (scratch, host) = (Scratch::new(), wired().isolate("demo").build()?);
    let library = demo(&scratch, &["-DON_READ=abort()"]);
    // SAFETY: the tests built it.
    assert!(unsafe { plugdock_tensorflow::load(&host, &library) }?.isolated);
    assert_fails(
        host.files().read("demo:///file"),
        Code::Unavailable,
        &["(plugin demo)", "SIGABRT"],
    );
    // SAFETY: as above.
    unsafe { host.replace(demo(&scratch, &[])) }?;
    assert_eq!(host.files().read("demo:///file")?, b"content");
    assert!(!std::fs::read_to_string("/proc/self/maps")?.contains("plugdock-tensorflow-shim"));
    Ok(())
}

#[test]
#[cfg_attr(not(has_tree), ignore = "needs the tree that cargo xtask test stages")]
fn our_own_plugin_for_tensorflow_passes_the_suite_on_the_way_back() {
    let scratch = Scratch::with(&["root/", "kept/file=text", "tree/link -> ../kept"]);
    let library = format!(
        "{}/lib/libplugdock_for_tensorflow.so",
        option_env!("PLUGDOCK_TEST_TREE").unwrap_or_default()
    );
    let through = |line: &str| {
        scratch
            .plugdock(&format!("--tensorflow-plugin {library} {line}"))
            .env("PLUGDOCK_TF_SCHEMES", "pdfile=file")
            .finish()
    };
    let report = through(&format!("check --json --root {}", scratch.uri("pdfile", "root"))).json();
    assert!(
        report["ok"] == true && report["passed"].as_u64() >= Some(340),
        "{:#?}",
        cases(&report, "failed")
    );
    // TensorFlow's interface cannot tell a link from what it leads to.
    let [tree, moved, file, alias] =
        ["tree", "moved", "kept/file", "root/../kept/file"].map(|name| scratch.uri("pdfile", name));
    through(&format!("mv {tree} {moved}")).expect(0, &[]);
    through(&format!("rm -r {moved}")).expect(0, &[]);
    for verb in ["cp", "mv"] {
        through(&format!("-o pdfile.directories=false {verb} {alias} {file}"))
            .expect(1, &["the same file"]);
    }
    assert_eq!(scratch.tree(""), ["kept/file=text", "root/"]);
}
