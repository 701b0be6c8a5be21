/* Loops whose arrays move by DMA. All values are small integers, so no rounding differs. */
#include "check.h"

#define N 150
#define ROWS 13
#define COLUMNS 19
#define AT(i, j) ((i) * columns + (j))
#define CELL(i, j) b[(i) * columns + (j)]

double x[N], y[N], z[N];
static int p[ROWS][COLUMNS] ALIGNED, q[ROWS][COLUMNS] ALIGNED, t[COLUMNS][ROWS] ALIGNED;
float cube[5][6][7] ALIGNED, other[5][6][7] ALIGNED;
int order[N] ALIGNED;

static void reset(void) {
  FILL(x, double, 1); FILL(y, double, 2); FILL(z, double, 3);
}

static void reset_grids(void) {
  FILL(p, int, 4); FILL(q, int, 5);
}

void triad(int n, double scale) {
  int i;
  reset();
#pragma acc parallel loop copyin(y, z) copyout(x) tile(7)
  for (i = 0; i < n; i++) x[i] = y[i] + scale * z[i];
  SHOW(x);
}

void steps(long first, unsigned last, int step) {
  reset();
#pragma acc parallel loop copyin(y) copyout(x)
  for (long i = first; i <= last; i += step) x[i] = y[i - 1] - y[i + 2];
#pragma acc parallel loop copyin(x) copy(z) tile(3)
  for (unsigned i = last; i > 4; i = i - 2) z[N - 1 - i] += x[i];
#pragma acc parallel loop copyout(y)
  for (int i = 20; 10.5 <= i; --i) y[i] = i;
#pragma acc parallel loop copyout(y)
  for (int i = 30; i != 37; i++) {
    y[i] = -i;
    y[i] *= y[i];
  }
#pragma acc parallel loop copyout(y)
  for (int i = 40; i < 45; i++) y[i] = 1 + y[i];
#pragma acc parallel loop copyout(y)
  for (int i = step; i < 0; i++) y[i] = 1;
  SHOW(x); SHOW(y); SHOW(z);
}

void partly_written(int n) {
  reset();
#pragma acc parallel loop copyin(y) copyout(x, z)
  for (int i = 0; i < n / 2; i++) {
    if (y[i] > 3) x[i] = 0.5;
    z[2 * i + 1] = y[i];
  }
  /* The parts of different tiles interleave. */
#pragma acc parallel loop copyout(y) tile(2)
  for (int i = 0; i < 10; i++)
    for (int j = 0; j < 7; j++) y[j * 11 + i] = i - j;
#pragma acc parallel loop copy(x)
  for (int i = 1; i < n - 1; i += 2) {
    if (x[i] < 0) continue;
    x[i] = x[i - 1] + x[i + 1];
  }
  SHOW(x); SHOW(y); SHOW(z);
}

void stencil(void) {
  int i, j;
  reset_grids();
#pragma acc parallel local(i, j) copyin(p) copyout(q)
#pragma acc loop independent
  for (i = 1; i < ROWS - 1; i++) {
#pragma acc loop tile(5)
    for (j = 1; j < COLUMNS - 1; j++) q[i][j] = p[i - 1][j + 1] + 2 * p[i + 1][j - 1] - p[i][j];
  }
#pragma acc parallel loop tile(4, 3) copyin(q) copyout(t)
  for (i = 0; i < ROWS; i++)
    for (j = 0; j < COLUMNS; j++) t[j][i] = q[i][j] + (j ? q[i][j - 1] : 0) + (i ? q[i - 1][j] : 0);
  /* Each tile of a row needs what the one before wrote. */
#pragma acc parallel loop copy(p)
  for (i = 0; i < ROWS; i++)
#pragma acc loop tile(4)
    for (j = 2; j < COLUMNS; j++) p[i][j] += p[i][j - 1] - p[i][j - 2];
#pragma acc parallel loop copy(q)
  for (i = 0; i < ROWS; i++)
    for (j = i; j < ROWS; j++) q[i][j] -= j;
  SHOW(p); SHOW(q); SHOW(t);
}

void three_dimensions(void) {
  FILL(cube, float, 6); FILL(other, float, 7);
#pragma acc parallel loop collapse(2) copyin(cube) copyout(other)
  for (int i = 1; i < 4; i++)
    for (int j = 1; j < 5; j++)
      for (int k = 1; k < 6; k++) other[i][j][k] = cube[i - 1][j][k + 1] - cube[i + 1][j - 1][k];
#pragma acc parallel loop copy(cube) copyin(other) tile(2)
  for (int i = 0; i < 5; i++)
    for (int j = 0; j < 6; j++)
      for (int k = 2; k < 5; k++) cube[i][j][k] += other[4 - i][5 - j][k];
  SHOW(cube); SHOW(other);
}

void flat(int rows, int columns, const int *a, int *b) {
  reset_grids();
#pragma acc data copyin(a[0:rows * columns]) copy(b[:rows * columns])
  {
#pragma acc parallel loop
    for (int i = 1; i < rows - 1; i++)
      for (int j = 1; j < columns - 1; j++) {
        int at = AT(i, j), up = at - columns;
        b[at] = a[up + 1] + a[at + columns] - a[AT(i, j - 1)];
      }
#pragma acc parallel loop
    for (int j = 0; j < columns; j++)
      for (int i = 1; i < rows; i++) b[i * columns + j] += b[(i - 1) * columns + j];
#pragma acc parallel loop
    for (int i = 0; i < rows; i++)
      for (int j = 2; j < columns; j++) CELL(i, j) -= a[i == 0 ? AT(i, j) : AT(i - 1, j)];
  }
  SHOW(q);
}

void product(int n, int m, int a[n][m], int b[m][n], int c[n][m]) {
  int i, j, k;
  reset_grids();
#pragma acc parallel loop private(i, j, k, n) copyin(a, b) copy(c)
  for (i = 0; i < 6; i++)
    for (j = 0; j < 5; j++) {
      int sum = 0;
#pragma acc loop tile(8) reduction(+:sum)
      for (k = 0; k < m; k++) sum += a[i][k] * b[k][j];
      c[i][j] = sum + k;
    }
  SHOW(q);
}

void narrow(int n) {
  static char text[7][23] ALIGNED, out[7][23] ALIGNED;
  short wide[101] ALIGNED;
  FILL(text, char, 8); FILL(out, char, 9); FILL(wide, short, 10);
#pragma acc parallel loop copyin(text) copyout(out)
  for (int i = 1; i < 7; i++)
    for (int j = 1; j < 22; j++) out[i][j] = text[i - 1][j + 1] + text[i][j];
#pragma acc parallel loop copy(wide) tile(9)
  for (int i = 1; i < n; i++)
    if (wide[i] & 2) wide[i] = -i;
  SHOW(out); SHOW(wide);
}

void members(int n) {
  struct particle { float place[2]; int alive; char tag, mark; short spare; } all[30] ALIGNED;
  FILL(all, int, 11);
#pragma acc parallel loop copy(all) tile(4)
  for (int i = 0; i < n; i++) {
    all[i].place[1] = all[i].alive;
    all[i].tag = i;
  }
  SHOW(all);
}

void indirect(int n, double *from, double *to) {
  reset();
  for (int i = 0; i < n; i++) order[i] = i * 7 % n;
#pragma acc parallel loop copyin(order, from) copy(to) \
    annotate(dimension(from(n), to(n)); entire(from))
  for (int i = 0; i < n; i++) to[order[i]] = from[order[n - 1 - i]];
  SHOW(x);
}

void by_rows(int **a, int **b) {
  reset_grids();
#pragma acc parallel loop copyin(a) copyout(b)
  for (int i = 1; i < ROWS - 1; i++)
    for (int j = 1; j < COLUMNS; j++) b[i][j] = a[i - 1][j] - a[i][j - 1] + a[i + 1][j];
  SHOW(q);
}

void aliased(double *a, double *b, double *absent) {
  reset();
#pragma acc parallel loop copy(a, b) copyin(absent)
  for (int i = 0; i < 40; i++) {
    a[i] += absent ? absent[i] : 1;
    b[i] *= 2;
  }
  SHOW(x);
}

void inner_data(int n) {
  int starts[6] = {0, 3, 3, 40, 41, 120};
  reset();
#pragma acc parallel loop copyin(starts) copyout(z)
  for (int row = 0; row < n; row++) {
    double sum = 0;
#pragma acc data copyin(y) copy(x)
    for (int k = starts[row]; k < starts[row + 1]; k++) x[k] = sum += y[k];
    z[row] = sum;
  }
  SHOW(x); SHOW(z);
}

/* The private array leaves the LDM no room for whole rows, so the inner loops are cut too. */
void crowded(int rows, int columns, const int *a, int *b) {
  char hog[55800];
  reset();
  reset_grids();
#pragma acc parallel loop private(hog) copyin(a, t) copy(b)
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < rows; j++)
      for (int k = 0; k < columns; k++)
        hog[0] = 1, b[AT(i, j)] += a[AT(i, k)] * t[k][j];
#pragma acc parallel loop private(hog) copy(x) copyin(y)
  for (int i = 0; i < 2; i++)
    for (int j = 1; j < 70; j++) hog[0] = 1, x[i * 75 + j] += x[i * 75 + j - 1] - y[i * 75 + j];
  SHOW(q); SHOW(x);
}

int main(void) {
  int *a[ROWS], *b[ROWS];
  for (int i = 0; i < ROWS; i++) a[i] = p[ROWS - 1 - i], b[i] = q[i];
  triad(N - 1, 3);
  steps(2, N - 3, 3);
  partly_written(N);
  stencil();
  three_dimensions();
  flat(ROWS, COLUMNS, p[0], q[0]);
  product(ROWS, COLUMNS, p, t, q);
  narrow(100);
  members(29);
  indirect(50, y, x);
  by_rows(a, b);
  aliased(x, x, 0);
  inner_data(5);
  crowded(ROWS, COLUMNS, p[0], q[0]);
  return 0;
}
