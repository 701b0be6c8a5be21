/* Cuts a nest of loops into tiles, whose parts of the arrays fit in the LDM twice.

   Bounds and sizes are often known only when the program runs, so each CPE works this out. */
#pragma once
#include "swacc_team.h"

#define SWACC_ANY 0 /* as the size of a tile */
#define SWACC_ALL 1 /* of the free LDM, or else half, if an inner nest needs some too */
#define SWACC_HALF 2

#define SWACC_STACK_BYTES 6144 /* left free for the functions that a loop calls */
#define SWACC_TURNS 4          /* the tiles that a CPE should have, so that DMA overlaps work */
#define SWACC_LEAST_BYTES 2048 /* but smaller transfers would waste the DMA engine's time */

enum {
  SWACC_READ = 1,
  SWACC_WRITE = 2,
  SWACC_ROWS = 4,   /* the array is a table of pointers to its rows */
  SWACC_FLAT = 8,   /* the user wrote a[i * n + j], which is taken as a[i][j] */
  SWACC_FULL = 16,  /* a tile writes each element from `written_low` to `written_high` */
  SWACC_ODD = 32,   /* its rows may start or end within the 4-byte words that DMA moves */
  SWACC_MOVES = 64, /* its part differs from tile to tile */
  SWACC_DIRECT = 128 /* it stays in main memory */
};

typedef struct {
  long first, step, count;
  long asked, tile; /* in iterations */
} swacc_range;

/* A subscript lies from `low` to `high`, plus each loop's variable times its factor. */
typedef struct {
  long low, high, written_low, written_high, factor[SWACC_LOOPS];
  long extent, stride; /* in main memory, in elements and in bytes */
} swacc_dimension;

typedef struct {
  long first[SWACC_RANK], count[SWACC_RANK];
} swacc_box;

typedef struct {
  char *start, *data;
  swacc_box box;
  long turn;      /* in which its box is used */
  unsigned ready; /* the reply count once its latest transfer is done */
} swacc_buffer;

typedef struct {
  char *base, *before; /* `before` is a copy of the buffer, which shows what a tile has changed */
  char **rows;
  long element, piece; /* in bytes. The loop never writes less than a piece */
  int flags, rank;
  unsigned started;
  volatile unsigned reply;
  swacc_dimension dimension[SWACC_RANK];
  swacc_buffer buffer[2], *current;
} swacc_part;

typedef struct {
  long cpes, shared, loops, parts;
  long number, turn, has_next; /* the next tile's number counts the tiles of the shared loops */
  long now[SWACC_LOOPS], next[SWACC_LOOPS]; /* a tile is its first iteration of each loop */
  swacc_range loop[SWACC_LOOPS];
  swacc_part part[];
} swacc_nest;

/* The CPEs share out the tiles of the first `shared` loops. Each takes the other loops in order. */
__SW_INLINE swacc_nest *swacc_open(long cpes, long shared, long parts) {
  swacc_nest *nest = swacc_allocate(sizeof *nest + parts * sizeof *nest->part);
  nest->cpes = cpes;
  nest->shared = shared;
  nest->loops = nest->parts = nest->turn = 0;
  return nest;
}

__SW_INLINE void swacc_loop(swacc_nest *nest, long first, long limit, long step, long tile) {
  swacc_range *loop = &nest->loop[nest->loops];
  long distance = step < 0 ? first - limit : limit - first;
  nest->now[nest->loops] = nest->next[nest->loops] = 0;
  nest->loops++;
  loop->first = first;
  loop->step = step;
  loop->count = distance > 0 && step ? (distance - 1) / swacc_abs(step) + 1 : 0;
  loop->asked = swacc_max(tile, SWACC_ANY);
}

__SW_INLINE long swacc_after(swacc_nest *nest, int at) {
  return nest->loop[at].first + nest->loop[at].count * nest->loop[at].step;
}
__SW_INLINE long swacc_least(swacc_nest *nest, int at) {
  return swacc_min(nest->loop[at].first, swacc_after(nest, at) - nest->loop[at].step);
}
__SW_INLINE long swacc_greatest(swacc_nest *nest, int at) {
  return swacc_max(nest->loop[at].first, swacc_after(nest, at) - nest->loop[at].step);
}

__SW_INLINE swacc_part *swacc_array(swacc_nest *nest, const void *base, long element, int flags) {
  swacc_part *part = &nest->part[nest->parts++];
  part->base = (char *)base;
  part->element = element;
  part->piece = 8;
  part->flags = flags | (((long)base | element) % 4 ? SWACC_ODD : 0);
  part->rank = part->started = part->reply = 0;
  return part;
}

/* Adds a dimension, which the next two functions describe further. */
__SW_INLINE void swacc_subscript(swacc_part *part, long low, long high, long extent) {
  swacc_dimension *each = &part->dimension[part->rank++];
  int at;
  each->low = each->written_low = low;
  each->high = each->written_high = high;
  each->extent = extent;
  for (at = 0; at < SWACC_LOOPS; at++) each->factor[at] = 0;
}
__SW_INLINE void swacc_follows(swacc_part *part, int loop, long factor) {
  part->dimension[part->rank - 1].factor[loop] = factor;
}
__SW_INLINE void swacc_writes_only(swacc_part *part, long low, long high) {
  part->dimension[part->rank - 1].written_low = low;
  part->dimension[part->rank - 1].written_high = high;
}

__SW_INLINE void swacc_writes_pieces(swacc_part *part, long bytes) {
  part->piece = swacc_min(part->piece, bytes);
}
__SW_INLINE void swacc_writes_all(swacc_part *part) { part->flags |= SWACC_FULL; }

/* Whether a tile leaves no gaps in what it writes. Otherwise only what changed may go back. */
__SW_INLINE int swacc_is_full(const swacc_nest *nest, const swacc_part *part) {
  const swacc_dimension *each;
  int at;
  for (each = part->dimension; each < part->dimension + part->rank; each++)
    for (at = 0; at < nest->loops; at++)
      if (nest->loop[at].tile > 1 && swacc_abs(each->factor[at] * nest->loop[at].step) >
                                         each->written_high - each->written_low + 1)
        return 0;
  return part->flags & SWACC_FULL;
}

/* A dimension's length in a buffer. Padding keeps odd rows at their places within words. */
__SW_INLINE long swacc_room(const swacc_part *part, int at, long count) {
  if (!(part->flags & SWACC_ODD)) return count;
  if (at == part->rank - 1) count += 8;
  return at ? count + ((part->dimension[at].extent - count) & 3) : count;
}

/* How many values a subscript spans, in a tile or in the whole nest. */
__SW_INLINE long swacc_width(const swacc_nest *nest, const swacc_dimension *each, int in_all) {
  long width = each->high - each->low + 1;
  int at;
  for (at = 0; at < nest->loops; at++) {
    const swacc_range *loop = &nest->loop[at];
    width += swacc_abs(each->factor[at] * loop->step) * ((in_all ? loop->count : loop->tile) - 1);
  }
  return width;
}

SWACC_FUNCTION long swacc_buffer_bytes(const swacc_nest *nest, const swacc_part *part) {
  long bytes = part->element, too_many = 1 << 24;
  int at;
  for (at = 0; at < part->rank; at++) {
    long count = swacc_min(swacc_width(nest, &part->dimension[at], 0), too_many);
    bytes = swacc_min(bytes * swacc_room(part, at, count), too_many);
  }
  return swacc_round_up(bytes + (part->flags & SWACC_ODD ? 8 : 0), 32);
}

__SW_INLINE int swacc_moves(const swacc_nest *nest, const swacc_part *part) {
  int dimension, at;
  for (at = 0; at < nest->loops; at++)
    for (dimension = 0; dimension < part->rank; dimension++)
      if (part->dimension[dimension].factor[at] && nest->loop[at].tile < nest->loop[at].count)
        return 1;
  return 0;
}

__SW_INLINE long swacc_table_bytes(const swacc_nest *nest, const swacc_part *part) {
  if (!(part->flags & SWACC_ROWS)) return 0;
  return swacc_round_up(swacc_width(nest, part->dimension, 0) * sizeof *part->rows, 32);
}

SWACC_FUNCTION long swacc_part_bytes(const swacc_nest *nest, const swacc_part *part) {
  int copies;
  if (part->flags & SWACC_DIRECT) return 0;
  copies = 1 + swacc_moves(nest, part) + (part->flags & SWACC_WRITE && !swacc_is_full(nest, part));
  return copies * swacc_buffer_bytes(nest, part) + swacc_table_bytes(nest, part);
}

SWACC_FUNCTION long swacc_nest_bytes(const swacc_nest *nest) {
  long bytes = 0, at;
  for (at = 0; at < nest->parts; at++) bytes += swacc_part_bytes(nest, &nest->part[at]);
  return bytes;
}

/* The bytes that the whole nest may use of an array. */
typedef struct {
  long start, end, halo;
} swacc_reach;

__SW_INLINE swacc_reach swacc_reach_of(const swacc_nest *nest, const swacc_part *part) {
  swacc_reach reach = {(long)part->base, (long)part->base + part->element, 0};
  const swacc_dimension *each;
  if (part->flags & SWACC_ROWS) return reach;
  for (each = part->dimension; each < part->dimension + part->rank; each++) {
    long low = each->low;
    int at;
    for (at = 0; at < nest->loops; at++) {
      const swacc_range *loop = &nest->loop[at];
      low += each->factor[at] * loop->first +
             swacc_min(0, each->factor[at] * loop->step) * (loop->count - 1);
    }
    if (swacc_width(nest, each, 1) > each->high - each->low + 1)
      reach.halo += (each->high - each->low) * each->stride;
    reach.start += low * each->stride;
    reach.end += (low + swacc_width(nest, each, 1) - 1) * each->stride;
  }
  return reach;
}

/* A part may have elements that the loop never touches, such as a halo that an `if` skips. */
SWACC_FUNCTION int swacc_can_move(const swacc_nest *nest, swacc_part *part) {
  long stride = part->element;
  int flags = part->flags, at;
  swacc_reach reach;
  for (at = part->rank - 1; at >= 0; at--) {
    swacc_dimension *each = &part->dimension[at];
    each->stride = stride;
    stride *= each->extent;
    if (each->high < each->low || each->stride >= 1L << 30) return 0;
    if (at && flags & SWACC_FLAT && each->extent < 1) return 0;
    /* If flat rows overlap, the buffer would hold an element twice. */
    if (at && flags & SWACC_FLAT && flags & SWACC_WRITE &&
        swacc_width(nest, each, 1) > each->extent)
      return 0;
  }
  reach = swacc_reach_of(nest, part);
  if (flags & SWACC_ROWS && flags & SWACC_ODD) return 0;
  return (long)part->base >= __SW_MAIN_BASE && reach.start >= __SW_CODE_BASE &&
         reach.end <= swacc_memory_end;
}

/* A halo that the first or last iteration skips may lie in the neighbouring array. */
__SW_INLINE int swacc_are_aliases(swacc_reach a, swacc_reach b) {
  long common = swacc_min(a.end, b.end) - swacc_max(a.start, b.start);
  return common > a.halo + b.halo || 2 * common >= swacc_min(a.end - a.start, b.end - b.start);
}

/* Two names for the same memory would have two buffers, and miss each other's writes. */
SWACC_FUNCTION void swacc_avoid_aliases(swacc_nest *nest) {
  swacc_part *end = nest->part + nest->parts, *part, *other;
  for (part = nest->part; part < end; part++) {
    swacc_reach own;
    if (!(part->flags & SWACC_WRITE)) continue;
    own = swacc_reach_of(nest, part);
    for (other = nest->part; other < end; other++) {
      if (other != part && swacc_are_aliases(own, swacc_reach_of(nest, other))) {
        part->flags |= SWACC_DIRECT;
        other->flags |= SWACC_DIRECT;
      }
    }
  }
}

SWACC_FUNCTION long swacc_shared_tiles(const swacc_nest *nest) {
  long tiles = 1;
  int at;
  for (at = 0; at < nest->shared; at++)
    tiles *= (nest->loop[at].count - 1) / nest->loop[at].tile + 1;
  return tiles;
}

/* Leave the largest arrays in main memory, until one iteration's parts of the others fit. */
SWACC_FUNCTION void swacc_choose_parts(swacc_nest *nest, long budget) {
  swacc_part *end = nest->part + nest->parts, *part, *largest;
  int at;
  for (at = 0; at < nest->loops; at++) nest->loop[at].tile = 1;
  for (part = nest->part; part < end; part++) {
    int dimension;
    for (dimension = 0; dimension < part->rank; dimension++) part->dimension[dimension].stride = 0;
    if (!swacc_can_move(nest, part)) part->flags |= SWACC_DIRECT;
  }
  swacc_avoid_aliases(nest);
  while (swacc_nest_bytes(nest) > budget) {
    for (largest = part = nest->part; part < end; part++)
      if (swacc_part_bytes(nest, part) > swacc_part_bytes(nest, largest)) largest = part;
    largest->flags |= SWACC_DIRECT;
  }
}

SWACC_FUNCTION int swacc_wants_more_tiles(const swacc_nest *nest) {
  long tiles = swacc_shared_tiles(nest), bytes = 0, at;
  if (tiles >= SWACC_TURNS * nest->cpes) return 0;
  for (at = 0; at < nest->parts; at++)
    if (!(nest->part[at].flags & SWACC_DIRECT) && swacc_moves(nest, &nest->part[at]))
      bytes += swacc_buffer_bytes(nest, &nest->part[at]);
  return tiles < nest->cpes || !bytes || bytes >= 2 * SWACC_LEAST_BYTES;
}

/* A loop is cut only once the loops round it take one iteration at a time, which keeps the order
   of each CPE's iterations. Only `tile` clauses change that order. */
SWACC_FUNCTION void swacc_choose_tiles(swacc_nest *nest, long budget) {
  swacc_range *shared = nest->loop + nest->shared, *end = nest->loop + nest->loops, *loop;
  int is_cut_inside = 0;
  for (loop = end - 1; loop >= nest->loop; loop--) {
    loop->tile = is_cut_inside ? 1 : loop->count;
    if (loop->asked) loop->tile = swacc_min(loop->asked, loop->count);
    is_cut_inside |= loop >= shared && loop->tile < loop->count;
  }
  for (loop = nest->loop; loop < shared; loop++) {
    long tiles = swacc_shared_tiles(nest);
    if (loop->asked || loop->tile == 1) continue;
    if (tiles < nest->cpes) loop->tile = (loop->count - 1) / ((nest->cpes - 1) / tiles + 1) + 1;
    if (loop->count >= nest->cpes && loop->tile > 1 && !swacc_wants_more_tiles(nest)) break;
    while (loop->tile > 1 && swacc_wants_more_tiles(nest)) loop->tile = (loop->tile + 1) / 2;
  }
  for (loop = nest->loop; loop < end; loop++)
    while (loop->tile > 1 && swacc_nest_bytes(nest) > budget) loop->tile = (loop->tile + 1) / 2;
}

/* Sets the shared loops of the next tile from its number. */
SWACC_FUNCTION void swacc_find_next(swacc_nest *nest) {
  long rest = nest->number;
  int at;
  for (at = nest->shared - 1; at > 0; at--) {
    long tiles = (nest->loop[at].count - 1) / nest->loop[at].tile + 1;
    nest->next[at] = rest % tiles * nest->loop[at].tile;
    rest /= tiles;
  }
  nest->next[0] = rest * nest->loop[0].tile;
  nest->has_next = nest->shared ? nest->next[0] < nest->loop[0].count : !rest;
}

SWACC_FUNCTION void swacc_plan(swacc_nest *nest, int share) {
  long budget = swacc_max(0, (get_allocatable_size() - SWACC_STACK_BYTES) / share);
  swacc_part *part;
  char *free;
  int at;
  nest->has_next = 0;
  for (at = 0; at < nest->loops; at++)
    if (!nest->loop[at].count) return;
  swacc_choose_parts(nest, budget);
  swacc_choose_tiles(nest, budget);
  free = swacc_allocate(swacc_nest_bytes(nest));
  for (part = nest->part; part < nest->part + nest->parts; part++) {
    long bytes;
    if (part->flags & SWACC_DIRECT) continue;
    bytes = swacc_buffer_bytes(nest, part);
    if (!swacc_is_full(nest, part)) part->flags &= ~SWACC_FULL;
    if (swacc_moves(nest, part)) part->flags |= SWACC_MOVES;
    for (at = 0; at < 2; at++) {
      part->buffer[at].start = free + (at && part->flags & SWACC_MOVES ? bytes : 0);
      part->buffer[at].turn = part->buffer[at].ready = 0;
    }
    part->rows = (char **)(part->buffer[1].start + bytes);
    part->before = (char *)part->rows + swacc_table_bytes(nest, part);
    free += swacc_part_bytes(nest, part);
  }
  nest->number = nest->shared ? _MYID : 0;
  swacc_find_next(nest);
}

/* Returns whether this CPE has another tile. */
SWACC_FUNCTION int swacc_next_tile(swacc_nest *nest) {
  int at;
  if (!nest->has_next) return 0;
  nest->turn++;
  for (at = 0; at < SWACC_LOOPS; at++) nest->now[at] = nest->next[at];
  for (at = nest->loops - 1; at >= nest->shared; at--) {
    if ((nest->next[at] += nest->loop[at].tile) < nest->loop[at].count) return 1;
    nest->next[at] = 0;
  }
  nest->number += nest->cpes;
  swacc_find_next(nest);
  return 1;
}

/* A loop's variable at the start of the tile, and once the tile is done. */
__SW_INLINE long swacc_first(const swacc_nest *nest, int at) {
  return nest->loop[at].first + nest->now[at] * nest->loop[at].step;
}
__SW_INLINE long swacc_end(const swacc_nest *nest, int at) {
  const swacc_range *loop = &nest->loop[at];
  return loop->first + swacc_min(nest->now[at] + loop->tile, loop->count) * loop->step;
}
