/* The LDM's heap grows upwards from the static data, towards the stack.

   ldm_free is told each block's size, so a block has no header. The holes form a list, in order. */
#include <ldm.h>

struct hole {
  struct hole *next;
  size_t bytes;
};
extern char __sw_ldm_end[], *__sw_ldm_top, *__sw_stack_top, *__sw_stack_limit;
static __thread_local struct hole *holes;
static __thread_local size_t extent; /* from __sw_ldm_end to the end of the last block */

#define FRAMES 256 /* what get_allocatable_size leaves for calls, such as that of ldm_malloc */

static size_t rounded(size_t bytes) { return (bytes + __SW_WORD_BYTES - 1) & -__SW_WORD_BYTES; }
static int shares_with_stack(void) { return __sw_stack_top <= __sw_ldm_top; }

static size_t room(void) {
  char *top = __sw_ldm_top;
  if (shares_with_stack()) __asm__ __volatile__("mv %0, sp" : "=r"(top));
  return (top - __sw_ldm_end - extent) & -__SW_WORD_BYTES;
}

static void set_extent(size_t bytes) {
  extent = bytes;
  if (!shares_with_stack()) return;
  __sw_stack_limit = __sw_ldm_end + bytes;
  __asm__ __volatile__("csrw %0, %1" ::"i"(__SW_CSR_STACK_LIMIT), "r"(__sw_stack_limit));
}

void *__sw_ldm_take(size_t asked) {
  size_t bytes = rounded(asked);
  if (bytes < asked) return 0;
  for (struct hole **link = &holes, *hole; bytes && (hole = *link); link = &hole->next) {
    if (hole->bytes < bytes) continue;
    if (!(hole->bytes -= bytes)) *link = hole->next;
    return (char *)hole + hole->bytes;
  }
  if (bytes > room()) return 0;
  set_extent(extent + bytes);
  return __sw_ldm_end + extent - bytes;
}

int __sw_ldm_give(void *block, size_t asked) {
  char *start = block;
  size_t offset = start - __sw_ldm_end, bytes = rounded(asked);
  if (!block || !asked) return 1;
  if (offset % __SW_WORD_BYTES || offset >= extent || asked > extent - offset) return 0;

  struct hole **link = &holes;
  while (*link && (char *)*link + (*link)->bytes < start) link = &(*link)->next;
  struct hole *before = *link && (char *)*link + (*link)->bytes == start ? *link : 0;
  struct hole *after = before ? before->next : *link;
  if (after && (char *)after < start + bytes) return 0;

  if (before) start = (char *)before, bytes += before->bytes;
  if ((char *)after == start + bytes) bytes += after->bytes, after = after->next;
  if (start + bytes == __sw_ldm_end + extent) {
    *link = 0;
    set_extent(start - __sw_ldm_end);
  } else {
    *link = (struct hole *)start;
    **link = (struct hole){after, bytes};
  }
  return 1;
}

long get_allocatable_size(void) {
  long most = room() - FRAMES * shares_with_stack();
  for (struct hole *hole = holes; hole; hole = hole->next)
    if ((long)hole->bytes > most) most = hole->bytes;
  return most > 0 ? most : 0;
}

void ldm_free_all(void) {
  holes = 0;
  set_extent(0);
}
