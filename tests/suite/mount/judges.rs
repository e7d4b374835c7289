//! Two suites that others wrote for any filesystem: fsx, which compares a file with a model, and pjdfstest, which checks POSIX.

use super::*;
use plugdock_test_servers::{S3_KEY, S3_SECRET};
use std::collections::BTreeMap;
use std::path::Path;

/// Every operation of fsx but for punching holes, which the mount refuses.
const FSX: &str = "[weights]
    close_open = 2\n invalidate = 1\n truncate = 4\n fsync = 1\n fdatasync = 1
    posix_fallocate = 1\n sendfile = 1\n posix_fadvise = 1\n copy_file_range = 1";

/// Leaves the mount's last view of the file in `seen`.
fn fsx(mounted: &Mounted, operations: u32) {
    mounted.scratch.write("fsx.toml", FSX);
    let fsx = Path::new(option_env!("PLUGDOCK_TEST_FSX").unwrap_or_default()).join("fsx");
    let line = format!("{} -f ../fsx.toml -P .. -S 1 -N {operations} file", fsx.display());
    assert_mentions(&mounted.run(&format!("{line}; cp file ../seen")), &["A-OK"]);
}

#[test]
#[cfg_attr(not(all(has_fuse, has_fsx)), ignore = "needs FUSE and fsx")]
fn fsx_finds_no_mismatch_in_files_that_change_in_place() {
    let operations = if cfg!(full) { 100_000 } else { 1000 };
    fsx(&Mounted::on_memfs(), operations);
    let local = Mounted::new(workplace(&["back/"]), "back m");
    fsx(&local, operations);
    assert!(local.scratch.read("back/file") == local.scratch.read("seen"));
}

#[test]
#[cfg_attr(not(all(has_fuse, has_fsx, has_minio)), ignore = "needs FUSE, fsx and MinIO")]
fn fsx_finds_no_mismatch_in_a_store() {
    let mounted = Mounted::on_minio("fsx", "");
    fsx(&mounted, if cfg!(full) { 10_000 } else { 200 });
    let stored = for_minio(&mounted.scratch, "cat s3://bucket/mount/fsx/file").succeeds();
    assert!(stored.stdout == mounted.scratch.read("seen"));
}

/// Two users that every Debian has.
const PJDFSTEST: &str = r#"
    features.posix_fallocate = {}
    features.utimensat = {}
    features.utime_now = {}
    features.rename_ctime = {}
    settings.naptime = 0.02
    dummy_auth.entries = [["daemon", "daemon"], ["bin", "bin"]]"#;

/// Gives the names of the cases by their outcomes.
fn pjdfstest(mounted: &Mounted) -> BTreeMap<String, Vec<String>> {
    let tools = Path::new(option_env!("PLUGDOCK_TEST_PJDFSTEST").unwrap_or_default());
    // The other users must reach the mount.
    mounted.scratch.chmod("", 0o755);
    let mut command = mounted.scratch.command(tools.join("pjdfstest"));
    command.arg("-c").arg(mounted.scratch.write("pjdfstest.toml", PJDFSTEST));
    let printed = command.arg("-p").arg(mounted.path("")).finish().text();
    assert_mentions(&printed, &["Summary"]);
    let mut cases = BTreeMap::<_, Vec<_>>::new();
    for line in printed.lines().filter(|line| !line.starts_with('\t')) {
        if let [name, outcome @ ("ok" | "FAILED" | "skipped")] =
            line.split_whitespace().collect::<Vec<_>>()[..]
        {
            cases.entry(outcome.to_owned()).or_default().push(name.to_owned());
        }
    }
    cases
}

/// With the flags that let it pass the most.
fn rclone(remote: &str) -> Mounted {
    let scratch = workplace(&["back/"]);
    let servers = Path::new(option_env!("PLUGDOCK_TEST_MINIO").unwrap_or_default());
    let mut command = scratch.command(servers.join("mounts/bin/rclone"));
    command.args(["mount", remote, "m", "--config=", "--allow-other", "--links"]);
    command.args(["--vfs-cache-mode=full", "--vfs-write-back=0", "--attr-timeout=0"]);
    command.args(["--s3-provider=Minio", "--s3-directory-markers", "--s3-no-check-bucket"]);
    command.env("RCLONE_S3_ACCESS_KEY_ID", S3_KEY).env("RCLONE_S3_SECRET_ACCESS_KEY", S3_SECRET);
    Mounted::start(scratch, command.env("RCLONE_S3_ENDPOINT", minio().url()))
}

/// Why a case may fail, by the words in its name. The first reason that fits counts.
type Excuse = (&'static str, &'static [&'static str]);

const ANYWHERE: [Excuse; 4] = [
    ("special files", &["fifo", "socket", "block", "char", "mknod"]),
    (
        "hard links",
        &[
            "^link::",
            "to_multiply_linked",
            "preserve_metadata::",
            "unlink::update_ctime",
            "unlink::unchanged_ctime",
        ],
    ),
    ("the longest path", &["enametoolong_path"]),
    ("a directory's count of links", &["updates_link_parent"]),
];
const IN_A_STORE: Excuse = ("symbolic links", &["symlink", "eloop", "nofollow", "change_perm"]);

fn judge(ours: Mounted, theirs: Mounted, excuses: &[Excuse]) {
    let [ours, theirs] = [ours, theirs].map(|mounted| pjdfstest(&mounted));
    for (name, cases) in [("plugdock", &ours), ("rclone", &theirs)] {
        let counts = cases.iter().map(|(outcome, names)| (outcome, names.len()));
        println!("{name}: {:?}", BTreeMap::from_iter(counts));
    }
    assert!(ours["ok"].len() > theirs["ok"].len());
    let mut reasons = BTreeMap::<_, u32>::new();
    for name in &ours["FAILED"] {
        let fits = |words: &[&str]| words.iter().any(|word| format!("^{name}").contains(word));
        let excuse = excuses.iter().find(|(_, words)| fits(words));
        *reasons.entry(excuse.unwrap_or_else(|| panic!("{name} has failed")).0).or_default() += 1;
    }
    println!("plugdock's failures: {reasons:?}");
}

#[test]
#[cfg_attr(
    not(all(has_fuse, is_root, has_minio, has_pjdfstest)),
    ignore = "needs FUSE, root, MinIO and cargo xtask test --full"
)]
fn pjdfstest_passes_more_than_on_rclone_with_local_files() {
    let ours = Mounted::new(workplace(&["back/"]), "back m --allow-other");
    ours.scratch.chmod("back", 0o755);
    judge(ours, rclone("back"), &ANYWHERE);
}

#[test]
#[cfg_attr(
    not(all(has_fuse, is_root, has_minio, has_pjdfstest)),
    ignore = "needs FUSE, root, MinIO and cargo xtask test --full"
)]
fn pjdfstest_passes_more_than_on_rclone_with_a_store() {
    let ours = Mounted::on_minio("pjdfstest", "--allow-other");
    judge(ours, rclone(":s3:bucket/mount/rclone"), &[&ANYWHERE[..], &[IN_A_STORE]].concat());
}
