/* For 2 x 2 CPEs. It is old C on purpose. */
#include <athread.h>
#include <errno.h>
#include <malloc.h>
#include <math.h>
#include <string.h>

#include "check.h"

extern SLAVE_FUN(transfers)(), SLAVE_FUN(messages)(), SLAVE_FUN(mark)(), SLAVE_FUN(hold)();
extern SLAVE_FUN(vectors)(), SLAVE_FUN(heap)(), SLAVE_FUN(library)(), slave_prefixed();
long results[2], tickets;
int grid[8][8], back[4][4], marks[4], release;
__thread int private = 5;

inline twice(x) { return 2 * x; }
shared_name() { return 1; }

marked(void) {
  int bits = marks[0] | marks[1] << 1 | marks[2] << 2 | marks[3] << 3;
  memset(marks, 0, sizeof marks);
  return bits;
}

threads() {
  athread_spawn(mark, 0), athread_join();
  CHECK(marked() == 15);
  athread_spawn_group(5, mark, 0), athread_join_group(5);
  CHECK(marked() == 5);
  CHECK(athread_create(3, mark, 0) == 3 && athread_wait(3) == 0 && marked() == 8);
  CHECK(athread_set_num_threads(5) && !athread_set_num_threads(2) && athread_get_num_threads() == 2);
  athread_spawn(prefixed, 0), athread_join();
  CHECK(marked() == 3);
  athread_set_num_threads(athread_get_max_threads());

  athread_create(1, hold, 0);
  CHECK(athread_idle_group() == 13 && athread_try_join_group(2) && !athread_idle());
  release = 1;
  while (release != 2) /* neither side's word is volatile */
    ;
  athread_join();
  CHECK(athread_idle());
}

memory() {
  char *volatile small = malloc(5), *volatile none;
  char *large = calloc(1, 100000), *aligned = memalign(512, 40), text[40];
  int i, right = 1;
  CHECK((long)small % 32 == 0 && (long)aligned % 512 == 0 && !large[99999]);
  strcpy(small, "kept");
  CHECK(!strcmp(small = realloc(small, 300), "kept"));
  memset(small, 7, 300), free(small);
  CHECK(calloc(3, 100) == small && !small[0] && !small[299]);
  CHECK(!(none = malloc(-1L)) && errno == ENOMEM);
  for (i = 0; i < 100; i++) large[i] = i;
  memmove(large + 3, large + private, 60), memmove(large + 72, large + 64, 16 + private);
  for (i = 0; i < 60; i++) right &= large[3 + i] == 5 + i && large[72 + i % 21] == 64 + i % 21;
  CHECK(right);
  sprintf(text, "%.4f %d", exp(private), (char)200);
  CHECK(!strcmp(text, "148.4132 -56"));
}

main() {
  int i;
  athread_init();
  for (i = 0; i < 64; i++) grid[i / 8][i % 8] = i;
  athread_spawn(transfers, 0), athread_join();
  CHECK(back[0][0] == 0 && back[3][1] == 6 && back[1][2] == 10 && back[3][3] == 14);
  athread_spawn(messages, 0), athread_join();
  CHECK(tickets == 4);
  athread_create(0, vectors, 0), athread_create(1, heap, 0), athread_create(2, library, 0);
  athread_join();
  CHECK(twice(shared_name()) == 2 && errno == 0);
  threads(), memory();
  return athread_halt();
}
