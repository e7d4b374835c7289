//! `plugdock.GradientTape`, and the gradients of plugins' own ops.

use crate::calls::{Held, called_back, on_device, on_graph};
use crate::graph::Graph;
use crate::ops;
use crate::tensor::Tensor;
use crate::value::Value;
use plugdock::Attribute;
use plugdock::eager::{AnyTensor, Scope};
use plugdock_graph::{self as graph, Tape};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use std::cell::RefCell;

type Object<'py> = Bound<'py, PyAny>;

thread_local!(static SCOPES: RefCell<Vec<(Py<GradientTape>, Scope)>> = const { RefCell::new(Vec::new()) });

#[pyclass(frozen, module = "plugdock")]
pub(crate) struct GradientTape(Held<Tape>);

fn one_or_many(given: &Object) -> PyResult<Vec<AnyTensor>> {
    crate::ending::guard_this_thread();
    let is_many = !(given.hasattr("__array__")? || given.is_instance_of::<PyDict>())
        && given.hasattr("__iter__")?;
    if is_many {
        ops::tensors(given)
    } else {
        ops::tensors(PyTuple::new(given.py(), [given])?.as_any())
    }
}

#[pymethods]
impl GradientTape {
    #[new]
    fn new() -> Self {
        Self(Held::new(Tape::new()))
    }

    fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        SCOPES
            .with_borrow_mut(|scopes| scopes.push((this.clone().unbind(), this.get().0.record())));
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(this: &Bound<Self>, _exception: &Bound<PyTuple>) -> PyResult<()> {
        let ours = SCOPES.with_borrow_mut(|scopes| {
            scopes.iter().rposition(|(tape, _)| tape.is(this)).map(|index| scopes.remove(index))
        });
        ours.map(drop).ok_or_else(|| {
            PyRuntimeError::new_err("a tape's scope must end on the thread that began it")
        })
    }

    #[pyo3(signature = (*tensors))]
    fn watch(&self, tensors: &Bound<PyTuple>) -> PyResult<()> {
        tensors.iter().try_for_each(|given| {
            one_or_many(&given).map(|all| all.iter().for_each(|tensor| self.0.watch(tensor)))
        })
    }

    #[pyo3(signature = (ys, xs, *, seeds = None))]
    fn gradient<'py>(
        &self,
        ys: &Object,
        xs: &Object<'py>,
        seeds: Option<&Object>,
    ) -> PyResult<Object<'py>> {
        let (py, is_one) = (xs.py(), xs.is_instance_of::<Tensor>());
        let given = [
            one_or_many(ys)?,
            one_or_many(xs)?,
            seeds.map(one_or_many).transpose()?.unwrap_or_default(),
        ];
        let ([ys, xs, given], has_seeds) =
            (given.each_ref().map(|all| all.iter().collect::<Vec<_>>()), seeds.is_some());
        let found =
            on_graph(py, |call| self.0.gradient_with(call, &ys, &xs, has_seeds.then_some(&given)))?;
        let mut found: Vec<_> =
            found.into_iter().map(|gradient| gradient.map(Tensor::new)).collect();
        if is_one { found.remove(0).into_bound_py_any(py) } else { found.into_bound_py_any(py) }
    }
}

#[pyclass(frozen, get_all, module = "plugdock")]
pub(crate) struct Backward {
    graph: Py<Graph>,
    attributes: Py<PyDict>,
    inputs: Vec<Value>,
    outputs: Vec<Value>,
    gradients: Vec<Option<Value>>,
}

impl Backward {
    fn new(py: Python, backward: &graph::Backward) -> PyResult<Self> {
        let (graph, attributes) = (backward.graph(), PyDict::new(py));
        for (name, value) in backward.request().attributes() {
            match value {
                Attribute::Int(value) => attributes.set_item(name, value),
                Attribute::Float(value) => attributes.set_item(name, value),
                Attribute::Ints(values) => attributes.set_item(name, values),
                Attribute::String(text) => attributes.set_item(name, text),
                Attribute::DType(dtype) => attributes.set_item(name, dtype.to_string()),
                _ => Ok(()),
            }?;
        }
        Ok(Self {
            graph: Py::new(py, Graph::of(graph.clone()))?,
            attributes: attributes.unbind(),
            inputs: Value::all(graph, backward.inputs()),
            outputs: Value::all(graph, backward.outputs()),
            gradients: backward
                .gradients()
                .iter()
                .map(|gradient| gradient.clone().map(|value| Value::new(graph, value)))
                .collect(),
        })
    }
}

#[pyfunction]
pub(crate) fn register_gradient(py: Python, op: &str, function: Py<PyAny>) -> PyResult<()> {
    let function = move |backward: &graph::Backward| {
        called_back(|py| {
            let found: Vec<Option<Value>> =
                function.bind(py).call1((Backward::new(py, backward)?,))?.extract()?;
            Ok(found
                .into_iter()
                .map(|gradient| gradient.map(|gradient| gradient.value.clone()))
                .collect())
        })
    };
    on_device(py, || graph::register_gradient(op, function))
}
