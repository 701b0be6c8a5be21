/* Moves each tile's parts by DMA. While a tile uses one buffer, the next tile's part fills another.

   The engine carries out a CPE's transfers in order, so a get may follow a put without a wait. */
#pragma once
#include "swacc_tiles.h"

/* The elements that a tile uses of an array, or those that it is sure to write. */
__SW_INLINE void swacc_find_box(const swacc_nest *nest, const swacc_part *part, const long *tile,
                                int written, swacc_box *box) {
  int dimension, at;
  for (dimension = 0; dimension < part->rank; dimension++) {
    const swacc_dimension *each = &part->dimension[dimension];
    long low = written ? each->written_low : each->low;
    long high = written ? each->written_high : each->high;
    for (at = 0; at < nest->loops; at++) {
      const swacc_range *loop = &nest->loop[at];
      long start = each->factor[at] * (loop->first + tile[at] * loop->step);
      long count = swacc_min(loop->tile, loop->count - tile[at]);
      long span = each->factor[at] * loop->step * (count - 1);
      low += start + swacc_min(span, 0);
      high += start + swacc_max(span, 0);
    }
    box->first[dimension] = low;
    box->count[dimension] = high - low + 1;
  }
}

/* A dimension's length, in the buffer of the current tile. */
__SW_INLINE long swacc_length(const swacc_part *part, int at) {
  if (part->flags & SWACC_DIRECT) return part->dimension[at].extent;
  return swacc_room(part, at, part->current->box.count[at]);
}

typedef struct {
  char *memory, *ldm;
} swacc_row;

/* Where a row of a box starts. The box lies within the buffer's. */
__SW_INLINE swacc_row swacc_find_row(const swacc_part *part, const swacc_buffer *buffer,
                                     const swacc_box *box, long number) {
  swacc_row row = {0, buffer->data};
  long stride = part->element, offset = 0, index = 0;
  int at;
  for (at = part->rank - 1; at >= 0; at--) {
    index = box->first[at];
    if (at < part->rank - 1 && number) {
      index += at ? number % box->count[at] : number;
      number = at ? number / box->count[at] : 0;
    }
    offset += index * part->dimension[at].stride;
    row.ldm += (index - buffer->box.first[at]) * stride;
    stride *= swacc_room(part, at, buffer->box.count[at]);
  }
  row.memory = (part->flags & SWACC_ROWS ? ((char **)part->base)[index] : part->base) + offset;
  return row;
}

__SW_INLINE long swacc_count_rows(const swacc_part *part, const swacc_box *box) {
  long rows = 1;
  int at;
  for (at = 0; at < part->rank - 1; at++) rows *= box->count[at];
  return rows;
}

/* DMA moves whole words, so the bytes at each end are stored directly. */
__SW_INLINE void swacc_put_bytes(swacc_part *part, const char *ldm, char *memory, long bytes) {
  for (; bytes && (long)memory % 4; bytes--) *memory++ = *ldm++;
  for (; bytes % 4; bytes--) memory[bytes - 1] = ldm[bytes - 1];
  if (!bytes) return;
  athread_put(PE_MODE, ldm, memory, bytes, &part->reply, 0, 0);
  part->started++;
}

SWACC_FUNCTION void swacc_transfer(swacc_part *part, swacc_buffer *buffer, const swacc_box *box,
                                   int is_put) {
  int last = part->rank - 1, at;
  long bytes = box->count[last] * part->element, rows = swacc_count_rows(part, box);
  long together = 1, gap = 0, number;
  /* Rows that are evenly spaced in memory, and adjacent in the buffer, are one strided transfer. */
  if (last && !(part->flags & (SWACC_ODD | SWACC_ROWS))) {
    gap = part->dimension[last - 1].stride - bytes;
    for (at = last; at > 0 && box->count[at] == buffer->box.count[at]; at--) {
      if (at < last && box->count[at] != part->dimension[at].extent) break;
      together *= box->count[at - 1];
    }
  }
  for (number = 0; number < rows; number += together) {
    swacc_row row = swacc_find_row(part, buffer, box, number);
    long skew = (long)row.memory % 4, block = gap && together > 1 ? bytes : 0;
    if (is_put && part->flags & SWACC_ODD) {
      swacc_put_bytes(part, row.ldm, row.memory, bytes);
      continue;
    }
    if (is_put)
      athread_put(PE_MODE, row.ldm, row.memory, together * bytes, &part->reply, gap & -4, block);
    else
      athread_get(PE_MODE, row.memory - skew, row.ldm - skew,
                  swacc_round_up(together * bytes + skew, 4), &part->reply, 0, gap & -4, block);
    part->started++;
  }
}

/* Two CPEs may hold the same elements, so each writes back only those that it has changed. */
SWACC_FUNCTION void swacc_put_changes(swacc_part *part, swacc_buffer *buffer) {
  long bytes = buffer->box.count[part->rank - 1] * part->element, number;
  for (number = swacc_count_rows(part, &buffer->box) - 1; number >= 0; number--) {
    swacc_row row = swacc_find_row(part, buffer, &buffer->box, number);
    const char *before = part->before + (row.ldm - buffer->start);
    long start, end = 0;
#define SWACC_SKIP(type, test)                                                                     \
  while (end < bytes && *(const type *)(row.ldm + end) test *(const type *)(before + end))         \
  end += sizeof(type)
#define SWACC_RUN(type)                                                                            \
  {                                                                                                \
    SWACC_SKIP(type, ==);                                                                          \
    start = end;                                                                                   \
    SWACC_SKIP(type, !=);                                                                          \
  }
    while (end < bytes) {
      if (part->piece == 8) SWACC_RUN(long)
      else if (part->piece == 4) SWACC_RUN(int)
      else if (part->piece == 2) SWACC_RUN(short)
      else SWACC_RUN(char)
      swacc_put_bytes(part, row.ldm + start, row.memory + start, end - start);
    }
  }
}

__SW_INLINE int swacc_overlap(const swacc_part *part, const swacc_box *a, const swacc_box *b) {
  int at;
  for (at = 0; at < part->rank; at++)
    if (a->first[at] >= b->first[at] + b->count[at] || b->first[at] >= a->first[at] + a->count[at])
      return 0;
  return 1;
}

/* Starts to fill a buffer for the current tile, or for the next. */
SWACC_FUNCTION void swacc_get(const swacc_nest *nest, swacc_part *part, int ahead) {
  swacc_buffer *buffer = &part->buffer[(nest->turn + ahead) % 2];
  int flags = part->flags;
  swacc_find_box(nest, part, ahead ? nest->next : nest->now, 0, &buffer->box);
  /* What this tile may still write has to wait for its put. */
  if (ahead && flags & SWACC_WRITE && swacc_overlap(part, &buffer->box, &part->current->box))
    return;
  buffer->turn = nest->turn + ahead;
  buffer->data = buffer->start;
  if (flags & SWACC_ODD)
    buffer->data += (long)swacc_find_row(part, buffer, &buffer->box, 0).memory % 4;
  if (flags & (SWACC_READ | SWACC_ODD) || !(flags & SWACC_FULL)) {
    swacc_transfer(part, buffer, &buffer->box, 0);
    buffer->ready = part->started;
  }
}

__SW_INLINE void swacc_get_ahead(const swacc_nest *nest, swacc_part *part) {
  if (part->flags & SWACC_DIRECT || !(part->flags & SWACC_MOVES || nest->turn == 1)) return;
  part->current = &part->buffer[nest->turn % 2];
  if (part->current->turn != nest->turn) swacc_get(nest, part, 0);
  if (part->flags & SWACC_MOVES && nest->has_next) swacc_get(nest, part, 1);
}

/* Returns where element 0 would be, so that the user's own subscripts reach the buffer. */
SWACC_FUNCTION void *swacc_origin(const swacc_nest *nest, swacc_part *part) {
  const swacc_buffer *buffer = part->current;
  long origin = (long)buffer->data, stride = part->element, row = 0;
  int at;
  for (at = part->rank - 1; at >= 0; at--) {
    origin -= buffer->box.first[at] * (row = stride);
    stride *= swacc_length(part, at);
  }
  if ((part->flags & (SWACC_WRITE | SWACC_FULL)) == SWACC_WRITE && buffer->turn == nest->turn) {
    typedef long __attribute__((vector_size(32))) word;
    const word *from = (word *)buffer->start;
    word *to = (word *)part->before;
    while ((char *)from < buffer->data + stride) {
      *to++ = *from++;
      __sw_barrier(); /* or it becomes a call of memcpy, which has no vectors */
    }
  }
  if (!(part->flags & SWACC_ROWS)) return (void *)origin;
  for (at = 0; at < buffer->box.count[0]; at++)
    part->rows[at] = (char *)(origin + (buffer->box.first[0] + at) * row);
  return (void *)((long)part->rows - buffer->box.first[0] * sizeof *part->rows);
}

__SW_INLINE void swacc_wait_for(const swacc_part *part, unsigned count) {
  __sw_barrier();
  while ((int)(part->reply - count) < 0) {
  }
  __sw_barrier();
}

__SW_INLINE void *swacc_wait(const swacc_nest *nest, swacc_part *part) {
  if (part->flags & SWACC_DIRECT) return part->base;
  swacc_wait_for(part, part->current->ready);
  return swacc_origin(nest, part);
}

/* A part that all the tiles share goes back after the last of them. */
SWACC_FUNCTION void swacc_put(const swacc_nest *nest, swacc_part *part) {
  swacc_box written;
  if (part->flags & SWACC_DIRECT || (!(part->flags & SWACC_MOVES) && nest->has_next)) return;
  if (part->flags & SWACC_FULL) {
    swacc_find_box(nest, part, nest->now, 1, &written);
    swacc_transfer(part, part->current, &written, 1);
  } else {
    swacc_put_changes(part, part->current);
  }
  part->current->ready = part->started;
}

__SW_INLINE void swacc_close(swacc_nest *nest) {
  const swacc_part *part;
  for (part = nest->part; part < nest->part + nest->parts; part++)
    swacc_wait_for(part, part->started);
  swacc_release(nest);
}
