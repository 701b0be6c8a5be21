/* The collectives that combine data. Each keeps the order of the ranks. */
#include "internal.h"

struct reduction {
    const struct comm *comm;
    MPI_Op op;
    MPI_Datatype type;
    struct data partial, spare; /* scratch space */
    void *scratch;
};

static void copy_data(const struct comm *comm, struct data to, struct data from)
{
    if (to.type->is_dense && to.buffer && to.buffer != MPI_IN_PLACE && from.buffer)
        copy(to.buffer, from.buffer, bytes_of(to));
    else
        exchange(comm, from, comm->rank, to, comm->rank);
}

/* Afterwards `partial` holds this rank's own data. */
static struct reduction begin(__MPI_REDUCED, MPI_Comm comm)
{
    struct data own = data_of(sent == MPI_IN_PLACE ? buffer : sent, count, type);
    check_operation(op, type);
    long span = own.type->high - own.type->low;
    long bytes = count * own.type->extent + span + 63 & -32;
    char *scratch = allocate(2 * bytes), *first = scratch - (own.type->low & -32);
    struct reduction made = {comm_of(comm), op, type, own, own, scratch};
    made.partial.buffer = first;
    made.spare.buffer = first + bytes;
    copy_data(made.comm, made.partial, own);
    return made;
}

static void check_length(struct data data, long bytes, int rank)
{
    REQUIRE(bytes == bytes_of(data), "it has %ld bytes to reduce, but rank %d has %ld",
            bytes_of(data), rank, bytes);
}

static int end(struct reduction *reduction)
{
    free(reduction->scratch);
    return MPI_SUCCESS;
}

/* Up a binomial tree, into the `partial` of rank 0. */
static void reduce(struct reduction *r)
{
    int rank = r->comm->rank;
    for (int bit = 1; bit < r->comm->size; bit *= 2) {
        if (rank & bit)
            return send_part(r->comm, r->partial, rank - bit);
        if (rank + bit < r->comm->size) {
            struct data later = r->spare;
            check_length(later, receive_part(r->comm, later, rank + bit), rank + bit);
            combine(r->op, r->type, r->partial.buffer, later.buffer, later.count);
            r->spare = r->partial;
            r->partial = later;
        }
    }
}

int MPI_Reduce(__MPI_REDUCED, int root, MPI_Comm comm)
{
    ENTER();
    int rank = comm_of(comm)->rank;
    check_rank(comm_of(comm), root, "root");
    REQUIRE(sent != MPI_IN_PLACE || rank == root, "only the root may give MPI_IN_PLACE");
    struct reduction r = begin(sent, buffer, count, type, op, comm);
    struct data result = data_of(buffer, count, type);
    reduce(&r);
    if (!rank && !root)
        copy_data(r.comm, result, r.partial);
    else if (!rank)
        send_part(r.comm, r.partial, root);
    else if (rank == root)
        receive_part(r.comm, result, 0);
    return end(&r);
}

/* One rank works the result out, so all get the same bits. */
int MPI_Allreduce(__MPI_REDUCED, MPI_Comm comm)
{
    ENTER();
    struct reduction r = begin(sent, buffer, count, type, op, comm);
    struct data result = data_of(buffer, count, type);
    reduce(&r);
    if (!r.comm->rank)
        copy_data(r.comm, result, r.partial);
    broadcast(r.comm, result, 0);
    return end(&r);
}

int MPI_Reduce_scatter(const void *sent, void *buffer, const int *counts, MPI_Datatype type,
                       MPI_Op op, MPI_Comm comm)
{
    ENTER();
    int size = comm_of(comm)->size, *offsets = allocate(size * sizeof *offsets), total = 0;
    for (int rank = 0; rank < size; total += counts[rank++])
        offsets[rank] = total;
    struct reduction r = begin(sent, buffer, total, type, op, comm);
    reduce(&r);
    struct data own = data_of(buffer, counts[r.comm->rank], type);
    scatter(r.comm, (struct parts){r.partial, counts, offsets}, own, 0);
    free(offsets);
    return end(&r);
}

/* In each round, `partial` comes to cover twice as many of the ranks up to this one. */
static void scan(struct reduction *r)
{
    int rank = r->comm->rank, size = r->comm->size;
    for (int step = 1; step < size; step *= 2) {
        int to = rank + step < size ? rank + step : MPI_PROC_NULL;
        int from = rank >= step ? rank - step : MPI_PROC_NULL;
        long bytes = exchange(r->comm, r->partial, to, r->spare, from);
        if (from != MPI_PROC_NULL) {
            check_length(r->spare, bytes, from);
            combine(r->op, r->type, r->spare.buffer, r->partial.buffer, r->partial.count);
        }
    }
}

int MPI_Scan(__MPI_REDUCED, MPI_Comm comm)
{
    ENTER();
    struct reduction r = begin(sent, buffer, count, type, op, comm);
    scan(&r);
    copy_data(r.comm, data_of(buffer, count, type), r.partial);
    return end(&r);
}

int MPI_Exscan(__MPI_REDUCED, MPI_Comm comm)
{
    ENTER();
    struct reduction r = begin(sent, buffer, count, type, op, comm);
    int rank = r.comm->rank, to = rank + 1 < r.comm->size ? rank + 1 : MPI_PROC_NULL;
    scan(&r);
    exchange(r.comm, r.partial, to, data_of(buffer, count, type), rank ? rank - 1 : MPI_PROC_NULL);
    return end(&r);
}
