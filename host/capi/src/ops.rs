//! Ops: a name and its attributes.

use crate::arguments::*;
use crate::devices::NamedDevice;
use crate::errors::guarded;
use plugdock::eager::{self, AnyTensor};
use plugdock::sdk::abi;
use plugdock::{Attribute, Code, DType, Device, OpRequest, Result};
use std::ffi::c_void;
use std::ptr::from_ref;

pub struct OwnedOp {
    request: OpRequest,
    device: Option<Device>,
}

impl OwnedOp {
    pub(crate) fn of(request: OpRequest) -> Self {
        Self { request, device: None }
    }

    pub(crate) fn borrowed(&self) -> eager::Op<'_> {
        eager::Op::of(&self.request, self.device.as_ref())
    }
}

fn set(
    op: Option<&mut OwnedOp>,
    name: Text,
    value: impl FnOnce() -> Result<Attribute>,
) -> abi::Code {
    guarded(|| {
        let (op, name, value) = (required(op, "op")?, name.utf8("name")?, value()?);
        op.request = op.request.clone().with(name, value);
        Ok(())
    })
}

/// Makes the op with this name, such as "MatMul". It and its attributes are checked when it runs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_op_new(name: Text, op: *mut *mut OwnedOp) -> abi::Code {
    let make = || Ok(OwnedOp::of(OpRequest::new(name.utf8("name")?, [])));
    // SAFETY: the header's rules.
    guarded(|| unsafe { give_new(op, "op", make) })
}

/// A flag is an integer too.
#[unsafe(no_mangle)]
pub extern "C" fn plugdock_op_set_int(
    op: Option<&mut OwnedOp>,
    name: Text,
    value: i64,
) -> abi::Code {
    set(op, name, || Ok(value.into()))
}

#[unsafe(no_mangle)]
pub extern "C" fn plugdock_op_set_float(
    op: Option<&mut OwnedOp>,
    name: Text,
    value: f64,
) -> abi::Code {
    set(op, name, || Ok(value.into()))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_op_set_ints(
    op: Option<&mut OwnedOp>,
    name: Text,
    values: *const i64,
    count: usize,
) -> abi::Code {
    // SAFETY: the header's rules.
    set(op, name, || unsafe { slice(values, count, "values") }.map(Attribute::from))
}

#[unsafe(no_mangle)]
pub extern "C" fn plugdock_op_set_string(
    op: Option<&mut OwnedOp>,
    name: Text,
    value: Text,
) -> abi::Code {
    set(op, name, || value.utf8("value").map(Attribute::from))
}

#[unsafe(no_mangle)]
pub extern "C" fn plugdock_op_set_dtype(
    op: Option<&mut OwnedOp>,
    name: Text,
    value: abi::DType,
) -> abi::Code {
    set(op, name, || Ok(DType::from_raw(value).into()))
}

/// Points `data` at an attribute, until the op is changed or freed: at `count` of `int64_t`, of `double`, of
/// `char` with no NUL after them, or of `PlugdockDType`. `kind` is a `PLUGDOCK_ATTRIBUTE_*`, and tells which.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_op_get(
    op: Option<&OwnedOp>,
    name: Text,
    kind: *mut u32,
    data: *mut *const c_void,
    count: *mut usize,
) -> abi::Code {
    guarded(|| {
        // SAFETY: the header's rules.
        let (kind, data, count) = unsafe {
            (cleared(kind, 1, "kind")?, cleared(data, 1, "data")?, cleared(count, 1, "count")?)
        };
        let (op, name) = (&required(op, "op")?.request, name.utf8("name")?);
        (kind[0], data[0], count[0]) = match op.attribute(name) {
            Some(Attribute::Int(value)) => (abi::ATTRIBUTE_INT, from_ref(value).cast(), 1),
            Some(Attribute::Float(value)) => (abi::ATTRIBUTE_FLOAT, from_ref(value).cast(), 1),
            Some(Attribute::Ints(values)) => {
                (abi::ATTRIBUTE_INTS, values.as_ptr().cast(), values.len())
            }
            Some(Attribute::String(text)) => {
                (abi::ATTRIBUTE_STRING, text.as_ptr().cast(), text.len())
            }
            Some(Attribute::DType(dtype)) => (abi::ATTRIBUTE_DTYPE, from_ref(dtype).cast(), 1),
            _ => {
                return Err(
                    Code::NotFound.because(format!("{} has no attribute {name:?}", op.name()))
                );
            }
        };
        Ok(())
    })
}

/// Asks for this device, whatever the scope and the inputs say.
#[unsafe(no_mangle)]
pub extern "C" fn plugdock_op_set_device(
    op: Option<&mut OwnedOp>,
    device: Option<&NamedDevice>,
) -> abi::Code {
    guarded(|| {
        require!(op, device);
        op.device = Some(device.device.clone());
        Ok(())
    })
}

/// Runs the op, and makes handles to its first `output_count` outputs. It is an error if it has fewer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_op_run(
    op: Option<&OwnedOp>,
    inputs: *const *mut AnyTensor,
    input_count: usize,
    outputs: *mut *mut AnyTensor,
    output_count: usize,
) -> abi::Code {
    guarded(|| {
        // SAFETY: the header's rules. The inputs are taken first, since the two arrays may be one.
        let (inputs, outputs) = unsafe {
            (handles(inputs, input_count, "inputs"), cleared(outputs, output_count, "outputs")?)
        };
        require!(op);
        hand_over(outputs, op.borrowed().run_all(&refs(&inputs?))?, op.request.name())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn plugdock_op_free(op: Option<Box<OwnedOp>>) {
    dispose(op);
}
