#include <simd.h>
#include <slave.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))

enum { STREAMS = 4, PLANE = (BOX_X + 2) * (BOX_Z + 2) + 4 * STREAMS };  // the last may overhang

float grids[2][Y + 2][X + 2][Z + 2], weights[7];

__thread_local float w[7], planes[4][PLANE], results[2][PLANE];
__thread_local volatile int got, put;

// A plane is taken as one flat array, in which each neighbour lies a fixed distance away.
static void apply(const float* low, const float* own, const float* high, float* result, int pitch,
                  int size) {
    const float* terms[7] = {own, low, high, own - pitch, own + pitch, own - 1, own + 1};
    for (int at = pitch + 1; at < size - pitch - 1; at += 4 * STREAMS) {
        floatv4 sums[STREAMS], cells;
#pragma unroll
        for (int term = 0; term < 7; term++) {
#pragma unroll
            for (int each = 0; each < STREAMS; each++) {
                simd_loadu(cells, terms[term] + at + 4 * each);
                sums[each] = term ? w[term] * cells + sums[each] : w[term] * cells;
            }
        }
#pragma unroll
        for (int each = 0; each < STREAMS; each++) simd_storeu(sums[each], result + at + 4 * each);
    }
    // A put is contiguous in the LDM, so the halo has to go.
    float* packed = result;
    for (int at = pitch + 1; at < size - pitch; at += pitch) {
        for (int z = 0; z < pitch - 2; z++) *packed++ = result[at + z];
    }
}

static void do_box(int step, int y, int x, int z) {
    const int ys = MIN(BOX_Y, Y - y), xs = MIN(BOX_X, X - x), zs = MIN(BOX_Z, Z - z);
    const int pitch = zs + 2, size = (xs + 2) * pitch;
    got = put = 0;
    for (int plane = 0; plane < ys + 3; plane++) {
        if (plane < ys + 2) {
            athread_get(PE_MODE, &grids[step % 2][y + plane][x][z], planes[plane % 4], 4 * size,
                        &got, 0, 4 * (Z - zs), 4 * pitch);
        }
        if (plane < 3) continue;
        const int done = plane - 3;
        while (got < plane || put < done - 1);
        apply(planes[done % 4], planes[(done + 1) % 4], planes[(done + 2) % 4], results[done % 2],
              pitch, size);
        athread_put(PE_MODE, results[done % 2], &grids[1 - step % 2][y + done + 1][x + 1][z + 1],
                    4 * xs * zs, &put, 4 * (Z + 2 - zs), 4 * zs);
    }
    while (put != ys);
}

void work(void) {
    athread_get(PE_MODE, weights, w, sizeof w, &got, 0, 0, 0);
    while (got != 1);
    for (int step = 0; step < STEPS; step++) {
        if (step) athread_syn(ARRAY_SCOPE, 0xFFFF);
        if (_ROW * BOX_Y >= Y) continue;
        for (int x = _COL * BOX_X; x < X; x += WIDTH * BOX_X) {
            for (int z = 0; z < Z; z += BOX_Z) do_box(step, _ROW * BOX_Y, x, z);
        }
    }
}
