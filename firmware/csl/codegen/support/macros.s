# Steps that several files share. `low` and `high` are the words of a 64-bit number.
        .text
        .macro  negate low, high
        snez    t6, \low
        neg     \low, \low
        add     \high, \high, t6
        neg     \high, \high
        .endm

        # The mask is all ones, or 0.
        .macro  negate_if word, mask
        xor     \word, \word, \mask
        sub     \word, \word, \mask
        .endm

        .macro  shift_left low, high, count
        srli    t1, \low, 32 - \count
        slli    \high, \high, \count
        or      \high, \high, t1
        slli    \low, \low, \count
        .endm

        .macro  shift_right low, high, count
        slli    t1, \high, 32 - \count
        srli    \low, \low, \count
        or      \low, \low, t1
        srli    \high, \high, \count
        .endm

        .macro  exchange one, other
        mv      t1, \one
        mv      \one, \other
        mv      \other, t1
        .endm

        # A right shift by any count, after which bit 0 is set if a 1 was lost.
        .macro  sticky_shift word, count
        sltiu   t1, \count, 32
        bnez    t1, 9f
        li      \count, 31
9:      srl     t1, \word, \count
        sll     t2, t1, \count
        sltu    t2, t2, \word
        or      \word, t1, t2
        .endm

        SIGN = 0x80000000
        INFINITY = 0x7F800000
        BIAS = 127
        HALF_BIAS = 15
        WHOLE = BIAS + 31                       # the exponent at which a significand is an integer

        # Rounds a0, from bit 31 down, to nearest even, and joins it to the sign in a2 and the
        # exponent. The leading 1 adds itself to that, so a3 is 1 less. t6 must be SIGN.
        .macro  pack fraction_bits
        slli    t1, a0, \fraction_bits + 1
        srli    a0, a0, 31 - \fraction_bits
        andi    t2, a0, 1
        or      t1, t1, t2
        sltu    t1, t6, t1
        add     a0, a0, t1
        slli    a3, a3, \fraction_bits
        add     a0, a0, a3
        or      a0, a0, a2
        .endm
