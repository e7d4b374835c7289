//! How a mount starts and ends.

use super::*;

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn it_stays_until_it_is_signalled_or_unmounted() {
    for number in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        let mut mounted = Mounted::new(workplace(&["back/a=text"]), "back m");
        assert_eq!(mounted.run("cat a"), "text");
        assert!(mounted.end_with(number).success() && !is_mounted(&mounted.scratch));
    }
    let mut mounted = Mounted::new(workplace(&["back/"]), "back m");
    mounted.scratch.script("", "umount m || fusermount3 -u m").succeeds();
    assert!(mounted.child.wait().unwrap().success());
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn a_command_runs_in_between_and_gives_its_exit_code() {
    let scratch = workplace(&["back/a=text"]);
    let run = |script| scratch.plugdock("mount back m -- sh -c").arg(script).finish();
    assert_eq!(run("cat m/a; echo new > m/b; exit 7").expect(7, &[]).text(), "text");
    run("kill $$").expect(143, &[]);
    scratch.plugdock("mount back m -- no-such-program").finish().expect(127, &["no-such-program"]);
    assert!(!is_mounted(&scratch));
    assert_eq!(scratch.tree("back"), ["a=text", "b=new\n"]);
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn a_daemon_returns_once_it_works_or_with_the_cause() {
    let scratch = workplace(&["back/a=text"]);
    scratch.plugdock("mount --daemon nothing m").fails(&[
        "cannot mount",
        "nothing",
        "No such file",
    ]);
    let script =
        "plugdock mount --daemon back m; trap 'umount m || fusermount3 -u m' EXIT; cat m/a";
    assert_eq!(scratch.script("", script).succeeds().text(), "text");
    assert!(scratch.path("home/.local/state/plugdock/mount.log").exists());
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn a_read_only_mount_refuses_every_change() {
    let mounted = Mounted::new(workplace(&["back/a=text"]), "--read-only back m");
    for change in ["echo >> a", "touch b", "rm -f a", "mkdir d", "mv a b", "chmod 600 a"] {
        mounted.shell(change).fails(&["Read-only file system"]);
    }
    assert_eq!(mounted.scratch.tree("back"), ["a=text"]);
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn what_cannot_be_mounted_is_refused_with_the_cause() {
    let mounted = Mounted::new(workplace(&["back/a=text", "free/inner/"]), "back m");
    for (line, cause) in [
        ("back nowhere", "the directory to mount on: No such file"),
        ("back back/a", "Not a directory"),
        ("back/a free", "only a directory"),
        ("free free/inner", "inside the other"),
        ("back m", "mounted there already"),
        ("nosuch://x free", "nosuch"),
        ("back free --timeout 0", "timeout"),
    ] {
        mounted.scratch.plugdock(&format!("mount {line}")).fails(&[cause]);
    }
}

#[test]
#[cfg_attr(not(has_mounts), ignore = "needs user namespaces")]
fn a_machine_without_fuse_is_told_what_it_lacks() {
    let script = "mount -t tmpfs none /dev; plugdock mount back m";
    workplace(&["back/"]).script("unshare -rm", script).fails(&[
        "/dev/fuse",
        "modprobe fuse",
        "--device",
    ]);
}

/// Has `user`, which runs the command as nobody. The device is a copy with the usual mode, which no other process sees.
const AS_NOBODY: &str = r#"
    chmod 755 .; chown 65534 m back; touch program; mount --bind "$0" program
    mount -t tmpfs none staging; mknod -m 666 staging/fuse c 10 229; mount --bind staging/fuse /dev/fuse
    user() { setpriv --reuid=65534 --regid=65534 --clear-groups env PATH="$1" ./program "${@:2}"; }
"#;

#[test]
#[cfg_attr(
    not(all(has_fuse, has_fusermount, is_root)),
    ignore = "needs FUSE, fusermount3 and root"
)]
fn an_ordinary_user_mounts_through_fusermount() {
    let scratch = workplace(&["back/"]);
    let script = r#"
        user /bin:/usr/bin mount back m -- sh -c 'echo first > m/a; kill -9 $PPID' || true
        user /bin:/usr/bin mount back m -- sh -c 'cat m/a; id -u > m/b'
        ! grep "$PWD/m " /proc/self/mounts"#;
    let outcome = scratch.script("unshare -m", &[AS_NOBODY, script].concat()).succeeds();
    assert_eq!(outcome.text(), "first\n");
    assert_eq!(scratch.tree("back"), ["a=first\n", "b=65534\n"]);
}

#[test]
#[cfg_attr(not(all(has_fuse, is_root)), ignore = "needs FUSE and root")]
fn an_ordinary_user_is_told_what_to_install_or_allow() {
    let hide = "for helper in /bin/fusermount* /usr/bin/fusermount*; do [ ! -e $helper ] || mount --bind /dev/null $helper; done";
    for (change, cause) in [(hide, "fuse3"), ("chmod 600 /dev/fuse", "may not open /dev/fuse")] {
        let script = format!("{AS_NOBODY} {change}; user /nowhere mount back m");
        workplace(&["back/"]).script("unshare -m", &script).fails(&[cause]);
    }
}

#[test]
#[cfg_attr(not(all(has_fuse, is_root)), ignore = "needs FUSE and root")]
fn other_users_get_in_only_if_allowed_and_as_far_as_the_modes_go() {
    let other = "setpriv --reuid=65534 --regid=65534 --clear-groups";
    for flag in ["", "--allow-other"] {
        let mounted =
            Mounted::new(workplace(&["back/open=a", "back/secret=b"]), &format!("back m {flag}"));
        [("back", 0o755), ("back/open", 0o644), ("back/secret", 0o600)]
            .iter()
            .for_each(|(name, mode)| mounted.scratch.chmod(name, *mode));
        let outcome =
            mounted.shell(&format!("{other} cat open secret")).fails(&["Permission denied"]);
        assert_eq!(outcome.text(), if flag.is_empty() { "" } else { "a" });
    }
}

#[test]
#[cfg_attr(
    not(all(has_fuse, has_minio, has_package)),
    ignore = "needs FUSE, MinIO and the Python package"
)]
fn the_manuals_snippets_run() {
    let scratch = workplace(&[]);
    let unmount = "fusermount3() { umount $2 || command fusermount3 \"$@\"; }\n";
    let mut commands = shell(&scratch, &[unmount, &snippets("mount.md", "sh").concat()].concat());
    with_s3(commands.env("PLUGDOCK_S3_METADATA", "false"), &minio().url());
    assert_mentions(&commands.succeeds().text(), &["hello"]);
    let mut python = crate::embedding::python::package_in(&scratch, &tool("python"));
    with_s3(&mut python, &minio().url());
    python.arg(scratch.write("guide.py", snippets("mount.md", "python").concat())).succeeds();
}
