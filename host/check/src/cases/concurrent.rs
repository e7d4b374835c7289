//! Use from several threads at once.

use crate::case::{ANY, Cases, LIST, WRITE};
use crate::fixture::{MIB, content};
use crate::lab::{Lab, read_range, reads, together};
use crate::verdict::{Verdict, ensure, equal, failure};
use plugdock::{Capabilities as C, Code, OnExisting, WriteMode};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const THREADS: usize = 6;
const VERSION_LEN: usize = 300_000;

pub(super) fn add(cases: &mut Cases) {
    let rule = "Any number of threads may use one reader at once";
    cases.add("threads/one-reader", ANY, rule, |lab| {
        let (uri, content) = lab.sized(65537)?;
        let file = lab.files.open(uri)?;
        together(THREADS, |thread| {
            let mut random = fastrand::Rng::with_seed(lab.check.seed.wrapping_add(thread as u64));
            (0..300)
                .try_for_each(|_| reads(&file, &content, random.u64(..65537), random.usize(..5000)))
        })
    });
    let rule = "Any number of threads may stat, open and read at once";
    cases.add("threads/many-readers", ANY, rule, |lab| {
        let files = [lab.sized(4097)?, lab.sized(65535)?];
        together(THREADS, |thread| {
            files.iter().cycle().skip(thread).take(30).try_for_each(|(uri, content)| {
                lab.files.stat(uri)?;
                reads(&lab.files.open(uri)?, content, 0, 70_000)
            })
        })
    });
    let rule = "Any number of threads may list one directory at once";
    cases.add("threads/listings", LIST, rule, |lab| {
        lab.provide("tree/")?;
        together(THREADS, |_| (0..20).try_for_each(|_| lab.lists("tree/d", &["e.txt", "f/"])))
    });
    let rule = "Flushing the caches does not disturb a read that is under way";
    cases.add("threads/flush-while-reading", ANY, rule, |lab| {
        let (uri, content) = lab.sized(MIB + 1)?;
        let file = lab.files.open(&uri)?;
        while_others(
            || (0..20).try_for_each(|step| reads(&file, &content, step * 50_000, 60_000)),
            || Ok(lab.files.flush_caches(&uri)?),
        )
    });
    let rule = "Any number of threads may write files of their own at once";
    cases.add("threads/writers", WRITE, rule, |lab| {
        let names = |thread| (0..10).map(move |index| format!("{thread}-{index}"));
        together(THREADS, |thread| {
            names(thread).try_for_each(|name| Ok(lab.put(&name, &content(&name, 5000))?))
        })?;
        let all: Vec<_> = (0..THREADS).flat_map(names).collect();
        all.iter().try_for_each(|name| lab.holds(name, &content(name, 5000)))?;
        lab.lists("", &all)
    });
    let rule = "A writer may pass from one thread to another";
    cases.add("threads/writer-changes-thread", WRITE, rule, |lab| {
        let writer = Mutex::new(lab.files.open_writer(lab.at("file"), WriteMode::Truncate)?);
        let poisoned = || failure("the writer to be usable", "a thread panicked");
        together(THREADS, |_| Ok(writer.lock().map_err(|_| poisoned())?.write_all(b"x")?))?;
        writer.into_inner().map_err(|_| poisoned())?.commit()?;
        lab.holds("file", &[b'x'; THREADS])
    });
    let rule = "Threads that make the same directories at once all succeed";
    cases.add("threads/same-directories", WRITE, rule, |lab| {
        together(THREADS, |_| {
            (0..10)
                .try_for_each(|round| Ok(lab.files.create_dirs(lab.at(format!("{round}/a/b")))?))
        })
    });
    let rule = "Of threads that create one file at once, exactly one succeeds";
    cases.add("threads/create-new", WRITE | C::CREATE_NEW, rule, |lab| {
        (0..10).map(|round| round.to_string()).try_for_each(|name| one_winner(lab, &name))
    });
    let rule = "While a file is replaced, each read gives one whole version";
    cases.add("threads/replace-is-atomic", WRITE | C::REPLACE, rule, |lab| {
        always_whole(lab, |bytes| lab.write("file", WriteMode::Replace, bytes))
    });
    let rule = "While a rename replaces a file, each read gives one whole version";
    cases.add("threads/rename-is-atomic", WRITE | C::RENAME, rule, |lab| {
        always_whole(lab, |bytes| {
            lab.put("next", bytes).and_then(|()| {
                lab.files.rename(lab.at("next"), lab.at("file"), OnExisting::Replace)
            })
        })
    });
    let rule = "One read never mixes two versions of a file";
    cases.add("threads/reader-across-a-replace", WRITE | C::REPLACE, rule, |lab| {
        lab.put("file", &vec![1; 9 * MIB])?;
        let file = lab.files.open(lab.at("file"))?;
        read_range(&file, 0, 100)?;
        lab.write("file", WriteMode::Replace, &vec![2; 9 * MIB])?;
        is_one_version(read_range(&file, 0, 9 * MIB), 9 * MIB)
    });
}

/// Does `work` once, while two other threads do `beside` again and again.
fn while_others(work: impl Fn() -> Verdict + Sync, beside: impl Fn() -> Verdict + Sync) -> Verdict {
    let is_done = AtomicBool::new(false);
    together(3, |thread| {
        if thread == 0 {
            let verdict = crate::child::caught(&work);
            is_done.store(true, Relaxed);
            return verdict;
        }
        while !is_done.load(Relaxed) {
            beside()?;
            std::thread::yield_now();
        }
        Ok(())
    })
}

/// A reader may also find out that its version is gone.
fn is_one_version(read: plugdock::Result<Vec<u8>>, len: usize) -> Verdict {
    match read {
        Err(error) if error.code() == Code::Aborted => Ok(()),
        read => {
            let bytes = read?;
            equal("the length of the read", bytes.len(), len)?;
            ensure(bytes[1..] == bytes[..len - 1], "bytes of one version", "they come from two")
        }
    }
}

fn always_whole(lab: &Lab, replace: impl Fn(&[u8]) -> plugdock::Result<()> + Sync) -> Verdict {
    lab.put("file", &vec![0; VERSION_LEN])?;
    while_others(
        || (1..=20).try_for_each(|version| Ok(replace(&vec![version; VERSION_LEN])?)),
        || is_one_version(lab.read("file", VERSION_LEN + 1), VERSION_LEN),
    )
}

fn one_winner(lab: &Lab, name: &str) -> Verdict {
    let won: [AtomicBool; THREADS] = Default::default();
    let create = |thread| lab.write(name, WriteMode::CreateNew, &[thread as u8]);
    // A server may hang up on a loser, who then cannot know that it lost.
    let settle = |thread| match create(thread) {
        Err(error) if error.code() == Code::Unavailable => create(thread),
        result => result,
    };
    together(THREADS, |thread| match settle(thread) {
        Err(error) if error.code() == Code::AlreadyExists => Ok(()),
        result => Ok(result.map(|()| won[thread].store(true, Relaxed))?),
    })?;
    let winners: Vec<_> =
        (0..THREADS as u8).filter(|thread| won[usize::from(*thread)].load(Relaxed)).collect();
    equal("the number of threads that succeeded", winners.len(), 1)?;
    lab.holds(name, &winners)
}
