/* One step of heat flow in a plate, first on the MPE and then on the CPEs. */
#include <stdio.h>
#include <sys/time.h>

#ifndef N
#define N 258
#endif

double old[N][N], serial[N][N], parallel[N][N];

static double step(double new[N][N], int on_cpes) {
  double total = 0;
#pragma acc parallel loop copyin(old) copyout(new) reduction(+:total) if(on_cpes)
  for (int i = 1; i < N - 1; i++)
    for (int j = 1; j < N - 1; j++) {
      new[i][j] = 0.25 * (old[i - 1][j] + old[i + 1][j] + old[i][j - 1] + old[i][j + 1]);
      total += new[i][j];
    }
  return total;
}

static long microseconds(void) {
  struct timeval now;
  gettimeofday(&now, NULL);
  return now.tv_sec * 1000000 + now.tv_usec;
}

int main(void) {
  int wrong = 0;
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) old[i][j] = (i ^ j) & 15;

  for (int on_cpes = 0; on_cpes < 2; on_cpes++) {
    long start = microseconds();
    double total = step(on_cpes ? parallel : serial, on_cpes);
    printf("%s: total %.2f in %ld us\n", on_cpes ? "CPEs" : "MPE", total, microseconds() - start);
  }

  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++) wrong += serial[i][j] != parallel[i][j];
  printf("%d cells differ\n", wrong);
  return wrong != 0;
}
