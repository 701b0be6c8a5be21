// In each step, one column of CPEs has blocks of A and one row has blocks of B. They broadcast them
// from inside the inner kernel, so each block is read from main memory once for all who use it.
#include <simd.h>
#include <slave.h>

enum {
    DEPTH = K / BLOCK_K,  // the steps that make one block of C
    ACROSS = N / (WIDTH * BLOCK_N),
    STEPS = M / (HEIGHT * BLOCK_M) * ACROSS * DEPTH,
    AHEAD = 2,  // steps by which a fetch may lead
};

double A[M][K] __attribute__((aligned(128)));
double B[K][N] __attribute__((aligned(128)));
double C[M][N] __attribute__((aligned(128)));

__thread_local double a[BLOCK_M][BLOCK_K];
__thread_local doublev4 b[BLOCK_K][BLOCK_N / 4], c[2][BLOCK_M][BLOCK_N / 4];
__thread_local volatile int got_a, got_b, put_c;

// These are in gemm_strip.S. Each adds four rows of `a` times `b` to four rows of `c`.
typedef void Strip(double* a, doublev4* b, doublev4* c);
Strip slave_strip_00, slave_strip_01, slave_strip_10, slave_strip_11;

static int top(int step) { return (step / DEPTH / ACROSS * HEIGHT + _ROW) * BLOCK_M; }
static int left(int step) { return step / DEPTH % ACROSS * WIDTH * BLOCK_N; }

static void fetch_a(int step) {
    athread_get(PE_MODE, &A[top(step)][step % DEPTH * BLOCK_K], a, sizeof a, &got_a, 0,
                sizeof A[0] - sizeof a[0], sizeof a[0]);
}

// B and C move in row mode, a line for all the row's CPEs at a time, since gaps slow a transfer.
// Each CPE asks for some of the lines, and hears of them all.
static void fetch_b(int step) {
    athread_syn(ROW_SCOPE, 0xFF);
    for (int k = _COL; k < BLOCK_K; k += WIDTH) {
        athread_get(ROW_MODE, &B[step % DEPTH * BLOCK_K + k][left(step)], b[k], WIDTH * sizeof b[0],
                    &got_b, 0, 0, sizeof b[0]);
    }
}

static void store_c(int step) {
    athread_syn(ROW_SCOPE, 0xFF);
    for (int row = _COL; row < BLOCK_M; row += WIDTH) {
        athread_put(ROW_MODE, c[step / DEPTH % 2][row], &C[top(step) + row][left(step)],
                    WIDTH * sizeof c[0][0], &put_c, 0, sizeof c[0][0]);
    }
}

void work(void) {
    int next_a = _COL, next_b = _ROW;  // the first of its steps that it has not fetched for
    for (int step = 0; step < STEPS; step++) {
        const int block = step / DEPTH;
        const int has_a = step % WIDTH == _COL, has_b = step % HEIGHT == _ROW;
        if (next_a == step) fetch_a(step), next_a += WIDTH;
        if (next_b == step) fetch_b(step), next_b += HEIGHT;
        if (step % DEPTH == 0) {
            while (put_c < (block - 1) * BLOCK_M);
            doublev4* sums = c[block % 2][0];
#pragma unroll 16
            for (int at = 0; at < BLOCK_M * BLOCK_N / 4; at++) sums[at] = 0;
        }
        if (has_a) while (got_a <= step / WIDTH);
        if (has_b) while (got_b < (step / HEIGHT + 1) * BLOCK_K);
        for (int row = 0; row < BLOCK_M; row += 4) {
            Strip* strip = has_a ? has_b ? slave_strip_11 : slave_strip_10
                         : has_b ? slave_strip_01
                                 : slave_strip_00;
            strip(a[row], b[0], c[block % 2][row]);
            if (row) continue;
            // This step's blocks have arrived, so new transfers cannot delay them.
            const int horizon = step + AHEAD < STEPS ? step + AHEAD : STEPS - 1;
            // A CPE has one buffer for each, which must be neither in use nor already filled.
            if (next_a <= horizon && next_a < step + WIDTH) fetch_a(next_a), next_a += WIDTH;
            if (next_b <= horizon && next_b < step + HEIGHT) fetch_b(next_b), next_b += HEIGHT;
            // The rows take turns to store their last blocks, which leaves room for those fetches.
            if (block && step % DEPTH == _ROW * DEPTH / HEIGHT) store_c(step - DEPTH);
        }
    }
    store_c(STEPS - 1);
}
