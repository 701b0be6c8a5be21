/* Each rank owns a band of the plate's rows, and keeps a halo: a copy of the row on each side. */
#include <athread.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "halo.h"

extern void SLAVE_FUN(relax)(Sweep *);

static void start_sweep(Row *now, Row *next, int first, int last)
{
    static Sweep sweep;
    sweep = (Sweep){now, next, first, last};
    athread_spawn(relax, &sweep);
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    athread_init();
    if (ROWS % ranks) {
        if (rank == 0)
            fprintf(stderr, "%d ranks cannot share %d rows equally\n", ranks, ROWS);
        MPI_Finalize();
        return 1;
    }

    int rows = ROWS / ranks;
    int above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    int below = rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL;
    Row *now = calloc(rows + 2, sizeof(Row)), *next = calloc(rows + 2, sizeof(Row));
    for (int y = 0; y < rows; y++)
        for (int x = 1; x < COLUMNS - 1; x++)
            now[y + 1][x] = ((rank * rows + y) * 7 + x * x) & 63;

    MPI_Barrier(MPI_COMM_WORLD);
    double began = MPI_Wtime();
    for (int step = 0; step < STEPS; step++) {
        /* The inner rows need no halo, so the CPEs do them while the MPE exchanges it. */
        start_sweep(now, next, 2, rows - 1);
        MPI_Request requests[4];
        MPI_Irecv(now[0], COLUMNS, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Irecv(now[rows + 1], COLUMNS, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Isend(now[1], COLUMNS, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[2]);
        MPI_Isend(now[rows], COLUMNS, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[3]);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        athread_join();

        start_sweep(now, next, 1, 1);
        athread_join();
        start_sweep(now, next, rows, rows);
        athread_join();

        Row *old = now;
        now = next;
        next = old;
    }
    double seconds = MPI_Wtime() - began;

    /* One rank adds everything up, so that the rounding does not depend on how many there are. */
    Row *plate = rank == 0 ? malloc(ROWS * sizeof(Row)) : NULL;
    MPI_Gather(now[1], rows * COLUMNS, MPI_DOUBLE, plate, rows * COLUMNS, MPI_DOUBLE, 0,
               MPI_COMM_WORLD);
    if (rank == 0) {
        double squares = 0;
        for (int y = 0; y < ROWS; y++)
            for (int x = 0; x < COLUMNS; x++)
                squares += plate[y][x] * plate[y][x];
        printf("sum of squares: %.17g\n", squares);
        printf("%d steps on %d ranks: %.1f microseconds\n", STEPS, ranks, 1e6 * seconds);
    }
    athread_halt();
    MPI_Finalize();
    return 0;
}
