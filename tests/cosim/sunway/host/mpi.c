#include "cases.h"

#include <mpi.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define EACH(n, count) for (int n = 0; n < (count); n++)

static int rank, ranks, left, right;
double seconds;

static void ring(void)
{
    MPI_Status status;
    int got;
    MPI_Sendrecv(&rank, 1, MPI_INT, right, 5, &got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD,
                 &status);
    assert(got == left && status.MPI_SOURCE == left && status.MPI_TAG == 5);
}

static void pairs(void)
{
    MPI_Status status, statuses[3];
    MPI_Request requests[3];
    int got[3], count, flag, which[3];
    ring();

    /* Tags choose among messages, and those of one tag keep their order. */
    EACH(n, 3) MPI_Send(&n, 1, MPI_INT, right, n == 2, WORLD);
    MPI_Probe(left, 1, WORLD, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    assert(count == 1 && status.MPI_TAG == 1);
    MPI_Get_count(&status, MPI_DOUBLE, &count);
    MPI_Iprobe(left, 9, WORLD, &flag, IGNORE);
    assert(count == MPI_UNDEFINED && !flag);
    EACH(n, 3) MPI_Irecv(&got[n], 1, MPI_INT, left, n ? MPI_ANY_TAG : 1, WORLD, &requests[n]);
    MPI_Waitall(3, requests, statuses);
    assert(got[0] == 2 && got[1] == 0 && got[2] == 1 && statuses[2].MPI_TAG == 0);
    assert(requests[1] == MPI_REQUEST_NULL);
    MPI_Waitany(3, requests, which, IGNORE);
    assert(*which == MPI_UNDEFINED);

    /* A synchronous send is unfinished until its receive is posted, which follows the barrier. */
    MPI_Issend(&rank, 1, MPI_INT, right, 0, WORLD, &requests[0]);
    MPI_Test(&requests[0], &flag, IGNORE);
    assert(!flag);
    MPI_Barrier(WORLD);
    MPI_Irecv(got, 3, MPI_INT, left, 0, WORLD, &requests[2]);
    for (int done = 0; done < 2; done += count)
        MPI_Waitsome(3, requests, &count, which, statuses);
    MPI_Testall(3, requests, &flag, MPI_STATUSES_IGNORE);
    assert(flag && got[0] == left && got[1] == 0);

    MPI_Send(got, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Recv(got, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status);
    assert(status.MPI_SOURCE == MPI_PROC_NULL && got[0] == left);

    MPI_Send_init(&count, 1, MPI_INT, right, 0, WORLD, &requests[0]);
    MPI_Recv_init(got, 1, MPI_INT, left, 0, WORLD, &requests[1]);
    for (count = 0; count < 2; count++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        assert(got[0] == count);
    }
    MPI_Request_free(&requests[0]);
    MPI_Buffer_attach(which, sizeof which);
    MPI_Bsend(&rank, 1, MPI_INT, left, 0, WORLD);
    MPI_Recv(got, 1, MPI_INT, right, 0, WORLD, IGNORE);
    MPI_Sendrecv_replace(got, 1, MPI_INT, right, 1, left, 1, WORLD, IGNORE);
    assert(got[0] == rank);
}

/* The test fills `out`. Together the eager messages overflow the ring, and pass its end. */
char out[120000], in[120000];
static void bulk(void)
{
    int sizes[] = {16384, 0, 16383, 16385, 1, 16000, 15001, 16384, 33, 23429}, at = 0, count;
    MPI_Request requests[10];
    MPI_Status status;
    EACH(n, 10) {
        MPI_Isend(out + at, sizes[n], MPI_CHAR, right, 0, WORLD, &requests[n]);
        at += sizes[n];
    }
    for (at = 0; at < sizeof in; at += count) {
        MPI_Recv(in + at, sizeof in - at, MPI_CHAR, left, 0, WORLD, &status);
        MPI_Get_count(&status, MPI_CHAR, &count);
    }
    MPI_Waitall(10, requests, MPI_STATUSES_IGNORE);
}

/* Each pair is a number and a power of ten above it. This writes one after the other. */
static void append(void *first, void *second, int *count, MPI_Datatype *type)
{
    int *a = first, *b = second;
    b[0] += a[0] * b[1];
    b[1] *= a[1];
}

static void reductions(void)
{
    int root = ranks - 1, sum = ranks * (ranks - 1) / 2, got[2] = {rank, -rank}, digits = 0;
    MPI_Allreduce(MPI_IN_PLACE, got, 2, MPI_INT, MPI_SUM, WORLD);
    assert(got[0] == sum && got[1] == -sum);
    MPI_Reduce((int[]){rank - 1}, got, 1, MPI_INT, MPI_MIN, root, WORLD);
    assert(got[0] == (rank == root ? -1 : sum));
    double real = 0.5;
    MPI_Allreduce(MPI_IN_PLACE, &real, 1, MPI_DOUBLE, MPI_PROD, WORLD);
    assert(real == 1.0 / (1 << ranks));
    struct { double value; int place; } own[2] = {{rank % 2, rank}, {-rank, rank}}, best[2];
    MPI_Allreduce(own, best, 2, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
    assert(best[0].place == (ranks > 1) && best[1].place == 0);
    MPI_Scan(&rank, got, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Exscan((int[]){1 << rank}, got + 1, 1, MPI_INT, MPI_BOR, WORLD);
    assert(got[0] == rank * (rank + 1) / 2 && got[1] == (rank ? (1 << rank) - 1 : -sum));
    MPI_Op op;
    MPI_Op_create(append, 0, &op);
    MPI_Allreduce((int[]){rank + 1, 10}, got, 1, MPI_2INT, op, WORLD);
    EACH(n, ranks) digits = 10 * digits + n + 1;
    assert(got[0] == digits);
    int all[8], ones[8];
    EACH(n, ranks) all[n] = n * rank, ones[n] = 1;
    MPI_Reduce_scatter(all, got, ones, MPI_INT, MPI_SUM, WORLD);
    assert(got[0] == rank * sum);
}

static void movements(void)
{
    int root = ranks / 2, got = rank, all[8], counts[8], offsets[8], spread[32], own[8], total = 0;
    MPI_Bcast(&got, 1, MPI_INT, root, WORLD);
    MPI_Gather(&rank, 1, MPI_INT, all, 1, MPI_INT, root, WORLD);
    EACH(n, ranks) assert(got == root && (rank != root || all[n]++ == n));
    MPI_Scatter(all, 1, MPI_INT, &got, 1, MPI_INT, root, WORLD);
    assert(got == rank + 1);
    all[rank] = -rank;
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, 1, MPI_INT, WORLD);
    EACH(n, ranks) assert(all[n] == -n), own[n] = 10 * rank + n;
    MPI_Alltoall(own, 1, MPI_INT, all, 1, MPI_INT, WORLD);
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT, own, 1, MPI_INT, WORLD);
    EACH(n, ranks) assert(all[n] == 10 * n + rank && own[n] == all[n]);

    /* Rank n has n items, and the parts lie in falling order. */
    for (int n = ranks; n--; total += n + 1)
        counts[n] = n, offsets[n] = total, own[n] = rank;
    MPI_Allgatherv(own, rank, MPI_INT, spread, counts, offsets, MPI_INT, WORLD);
    EACH(n, ranks) EACH(k, n) assert(spread[offsets[n] + k] == n), spread[offsets[n] + k] = n + k;
    MPI_Scatterv(spread, counts, offsets, MPI_INT, own, rank, MPI_INT, root, WORLD);
    EACH(k, rank) assert(own[k]++ == rank + k);
    MPI_Gatherv(own, rank, MPI_INT, spread, counts, offsets, MPI_INT, 0, WORLD);
    EACH(n, ranks) EACH(k, n) assert(spread[offsets[n] + k] == n + k + !rank);
    int mine[8], zeros[8] = {0};
    EACH(n, ranks) mine[n] = rank, own[n] = -rank;
    MPI_Alltoallv(own, mine, zeros, MPI_INT, spread, counts, offsets, MPI_INT, WORLD);
    EACH(n, ranks) EACH(k, n) assert(spread[offsets[n] + k] == -n);
}

static void communicators(void)
{
    MPI_Comm half, twin, grid, row, pair;
    int own, size, got, sides[3] = {0}, place[2], from, to;
    MPI_Comm_split(WORLD, rank % 2, -rank, &half);
    MPI_Comm_rank(half, &own);
    MPI_Comm_size(half, &size);
    assert(size == (ranks + 1 - rank % 2) / 2 && own == size - 1 - rank / 2);
    MPI_Comm_dup(half, &twin);
    MPI_Status status;
    MPI_Send(&rank, 1, MPI_INT, (own + 1) % size, 0, half);
    MPI_Send(&size, 1, MPI_INT, (own + 1) % size, 0, twin);
    MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, twin, &status);
    assert(got == size && status.MPI_SOURCE == (own + size - 1) % size);
    MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, half, IGNORE);
    assert(got == (own ? rank + 2 : rank % 2));
    MPI_Comm_compare(half, twin, &got);
    MPI_Comm_free(&twin);
    assert(got == MPI_CONGRUENT && twin == MPI_COMM_NULL);

    MPI_Dims_create(72, 2, sides);
    assert(sides[0] == 9 && sides[1] == 8);
    sides[0] = 0, sides[1] = 3;
    MPI_Dims_create(24, 3, sides);
    assert(sides[0] == 4 && sides[2] == 2);
    if (ranks < 4)
        return;
    MPI_Group everyone, chosen;
    MPI_Comm_group(WORLD, &everyone);
    MPI_Group_incl(everyone, 2, (int[]){3, 1}, &chosen);
    MPI_Comm_create(WORLD, chosen, &pair);
    assert(rank == 1 || rank == 3 ? !MPI_Comm_rank(pair, &own) && own == (rank == 1) : !pair);
    MPI_Cart_create(WORLD, 2, (int[]){2, 2}, (int[]){0, 1}, 1, &grid);
    if (rank >= 4)
        return assert(grid == MPI_COMM_NULL);
    MPI_Cart_coords(grid, rank, 2, place);
    assert(place[0] == rank / 2 && place[1] == rank % 2);
    MPI_Cart_shift(grid, 0, 1, &from, &to);
    assert(rank < 2 ? from == MPI_PROC_NULL && to == rank + 2 : to == MPI_PROC_NULL);
    MPI_Cart_rank(grid, (int[]){1, -1}, &got);
    assert(got == 3);
    MPI_Cart_sub(grid, (int[]){0, 1}, &row);
    MPI_Allreduce(&rank, &got, 1, MPI_INT, MPI_SUM, row);
    assert(got == (rank < 2 ? 1 : 5));
}

static void datatypes(void)
{
    int cells[3][4], column[3], size;
    EACH(n, 12) cells[0][n] = 100 * rank + n;
    MPI_Datatype down, narrow, box, record;
    MPI_Type_vector(3, 1, 4, MPI_INT, &down);
    MPI_Type_create_resized(down, 0, sizeof(int), &narrow);
    MPI_Type_commit(&down);
    MPI_Type_commit(&narrow);
    MPI_Sendrecv(&cells[0][1], 1, down, right, 0, column, 3, MPI_INT, left, 0, WORLD, IGNORE);
    EACH(n, 3) assert(column[n] == 100 * left + 4 * n + 1);
    MPI_Request request;
    MPI_Irecv(cells, 1, down, left, 0, WORLD, &request);
    MPI_Type_free(&down);
    MPI_Send((int[]){-1, -2}, 2, MPI_INT, right, 0, WORLD);
    MPI_Wait(&request, IGNORE);
    assert(cells[0][0] == -1 && cells[1][0] == -2 && cells[2][0] == 100 * rank + 8);

    char packed[32];
    int flat[6], position = 0;
    MPI_Sendrecv(&cells[0][2], 2, narrow, 0, 0, flat, 6, MPI_INT, 0, 0, MPI_COMM_SELF, IGNORE);
    assert(flat[2] % 100 == 10 && flat[3] % 100 == 3);
    MPI_Type_create_subarray(2, (int[]){3, 4}, (int[]){2, 2}, (int[]){1, 1}, MPI_ORDER_C, MPI_INT,
                             &box);
    MPI_Type_commit(&box);
    MPI_Pack(cells, 1, box, packed, sizeof packed, &position, WORLD);
    size = position, position = 0;
    MPI_Unpack(packed, size, &position, flat, 4, MPI_INT, WORLD);
    assert(size == 16 && flat[0] % 100 == 5 && flat[1] % 100 == 6 && flat[3] % 100 == 10);

    struct { char letter; double real; short small; } items[2] = {{}, {'a' + rank, rank, rank + 7}};
    MPI_Aint lower, extent;
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){0, 8, 16},
                           (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE, MPI_SHORT}, &record);
    MPI_Type_commit(&record);
    MPI_Type_size(record, &size);
    MPI_Type_get_extent(record, &lower, &extent);
    MPI_Bcast(items, 2, record, 0, WORLD);
    assert(size == 11 && extent == 24 && items[1].letter == 'a' && items[1].small == 7);
}

static void bounce(int bytes)
{
    double began = MPI_Wtime();
    if (!rank)
        MPI_Send(out, bytes, MPI_CHAR, 1, 0, WORLD);
    MPI_Recv(in, bytes, MPI_CHAR, !rank, 0, WORLD, IGNORE);
    if (rank)
        MPI_Send(out, bytes, MPI_CHAR, 0, 0, WORLD);
    seconds = MPI_Wtime() - began;
}

int main(int argc, char **argv)
{
    int x[2] = {0};
    MPI_Request request;
    if (!strcmp(argv[1], "early"))
        MPI_Barrier(WORLD); /* early */
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;
    if (0);
    CASE(ring) ring();
    CASE(pairs) pairs();
    CASE(bulk) bulk();
    CASE(reductions) reductions();
    CASE(movements) movements();
    CASE(communicators) communicators();
    CASE(datatypes) datatypes();
    CASE(bounce) EACH(n, 2) bounce(atoi(argv[2]));
    CASE(status) return rank ? rank + 10 : 0;
    CASE(abort) rank ? MPI_Abort(WORLD, 7) : MPI_Barrier(WORLD); /* abort */
    CASE(rank) MPI_Send(x, 1, MPI_INT, 2, 0, WORLD); /* rank */
    CASE(tag) MPI_Send(x, 1, MPI_INT, 0, -4, WORLD); /* tag */
    CASE(count) MPI_Recv(x, -1, MPI_INT, 0, 0, WORLD, IGNORE); /* count */
    CASE(swapped) MPI_Reduce(x, x + 1, 1, MPI_SUM, MPI_INT, 0, WORLD); /* swapped */
    CASE(op) MPI_Allreduce(x, x + 1, 1, MPI_FLOAT, MPI_BOR, WORLD); /* op */
    CASE(wild) MPI_Send((void *)8, 1, MPI_INT, right, 0, WORLD); /* wild */
    CASE(late) MPI_Finalize(), MPI_Barrier(WORLD); /* late */
    CASE(short) {
        MPI_Irecv(x, 1, MPI_INT, left, 0, WORLD, &request); /* short */
        MPI_Send(x, 2, MPI_INT, right, 0, WORLD); /* long */
        MPI_Wait(&request, IGNORE);
    }
    CASE(other) {
        if (rank)
            MPI_Barrier(WORLD); /* other */
        else
            MPI_Bcast(x, 1, MPI_INT, 0, WORLD); /* instead */
    }
    CASE(unmatched) {
        if (rank)
            return MPI_Send(x, 1, MPI_INT, 0, 3, WORLD); /* sent */
        MPI_Irecv(x, 1, MPI_INT, 1, 4, WORLD, &request); /* posted */
        MPI_Wait(&request, IGNORE); /* waits */
    }
    CASE(missed) rank || MPI_Barrier(WORLD); /* missed */
    CASE(headlong) MPI_Send(out, 20000, MPI_CHAR, right, 1, WORLD); /* headlong */
    else
        return 99;
    return MPI_Finalize();
}
