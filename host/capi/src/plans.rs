//! Plans: the part of a graph that leads from some feeds to some fetches. Any number of threads may run one at once.

use crate::arguments::*;
use crate::errors::guarded;
use crate::files::{Observer, Observing};
use plugdock::eager::AnyTensor;
use plugdock::sdk::{Call, abi};
use plugdock_graph::{Graph, Plan, Value};
use std::ffi::c_void;

pub struct ObservedPlan {
    plan: Plan,
    observer: Option<Observing>,
}

/// Plans how to get `fetches`, given `feeds`. Any value can be fed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_plan_new(
    graph: Option<&Graph>,
    feeds: *const *mut Value,
    feed_count: usize,
    fetches: *const *mut Value,
    fetch_count: usize,
    plan: *mut *mut ObservedPlan,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe {
        give_new(plan, "plan", || {
            let (feeds, fetches) =
                (handles(feeds, feed_count, "feeds")?, handles(fetches, fetch_count, "fetches")?);
            Ok(ObservedPlan {
                plan: required(graph, "graph")?.prepare(&refs(&feeds), &refs(&fetches))?,
                observer: None,
            })
        })
    })
}

/// Lets `observer` cancel each later run. It is asked before each node.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_plan_set_observer(
    plan: Option<&mut ObservedPlan>,
    observer: Observer,
    user: *mut c_void,
) -> abi::Code {
    guarded(|| {
        require!(plan, observer);
        plan.observer = Some(Observing(observer, UserData(user)));
        Ok(())
    })
}

/// Takes a tensor for each feed, and makes handles to the first `result_count` fetches.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_plan_run(
    plan: Option<&ObservedPlan>,
    feeds: *const *mut AnyTensor,
    feed_count: usize,
    results: *mut *mut AnyTensor,
    result_count: usize,
) -> abi::Code {
    guarded(|| {
        // SAFETY: the header's rules.
        let (feeds, results) = unsafe {
            (handles(feeds, feed_count, "feeds"), cleared(results, result_count, "results")?)
        };
        require!(plan);
        let call =
            plan.observer.iter().fold(Call::new(), |call, observer| call.with_observer(observer));
        hand_over(results, plan.plan.run_with(&call, &refs(&feeds?))?, "the plan")
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn plugdock_plan_free(plan: Option<Box<ObservedPlan>>) {
    dispose(plan);
}
