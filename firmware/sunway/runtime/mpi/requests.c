/* Matching sends with receives, and carrying each through its packets. */
#include "internal.h"

struct message {
    struct envelope envelope;
    struct header header;
    char contents[]; /* of an eager one */
};

/* Packets leave in order, so no message overtakes another. */
static struct {
    struct request *first, *last;
} queues[__SW_MAX_RANKS];
static long detached_sends;

static void join(struct link *ring, struct link *link)
{
    *link = (struct link){ring, ring->previous};
    ring->previous = ring->previous->next = link;
}

static void leave(struct link *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
}

static bool matches(const struct envelope *wanted, const struct envelope *sent)
{
    return wanted->context == sent->context &&
           (wanted->peer == sent->peer || wanted->peer == MPI_ANY_SOURCE) &&
           (wanted->tag == sent->tag || wanted->tag == MPI_ANY_TAG);
}

static void complete(struct request *request)
{
    struct data data = request->data;
    leave(&request->envelope.link);
    if (!data.type->is_dense) {
        if (request->mode == RECEIVE)
            pack(data, request->packed, request->status.__bytes, true);
        free(request->packed);
    }
    request->is_done = true;
    if (request->is_detached) {
        detached_sends -= request->mode != RECEIVE;
        release_type(data.type);
        free(request);
    }
}

void detach(struct request *request)
{
    request->is_detached = true;
    detached_sends += request->mode != RECEIVE;
}

void finish_detached(void)
{
    while (detached_sends)
        await_mail();
}

void flush_queue(int peer)
{
    struct request *request;
    while ((request = queues[peer].first) &&
           transmit(peer, &request->next_packet, request->packed)) {
        queues[peer].first = request->behind;
        if (request->next_packet.kind == EAGER || request->next_packet.kind == WRITTEN)
            complete(request);
    }
}

static void queue_packet(int peer, struct request *request)
{
    request->behind = NULL;
    *(queues[peer].first ? &queues[peer].last->behind : &queues[peer].first) = request;
    queues[peer].last = request;
    flush_queue(peer);
}

/* An error is the receive's, whichever call it is noticed in. */
static void check_fit(const struct request *request, int peer, const struct header *header)
{
    const struct envelope *own = &request->envelope;
    bool is_other_call = own->context & 1 && own->call != header->call;
    long room = bytes_of(request->data);
    if (!is_other_call && header->bytes <= room)
        return;
    state.call = own->call;
    state.site = own->site;
    state.other_site = header->site;
    if (is_other_call)
        misuse("rank %d called %s instead", peer, header->call);
    misuse("the buffer has room for %ld bytes, but rank %d sent %ld", room, peer, header->bytes);
}

static void receive(struct request *request, int peer, const struct header *header)
{
    check_fit(request, peer, header);
    request->status = (MPI_Status){header->source, header->tag, MPI_SUCCESS, header->bytes};
    if (header->kind == EAGER) {
        copy(request->packed, header + 1, header->bytes);
        complete(request);
        return;
    }
    leave(&request->envelope.link);
    join(&state.moving, &request->envelope.link);
    request->next_packet = (struct header){
        ACCEPT, .sender = header->sender, .receiver = request, .address = request->packed};
    queue_packet(peer, request);
}

static void arrive(int peer, const struct header *header)
{
    struct envelope sent = {{}, header->call, header->site, peer, header->tag, header->context};
    for (struct link *each = state.posted.next; each != &state.posted; each = each->next)
        if (matches((struct envelope *)each, &sent))
            return receive((struct request *)each, peer, header);
    long bytes = header->kind == EAGER ? header->bytes : 0;
    struct message *message = allocate(sizeof *message + bytes);
    message->envelope = sent;
    copy(&message->header, header, sizeof *header + bytes);
    join(&state.unexpected, &message->envelope.link);
}

void take_packet(int peer, const struct header *header)
{
    if (header->kind == ACCEPT) {
        struct header *next = &header->sender->next_packet;
        next->kind = WRITTEN;
        next->receiver = header->receiver;
        next->address = header->address;
        queue_packet(peer, header->sender);
    } else if (header->kind == WRITTEN) {
        complete(header->receiver);
    } else {
        arrive(peer, header);
    }
}

static struct message *oldest_match(const struct envelope *wanted)
{
    for (struct link *each = state.unexpected.next; each != &state.unexpected; each = each->next)
        if (matches(wanted, (struct envelope *)each))
            return (struct message *)each;
    return NULL;
}

bool find_message(const struct envelope *wanted, MPI_Status *status)
{
    struct message *message = oldest_match(wanted);
    if (message && status) {
        const struct header *header = &message->header;
        *status = (MPI_Status){header->source, header->tag, MPI_SUCCESS, header->bytes};
    }
    return message;
}

void prepare(struct request *request, enum mode mode, struct data data, int rank, int tag,
             const struct comm *comm, bool is_collective)
{
    bool is_receive = mode == RECEIVE;
    if (rank != MPI_PROC_NULL && !(is_receive && rank == MPI_ANY_SOURCE))
        check_rank(comm, rank, is_receive ? "source" : "destination");
    REQUIRE(tag >= 0 || (is_receive && tag == MPI_ANY_TAG), "the tag %d is negative", tag);
    if (rank != MPI_PROC_NULL && bytes_of(data)) {
        REQUIRE(data.buffer || data.type->low, "the buffer is a null pointer");
        REQUIRE(data.buffer != MPI_IN_PLACE, "MPI_IN_PLACE cannot stand for that buffer");
    }
    request->envelope = (struct envelope){
        {}, state.call, state.site, in_world(comm, rank), tag, comm->context + is_collective};
    request->data = data;
    request->mode = mode;
    request->own_rank = comm->rank;
    request->is_done = request->is_active = request->is_persistent = request->is_detached = false;
}

void start(struct request *request)
{
    struct envelope *envelope = &request->envelope;
    struct data data = request->data;
    long bytes = bytes_of(data);
    request->status = (MPI_Status){MPI_PROC_NULL, MPI_ANY_TAG};
    request->is_active = true;
    request->is_done = envelope->peer == MPI_PROC_NULL;
    if (request->is_done)
        return;
    request->packed = data.type->is_dense ? data.buffer : allocate(bytes);
    if (request->mode == RECEIVE) {
        join(&state.posted, &envelope->link);
        struct message *message = oldest_match(envelope);
        if (message) {
            leave(&message->envelope.link);
            receive(request, message->envelope.peer, &message->header);
            free(message);
        }
        return;
    }
    if (!data.type->is_dense)
        pack(data, request->packed, bytes, false);
    request->next_packet = (struct header){
        request->mode == STANDARD && bytes <= EAGER_BYTES ? EAGER : OFFER,
        request->own_rank, envelope->tag, envelope->context, envelope->call, envelope->site,
        bytes, request};
    join(&state.moving, &envelope->link);
    queue_packet(envelope->peer, request);
}

void finish(struct request *request, MPI_Status *status)
{
    while (!request->is_done)
        await_mail();
    if (status)
        *status = request->status;
}
