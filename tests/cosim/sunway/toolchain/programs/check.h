/* Each side counts its checks, and prints those that fail. */
#include <stdio.h>
extern long results[2]; /* the checks that were made, and those that failed */
#define CHECK(condition)                                                                           \
  do {                                                                                             \
    __sync_fetch_and_add(&results[0], 1);                                                          \
    if (!(condition)) __sync_fetch_and_add(&results[1], 1), printf("line %d\n", __LINE__);         \
  } while (0)
