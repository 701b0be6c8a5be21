/* Each case prints a hash of its results, which must equal that of a native build. */
#include <stdio.h>

static void show(const char *name, const void *data, unsigned long bytes) {
  const unsigned char *at = data;
  unsigned long hash = 5381, word;
  for (; bytes >= 8 && (unsigned long)at % 8 == 0; bytes -= 8, at += 8) {
    __builtin_memcpy(&word, __builtin_assume_aligned(at, 8), 8);
    hash = (hash ^ word ^ hash >> 29) * 0x9e3779b97f4a7c15;
  }
  while (bytes--) hash = (hash ^ *at++ ^ hash >> 29) * 0x9e3779b97f4a7c15;
  printf("%s %lx\n", name, hash);
}

#define SHOW(array) show(__func__, &(array), sizeof(array))
#define FILL(array, type, seed)                                                                    \
  for (unsigned long at = 0; at < sizeof(array) / (sizeof(type)); at++)                              \
  ((type *)(array))[at] = (type)((at * 7 + seed) & 31) - 9
#define ALIGNED __attribute__((aligned(8)))
