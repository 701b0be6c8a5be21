#include <athread.h>

#include "probe.h"

extern SLAVE_FUN(measure)();

struct probe probe;
double a[ARRAY] __attribute__((aligned(128)));
double b[ARRAY] __attribute__((aligned(128)));
double c[ARRAY] __attribute__((aligned(128)));
long cycles;

int main(void) {
  athread_init();
  athread_spawn(measure, 0);
  athread_join();
  return 0;
}
