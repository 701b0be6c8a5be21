/* MPI for the MPEs. docs/sunway/mpi.md says what there is. A misuse ends the job, so every call
   that returns gives MPI_SUCCESS. */
#ifndef WAFERLAB_MPI_H
#define WAFERLAB_MPI_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MPI_VERSION 2
#define MPI_SUBVERSION 2

/* A handle's top byte gives its kind, so that one in the wrong place is noticed. */
typedef int MPI_Comm, MPI_Datatype, MPI_Op, MPI_Request, MPI_Group, MPI_Info;
typedef long MPI_Aint;
typedef struct MPI_Status {
    int MPI_SOURCE, MPI_TAG, MPI_ERROR;
    long __bytes;
} MPI_Status;
typedef void MPI_User_function(void *in, void *in_and_out, int *count, MPI_Datatype *type);

#define __MPI_COMMS 0x41000000
#define __MPI_TYPES 0x42000000
#define __MPI_OPS 0x43000000
#define __MPI_REQUESTS 0x44000000
#define __MPI_GROUPS 0x45000000

#define MPI_COMM_NULL 0
#define MPI_DATATYPE_NULL 0
#define MPI_OP_NULL 0
#define MPI_REQUEST_NULL 0
#define MPI_GROUP_NULL 0
#define MPI_INFO_NULL 0

#define MPI_COMM_WORLD (__MPI_COMMS + 0)
#define MPI_COMM_SELF (__MPI_COMMS + 1)
#define MPI_GROUP_EMPTY (__MPI_GROUPS + 0)

#define MPI_CHAR (__MPI_TYPES + 0)
#define MPI_SIGNED_CHAR (__MPI_TYPES + 1)
#define MPI_UNSIGNED_CHAR (__MPI_TYPES + 2)
#define MPI_SHORT (__MPI_TYPES + 3)
#define MPI_UNSIGNED_SHORT (__MPI_TYPES + 4)
#define MPI_INT (__MPI_TYPES + 5)
#define MPI_UNSIGNED (__MPI_TYPES + 6)
#define MPI_LONG (__MPI_TYPES + 7)
#define MPI_UNSIGNED_LONG (__MPI_TYPES + 8)
#define MPI_FLOAT (__MPI_TYPES + 9)
#define MPI_DOUBLE (__MPI_TYPES + 10)
#define MPI_LONG_DOUBLE (__MPI_TYPES + 11)
#define MPI_C_FLOAT_COMPLEX (__MPI_TYPES + 12)
#define MPI_C_DOUBLE_COMPLEX (__MPI_TYPES + 13)
#define MPI_BYTE (__MPI_TYPES + 14)
#define MPI_PACKED (__MPI_TYPES + 15)
#define MPI_C_BOOL (__MPI_TYPES + 16)
#define MPI_LONG_LONG (__MPI_TYPES + 17)
#define MPI_UNSIGNED_LONG_LONG (__MPI_TYPES + 18)
#define MPI_2INT (__MPI_TYPES + 19)
#define MPI_LONG_INT (__MPI_TYPES + 20)
#define MPI_FLOAT_INT (__MPI_TYPES + 21)
#define MPI_DOUBLE_INT (__MPI_TYPES + 22)
#define MPI_LONG_LONG_INT MPI_LONG_LONG
#define MPI_AINT MPI_LONG
#define MPI_INT8_T MPI_SIGNED_CHAR
#define MPI_UINT8_T MPI_UNSIGNED_CHAR
#define MPI_INT16_T MPI_SHORT
#define MPI_UINT16_T MPI_UNSIGNED_SHORT
#define MPI_INT32_T MPI_INT
#define MPI_UINT32_T MPI_UNSIGNED
#define MPI_INT64_T MPI_LONG
#define MPI_UINT64_T MPI_UNSIGNED_LONG
#define MPI_CXX_BOOL MPI_C_BOOL
#define MPI_C_COMPLEX MPI_C_FLOAT_COMPLEX
/* Fortran's names, which C programs also use. */
#define MPI_INTEGER MPI_INT
#define MPI_REAL MPI_FLOAT
#define MPI_REAL8 MPI_DOUBLE
#define MPI_DOUBLE_PRECISION MPI_DOUBLE
#define MPI_COMPLEX MPI_C_FLOAT_COMPLEX
#define MPI_DOUBLE_COMPLEX MPI_C_DOUBLE_COMPLEX

#define MPI_SUM (__MPI_OPS + 0)
#define MPI_PROD (__MPI_OPS + 1)
#define MPI_MAX (__MPI_OPS + 2)
#define MPI_MIN (__MPI_OPS + 3)
#define MPI_LAND (__MPI_OPS + 4)
#define MPI_LOR (__MPI_OPS + 5)
#define MPI_LXOR (__MPI_OPS + 6)
#define MPI_BAND (__MPI_OPS + 7)
#define MPI_BOR (__MPI_OPS + 8)
#define MPI_BXOR (__MPI_OPS + 9)
#define MPI_MAXLOC (__MPI_OPS + 10)
#define MPI_MINLOC (__MPI_OPS + 11)

#define MPI_SUCCESS 0
#define MPI_ERR_OTHER 15
#define MPI_ANY_TAG (-1)
#define MPI_ANY_SOURCE (-2)
#define MPI_PROC_NULL (-1)
#define MPI_UNDEFINED (-32766)
#define MPI_BOTTOM ((void *)0)
#define MPI_IN_PLACE ((void *)-1)
#define MPI_STATUS_IGNORE ((MPI_Status *)0)
#define MPI_STATUSES_IGNORE ((MPI_Status *)0)
#define MPI_MAX_PROCESSOR_NAME 128
#define MPI_MAX_ERROR_STRING 128
#define MPI_BSEND_OVERHEAD 0
#define MPI_THREAD_SINGLE 0
#define MPI_THREAD_FUNNELED 1
#define MPI_THREAD_SERIALIZED 2
#define MPI_THREAD_MULTIPLE 3
#define MPI_ORDER_C 56
#define MPI_ORDER_FORTRAN 57
#define MPI_IDENT 0
#define MPI_CONGRUENT 1
#define MPI_SIMILAR 2
#define MPI_UNEQUAL 3

/* Each call keeps a return address of its own, which gives a report the user's line. */
#define __MPI __attribute__((__not_tail_called__, __nomerge__)) int

__MPI MPI_Init(int *argc, char ***argv);
__MPI MPI_Init_thread(int *argc, char ***argv, int required, int *provided);
__MPI MPI_Finalize(void);
__MPI MPI_Initialized(int *flag);
__MPI MPI_Finalized(int *flag);
__MPI MPI_Abort(MPI_Comm comm, int code);
__MPI MPI_Get_version(int *version, int *subversion);
__MPI MPI_Get_processor_name(char *name, int *length);
__MPI MPI_Error_string(int code, char *text, int *length);
double MPI_Wtime(void);
double MPI_Wtick(void);

#define __MPI_SEND const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm
#define __MPI_RECV void *buffer, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm
__MPI MPI_Send(__MPI_SEND);
__MPI MPI_Ssend(__MPI_SEND);
__MPI MPI_Rsend(__MPI_SEND);
__MPI MPI_Bsend(__MPI_SEND);
__MPI MPI_Isend(__MPI_SEND, MPI_Request *request);
__MPI MPI_Issend(__MPI_SEND, MPI_Request *request);
__MPI MPI_Send_init(__MPI_SEND, MPI_Request *request);
__MPI MPI_Recv(__MPI_RECV, MPI_Status *status);
__MPI MPI_Irecv(__MPI_RECV, MPI_Request *request);
__MPI MPI_Recv_init(__MPI_RECV, MPI_Request *request);
__MPI MPI_Sendrecv(const void *sent, int send_count, MPI_Datatype send_type, int to, int send_tag,
                   void *buffer, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
                   MPI_Status *status);
__MPI MPI_Sendrecv_replace(void *buffer, int count, MPI_Datatype type, int to, int send_tag,
                           int from, int tag, MPI_Comm comm, MPI_Status *status);
__MPI MPI_Probe(int from, int tag, MPI_Comm comm, MPI_Status *status);
__MPI MPI_Iprobe(int from, int tag, MPI_Comm comm, int *flag, MPI_Status *status);
__MPI MPI_Get_count(const MPI_Status *status, MPI_Datatype type, int *count);
__MPI MPI_Buffer_attach(void *buffer, int size);
__MPI MPI_Buffer_detach(void *buffer_address, int *size);

__MPI MPI_Start(MPI_Request *request);
__MPI MPI_Startall(int count, MPI_Request *requests);
__MPI MPI_Request_free(MPI_Request *request);
__MPI MPI_Wait(MPI_Request *request, MPI_Status *status);
__MPI MPI_Test(MPI_Request *request, int *flag, MPI_Status *status);
__MPI MPI_Waitall(int count, MPI_Request *requests, MPI_Status *statuses);
__MPI MPI_Testall(int count, MPI_Request *requests, int *flag, MPI_Status *statuses);
__MPI MPI_Waitany(int count, MPI_Request *requests, int *which, MPI_Status *status);
__MPI MPI_Testany(int count, MPI_Request *requests, int *which, int *flag, MPI_Status *status);
__MPI MPI_Waitsome(int count, MPI_Request *requests, int *done, int *which, MPI_Status *statuses);
__MPI MPI_Testsome(int count, MPI_Request *requests, int *done, int *which, MPI_Status *statuses);

#define __MPI_SENT const void *sent, int send_count, MPI_Datatype send_type
#define __MPI_SENT_V \
    const void *sent, const int *send_counts, const int *send_offsets, MPI_Datatype send_type
#define __MPI_GOT void *buffer, int count, MPI_Datatype type
#define __MPI_GOT_V void *buffer, const int *counts, const int *offsets, MPI_Datatype type
#define __MPI_REDUCED const void *sent, void *buffer, int count, MPI_Datatype type, MPI_Op op
__MPI MPI_Barrier(MPI_Comm comm);
__MPI MPI_Bcast(__MPI_GOT, int root, MPI_Comm comm);
__MPI MPI_Gather(__MPI_SENT, __MPI_GOT, int root, MPI_Comm comm);
__MPI MPI_Gatherv(__MPI_SENT, __MPI_GOT_V, int root, MPI_Comm comm);
__MPI MPI_Scatter(__MPI_SENT, __MPI_GOT, int root, MPI_Comm comm);
__MPI MPI_Scatterv(__MPI_SENT_V, __MPI_GOT, int root, MPI_Comm comm);
__MPI MPI_Allgather(__MPI_SENT, __MPI_GOT, MPI_Comm comm);
__MPI MPI_Allgatherv(__MPI_SENT, __MPI_GOT_V, MPI_Comm comm);
__MPI MPI_Alltoall(__MPI_SENT, __MPI_GOT, MPI_Comm comm);
__MPI MPI_Alltoallv(__MPI_SENT_V, __MPI_GOT_V, MPI_Comm comm);
__MPI MPI_Reduce(__MPI_REDUCED, int root, MPI_Comm comm);
__MPI MPI_Allreduce(__MPI_REDUCED, MPI_Comm comm);
__MPI MPI_Scan(__MPI_REDUCED, MPI_Comm comm);
__MPI MPI_Exscan(__MPI_REDUCED, MPI_Comm comm);
__MPI MPI_Reduce_scatter(const void *sent, void *buffer, const int *counts, MPI_Datatype type,
                         MPI_Op op, MPI_Comm comm);
__MPI MPI_Op_create(MPI_User_function *function, int commutes, MPI_Op *op);
__MPI MPI_Op_free(MPI_Op *op);

__MPI MPI_Comm_rank(MPI_Comm comm, int *rank);
__MPI MPI_Comm_size(MPI_Comm comm, int *size);
__MPI MPI_Comm_dup(MPI_Comm comm, MPI_Comm *result);
__MPI MPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm *result);
__MPI MPI_Comm_create(MPI_Comm comm, MPI_Group group, MPI_Comm *result);
__MPI MPI_Comm_compare(MPI_Comm first, MPI_Comm second, int *result);
__MPI MPI_Comm_free(MPI_Comm *comm);
__MPI MPI_Comm_group(MPI_Comm comm, MPI_Group *group);
__MPI MPI_Group_incl(MPI_Group group, int count, const int *ranks, MPI_Group *result);
__MPI MPI_Group_excl(MPI_Group group, int count, const int *ranks, MPI_Group *result);
__MPI MPI_Group_rank(MPI_Group group, int *rank);
__MPI MPI_Group_size(MPI_Group group, int *size);
__MPI MPI_Group_translate_ranks(MPI_Group group, int count, const int *ranks, MPI_Group other,
                                int *results);
__MPI MPI_Group_free(MPI_Group *group);

__MPI MPI_Dims_create(int ranks, int dimensions, int *sides);
__MPI MPI_Cart_create(MPI_Comm comm, int dimensions, const int *sides, const int *wraps,
                      int reorder, MPI_Comm *result);
__MPI MPI_Cartdim_get(MPI_Comm comm, int *dimensions);
__MPI MPI_Cart_get(MPI_Comm comm, int dimensions, int *sides, int *wraps, int *coordinates);
__MPI MPI_Cart_coords(MPI_Comm comm, int rank, int dimensions, int *coordinates);
__MPI MPI_Cart_rank(MPI_Comm comm, const int *coordinates, int *rank);
__MPI MPI_Cart_shift(MPI_Comm comm, int dimension, int distance, int *from, int *to);
__MPI MPI_Cart_sub(MPI_Comm comm, const int *kept, MPI_Comm *result);

__MPI MPI_Type_contiguous(int count, MPI_Datatype type, MPI_Datatype *result);
__MPI MPI_Type_vector(int count, int length, int stride, MPI_Datatype type, MPI_Datatype *result);
__MPI MPI_Type_create_hvector(int count, int length, MPI_Aint stride, MPI_Datatype type,
                              MPI_Datatype *result);
__MPI MPI_Type_indexed(int count, const int *lengths, const int *offsets, MPI_Datatype type,
                       MPI_Datatype *result);
__MPI MPI_Type_create_struct(int count, const int *lengths, const MPI_Aint *offsets,
                             const MPI_Datatype *types, MPI_Datatype *result);
__MPI MPI_Type_create_subarray(int dimensions, const int *sides, const int *parts,
                               const int *starts, int order, MPI_Datatype type,
                               MPI_Datatype *result);
__MPI MPI_Type_create_resized(MPI_Datatype type, MPI_Aint lower, MPI_Aint extent,
                              MPI_Datatype *result);
__MPI MPI_Type_commit(MPI_Datatype *type);
__MPI MPI_Type_free(MPI_Datatype *type);
__MPI MPI_Type_size(MPI_Datatype type, int *size);
__MPI MPI_Type_get_extent(MPI_Datatype type, MPI_Aint *lower, MPI_Aint *extent);
__MPI MPI_Get_address(const void *location, MPI_Aint *address);
__MPI MPI_Pack(__MPI_SENT, void *packed, int room, int *position, MPI_Comm comm);
__MPI MPI_Unpack(const void *packed, int room, int *position, __MPI_GOT, MPI_Comm comm);
__MPI MPI_Pack_size(int count, MPI_Datatype type, MPI_Comm comm, int *size);
/* The names of MPI 1. */
#define MPI_Type_hvector MPI_Type_create_hvector
#define MPI_Type_struct MPI_Type_create_struct
#define MPI_Address MPI_Get_address

#ifdef __cplusplus
}
#endif

#endif
