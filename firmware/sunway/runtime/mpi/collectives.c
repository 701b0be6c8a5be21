/* The collectives that only move data. */
#include "internal.h"

long exchange(const struct comm *comm, struct data sent, int to, struct data got, int from)
{
    struct request in, out;
    bool sends = to != MPI_PROC_NULL;
    if (sends) {
        prepare(&out, STANDARD, sent, to, 0, comm, true);
        start(&out);
    }
    in.status.__bytes = 0;
    if (from != MPI_PROC_NULL) {
        prepare(&in, RECEIVE, got, from, 0, comm, true);
        start(&in);
        finish(&in, NULL);
    }
    if (sends)
        finish(&out, NULL);
    return in.status.__bytes;
}

/* A rank's own part, which may be MPI_IN_PLACE. Its count and type then mean nothing. */
static struct data own_part(const void *buffer, int count, MPI_Datatype type)
{
    return buffer == MPI_IN_PLACE ? data_of(buffer, 1, MPI_BYTE) : data_of(buffer, count, type);
}

/* Only the root's arguments mean anything. */
static struct parts parts_of(bool is_root, const void *buffer, int count, const int *counts,
                             const int *offsets, MPI_Datatype type)
{
    return is_root ? (struct parts){data_of(buffer, count, type), counts, offsets}
                   : (struct parts){};
}

static struct data part(struct parts parts, int rank)
{
    struct data data = parts.all;
    REQUIRE(data.buffer != MPI_IN_PLACE, "MPI_IN_PLACE cannot stand for that buffer");
    data.buffer += (parts.counts ? parts.offsets[rank] : rank * data.count) * data.type->extent;
    data.count = parts.counts ? parts.counts[rank] : data.count;
    REQUIRE(data.count >= 0, "the count %ld, for rank %d, is negative", data.count, rank);
    return data;
}

int MPI_Barrier(MPI_Comm handle)
{
    ENTER();
    const struct comm *comm = comm_of(handle);
    struct data none = data_of(NULL, 0, MPI_BYTE);
    for (int size = comm->size, step = 1; step < size; step *= 2)
        exchange(comm, none, (comm->rank + step) % size, none, (comm->rank + size - step) % size);
    return MPI_SUCCESS;
}

/* Down a binomial tree. */
void broadcast(const struct comm *comm, struct data data, int root)
{
    check_rank(comm, root, "root");
    int size = comm->size, place = (comm->rank + size - root) % size, bit = 1;
    while (bit < size && !(place & bit))
        bit *= 2;
    if (place)
        receive_part(comm, data, (comm->rank + size - bit) % size);
    while (bit /= 2)
        if (place + bit < size)
            send_part(comm, data, (comm->rank + bit) % size);
}

int MPI_Bcast(__MPI_GOT, int root, MPI_Comm comm)
{
    ENTER();
    broadcast(comm_of(comm), data_of(buffer, count, type), root);
    return MPI_SUCCESS;
}

static void gather(const struct comm *comm, struct data own, struct parts parts, int root)
{
    check_rank(comm, root, "root");
    if (comm->rank != root)
        return send_part(comm, own, root);
    if (own.buffer != MPI_IN_PLACE)
        exchange(comm, own, root, part(parts, root), root);
    for (int rank = 0; rank < comm->size; rank++)
        if (rank != root)
            receive_part(comm, part(parts, rank), rank);
}

void scatter(const struct comm *comm, struct parts parts, struct data own, int root)
{
    check_rank(comm, root, "root");
    if (comm->rank != root)
        return (void)receive_part(comm, own, root);
    for (int rank = 0; rank < comm->size; rank++)
        if (rank != root)
            send_part(comm, part(parts, rank), rank);
    if (own.buffer != MPI_IN_PLACE)
        exchange(comm, part(parts, root), root, own, root);
}

/* A gather and a broadcast, so that the messages are not as many as the pairs of ranks. */
void allgather(const struct comm *comm, struct data own, struct parts parts)
{
    bool is_root = !comm->rank;
    gather(comm, own.buffer == MPI_IN_PLACE && !is_root ? part(parts, comm->rank) : own, parts, 0);
    if (!parts.counts) {
        parts.all.count *= comm->size;
        return broadcast(comm, parts.all, 0);
    }
    /* Each rank may lay the parts out in its own way, so they travel packed. */
    long bytes = 0;
    for (int rank = 0; rank < comm->size; rank++)
        bytes += bytes_of(part(parts, rank));
    char *packed = allocate(bytes), *next = packed;
    if (!is_root)
        broadcast(comm, data_of(packed, bytes, MPI_BYTE), 0);
    for (int rank = 0; rank < comm->size; rank++) {
        struct data each = part(parts, rank);
        pack(each, next, bytes_of(each), !is_root);
        next += bytes_of(each);
    }
    if (is_root)
        broadcast(comm, data_of(packed, bytes, MPI_BYTE), 0);
    free(packed);
}

/* In each round the ranks pair off, so that one can also swap a part in place. */
static void alltoall(const struct comm *comm, struct parts sent, struct parts got)
{
    bool is_in_place = !sent.all.type;
    for (int round = 0; round < comm->size; round++) {
        int peer = (round + comm->size - comm->rank) % comm->size;
        struct data in = part(got, peer), out;
        if (is_in_place) {
            out = data_of(allocate(bytes_of(in)), bytes_of(in), MPI_BYTE);
            pack(in, out.buffer, out.count, false);
        } else {
            out = part(sent, peer);
        }
        exchange(comm, out, peer, in, peer);
        if (is_in_place)
            free(out.buffer);
    }
}

/* These expand inside the calls, whose parameters they name. */
#define IS_ROOT (comm_of(comm)->rank == root)
#define SENT own_part(sent, send_count, send_type)
#define SENT_PARTS(exist) parts_of(exist, sent, send_count, NULL, NULL, send_type)
#define SENT_VARYING(exist) parts_of(exist, sent, 0, send_counts, send_offsets, send_type)
#define GOT own_part(buffer, count, type)
#define GOT_PARTS(exist) parts_of(exist, buffer, count, NULL, NULL, type)
#define GOT_VARYING(exist) parts_of(exist, buffer, 0, counts, offsets, type)
#define COLLECTIVE(function, ...) \
    { \
        ENTER(); \
        function(comm_of(comm), __VA_ARGS__); \
        return MPI_SUCCESS; \
    }

int MPI_Gather(__MPI_SENT, __MPI_GOT, int root, MPI_Comm comm)
    COLLECTIVE(gather, SENT, GOT_PARTS(IS_ROOT), root)
int MPI_Gatherv(__MPI_SENT, __MPI_GOT_V, int root, MPI_Comm comm)
    COLLECTIVE(gather, SENT, GOT_VARYING(IS_ROOT), root)
int MPI_Scatter(__MPI_SENT, __MPI_GOT, int root, MPI_Comm comm)
    COLLECTIVE(scatter, SENT_PARTS(IS_ROOT), GOT, root)
int MPI_Scatterv(__MPI_SENT_V, __MPI_GOT, int root, MPI_Comm comm)
    COLLECTIVE(scatter, SENT_VARYING(IS_ROOT), GOT, root)
int MPI_Allgather(__MPI_SENT, __MPI_GOT, MPI_Comm comm)
    COLLECTIVE(allgather, SENT, GOT_PARTS(true))
int MPI_Allgatherv(__MPI_SENT, __MPI_GOT_V, MPI_Comm comm)
    COLLECTIVE(allgather, SENT, GOT_VARYING(true))
int MPI_Alltoall(__MPI_SENT, __MPI_GOT, MPI_Comm comm)
    COLLECTIVE(alltoall, SENT_PARTS(sent != MPI_IN_PLACE), GOT_PARTS(true))
int MPI_Alltoallv(__MPI_SENT_V, __MPI_GOT_V, MPI_Comm comm)
    COLLECTIVE(alltoall, SENT_VARYING(sent != MPI_IN_PLACE), GOT_VARYING(true))
