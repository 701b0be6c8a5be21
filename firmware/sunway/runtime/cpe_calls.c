/* The C library's functions that differ on a CPE. The host formats text, which saves the stack. */
#include <stdarg.h>
#include <stdio.h>
#include <sw_core.h>
#include <sys/syscall.h>

#define WEAK __attribute__((weak))
#define FORWARD(descriptor, format)                                                                \
  va_list arguments;                                                                               \
  va_start(arguments, format);                                                                     \
  return print(descriptor, format, arguments)

static int print(int descriptor, const char *format, va_list arguments) {
  return __sw_call(__SW_CALL_VPRINTF, descriptor, (long)format, (long)arguments, 0);
}
static int say(int descriptor, const char *format, ...) { FORWARD(descriptor, format); }

WEAK int printf(const char *format, ...) { FORWARD(1, format); }
WEAK int vprintf(const char *format, va_list arguments) { return print(1, format, arguments); }
WEAK int puts(const char *text) { return say(1, "%s\n", text); }
WEAK int putchar(int letter) { return say(1, "%c", letter) < 0 ? EOF : (unsigned char)letter; }

WEAK int fprintf(FILE *file, const char *format, ...) { FORWARD(fileno(file), format); }
WEAK int vfprintf(FILE *file, const char *format, va_list arguments) {
  return print(fileno(file), format, arguments);
}
WEAK int fputs(const char *text, FILE *file) { return say(fileno(file), "%s", text); }
WEAK int fputc(int letter, FILE *file) {
  return say(fileno(file), "%c", letter) < 0 ? EOF : (unsigned char)letter;
}
WEAK int putc(int letter, FILE *file) { return fputc(letter, file); }
WEAK int fflush(FILE *file) { return 0; } /* none of the above buffers */

WEAK void exit(int status) {
  for (;;) __sw_call(SYS_exit_group, status, 0, 0, 0);
}
WEAK void __assert_fail(const char *text, const char *file, int line, const char *function) {
  __sw_call(__SW_CALL_ASSERT, (long)text, (long)file, line, (long)function);
}
