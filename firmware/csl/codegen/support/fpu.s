# Conversions between floats and 64-bit integers, for a core with an FPU.
        # What is finite as an f16 is exact as an f32, so this rounds only once.
        .macro  to_half name, to_single
        .ifdef  WANT_\name
\name:
        mv      a7, ra
        jal     \to_single
        fcvt.h.s a0, a0
        jr      a7
        WANT_\to_single = 1
        .endif
        .endm
        to_half __floatdihf, __floatdisf
        to_half __floatundihf, __floatundisf

        .ifdef  WANT___floatdisf
__floatdisf:
        bgez    a1, __floatundisf
        negate  a0, a1
        li      a2, 0xBF800000                  # -1.0
        j       to_float
        WANT___floatundisf = 1
        .endif

        .ifdef  WANT___floatundisf
__floatundisf:
        li      a2, 0x3F800000                  # 1.0
        # Halve it until it fits a word, keeping in bit 0 whether a 1 was lost, and double a2.
to_float:
        beqz    a1, 1f
        andi    t0, a0, 1
        srli    a0, a0, 1
        or      a0, a0, t0
        slli    t0, a1, 31
        or      a0, a0, t0
        srli    a1, a1, 1
        fadd.s  a2, a2, a2
        j       to_float
1:      fcvt.s.wu a0, a0
        fmul.s  a0, a0, a2
        ret
        .endif

        .ifdef  WANT___fixsfdi
__fixsfdi:
        bgez    a0, __fixunssfdi
        fabs.s  a0, a0
        mv      a7, ra
        jal     __fixunssfdi
        negate  a0, a1
        jr      a7
        WANT___fixunssfdi = 1
        .endif

        .ifdef  WANT___fixunssfdi
__fixunssfdi:
        li      t0, 0x2F800000                  # 2^-32
        fmul.s  t0, a0, t0
        fcvt.wu.s a1, t0, rtz
        fcvt.s.wu t0, a1
        li      t1, 0xCF800000                  # -2^32
        fmadd.s a0, t0, t1, a0
        fcvt.wu.s a0, a0, rtz
        ret
        .endif
