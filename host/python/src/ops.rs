//! Running an op on Python's arguments.

use crate::calls::on_device;
use crate::ending::guard_this_thread;
use crate::tensor::Tensor;
use plugdock::eager::{self, AnyTensor, Complex32, Op, bf16, f16};
use plugdock::{Attribute, DType, Device, OpRequest};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyDict, PyFloat, PyInt, PyString, PyTuple};
use smallvec::SmallVec;

/// From one of our names, one of NumPy's, or a NumPy type.
pub(crate) fn dtype_of(given: &Bound<PyAny>) -> PyResult<DType> {
    guard_this_thread();
    let text = given.getattr_opt("__name__")?.unwrap_or_else(|| given.clone()).str()?.to_string();
    let short =
        text.replace("bfloat", "bf").replace("float", "f").replace("uint", "u").replace("int", "i");
    let found = DType::ALL.iter().find(|dtype| dtype.name() == Some(&short));
    found.copied().ok_or_else(|| {
        PyTypeError::new_err(format!("{text} is none of the element types {:?}", DType::ALL))
    })
}

fn attribute(name: &str, value: &Bound<PyAny>) -> PyResult<Attribute> {
    guard_this_thread();
    if matches!(name, "to" | "dtype") {
        dtype_of(value).map(Attribute::DType)
    } else if value.is_instance_of::<PyString>() {
        value.extract().map(Attribute::String)
    } else if value.hasattr("__len__")? {
        value.try_iter()?.map(|item| item?.extract()).collect::<PyResult<_>>().map(Attribute::Ints)
    } else if value.hasattr("__index__")? {
        // A u64 goes by its bits.
        value.extract().or_else(|_| value.extract().map(u64::cast_signed)).map(Attribute::Int)
    } else {
        value.extract().map(Attribute::Float)
    }
}

/// The op `name` with these attributes.
pub(crate) fn request(name: &str, attributes: Option<&Bound<PyDict>>) -> PyResult<OpRequest> {
    let add = |request: OpRequest, (key, value): (Bound<PyAny>, Bound<PyAny>)| {
        let key: &str = key.extract()?;
        let wrong = |error: PyErr| {
            let cause = error.value(value.py());
            PyTypeError::new_err(format!("the attribute `{key}` of {name}: {cause}"))
        };
        Ok(request.with(key, attribute(key, &value).map_err(wrong)?))
    };
    attributes.into_iter().flatten().try_fold(OpRequest::new(name, []), |request, (key, value)| {
        match value.cast::<PyDict>() {
            // The way to give one whose name is that of a keyword.
            Ok(inner) if key.eq("attributes")? => inner.iter().try_fold(request, add),
            _ => add(request, (key, value)),
        }
    })
}

/// An op's one output, or else a tuple of them.
pub(crate) fn one_or_all<'py, T: IntoPyObject<'py>>(
    py: Python<'py>,
    mut outputs: impl ExactSizeIterator<Item = T>,
) -> PyResult<Bound<'py, PyAny>> {
    match outputs.len() {
        1 => outputs.next().into_bound_py_any(py),
        _ => Ok(PyTuple::new(py, outputs)?.into_any()),
    }
}

pub(crate) fn run<'py>(
    name: &str,
    inputs: &Bound<'py, PyTuple>,
    device: Option<&Device>,
    given: Option<&Bound<PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, request) = (inputs.py(), request(name, given)?);
    let tensors = inputs.iter_borrowed().map(|input| {
        let complaint = |_| {
            PyTypeError::new_err(format!(
                "an input of {name} is a {}; make it a tensor with Host.tensor",
                input.get_type()
            ))
        };
        input.cast::<Tensor>().map_err(complaint)
    });
    let tensors = tensors.collect::<PyResult<SmallVec<[_; 4]>>>()?;
    let tensors: SmallVec<[_; 4]> = tensors.iter().map(|tensor| &*tensor.get().0).collect();
    let op = Op::of(&request, device);
    one_or_all(py, on_device(py, || op.run_all(&tensors))?.into_iter().map(Tensor::new))
}

pub(crate) fn no_tensor(given: &Bound<PyAny>) -> PyErr {
    PyTypeError::new_err(format!(
        "a {} is no tensor; make it one with Host.tensor",
        given.get_type()
    ))
}

pub(crate) fn tensors(given: &Bound<PyAny>) -> PyResult<Vec<AnyTensor>> {
    guard_this_thread();
    let tensor = |item: Bound<PyAny>| {
        Ok(item.cast::<Tensor>().map_err(|_| no_tensor(&item))?.get().0.clone())
    };
    given.try_iter()?.map(|item| tensor(item?)).collect()
}

pub(crate) fn is_number(given: &Bound<PyAny>) -> bool {
    given.is_instance_of::<PyFloat>()
        || given.is_instance_of::<PyInt>()
        || given.is_instance_of::<PyComplex>()
}

/// `Div` rounds integers, which nobody expects of Python's `/`.
pub(crate) fn ensure_fractional(dtype: DType) -> PyResult<()> {
    match dtype.is_float() || dtype == DType::COMPLEX64 {
        true => Ok(()),
        false => Err(PyTypeError::new_err(format!(
            "`/` would round these {dtype}; cast them, or use the op \"Div\""
        ))),
    }
}

/// A Python number as a scalar of `dtype`, which it must fit.
pub(crate) fn scalar(number: &Bound<PyAny>, dtype: DType, device: &Device) -> PyResult<AnyTensor> {
    macro_rules! of {
        ($value:expr) => {{
            let value = $value;
            on_device(number.py(), || eager::Tensor::scalar(device, value).map(AnyTensor::from))
        }};
    }
    let float = |largest: f64| match number.extract::<f64>()? {
        value if value.is_finite() && value.abs() > largest => {
            Err(PyOverflowError::new_err(format!("{number} does not fit {dtype}")))
        }
        value => Ok(value),
    };
    match dtype {
        DType::F64 => of!(number.extract::<f64>()?),
        DType::F32 => of!(float(f32::MAX.into())? as f32),
        DType::F16 => of!(f16::from_f64(float(f16::MAX.into())?)),
        DType::BF16 => of!(bf16::from_f64(float(bf16::MAX.into())?)),
        DType::I64 => of!(number.extract::<i64>()?),
        DType::I32 => of!(number.extract::<i32>()?),
        DType::I16 => of!(number.extract::<i16>()?),
        DType::I8 => of!(number.extract::<i8>()?),
        DType::U64 => of!(number.extract::<u64>()?),
        DType::U32 => of!(number.extract::<u32>()?),
        DType::U16 => of!(number.extract::<u16>()?),
        DType::U8 => of!(number.extract::<u8>()?),
        DType::BOOL => of!(number.extract::<bool>()?),
        _ => match number.cast::<PyComplex>() {
            Ok(complex) => of!(Complex32::new(complex.real() as f32, complex.imag() as f32)),
            Err(_) => of!(Complex32::new(number.extract()?, 0.0)),
        },
    }
}
