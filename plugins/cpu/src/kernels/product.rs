//! Matrix products.

use super::binary::broadcast;
use super::cast::widened;
use super::{Kernel, Ops, filling, giving};
use crate::element::{Element, with_type};
use crate::machine::Run;
use crate::matrix::{Matrix, Tile};
use crate::memory::elements;
use crate::number::Number;
use num_complex::Complex32;
use plugdock_sdk::layout::{Axes, View};
use plugdock_sdk::{DType, OpRequest, Result, Tensor};

pub(super) const OPS: Ops = &[("MatMul", widened!(matmul)), ("Gemm", widened!(gemm))];

/// How many multiplications make a task that is worth another thread's while.
const LEAST_WORK: usize = 1 << 18;
/// How many a task has at most, so that a call can be cancelled.
const MOST_WORK: usize = 1 << 32;

/// With no more rows of A than this, the time goes into fetching B from memory.
const FEW_ROWS: usize = 32;
/// `gemm` then reads B down its columns, which the prefetcher follows only for this many rows at once.
const SLAB: usize = 32;

trait Factor: Number {
    fn from_real(value: f64) -> Self;

    /// Sets `tile` to `scale` × `a` × `b`, plus `kept` × itself if that is given.
    fn multiply(
        _: Run,
        tile: &mut Tile<Self>,
        a: Matrix<Self>,
        b: Matrix<Self>,
        scale: Self,
        kept: Option<Self>,
    ) {
        let [rows, depth] = a.shape();
        if !(2..=FEW_ROWS).contains(&rows) || depth <= SLAB || b.row(0).is_none() {
            return tile.multiply(a, b, scale, kept);
        }
        for start in (0..depth).step_by(SLAB) {
            let span = start..depth.min(start + SLAB);
            tile.multiply(
                a.part(1, span.clone()),
                b.part(0, span),
                scale,
                if start == 0 { kept } else { Some(Self::ONE) },
            );
        }
    }
}

impl Factor for f32 {
    fn from_real(value: f64) -> Self {
        value as f32
    }
}

impl Factor for f64 {
    fn from_real(value: f64) -> Self {
        value
    }
}

impl Factor for Complex32 {
    fn from_real(value: f64) -> Self {
        Self::new(value as f32, 0.0)
    }
}

macro_rules! integer_factors {
    ($($type:ty)*) => {$(
        impl Factor for $type {
            fn from_real(value: f64) -> Self {
                value as Self
            }

            fn multiply(run: Run, tile: &mut Tile<Self>, a: Matrix<Self>, b: Matrix<Self>, scale: Self, kept: Option<Self>) {
                run.vectorised(#[inline(always)] || multiply_plainly(tile, a, b, scale, kept.unwrap_or(0)));
            }
        }
    )*};
}

integer_factors!(i64 i32 u64 u32);

#[inline(always)]
fn multiply_plainly<T: Number>(tile: &mut Tile<T>, a: Matrix<T>, b: Matrix<T>, scale: T, kept: T) {
    let [rows, depth] = a.shape();
    for row in 0..rows {
        let output = tile.row(row);
        output.iter_mut().for_each(|out| *out = out.times(kept));
        for step in 0..depth {
            let factor = a.at(row, step).times(scale);
            if let Some(values) = b.row(step) {
                for (out, value) in output.iter_mut().zip(values) {
                    *out = out.plus(factor.times(*value));
                }
            } else {
                output
                    .iter_mut()
                    .enumerate()
                    .for_each(|(column, out)| *out = out.plus(factor.times(*b.at(step, column))));
            }
        }
    }
}

/// Halves the longer side until there are enough tiles. Each tile reads its rows of A and its columns
/// of B afresh, so that wastes the least.
fn tile_size([rows, depth, columns]: [usize; 3], wanted: usize) -> [usize; 2] {
    /// Multiples of these fill the micro-kernels' vectors.
    const STEPS: [usize; 2] = [12, 16];
    let (mut size, mut count) = ([rows, columns], 1);
    loop {
        let (work, axis) =
            ((size[0] * size[1]).saturating_mul(depth), usize::from(size[1] > size[0]));
        if work < 2 * LEAST_WORK
            || size[axis] <= STEPS[axis]
            || (count >= wanted && work <= MOST_WORK)
        {
            return size;
        }
        (size[axis], count) = (size[axis].div_ceil(2).next_multiple_of(STEPS[axis]), 2 * count);
    }
}

/// Shares out `output`, which is any number of products of these sizes. `work` gets each tile with the
/// number of its product.
fn by_tiles<T: Send>(
    run: Run,
    sizes: [usize; 3],
    output: &mut [T],
    work: &(dyn Fn(usize, Tile<T>) + Sync),
) -> Result<()> {
    let [rows, depth, columns] = sizes;
    let (len, wanted) = (
        rows * columns,
        run.threads() * if run.threads() == 1 || rows <= FEW_ROWS { 1 } else { 2 },
    );
    let size = tile_size(sizes, wanted.div_ceil(output.len() / len));
    if size == [rows, columns] {
        return run.chunks(
            output,
            len * LEAST_WORK.div_ceil(len.saturating_mul(depth.max(1))),
            &|start, output| {
                for (index, output) in output.chunks_mut(len).enumerate() {
                    Tile::split(output, columns, size)
                        .for_each(|tile| work(start / len + index, tile));
                }
                Ok(())
            },
        );
    }
    let tiles = output.chunks_mut(len).enumerate().flat_map(|(index, output)| {
        Tile::split(output, columns, size).map(move |tile| (index, tile))
    });
    run.each(tiles, &|(index, tile)| {
        work(index, tile);
        Ok(())
    })
}

fn matmul(request: &OpRequest) -> Result<Kernel> {
    with_type!(T = request.dtypes()[0], summable, filling(batched::<T>))
}

fn batched<T: Factor>(
    run: Run,
    inputs: &[Tensor],
    shape: &[usize],
    output: &mut [T],
) -> Result<()> {
    let (a, b, shapes) = (
        elements::<T>(&inputs[0])?,
        elements::<T>(&inputs[1])?,
        [inputs[0].shape(), inputs[1].shape()],
    );
    let depth = shapes[0][shapes[0].len() - 1];
    let columns = if shapes[1].len() > 1 { shapes[1][shapes[1].len() - 1] } else { 1 };
    let mut batches = shapes.map(|shape| &shape[..shape.len().saturating_sub(2)]);
    let mut batch = &shape[..batches[0].len().max(batches[1].len())];
    if batches[1].iter().all(|size| *size == 1) {
        // With one B, the whole batch of A is one tall matrix.
        (batch, batches) = (&[], [&[][..]; 2]);
    }
    let axes = Axes::broadcasting(batch, batches);
    let rows = output.len() / axes.count() / columns;
    by_tiles(run, [rows, depth, columns], output, &|index, mut tile| {
        let [which_a, which_b] = axes.offsets(index).map(|offset| offset as usize);
        let a = Matrix::new(&a[which_a * rows * depth..][..rows * depth], [rows, depth], false)
            .part(0, tile.range(0));
        let b = Matrix::new(
            &b[which_b * depth * columns..][..depth * columns],
            [depth, columns],
            false,
        )
        .part(1, tile.range(1));
        T::multiply(run, &mut tile, a, b, T::ONE, None);
    })
}

#[derive(Clone, Copy)]
struct Gemm {
    alpha: f64,
    beta: f64,
    transposes: [bool; 2],
}

fn gemm(request: &OpRequest) -> Result<Kernel> {
    let (dtype, transposes) =
        (request.dtypes()[0], [request.int("transA")? != 0, request.int("transB")? != 0]);
    let gemm = Gemm { alpha: request.float("alpha")?, beta: request.float("beta")?, transposes };
    if dtype.is_float() || dtype == DType::COMPLEX64 || (gemm.alpha, gemm.beta) == (1.0, 1.0) {
        return with_type!(
            T = dtype,
            summable,
            filling(move |run, inputs, shape, output| gemm.fill::<T>(run, inputs, shape, output))
        );
    }
    with_type!(T = dtype, [I64: i64, I32: i32, U64: u64, U32: u32], scaled_in_floats::<T>(gemm))
}

impl Gemm {
    fn fill<T: Factor>(
        self,
        run: Run,
        inputs: &[Tensor],
        shape: &[usize],
        output: &mut [T],
    ) -> Result<()> {
        let (rows, depth, columns) =
            (shape[0], inputs[0].shape()[usize::from(!self.transposes[0])], shape[1]);
        let a = Matrix::new(elements::<T>(&inputs[0])?, [rows, depth], self.transposes[0]);
        let b = Matrix::new(elements::<T>(&inputs[1])?, [depth, columns], self.transposes[1]);
        let addend = inputs.get(2).filter(|_| self.beta != 0.0);
        let (addends, mut strides) = (addend.map(elements::<T>).transpose()?, [0; 2]);
        addend.iter().for_each(|c| {
            strides[2 - c.shape().len()..].copy_from_slice(View::dense(c.shape()).strides())
        });
        by_tiles(run, [rows, depth, columns], output, &|_, mut tile| {
            let (rows, columns) = (tile.range(0), tile.range(1));
            for (addends, (index, row)) in addends.iter().cycle().zip(rows.clone().enumerate()) {
                let addends = &addends[row * strides[0] as usize..];
                if strides[1] == 0 {
                    tile.row(index).fill(addends[0])
                } else {
                    tile.row(index).copy_from_slice(&addends[columns.clone()])
                }
            }
            T::multiply(
                run,
                &mut tile,
                a.part(0, rows),
                b.part(1, columns),
                T::from_real(self.alpha),
                addends.map(|_| T::from_real(self.beta)),
            );
        })
    }
}

fn scaled_in_floats<T: Factor + Element>(gemm: Gemm) -> Result<Kernel> {
    giving(move |run, inputs, spec| {
        let product = run.tensor(spec, |output| {
            Gemm { alpha: 1.0, ..gemm }.fill::<T>(run, &inputs[..2], spec.shape, output)
        })?;
        let (addend, beta) = inputs.get(2).map_or((&product, 0.0), |addend| (addend, gemm.beta));
        let scaled = |product: T, addend: T| {
            T::from_f64(gemm.alpha * product.cast::<f64>() + beta * addend.cast::<f64>())
        };
        run.tensor(spec, |output| broadcast(run, [&product, addend], spec.shape, output, scaled))
    })
}
