/* The heap of main memory.

   The library's own would not do: CPEs may call this one at once, its blocks are aligned for
   vectors, and calloc spends no simulated time on clearing fresh pages. */
#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define ALIGNMENT __SW_WORD_BYTES
#define PAGE 4096UL
#define LARGEST_CLASS 16 /* a larger block than 2 to this power has pages of its own */
#define ARENA (1UL << 20)

/* It lies just before the user's bytes. */
struct header {
  char *start;
  size_t bytes;
};

static void *unused[LARGEST_CLASS + 1];
static char *arena, *arena_end;
static volatile int busy;

static void lock(void) {
  while (__sync_lock_test_and_set(&busy, 1))
    while (busy) {
    }
}

static struct header *header_of(void *block) { return (struct header *)block - 1; }

static char *pages(size_t bytes) {
  char *start = mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return start == MAP_FAILED ? 0 : start;
}

static int class_of(size_t bytes) {
  int class = 6;
  while (1UL << class < bytes) class++;
  return class;
}

static char *piece(int class) {
  lock();
  char *start = unused[class];
  if (start) {
    unused[class] = *(void **)start;
  } else {
    if (arena_end - arena < 1L << class && (start = pages(ARENA)))
      arena = start, arena_end = start + ARENA;
    if (arena_end - arena >= 1L << class) start = arena, arena += 1L << class;
  }
  __sync_lock_release(&busy);
  return start;
}

static void *allocate(size_t alignment, size_t asked) {
  if (alignment < ALIGNMENT) alignment = ALIGNMENT;
  if ((asked | alignment) >> 48) return errno = ENOMEM, NULL;
  size_t bytes = asked + alignment;
  char *start;
  if (bytes > 1UL << LARGEST_CLASS) {
    if (alignment < __SW_LINE_BYTES) alignment = __SW_LINE_BYTES;
    start = pages(bytes = (asked + alignment + PAGE - 1) & -PAGE);
  } else {
    int class = class_of(bytes);
    start = piece(class), bytes = 1UL << class;
  }
  if (!start) return errno = ENOMEM, NULL;
  char *block = (char *)(((size_t)start + alignment) & -alignment);
  *header_of(block) = (struct header){start, bytes};
  return block;
}

void *malloc(size_t bytes) { return allocate(0, bytes); }
void *valloc(size_t bytes) { return allocate(PAGE, bytes); }

void *aligned_alloc(size_t alignment, size_t bytes) {
  return alignment & (alignment - 1) ? (errno = EINVAL, NULL) : allocate(alignment, bytes);
}
void *memalign(size_t alignment, size_t bytes) { return aligned_alloc(alignment, bytes); }

int posix_memalign(void **result, size_t alignment, size_t bytes) {
  void *block = aligned_alloc(alignment, bytes);
  return block ? (*result = block, 0) : errno;
}

void free(void *block) {
  if (!block) return;
  struct header was = *header_of(block);
  if (was.bytes > 1UL << LARGEST_CLASS) {
    munmap(was.start, was.bytes);
    return;
  }
  int class = class_of(was.bytes);
  lock();
  *(void **)was.start = unused[class], unused[class] = was.start;
  __sync_lock_release(&busy);
}

size_t malloc_usable_size(void *block) {
  return block ? header_of(block)->start + header_of(block)->bytes - (char *)block : 0;
}

void *calloc(size_t count, size_t each) {
  size_t bytes;
  void *block = allocate(0, __builtin_mul_overflow(count, each, &bytes) ? -1 : bytes);
  return block && header_of(block)->bytes <= 1UL << LARGEST_CLASS ? memset(block, 0, bytes) : block;
}

void *realloc(void *block, size_t bytes) {
  size_t had = malloc_usable_size(block);
  if (block && bytes <= had) return block;
  /* The spare room keeps the cost of growing by small steps linear. */
  void *larger = bytes < had + had / 2 ? malloc(had + had / 2) : 0;
  if (!larger && !(larger = malloc(bytes))) return 0;
  memcpy(larger, block, had);
  free(block);
  return larger;
}

void *reallocarray(void *block, size_t count, size_t each) {
  size_t bytes;
  return realloc(block, __builtin_mul_overflow(count, each, &bytes) ? -1 : bytes);
}
