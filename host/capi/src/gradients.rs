//! Gradients, of the sum of some `ys` with respect to each of some `xs`. One is null for an integer, and where no `y`
//! depends on it. `seeds` has the gradient of each `y`; with a `seed_count` of 0 those are ones.

use crate::arguments::*;
use crate::errors::guarded;
use crate::executors::{OpenScope, open};
use crate::graphs::{lent, results_of};
use crate::ops::OwnedOp;
use plugdock::Result;
use plugdock::eager::AnyTensor;
use plugdock::sdk::{Call, abi};
use plugdock_graph::{Backward, Graph, Tape, Value};
use std::ffi::c_void;

/// # Safety
///
/// The header's rules, and `gradients` has room for each of `xs`.
unsafe fn differentiate<T: Clone>(
    [ys, xs, seeds]: [(*const *mut T, usize); 3],
    gradients: *mut *mut T,
    find: impl FnOnce(&[&T], &[&T], Option<&[&T]>) -> Result<Vec<Option<T>>>,
) -> abi::Code {
    // SAFETY: the caller's promise. The inputs are taken first, since one of their arrays may be `gradients` too.
    guarded(|| unsafe {
        let taken = [(ys, "ys"), (xs, "xs"), (seeds, "seeds")]
            .map(|((data, len), name)| handles(data, len, name));
        let (gradients, [ys, xs, seeds]) = (cleared(gradients, xs.1, "gradients")?, taken);
        let (ys, xs, seeds) = (ys?, xs?, seeds?);
        let seeds = (!seeds.is_empty()).then(|| refs(&seeds));
        hand_over(gradients, find(&refs(&ys), &refs(&xs), seeds.as_deref())?, "the gradient")
    })
}

/// Makes an empty tape. It keeps what it records until it is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_tape_new(tape: *mut *mut Tape) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe { give_new(tape, "tape", || Ok(Tape::new())) })
}

/// Records this thread's ops on a tape, and on those of all other such scopes that are open.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_scope_tape(
    tape: Option<&Tape>,
    scope: *mut *mut OpenScope,
) -> abi::Code {
    // SAFETY: the header's rules.
    unsafe { open(scope, || required(tape, "tape").map(Tape::record)) }
}

/// From now on, ops that use this tensor are recorded.
#[unsafe(no_mangle)]
pub extern "C" fn plugdock_tape_watch(
    tape: Option<&Tape>,
    tensor: Option<&AnyTensor>,
) -> abi::Code {
    guarded(|| {
        require!(tape, tensor);
        tape.watch(tensor);
        Ok(())
    })
}

/// Computes `x_count` gradients.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_tape_gradient(
    tape: Option<&Tape>,
    ys: *const *mut AnyTensor,
    y_count: usize,
    xs: *const *mut AnyTensor,
    x_count: usize,
    seeds: *const *mut AnyTensor,
    seed_count: usize,
    gradients: *mut *mut AnyTensor,
) -> abi::Code {
    // SAFETY: the header's rules.
    unsafe {
        differentiate(
            [(ys, y_count), (xs, x_count), (seeds, seed_count)],
            gradients,
            |ys, xs, seeds| required(tape, "tape")?.gradient_with(&Call::new(), ys, xs, seeds),
        )
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn plugdock_tape_free(tape: Option<Box<Tape>>) {
    dispose(tape);
}

/// Adds nodes for `x_count` gradients, under the scope `prefix`, which must be new. With "" it is `gradients`,
/// `gradients_1` and so on. A failed call adds nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_graph_add_gradients(
    graph: Option<&Graph>,
    ys: *const *mut Value,
    y_count: usize,
    xs: *const *mut Value,
    x_count: usize,
    seeds: *const *mut Value,
    seed_count: usize,
    prefix: Text,
    gradients: *mut *mut Value,
) -> abi::Code {
    // SAFETY: the header's rules.
    unsafe {
        differentiate(
            [(ys, y_count), (xs, x_count), (seeds, seed_count)],
            gradients,
            |ys, xs, seeds| {
                let prefix = Some(prefix.utf8("prefix")?).filter(|prefix| !prefix.is_empty());
                required(graph, "graph")?.add_gradients(ys, xs, seeds, prefix)
            },
        )
    }
}

/// Adds ops to `graph`, and puts a new handle or null in `results` for each input, as a loop's parts do. `gradients`
/// has that of each output, or null. It is called on any thread, and on several at once.
pub type Gradient = Option<
    unsafe extern "C" fn(
        user: *mut c_void,
        graph: *const Graph,
        op: *const OwnedOp,
        inputs: *const *mut Value,
        input_count: usize,
        outputs: *const *mut Value,
        gradients: *const *mut Value,
        output_count: usize,
        results: *mut *mut Value,
    ) -> abi::Code,
>;

/// Sets the gradient of a plugin's own op, for all tapes and graphs of this process.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_gradient_register(
    name: Text,
    gradient: Gradient,
    user: *mut c_void,
) -> abi::Code {
    guarded(|| {
        let (name, gradient, user) =
            (name.utf8("name")?, required(gradient, "gradient")?, UserData(user));
        plugdock_graph::register_gradient(name, move |backward: &Backward| {
            let [inputs, outputs] =
                [backward.inputs(), backward.outputs()].map(|values| lent(values.iter().map(Some)));
            let (gradients, op, user) = (
                lent(backward.gradients().iter().map(Option::as_ref)),
                OwnedOp::of(backward.request().clone()),
                &user,
            );
            // SAFETY: whoever registered it vouched for it, and all that it is lent outlives the call.
            unsafe {
                results_of(inputs.len(), |results| {
                    gradient(
                        user.0,
                        backward.graph(),
                        &op,
                        inputs.as_ptr(),
                        inputs.len(),
                        outputs.as_ptr(),
                        gradients.as_ptr(),
                        outputs.len(),
                        results,
                    )
                })
            }
        })
    })
}
