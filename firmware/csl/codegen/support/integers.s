# Multiplication and 32-bit division, for a core that lacks the multiplier or the divider.
        .ifdef  WANT___mulsi3
__mulsi3:
        mv      a2, a0
        bleu    a1, a0, 1f                      # the loop runs over the smaller
        mv      a2, a1
        mv      a1, a0
1:      li      a0, 0
2:      andi    t1, a1, 1
        beqz    t1, 3f
        add     a0, a0, a2
3:      srli    a1, a1, 1
        slli    a2, a2, 1
        bnez    a1, 2b
        ret
        .endif

        .ifdef  WANT___muldi3
__muldi3:
        mv      a4, a0
        mv      a5, a1
        li      a0, 0
        li      a1, 0
1:      andi    t1, a2, 1
        beqz    t1, 2f
        add     a0, a0, a4
        sltu    t1, a0, a4
        add     a1, a1, a5
        add     a1, a1, t1
2:      shift_left a4, a5, 1
        shift_right a2, a3, 1
        or      t1, a2, a3
        bnez    t1, 1b
        ret
        .endif

        # LLVM knows no core that divides but cannot multiply, so it calls these there too.
        .macro  word_division name, instruction, signed, remainder
        .ifdef  WANT_\name
\name:
        .if     HAS_DIVIDE
        \instruction a0, a0, a1
        .else
        .if     \signed
        srai    a7, a0, 31                      # all ones, if the result is to be negated
        srai    t1, a1, 31
        negate_if a0, a7
        negate_if a1, t1
        .ifeq   \remainder
        xor     a7, a7, t1
        bnez    a1, 1f
        li      a7, 0                           # any number over 0 is -1
1:
        .endif
        .endif
        jal     t0, divide_words
        .if     \remainder
        mv      a0, a4
        .endif
        .if     \signed
        negate_if a0, a7
        .endif
        WANT_divide_words = 1
        .endif
        ret
        .endif
        .endm
        word_division __udivsi3, divu, 0, 0
        word_division __umodsi3, remu, 0, 1
        word_division __divsi3, div, 1, 0
        word_division __modsi3, rem, 1, 1

        .ifdef  WANT_divide_words
        # a0 over a1, unsigned, with a turn for each bit of the quotient. It leaves that in a0 and
        # the remainder in a4, and returns to t0.
divide_words:
        mv      a4, a0
        li      a0, -1
        beqz    a1, 5f
        li      a0, 0
        li      a2, 1                           # the quotient's next bit
        srli    t1, a4, 1
        bgtu    a1, t1, 3f
1:      slli    a1, a1, 1
        slli    a2, a2, 1
        bleu    a1, t1, 1b
3:      bltu    a4, a1, 4f
        sub     a4, a4, a1
        add     a0, a0, a2
4:      srli    a2, a2, 1
        srli    a1, a1, 1
        bnez    a2, 3b
5:      jr      t0
        .endif
