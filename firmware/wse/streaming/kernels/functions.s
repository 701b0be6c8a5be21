# Element-wise functions. steps/apply/ cuts a PE's block into strips, and writes these commands.
#
# Each works on one strip. Its fields are the addresses of its result and of its operands, and the
# result may lie exactly where an operand does. From `strip` to the end of the step, these last:
#   s2  the strip's length      s3, s4, s7  the addresses of scratch strips A, B and C
#   s5  1.0                     s6      infinity
#   vd5  the result             va5, vb5  the left and right operands of single instructions
#
# The longer functions, here and in the two files included below, have more DSRs:
#   va0, vb0  x, the operand          va10  its high halves: sign, exponent and 7 more bits
#   va1, vb1  to  va4, vb4  the scratch strips A, B, C and D
#   va11, vb11  to  va13, vb13  the high halves of A, B and C, which also hold 16-bit integers
# B lies half the banks away from the others, so it is one source of any instruction that has two.

        .equ    F32_ONE, 0x3F800000
        .equ    F32_INFINITY, 0x7F800000
        .equ    F32_SIGN, 0x80000000
        .equ    F32_LOWEST, 0xFF7FFFFF

# elements
strip:  field   s2, 0
        .irp    dsr, vd5, va5, vb5
        dsr.mem \dsr, zero, s2
        .endr
        next    1

        .macro  scratch_strip number, address
        field   \address, \number - 1
        dsr.mem va\number, \address, s2
        dsr.mem vb\number, \address, s2
        .if     \number < 4
        addi    t1, \address, 2
        dsr.mem va1\number, t1, s2
        dsr.mem vb1\number, t1, s2
        dsr.stride va1\number, t2
        dsr.stride vb1\number, t2
        .endif
        .endm

# A, B, C, D: where the scratch strips lie. It follows `strip`.
strip_scratch:
        li      t2, 2
        scratch_strip 1, s3
        scratch_strip 2, s4
        scratch_strip 3, s7
        scratch_strip 4, t3
        dsr.mem va0, zero, s2
        dsr.mem va10, zero, s2
        dsr.stride va10, t2
        li      s5, F32_ONE
        li      s6, F32_INFINITY
        next    4

# ---- Single instructions

# stride, count, step: how the operand is read from now on. So a line can serve every feature, or
# one value a whole line.
        .macro  map_walk name, dsr
\name:  field   t1, 0
        field   t2, 1
        field   t3, 2
        dsr.stride \dsr, t1
        dsr.loop1 \dsr, t2, t3
        next    3
        .endm
        map_walk left_walk, va5
        map_walk right_walk, vb5

# result, left, right
        .irp    name, fadds, fsubs, fmuls, faddh, fsubh, fmulh
map_\name:
        field   t1, 0
        field   t2, 1
        field   t3, 2
        dsr.base vd5, t1
        dsr.base va5, t2
        dsr.base vb5, t3
        t.\name vd5, va5, vb5
        next    3
        .endr

# result, right
        .irp    name, mov32, mov16, fnegs, fabss, fh2s, fs2h
map_\name:
        field   t1, 0
        field   t2, 1
        dsr.base vd5, t1
        dsr.base vb5, t2
        t.\name vd5, vb5
        next    2
        .endr

# result, right, unused, and a word: the number on the left
        .irp    name, fadds, fsubs, fmuls
map_number_\name:
        field   t1, 0
        field   t2, 1
        lw      t3, 8(s0)
        dsr.base vd5, t1
        dsr.base vb5, t2
        t.\name vd5, t3, vb5
        next    5
        .endr

# result, and a word: the number
map_fill:
        field   t1, 0
        lw      t2, 4(s0)
        dsr.base vd5, t1
        t.mov32 vd5, t2
        next    3

# ---- Functions of a few instructions. Their operands are whole strips of f32.

# Points vd5 at the result and the DSRs of x at the first operand. a1 and a2 get their addresses.
map_operands:
        field   a1, 0
        field   a2, 1
        dsr.base vd5, a1
        dsr.base va0, a2
        dsr.mem vb0, a2, s2                     # `fetch` uses it too
        addi    t1, a2, 2
        dsr.base va10, t1
        ret

# fmaxs passes over a NaN, which would hide a diverged run. This gives dest = src0, but NaN
# wherever B is NaN or -infinity.
        .macro  nan_from_b dest, src0
        li      t1, 1
        li      t3, F32_SIGN
        t.fadds va2, va2, s6                    # infinity or NaN
        t.sub16 va12, va12, t1                  # finite or NaN
        t.fmacs \dest, \src0, vb2, t3           # times -0
        .endm

# result, x
map_relu:
        jal     map_operands
        t.fmaxs va1, va0, zero
        t.fabss va2, vb0
        nan_from_b vd5, va1
        next    2

# result, x, y
map_maximum:
        jal     map_operands
        field   t1, 2
        dsr.mem vb6, t1, s2
        t.fmaxs va1, va0, vb6
        t.fabss va2, vb0
        t.fabss va3, vb6
        t.fadds va2, va2, vb3
        nan_from_b vd5, va1
        next    3

# result, x: 1 where x is below zero, and otherwise 0.
map_negative:
        jal     map_operands
        li      t1, 15
        t.fadds va1, va0, zero                  # clears the sign of -0 and of NaN
        t.slr16 va12, va11, t1
        t.xp162fs vd5, vb12
        next    2

# result, x, y, z: the bits of y where x is 1, and of z where x is 0.
map_where:
        jal     map_operands
        field   t2, 2
        field   t3, 3
        add     t1, s2, s2                      # these DSRs count halves
        dsr.mem va6, t2, t1
        dsr.mem vb6, t3, t1
        dsr.mem va7, s4, t1
        dsr.mem vb7, s3, t1
        li      t1, 2
        dsr.mem vd6, s3, s2
        dsr.stride vd6, t1
        t.fnegs va2, vb0
        t.fs2xp16 vd6, vb2                      # -1 has every bit set. A's low halves,
        t.fs2xp16 va11, vb2                     # and its high ones
        t.xor16 va7, va6, vb6
        t.and16 va7, va7, vb7
        t.xor16 vd5, va7, vb6
        next    4

# result, x, unused, and two words, -d and -1 / d: x / d. A product with the reciprocal alone
# would make 49 / 49 less than 1.
map_divide_by:
        jal     map_operands
        lw      t1, 8(s0)
        lw      t2, 12(s0)
        li      t3, F32_LOWEST
        fneg.s  t4, t2
        t.fmuls va2, va0, t4
        t.fmacs va1, va0, vb2, t1               # the remainder, exactly
        t.fmaxs va1, va1, t3                    # finite, so that an infinite quotient stays so
        t.fnegs va1, vb1
        t.fmaxs va1, va1, t3
        t.fmacs vd5, va2, vb1, t2
        next    7

        .include "curves.s"
        .include "scalar_functions.s"
