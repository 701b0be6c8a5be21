/* Copies of athread.h's functions, for programs that call them without the header. */
#define __SW_API __attribute__((weak))
#include <athread.h>
