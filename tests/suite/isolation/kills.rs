//! Workers killed at random moments, in the middle of their work.

use super::Workers;
use crate::support::*;
use plugdock::eager::Tensor;
use plugdock::{Code, Device, Host, Result, WriteMode};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

const KILLS: usize = if cfg!(full) { 200 } else { 36 };
const LEN: usize = 3 << 20;
const RECORD: usize = 100_000;

struct Rig {
    scratch: Scratch,
    content: Vec<u8>,
}

/// Goes on until it fails or is told to stop, and checks every byte, also after the failure.
type Work = fn(&Rig, &Host, &dyn Fn() -> bool) -> Result<()>;

fn reading(rig: &Rig, host: &Host, goes_on: &dyn Fn() -> bool) -> Result<()> {
    let (file, mut offset) = (host.files().open(rig.scratch.path("source"))?, 0);
    while goes_on() {
        let mut buffer = vec![0; 1 << 20];
        let filled = file.read_at(offset as u64, &mut buffer)?;
        assert!(
            filled == (LEN - offset).min(1 << 20)
                && buffer[..filled] == rig.content[offset..][..filled]
        );
        offset = (offset + 777_777) % LEN;
    }
    Ok(())
}

fn replacing(rig: &Rig, host: &Host, goes_on: &dyn Fn() -> bool) -> Result<()> {
    let path = rig.scratch.write("target", "");
    let (mut old, mut start) = (&[][..], 0);
    while goes_on() {
        let (new, files) = (&rig.content[start..], host.files());
        let outcome = if start == 0 {
            files.copy(rig.scratch.path("source"), &path)
        } else {
            files.write(&path, new)
        };
        let found = rig.scratch.read("target");
        assert!(found == new || (outcome.is_err() && found == old), "{outcome:?}");
        outcome?;
        (old, start) = (new, (start + 1) % 3);
    }
    Ok(())
}

fn appending(rig: &Rig, host: &Host, goes_on: &dyn Fn() -> bool) -> Result<()> {
    while goes_on() {
        let (mut writer, mut done) =
            (host.files().open_writer(rig.scratch.write("log", ""), WriteMode::Append)?, 0);
        let outcome = rig.content.chunks(RECORD).try_for_each(|record| {
            writer
                .write_all(record)
                .and_then(|()| Ok(std::io::Write::flush(&mut writer)?))
                .map(|()| done += record.len())
        });
        let (outcome, found) = (outcome.and(writer.commit()), rig.scratch.read("log"));
        assert!(
            rig.content.starts_with(&found) && (done..=done + RECORD).contains(&found.len()),
            "{outcome:?}"
        );
        outcome?;
    }
    Ok(())
}

fn listing(rig: &Rig, host: &Host, goes_on: &dyn Fn() -> bool) -> Result<()> {
    while goes_on() {
        assert_eq!(host.files().list(rig.scratch.path("many"))?.len(), 2000);
    }
    Ok(())
}

fn computing(rig: &Rig, device: &Device, goes_on: &dyn Fn() -> bool) -> Result<()> {
    let values: Vec<_> = rig.content[..1 << 16].iter().map(|byte| i32::from(*byte)).collect();
    while goes_on() {
        let x = Tensor::new(device, &[256, 256], &values)?;
        let sum = (0..4).try_fold(x.clone(), |sum, _| sum.add(&x))?.to_vec()?;
        assert!(sum.iter().zip(&values).all(|(sum, value)| *sum == 5 * value));
    }
    Ok(())
}

/// Descriptors, threads and windows.
fn held() -> [usize; 3] {
    let count = |directory| std::fs::read_dir(directory).unwrap().count();
    let windows =
        std::fs::read_to_string("/proc/self/maps").unwrap().matches("plugdock-lane").count();
    [count("/proc/self/fd"), count("/proc/self/task"), windows]
}

#[test]
fn kills_give_no_crash_hang_leak_or_wrong_byte() {
    if !is_alone(|_| ()) {
        return;
    }
    let (rig, mut random) =
        (Rig { scratch: Scratch::new(), content: noise(LEN) }, fastrand::Rng::with_seed(2026));
    rig.scratch.write("source", &rig.content);
    (0..2000).for_each(|index| drop(rig.scratch.write(format!("many/{index}"), "")));
    let before = held();
    let cast = ["posix", "cpu", "logging"].map(|plugin| {
        let workers = Workers::new();
        (workers.host(&["logging"], &[(&format!("plugin.{plugin}.isolate"), "true")]), workers)
    });
    let works: [(usize, Work); 6] = [
        (0, reading),
        (0, replacing),
        (0, appending),
        (0, listing),
        (1, |rig, host, goes_on| computing(rig, &host.device("cpu")?, goes_on)),
        (2, |rig, host, goes_on| computing(rig, &host.device("logging")?, goes_on)),
    ];
    let mut kills = 0;
    // A kill between two calls that hold no handle goes unnoticed, and is not counted.
    for round in 0..10 * KILLS {
        if kills == KILLS {
            break;
        }
        let (which, work) = works[round % works.len()];
        let ((host, workers), is_dead, turns) =
            (&cast[which], AtomicBool::new(false), std::cell::Cell::new(0));
        // One whole turn shows that the fresh worker is sound.
        work(&rig, host, &|| turns.replace(1) == 0).unwrap();
        let delay = Duration::from_micros(random.u64(..15_000));
        let outcome = std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(delay);
                workers.kill_latest_and_wait();
                is_dead.store(true, Relaxed);
            });
            work(&rig, host, &|| !is_dead.load(Relaxed))
        });
        if outcome.is_err() {
            assert_fails(outcome, Code::Unavailable, &["SIGKILL"]);
            kills += 1;
        }
    }
    assert_eq!(kills, KILLS);
    let wrapped = cast[2].0.device("cpu").unwrap();
    cast[2].0.device("logging").unwrap().counters().unwrap();
    eventually("the dead wrappers' tensors to be freed", || {
        wrapped.memory_stats().unwrap().in_use == 0
    });
    // Three workers, and the last handles of three dead ones.
    assert!(
        held().iter().zip(before).all(|(now, before)| *now <= before + 20),
        "{:?}, from {before:?}",
        held()
    );
    drop(wrapped);
    let all = cast.map(|(_, workers)| workers);
    assert!(all.iter().all(|workers| workers.left().is_empty()));
    eventually("all to be given back", || held() == before);
}
