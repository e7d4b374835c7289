// Running a kernel on the CPU, with a fibre for each thread of a block.
#pragma once

#include <stddef.h>

constexpr unsigned MOST_THREADS = 1024;

struct Kernel {
    void (*body)(const void *parameters);
    size_t parameter_bytes;
};

bool register_kernel(const char *name, Kernel kernel);
void run_grid(const Kernel &kernel, const void *parameters, unsigned blocks, unsigned threads);

struct Dimension {
    unsigned x;
};
// Only one thread of one kernel runs at a time.
extern Dimension threadIdx, blockIdx, gridDim;

void __syncthreads();
unsigned __shfl_xor_sync(unsigned mask, unsigned value, int distance);
