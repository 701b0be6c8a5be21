# Matrix products: AXPYs within a PE, and the sums and broadcasts that join PEs.
# steps/products/multiplier.py writes these commands, and works out their fields.
#
# A row of a product is a sum of AXPYs, each of a vector and one scalar. The sum grows in the cache,
# where it meets no bank. The first AXPY reads what the row starts from, and the last writes it out.
#
# What `shape` sets lasts from one command to the next:
#   va1  the growing sum      va2  what the rows start from      vd1  where they go
#   vb1  each vector in turn      vb2  the vector at the index
#   s2  the routine      s3  where a dense row enters it      s4  the bytes of a row's scalars
#   s5  the bytes from one row's scalars to the next's

        .equ    DEPTH, 32               # the most AXPYs in a dense row
        .equ    PIECE, 16               # words that a PE takes in before it passes them on
        .equ    GATE, 10                # blocked while the microthread is live
        .task   GATE, settled
        .balign 32                      # so that other code's size moves no bank conflicts here

# length, depth, then the four registers; the vectors' stride, their steps after one and after a
# row's; the step after a row of results; the stride and the step of what the rows start from
shape:  field   t1, 0
        field   t2, 1
        field   s2, 2
        field   s3, 3
        field   s4, 4
        field   s5, 5
        field   t3, 6
        field   t4, 7
        field   t5, 8
        li      t0, cache
        dsr.mem va1, t0, t1
        dsr.mem vb1, t0, t1
        dsr.stride vb1, t3
        dsr.loop1 vb1, t1, t4
        dsr.loop2 vb1, t2, t5
        dsr.options vb1, save=1
        field   t3, 9
        field   t4, 10
        field   t5, 11
        dsr.mem vd1, t0, t1
        dsr.loop1 vd1, t1, t3
        dsr.options vd1, save=1
        dsr.mem va2, t0, t1
        dsr.stride va2, t4
        dsr.loop1 va2, t1, t5
        dsr.options va2, save=1
        next    12

# address, words: takes them from the stream.
weights:
        field   t1, 0
        field   t2, 1
        li      t0, FROM_STREAM
        dsr.mem vd0, t1, t2
        dsr.in  vb0, t0, t2
        t.mov32 vd0, vb0
        next    2

# scalars, vectors, results, what they start from, rows
multiply:
        field   a2, 0
        field   t1, 1
        field   t2, 2
        field   t3, 3
        field   t4, 4
        dsr.base vb1, t1
        dsr.base vd1, t2
        dsr.base va2, t3
        mul     a3, t4, s5
        add     a3, a3, a2              # where dense scalars end
        jr      s2

        .macro  routines type, fmac, load, bytes
# The AXPYs are unrolled, and each scalar is loaded one AXPY ahead of its use.
        .set    behind, DEPTH - 2
        .rept   DEPTH / 2 - 1
        \load   a1, -\bytes * behind(a4)
        \fmac   va1, va1, vb1, a0
        \load   a0, -\bytes * (behind - 1)(a4)
        \fmac   va1, va1, vb1, a1
        .set    behind, behind - 2
        .endr
last_\type:
        \fmac   vd1, va1, vb1, a0
        add     a2, a2, s5
        beq     a2, a3, multiplied
dense_\type:
        \load   a0, 0(a2)
        \load   a1, \bytes(a2)
        add     a4, a2, s4
        \fmac   va1, va2, vb1, a0
        mv      a0, a1
        jr      s3

single_\type:                           # a row of one AXPY
        \load   a0, 0(a2)
        add     a2, a2, s5
        \fmac   vd1, va2, vb1, a0
        bne     a2, a3, single_\type
        next    5

# The high half of an entry's first word has its vector's index, and above that a bit that ends the
# row. A half is in the low half, and an f32 in a second word. A word of 0 is a row with no weights.
        .macro  entry_\type
        lw      a0, 0(a2)
        \load   a1, 2 * \bytes - 4(a2)
        addi    a2, a2, 2 * \bytes
        srli    t1, a0, 16
        t.index t1
        .endm
sparse_\type:
        dsr.mem vb2, t1, t1             # the sum gives the length
        dsr.options vb2, indexed=1
1:      entry_\type
        blez    a0, 5f
        \fmac   va1, va2, vb2, a1
        entry_\type
        bltz    a0, 3f
2:      \fmac   va1, va1, vb2, a1
        entry_\type
        bgez    a0, 2b
3:      \fmac   vd1, va1, vb2, a1
4:      addi    t4, t4, -1
        bnez    t4, 1b
        next    5
5:      beqz    a0, 6f
        \fmac   vd1, va2, vb2, a1
        j       4b
6:      t.fadds vd1, va2, zero
        j       4b
        .endm

        routines f32, t.fmacs, lw, 4
multiplied:
        next    5
        routines half, t.fmachs, lhu, 2

# length, results, pairs, whether each second line is of halves, unused; then each pair's addresses.
# Adds the dot product of each pair of lines to its result. A sum into one element would take four
# cycles a term, so the terms go into eight sums in turn, which are then folded.
dots:   field   t1, 0
        field   a2, 1
        field   a3, 2
        field   a4, 3
        addi    s0, s0, 12
        li      t0, cache
        dsr.mem va3, t0, t1
        dsr.mem vb3, t0, t1
        dsr.mem vd3, t0, t1
        dsr.mem vb4, t0, t1
        addi    t1, t1, -8
        dsr.mem va4, t0, t1
        li      t2, 8
        li      t3, -7
        dsr.loop1 va4, t2, t3
        .irp    fold, 5, 6, 7
        add     t3, t2, t2
        add     t3, t3, t3
        add     t3, t3, t0
        dsr.mem vb\fold, t3, t2         # the terms after the first 8, 4 or 2
        srli    t2, t2, 1
        dsr.mem va\fold, t0, t2
        .endr
        li      t2, 2
        dsr.mem va7, t0, t2
        dsr.stride va7, zero
1:      lhu     t1, 0(s0)
        lhu     t2, 2(s0)
        dsr.base va3, t1
        dsr.base vb3, t2
        bnez    a4, 3f
        t.fmuls vd3, va3, vb3
2:      t.fadds va4, va4, vb5
        addi    s0, s0, 4
        addi    a3, a3, -1
        t.fadds va5, va5, vb6
        dsr.base va7, a2
        addi    a2, a2, 4
        t.fadds va6, va6, vb7
        t.fadds va7, va7, vb4
        bnez    a3, 1b
        obey
3:      t.faddhs vd3, zero, vb3         # it widens, and on wse2 twice as fast as fh2s
        t.fmuls vd3, va3, vb4
        j       2b

# Partial sums travel on a microthread, while the next product is made. Each of these commands waits
# for the one before it. A task that ends leaves the registers as they are, so it goes on in GATE.
        .macro  wait
        li      ra, 9f
        task.activate GATE
        task.end
9:
        .endm
settled:
        ret

        .macro  in_background instruction:vararg
        task.block GATE
        t.async thread=0, priority=high, unblock=GATE
        \instruction
        .endm

settle: wait
        next    0

# address, elements, to
first_sum:
        field   t1, 0
        field   t2, 1
        field   t3, 2
        dsr.mem vb0, t1, t2
        dsr.out vd0, t3, t2
        wait
        in_background t.mov32 vd0, vb0
        next    3

# PSUM. address, elements, from, to
partial_sum:
        field   t2, 1
        field   t4, 3
        dsr.out vd0, t4, t2
        addi    t5, s0, 12
        j       2f
# FSUM. address, elements, from, and the results' address, length of a row and step after one
final_sum:
        field   t2, 1
        field   t4, 3
        field   t5, 4
        field   t6, 5
        dsr.mem vd0, t4, t2
        dsr.loop1 vd0, t5, t6
        addi    t5, s0, 16
2:      field   t1, 0
        field   t3, 2
        mv      s0, t5
        dsr.mem va0, t1, t2
        dsr.in  vb0, t3, t2
        wait
        in_background t.fadds vd0, va0, vb0
        obey

# address, words, to, to: sends them both ways.
fork:   field   t1, 0
        field   t3, 2
        li      t5, PIECE
        dsr.mem vb3, t1, t5
        dsr.options vb3, save=1
        dsr.out vd3, t3, t5
        j       1f
# address, words, from, to: keeps them, and passes them on.
relay:  field   t1, 0
        field   t3, 2
        li      t5, PIECE
        dsr.in  vb3, t3, t5
        dsr.mem vd3, t1, t5
        dsr.options vd3, save=1
1:      field   t2, 1
        field   t4, 3
        dsr.mem vb4, t1, t5
        dsr.options vb4, save=1
        dsr.out vd4, t4, t5
        bgeu    t5, t2, 3f
2:      t.mov32 vd3, vb3
        t.mov32 vd4, vb4
        addi    t2, t2, -PIECE
        bltu    t5, t2, 2b
3:      dsr.extent vb3, t2
        dsr.extent vb4, t2
        t.mov32 vd3, vb3
        t.mov32 vd4, vb4
        next    4

# bytes: obeys the commands that start so far before this one, up to their `back`.
call:   field   t1, 0
        addi    s6, s0, 4
        sub     s0, s0, t1
        obey
back:   mv      s0, s6
        obey

        .pushsection .rodata
        .balign 32
nought: .word   0
        .popsection
