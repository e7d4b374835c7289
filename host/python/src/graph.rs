//! `plugdock.Graph` and `plugdock.Plan`.

use crate::calls::{Held, called_back, on_device, on_graph};
use crate::device::Device;
use crate::host::Host;
use crate::ops;
use crate::tensor::Tensor;
use crate::value::Value;
use plugdock::TensorSpec;
use plugdock_graph as graph;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

type Object<'py> = Bound<'py, PyAny>;

#[pyclass(frozen, module = "plugdock")]
pub(crate) struct Graph(Held<graph::Graph>);

#[pyclass(frozen, module = "plugdock")]
pub(crate) struct Plan(Held<graph::Plan>);

fn refs(values: &[Value]) -> Vec<&graph::Value> {
    values.iter().map(|value| &*value.value).collect()
}

fn one_or_many(given: &Object) -> PyResult<Vec<Value>> {
    given.cast::<Value>().map_or_else(|_| given.extract(), |only| Ok(vec![only.get().clone()]))
}

/// Calls the Python function for one part of a loop.
fn build<T>(
    function: &Py<PyAny>,
    graph: &graph::Graph,
    variables: &[graph::Value],
    read: impl FnOnce(&Object) -> PyResult<T>,
) -> plugdock::Result<T> {
    called_back(|py| {
        let variables =
            Value::all(graph, variables).into_iter().map(|variable| variable.into_py_any(py));
        let arguments = [Graph::of(graph.clone()).into_py_any(py)]
            .into_iter()
            .chain(variables)
            .collect::<PyResult<Vec<_>>>()?;
        read(&function.bind(py).call1(PyTuple::new(py, arguments)?)?)
    })
}

impl Graph {
    pub(crate) fn of(graph: graph::Graph) -> Self {
        Self(Held::new(graph))
    }

    /// A tensor becomes a constant.
    fn operands(&self, given: &Object) -> PyResult<Vec<Value>> {
        let operand = |item: PyResult<Object>| match item? {
            item if item.is_instance_of::<Tensor>() => self.constant(given.py(), &item, None),
            item => Ok(item.cast::<Value>().map_err(|_| ops::no_tensor(&item))?.get().clone()),
        };
        given.try_iter()?.map(operand).collect()
    }

    fn naming(&self, name: Option<&str>) -> graph::Graph {
        name.map_or_else(|| self.0.clone(), |name| self.0.named(name))
    }

    fn wrap(&self, value: graph::Value) -> Value {
        Value::new(&self.0, value)
    }
}

#[pymethods]
impl Graph {
    #[new]
    fn new(host: &Host) -> Self {
        Self::of(graph::Graph::new(&host.host))
    }

    fn __len__(&self) -> usize {
        self.0.node_count()
    }

    fn find(&self, py: Python, name: &str) -> PyResult<Value> {
        on_device(py, || self.0.find(name)).map(|value| self.wrap(value))
    }

    fn scoped(&self, scope: &str) -> Self {
        Self::of(self.0.scoped(scope))
    }

    fn on(&self, device: &Object) -> PyResult<Self> {
        Ok(Self::of(self.0.on(&Device::named(self.0.host(), device)?)))
    }

    #[pyo3(signature = (dtype, shape = Vec::new(), *, name = None))]
    fn placeholder(
        &self,
        dtype: &Object,
        shape: Vec<Option<i64>>,
        name: Option<&str>,
    ) -> PyResult<Value> {
        let shape: Option<Vec<usize>> =
            shape.into_iter().map(|size| size?.try_into().ok()).collect();
        let shape = shape.ok_or_else(|| {
            PyValueError::new_err("a graph's shapes are fixed, so each size must be 0 or more")
        })?;
        let spec = TensorSpec::new(ops::dtype_of(dtype)?, &shape);
        on_device(dtype.py(), || self.naming(name).placeholder(spec)).map(|value| self.wrap(value))
    }

    #[pyo3(signature = (tensor, *, name = None))]
    fn constant(&self, py: Python, tensor: &Object, name: Option<&str>) -> PyResult<Value> {
        let tensor = tensor.cast::<Tensor>().map_err(|_| ops::no_tensor(tensor))?.get();
        on_device(py, || self.naming(name).constant(&tensor.0)).map(|value| self.wrap(value))
    }

    #[pyo3(signature = (op, /, *inputs, name = None, outputs = None, **attributes))]
    fn op<'py>(
        &self,
        op: &str,
        inputs: &Bound<'py, PyTuple>,
        name: Option<&str>,
        outputs: Option<Vec<(Object, Vec<usize>)>>,
        attributes: Option<&Bound<PyDict>>,
    ) -> PyResult<Object<'py>> {
        let (py, inputs, request) =
            (inputs.py(), self.operands(inputs)?, ops::request(op, attributes)?);
        let declared = outputs
            .as_ref()
            .map(|outputs| {
                outputs
                    .iter()
                    .map(|(dtype, shape)| Ok(TensorSpec::new(ops::dtype_of(dtype)?, shape)))
                    .collect::<PyResult<Vec<_>>>()
            })
            .transpose()?;
        let (graph, op) = (self.naming(name), plugdock::eager::Op::of(&request, None));
        let added = on_device(py, || match &declared {
            Some(declared) => graph.add_declared(&op, &refs(&inputs), declared),
            None => graph.add_all(&op, &refs(&inputs)),
        });
        ops::one_or_all(py, added?.into_iter().map(|value| self.wrap(value)))
    }

    #[pyo3(signature = (ys, xs, *, seeds = None, prefix = None))]
    fn add_gradients(
        &self,
        ys: &Object,
        xs: &Object,
        seeds: Option<&Object>,
        prefix: Option<&str>,
    ) -> PyResult<Vec<Option<Value>>> {
        let (py, ys, seeds) = (ys.py(), one_or_many(ys)?, seeds.map(one_or_many).transpose()?);
        let xs = one_or_many(xs)?;
        let found = on_graph(py, |_| {
            self.0.add_gradients(
                &refs(&ys),
                &refs(&xs),
                seeds.as_deref().map(refs).as_deref(),
                prefix,
            )
        })?;
        Ok(found.into_iter().map(|gradient| gradient.map(|value| self.wrap(value))).collect())
    }

    #[pyo3(signature = (initial, condition, body, *, limit = None))]
    fn while_loop(
        &self,
        py: Python,
        initial: &Object,
        condition: Py<PyAny>,
        body: Py<PyAny>,
        limit: Option<u64>,
    ) -> PyResult<Vec<Value>> {
        let initial = self.operands(initial)?;
        let last = on_graph(py, |_| {
            self.0.while_loop(
                &refs(&initial),
                |graph, variables| {
                    build(&condition, graph, variables, |test| {
                        Ok(test.cast::<Value>()?.get().value.clone())
                    })
                },
                |graph, variables| {
                    build(&body, graph, variables, |next| {
                        Ok(one_or_many(next)?.into_iter().map(|next| next.value.clone()).collect())
                    })
                },
                limit,
            )
        });
        Ok(Value::all(&self.0, &last?))
    }

    fn prepare(&self, py: Python, feeds: &Object, fetches: &Object) -> PyResult<Plan> {
        let (feeds, fetches) = (one_or_many(feeds)?, one_or_many(fetches)?);
        on_device(py, || self.0.prepare(&refs(&feeds), &refs(&fetches)))
            .map(|plan| Plan(Held::new(plan)))
    }
}

#[pymethods]
impl Plan {
    #[pyo3(signature = (*feeds))]
    fn run(&self, py: Python, feeds: &Bound<PyTuple>) -> PyResult<Vec<Tensor>> {
        let feeds = ops::tensors(feeds)?;
        let feeds: Vec<_> = feeds.iter().collect();
        Ok(on_graph(py, |call| self.0.run_with(call, &feeds))?
            .into_iter()
            .map(Tensor::new)
            .collect())
    }
}
