/* Packets from rank to rank. All that one rank can do to another is to write to its memory, in
   order. Every rank runs one executable, so a mailbox has the same address in each. */
#include "internal.h"

#include <stdint.h>

#define RING_BYTES (4 * EAGER_BYTES)
#define LONGEST_PACKET (sizeof(struct header) + EAGER_BYTES)

struct counts {
    uint32_t written; /* by one rank, into its ring at the other */
    uint32_t freed;   /* by it, in the other's ring in its own mailbox: the other's credit */
} __attribute__((aligned(8)));

/* Only other ranks write here. A page costs nothing until it is used. */
static struct {
    /* It never holds a value twice, so it needs no clearing, which could lose a ring. */
    _Alignas(__SW_LINE_BYTES) volatile long doorbell;
    _Alignas(__SW_LINE_BYTES) volatile uint64_t news[__SW_MAX_RANKS]; /* each a `struct counts` */
    /* A packet that passes the end of its ring runs on, and does not wrap. */
    _Alignas(__SW_LINE_BYTES) char rings[__SW_MAX_RANKS][RING_BYTES + EAGER_BYTES + __SW_LINE_BYTES];
} mailbox;

static union {
    uint64_t word;
    struct counts counts;
} seen[__SW_MAX_RANKS];
static struct peer {
    struct counts own;
    uint32_t credited; /* the last `own.freed` that the peer was told */
} peers[__SW_MAX_RANKS];
static long heard, rung;

struct write {
    volatile void *to;
    const void *from;
    long bytes;
};

/* The last two of `writes` are filled in here. */
static void deliver(int rank, struct write *writes, int count)
{
    long bell = ++rung * __SW_MAX_RANKS + __sw_rank, window = 0;
    writes[count - 2] = (struct write){&mailbox.news[__sw_rank], &peers[rank].own, 8};
    writes[count - 1] = (struct write){&mailbox.doorbell, &bell, 8};
    peers[rank].credited = peers[rank].own.freed;
    unsigned long group = rank - (__sw_rank - __sw_rank % __sw_ranks_per_chip);
    if (group >= __sw_ranks_per_chip) {
        call_host(__SW_CALL_MPI_DELIVER, rank, (long)writes, count);
        return;
    }
    if (rank != __sw_rank)
        window = __SW_REMOTE_BASE | group << __SW_MEMORY_BITS;
    for (int n = 0; n < count; n++)
        copy((char *)writes[n].to + window, writes[n].from, writes[n].bytes);
}

static uint32_t packet_bytes(const struct header *header)
{
    return sizeof *header + (header->kind == EAGER ? header->bytes + 31 & -32 : 0);
}

bool transmit(int rank, const struct header *header, const void *message)
{
    struct counts *own = &peers[rank].own;
    uint32_t bytes = packet_bytes(header);
    if (own->written - seen[rank].counts.freed + bytes > RING_BYTES)
        return false;
    char *slot = &mailbox.rings[__sw_rank][own->written % RING_BYTES];
    struct write writes[4];
    int count = 0;
    writes[count++] = (struct write){slot, header, sizeof *header};
    if (header->kind == EAGER || header->kind == WRITTEN) {
        char *to = header->kind == EAGER ? slot + sizeof *header : header->address;
        writes[count++] = (struct write){to, message, header->bytes};
    }
    own->written += bytes;
    deliver(rank, writes, count + 2);
    return true;
}

static void read_mail(int rank)
{
    struct peer *peer = &peers[rank];
    while (peer->own.freed != seen[rank].counts.written) {
        const struct header *header = (void *)&mailbox.rings[rank][peer->own.freed % RING_BYTES];
        take_packet(rank, header);
        peer->own.freed += packet_bytes(header);
    }
    flush_queue(rank);
    /* Credit mostly travels with packets. What is held back always leaves room for any packet. */
    _Static_assert(RING_BYTES / 2 + LONGEST_PACKET <= RING_BYTES, "");
    if (peer->own.freed - peer->credited >= RING_BYTES / 2) {
        struct write writes[2];
        deliver(rank, writes, 2);
    }
}

void poll_mail(void)
{
    long bell = mailbox.doorbell;
    if (bell == heard)
        return;
    heard = bell;
    for (long rank = 0, ranks = __sw_ranks; rank < ranks; rank++) {
        uint64_t news = mailbox.news[rank];
        if (news != seen[rank].word) {
            seen[rank].word = news;
            __asm__ volatile("" : : : "memory");
            read_mail(rank);
        }
    }
}

void await_mail(void)
{
    state.is_waiting = true;
    __asm__ volatile("" : : : "memory");
    for (long last = heard; mailbox.doorbell == last;)
        ;
    state.is_waiting = false;
    poll_mail();
}
