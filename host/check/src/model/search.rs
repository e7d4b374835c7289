//! Looking for a run of steps on which the filesystem and the model differ, and making it short.

use super::step::join;
use super::table::Allowed;
use super::{Op, Step, Tree, compare, perform};
use crate::lab::Lab;
use crate::verdict::{Stop, Verdict, skip};
use fastrand::Rng;
use plugdock::WriteMode;
use std::time::Instant;

const STEPS: usize = 150;
/// Comparing everything takes many calls, so it is done only this often.
const COMPARE_EVERY: usize = 25;
/// Each is a prefix of the next, which trips up a filesystem that compares paths as text.
const NAMES: [&str; 3] = ["a", "ab", "abc"];
const LENGTHS: [usize; 6] = [0, 1, 7, 100, 4097, 70_000];

pub(crate) fn search(lab: &Lab, seed: u64) -> Verdict {
    let started = Instant::now();
    let mut steps = generate(lab, &mut Rng::with_seed(seed));
    let Err(mut stop) = attempt(lab, &mut steps, 0) else { return Ok(()) };
    let mut attempts = 0;
    let mut still_fails = |mut shorter: Vec<Step>| {
        attempts += 1;
        // A short run that is reported is worth more than a shortest one that is not.
        let has_time = started.elapsed() < lab.check.timeout / 2;
        stop = has_time
            .then(|| attempt(lab, &mut shorter, attempts).err())
            .flatten()
            .filter(|stop| matches!(stop, Stop::Fail { .. }))?;
        Some(shorter)
    };
    let mut span = steps.len().div_ceil(2);
    while span > 0 {
        let (before, mut start) = (steps.len(), 0);
        while start < steps.len() {
            match still_fails([&steps[..start], &steps[(start + span).min(steps.len())..]].concat())
            {
                Some(shorter) => steps = shorter,
                None => start += span,
            }
        }
        span = if span == 1 && steps.len() < before { 1 } else { span / 2 };
    }
    Err(match stop {
        Stop::Fail { expected, happened, .. } => {
            let replay = join(&steps);
            Stop::Fail {
                expected: format!("in `{replay}`: {expected}"),
                happened,
                replay: Some(replay),
            }
        }
        skipped => skipped,
    })
}

pub(crate) fn replay(lab: &Lab, steps: &[Step]) -> Verdict {
    attempt(lab, &mut steps.to_vec(), 0)
}

/// Runs the steps in a directory of their own. After a failure, drops those that were not reached.
fn attempt(lab: &Lab, steps: &mut Vec<Step>, number: usize) -> Verdict {
    let (directory, mut tree) = (format!("run{number}"), Tree::new(lab.has_real_directories()));
    lab.make_directories(&directory)?;
    tree.insert(&directory, None);
    let (mut reached, mut applied) = (0, false);
    let verdict = steps.chunks(COMPARE_EVERY).try_for_each(|chunk| {
        for step in chunk {
            reached += 1;
            applied |= perform(lab, &mut tree, &step.below(&directory))?;
        }
        compare(lab, &tree, &directory)
    });
    steps.truncate(reached);
    verdict.and_then(|()| {
        if applied { Ok(()) } else { skip("none of the steps applies to this filesystem") }
    })
}

/// Mostly steps that should succeed, so that the tree grows.
fn generate(lab: &Lab, random: &mut Rng) -> Vec<Step> {
    let builders = [Op::Write(WriteMode::Truncate), Op::Write(WriteMode::Truncate), Op::CreateDir];
    let ops: Vec<_> = Op::ALL
        .iter()
        .map(|(op, ..)| *op)
        .chain(builders)
        .filter(|op| lab.can(op.needs()))
        .collect();
    let (mut tree, mut steps) = (Tree::new(lab.has_real_directories()), Vec::new());
    while steps.len() < STEPS {
        let (op, len) = (ops[random.usize(..ops.len())], LENGTHS[random.usize(..LENGTHS.len())]);
        let step =
            Step { op, path: pick_path(&tree, random), target: pick_path(&tree, random), len };
        let is_too_long = tree.content(&step.path).is_some_and(|content| content.len() > 500_000);
        match tree.judge(&step, lab.capabilities) {
            Allowed::Success if !is_too_long => tree.apply(&step),
            Allowed::Failure(_) | Allowed::NothingOr(_) if random.u8(..6) == 0 => {}
            _ => continue,
        }
        steps.push(step);
    }
    steps
}

fn pick_path(tree: &Tree, random: &mut Rng) -> String {
    let name = |random: &mut Rng| NAMES[random.usize(..NAMES.len())];
    match (random.choice(tree.paths()), random.u8(..5)) {
        (Some(known), 0 | 1) => known.to_owned(),
        (Some(known), 2) if known.matches('/').count() < 3 => format!("{known}/{}", name(random)),
        (_, 3) => format!("{}/{}", name(random), name(random)),
        _ => name(random).to_owned(),
    }
}
