//! Graphs: placeholders, constants, ops and loops, each checked as it is added. A value is one output of a node.
//! Any number of threads may add to one graph.

use crate::arguments::*;
use crate::devices::NamedDevice;
use crate::errors::{guarded, passing_on};
use crate::ops::OwnedOp;
use plugdock::eager::AnyTensor;
use plugdock::sdk::abi;
use plugdock::{DType, Host, Result, TensorSpec};
use plugdock_graph::{Graph, Value};
use std::ffi::{c_char, c_void};

/// Makes an empty graph.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_graph_new(
    host: Option<&Host>,
    graph: *mut *mut Graph,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe { give_new(graph, "graph", || required(host, "host").map(Graph::new)) })
}

/// Makes another handle to the same graph, through which the names of new nodes start with `scope/`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_graph_scoped(
    graph: Option<&Graph>,
    scope: Text,
    view: *mut *mut Graph,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe {
        give_new(view, "view", || Ok(required(graph, "graph")?.scoped(scope.utf8("scope")?)))
    })
}

/// Likewise, for one node with this name. Any other is named after its op.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_graph_named(
    graph: Option<&Graph>,
    name: Text,
    view: *mut *mut Graph,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe {
        give_new(view, "view", || Ok(required(graph, "graph")?.named(name.utf8("name")?)))
    })
}

/// Likewise, for nodes that sit on a device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_graph_on(
    graph: Option<&Graph>,
    device: Option<&NamedDevice>,
    view: *mut *mut Graph,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe {
        give_new(view, "view", || {
            Ok(required(graph, "graph")?.on(&required(device, "device")?.device))
        })
    })
}

/// How many nodes it has, counting a loop as one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_graph_node_count(
    graph: Option<&Graph>,
    count: *mut usize,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe { give(count, "count", || required(graph, "graph").map(Graph::node_count)) })
}

/// Makes a handle to the value with this whole name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_graph_find(
    graph: Option<&Graph>,
    name: Text,
    value: *mut *mut Value,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe {
        give_new(value, "value", || required(graph, "graph")?.find(name.utf8("name")?))
    })
}

/// Adds a value that each run is fed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_graph_placeholder(
    graph: Option<&Graph>,
    dtype: abi::DType,
    shape: *const usize,
    rank: usize,
    value: *mut *mut Value,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe {
        give_new(value, "value", || {
            required(graph, "graph")?
                .placeholder(TensorSpec::new(DType::from_raw(dtype), slice(shape, rank, "shape")?))
        })
    })
}

/// Adds a value that is always this tensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_graph_constant(
    graph: Option<&Graph>,
    tensor: Option<&AnyTensor>,
    value: *mut *mut Value,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe {
        give_new(value, "value", || required(graph, "graph")?.constant(required(tensor, "tensor")?))
    })
}

/// Adds a standard op, and makes handles to its first `output_count` outputs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_graph_add(
    graph: Option<&Graph>,
    op: Option<&OwnedOp>,
    inputs: *const *mut Value,
    input_count: usize,
    outputs: *mut *mut Value,
    output_count: usize,
) -> abi::Code {
    guarded(|| {
        // SAFETY: the header's rules.
        let (inputs, outputs) = unsafe {
            (handles(inputs, input_count, "inputs"), cleared(outputs, output_count, "outputs")?)
        };
        require!(graph, op);
        let op = op.borrowed();
        hand_over(outputs, graph.add_all(&op, &refs(&inputs?))?, op.name())
    })
}

/// Adds a plugin's own op, with the type, the shape and the rank of each of its outputs. Each run checks them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_graph_add_declared(
    graph: Option<&Graph>,
    op: Option<&OwnedOp>,
    inputs: *const *mut Value,
    input_count: usize,
    dtypes: *const abi::DType,
    shapes: *const *const usize,
    ranks: *const usize,
    outputs: *mut *mut Value,
    output_count: usize,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe {
        let (inputs, outputs) =
            (handles(inputs, input_count, "inputs"), cleared(outputs, output_count, "outputs")?);
        let (dtypes, shapes, ranks) = (
            slice(dtypes, output_count, "dtypes")?,
            slice(shapes, output_count, "shapes")?,
            slice(ranks, output_count, "ranks")?,
        );
        require!(graph, op);
        let spec = |index: usize| {
            Ok(TensorSpec::new(
                DType::from_raw(dtypes[index]),
                slice(shapes[index], ranks[index], "shapes")?,
            ))
        };
        let (op, inputs, specs) =
            (op.borrowed(), inputs?, (0..output_count).map(spec).collect::<Result<Vec<_>>>()?);
        hand_over(outputs, graph.add_declared(&op, &refs(&inputs), &specs)?, op.name())
    })
}

/// Builds one part of a loop in `graph`, from its variables and any value of the graphs around it. It is only lent
/// its arguments. It puts new handles in `results`, which are freed for it, also if it fails: one for a condition,
/// and `count` for a body.
pub type LoopPart = Option<
    unsafe extern "C" fn(
        user: *mut c_void,
        graph: *const Graph,
        variables: *const *mut Value,
        count: usize,
        results: *mut *mut Value,
    ) -> abi::Code,
>;

/// An array of handles for a callback to read.
pub(crate) fn lent<'a>(values: impl IntoIterator<Item = Option<&'a Value>>) -> Vec<*mut Value> {
    values
        .into_iter()
        .map(|value| {
            value.map_or(std::ptr::null_mut(), |value| std::ptr::from_ref(value).cast_mut())
        })
        .collect()
}

/// What `callback` puts in an array of `count` nulls.
///
/// # Safety
///
/// It puts only handles there that it gives up.
pub(crate) unsafe fn results_of(
    count: usize,
    callback: impl FnOnce(*mut *mut Value) -> abi::Code,
) -> Result<Vec<Option<Value>>> {
    let mut slots = vec![std::ptr::null_mut(); count];
    let outcome = passing_on(|| callback(slots.as_mut_ptr()));
    // SAFETY: the caller's promise.
    let results = slots
        .into_iter()
        .map(|slot| (!slot.is_null()).then(|| *unsafe { Box::from_raw(slot) }))
        .collect();
    outcome.map(|()| results)
}

/// Adds a loop over `count` variables, and makes handles to their last values. It calls `condition` and `body` once
/// each. The loop ends when the condition is false, or after `limit` iterations, which may be `UINT64_MAX`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_graph_while_loop(
    graph: Option<&Graph>,
    initial: *const *mut Value,
    count: usize,
    condition: LoopPart,
    body: LoopPart,
    user: *mut c_void,
    limit: u64,
    outputs: *mut *mut Value,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe {
        let (initial, outputs) =
            (handles(initial, count, "initial"), cleared(outputs, count, "outputs")?);
        require!(graph, condition, body);
        let build = |part: unsafe extern "C" fn(_, *const Graph, _, _, _) -> _,
                     graph: &Graph,
                     variables: &[Value],
                     wanted| {
            let variables = lent(variables.iter().map(Some));
            let results = results_of(wanted, |results| {
                part(user, graph, variables.as_ptr(), count, results)
            })?;
            results
                .into_iter()
                .map(|result| required(result, "results"))
                .collect::<Result<Vec<_>>>()
        };
        let last = graph.while_loop(
            &refs(&initial?),
            |graph, variables| Ok(build(condition, graph, variables, 1)?.remove(0)),
            |graph, variables| build(body, graph, variables, count),
            Some(limit),
        );
        hand_over(outputs, last?, "the loop")
    })
}

/// Frees this handle. The values and the plans that were made through it go on working.
#[unsafe(no_mangle)]
pub extern "C" fn plugdock_graph_free(graph: Option<Box<Graph>>) {
    dispose(graph);
}

/// A value's type, and its dimensions, which last as long as the handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_value_spec(
    value: Option<&Value>,
    dtype: *mut abi::DType,
    shape: *mut *const usize,
    rank: *mut usize,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe {
        let spec = required(value, "value")?.spec();
        give(dtype, "dtype", || Ok(spec.dtype.to_raw()))?;
        give(shape, "shape", || Ok(spec.shape.as_ptr()))
            .and(give(rank, "rank", || Ok(spec.shape.len())))
    })
}

/// Writes its name, and a NUL, into `size` bytes. No name needs more than 4,200.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_value_name(
    value: Option<&Value>,
    buffer: *mut c_char,
    size: usize,
) -> abi::Code {
    guarded(|| {
        // SAFETY: the header's rules.
        let (buffer, name) = (
            unsafe { cleared(buffer.cast::<u8>(), size, "buffer") }?,
            required(value, "value")?.name(),
        );
        let room = buffer
            .get_mut(..=name.len())
            .ok_or_else(|| invalid(format_args!("the name needs {} bytes", name.len() + 1)))?;
        room[..name.len()].copy_from_slice(name.as_bytes());
        Ok(())
    })
}

/// Makes another handle to it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_value_clone(
    value: Option<&Value>,
    clone: *mut *mut Value,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe { give_new(clone, "clone", || required(value, "value").cloned()) })
}

#[unsafe(no_mangle)]
pub extern "C" fn plugdock_value_free(value: Option<Box<Value>>) {
    dispose(value);
}
