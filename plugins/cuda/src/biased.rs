//! A product and its bias in one kernel, by cuBLASLt, which comes with cuBLAS and takes its handle.
#![allow(unsafe_code)]

use crate::blas::{Gemm, Input, Operand, cublas, data_type, functions};
use crate::stream::{Address, Current};
use cudarc::cublas::sys::{cublasComputeType_t, cublasHandle_t, cublasOperation_t, cudaDataType};
use cudarc::cublaslt::sys::{
    cublasLtEpilogue_t, cublasLtMatmulAlgo_t, cublasLtMatmulDescAttributes_t as Attribute,
    cublasLtMatmulPreferenceAttributes_t as Wish, cublasLtReductionScheme_t,
};
use plugdock_sdk::{Code, DType, Result};
use std::ffi::c_void;
use std::ptr::{null_mut, without_provenance_mut};

/// The description of a product, of a matrix, or of wishes for the algorithm.
type Raw = *mut c_void;

/// `cublasLtMatmulHeuristicResult_t`. The rest has a status, which a newer library may have more codes for.
#[repr(C)]
struct Choice {
    algorithm: cublasLtMatmulAlgo_t,
    rest: [u64; 4],
}

functions! {
    cublasLtMatmulDescCreate(*mut Raw, cublasComputeType_t, cudaDataType);
    cublasLtMatmulDescDestroy(Raw);
    cublasLtMatmulDescSetAttribute(Raw, Attribute, Input, usize);
    cublasLtMatrixLayoutCreate(*mut Raw, cudaDataType, u64, u64, i64);
    cublasLtMatrixLayoutDestroy(Raw);
    cublasLtMatmulPreferenceCreate(*mut Raw);
    cublasLtMatmulPreferenceDestroy(Raw);
    cublasLtMatmulPreferenceSetAttribute(Raw, Wish, Input, usize);
    cublasLtMatmulAlgoGetHeuristic(cublasHandle_t, Raw, Raw, Raw, Raw, Raw, Raw, i32, *mut Choice, *mut i32);
    cublasLtMatmul(
        cublasHandle_t, Raw, Input, Input, Raw, Input, Raw, Input, Input, Raw, *mut c_void, Raw,
        *const cublasLtMatmulAlgo_t, *mut c_void, usize, *mut c_void
    );
}

/// A description, with the function that frees it.
struct Owned(Raw, unsafe extern "C" fn(Raw) -> u32);

impl Owned {
    fn made(
        destroy: unsafe extern "C" fn(Raw) -> u32,
        create: impl FnOnce(&mut Raw) -> Result<()>,
    ) -> Result<Self> {
        let mut raw = null_mut();
        create(&mut raw).map(|()| Self(raw, destroy))
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: it is ours, and a product that was given it has read it by now.
        unsafe { self.1(self.0) };
    }
}

pub(crate) struct Biased(Functions);

impl Biased {
    /// The loader also finds the functions of what `file` depends on.
    pub(crate) fn load(file: &str) -> Result<Self> {
        Functions::load(file).map(Self)
    }

    pub(crate) fn takes(dtype: DType) -> bool {
        [DType::F32, DType::F16, DType::BF16].contains(&dtype)
    }

    /// As in cuBLAS, it is asked for the transpose, whose rows are our columns.
    pub(crate) fn multiply(
        &self,
        handle: cublasHandle_t,
        current: &Current,
        gemm: &Gemm,
        allows_tf32: bool,
        workspace: (Address, usize),
    ) -> Result<()> {
        let (Self(lt), unsuited) =
            (self, || Code::Unimplemented.because("the product does not suit cuBLASLt"));
        let (kind, bias) = data_type(gemm.dtype)
            .zip(gemm.bias)
            .filter(|_| Self::takes(gemm.dtype))
            .ok_or_else(unsuited)?;
        let compute = match gemm.dtype {
            DType::F32 if allows_tf32 => cublasComputeType_t::CUBLAS_COMPUTE_32F_FAST_TF32,
            _ => cublasComputeType_t::CUBLAS_COMPUTE_32F,
        };
        let turn = |operand: Operand| if operand.is_transposed { cublasOperation_t::CUBLAS_OP_T } else { cublasOperation_t::CUBLAS_OP_N } as u32;
        let pointer = |address: Address| without_provenance_mut::<c_void>(address as usize);
        let ([m, n, k], factors) = (
            [gemm.columns, gemm.rows, gemm.depth].map(|size| size as u64),
            [gemm.alpha as f32, 0.0],
        );
        // SAFETY: each attribute has the type that cublasLt.h gives it, and all host memory is read before a call returns.
        unsafe {
            let layout = |is_transposed, rows, columns| {
                let (rows, columns) = if is_transposed { (columns, rows) } else { (rows, columns) };
                Owned::made(lt.cublasLtMatrixLayoutDestroy, |raw| {
                    cublas!(lt, cublasLtMatrixLayoutCreate(raw, kind, rows, columns, rows as i64))
                })
            };
            let (b, a, output) = (
                layout(gemm.b.is_transposed, m, k)?,
                layout(gemm.a.is_transposed, k, n)?,
                layout(false, m, n)?,
            );
            let product = Owned::made(lt.cublasLtMatmulDescDestroy, |raw| {
                cublas!(lt, cublasLtMatmulDescCreate(raw, compute, cudaDataType::CUDA_R_32F))
            })?;
            for (attribute, value) in [
                (Attribute::CUBLASLT_MATMUL_DESC_TRANSA, &turn(gemm.b).to_ne_bytes()[..]),
                (Attribute::CUBLASLT_MATMUL_DESC_TRANSB, &turn(gemm.a).to_ne_bytes()),
                (
                    Attribute::CUBLASLT_MATMUL_DESC_EPILOGUE,
                    &(cublasLtEpilogue_t::CUBLASLT_EPILOGUE_BIAS as u32).to_ne_bytes(),
                ),
                (Attribute::CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias.to_ne_bytes()),
            ] {
                cublas!(
                    lt,
                    cublasLtMatmulDescSetAttribute(
                        product.0,
                        attribute,
                        value.as_ptr().cast(),
                        value.len()
                    )
                )?;
            }
            let wishes = Owned::made(lt.cublasLtMatmulPreferenceDestroy, |raw| {
                cublas!(lt, cublasLtMatmulPreferenceCreate(raw))
            })?;
            // Otherwise it may add up partial sums of a half type in that type.
            let in_full = cublasLtReductionScheme_t::CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE as u32;
            for (wish, value) in [
                (Wish::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace.1.to_ne_bytes()[..]),
                (Wish::CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &in_full.to_ne_bytes()),
            ] {
                cublas!(
                    lt,
                    cublasLtMatmulPreferenceSetAttribute(
                        wishes.0,
                        wish,
                        value.as_ptr().cast(),
                        value.len()
                    )
                )?;
            }
            // cuBLASLt remembers what it chose for a shape, so asking each time is cheap.
            let (mut choice, mut found) = (std::mem::zeroed::<Choice>(), 0);
            cublas!(
                lt,
                cublasLtMatmulAlgoGetHeuristic(
                    handle,
                    product.0,
                    b.0,
                    a.0,
                    output.0,
                    output.0,
                    wishes.0,
                    1,
                    &mut choice,
                    &mut found
                )
            )?;
            if found == 0 {
                return Err(unsuited());
            }
            let ([alpha, beta], result) = (
                factors.each_ref().map(|factor| (&raw const *factor).cast()),
                pointer(gemm.output),
            );
            cublas!(
                lt,
                cublasLtMatmul(
                    handle,
                    product.0,
                    alpha,
                    pointer(gemm.b.address),
                    b.0,
                    pointer(gemm.a.address),
                    a.0,
                    beta,
                    result,
                    output.0,
                    result,
                    output.0,
                    &choice.algorithm,
                    pointer(workspace.0),
                    workspace.1,
                    current.stream().cast()
                )
            )
        }
    }
}
