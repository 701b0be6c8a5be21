// In each step, one column of CPEs has blocks of A and one row has blocks of B. They broadcast them
// from inside the inner kernel, so each block is read from main memory once for all who use it.
#include <simd.h>
#include <slave.h>

enum {
    DEPTH = K / BLOCK_K,  // the steps that make one block of C
    ACROSS = N / (WIDTH * BLOCK_N),
    STEPS = M / (HEIGHT * BLOCK_M) * ACROSS * DEPTH,
    AHEAD = 2,  // steps by which a fetch may lead
    BY_LINES = WIDTH > 4,  // fewer CPEs would each have too many transfers in flight
    B_REPLIES = BY_LINES ? BLOCK_K : 1,
    C_REPLIES = BY_LINES ? BLOCK_M : 1,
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

// Gaps slow a transfer, so a long row moves B and C in row mode, a line for all its CPEs at a time.
// Each CPE asks for some of the lines, and hears of them all.
static void fetch_b(int step) {
    const double* first = &B[step % DEPTH * BLOCK_K][left(step)];
    if (!BY_LINES) {
        athread_get(PE_MODE, first + _COL * BLOCK_N, b, sizeof b, &got_b, 0,
                    sizeof B[0] - sizeof b[0], sizeof b[0]);
        return;
    }
    athread_syn(ROW_SCOPE, 0xFF);
    for (int k = _COL; k < BLOCK_K; k += WIDTH) {
        athread_get(ROW_MODE, first + k * N, b[k], WIDTH * sizeof b[0], &got_b, 0, 0, sizeof b[0]);
    }
}

static void store_c(int step) {
    doublev4(*own)[BLOCK_N / 4] = c[step / DEPTH % 2];
    double* first = &C[top(step)][left(step)];
    if (!BY_LINES) {
        athread_put(PE_MODE, own, first + _COL * BLOCK_N, sizeof c[0], &put_c,
                    sizeof C[0] - sizeof own[0], sizeof own[0]);
        return;
    }
    athread_syn(ROW_SCOPE, 0xFF);
    for (int row = _COL; row < BLOCK_M; row += WIDTH) {
        athread_put(ROW_MODE, own[row], first + row * N, WIDTH * sizeof own[0], &put_c, 0,
                    sizeof own[0]);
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
            while (put_c < (block - 1) * C_REPLIES);
            doublev4* sums = c[block % 2][0];
#pragma unroll 16
            for (int at = 0; at < BLOCK_M * BLOCK_N / 4; at++) sums[at] = 0;
        }
        if (has_a) while (got_a <= step / WIDTH);
        if (has_b) while (got_b < (step / HEIGHT + 1) * B_REPLIES);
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
