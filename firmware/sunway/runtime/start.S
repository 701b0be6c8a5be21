/* Where the MPE and the CPEs start. */

  .section .text._start, "ax"
  .globl _start
  .type _start, @function
_start: /* a0 is a Linux initial stack, and a1 its limit */
  andi sp, a0, -32
  csrw __SW_CSR_STACK_LIMIT, a1
  li ra, 0
  tail __sw_start /* the linker picks the one with or without the C library */
  .size _start, . - _start

  .section .text.__sw_start_cpe, "ax"
  .globl __sw_start_cpe
  .type __sw_start_cpe, @function
  .weak __sw_cpe_thread_end
__sw_start_cpe: /* a0 is the argument for the function at a1 */
  lui t0, %hi(__sw_stack_top)
  lui t1, %hi(__sw_stack_limit)
  ld sp, %lo(__sw_stack_top)(t0)
  ld t1, %lo(__sw_stack_limit)(t1)
  lui tp, %hi(__sw_cpe_thread_end)
  addi tp, tp, %lo(__sw_cpe_thread_end)
  csrw __SW_CSR_STACK_LIMIT, t1
  jalr a1
  stop
  .size __sw_start_cpe, . - __sw_start_cpe

/* The loader fills all of these but __sw_threads. */
.macro variable name, section, kind
  .section \section\().\name, "aw", @\kind
  .globl \name
  .type \name, @object
  .p2align 3
\name:
  .zero 8
  .size \name, 8
.endm
.irp name, __sw_stack_top, __sw_stack_limit, __sw_ldm_top
  variable \name, .ldm, progbits
.endr
.irp name, __sw_cpes, __sw_rank, __sw_ranks, __sw_clock_hz, __sw_threads
  variable \name, .sbss, nobits
.endr

  .section .note.waferlab, "a", @note
  .p2align 2
  .word 2f - 1f, 4, 1
1:
  .asciz __SW_NOTE_OWNER
2:
  .p2align 2
  .word __SW_FORMAT_VERSION
