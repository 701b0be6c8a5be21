/* A datatype is kept as the flat list of its blocks of bytes. */
#include "internal.h"

#define SHAPE(handle, bytes, whole, align, ...) \
    [handle - __MPI_TYPES] = {.size = bytes, .extent = whole, .high = bytes, .alignment = align, \
                              .references = 1, .element = handle, .is_committed = true, \
                              .is_dense = bytes == whole, __VA_ARGS__}
#define PLAIN(handle, type) SHAPE(handle, sizeof(type), sizeof(type), _Alignof(type))
#define PADDED_PAIR(handle) SHAPE(handle, 12, 16, 8, .blocks = 1, .list = &pair_block)

static struct block pair_block = {0, 12};
static struct type predefined[] = {
    PLAIN(MPI_CHAR, char),
    PLAIN(MPI_SIGNED_CHAR, char),
    PLAIN(MPI_UNSIGNED_CHAR, char),
    PLAIN(MPI_BYTE, char),
    PLAIN(MPI_PACKED, char),
    PLAIN(MPI_C_BOOL, bool),
    PLAIN(MPI_SHORT, short),
    PLAIN(MPI_UNSIGNED_SHORT, short),
    PLAIN(MPI_INT, int),
    PLAIN(MPI_UNSIGNED, int),
    PLAIN(MPI_LONG, long),
    PLAIN(MPI_UNSIGNED_LONG, long),
    PLAIN(MPI_LONG_LONG, long),
    PLAIN(MPI_UNSIGNED_LONG_LONG, long),
    PLAIN(MPI_FLOAT, float),
    PLAIN(MPI_DOUBLE, double),
    PLAIN(MPI_LONG_DOUBLE, long double),
    PLAIN(MPI_C_FLOAT_COMPLEX, float[2]),
    PLAIN(MPI_C_DOUBLE_COMPLEX, double[2]),
    PLAIN(MPI_2INT, int[2]),
    PLAIN(MPI_FLOAT_INT, int[2]),
    PADDED_PAIR(MPI_LONG_INT),
    PADDED_PAIR(MPI_DOUBLE_INT),
};
#define PREDEFINED (sizeof predefined / sizeof *predefined)
static struct table derived = {__MPI_TYPES + PREDEFINED, "datatype"};

struct type *type_of(MPI_Datatype handle)
{
    unsigned number = (unsigned)handle - __MPI_TYPES;
    return number < PREDEFINED ? &predefined[number] : look_up(&derived, handle);
}

static void check_count(long count) { REQUIRE(count >= 0, "the count %ld is negative", count); }

struct data data_of(const void *buffer, long count, MPI_Datatype handle)
{
    struct type *type = type_of(handle);
    check_count(count);
    REQUIRE(type->is_committed, "the datatype has not been given to MPI_Type_commit");
    return (struct data){(char *)buffer, count, type};
}

void release_type(struct type *type)
{
    bool is_predefined = (unsigned long)type - (unsigned long)predefined < sizeof predefined;
    if (!is_predefined && !--type->references) {
        free(type->list);
        free(type);
    }
}

static void move(char *spread, char *packed, long bytes, bool is_unpacking)
{
    copy(is_unpacking ? spread : packed, is_unpacking ? packed : spread, bytes);
}

void pack(struct data data, char *packed, long bytes, bool is_unpacking)
{
    const struct type *type = data.type;
    if (type->is_dense)
        return move(data.buffer, packed, bytes, is_unpacking);
    for (char *item = data.buffer; bytes; item += type->extent)
        for (long n = 0; n < type->blocks && bytes; n++) {
            long length = type->list[n].bytes < bytes ? type->list[n].bytes : bytes;
            move(item + type->list[n].offset, packed, length, is_unpacking);
            packed += length;
            bytes -= length;
        }
}

static void add_block(struct type *type, long offset, long bytes)
{
    long count = type->blocks;
    if (!count || offset < type->low)
        type->low = offset;
    if (!count || offset + bytes > type->high)
        type->high = offset + bytes;
    type->size += bytes;
    if (count && type->list[count - 1].offset + type->list[count - 1].bytes == offset) {
        type->list[count - 1].bytes += bytes;
        return;
    }
    if (!(count & count - 1))
        type->list = resize(type->list, (count ? 2 * count : 1) * sizeof *type->list);
    type->list[type->blocks++] = (struct block){offset, bytes};
}

/* Add `count` items of `inner`, one after another from `offset`. */
static void add_items(struct type *type, long offset, long count, const struct type *inner)
{
    check_count(count);
    if (!count || !inner->size)
        return;
    long lower = offset + inner->lower, upper = lower + count * inner->extent;
    if (type->size) {
        upper = upper > type->lower + type->extent ? upper : type->lower + type->extent;
        lower = lower < type->lower ? lower : type->lower;
    }
    type->lower = lower;
    type->extent = upper - lower;
    type->element = !type->size || type->element == inner->element ? inner->element : 0;
    type->alignment = type->alignment > inner->alignment ? type->alignment : inner->alignment;
    type->is_resized |= inner->is_resized;
    if (inner->is_dense)
        return add_block(type, offset, count * inner->size);
    for (; count--; offset += inner->extent)
        for (long n = 0; n < inner->blocks; n++)
            add_block(type, offset + inner->list[n].offset, inner->list[n].bytes);
}

static int publish(struct type type, MPI_Datatype *result)
{
    type.is_dense = type.blocks <= 1 && !type.low && type.size == type.extent;
    type.references = 1;
    *result = add_handle(&derived, duplicate(&type, sizeof type));
    return MPI_SUCCESS;
}

static int publish_resized(struct type type, long lower, long extent, MPI_Datatype *result)
{
    type.lower = lower;
    type.extent = extent;
    type.is_resized = true;
    return publish(type, result);
}

static struct type strided(int count, int length, long stride, MPI_Datatype inner)
{
    struct type type = {};
    check_count(count);
    for (long n = 0; n < count; n++)
        add_items(&type, n * stride, length, type_of(inner));
    return type;
}

int MPI_Type_contiguous(int count, MPI_Datatype type, MPI_Datatype *result)
{
    ENTER();
    return publish(strided(1, count, 0, type), result);
}

int MPI_Type_vector(int count, int length, int stride, MPI_Datatype type, MPI_Datatype *result)
{
    ENTER();
    return publish(strided(count, length, stride * type_of(type)->extent, type), result);
}

int MPI_Type_create_hvector(int count, int length, MPI_Aint stride, MPI_Datatype type,
                            MPI_Datatype *result)
{
    ENTER();
    return publish(strided(count, length, stride, type), result);
}

int MPI_Type_create_resized(MPI_Datatype type, MPI_Aint lower, MPI_Aint extent,
                            MPI_Datatype *result)
{
    ENTER();
    return publish_resized(strided(1, 1, 0, type), lower, extent, result);
}

int MPI_Type_indexed(int count, const int *lengths, const int *offsets, MPI_Datatype handle,
                     MPI_Datatype *result)
{
    ENTER();
    struct type type = {}, *inner = type_of(handle);
    check_count(count);
    for (int n = 0; n < count; n++)
        add_items(&type, offsets[n] * inner->extent, lengths[n], inner);
    return publish(type, result);
}

int MPI_Type_create_struct(int count, const int *lengths, const MPI_Aint *offsets,
                           const MPI_Datatype *types, MPI_Datatype *result)
{
    ENTER();
    struct type type = {.alignment = 1};
    check_count(count);
    for (int n = 0; n < count; n++)
        add_items(&type, offsets[n], lengths[n], type_of(types[n]));
    if (!type.is_resized)
        type.extent = type.extent + type.alignment - 1 & -type.alignment;
    return publish(type, result);
}

int MPI_Type_create_subarray(int dimensions, const int *sides, const int *parts,
                             const int *starts, int order, MPI_Datatype handle,
                             MPI_Datatype *result)
{
    ENTER();
    struct type type = {}, *inner = type_of(handle);
    REQUIRE(dimensions > 0, "an array cannot have %d dimensions", dimensions);
    REQUIRE(order == MPI_ORDER_C || order == MPI_ORDER_FORTRAN, "%d is not an order", order);
    int fastest = order == MPI_ORDER_C ? dimensions - 1 : 0, step = fastest ? -1 : 1;
    long rows = 1, whole = inner->extent;
    for (int n = 0; n < dimensions; n++) {
        REQUIRE(starts[n] >= 0 && parts[n] >= 0 && parts[n] <= sides[n] - starts[n],
                "%d items from %d do not fit in dimension %d, which has %d", parts[n], starts[n],
                n, sides[n]);
        rows *= n == fastest ? 1 : parts[n];
        whole *= sides[n];
    }
    for (long row = 0; row < rows; row++) {
        long offset = starts[fastest], stride = sides[fastest], rest = row;
        for (int n = fastest + step; 0 <= n && n < dimensions; n += step) {
            offset += (starts[n] + rest % parts[n]) * stride;
            rest /= parts[n];
            stride *= sides[n];
        }
        add_items(&type, offset * inner->extent, parts[fastest], inner);
    }
    return publish_resized(type, 0, whole, result);
}

int MPI_Type_commit(MPI_Datatype *type)
{
    ENTER();
    type_of(*type)->is_committed = true;
    return MPI_SUCCESS;
}

int MPI_Type_free(MPI_Datatype *type)
{
    ENTER();
    REQUIRE((unsigned)*type - __MPI_TYPES >= PREDEFINED, "a predefined datatype cannot be freed");
    release_type(drop_handle(&derived, type));
    return MPI_SUCCESS;
}

int MPI_Type_size(MPI_Datatype type, int *size)
{
    ENTER();
    *size = type_of(type)->size;
    return MPI_SUCCESS;
}

int MPI_Type_get_extent(MPI_Datatype type, MPI_Aint *lower, MPI_Aint *extent)
{
    ENTER();
    *lower = type_of(type)->lower;
    *extent = type_of(type)->extent;
    return MPI_SUCCESS;
}

int MPI_Get_address(const void *location, MPI_Aint *address)
{
    *address = (MPI_Aint)location;
    return MPI_SUCCESS;
}

static int pack_at(struct data data, char *packed, int room, int *position, bool is_unpacking)
{
    long bytes = bytes_of(data);
    REQUIRE(*position >= 0 && bytes <= room - *position,
            "%ld bytes from position %d do not fit in %d", bytes, *position, room);
    pack(data, packed + *position, bytes, is_unpacking);
    *position += bytes;
    return MPI_SUCCESS;
}

int MPI_Pack(__MPI_SENT, void *packed, int room, int *position, MPI_Comm comm)
{
    ENTER();
    return pack_at(data_of(sent, send_count, send_type), packed, room, position, false);
}

int MPI_Unpack(const void *packed, int room, int *position, __MPI_GOT, MPI_Comm comm)
{
    ENTER();
    return pack_at(data_of(buffer, count, type), (char *)packed, room, position, true);
}

int MPI_Pack_size(int count, MPI_Datatype type, MPI_Comm comm, int *size)
{
    ENTER();
    *size = count * type_of(type)->size;
    return MPI_SUCCESS;
}
