/* What a program has even without the C library. */
#include <sw_core.h>
#include <sys/syscall.h>

typedef void (*constructor)(void);
extern constructor __init_array_start[], __init_array_end[];
extern constructor __fini_array_start[], __fini_array_end[];
int main(int, char **, char **);

void __sw_start_bare(long *stack) {
  char **arguments = (char **)(stack + 1);
  for (constructor *each = __init_array_start; each < __init_array_end; each++) (*each)();
  int status = main(*stack, arguments, arguments + *stack + 1);
  for (constructor *each = __fini_array_end; each > __fini_array_start;) (*--each)();
  __sw_call(SYS_exit_group, status, 0, 0, 0);
}

__attribute__((weak)) void __assert_fail(const char *text, const char *file, int line,
                                         const char *function) {
  __sw_call(__SW_CALL_ASSERT, (long)text, (long)file, line, (long)function);
}

/* Each access of a CPE to main memory is slow, so these move the widest pieces that they can. */
#define COPY(type)                                                                                 \
  if (((long)to | (long)from) % sizeof(type) == 0)                                                 \
    _Pragma("unroll 4") for (; bytes >= sizeof(type); bytes -= sizeof(type)) {                     \
      *(type *)to = *(const type *)from;                                                           \
      to += sizeof(type), from += sizeof(type);                                                    \
    }
typedef long word __attribute__((vector_size(__SW_WORD_BYTES)));

static inline void copy_upwards(char *to, const char *from, size_t bytes) {
  COPY(word)
  COPY(long)
  COPY(int)
  COPY(char)
}

__attribute__((weak)) void *memcpy(void *to, const void *from, size_t bytes) {
  copy_upwards(to, from, bytes);
  return to;
}

__attribute__((weak)) void *memmove(void *target, const void *source, size_t bytes) {
  char *to = target;
  const char *from = source;
  if ((size_t)(to - from) >= bytes) {
    copy_upwards(to, from, bytes);
  } else if (((long)to | (long)from | bytes) % sizeof(long) == 0) {
    while (bytes) bytes -= sizeof(long), *(long *)(to + bytes) = *(const long *)(from + bytes);
  } else {
    while (bytes--) to[bytes] = from[bytes];
  }
  return target;
}

#define FILL(type, condition)                                                                      \
  for (; bytes >= sizeof(type) && (condition); bytes -= sizeof(type), to += sizeof(type))          \
  *(type *)to = (type){0} + pattern

__attribute__((weak)) void *memset(void *target, int value, size_t bytes) {
  char *to = target;
  long pattern = (unsigned char)value * (~0UL / 255);
  FILL(char, (long)to % sizeof(long));
  FILL(long, (long)to % sizeof(word));
  FILL(word, 1);
  FILL(long, 1);
  FILL(char, 1);
  return target;
}
