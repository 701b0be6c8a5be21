/* The operations of reductions. */
#include "internal.h"

static struct table users = {MPI_MINLOC + 1, "operation"};

#define EACH(op, result) \
    case op: \
        for (long n = 0; n < count; n++) { \
            __auto_type a = in[n]; \
            __auto_type b = out[n]; \
            out[n] = result; \
        } \
        return true;
#define ARITHMETIC EACH(MPI_SUM, a + b) EACH(MPI_PROD, a * b)
#define ORDERING EACH(MPI_MAX, a > b ? a : b) EACH(MPI_MIN, a < b ? a : b)
#define LOGIC \
    EACH(MPI_LAND, a && b) EACH(MPI_LOR, a || b) EACH(MPI_LXOR, !a != !b) \
    EACH(MPI_BAND, a & b) EACH(MPI_BOR, a | b) EACH(MPI_BXOR, a ^ b)
#define WINNER(beats) a.value beats b.value || (a.value == b.value && a.place < b.place) ? a : b
#define LOCATING EACH(MPI_MAXLOC, WINNER(>)) EACH(MPI_MINLOC, WINNER(<))
#define PAIR(type) struct { type value; int place; }
#define TRY(type, operations) \
    { \
        typedef type item; \
        item *in = first, *out = second; \
        switch (op) { operations } \
    }
/* Without a sign, sums wrap round, and give the bits that signed ones would. */
#define INTEGERS(type, is_signed) \
    if (is_signed) TRY(signed type, ORDERING) \
    TRY(unsigned type, EACH(MPI_SUM, 0UL + a + b) EACH(MPI_PROD, 1UL * a * b) ORDERING LOGIC) \
    return false

/* It is false if that type has no such operation. */
static bool apply(MPI_Op op, MPI_Datatype type, void *first, void *second, long count)
{
    switch (type) {
    case MPI_CHAR: case MPI_SIGNED_CHAR: case MPI_UNSIGNED_CHAR: case MPI_BYTE: case MPI_C_BOOL:
        INTEGERS(char, type == MPI_SIGNED_CHAR || (type == MPI_CHAR && (char)-1 < 0));
    case MPI_SHORT: case MPI_UNSIGNED_SHORT:
        INTEGERS(short, type == MPI_SHORT);
    case MPI_INT: case MPI_UNSIGNED:
        INTEGERS(int, type == MPI_INT);
    case MPI_LONG: case MPI_UNSIGNED_LONG: case MPI_LONG_LONG: case MPI_UNSIGNED_LONG_LONG:
        INTEGERS(long, type == MPI_LONG || type == MPI_LONG_LONG);
    case MPI_FLOAT: TRY(float, ARITHMETIC ORDERING) break;
    case MPI_DOUBLE: TRY(double, ARITHMETIC ORDERING) break;
    case MPI_LONG_DOUBLE: TRY(long double, ARITHMETIC ORDERING) break;
    case MPI_C_FLOAT_COMPLEX: TRY(float _Complex, ARITHMETIC) break;
    case MPI_C_DOUBLE_COMPLEX: TRY(double _Complex, ARITHMETIC) break;
    case MPI_2INT: TRY(PAIR(int), LOCATING) break;
    case MPI_LONG_INT: TRY(PAIR(long), LOCATING) break;
    case MPI_FLOAT_INT: TRY(PAIR(float), LOCATING) break;
    case MPI_DOUBLE_INT: TRY(PAIR(double), LOCATING) break;
    }
    return false;
}

static bool is_predefined(MPI_Op op) { return __MPI_OPS <= op && op <= MPI_MINLOC; }

void check_operation(MPI_Op op, MPI_Datatype handle)
{
    const struct type *type = type_of(handle);
    if (is_predefined(op))
        REQUIRE((type->is_dense || type->element == handle) && apply(op, type->element, 0, 0, 0),
                "the operation is not defined for that datatype");
    else
        look_up(&users, op);
}

void combine(MPI_Op op, MPI_Datatype handle, void *in, void *in_and_out, int count)
{
    const struct type *type = type_of(handle);
    if (is_predefined(op))
        apply(op, type->element, in, in_and_out, count * type->size / type_of(type->element)->size);
    else
        ((MPI_User_function *)look_up(&users, op))(in, in_and_out, &count, &handle);
}

/* Reductions always keep the order of the ranks, so `commutes` changes nothing. */
int MPI_Op_create(MPI_User_function *function, int commutes, MPI_Op *op)
{
    ENTER();
    REQUIRE(function, "the function is a null pointer");
    *op = add_handle(&users, (void *)function);
    return MPI_SUCCESS;
}

int MPI_Op_free(MPI_Op *op)
{
    ENTER();
    REQUIRE(!is_predefined(*op), "a predefined operation cannot be freed");
    drop_handle(&users, op);
    return MPI_SUCCESS;
}
