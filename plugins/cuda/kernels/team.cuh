// Work along the middle axis of [outer, length, inner]. A team of threads takes each line.
#pragma once
#include "launch.cuh"

struct Lines {
    // outer × inner
    i64 count;
    i64 length, inner;
    // The threads of a team: a power of two, up to a block.
    i64 members;
};

template <class T> INLINE T shuffled(T value, int lanes) {
    u32 words[(sizeof(T) + 3) / 4] = {};
    memcpy(words, &value, sizeof(T));
    UNROLLED for (u32 &word : words) word = __shfl_xor_sync(0xffffffff, word, lanes);
    memcpy(&value, words, sizeof(T));
    return value;
}

// Neighbouring threads read neighbouring elements: of one line if `inner` is 1, and else of neighbouring lines.
struct Team {
    int members, teams, spacing, member, slot;

    INLINE explicit Team(const Lines &lines) : members(int(lines.members)), teams(BLOCK / members) {
        spacing = lines.inner == 1 ? 1 : teams;
        member = threadIdx.x / spacing % members;
        slot = lines.inner == 1 ? threadIdx.x / members : threadIdx.x % teams;
    }

    // Gives each member the merger of all their values. The whole block must call it.
    template <class T, class Merge> INLINE T merged(T value, Merge merge) const {
        __shared__ T board[BLOCK];
        ROLLED for (int distance = spacing; distance < spacing * members; distance *= 2) {
            T other;
            if (distance < 32) {
                other = shuffled(value, distance);
            } else {
                board[threadIdx.x] = value;
                __syncthreads();
                other = board[threadIdx.x ^ distance];
                __syncthreads();
            }
            value = merge(value, other);
        }
        return value;
    }
};

// Whole blocks go round, so the last teams may get an index past the end.
#define FOR_EACH_LINE(index, team, count)                                               \
    ROLLED for (i64 index = i64(blockIdx.x) * team.teams + team.slot; index - team.slot < (count); \
                index += i64(gridDim.x) * team.teams)

INLINE i64 start_of(const Lines &lines, i64 line) {
    i64 outer = u64(line) / u64(lines.inner);
    return line + outer * (lines.length - 1) * lines.inner;
}
