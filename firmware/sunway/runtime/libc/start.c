/* The start of a program that uses the C library. These files see musl's own headers. */
#include <stdio.h>

#include "libc.h"
#include "pthread_impl.h"
#include "stdio_impl.h"

int main();
int __libc_start_main(int (*)(), int, char **, void (*)(), void (*)(), void (*)());

/* musl keeps errno and the locale just below the thread pointer, so each CPE has a copy. */
__attribute__((section(".ldm.__sw_cpe_thread"))) struct pthread __sw_cpe_thread = {
    .self = &__sw_cpe_thread, .locale = &libc.global_locale};
_Static_assert(sizeof(struct pthread) == 200, "the size in the next line");
__asm__(".globl __sw_cpe_thread_end\n__sw_cpe_thread_end = __sw_cpe_thread + 200");

hidden void *__dso_handle = 0;

void __sw_start_libc(long *stack) {
  __libc_start_main(main, *stack, (char **)(stack + 1), 0, 0, 0);
}

/* Unlike musl's, this leaves stdout buffered by lines, so that it keeps in step with the CPEs. */
size_t __stdout_write(FILE *file, const unsigned char *text, size_t bytes) {
  return __stdio_write(file, text, bytes);
}
