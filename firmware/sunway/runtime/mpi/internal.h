/* What the files of the MPI library share. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>

/* Its names must not clash with a program's. */
#define INTERNAL(name) __asm__("__sw_mpi_" #name)

#define EAGER_BYTES (16 << 10) /* a longer message waits for its receive */

extern long __sw_rank, __sw_ranks, __sw_ranks_per_chip, __sw_clock_hz; /* the loader's */

/* cosim/sunway/diagnose/mpi.py reads these three from memory, to explain a hang. */
struct link {
    struct link *next, *previous;
};
struct envelope {
    struct link link;
    const char *call;
    void *site;
    long peer; /* in MPI_COMM_WORLD */
    long tag, context;
};
struct state {
    const char *call; /* the user's latest */
    void *site;
    void *other_site; /* of another rank's call, which a misuse conflicts with */
    long is_waiting;
    const struct envelope *probed;
    struct link posted;     /* receives that no message has matched */
    struct link moving;     /* other unfinished requests */
    struct link unexpected; /* messages that no receive has matched */
    enum { BEFORE, RUNNING, FINALIZED } phase;
};
extern struct state state INTERNAL(state);

/* environment.c */
#define NOTE_CALL() (state.call = __func__, state.site = __builtin_return_address(0))
#define ENTER() (NOTE_CALL(), state.phase == RUNNING ? (void)0 : refuse_phase())
#define REQUIRE(condition, ...) ((condition) ? (void)0 : misuse(__VA_ARGS__))
_Noreturn void misuse(const char *format, ...) INTERNAL(misuse)
    __attribute__((format(printf, 1, 2), cold));
_Noreturn void refuse_phase(void) INTERNAL(refuse_phase);
void *resize(void *block, long bytes) INTERNAL(resize);
void *duplicate(const void *block, long bytes) INTERNAL(duplicate);
static inline void *allocate(long bytes) { return resize(NULL, bytes); }

static inline long call_host(long number, long first, long second, long third)
{
    register long a0 __asm__("a0") = first, a1 __asm__("a1") = second;
    register long a2 __asm__("a2") = third, a7 __asm__("a7") = number;
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(a7) : "memory");
    return a0;
}

/* It stores in rising order, and an aligned doubleword in one piece. */
static inline void copy(void *to, const void *from, long bytes)
{
    for (long done = 0, step; done < bytes; done += step)
        __asm__ volatile("vsetvli %0, %1, e8, m1, ta, ma\n"
                         "vle8.v v8, (%2)\n"
                         "vse8.v v8, (%3)"
                         : "=&r"(step)
                         : "r"(bytes - done < 32 ? bytes - done : 32),
                           "r"((const char *)from + done), "r"((char *)to + done)
                         : "v8", "vl", "vtype", "memory");
}

/* handles.c */
struct table {
    int first; /* the handle of the first item */
    const char *noun;
    int size, room, vacancies;
    void **items;
    int *vacant;
};
int add_handle(struct table *, void *item) INTERNAL(add_handle);
void *look_up(struct table *, int handle) INTERNAL(look_up);
void *drop_handle(struct table *, int *handle) INTERNAL(drop_handle);

/* datatypes.c */
struct block {
    long offset, bytes;
};
struct type {
    long size, lower, extent;
    long low, high; /* the bounds of its data, which resizing leaves as they are */
    long blocks;
    struct block *list; /* a dense type needs none */
    int alignment, references;
    MPI_Datatype element; /* the predefined type of all its data, if there is one */
    bool is_dense, is_committed, is_resized;
};
struct data {
    char *buffer;
    long count;
    struct type *type;
};
struct data data_of(const void *buffer, long count, MPI_Datatype) INTERNAL(data_of);
struct type *type_of(MPI_Datatype) INTERNAL(type_of);
void release_type(struct type *) INTERNAL(release_type);
void pack(struct data, char *packed, long bytes, bool is_unpacking) INTERNAL(pack);
static inline long bytes_of(struct data data) { return data.count * data.type->size; }

/* operations.c */
void check_operation(MPI_Op, MPI_Datatype) INTERNAL(check_operation);
void combine(MPI_Op, MPI_Datatype, void *in, void *in_and_out, int count) INTERNAL(combine);

/* communicators.c */
struct comm {
    int context; /* an even number. Its collectives have the next */
    int rank, size;
    int *members; /* each one's rank in MPI_COMM_WORLD, or NULL if that is the same */
    int dimensions;
    struct side {
        int ranks, wraps;
    } *sides; /* NULL unless it is Cartesian */
};
void open_communicators(void) INTERNAL(open_communicators);
struct comm *comm_of(MPI_Comm) INTERNAL(comm_of);
MPI_Comm split(struct comm *, int color, int key) INTERNAL(split);
void check_rank(const struct comm *, int rank, const char *role) INTERNAL(check_rank);
static inline int in_world(const struct comm *comm, int rank)
{
    return rank >= 0 && comm->members ? comm->members[rank] : rank;
}

/* transport.c */
struct header {
    enum {
        EAGER,   /* the message follows */
        OFFER,   /* of a message that is long or synchronous */
        ACCEPT,  /* its answer, with the address for the message */
        WRITTEN, /* the message is at that address */
    } kind;
    int source; /* in the communicator */
    int tag, context;
    const char *call; /* every rank runs one executable, so these mean the same in each */
    void *site;
    long bytes;
    struct request *sender, *receiver;
    char *address;
};
bool transmit(int peer, const struct header *, const void *message) INTERNAL(transmit);
void poll_mail(void) INTERNAL(poll_mail);
void await_mail(void) INTERNAL(await_mail);

/* requests.c */
enum mode { RECEIVE, STANDARD, SYNCHRONOUS };
struct request {
    struct envelope envelope;
    struct header next_packet;
    struct request *behind; /* in the queue for its peer's mailbox */
    struct data data;
    char *packed; /* the message, which is the user's buffer if the type is dense */
    enum mode mode;
    int own_rank;
    bool is_done, is_active, is_persistent;
    bool is_detached; /* it frees itself when it is done */
    MPI_Status status;
};
void prepare(struct request *, enum mode, struct data, int rank, int tag, const struct comm *,
             bool is_collective) INTERNAL(prepare);
void start(struct request *) INTERNAL(start);
void finish(struct request *, MPI_Status *) INTERNAL(finish);
bool find_message(const struct envelope *, MPI_Status *) INTERNAL(find_message);
void take_packet(int peer, const struct header *) INTERNAL(take_packet);
void flush_queue(int peer) INTERNAL(flush_queue);
void finish_detached(void) INTERNAL(finish_detached);
void detach(struct request *) INTERNAL(detach);

/* completion.c */
MPI_Request keep_request(struct request *) INTERNAL(keep_request);

/* collectives.c */
struct parts {
    struct data all; /* its count is that of each rank's part, unless there are `counts` */
    const int *counts, *offsets;
};
long exchange(const struct comm *, struct data sent, int to, struct data got, int from)
    INTERNAL(exchange);
void broadcast(const struct comm *, struct data, int root) INTERNAL(broadcast);
void scatter(const struct comm *, struct parts, struct data own, int root) INTERNAL(scatter);
void allgather(const struct comm *, struct data own, struct parts) INTERNAL(allgather);
static inline void send_part(const struct comm *comm, struct data data, int to)
{
    exchange(comm, data, to, data, MPI_PROC_NULL);
}
static inline long receive_part(const struct comm *comm, struct data data, int from)
{
    return exchange(comm, data, MPI_PROC_NULL, data, from);
}
