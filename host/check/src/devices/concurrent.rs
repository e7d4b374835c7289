//! Many threads on one instance.

use super::Cases;
use super::array::Array;
use crate::lab::together;
use plugdock::DType as T;
use std::sync::{Mutex, PoisonError};

const THREADS: usize = 8;

pub(super) fn add(cases: &mut Cases) {
    let rule = "Any number of threads may make, fill, read and release tensors at once";
    cases.add("concurrent/copies", rule, |rig| {
        together(THREADS, |thread| {
            let array = Array::of(T::I32, &[20_000 + thread], &[thread as f64, 1.0, 2.0]);
            let bytes = array.to_bytes();
            (0..100).try_for_each(|_| {
                crate::verdict::same_bytes(
                    "a thread's own tensor",
                    &rig.device.download(&rig.device.upload(array.spec(), &bytes)?)?,
                    &bytes,
                )
            })
        })
    });
    let rule = "Any number of threads may run one prepared op at once, on inputs that they share";
    cases.add("concurrent/one-op", rule, |rig| {
        let step = rig.step(32)?;
        let expected = step.expected(THREADS + 30);
        together(THREADS, |thread| {
            (0..5).try_for_each(|_| {
                let last = (0..30)
                    .try_fold(rig.upload(&expected[thread])?, |state, _| step.after(&state))?;
                rig.holds(format_args!("30 times {}", step.sample), &last, &expected[thread + 30])
            })
        })
    });
    let rule = "Any number of threads may prepare, run and release ops at once";
    cases.add("concurrent/own-ops", rule, |rig| {
        rig.step(1)?;
        together(THREADS, |thread| {
            (0..10).try_for_each(|_| rig.agrees(&rig.step(thread + 3)?.sample))
        })
    });
    let rule = "A result that one thread has not waited for can be used, and released, by another";
    cases.add("concurrent/handed-over", rule, |rig| {
        let step = rig.step(24)?;
        let state = Mutex::new(step.inputs[0].clone());
        let state = || state.lock().unwrap_or_else(PoisonError::into_inner);
        together(THREADS, |_| {
            (0..11).try_for_each(|_| {
                let mut state = state();
                *state = step.after(&state)?;
                drop(state);
                std::thread::yield_now();
                Ok(())
            })
        })?;
        rig.holds("the last result", &state(), &step.expected(11 * THREADS)[11 * THREADS])
    });
}
