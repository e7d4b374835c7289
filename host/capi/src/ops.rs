//! Ops: a name and its attributes. One thread at a time may set them, and then any number may run the op.

use crate::arguments::*;
use crate::devices::NamedDevice;
use crate::errors::guarded;
use plugdock::eager::{self, AnyTensor};
use plugdock::sdk::abi;
use plugdock::{Attribute, DType, Device, Result};

pub struct OwnedOp {
    name: String,
    attributes: Vec<(String, Attribute)>,
    device: Option<Device>,
}

fn set(
    op: Option<&mut OwnedOp>,
    name: Text,
    value: impl FnOnce() -> Result<Attribute>,
) -> abi::Code {
    guarded(|| {
        let (op, name, value) = (required(op, "op")?, name.utf8("name")?, value()?);
        op.attributes.retain(|(other, _)| other != name);
        op.attributes.push((name.to_owned(), value));
        Ok(())
    })
}

/// Makes the op with this name, such as "MatMul". It and its attributes are checked when it runs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_op_new(name: Text, op: *mut *mut OwnedOp) -> abi::Code {
    let make = || {
        Ok(OwnedOp { name: name.utf8("name")?.to_owned(), attributes: Vec::new(), device: None })
    };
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
            let inputs = slice(inputs, input_count, "inputs").and_then(|inputs| {
                inputs
                    .iter()
                    .map(|input| required(input.as_ref(), "inputs"))
                    .collect::<Result<Vec<_>>>()
            });
            (inputs, cleared(outputs, output_count, "outputs")?)
        };
        require!(op);
        let ready = op
            .attributes
            .iter()
            .fold(eager::Op::new(&op.name), |op, (name, value)| op.with(name, value.clone()));
        let results = op.device.iter().fold(ready, eager::Op::on).run_all(&inputs?)?;
        if results.len() < outputs.len() {
            return Err(invalid(format_args!(
                "{} has {} outputs, not {output_count}",
                op.name,
                results.len()
            )));
        }
        outputs
            .iter_mut()
            .zip(results)
            .for_each(|(slot, result)| *slot = Box::into_raw(Box::new(result)));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn plugdock_op_free(op: Option<Box<OwnedOp>>) {
    dispose(op);
}
