# Arithmetic on f32, with the bits that the FPU gives. rounding.s describes the registers.

        # With no sign, and moved up a bit, floats compare as integers. t5 is then infinity.
        .macro  sizes
        slli    a4, a0, 1
        slli    a5, a1, 1
        li      t5, 2 * INFINITY
        .endm

        # The sign of a product or a quotient. Unless both are finite and not 0, it goes to `odd`.
        .macro  factors odd
        sizes
        li      t6, SIGN
        xor     a2, a0, a1
        and     a2, a2, t6
        bgeu    a4, t5, \odd
        bgeu    a5, t5, \odd
        beqz    a4, \odd
        beqz    a5, \odd
        .endm

        # Of a float that is finite and not 0, with its size: a significand from bit 31 down.
        .macro  unpack float, size, exponent
        srli    \exponent, \size, 24
        slli    \float, \float, 8
        bnez    \exponent, 8f
        li      \exponent, 1
7:      slli    \float, \float, 1
        addi    \exponent, \exponent, -1
        bgez    \float, 7b
8:      or      \float, \float, t6
        .endm

        # The product of the operands, as an unrounded number in a1:a0.
        .macro  product
        unpack  a0, a4, a3
        unpack  a1, a5, a7
        add     a3, a3, a7
        addi    a3, a3, 1 - BIAS
        .if     HAS_MULTIPLY
        mul     t1, a0, a1
        mulhu   a1, a0, a1
        mv      a0, t1
        .else
        srli    a4, a0, 8
        srli    a5, a1, 1
        li      a0, 0
        li      a1, 0
7:      shift_right a0, a1, 1
        andi    t1, a4, 1
        srli    a4, a4, 1
        beqz    t1, 7b
        add     a1, a1, a5
        bnez    a4, 7b
        .endif
        .endm

        .ifdef  WANT_fmaf
fmaf:   mv      a6, a2
        factors 5f
        slli    t3, a6, 1
        beqz    t3, __mulsf3
        bgeu    t3, t5, 6f
        product
        xor     t4, a2, a6                      # negative, if the sizes are to be subtracted
        mv      a5, a6
        unpack  a5, t3, a7
        shift_right a0, a1, 2                   # room for a carry and a sign
        srli    a5, a5, 2
        li      a4, 0
        bge     a3, a7, 1f                      # a5:a4 is to have the lower exponent
        exchange a0, a4
        exchange a1, a5
        exchange a3, a7
        and     a2, a6, t6
1:      sub     a7, a3, a7
        addi    a3, a3, 2
        beqz    a7, 3f
        addi    t3, a7, -32
        bltz    t3, 2f
        snez    a4, a4
        or      a4, a4, a5
        li      a5, 0
        sticky_shift a4, t3
        j       3f
2:      sticky_shift a4, a7
        neg     t1, a7
        sll     t1, a5, t1
        or      a4, a4, t1
        srl     a5, a5, a7
3:      bgez    t4, 4f
        negate  a4, a5
4:      add     a0, a0, a4
        sltu    t1, a0, a4
        add     a1, a1, a5
        add     a1, a1, t1
        bgez    a1, normalise_long
        negate  a0, a1
        li      t1, SIGN
        xor     a2, a2, t1
        j       normalise_long
5:      mv      t4, ra                          # this product is exact
        jal     __mulsf3
        mv      ra, t4
6:      mv      a1, a6                          # or else a0 is finite, and changes nothing
        j       __addsf3
        WANT___addsf3 = 1
        WANT___mulsf3 = 1
        WANT_normalise_long = 1
        .endif

        .ifdef  WANT___subsf3
__subsf3:
        li      t1, SIGN
        xor     a1, a1, t1
        WANT___addsf3 = 1
        .endif

        .ifdef  WANT___addsf3
        # A subnormal has the exponent 0 and not 1, so its significand is doubled.
        .macro  term significand, size, exponent
        slli    \significand, \size, 8
        srli    \significand, \significand, 2
        li      t1, SIGN / 2
        bnez    \exponent, 8f
        mv      t1, \significand
8:      add     \significand, \significand, t1
        .endm
__addsf3:
        sizes
        xor     a6, a0, a1                      # negative, if the sizes are to be subtracted
        bgeu    a4, a5, 1f
        exchange a4, a5
        mv      a0, a1
1:      srli    a2, a0, 31
        slli    a2, a2, 31
        bgeu    a4, t5, 3f
        srli    a3, a4, 24
        srli    a7, a5, 24
        term    a0, a4, a3
        term    a1, a5, a7
        sub     a7, a3, a7
        sticky_shift a1, a7
        addi    a3, a3, 1
        bltz    a6, 2f
        add     a0, a0, a1
        j       normalise
2:      sub     a0, a0, a1
        bnez    a0, normalise
        ret
3:      bne     a4, t5, give_nan
        bne     a5, t5, give_infinity
        bgez    a6, give_infinity
        j       give_nan
        WANT_normalise = 1
        .endif

        .ifdef  WANT___mulsf3
        # It keeps a6 and t4, for fmaf.
__mulsf3:
        factors 1f
        product
        snez    a0, a0
        or      a0, a0, a1
        j       normalise
1:      bgtu    a4, t5, give_nan
        bgtu    a5, t5, give_nan
        beq     a4, t5, 2f
        bne     a5, t5, give_zero
2:      beqz    a4, give_nan
        beqz    a5, give_nan
        j       give_infinity
        WANT_normalise = 1
        .endif

        .ifdef  WANT___divsf3
__divsf3:
        factors 3f
        unpack  a0, a4, a3
        unpack  a1, a5, a7
        sub     a3, a3, a7
        addi    a3, a3, BIAS
        srli    a4, a0, 8
        srli    a1, a1, 8
        bgeu    a4, a1, 1f
        slli    a4, a4, 1
        addi    a3, a3, -1
1:      sub     a4, a4, a1
        li      a0, 1 << 7                      # the quotient's first bit, which ends the loop
2:      slli    a0, a0, 1
        slli    a4, a4, 1
        bltu    a4, a1, 4f
        sub     a4, a4, a1
        ori     a0, a0, 1 << 7
4:      bgez    a0, 2b
        snez    a4, a4
        or      a0, a0, a4
        j       round
3:      bgtu    a4, t5, give_nan
        bgtu    a5, t5, give_nan
        beq     a4, a5, give_nan                # both are 0, or both infinite
        bgtu    a4, a5, give_infinity
        j       give_zero
        WANT_round = 1
        .endif

        .ifdef  WANT_sqrtf
sqrtf:  slli    a4, a0, 1
        li      t1, INFINITY
        beqz    a4, 3f
        beq     a0, t1, 3f
        bgtu    a0, t1, give_nan                # as is any negative number
        li      t6, SIGN
        unpack  a0, a4, a3
        addi    a3, a3, BIAS
        andi    t1, a3, 1
        srli    a3, a3, 1
        srli    a4, a0, 7
        sll     a4, a4, t1                      # the remainder, which starts from 1 up to 4
        li      a0, 0                           # twice the root so far
        li      a1, 1 << 24                     # its next bit
1:      add     t1, a0, a1
        bltu    a4, t1, 2f
        sub     a4, a4, t1
        add     a0, t1, a1
2:      slli    a4, a4, 1
        srli    a1, a1, 1
        bnez    a1, 1b
        slli    a0, a0, 6
        snez    a4, a4
        or      a0, a0, a4
        li      a2, 0
        j       round
3:      ret
        WANT_round = 1
        .endif

        # Each gives the sign of a0 - a1, or for a NaN whatever makes its test false.
        .macro  comparison name, unordered
        .ifdef  WANT_\name
\name:
        li      a2, \unordered
        j       compare
        WANT_compare = 1
        .endif
        .endm
        comparison __eqsf2, 1
        comparison __nesf2, 1
        comparison __ltsf2, 1
        comparison __lesf2, 1
        comparison __gtsf2, -1
        comparison __gesf2, -1

        .ifdef  WANT_compare
compare:
        sizes
        bgtu    a4, t5, 1f
        bgtu    a5, t5, 1f
        srli    a4, a4, 1
        srli    a5, a5, 1
        srai    a0, a0, 31
        srai    a1, a1, 31
        negate_if a4, a0
        negate_if a5, a1
        slt     a0, a5, a4
        slt     a1, a4, a5
        sub     a2, a0, a1
1:      mv      a0, a2
        ret
        .endif

        .ifdef  WANT___unordsf2
__unordsf2:
        sizes
        sltu    a0, t5, a4
        sltu    a1, t5, a5
        or      a0, a0, a1
        ret
        .endif
