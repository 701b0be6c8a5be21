# Between f16 and f32, for a core with no Zhinx. LLVM does the arithmetic in f32, which has so many
# more digits that rounding twice does no harm. rounding.s describes the registers.
        .ifdef  WANT___extendhfsf2
__extendhfsf2:
        srli    a2, a0, 15
        slli    a2, a2, 31
        slli    a0, a0, 17
        li      t1, 31 << 27
        bgeu    a0, t1, 1f
        srli    a3, a0, 27
        beqz    a3, 2f
        srli    a0, a0, 4
        li      t1, (BIAS - HALF_BIAS) << 23
        add     a0, a0, t1
        or      a0, a0, a2
        ret
1:      beq     a0, t1, give_infinity
        j       give_nan
2:      li      a3, BIAS - HALF_BIAS + 5
        j       normalise
        WANT_normalise = 1
        .endif

        .ifdef  WANT___truncsfhf2
__truncsfhf2:
        srli    a2, a0, 31
        slli    a2, a2, 15
        slli    a4, a0, 1
        li      t6, SIGN
        slli    a0, a0, 8
        or      a0, a0, t6                      # a subnormal f32 is too small for this to matter
        srli    a3, a4, 24
        addi    a3, a3, HALF_BIAS - BIAS - 1
        li      t1, 2 * HALF_BIAS
        bge     a3, t1, 2f
        bgez    a3, 1f
        neg     a3, a3
        sticky_shift a0, a3
        li      a3, 0
1:      pack    10
        ret
2:      li      a0, 0x7E00                      # NaN
        li      t1, 2 * INFINITY
        bgtu    a4, t1, 3f
        addi    a0, a0, -0x200                  # infinity
        or      a0, a0, a2
3:      ret
        .endif
