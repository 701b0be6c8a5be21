# All-gather and reduce-scatter along y, among the rows that one sample spans.
# steps/products/along_y.py writes these commands, and has made s1 the row's rank in its span.
#
# Both deal with a block of positions, each with some channels, which lies in scratch memory. Every
# row takes the positions in order: those of the rows before it, its own, and then the rest. So
# each link carries one long stream, however many rows the block covers.
#
# The fields are the span, a row's positions, the rank and the place at which the block starts, its
# positions and its channels. Then come a buffer and the block, each as its address, the bytes to
# the next position, the stride to the next channel, and the step after the last channel.

        .macro  own_part first, from, one, other
        field   t6, \first
        field   t5, \first + 1
        field   t1, \first + 2
        field   t2, \first + 3
        mul     a7, \from, t5
        add     a7, a7, t6
        .irp    dsr, \one, \other
        dsr.mem \dsr, a7, a6
        dsr.stride \dsr, t1
        dsr.loop1 \dsr, a5, t2
        .endr
        .endm

# Finds this row's positions: in the buffer (vd3, vb3), and in the block (va4, vb4, at a7).
#   a0  the rows after this one      a1  the positions before its own      a3  those after them
#   a5  channels      a6  its own elements      s6  where the positions after its own start
#   t6  the block      t5  the bytes of a position there      s7  0 if the buffer has halves
locate: field   a0, 0
        field   t1, 1
        field   t2, 2
        field   t3, 3
        field   a3, 4
        field   a5, 5
        bltu    s1, a0, 1f
        li      a3, 0                   # a row below the last sample's
1:      sub     a0, a0, s1
        addi    a0, a0, -1
        sub     a1, s1, t2
        mul     a1, a1, t1
        sub     a1, a1, t3
        add     a2, a1, t1
        li      a4, 0
        bgez    a1, 1f
        neg     a4, a1
        li      a1, 0
        bgez    a2, 1f
        li      a2, 0
1:      bltu    a2, a3, 1f
        mv      a2, a3
        bltu    a1, a3, 1f
        mv      a1, a3
1:      sub     a3, a3, a2
        sub     a6, a2, a1
        mul     a6, a6, a5
        own_part 6, a4, vd3, vb3
        addi    s7, t5, -2
        own_part 10, a1, va4, vb4
        mul     s6, a2, t5
        add     s6, s6, t6
        ret

# Fills every row's block from the rows' buffers. A position there takes whole words.
all_gather:
        wait                            # the FIFO needs the microthread
        jal     locate
        srli    t5, t5, 2
        beqz    s7, 1f
        t.mov32 va4, vb3
        j       2f
1:      t.mov16 va4, vb3
2:      mv      t1, t6
        mul     t2, a1, t5
        li      t3, FROM_NORTH
        li      t4, TO_SOUTH
        mv      t6, a0
        jal     keep
        sub     t2, s6, a7
        srli    t2, t2, 2
        dsr.mem vb4, a7, t2
        dsr.out vd0, t4, t2
        beqz    a0, 1f
        t.mov32 vd0, vb4
1:      li      t4, TO_NORTH
        dsr.base vd0, t4
        beqz    s1, 1f
        t.mov32 vd0, vb4
1:      mv      t1, s6
        mul     t2, a3, t5
        li      t3, FROM_SOUTH
        mv      t6, s1
        jal     keep
        next    14

# t2 words from t3 to the address t1, and on to t4 unless t6 is 0.
keep:   beqz    t2, 2f
        beqz    t6, 1f
        keep_and_pass vd4, vb4
2:      ret
1:      dsr.in  vb0, t3, t2
        dsr.mem vd0, t1, t2
        t.mov32 vd0, vb0
        ret

# Adds the rows' blocks of f32, and stores each position in the buffer of its row.
reduce_scatter:
        jal     locate
        dsr.base va4, t6
        mul     t2, a1, a5
        li      t3, FROM_SOUTH
        li      t4, TO_NORTH
        mv      t6, a0
        jal     add_on
        dsr.base va4, a7
        dsr.extent va4, a6
        beqz    a0, 1f
        t.fadds va4, va4, vb0
1:      li      t3, FROM_NORTH
        dsr.base vb0, t3
        beqz    s1, 1f
        t.fadds va4, va4, vb0
1:      dsr.base va4, s6
        mul     t2, a3, a5
        li      t4, TO_SOUTH
        mv      t6, s1
        jal     add_on
        beqz    s7, 1f
        t.mov32 vd3, vb4
        next    14
1:      t.fs2h  vd3, vb4
        next    14

# t2 elements of va4 to t4, plus those from t3 unless t6 is 0.
add_on: dsr.extent va4, t2
        dsr.in  vb0, t3, t2
        dsr.out vd0, t4, t2
        beqz    t6, 1f
        t.fadds vd0, va4, vb0
        ret
1:      t.fadds vd0, va4, zero
        ret
