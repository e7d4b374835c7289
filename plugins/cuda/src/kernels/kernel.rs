//! What a kernel is, and the names that its entries have.

use super::run::{Array, Run};
use plugdock_sdk::{DType, OpRequest, Result, TensorSpec};
use smallvec::{SmallVec, smallvec};

pub(super) type Arrays = SmallVec<[Array; 3]>;

/// Makes an op's outputs, given its inputs and what the host has inferred.
pub(super) type Kernel =
    Box<dyn Fn(&mut Run, &[Array], &[TensorSpec]) -> Result<Arrays> + Send + Sync>;
pub(super) type Prepare = fn(&OpRequest) -> Result<Kernel>;

/// What each file lists.
pub(super) type Ops = &'static [(&'static str, Prepare)];

/// A kernel that gives one output, of the given type and shape.
pub(super) fn giving(
    make: impl Fn(&mut Run, &[Array], TensorSpec) -> Result<Array> + Send + Sync + 'static,
) -> Result<Kernel> {
    Ok(Box::new(move |run, inputs, specs| Ok(smallvec![make(run, inputs, specs[0])?])))
}

/// The type as the kernels spell it.
pub(super) fn type_name(dtype: DType) -> &'static str {
    if dtype == DType::BOOL { "boolean" } else { dtype.name().unwrap_or_default() }
}

/// For kernels that only move this many bytes.
pub(super) fn unit_name(size: usize) -> &'static str {
    ["u8", "u16", "u32", "u64", "u128"][size.trailing_zeros() as usize]
}

/// The widest unit that divides all these lengths and addresses, given as the `or` of their bits.
pub(super) fn unit_dividing(bits: u64) -> usize {
    1 << (bits | 16).trailing_zeros()
}

pub(super) fn is_integer(dtype: DType) -> bool {
    !dtype.is_float() && dtype != DType::COMPLEX64 && dtype != DType::BOOL
}

/// For kernels that give the same bits whether an integer is signed or not.
pub(super) fn signless_name(dtype: DType) -> &'static str {
    if is_integer(dtype) { unit_name(dtype.size()) } else { type_name(dtype) }
}
