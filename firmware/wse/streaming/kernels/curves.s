# The functions that a polynomial approximates. functions.s names the DSRs, and each command's
# fields are: result, x. The tables of generation 3 are not used, since they give only 15 bits.

        .equ    F32_MINUS_TWO, 0xC0000000
        .equ    F32_LOG2_E, 0x3FB8AA3B
        .equ    F32_MINUS_LN2, 0xBF317218
        .equ    F32_MINUS_LN2_REST, 0x3102E308  # what rounding took from it
        .equ    F32_EXP_VANISHES, 0xC2D00000    # -104, whose exponential rounds to 0

# Coefficients from the highest power down to the first, and then a 0. Each is a minimax fit to the
# relative error of its function, refitted as each coefficient was rounded, from the lowest up.
        .rodata
        .balign 4
expm1_terms:                                    # e^r - 1, for |r| up to ln(2) / 2
        .float  0.0013870646, 0.008366259, 0.041667435, 0.16666546, 0.49999997, 1, 0
log1p_terms:                                    # ln(1 + f), for 1 + f from 0.707 to 1.414
        .float  0.08746558, -0.14312603, 0.1491613, -0.16569704, 0.19962172, -0.25001794
        .float  0.33333948, -0.4999999, 1, 0
log_erfc_terms:                                 # ln(1 - erf x), up to 4. It falls on beyond that
        .float  -3.4819648e-05, 0.0003435139, -0.0011614542, -0.00030922037, 0.019379932
        .float  -0.10282924, -0.63661516, -1.1283792, 0
sine_terms:                                     # sin(r) / r - 1, in r^2, for |r| up to pi / 2
        .float  2.6061032e-06, -0.00019809778, 0.008333069, -0.1666666, 0
reciprocal_terms:                               # 1 / d to 1%, from 1 to 2. Its constant comes last
        .float  0.32323152, -1.454543, 0, 2.1212103
        .text

# B = the polynomial of A whose terms are at t2. Afterwards t2 points at their 0.
polynomial:
        lw      t1, 0(t2)
        t.fmuls va2, va1, t1
        lw      t1, 4(t2)
        addi    t2, t2, 4
1:      t.fadds va2, va2, t1
        t.fmuls va2, va2, vb1
        lw      t1, 4(t2)
        addi    t2, t2, 4
        bnez    t1, 1b
        ret

# Splits B into n ln(2) + r. Gives n in the high halves of C, and e^r - 1 in B.
exponential:
        li      t1, F32_EXP_VANISHES
        t.fmaxs va1, va2, t1
        t.fabss va2, vb2
        nan_from_b va1, va1
        li      t1, F32_LOG2_E
        t.fmuls va2, va1, t1
        t.fs2xp16 va13, vb2                     # where it saturates, r is large and e^x overflows
        t.xp162fs va2, vb13
        li      t1, F32_MINUS_LN2
        t.fmacs va1, va1, vb2, t1
        li      t1, F32_MINUS_LN2_REST
        t.fmacs va1, va1, vb2, t1
        li      t2, expm1_terms
        j       polynomial

# C = e^B - 1, which keeps its relative precision near zero.
        .macro  expm1_of_b
        jal     exponential
        t.fscales va1, s5, vb13                 # 2^n
        t.fmuls va2, va2, vb1
        t.fsubs va1, va1, s5
        t.fadds va3, va1, vb2
        .endm

# B = 1 / A, for A from 1 to 2, by two of Newton's steps. It keeps C.
reciprocal:
        mv      a3, ra
        li      t2, reciprocal_terms
        jal     polynomial
        lw      t1, 4(t2)
        t.fadds va2, va2, t1
        .rept   2
        t.fmuls va4, va1, vb2
        t.fsubs va4, s5, vb4
        t.fmuls va4, va4, vb2
        t.fadds va2, va2, vb4
        .endr
        jr      a3

map_exp:
        jal     map_operands
        t.mov32 va2, vb0
        jal     exponential
        t.fadds va2, va2, s5
        t.fscales vd5, va2, vb13
        next    2

# With e = e^-|x|, it is 1 / (1 + e) from zero up, and e / (1 + e) below.
map_sigmoid:
        jal     map_operands
        t.fabss va2, vb0
        t.fnegs va2, vb2
        jal     exponential
        t.fadds va2, va2, s5
        t.fscales va3, va2, vb13
        t.fadds va1, va3, s5
        li      t1, 0x8000
        t.and16 va12, va10, t1
        t.fscales va2, s5, vb12                 # 2^0 or 2^-32768
        t.fmaxs va3, va3, vb2
        jal     reciprocal
        t.fmuls vd5, va3, vb2
        next    2

# With m = e^-2|x| - 1, its size is that of m / (m + 2).
map_tanh:
        jal     map_operands
        li      a4, F32_MINUS_TWO
        t.fabss va2, vb0
        t.fmuls va2, va2, a4
        expm1_of_b
        t.fsubs va1, va3, a4
        jal     reciprocal
        t.fmuls va3, va3, vb2
        j       1f

# Its size is that of e^ln(1 - erf |x|) - 1.
map_erf:
        jal     map_operands
        t.fabss va1, vb0
        li      t2, log_erfc_terms
        jal     polynomial
        expm1_of_b
1:      li      t1, 0x8000                      # the result is C with the sign of x
        t.and16 va12, va10, t1
        t.fabss va3, vb3
        t.or16  va13, va13, vb12
        t.mov32 vd5, vb3
        next    2

# With |x| 2^k from 0.707 to 1.414, it is ln(|x| 2^k) - k ln(2).
map_log:
        jal     map_operands
        li      t1, 0x3FB4                      # the last high half below 1.414
        li      t2, 7
        t.fabss va1, vb0
        .irp    k, va3, va2                     # a subnormal needs both turns
        t.sub16 va12, t1, vb11
        t.sar16 va12, va12, t2
        t.fscales va1, va1, vb12
        t.xp162fs \k, vb12
        .endr
        t.fadds va3, va3, vb2                   # k
        li      t1, 0xFF80
        li      t2, -0x8000
        t.sub16 va12, t1, vb11                  # -infinity where x is 0, and finite elsewhere
        t.fscales va2, va2, t2
        t.fsubs va3, va3, vb2
        not     t2, t2
        t.fscales va2, va0, t2                  # -infinity where x is negative
        nan_from_b va3, va3
        t.fsubs va1, va1, s5
        li      t2, log1p_terms
        jal     polynomial
        li      t1, F32_MINUS_LN2
        t.fmacs vd5, va2, vb3, t1
        next    2

# The sine of x and a further a5 / 2^32 turns.
map_cos:
        li      a5, 1 << 30
        j       1f
map_sin:
        li      a5, 0
1:      jal     map_operands
        mv      a1, s7
        jal     fold_angles                     # into C
        t.mov32 va2, vb3
        t.fmuls va1, va3, vb2
        li      t2, sine_terms
        jal     polynomial
        t.fmuls va2, va2, vb3
        t.fadds vd5, va2, vb3
        next    2
