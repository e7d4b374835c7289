//! A tensor's first few elements as text.

use half::{bf16, f16};
use plugdock_sdk::DType as T;

pub(crate) const SHOWN: usize = 8;

pub(crate) fn values(dtype: T, bytes: &[u8], has_more: bool) -> String {
    let shown = bytes.chunks(dtype.size()).map(|bytes| element(dtype, bytes));
    format!("[{}]", shown.chain(has_more.then(|| "...".into())).collect::<Vec<_>>().join(", "))
}

fn element(dtype: T, bytes: &[u8]) -> String {
    let bits = bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
    let unused = 64 - 8 * bytes.len();
    match dtype {
        T::F64 => format!("{:?}", f64::from_bits(bits)),
        T::F32 => format!("{:?}", f32::from_bits(bits as u32)),
        T::F16 => format!("{:?}", f16::from_bits(bits as u16)),
        T::BF16 => format!("{:?}", bf16::from_bits(bits as u16)),
        T::COMPLEX64 => {
            format!("{:?}{:+?}i", f32::from_bits(bits as u32), f32::from_bits((bits >> 32) as u32))
        }
        T::BOOL => (bits != 0).to_string(),
        T::I64 | T::I32 | T::I16 | T::I8 => ((bits << unused) as i64 >> unused).to_string(),
        _ => bits.to_string(),
    }
}
