//! The product of `f32` matrices for fused steps. A micro-kernel keeps a few rows of one panel's sums in registers.
#![allow(unsafe_code)]

use crate::matrix::Tile;
use crate::prefetch::{CACHE_LINE, prefetch};
use pulp::{Arch, Simd, WithSimd};
use std::ptr::null;

/// How many rows the micro-kernel has at most.
pub(crate) const ROWS: usize = 6;
/// The widest panel: four vectors of AVX-512.
const WIDEST: usize = 64;
/// So much of the depth is summed at once, so that those parts of A and of two panels stay in the second cache.
const DEEPEST: usize = 768;

/// The processor's vector instructions.
#[derive(Clone, Copy)]
pub(crate) struct Vectors {
    arch: Arch,
    lanes: usize,
    width: usize,
}

/// The matrix A, whose rows are `stride` apart.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub(crate) values: &'a [f32],
    pub(crate) stride: usize,
}

/// The matrix B. Its rows are padded to whole vectors.
#[derive(Clone, Copy)]
pub(crate) struct Panels<'a> {
    values: &'a [f32],
    depth: usize,
    row_stride: usize,
    panel_stride: usize,
}

impl<'a> Panels<'a> {
    pub(crate) fn packed(values: &'a [f32], depth: usize, width: usize) -> Self {
        Self { values, depth, row_stride: width, panel_stride: depth * width }
    }

    /// A row-major matrix as it lies.
    pub(crate) fn unpacked(rows: Rows<'a>, depth: usize, width: usize) -> Self {
        Self { values: rows.values, depth, row_stride: rows.stride, panel_stride: width }
    }

    pub(crate) fn skip(self, panels: usize) -> Self {
        Self { values: &self.values[panels * self.panel_stride..], ..self }
    }
}

/// What is done to the sums before they are stored, in this order. Both lists start at the tile's first element.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extras<'a> {
    pub(crate) biases: Option<&'a [f32]>,
    /// Its rows are as far apart as the tile's.
    pub(crate) addends: Option<&'a [f32]>,
    pub(crate) rectifies: bool,
}

impl Vectors {
    /// `None` if the processor has none.
    pub(crate) fn detect() -> Option<Self> {
        struct Sizes;
        impl WithSimd for Sizes {
            type Output = (usize, usize);

            fn with_simd<S: Simd>(self, _: S) -> Self::Output {
                (S::F32_LANES, S::F32_LANES * most_vectors::<S>())
            }
        }
        let arch = Arch::new();
        let (lanes, width) = arch.dispatch(Sizes);
        (lanes > 1 && width <= WIDEST).then_some(Self { arch, lanes, width })
    }

    pub(crate) fn lanes(self) -> usize {
        self.lanes
    }

    /// How many columns a panel has.
    pub(crate) fn width(self) -> usize {
        self.width
    }

    /// Sets `tile` to `a` × `b`, with the extras.
    pub(crate) fn multiply(self, tile: &mut Tile<f32>, a: Rows, b: Panels, extras: Extras) {
        let ([rows, columns], depth) = ([0, 1].map(|axis| tile.range(axis).len()), b.depth);
        let ((sums, stride), last_panel) =
            (tile.raw_parts(), columns.saturating_sub(1) / self.width);
        assert!(rows > 0 && columns > 0 && depth > 0);
        let end = |lines: usize, stride, rest| lines.saturating_mul(stride).saturating_add(rest);
        assert!(a.values.len() >= end(rows - 1, a.stride, depth));
        let reach = |panel: usize| {
            let width = (columns - panel * self.width).min(self.width).next_multiple_of(self.lanes);
            end(panel, b.panel_stride, end(depth - 1, b.row_stride, width))
        };
        assert!(b.values.len() >= reach(last_panel).max(reach(last_panel.saturating_sub(1))));
        assert!(extras.biases.is_none_or(|biases| biases.len() >= columns));
        assert!(
            extras.addends.is_none_or(|addends| addends.len() >= end(rows - 1, stride, columns))
        );
        let (bands, span) = (rows.div_ceil(ROWS), depth.div_ceil(depth.div_ceil(DEEPEST)));
        // Each band fetches its share of what comes next from memory, while it computes from the cache.
        let fetch_step = (4 * b.row_stride).div_ceil(bands).min(2 * CACHE_LINE);
        for start in (0..depth).step_by(span) {
            let (len, is_last) = (span.min(depth - start), start + span >= depth);
            let block = |panel: usize, start| {
                b.values.as_ptr().wrapping_add(panel * b.panel_stride + start * b.row_stride)
            };
            for (panel, column) in (0..columns).step_by(self.width).enumerate() {
                let next = if panel < last_panel || is_last {
                    block(panel + 1, if panel < last_panel { start } else { 0 })
                } else {
                    block(0, start + span)
                };
                let mut row = 0;
                for band in 0..bands {
                    let (height, at) =
                        (rows / bands + usize::from(band < rows % bands), row * stride + column);
                    let address = |list: Option<&[f32]>, at| {
                        list.map_or(null(), |list| list.as_ptr().wrapping_add(at))
                    };
                    let job = Job {
                        a: (a.values.as_ptr().wrapping_add(row * a.stride + start), a.stride),
                        b: (block(panel, start), b.row_stride),
                        depth: len,
                        first_terms: if start == 0 {
                            (address(extras.biases, column), 0)
                        } else {
                            (sums.wrapping_add(at).cast_const(), stride)
                        },
                        addends: address(extras.addends.filter(|_| is_last), at),
                        rectifies: extras.rectifies && is_last,
                        sums: (sums.wrapping_add(at), stride),
                        fetched: (next.wrapping_byte_add(band * len * fetch_step), fetch_step),
                    };
                    // SAFETY: the assertions above cover all that it reads, and it writes inside the tile.
                    unsafe { self.take(&job, height, self.width.min(columns - column)) };
                    row += height;
                }
            }
        }
    }

    /// # Safety
    ///
    /// The job's lists have this many rows and columns, and B's rows have whole vectors.
    #[inline]
    unsafe fn take(self, job: &Job, rows: usize, columns: usize) {
        let vectors = columns.div_ceil(self.lanes);
        // SAFETY: the caller's promise. The spare tile has room for whole vectors.
        unsafe {
            if vectors * self.lanes == columns {
                return self.dispatch(job, rows, vectors);
            }
            let mut spare = [[0.0; WIDEST]; ROWS];
            let sums = (spare.as_mut_ptr().cast(), WIDEST);
            let bare =
                Job { first_terms: (null(), 0), addends: null(), rectifies: false, sums, ..*job };
            self.dispatch(&bare, rows, vectors);
            for (row, sums) in spare.iter().enumerate().take(rows) {
                for (column, sum) in sums.iter().enumerate().take(columns) {
                    let term = |list: *const f32, stride| {
                        if list.is_null() { 0.0 } else { list.add(row * stride + column).read() }
                    };
                    let sum = sum
                        + term(job.first_terms.0, job.first_terms.1)
                        + term(job.addends, job.sums.1);
                    job.sums
                        .0
                        .add(row * job.sums.1 + column)
                        .write(if job.rectifies && sum < 0.0 { 0.0 } else { sum });
                }
            }
        }
    }

    /// # Safety
    ///
    /// The job's lists have this many rows and vectors.
    #[inline(never)]
    unsafe fn dispatch(self, job: &Job, rows: usize, vectors: usize) {
        macro_rules! by_size {
            ($($rows:literal)*) => {
                match (rows, vectors) {
                    $(($rows, 1) => self.arch.dispatch(Micro::<$rows, 1>(job)),
                    ($rows, 2) => self.arch.dispatch(Micro::<$rows, 2>(job)),
                    ($rows, 3) => self.arch.dispatch(Micro::<$rows, 3>(job)),
                    ($rows, 4) => self.arch.dispatch(Micro::<$rows, 4>(job)),)*
                    _ => unreachable!(),
                }
            };
        }
        by_size!(1 2 3 4 5 6)
    }
}

/// The sums of six rows, a row of B and one factor must fit in the registers.
const fn most_vectors<S: Simd>() -> usize {
    if S::REGISTER_COUNT >= 32 { 4 } else { 2 }
}

/// Each address comes with the distance between its rows.
#[derive(Clone, Copy)]
struct Job {
    a: (*const f32, usize),
    b: (*const f32, usize),
    depth: usize,
    /// Null for zeros.
    first_terms: (*const f32, usize),
    /// Null for none. Its rows lie as those of the sums do.
    addends: *const f32,
    rectifies: bool,
    sums: (*mut f32, usize),
    /// Any address, with the bytes to go on by for each row of B. It is only a hint to the cache.
    fetched: (*const f32, usize),
}

/// Only `Vectors::dispatch` makes one, for a job that has these sizes.
struct Micro<'a, const HEIGHT: usize, const VECTORS: usize>(&'a Job);

impl<const HEIGHT: usize, const VECTORS: usize> WithSimd for Micro<'_, HEIGHT, VECTORS> {
    type Output = ();

    #[inline(always)]
    #[allow(
        clippy::needless_range_loop,
        reason = "the loops are unrolled, and their indices name registers"
    )]
    fn with_simd<S: Simd>(self, simd: S) {
        if const { S::F32_LANES == 1 || VECTORS > most_vectors::<S>() } {
            unreachable!();
        }
        let Job { a: (mut a, a_stride), b: (mut b, b_stride), sums: (output, stride), .. } =
            *self.0;
        let (zero, (mut fetched, fetch_step)) = (simd.splat_f32s(0.0), self.0.fetched);
        let mut sums = [[zero; VECTORS]; HEIGHT];
        // SAFETY: the job has these sizes.
        unsafe {
            let (first_terms, first_stride) = self.0.first_terms;
            if !first_terms.is_null() {
                for row in 0..HEIGHT {
                    sums[row] = first_terms
                        .add(row * first_stride)
                        .cast::<[S::f32s; VECTORS]>()
                        .read_unaligned();
                }
            }
            for _ in 0..self.0.depth {
                prefetch(fetched);
                prefetch(fetched.wrapping_byte_add(CACHE_LINE));
                let line = b.cast::<[S::f32s; VECTORS]>().read_unaligned();
                for row in 0..HEIGHT {
                    let factor = simd.splat_f32s(a.add(row * a_stride).read());
                    for vector in 0..VECTORS {
                        sums[row][vector] =
                            simd.mul_add_e_f32s(factor, line[vector], sums[row][vector]);
                    }
                }
                (a, b, fetched) = (
                    a.wrapping_add(1),
                    b.wrapping_add(b_stride),
                    fetched.wrapping_byte_add(fetch_step),
                );
            }
            for row in 0..HEIGHT {
                for vector in 0..VECTORS {
                    let (mut sum, at) = (sums[row][vector], row * stride + vector * S::F32_LANES);
                    if !self.0.addends.is_null() {
                        sum = simd.add_f32s(
                            sum,
                            self.0.addends.add(at).cast::<S::f32s>().read_unaligned(),
                        );
                    }
                    if self.0.rectifies {
                        sum = simd.select_f32s(simd.less_than_f32s(sum, zero), zero, sum);
                    }
                    output.add(at).cast::<S::f32s>().write_unaligned(sum);
                }
            }
        }
    }
}
