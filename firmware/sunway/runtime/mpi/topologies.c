/* Cartesian communicators. The last coordinate changes fastest. */
#include "internal.h"

static struct comm *grid_of(MPI_Comm handle)
{
    struct comm *comm = comm_of(handle);
    REQUIRE(comm->sides, "the communicator does not come from MPI_Cart_create");
    return comm;
}

static int stride(const struct comm *grid, int dimension)
{
    int ranks = 1;
    while (++dimension < grid->dimensions)
        ranks *= grid->sides[dimension].ranks;
    return ranks;
}

static int coordinate(const struct comm *grid, int rank, int dimension)
{
    return rank / stride(grid, dimension) % grid->sides[dimension].ranks;
}

/* It is negative beyond an end that does not wrap. */
static int wrapped(struct side side, long place)
{
    if (side.wraps)
        return (place % side.ranks + side.ranks) % side.ranks;
    return 0 <= place && place < side.ranks ? place : -1;
}

/* Fill `count` sides, none above `most`, in falling order. The first is as short as it can be. */
static bool factor(int ranks, int count, int most, int *sides)
{
    if (!count)
        return ranks == 1;
    for (*sides = 1; *sides <= most && *sides <= ranks; ++*sides)
        if (ranks % *sides == 0 && factor(ranks / *sides, count - 1, *sides, sides + 1))
            return true;
    return false;
}

int MPI_Dims_create(int ranks, int dimensions, int *sides)
{
    ENTER();
    REQUIRE(ranks > 0 && dimensions >= 0, "%d ranks cannot have %d dimensions", ranks, dimensions);
    int left = ranks, open = 0, *found = allocate(dimensions * sizeof *found);
    for (int n = 0; n < dimensions; n++) {
        REQUIRE(!sides[n] || (sides[n] > 0 && left % sides[n] == 0),
                "%d ranks cannot have a side of %d; one that is to be chosen must be 0", ranks,
                sides[n]);
        left /= sides[n] ? sides[n] : 1;
        open += !sides[n];
    }
    REQUIRE(factor(left, open, left, found), "the sides do not multiply to %d", ranks);
    for (int n = dimensions; n--;)
        sides[n] = sides[n] ? sides[n] : found[--open];
    free(found);
    return MPI_SUCCESS;
}

int MPI_Cart_create(MPI_Comm handle, int dimensions, const int *sides, const int *wraps,
                    int reorder, MPI_Comm *result)
{
    ENTER();
    struct comm *comm = comm_of(handle);
    REQUIRE(dimensions >= 0, "a grid cannot have %d dimensions", dimensions);
    long size = 1;
    for (int n = 0; n < dimensions; n++) {
        REQUIRE(sides[n] > 0, "dimension %d has %d ranks", n, sides[n]);
        size *= sides[n];
        REQUIRE(size <= comm->size, "the grid needs more than the %d ranks there are", comm->size);
    }
    if (!(*result = split(comm, comm->rank < size ? 0 : MPI_UNDEFINED, 0)))
        return MPI_SUCCESS;
    struct comm *grid = comm_of(*result);
    grid->dimensions = dimensions;
    grid->sides = allocate(dimensions * sizeof *grid->sides);
    for (int n = 0; n < dimensions; n++)
        grid->sides[n] = (struct side){sides[n], wraps[n] != 0};
    return MPI_SUCCESS;
}

int MPI_Cart_sub(MPI_Comm comm, const int *kept, MPI_Comm *result)
{
    ENTER();
    struct comm *grid = grid_of(comm);
    int color = 0;
    for (int n = 0; n < grid->dimensions; n++)
        color += kept[n] ? 0 : coordinate(grid, grid->rank, n) * stride(grid, n);
    struct comm *part = comm_of(*result = split(grid, color, 0));
    part->sides = allocate(grid->dimensions * sizeof *part->sides);
    for (int n = 0; n < grid->dimensions; n++)
        if (kept[n])
            part->sides[part->dimensions++] = grid->sides[n];
    return MPI_SUCCESS;
}

int MPI_Cartdim_get(MPI_Comm comm, int *dimensions)
{
    ENTER();
    *dimensions = grid_of(comm)->dimensions;
    return MPI_SUCCESS;
}

static int locate(const struct comm *grid, int rank, int room, int *coordinates)
{
    check_rank(grid, rank, "member");
    REQUIRE(room >= grid->dimensions, "the grid has %d dimensions, not %d", grid->dimensions, room);
    for (int n = 0; n < grid->dimensions; n++)
        coordinates[n] = coordinate(grid, rank, n);
    return MPI_SUCCESS;
}

int MPI_Cart_coords(MPI_Comm comm, int rank, int dimensions, int *coordinates)
{
    ENTER();
    return locate(grid_of(comm), rank, dimensions, coordinates);
}

int MPI_Cart_get(MPI_Comm comm, int dimensions, int *sides, int *wraps, int *coordinates)
{
    ENTER();
    const struct comm *grid = grid_of(comm);
    locate(grid, grid->rank, dimensions, coordinates);
    for (int n = 0; n < grid->dimensions; n++) {
        sides[n] = grid->sides[n].ranks;
        wraps[n] = grid->sides[n].wraps;
    }
    return MPI_SUCCESS;
}

int MPI_Cart_rank(MPI_Comm comm, const int *coordinates, int *rank)
{
    ENTER();
    const struct comm *grid = grid_of(comm);
    int sum = 0;
    for (int n = 0; n < grid->dimensions; n++) {
        int place = wrapped(grid->sides[n], coordinates[n]);
        REQUIRE(place >= 0, "%d is outside dimension %d, which does not wrap", coordinates[n], n);
        sum += place * stride(grid, n);
    }
    *rank = sum;
    return MPI_SUCCESS;
}

static int neighbour(const struct comm *grid, int dimension, long distance)
{
    int own = coordinate(grid, grid->rank, dimension);
    int place = wrapped(grid->sides[dimension], own + distance);
    return place < 0 ? MPI_PROC_NULL : grid->rank + (place - own) * stride(grid, dimension);
}

int MPI_Cart_shift(MPI_Comm comm, int dimension, int distance, int *from, int *to)
{
    ENTER();
    const struct comm *grid = grid_of(comm);
    REQUIRE(0 <= dimension && dimension < grid->dimensions, "the grid has no dimension %d",
            dimension);
    *from = neighbour(grid, dimension, -(long)distance);
    *to = neighbour(grid, dimension, distance);
    return MPI_SUCCESS;
}
