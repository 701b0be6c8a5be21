# Where the float routines end. An unrounded number has its sign in bit 31 of a2, its significand in
# a0, and in a3 the biased exponent of bit 31. Bit 0 of a0 is set if any bit below it was.
        .ifdef  WANT_normalise_long
        # The significand is a1:a0, and a3 is for bit 31 of a1. Of 0 this makes +0.
normalise_long:
        or      t1, a0, a1
        bnez    t1, 2f
        ret
1:      shift_left a0, a1, 4
        addi    a3, a3, -4
2:      srli    t1, a1, 27
        beqz    t1, 1b
        snez    a0, a0
        or      a0, a0, a1
        WANT_normalise = 1
        .endif

        .ifdef  WANT_normalise
normalise:
        bltz    a0, round
        beqz    a0, give_zero
1:      srli    t1, a0, 25
        bnez    t1, 2f
        slli    a0, a0, 6
        addi    a3, a3, -6
        j       1b
2:      slli    a0, a0, 1
        addi    a3, a3, -1
        bgez    a0, 2b
        WANT_round = 1
        .endif

        .ifdef  WANT_round
        # Bit 31 of a0 is set.
round:  addi    a3, a3, -1
        li      t1, 2 * BIAS
        bgeu    a3, t1, 2f
1:      li      t6, SIGN
        pack    23
        ret
2:      bgez    a3, give_infinity
        neg     a3, a3
        sticky_shift a0, a3
        li      a3, 0
        j       1b
give_infinity:
        li      a0, INFINITY
        or      a2, a2, a0
give_zero:
        mv      a0, a2
        ret
give_nan:
        li      a0, 0x7FC00000
        ret
        .endif
