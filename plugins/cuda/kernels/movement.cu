// Moving elements about. The unit is as many bytes as move together, whatever their type.
#include "layout.cuh"

// The layout's first strides are the input's, and its second the output's.
struct Copy {
    void *output;
    const void *input;
    i64 count;
    Layout layout;
};

template <class Unit> INLINE void copy(const Copy &job) {
    FOR_EACH(index, 0, job.count) {
        Offsets offsets = locate(job.layout, index);
        static_cast<Unit *>(job.output)[offsets.of[1]] = static_cast<const Unit *>(job.input)[offsets.of[0]];
    }
}
#define COPY(Unit) KERNEL(copy_##Unit, Copy) { copy<Unit>(arguments); }
UNSIGNED(COPY) COPY(u128)

constexpr int TILE = 32;

// Matrices whose rows are neighbours in the input, and whose columns are neighbours in the output.
struct Transpose {
    void *output;
    const void *input;
    i64 matrices, rows, columns;
    // From one column to the next in the input, and from one row to the next in the output.
    i64 input_stride, output_stride;
    Layout batch;
};

// By way of shared memory, so that both the reads and the writes are coalesced.
template <class Unit> INLINE void transpose(const Transpose &job) {
    // The spare column puts a column's elements in different banks.
    __shared__ Unit tile[TILE][TILE + 1];
    i64 down = (job.rows + TILE - 1) / TILE, across = (job.columns + TILE - 1) / TILE;
    int lane = threadIdx.x % TILE;
    ROLLED for (i64 index = blockIdx.x; index < job.matrices * down * across; index += gridDim.x) {
        i64 top = index / across % down * TILE, left = index % across * TILE;
        Offsets offsets = locate(job.batch, index / across / down);
        const Unit *input = static_cast<const Unit *>(job.input) + offsets.of[0];
        Unit *output = static_cast<Unit *>(job.output) + offsets.of[1];
        UNROLLED for (int step = 0; step < TILE; step += BLOCK / TILE) {
            int column = step + threadIdx.x / TILE;
            if (top + lane < job.rows && left + column < job.columns) {
                tile[column][lane] = input[(left + column) * job.input_stride + top + lane];
            }
        }
        __syncthreads();
        UNROLLED for (int step = 0; step < TILE; step += BLOCK / TILE) {
            int row = step + threadIdx.x / TILE;
            if (top + row < job.rows && left + lane < job.columns) {
                output[(top + row) * job.output_stride + left + lane] = tile[lane][row];
            }
        }
        __syncthreads();
    }
}
#define TRANSPOSE(Unit) KERNEL(transpose_##Unit, Transpose) { transpose<Unit>(arguments); }
UNSIGNED(TRANSPOSE)
