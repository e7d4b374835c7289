// Each warp runs as far ahead as its barriers allow, and each launch turns the order round. So a barrier that is
// missing gives wrong data, and one that only some threads reach is found out.
#include "fibres.h"
#include "stand_in.h"

#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

Dimension threadIdx, blockIdx, gridDim;

namespace {

constexpr unsigned WARP = 32;
constexpr size_t STACK = 64 << 10;

enum Stop { SHUFFLE, BARRIER, END };

struct Fibre {
    jmp_buf place;
    Stop stop;
    unsigned offered, distance, received;
};

Fibre fibres[MOST_THREADS];
jmp_buf scheduler;
const Kernel *kernel;
const void *parameters;
bool is_backwards;

// Unlike swapcontext, it makes no system call.
__attribute__((noinline)) void jump(jmp_buf from, jmp_buf to) {
    if (_setjmp(from) == 0) _longjmp(to, 1);
}

void pause(Stop stop) {
    fibres[threadIdx.x].stop = stop;
    jump(fibres[threadIdx.x].place, scheduler);
}

void serve() {
    for (;;) {
        pause(END);
        kernel->body(parameters);
    }
}

// Runs the fibre of `threadIdx` up to its first pause.
__attribute__((noinline)) void start_fibre() {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {mmap(nullptr, STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 0, STACK};
    makecontext(&context, serve, 0);
    if (_setjmp(scheduler) == 0) setcontext(&context);
}

unsigned in_order(unsigned step, unsigned count) { return is_backwards ? count - 1 - step : step; }

// Until the whole warp is at a barrier or at its end.
Stop run_warp(unsigned first, unsigned lanes) {
    for (Fibre *warp = fibres + first;;) {
        for (unsigned step = 0; step < lanes; step++) {
            threadIdx.x = first + in_order(step, lanes);
            jump(scheduler, fibres[threadIdx.x].place);
        }
        for (unsigned lane = 0; lane < lanes; lane++) {
            require(warp[lane].stop == warp->stop, "only some threads of a warp reach a barrier or a shuffle");
        }
        if (warp->stop != SHUFFLE) return warp->stop;
        require(lanes == WARP, "a shuffle names lanes that do not exist");
        for (unsigned lane = 0; lane < lanes; lane++) warp[lane].received = warp[lane ^ warp[lane].distance].offered;
    }
}

void run_block(unsigned threads) {
    for (unsigned warps = (threads + WARP - 1) / WARP, ended = 0; ended == 0;) {
        for (unsigned step = 0; step < warps; step++) {
            unsigned first = in_order(step, warps) * WARP;
            ended += run_warp(first, std::min(WARP, threads - first)) == END;
        }
        require(ended == 0 || ended == warps, "only some warps of a block reach a barrier");
    }
}

} // namespace

void __syncthreads() { pause(BARRIER); }

unsigned __shfl_xor_sync(unsigned mask, unsigned value, int distance) {
    require(mask == 0xffffffff && unsigned(distance) < WARP, "a shuffle must be within one whole warp");
    Fibre &fibre = fibres[threadIdx.x];
    fibre.offered = value;
    fibre.distance = distance;
    pause(SHUFFLE);
    return fibre.received;
}

void run_grid(const Kernel &chosen, const void *given, unsigned blocks, unsigned threads) {
    static unsigned started = 0;
    for (; started < threads; started++) threadIdx.x = started, start_fibre();
    kernel = &chosen;
    parameters = given;
    is_backwards = !is_backwards;
    gridDim.x = blocks;
    for (unsigned step = 0; step < blocks; step++) {
        blockIdx.x = in_order(step, blocks);
        run_block(threads);
    }
}
