/* The calls that send and receive. */
#include "internal.h"

static struct {
    void *buffer;
    int size;
} attached;

/* It expands inside the calls, whose parameters it names. */
#define PREPARE(request, mode, rank) \
    (ENTER(), prepare(request, mode, data_of(buffer, count, type), rank, tag, comm_of(comm), false))

static int at_once(struct request *request, MPI_Status *status)
{
    start(request);
    finish(request, status);
    return MPI_SUCCESS;
}

static int begun(struct request *request, MPI_Request *handle)
{
    *handle = keep_request(request);
    start(request);
    poll_mail();
    return MPI_SUCCESS;
}

static int persistent(struct request *request, MPI_Request *handle)
{
    *handle = keep_request(request);
    request->is_persistent = true;
    return MPI_SUCCESS;
}

#define BLOCKING_SEND(name, mode) \
    int name(__MPI_SEND) \
    { \
        struct request request; \
        PREPARE(&request, mode, to); \
        return at_once(&request, NULL); \
    }
BLOCKING_SEND(MPI_Send, STANDARD)
BLOCKING_SEND(MPI_Rsend, STANDARD)
BLOCKING_SEND(MPI_Ssend, SYNCHRONOUS)

#define WITH_REQUEST(name, parameters, mode, rank, action) \
    int name(parameters, MPI_Request *handle) \
    { \
        struct request *request = allocate(sizeof *request); \
        PREPARE(request, mode, rank); \
        return action(request, handle); \
    }
WITH_REQUEST(MPI_Isend, __MPI_SEND, STANDARD, to, begun)
WITH_REQUEST(MPI_Issend, __MPI_SEND, SYNCHRONOUS, to, begun)
WITH_REQUEST(MPI_Send_init, __MPI_SEND, STANDARD, to, persistent)
WITH_REQUEST(MPI_Irecv, __MPI_RECV, RECEIVE, from, begun)
WITH_REQUEST(MPI_Recv_init, __MPI_RECV, RECEIVE, from, persistent)

int MPI_Recv(__MPI_RECV, MPI_Status *status)
{
    struct request request;
    PREPARE(&request, RECEIVE, from);
    return at_once(&request, status);
}

/* Send a copy, so that the buffer is free at once. */
static void send_copy(struct data data, int to, int tag, const struct comm *comm)
{
    struct request checked;
    prepare(&checked, STANDARD, data, to, tag, comm, false);
    if (to == MPI_PROC_NULL)
        return;
    long bytes = bytes_of(data);
    struct request *request = allocate(sizeof *request + bytes);
    *request = checked;
    request->data = data_of(request + 1, bytes, MPI_BYTE);
    pack(data, request->data.buffer, bytes, false);
    detach(request);
    start(request);
}

int MPI_Bsend(__MPI_SEND)
{
    ENTER();
    struct data data = data_of(buffer, count, type);
    REQUIRE(to == MPI_PROC_NULL || bytes_of(data) <= attached.size,
            "the message has %ld bytes, and the attached buffer %d", bytes_of(data), attached.size);
    send_copy(data, to, tag, comm_of(comm));
    return MPI_SUCCESS;
}

int MPI_Buffer_attach(void *buffer, int size)
{
    ENTER();
    REQUIRE(!attached.buffer, "a buffer is attached already");
    attached.buffer = buffer;
    attached.size = size;
    return MPI_SUCCESS;
}

int MPI_Buffer_detach(void *buffer_address, int *size)
{
    ENTER();
    finish_detached();
    *(void **)buffer_address = attached.buffer;
    *size = attached.size;
    attached.buffer = NULL;
    attached.size = 0;
    return MPI_SUCCESS;
}

int MPI_Sendrecv(__MPI_SENT, int to, int send_tag, __MPI_RECV, MPI_Status *status)
{
    struct request in, out;
    PREPARE(&in, RECEIVE, from);
    struct data data = data_of(sent, send_count, send_type);
    prepare(&out, STANDARD, data, to, send_tag, comm_of(comm), false);
    start(&out);
    at_once(&in, status);
    finish(&out, NULL);
    return MPI_SUCCESS;
}

int MPI_Sendrecv_replace(void *buffer, int count, MPI_Datatype type, int to, int send_tag,
                         int from, int tag, MPI_Comm comm, MPI_Status *status)
{
    struct request in, out;
    PREPARE(&in, RECEIVE, from);
    long bytes = to == MPI_PROC_NULL ? 0 : bytes_of(in.data);
    struct data old = data_of(allocate(bytes), bytes, MPI_BYTE);
    prepare(&out, STANDARD, old, to, send_tag, comm_of(comm), false);
    pack(in.data, old.buffer, bytes, false);
    start(&out);
    at_once(&in, status);
    finish(&out, NULL);
    free(old.buffer);
    return MPI_SUCCESS;
}

static bool probe(int from, int tag, MPI_Comm comm, MPI_Status *status, bool waits)
{
    struct request request;
    prepare(&request, RECEIVE, data_of(NULL, 0, MPI_BYTE), from, tag, comm_of(comm), false);
    if (from == MPI_PROC_NULL)
        return at_once(&request, status), true;
    bool found;
    poll_mail();
    state.probed = &request.envelope;
    while (!(found = find_message(&request.envelope, status)) && waits)
        await_mail();
    state.probed = NULL;
    return found;
}

int MPI_Probe(int from, int tag, MPI_Comm comm, MPI_Status *status)
{
    ENTER();
    probe(from, tag, comm, status, true);
    return MPI_SUCCESS;
}

int MPI_Iprobe(int from, int tag, MPI_Comm comm, int *flag, MPI_Status *status)
{
    ENTER();
    *flag = probe(from, tag, comm, status, false);
    return MPI_SUCCESS;
}

int MPI_Get_count(const MPI_Status *status, MPI_Datatype type, int *count)
{
    ENTER();
    REQUIRE(status, "the status is MPI_STATUS_IGNORE");
    long size = type_of(type)->size;
    *count = !size ? 0 : status->__bytes % size ? MPI_UNDEFINED : status->__bytes / size;
    return MPI_SUCCESS;
}
