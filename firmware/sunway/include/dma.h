/* A CPE's transfers between main memory and its LDM. See docs/sunway/athread.md. */
#pragma once
#include <simd.h> /* programs count on this */

typedef enum {
  PE_MODE = __SW_MODE_PE,
  BCAST_MODE = __SW_MODE_BROADCAST,
  ROW_MODE = __SW_MODE_ROW,
  BROW_MODE __SW_REFUSED("no public source says what this mode does; use BCAST_MODE with a mask"),
  RANK_MODE __SW_REFUSED("no public source says what this mode does; use PE_MODE or ROW_MODE")
} dma_mode;
typedef enum { DMA_PUT, DMA_GET } dma_op;

__SW_INLINE void __sw_dma(int __gets, long __mode, long __memory, long __ldm, long __bytes,
                          long __reply, long __mask, long __gap, long __block) {
  __asm__ __volatile__("dma.size %z0, %z1" ::"rJ"(__bytes), "rJ"(__reply));
  __asm__ __volatile__("dma.blocks %z0, %z1" ::"rJ"(__block), "rJ"(__gap));
  __asm__ __volatile__("dma.mode %z0, %z1" ::"rJ"(__mode), "rJ"(__mask));
  if (__gets)
    __asm__ __volatile__("dma.get %0, %1" ::"r"(__memory), "r"(__ldm) : "memory");
  else
    __asm__ __volatile__("dma.put %0, %1" ::"r"(__memory), "r"(__ldm) : "memory");
}

/* A descriptor has seven fields of 32 bits. It is a number, since programs assign 0 to it. */
__extension__ typedef unsigned _BitInt(256) dma_desc;
enum { __SW_OP, __SW_MODE, __SW_SIZE, __SW_REPLY, __SW_MASK, __SW_GAP, __SW_BLOCK };

__SW_INLINE dma_desc __sw_with(dma_desc __all, int __field, unsigned __value) {
  return (__all & ~((dma_desc)~0U << 32 * __field)) | (dma_desc)__value << 32 * __field;
}
__SW_INLINE int __sw_field(dma_desc __all, int __field) { return (int)(__all >> 32 * __field); }
#define __sw_set(descriptor, field, value)                                                         \
  ({                                                                                               \
    __typeof__(&*(descriptor)) __place = (descriptor);                                             \
    (void)(*__place = __sw_with(*__place, field, (unsigned)(long)(value)));                        \
  })
#define dma_set_op(descriptor, op) __sw_set(descriptor, __SW_OP, op)
#define dma_set_mode(descriptor, mode) __sw_set(descriptor, __SW_MODE, mode)
#define dma_set_size(descriptor, bytes) __sw_set(descriptor, __SW_SIZE, bytes)
#define dma_set_reply(descriptor, reply) __sw_set(descriptor, __SW_REPLY, reply)
#define dma_set_mask(descriptor, mask) __sw_set(descriptor, __SW_MASK, mask)
#define dma_set_stepsize(descriptor, bytes) __sw_set(descriptor, __SW_GAP, bytes)
#define dma_set_bsize(descriptor, bytes) __sw_set(descriptor, __SW_BLOCK, bytes)
#define dma_descriptor_init(descriptor, reply) (*(descriptor) = 0, dma_set_reply(descriptor, reply))

__SW_INLINE void __sw_dma_by(dma_desc __all, long __memory, long __ldm) {
  __sw_dma(__sw_field(__all, __SW_OP) == DMA_GET, __sw_field(__all, __SW_MODE), __memory, __ldm,
           __sw_field(__all, __SW_SIZE), __sw_field(__all, __SW_REPLY),
           __sw_field(__all, __SW_MASK), __sw_field(__all, __SW_GAP), __sw_field(__all, __SW_BLOCK));
}
#define dma(descriptor, memory, ldm) __sw_dma_by(descriptor, (long)(memory), (long)(ldm))

__SW_INLINE void __sw_wait(const volatile unsigned *__reply, unsigned __count) {
  __sw_barrier();
  while (*__reply < __count) {
  }
  __sw_barrier();
}
#define dma_wait(reply, count) __sw_wait((const volatile unsigned *)(reply), count)
