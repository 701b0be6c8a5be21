// The inner kernel keeps 4 rows x 4 vectors of C in v16 to v31. For each k it runs 16 multiply-adds,
// and beside them brings in the next k's operands: four elements of A, and four vectors of B.
// v0 to v7 have those of an even k, and v8 to v15 those of an odd one.
.altmacro

.macro operand_a sends, register, offset
  .if \sends
    ldder v\register, \offset(a0)
  .else
    getr v\register
  .endif
.endm

.macro operand_b sends, register, offset
  .if \sends
    vldc v\register, \offset(t1)
  .else
    getc v\register
  .endif
.endm

// One of the eight operands of that k. The two buses take turns.
.macro operand has_a, has_b, k, slot
  .if \slot & 1
    operand_a \has_a, %((\k & 1) * 8 + \slot / 2), %((\slot / 2 * BLOCK_K + \k) * 8)
  .else
    operand_b \has_b, %((\k & 1) * 8 + 4 + \slot / 2), %(\slot * 16)
  .endif
.endm

.macro product sum, first, second
    vfmacc.vv v\sum, v\first, v\second
.endm

.macro multiply k, at
    product %(16 + \at), %((\k & 1) * 8 + \at / 4), %((\k & 1) * 8 + 4 + (\at & 3))
.endm

.macro move_at name, register, offset
    \name v\register, \offset(a2)
.endm

.macro move_sum name, at
    move_at \name, %(16 + \at), %(\at / 4 * BLOCK_N * 8 + (\at & 3) * 32)
.endm

.macro slots count, body, arguments:vararg
    .set .Lturn, 0
  .rept \count
    \body \arguments, %(.Lturn)
    .set .Lturn, .Lturn + 1
  .endr
.endm

// The slots of the first k, of any but the first and the last, and of the last.
.macro opening has_a, has_b, slot
  .if \slot < 16
    move_sum vldd, \slot
  .else
    operand \has_a, \has_b, 1, %(\slot - 16)
  .endif
  .if \slot >= 8
    multiply 0, %(\slot - 8)
  .endif
.endm

.macro steady has_a, has_b, k, slot
    multiply \k, \slot
  .if \slot < 8
    operand \has_a, \has_b, %(\k + 1), \slot
  .elseif \slot == 8
    addi t1, t1, BLOCK_N * 8
  .endif
.endm

.macro closing k, slot
  .if \slot < 16
    multiply \k, \slot
  .endif
  .if \slot >= 7
    move_sum vstd, %(\slot - 7)
  .endif
.endm

.macro strip has_a, has_b
    .globl slave_strip_\has_a\has_b
    .type slave_strip_\has_a\has_b, @function
slave_strip_\has_a\has_b:
    vsetivli zero, 4, e64, m1, ta, ma
    addi t0, a2, BLOCK_N * 8
1:  mv t1, a1
    slots 8, operand, \has_a, \has_b, 0
    addi t1, t1, BLOCK_N * 8
    slots 24, opening, \has_a, \has_b
    addi t1, t1, BLOCK_N * 8
    .set .Lstep, 1
  .rept BLOCK_K - 2
    slots 16, steady, \has_a, \has_b, %(.Lstep)
    .set .Lstep, .Lstep + 1
  .endr
    addi a1, a1, 128
    slots 23, closing, %(.Lstep)
    addi a2, a2, 128
    bne a2, t0, 1b
    ret
    .size slave_strip_\has_a\has_b, . - slave_strip_\has_a\has_b
.endm

    .text
    strip 0, 0
    strip 0, 1
    strip 1, 0
    strip 1, 1
