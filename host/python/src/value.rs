//! `plugdock.Value`.

use crate::calls::{Held, on_device};
use crate::ops;
use crate::tensor::Tensor;
use plugdock::eager::Op;
use plugdock_graph as graph;
use pyo3::basic::CompareOp;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyTuple};

type Object<'py> = Bound<'py, PyAny>;

#[pyclass(frozen, from_py_object, module = "plugdock")]
pub(crate) struct Value {
    /// Where its operators add their nodes.
    graph: Held<graph::Graph>,
    pub(crate) value: Held<graph::Value>,
}

impl Clone for Value {
    fn clone(&self) -> Self {
        Self::new(&self.graph, self.value.clone())
    }
}

impl Value {
    pub(crate) fn new(graph: &graph::Graph, value: graph::Value) -> Self {
        Self { graph: Held::new(graph.clone()), value: Held::new(value) }
    }

    pub(crate) fn all(graph: &graph::Graph, values: &[graph::Value]) -> Vec<Self> {
        values.iter().map(|value| Self::new(graph, value.clone())).collect()
    }

    /// It goes into the innermost of its inputs' graphs.
    fn apply(py: Python, op: &str, inputs: &[&Self]) -> PyResult<Self> {
        let values: Vec<_> = inputs.iter().map(|input| &*input.value).collect();
        let mut graphs = inputs.iter().map(|input| &input.graph);
        let graph = graphs
            .find(|graph| values.iter().all(|value| graph.can_use(value)))
            .unwrap_or(&inputs[0].graph);
        on_device(py, || graph.add(&Op::new(op), &values)).map(|value| Self::new(graph, value))
    }

    fn operand(&self, other: &Object) -> PyResult<Self> {
        let tensor = if let Ok(value) = other.cast::<Self>() {
            return Ok(value.get().clone());
        } else if let Ok(tensor) = other.cast::<Tensor>() {
            tensor.get().0.clone()
        } else if ops::is_number(other) {
            ops::scalar(
                other,
                self.value.spec().dtype,
                &on_device(other.py(), || self.graph.host().current_device())?,
            )?
        } else {
            return Err(PyTypeError::new_err(format!(
                "a {} is no value, tensor or number",
                other.get_type()
            )));
        };
        on_device(other.py(), || self.graph.constant(&tensor))
            .map(|value| Self::new(&self.graph, value))
    }

    fn binary(&self, op: &str, other: &Object, is_reflected: bool) -> PyResult<Self> {
        if op == "Div" {
            ops::ensure_fractional(self.value.spec().dtype)?;
        }
        let operand = self.operand(other)?;
        Self::apply(other.py(), op, &if is_reflected { [&operand, self] } else { [self, &operand] })
    }

    fn power(
        &self,
        other: &Object,
        modulus: Option<&Object>,
        is_reflected: bool,
    ) -> PyResult<Self> {
        modulus.map_or_else(
            || self.binary("Pow", other, is_reflected),
            |_| Err(PyTypeError::new_err("a value's power has no modulus")),
        )
    }
}

#[pymethods]
impl Value {
    #[classattr]
    fn __array_ufunc__() {}

    #[getter]
    fn name(&self) -> String {
        self.value.name()
    }

    #[getter]
    fn dtype(&self) -> String {
        self.value.spec().dtype.to_string()
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.value.spec().shape)
    }

    fn __repr__(&self) -> String {
        format!("<plugdock.Value {:?}>", *self.value)
    }

    fn __bool__(&self) -> PyResult<bool> {
        Err(PyTypeError::new_err(
            "a value is known only when its graph runs; use while_loop, or the op \"Where\"",
        ))
    }

    fn __neg__(&self, py: Python) -> PyResult<Self> {
        Self::apply(py, "Neg", &[self])
    }

    fn __abs__(&self, py: Python) -> PyResult<Self> {
        Self::apply(py, "Abs", &[self])
    }

    fn __add__(&self, other: &Object) -> PyResult<Self> {
        self.binary("Add", other, false)
    }

    fn __radd__(&self, other: &Object) -> PyResult<Self> {
        self.binary("Add", other, true)
    }

    fn __sub__(&self, other: &Object) -> PyResult<Self> {
        self.binary("Sub", other, false)
    }

    fn __rsub__(&self, other: &Object) -> PyResult<Self> {
        self.binary("Sub", other, true)
    }

    fn __mul__(&self, other: &Object) -> PyResult<Self> {
        self.binary("Mul", other, false)
    }

    fn __rmul__(&self, other: &Object) -> PyResult<Self> {
        self.binary("Mul", other, true)
    }

    fn __truediv__(&self, other: &Object) -> PyResult<Self> {
        self.binary("Div", other, false)
    }

    fn __rtruediv__(&self, other: &Object) -> PyResult<Self> {
        self.binary("Div", other, true)
    }

    fn __matmul__(&self, other: &Object) -> PyResult<Self> {
        self.binary("MatMul", other, false)
    }

    fn __rmatmul__(&self, other: &Object) -> PyResult<Self> {
        self.binary("MatMul", other, true)
    }

    fn __pow__(&self, other: &Object, modulus: Option<&Object>) -> PyResult<Self> {
        self.power(other, modulus, false)
    }

    fn __rpow__(&self, other: &Object, modulus: Option<&Object>) -> PyResult<Self> {
        self.power(other, modulus, true)
    }

    fn __richcmp__(&self, other: &Object, comparison: CompareOp) -> PyResult<Self> {
        let (py, other) = (other.py(), self.operand(other)?);
        let compared = |op| Self::apply(py, op, &[self, &other]);
        let or_equal =
            |strict: Self| Self::apply(py, "Where", &[&strict, &strict, &compared("Equal")?]);
        match comparison {
            CompareOp::Lt => compared("Less"),
            CompareOp::Gt => compared("Greater"),
            CompareOp::Eq => compared("Equal"),
            CompareOp::Le => or_equal(compared("Less")?),
            CompareOp::Ge => or_equal(compared("Greater")?),
            CompareOp::Ne => {
                compared("Equal")?.binary("Equal", PyBool::new(py, false).as_any(), false)
            }
        }
    }
}
