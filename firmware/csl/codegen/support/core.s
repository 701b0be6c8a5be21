# What LLVM calls on every tile: copies, and 64-bit division.
        .ifdef  WANT_memmove
memmove:
        bleu    a0, a1, memcpy
        beqz    a2, 2f
1:      addi    a2, a2, -1
        add     t0, a1, a2
        lbu     t1, 0(t0)
        add     t0, a0, a2
        sb      t1, 0(t0)
        bnez    a2, 1b
2:      ret
        WANT_memcpy = 1
        .endif

        .ifdef  WANT_memcpy
memcpy: mv      t0, a0
        or      t1, a0, a1
        or      t1, t1, a2
        andi    t1, t1, 3
        add     a2, a0, a2
        bnez    t1, 2f
        beq     t0, a2, 3f
1:      lw      t1, 0(a1)
        addi    a1, a1, 4
        addi    t0, t0, 4
        sw      t1, -4(t0)
        bne     t0, a2, 1b
2:      beq     t0, a2, 3f
        lbu     t1, 0(a1)
        addi    a1, a1, 1
        addi    t0, t0, 1
        sb      t1, -1(t0)
        j       2b
3:      ret
        .endif

        .ifdef  WANT_memset
memset: mv      t0, a0
        or      t1, a0, a2
        andi    t1, t1, 3
        or      t1, t1, a1                      # a word at a time, if the byte is 0
        add     a2, a0, a2
        bnez    t1, 2f
        beq     t0, a2, 3f
1:      addi    t0, t0, 4
        sw      zero, -4(t0)
        bne     t0, a2, 1b
2:      beq     t0, a2, 3f
        addi    t0, t0, 1
        sb      a1, -1(t0)
        j       2b
3:      ret
        .endif

        # a7 keeps the sign of a signed result.
        .macro  division name, signed, remainder
        .ifdef  WANT_\name
\name:
        .if     \signed
        mv      a7, a1
        .ifeq   \remainder
        xor     a7, a7, a3
        .endif
        bgez    a1, 1f
        negate  a0, a1
1:      bgez    a3, 1f
        negate  a2, a3
1:
        .endif
        jal     t0, divide
        .if     \remainder
        mv      a0, a4
        mv      a1, a5
        .endif
        .if     \signed
        bgez    a7, 1f
        negate  a0, a1
1:
        .endif
        ret
        WANT_divide = 1
        .endif
        .endm
        division __udivdi3, 0, 0
        division __umoddi3, 0, 1
        division __divdi3, 1, 0
        division __moddi3, 1, 1

        .ifdef  WANT_divide
        # a1:a0 over a3:a2, unsigned, a bit at a time. The quotient takes the dividend's place as
        # that moves up into the remainder, a5:a4. It returns to t0.
divide: li      a4, 0
        li      a5, 0
        li      a6, 64
1:      srli    t1, a4, 31
        slli    a5, a5, 1
        or      a5, a5, t1
        srli    t1, a1, 31
        slli    a4, a4, 1
        or      a4, a4, t1
        srli    t1, a0, 31
        slli    a1, a1, 1
        or      a1, a1, t1
        slli    a0, a0, 1
        bltu    a5, a3, 3f
        sltu    t1, a4, a2
        bne     a5, a3, 2f
        bnez    t1, 3f
2:      sub     a4, a4, a2
        sub     a5, a5, a3
        sub     a5, a5, t1
        ori     a0, a0, 1
3:      addi    a6, a6, -1
        bnez    a6, 1b
        jr      t0
        .endif
