#include <assert.h>
#include <slave.h>

__thread_local char own[8] = "LDM";

void speak(void *unused) { printf("CPE %d in %s: %5.2f\n", _MYID, own, _MYID + 0.5); }

void doubt(void *unused)
{
    assert(_MYID != 1); /* doubt */
}

void misprint(const char *text)
{
    printf("%s!", text); /* misprint */
    own[0] = 0;
}

void find_stack(long *places)
{
    volatile int local;
    places[_MYID] = (long)&local;
}

void wait_for_ever(volatile int *flag)
{
    while (!*flag); /* flag */
}

void count_for_ever(volatile int *count)
{
    for (;;) ++*count;
}
