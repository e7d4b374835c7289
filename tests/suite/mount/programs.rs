//! Other people's programs on MinIO. What they leave is fetched by a fresh client, and judged on the local disk.

use super::*;

/// Runs `work` in a new mount, and then `verdict` in a copy of what the store has.
#[track_caller]
fn judge(name: &str, work: &str, verdict: &str) -> String {
    let mut mounted = Mounted::on_minio(name, "");
    mounted.run(work);
    mounted.unmount();
    for_minio(&mounted.scratch, &format!("cp -r s3://bucket/mount/{name} fetched")).succeeds();
    mounted.scratch.script("", &format!("cd fetched; {verdict}")).succeeds().text()
}

const TREE: &str = "mkdir -p ../tree/d/empty; seq 300000 > ../tree/large; : > ../tree/d/none
    for name in a 'b c' é%20; do echo $name > \"../tree/d/$name\"; done; chmod 700 ../tree/d/a\n";

#[test]
#[cfg_attr(not(all(has_fuse, has_minio)), ignore = "needs FUSE and MinIO")]
fn git_clones_commits_and_finds_no_fault() {
    let work = "export GIT_{AUTHOR,COMMITTER}_{NAME,EMAIL}=test
        (cd ../tree; git init -q; git add .; git commit -qm first)
        git clone -q --template= ../tree clone; cd clone
        echo more >> large; git mv d e; git commit -qam second; git gc -q; git fsck --strict";
    let verdict = "cd clone; git fsck --strict; git log --format=%s; git -c core.fileMode=false status --short";
    assert_eq!(judge("git", &[TREE, work].concat(), verdict), "second\nfirst\n");
}

#[test]
#[cfg_attr(not(all(has_fuse, has_minio)), ignore = "needs FUSE and MinIO")]
fn sqlite_keeps_its_database_whole() {
    let work = r#"python3 - <<'END'
import sqlite3
for journal in ["delete", "wal"]:
    db = sqlite3.connect(journal)
    db.execute(f"pragma journal_mode = {journal}")
    db.execute("create table t (n integer primary key, text)")
    for start in range(0, 5000, 1000):
        with db:
            db.executemany("insert into t values (?, ?)", [(n, str(n) * 50) for n in range(start, start + 1000)])
    db.execute("delete from t where n % 2")
    db.commit()
    db.execute("vacuum")
    db.close()
END"#;
    let verdict = r#"ls; for name in *; do python3 -c "
import sqlite3
ask = sqlite3.connect('$name').execute
print(*ask('pragma integrity_check').fetchone(), *ask('select count(*) from t').fetchone())"; done"#;
    assert_eq!(judge("sqlite", work, verdict), "delete\nwal\nok 2500\nok 2500\n");
}

#[test]
#[cfg_attr(not(all(has_fuse, has_minio)), ignore = "needs FUSE and MinIO")]
fn tar_and_zip_make_round_trips() {
    let work = "tar -czf tree.tgz -C .. tree; tar -xpf tree.tgz; tar -df tree.tgz; python3 -m zipfile -c tree.zip tree";
    let verdict = "mkdir tar zip; tar -xf tree.tgz -C tar; python3 -m zipfile -e tree.zip zip
        for copy in . tar zip; do diff -r $copy/tree ../tree; done";
    judge("tar", &[TREE, work].concat(), verdict);
}

#[test]
#[cfg_attr(not(all(has_fuse, has_minio, has_rsync)), ignore = "needs FUSE, MinIO and rsync")]
fn rsync_makes_a_round_trip_and_then_has_nothing_to_do() {
    let work = "rsync -a ../tree .; echo more >> ../tree/large; rm ../tree/d/a; rsync -a --delete ../tree .
        [ -z \"$(rsync -ai ../tree .)\" ]; rsync -a tree/ ../back";
    judge("rsync", &[TREE, work].concat(), "diff -r tree ../tree; diff -r ../back ../tree");
}

#[test]
#[cfg_attr(not(all(has_fuse, has_minio)), ignore = "needs FUSE and MinIO")]
fn a_log_is_appended_to_and_followed() {
    let work = "timeout 60 tail -F -s 0.05 log 2> /dev/null > ../followed & trap \"kill $!\" EXIT
        for step in 1 2 3; do echo $step >> log; until grep -q $step ../followed; do kill -0 $!; sleep 0.05; done; done";
    assert_eq!(judge("log", work, "cat log ../followed"), "1\n2\n3\n1\n2\n3\n");
}

#[test]
#[cfg_attr(
    not(all(has_fuse, has_minio, has_torch, has_model)),
    ignore = "needs FUSE, MinIO and cargo xtask test --full"
)]
fn torch_transformers_and_tensorboard_work() {
    let (python, model) = (option_env!("PLUGDOCK_TEST_TORCH"), option_env!("PLUGDOCK_TEST_MODEL"));
    let [python, model] = [python, model].map(Option::unwrap_or_default);
    let script = build::root().join("tests/python/mounted_models.py");
    let line = |step| format!("HF_HUB_OFFLINE=1 {python} {} {model} {step}", script.display());
    assert_eq!(judge("models", &line("write"), &line("check")), "checked\n");
    // A mount that has cached nothing.
    assert_eq!(Mounted::on_minio("models", "--read-only").run(&line("check")), "checked\n");
}
