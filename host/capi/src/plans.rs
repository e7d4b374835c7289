//! Plans: the part of a graph that leads from some feeds to some fetches. Any number of threads may run one at once.

use crate::arguments::*;
use crate::errors::guarded;
use crate::files::{Watcher, Watching};
use plugdock::eager::AnyTensor;
use plugdock::sdk::{Call, abi};
use plugdock_graph::{Graph, Plan, Value};
use std::ffi::c_void;

pub struct WatchedPlan {
    plan: Plan,
    watcher: Option<Watching>,
}

/// Plans how to get `fetches`, given `feeds`. Any value can be fed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_plan_new(
    graph: Option<&Graph>,
    feeds: *const *mut Value,
    feed_count: usize,
    fetches: *const *mut Value,
    fetch_count: usize,
    plan: *mut *mut WatchedPlan,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe {
        give_new(plan, "plan", || {
            let (feeds, fetches) =
                (handles(feeds, feed_count, "feeds")?, handles(fetches, fetch_count, "fetches")?);
            Ok(WatchedPlan {
                plan: required(graph, "graph")?.prepare(&refs(&feeds), &refs(&fetches))?,
                watcher: None,
            })
        })
    })
}

/// Lets `watcher` cancel each later run. It is asked before each node. No run may be going on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_plan_set_watcher(
    plan: Option<&mut WatchedPlan>,
    watcher: Watcher,
    user: *mut c_void,
) -> abi::Code {
    guarded(|| {
        require!(plan, watcher);
        plan.watcher = Some(Watching(watcher, UserData(user)));
        Ok(())
    })
}

/// Takes a tensor for each feed, and makes handles to the first `result_count` fetches.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_plan_run(
    plan: Option<&WatchedPlan>,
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
            plan.watcher.iter().fold(Call::new(), |call, watcher| call.with_observer(watcher));
        hand_over(results, plan.plan.run_with(&call, &refs(&feeds?))?, "the plan")
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn plugdock_plan_free(plan: Option<Box<WatchedPlan>>) {
    dispose(plan);
}
