//! The disk tier.

use super::*;
use plugdock::Code;
use std::fs;

fn blocks(scratch: &Scratch) -> Vec<PathBuf> {
    fs::read_dir(scratch.path("cache/v1"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| !path.ends_with("usage"))
        .collect()
}

fn cached(rig: &Rig, scratch: &Scratch, size: &str) -> Options {
    rig.options(&[("cache_dir", scratch.path("cache").to_str().unwrap()), ("cache_size", size)])
}

#[test]
fn blocks_outlast_the_process_and_a_damaged_one_is_fetched_again() {
    let ((rig, content), scratch) = (Rig::holding("a", 4 * MIB), Scratch::new());
    let fetched = |expected: &[u8]| {
        assert!(
            command_with(&scratch, &cached(&rig, &scratch, "1GiB"), "cat gs://bucket/a")
                .succeeds()
                .stdout
                == expected
        );
        rig.ranges().len()
    };
    assert!(fetched(&content) > 0);
    assert_eq!(fetched(&content), 0);
    let found = blocks(&scratch);
    assert_eq!(
        (scratch.mode("cache/v1"), scratch.mode(found[0].to_str().unwrap())),
        (0o700, 0o600)
    );
    let mut flipped = fs::read(&found[0]).unwrap();
    flipped[500_000] ^= 1;
    fs::write(&found[0], flipped)
        .and(fs::write(&found[1], "PDB1"))
        .and(fs::copy(&found[2], &found[3]))
        .unwrap();
    assert_eq!([fetched(&content), fetched(&content)], [3, 0]);
    rig.store.put("a", "new");
    assert_eq!(fetched(b"new"), 1);
    files_with(&cached(&rig, &scratch, "1GiB")).flush_caches("gs://bucket").unwrap();
    assert_eq!(blocks(&scratch).len(), 0);
}

#[test]
fn format_1_stays_as_it_is() {
    let (rig, scratch) = (Rig::new(), Scratch::new());
    rig.store.put("a", "text");
    files_with(&cached(&rig, &scratch, "1GiB")).read("gs://bucket/a").unwrap();
    let script = "import hashlib, sys, zlib, pathlib
name = hashlib.sha256(b''.join(len(p).to_bytes(8, 'little') + p.encode() for p in sys.argv[1:])).hexdigest()[:32] + '-0'
assert pathlib.Path('cache/v1', name).read_bytes() == b'PDB1' + zlib.crc32(name.encode() + b'text').to_bytes(4, 'little') + b'text'";
    scratch
        .command("python3")
        .args(["-c", script, &format!("{}/bucket/a", rig.proxy.server.url()), "1", "4"])
        .succeeds();
}

#[test]
fn several_processes_keep_to_the_cap_even_when_some_are_killed() {
    let ((rig, content), scratch) = (Rig::holding("a", 24 * MIB), Scratch::new());
    let start =
        || command_with(&scratch, &cached(&rig, &scratch, "8MiB"), "cat gs://bucket/a").start();
    for mut doomed in [start(), start()] {
        std::io::Read::read_exact(doomed.stdout.as_mut().unwrap(), &mut vec![0; 2 * MIB]).unwrap();
        doomed.kill().and_then(|()| doomed.wait()).unwrap();
    }
    for child in [start(), start(), start()] {
        assert!(Outcome::of(child).expect(0, &[]).stdout == content);
    }
    let used: u64 = blocks(&scratch).iter().map(|path| path.metadata().unwrap().len()).sum();
    assert!((4 * MIB as u64..=8 * MIB as u64).contains(&used), "{used}");
}

#[test]
fn a_directory_that_others_can_enter_is_refused() {
    let (rig, scratch) = (Rig::new(), Scratch::with(&["cache/v1/"]));
    scratch.chmod("cache/v1", 0o755);
    assert_fails(
        files_with(&cached(&rig, &scratch, "1GiB")).stat("gs://bucket"),
        Code::PermissionDenied,
        &["cache_dir", "0700"],
    );
}
