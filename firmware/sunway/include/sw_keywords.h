/* The words that Sunway's compilers know without a header. Every compilation includes this. */
#pragma clang system_header

#define __SW_TEXT(x) #x
#define __SW_QUOTED(x) __SW_TEXT(x)

#ifdef __sw_slave__
/* clang lets constants and variables share no section, so each declaration names a new one. */
#define __thread_local __attribute__((section(".ldm." __SW_QUOTED(__COUNTER__))))
#define __thread_local_fix __thread_local
#define __thread_kernel(name) __thread_local
#else
/* A header that both sides include may declare such variables. */
#define __thread_local
#define __thread_local_fix
#define __thread_kernel(name)
#endif
