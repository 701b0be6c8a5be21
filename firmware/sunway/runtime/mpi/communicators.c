/* Communicators and groups. A group is kept as a communicator that has no context. */
#include "internal.h"

static struct table comms = {MPI_COMM_WORLD, "communicator"};
static struct table groups = {MPI_GROUP_EMPTY + 1, "group"};
static struct comm world, self, empty = {.rank = MPI_UNDEFINED};
static int free_context = 4; /* the lowest above all that this rank has used */

void open_communicators(void)
{
    static int own;
    own = __sw_rank;
    world = (struct comm){0, own, __sw_ranks};
    self = (struct comm){2, 0, 1, &own};
    add_handle(&comms, &world);
    add_handle(&comms, &self);
}

struct comm *comm_of(MPI_Comm handle) { return look_up(&comms, handle); }

static struct comm *group_of(MPI_Group handle)
{
    return handle == MPI_GROUP_EMPTY ? &empty : look_up(&groups, handle);
}

void check_rank(const struct comm *comm, int rank, const char *role)
{
    REQUIRE(0 <= rank && rank < comm->size, "the %s is rank %d, but the ranks are 0 to %d", role,
            rank, comm->size - 1);
}

static int rank_within(const struct comm *comm, int world_rank)
{
    for (int rank = 0; rank < comm->size; rank++)
        if (in_world(comm, rank) == world_rank)
            return rank;
    return MPI_UNDEFINED;
}

/* It takes over `members`. */
static int add(struct table *table, int context, int size, int *members)
{
    struct comm made = {context, 0, size, members};
    made.rank = rank_within(&made, __sw_rank);
    return add_handle(table, duplicate(&made, sizeof made));
}

static void discard(struct comm *comm)
{
    free(comm->members);
    free(comm->sides);
    free(comm);
}

struct entry {
    int color, key, rank, free_context;
};

static int by_key(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->rank - b->rank;
}

MPI_Comm split(struct comm *comm, int color, int key)
{
    struct entry own = {color, key, comm->rank, free_context};
    struct entry *all = allocate(comm->size * sizeof own);
    allgather(comm, data_of(&own, 4, MPI_INT), (struct parts){data_of(all, 4, MPI_INT)});
    int size = 0, context = 0;
    bool is_sorted = true;
    for (int rank = 0; rank < comm->size; rank++) {
        context = context > all[rank].free_context ? context : all[rank].free_context;
        if (all[rank].color == color) {
            is_sorted &= !size || all[size - 1].key <= all[rank].key;
            all[size++] = all[rank];
        }
    }
    free_context = context + 2;
    MPI_Comm result = MPI_COMM_NULL;
    if (color != MPI_UNDEFINED) {
        int *members = allocate(size * sizeof *members);
        if (!is_sorted)
            qsort(all, size, sizeof *all, by_key);
        for (int rank = 0; rank < size; rank++)
            members[rank] = in_world(comm, all[rank].rank);
        result = add(&comms, context, size, members);
    }
    free(all);
    return result;
}

int MPI_Comm_rank(MPI_Comm comm, int *rank)
{
    ENTER();
    *rank = comm_of(comm)->rank;
    return MPI_SUCCESS;
}

int MPI_Comm_size(MPI_Comm comm, int *size)
{
    ENTER();
    *size = comm_of(comm)->size;
    return MPI_SUCCESS;
}

int MPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm *result)
{
    ENTER();
    REQUIRE(color >= 0 || color == MPI_UNDEFINED, "the color %d is negative", color);
    *result = split(comm_of(comm), color, key);
    return MPI_SUCCESS;
}

int MPI_Comm_dup(MPI_Comm comm, MPI_Comm *result)
{
    ENTER();
    struct comm *old = comm_of(comm), *made = comm_of(*result = split(old, 0, 0));
    made->dimensions = old->dimensions;
    if (old->sides)
        made->sides = duplicate(old->sides, old->dimensions * sizeof *old->sides);
    return MPI_SUCCESS;
}

int MPI_Comm_create(MPI_Comm comm, MPI_Group handle, MPI_Comm *result)
{
    ENTER();
    const struct comm *group = group_of(handle);
    int color = group->rank == MPI_UNDEFINED ? MPI_UNDEFINED : in_world(group, 0);
    *result = split(comm_of(comm), color, group->rank);
    return MPI_SUCCESS;
}

int MPI_Comm_compare(MPI_Comm first, MPI_Comm second, int *result)
{
    ENTER();
    const struct comm *a = comm_of(first), *b = comm_of(second);
    *result = a == b ? MPI_IDENT : a->size == b->size ? MPI_CONGRUENT : MPI_UNEQUAL;
    for (int rank = 0; rank < a->size && *result != MPI_UNEQUAL; rank++)
        if (in_world(a, rank) != in_world(b, rank))
            *result = rank_within(b, in_world(a, rank)) < 0 ? MPI_UNEQUAL : MPI_SIMILAR;
    return MPI_SUCCESS;
}

int MPI_Comm_free(MPI_Comm *comm)
{
    ENTER();
    REQUIRE(*comm != MPI_COMM_WORLD && *comm != MPI_COMM_SELF,
            "a predefined communicator cannot be freed");
    discard(drop_handle(&comms, comm));
    return MPI_SUCCESS;
}

static MPI_Group without(const struct comm *group, int count, const int *ranks)
{
    int *members = allocate(group->size * sizeof *members), size = 0;
    for (int rank = 0; rank < group->size; rank++)
        members[rank] = in_world(group, rank);
    for (int n = 0; n < count; n++) {
        check_rank(group, ranks[n], "member");
        members[ranks[n]] = MPI_UNDEFINED;
    }
    for (int rank = 0; rank < group->size; rank++)
        if (members[rank] != MPI_UNDEFINED)
            members[size++] = members[rank];
    return add(&groups, 0, size, members);
}

int MPI_Comm_group(MPI_Comm comm, MPI_Group *group)
{
    ENTER();
    *group = without(comm_of(comm), 0, NULL);
    return MPI_SUCCESS;
}

int MPI_Group_excl(MPI_Group group, int count, const int *ranks, MPI_Group *result)
{
    ENTER();
    *result = without(group_of(group), count, ranks);
    return MPI_SUCCESS;
}

int MPI_Group_incl(MPI_Group handle, int count, const int *ranks, MPI_Group *result)
{
    ENTER();
    const struct comm *group = group_of(handle);
    REQUIRE(0 <= count && count <= group->size, "a group of %d has no %d ranks", group->size, count);
    int *members = allocate(count * sizeof *members);
    for (int n = 0; n < count; n++) {
        check_rank(group, ranks[n], "member");
        members[n] = in_world(group, ranks[n]);
    }
    *result = add(&groups, 0, count, members);
    return MPI_SUCCESS;
}

int MPI_Group_rank(MPI_Group group, int *rank)
{
    ENTER();
    *rank = group_of(group)->rank;
    return MPI_SUCCESS;
}

int MPI_Group_size(MPI_Group group, int *size)
{
    ENTER();
    *size = group_of(group)->size;
    return MPI_SUCCESS;
}

int MPI_Group_translate_ranks(MPI_Group group, int count, const int *ranks, MPI_Group other,
                              int *results)
{
    ENTER();
    for (int n = 0; n < count; n++) {
        if ((results[n] = ranks[n]) == MPI_PROC_NULL)
            continue;
        check_rank(group_of(group), ranks[n], "member");
        results[n] = rank_within(group_of(other), in_world(group_of(group), ranks[n]));
    }
    return MPI_SUCCESS;
}

int MPI_Group_free(MPI_Group *group)
{
    ENTER();
    if (*group != MPI_GROUP_EMPTY)
        discard(drop_handle(&groups, group));
    *group = MPI_GROUP_NULL;
    return MPI_SUCCESS;
}
