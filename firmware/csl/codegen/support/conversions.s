# Conversions between f32 and integers, for a core with no FPU. LLVM itself saturates, so a float
# that is out of range may give anything. rounding.s describes the registers.
        .ifdef  WANT___floatsisf
__floatsisf:
        srai    t1, a0, 31
        negate_if a0, t1
        slli    a2, t1, 31
        li      a3, WHOLE
        j       normalise
        WANT_normalise = 1
        .endif

        .ifdef  WANT___floatunsisf
__floatunsisf:
        li      a2, 0
        li      a3, WHOLE
        j       normalise
        WANT_normalise = 1
        .endif

        .ifdef  WANT___floatdisf
__floatdisf:
        bgez    a1, __floatundisf
        negate  a0, a1
        li      a2, SIGN
        j       from_long
        WANT___floatundisf = 1
        .endif

        .ifdef  WANT___floatundisf
__floatundisf:
        li      a2, 0
from_long:
        li      a3, WHOLE + 32
        j       normalise_long
        WANT_normalise_long = 1
        .endif

        .ifdef  WANT___fixunssfdi
        WANT___fixsfdi = 1
        .endif
        .ifdef  WANT___fixsfdi
__fixunssfdi:
__fixsfdi:
        mv      a4, a0
        jal     t0, whole_part
        li      a1, 0
        bgez    a3, 1f
        srl     a1, a5, a3                      # by 32 + a3
        not     a3, a3
        slli    a0, a5, 1
        sll     a0, a0, a3
1:      bgez    a4, 2f
        negate  a0, a1
2:      ret
        WANT_whole_part = 1
        .endif

        .ifdef  WANT___fixunssfsi
        WANT___fixsfsi = 1
        .endif
        .ifdef  WANT___fixsfsi
__fixunssfsi:
__fixsfsi:
        srai    a4, a0, 31
        jal     t0, whole_part
        negate_if a0, a4
        ret
        WANT_whole_part = 1
        .endif

        .ifdef  WANT_whole_part
        # The size of a0, if that fits a word. It is a5 shifted right by a3. This returns to t0.
whole_part:
        slli    t1, a0, 1
        srli    t1, t1, 24
        li      a3, WHOLE
        sub     a3, a3, t1
        slli    a5, a0, 8
        li      t1, SIGN
        or      a5, a5, t1
        sltiu   t1, a3, 32
        neg     t1, t1
        srl     a0, a5, a3
        and     a0, a0, t1
        jr      t0
        .endif
