//! Folding the elements along any set of axes, on all threads. How the work is cut up depends only on
//! the shape, so a result does not depend on the number of threads.

use crate::machine::{LIGHT, Run};
use crate::prefetch::prefetch_after;
use bytemuck::Pod;
use plugdock_sdk::Result;
use plugdock_sdk::layout::{Axes, View};
use std::ops::Range;

/// Independent running results, which the compiler turns into vector instructions.
const LANES: usize = 32;
/// How many outputs one task keeps in the cache.
const TILE: usize = 4096;
/// With fewer tiles than this, the folded axes are cut up too.
const ENOUGH_TASKS: usize = 32;

pub(super) trait Fold<T: Copy>: Copy + Send + Sync + 'static {
    type State: Copy + Send + Sync;
    type Out: Pod + Send;

    fn start(self) -> Self::State;
    /// `position` counts along the folded axes.
    fn add(self, state: Self::State, value: T, position: usize) -> Self::State;
    fn merge(self, earlier: Self::State, later: Self::State) -> Self::State;
    fn finish(self, state: Self::State, count: usize) -> Result<Self::Out>;

    /// Takes in neighbouring elements.
    #[inline(always)]
    fn add_run(self, state: Self::State, values: &[T], position: usize) -> Self::State {
        self.merge(
            state,
            in_lanes(
                values,
                self.start(),
                |state, value| self.add(state, value, position),
                |a, b| self.merge(a, b),
            ),
        )
    }
}

/// Folds in no particular order.
#[inline(always)]
pub(super) fn in_lanes<T: Copy, S: Copy>(
    values: &[T],
    start: S,
    add: impl Fn(S, T) -> S,
    merge: impl Fn(S, S) -> S,
) -> S {
    let ((blocks, rest), mut total) = (values.as_chunks::<LANES>(), start);
    if !blocks.is_empty() {
        let mut lanes = [start; LANES];
        for block in blocks {
            prefetch_after(block);
            for lane in 0..LANES {
                lanes[lane] = add(lanes[lane], block[lane]);
            }
        }
        total = merged(&lanes, &merge);
    }
    for value in rest {
        total = add(total, *value);
    }
    total
}

/// Kept apart: seeing it makes the compiler vectorise the loop above for this step's sake, and badly.
#[inline(never)]
pub(super) fn merged<S: Copy, const N: usize>(lanes: &[S; N], merge: &impl Fn(S, S) -> S) -> S {
    let (mut lanes, mut width) = (*lanes, N);
    while width > 1 {
        width /= 2;
        for lane in 0..width {
            lanes[lane] = merge(lanes[lane], lanes[lane + width]);
        }
    }
    lanes[0]
}

/// Folds the axes for which `is_folded` holds.
pub(super) fn fold_axes<T: Copy + Sync, F: Fold<T>>(
    run: Run,
    fold: F,
    values: &[T],
    shape: &[usize],
    is_folded: &dyn Fn(usize) -> bool,
    output: &mut [F::Out],
) -> Result<()> {
    if values.is_empty() {
        output.fill(fold.finish(fold.start(), 0)?);
        return Ok(());
    }
    let (mut kept, mut folded) = (Axes::default(), Axes::default());
    for (axis, stride) in View::dense(shape).strides().iter().copied().enumerate().rev() {
        if is_folded(axis) { &mut folded } else { &mut kept }.push_outer(shape[axis], [stride]);
    }
    let count = folded.count();
    let tile = if kept.axis(0).strides == [1] { TILE } else { (LIGHT / count).clamp(1, TILE) };
    let pieces = (ENOUGH_TASKS / output.len().div_ceil(tile))
        .min(values.len() / (4 * LIGHT))
        .clamp(1, count.div_ceil(64));
    let take_in = |states: &mut [F::State], first: usize, span: Range<usize>| {
        run.vectorised(
            #[inline(always)]
            || take_in(fold, values, (&kept, first), (&folded, span), states),
        )
    };
    if pieces == 1 {
        return run.chunks(output, tile, &|start, output| {
            let mut states =
                smallvec::SmallVec::<[_; 16]>::from_elem(fold.start(), tile.min(output.len()));
            for (index, output) in output.chunks_mut(tile).enumerate() {
                states.fill(fold.start());
                take_in(&mut states[..output.len()], start + index * tile, 0..count);
                output.iter_mut().zip(&states).try_for_each(|(out, state)| {
                    fold.finish(*state, count).map(|value| *out = value)
                })?;
            }
            Ok(())
        });
    }
    let (outputs, span) = (output.len(), count.div_ceil(pieces));
    let mut partial = vec![fold.start(); pieces * outputs];
    let tasks = partial.chunks_mut(outputs).enumerate().flat_map(|(piece, states)| {
        states.chunks_mut(tile).enumerate().map(move |task| (piece, task))
    });
    run.each(tasks, &|(piece, (index, states))| {
        take_in(states, index * tile, piece * span..count.min((piece + 1) * span));
        Ok(())
    })?;
    output.iter_mut().enumerate().try_for_each(|(index, out)| {
        let state = partial[index..]
            .iter()
            .step_by(outputs)
            .fold(fold.start(), |earlier, later| fold.merge(earlier, *later));
        fold.finish(state, count).map(|value| *out = value)
    })
}

/// Adds a span of the folded positions to the outputs from `first` on.
#[inline(always)]
fn take_in<T: Copy, F: Fold<T>>(
    fold: F,
    values: &[T],
    (kept, first): (&Axes<1>, usize),
    (folded, span): (&Axes<1>, Range<usize>),
    states: &mut [F::State],
) {
    let [kept_stride, folded_stride] = [kept, folded].map(|axes| axes.axis(0).strides[0] as usize);
    for (outputs, [base]) in kept.runs(first..first + states.len()) {
        let states = &mut states[outputs.start - first..outputs.end - first];
        for (positions, [offset]) in folded.runs(span.clone()) {
            let values = &values[(base + offset) as usize..];
            // The innermost axis is one or the other.
            if kept_stride == 1 {
                add_rows(fold, states, values, folded_stride, positions);
            } else {
                for (step, state) in states.iter_mut().enumerate() {
                    *state = fold.add_run(
                        *state,
                        &values[step * kept_stride..][..positions.len()],
                        positions.start,
                    );
                }
            }
        }
    }
}

/// Adds a row of `values` for each position, an element to each state.
#[inline(always)]
fn add_rows<T: Copy, F: Fold<T>>(
    fold: F,
    states: &mut [F::State],
    values: &[T],
    stride: usize,
    positions: Range<usize>,
) {
    let (len, mut at) = (states.len(), positions.start);
    let row = |position: usize| &values[(position - positions.start) * stride..][..len];
    // Four at a time, so that the states are loaded and stored less often.
    while at + 4 <= positions.end {
        let (a, b, c, d) = (row(at), row(at + 1), row(at + 2), row(at + 3));
        for index in 0..len {
            let state = fold.add(fold.add(states[index], a[index], at), b[index], at + 1);
            states[index] = fold.add(fold.add(state, c[index], at + 2), d[index], at + 3);
        }
        at += 4;
    }
    for position in at..positions.end {
        for (state, value) in states.iter_mut().zip(row(position)) {
            *state = fold.add(*state, *value, position);
        }
    }
}
