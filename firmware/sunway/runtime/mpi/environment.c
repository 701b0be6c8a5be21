/* Starting and ending, errors, and the clock. */
#include "internal.h"

#include <stdarg.h>
#include <stdio.h>

struct state state;
long __sw_ranks_per_chip;

void misuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (;;)
        call_host(__SW_CALL_MPI_MISUSE, (long)format, (long)arguments, 0);
}

void refuse_phase(void)
{
    misuse(state.phase == BEFORE ? "it is called before MPI_Init" : "it follows MPI_Finalize");
}

void *resize(void *block, long bytes)
{
    block = realloc(block, bytes ? bytes : 1);
    REQUIRE(block, "main memory has no room for %ld more bytes", bytes);
    return block;
}

void *duplicate(const void *block, long bytes)
{
    void *twin = allocate(bytes);
    copy(twin, block, bytes);
    return twin;
}

/* The mailboxes are static and start as zeros, so the ranks need not meet. */
static int initialise(void)
{
    REQUIRE(state.phase == BEFORE, "MPI has been initialised before");
    state.posted = (struct link){&state.posted, &state.posted};
    state.moving = (struct link){&state.moving, &state.moving};
    state.unexpected = (struct link){&state.unexpected, &state.unexpected};
    open_communicators();
    state.phase = RUNNING;
    return MPI_SUCCESS;
}

int MPI_Init(int *argc, char ***argv)
{
    NOTE_CALL();
    return initialise();
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    NOTE_CALL();
    *provided = required < MPI_THREAD_FUNNELED ? MPI_THREAD_SINGLE : MPI_THREAD_FUNNELED;
    return initialise();
}

int MPI_Finalize(void)
{
    ENTER();
    finish_detached();
    state.phase = FINALIZED;
    return MPI_SUCCESS;
}

int MPI_Initialized(int *flag)
{
    *flag = state.phase != BEFORE;
    return MPI_SUCCESS;
}

int MPI_Finalized(int *flag)
{
    *flag = state.phase == FINALIZED;
    return MPI_SUCCESS;
}

int MPI_Abort(MPI_Comm comm, int code)
{
    NOTE_CALL();
    fflush(NULL);
    return call_host(__SW_CALL_MPI_ABORT, code, 0, 0);
}

int MPI_Get_version(int *version, int *subversion)
{
    *version = MPI_VERSION;
    *subversion = MPI_SUBVERSION;
    return MPI_SUCCESS;
}

int MPI_Get_processor_name(char *name, int *length)
{
    *length = sprintf(name, "chip%ld", __sw_rank / __sw_ranks_per_chip);
    return MPI_SUCCESS;
}

int MPI_Error_string(int code, char *text, int *length)
{
    *length = code ? sprintf(text, "MPI error %d", code) : sprintf(text, "no error");
    return MPI_SUCCESS;
}

double MPI_Wtime(void)
{
    long cycles;
    __asm__ volatile("csrr %0, cycle" : "=r"(cycles) : : "memory");
    return (double)cycles / __sw_clock_hz;
}

double MPI_Wtick(void) { return 1.0 / __sw_clock_hz; }
