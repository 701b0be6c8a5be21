/* Scalars, private arrays, calls, and regions with more than one loop. */
#include <math.h>
#ifdef _OPENACC
#include <openacc.h>
#endif

#include "check.h"

#define N 60
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define EACH(i, n) for (int i = 0; i < (n); i++)
#define LOOPS 2
#define BOTH x, y

typedef struct { int low, high; double weight[3]; } settings;
static struct { int count; long total[N]; } tally;
static const int primes[] = {2, 3, 5, 7};
static double offset = 3, x[N], y[N];
int calls ALIGNED, grid[6][10] ALIGNED;

static void reset(void) {
  FILL(x, double, 1); FILL(y, double, 2);
}

static double shifted(double value);
static double twice(double value) { return 2 * shifted(value); }
static double shifted(double value) {
  return value + offset + primes[(int)fabs(value) % LENGTH(primes)];
}

#pragma acc routine seq
static void count(void) {
#pragma acc atomic
  calls++;
}

static double sum_of(const double *values, int n) {
  return n ? values[0] + sum_of(values + 1, n - 1) : 0;
}

void reductions(int n) {
  double sum = 100, most = -50, product = 3;
  int least = 99, bits = 64, mask = -1, parity = 5, all = 1, any = 0, negatives = 2, left = 1000;
  char small = 1;
  reset();
#pragma acc parallel loop copyin(x) reduction(+:sum, small) reduction(max:most) \
    reduction(min:least) reduction(*:product) reduction(|:bits) reduction(&:mask) reduction(^:parity) \
    reduction(&&:all) reduction(||:any) reduction(-:left)
  for (int i = 0; i < n; i++) {
    int v = x[i];
    sum += x[i]; small++; left -= i;
    most = fmax(most, x[i]);
    if (v < least) least = v;
    if (i % 9 == 0) product *= 2;
    bits |= i & 21; mask &= ~(i & 6); parity ^= i * i;
    all = all && v < 22; any = any || v == 4;
    if (v < 0) negatives++;
  }
  printf("%d %d %d %d %d %d %d %d %d %d %d %d\n", (int)sum, (int)most, (int)product, least,
         bits, mask, parity, all, any, negatives, left, small);
}

void scalars(void) {
  enum { BIAS = 4 };
  typedef float real;
  int i, j, found = -1, missing = -1;
  real temporary;
  settings chosen = {2, 50, {1, 2, 3}}, scratch, *pointer = &chosen;
  reset();
#pragma acc parallel loop copy(BOTH) copyin(pointer) private(scratch)
  for (i = chosen.low; i < pointer->high; i++) {
    temporary = BIAS;
    scratch.low = i;
    for (j = 0; j < 3; j++) temporary += chosen.weight[j] * y[i];
    x[i] = temporary + scratch.low + pointer->low;
    tally.total[i] = i * i;
    if (i == 17) found = i;
    if (i == 70) missing = i;
  }
  printf("%d %d\n", found, missing);
  SHOW(x); SHOW(tally.total);
}

void privates(int n, double *buffer) {
  double work[8], lengths[n], weights[4] = {4, 3, 2, 1};
  reset();
#pragma acc parallel loop local(work) private(lengths, buffer[0:n]) firstprivate(weights) \
    copy(x) copyin(y) annotate(entire(y))
  for (unsigned i = 0; i < LENGTH(x) / 2; i++) {
    double own[n];
    EACH(k, LENGTH(work)) work[k] = x[i] * weights[k % 4];
    EACH(k, n) own[k] = buffer[k] = lengths[k] = work[k] + 1;
    x[i] = sum_of(work, 8) + sum_of(lengths, n) + buffer[1] + own[2] + sum_of(y + i, 2);
  }
  SHOW(x);
}

void functions(void) {
  reset();
  offset = 5;
#pragma acc parallel loop copyin(x) copyout(y)
  EACH(i, 20) {
    y[i] = twice(x[i]) + sqrt(i * i) + floor(exp(i % 3));
    count();
  }
  SHOW(y); SHOW(calls);
}

void atomics(void) {
  int histogram[4] ALIGNED = {0}, next = 0, seen[12] ALIGNED = {0};
#pragma acc parallel loop copy(histogram) num_gangs(3)
  for (int i = 0; i < 12; i++) {
    int mine;
#pragma acc atomic update
    histogram[i * i % 4] += i;
#pragma acc atomic capture
    mine = next++;
    seen[mine] = 1;
  }
  SHOW(histogram); SHOW(seen); SHOW(next);
}

void several_loops(int rounds) {
  double *from = x, *to = y, total = 0;
  int done = 0;
  reset();
#pragma acc parallel copy(from, to)
  {
    while (done < rounds) {
      double sum = 0, *swap = from;
#pragma acc loop reduction(+:sum)
      for (int i = 0; i < N; i++) sum += from[i];
      to[0] += 1;
#pragma acc loop gang
      for (int i = 1; i < N - 1; i++) to[i] = from[i - 1] - from[i + 1] + (long)sum % 5;
      from = to;
      to = swap;
      total += sum;
      done++;
    }
  }
  printf("%d %d %d\n", done, (int)total, from == y);
  SHOW(x); SHOW(y);
}

void conditional(int in_parallel) {
#define INSIDE 3
#ifdef _OPENACC
#pragma acc parallel loop collapse(LOOPS) copy(grid) if(in_parallel) async
#endif
  for (int i = 0; i < 6; i++)
    for (int j = 0; j <= i; j++)
#if INSIDE > 5
      grid[i][j] = 0;
#else
      grid[i][j] += INSIDE + j;
#endif
#pragma acc wait
#pragma acc update host(grid)
  _Pragma("acc parallel loop copy(grid)")
  for (int i = 0; i < 6; i++)
    switch (i % 3) {
    case 0: grid[i][9] = 1; break;
    default: grid[i][8]++;
    }
  SHOW(grid);
}

int main(void) {
  double buffer[5];
  reductions(N);
  scalars();
  privates(5, buffer);
  functions();
  atomics();
  several_loops(3);
  conditional(0);
  conditional(1);
  return 0;
}
