//! `plugdock.Tensor`.

use crate::buffers::{Memory, lent};
use crate::calls::{Held, on_device};
use crate::device::Device;
use crate::{dlpack, ops};
use plugdock::eager::{AnyTensor, Op};
use pyo3::basic::CompareOp;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

#[pyclass(frozen, module = "plugdock")]
pub(crate) struct Tensor(pub(crate) Held<AnyTensor>);

type Object<'py> = Bound<'py, PyAny>;

impl Tensor {
    pub(crate) fn new(tensor: AnyTensor) -> Self {
        Self(Held::new(tensor))
    }

    fn unary(&self, py: Python, op: &str) -> PyResult<Self> {
        on_device(py, || Op::new(op).run(&[&self.0])).map(Self::new)
    }

    #[inline]
    fn binary<'py>(
        &self,
        op: &str,
        other: &Object<'py>,
        is_reflected: bool,
    ) -> PyResult<Object<'py>> {
        let (py, scalar) = (other.py(), std::cell::OnceCell::new());
        let other = if let Ok(tensor) = other.cast::<Self>() {
            &tensor.get().0
        } else if ops::is_number(other) {
            ops::scalar(other, self.0.dtype(), self.0.device())
                .map(|made| scalar.get_or_init(|| made))?
        } else if other.hasattr("__array__")? {
            // Left to Python, `==` would say False.
            return Err(ops::no_tensor(other));
        } else {
            return Ok(py.NotImplemented().into_bound(py));
        };
        let inputs = if is_reflected { [other, &self.0] } else { [&self.0, other] };
        Ok(Bound::new(py, Self::new(on_device(py, || Op::new(op).run(&inputs))?))?.into_any())
    }

    fn by_numpy<'py>(this: &Bound<'py, Self>, method: &str) -> PyResult<Object<'py>> {
        Self::numpy(this)?.call_method0(method)
    }
}

#[pymethods]
impl Tensor {
    /// NumPy then leaves an operator between an array and a tensor alone, and does not copy from a GPU by surprise.
    #[classattr]
    fn __array_ufunc__() {}

    #[getter]
    fn dtype(&self) -> String {
        self.0.dtype().to_string()
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.shape())
    }

    #[getter]
    fn device(&self) -> Device {
        Device::new(self.0.device().clone())
    }

    fn to(&self, device: &Object) -> PyResult<Self> {
        let target = Device::named(self.0.device().host(), device)?;
        on_device(device.py(), || self.0.to(&target)).map(Self::new)
    }

    fn wait(&self, py: Python) -> PyResult<()> {
        on_device(py, || self.0.wait())
    }

    fn _memory(&self, py: Python) -> PyResult<(Memory, bool)> {
        on_device(py, || match lent(&self.0)? {
            Some(memory) => Ok((Memory(memory), false)),
            None => Ok((Memory(std::sync::Arc::new(self.0.to_bytes()?)), true)),
        })
    }

    fn numpy<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        Self::__array__(this, None, None)
    }

    fn item<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        Self::by_numpy(this, "item")
    }

    fn tolist<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        Self::by_numpy(this, "tolist")
    }

    #[pyo3(signature = (dtype = None, copy = None))]
    fn __array__<'py>(
        this: &Bound<'py, Self>,
        dtype: Option<Object>,
        copy: Option<bool>,
    ) -> PyResult<Object<'py>> {
        crate::ending::guard_this_thread();
        this.py()
            .import("plugdock._arrays")?
            .call_method1("to_numpy", (this, dtype.map(Bound::unbind), copy))
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<Object>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Object<'py>> {
        if stream.is_some() || dl_device.is_some_and(|device| device != self.__dlpack_device__()) {
            return Err(pyo3::exceptions::PyBufferError::new_err(
                "a tensor is exported only to the CPU, which has no streams",
            ));
        }
        dlpack::export(py, &self.0, max_version.is_some_and(|(major, _)| major >= 1), copy)
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        (dlpack::CPU, 0)
    }

    fn __repr__(&self) -> String {
        format!("<plugdock.Tensor {:?}>", *self.0)
    }

    fn __format__<'py>(this: &Bound<'py, Self>, spec: &str) -> PyResult<Object<'py>> {
        if spec.is_empty() {
            this.str().map(Bound::into_any)
        } else {
            Self::item(this)?.call_method1("__format__", (spec,))
        }
    }

    fn __bool__(this: &Bound<Self>) -> PyResult<bool> {
        Self::numpy(this)?.is_truthy()
    }

    fn __float__(this: &Bound<Self>) -> PyResult<f64> {
        Self::item(this)?.extract()
    }

    fn __int__<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        Self::item(this)?.call_method0("__int__")
    }

    fn __neg__(&self, py: Python) -> PyResult<Self> {
        self.unary(py, "Neg")
    }

    fn __abs__(&self, py: Python) -> PyResult<Self> {
        self.unary(py, "Abs")
    }

    fn __add__<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
        self.binary("Add", other, false)
    }

    fn __radd__<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
        self.binary("Add", other, true)
    }

    fn __sub__<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
        self.binary("Sub", other, false)
    }

    fn __rsub__<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
        self.binary("Sub", other, true)
    }

    fn __mul__<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
        self.binary("Mul", other, false)
    }

    fn __rmul__<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
        self.binary("Mul", other, true)
    }

    fn __truediv__<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
        ops::ensure_fractional(self.0.dtype()).and_then(|()| self.binary("Div", other, false))
    }

    fn __rtruediv__<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
        ops::ensure_fractional(self.0.dtype()).and_then(|()| self.binary("Div", other, true))
    }

    fn __pow__<'py>(&self, other: &Object<'py>, modulus: Option<&Object>) -> PyResult<Object<'py>> {
        modulus.map_or_else(
            || self.binary("Pow", other, false),
            |_| Err(PyTypeError::new_err("a tensor's power has no modulus")),
        )
    }

    fn __rpow__<'py>(
        &self,
        other: &Object<'py>,
        modulus: Option<&Object>,
    ) -> PyResult<Object<'py>> {
        modulus.map_or_else(
            || self.binary("Pow", other, true),
            |_| Err(PyTypeError::new_err("a tensor's power has no modulus")),
        )
    }

    fn __matmul__<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
        self.binary("MatMul", other, false)
    }

    fn __rmatmul__<'py>(&self, other: &Object<'py>) -> PyResult<Object<'py>> {
        self.binary("MatMul", other, true)
    }

    fn __richcmp__<'py>(
        &self,
        other: &Object<'py>,
        comparison: CompareOp,
    ) -> PyResult<Object<'py>> {
        let py = other.py();
        let op = match comparison {
            CompareOp::Lt | CompareOp::Le => "Less",
            CompareOp::Gt | CompareOp::Ge => "Greater",
            CompareOp::Eq | CompareOp::Ne => "Equal",
        };
        let result = self.binary(op, other, false)?;
        match (comparison, result.cast::<Self>()) {
            (CompareOp::Ne, Ok(equal)) => {
                equal.get().binary("Equal", pyo3::types::PyBool::new(py, false).as_any(), false)
            }
            // Not as the opposite of the other, which would be true of NaN.
            (CompareOp::Le | CompareOp::Ge, Ok(strict)) => {
                let (strict, equal) =
                    (&*strict.get().0, self.binary("Equal", other, false)?.cast_into::<Self>()?);
                let inputs = [strict, strict, &equal.get().0];
                Ok(Bound::new(py, Self::new(on_device(py, || Op::new("Where").run(&inputs))?))?
                    .into_any())
            }
            _ => Ok(result),
        }
    }
}
