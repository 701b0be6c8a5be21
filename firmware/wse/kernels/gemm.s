# C = A B: what one PE does. gemm.py places it, routes the colors and defines the capitals.
#
# Each PE keeps a block of C, some of the columns of A that its row needs, and some of the rows of
# B that its column needs. Microthreads send those to the head of the row and of the column, one PE
# after another as their switches advance. There a color swap turns them round into a broadcast. So
# every PE sees each column of A and row of B in order, and adds their outer product to C.
#
# Each head starts when the other operand reaches it, as in a systolic array. So both arrive at a PE
# together, and no broadcast stands in the fabric waiting for the other.

        .include "elements.inc"

        .input_queue 0, A_IN
        .input_queue 1, B_IN

        .macro  offer symbol, count, color, queue
        lw      t1, \count
        la      t0, \symbol
        dsr.mem vb0, t0, t1
        li      t0, %channel(color=\color, queue=\queue)
        dsr.out vd2, t0, t1
        dsr.options vd2, advance=1
        t.async
        tensor  t.mov16, t.mov32, vd2, vb0
        .endm

        .macro  take symbol, count, color, queue, to, from
        li      t1, \count
        la      t0, \symbol
        dsr.mem \to, t0, t1
        li      t0, %channel(color=\color, queue=\queue)
        dsr.in  \from, t0, t1
        tensor  t.mov16, t.mov32, \to, \from
        .endm

        .text
main:
        .if     HEADS_ROW
        offer   B, counts + 4, B_OUT, 1
        take    row, COLUMNS, B_IN, 1, vd1, vb2
        offer   A, counts, A_OUT, 0
        take    column, ROWS, A_IN, 0, vd0, vb1
        .else
        offer   A, counts, A_OUT, 0
        .if     HEADS_COLUMN
        take    column, ROWS, A_IN, 0, vd0, vb1
        offer   B, counts + 4, B_OUT, 1
        .else
        offer   B, counts + 4, B_OUT, 1
        take    column, ROWS, A_IN, 0, vd0, vb1
        .endif
        take    row, COLUMNS, B_IN, 1, vd1, vb2
        .endif
        li      t1, COLUMNS
        la      t0, row
        dsr.mem vb0, t0, t1
        dsr.mem va0, t0, t1
        li      s0, DEPTH
        li      s1, PITCH
        la      s2, column + ROWS * ELEMENT
        j       multiply

step:   tensor  t.mov16, t.mov32, vd1, vb2
        tensor  t.mov16, t.mov32, vd0, vb1
multiply:
        la      t0, column
        la      t1, C
1:      tensor  lh, lw, a0, 0(t0)
        dsr.base va0, t1
        addi    t0, t0, ELEMENT
        add     t1, t1, s1
        tensor  t.fmach, t.fmacs, va0, va0, vb0, a0
        bne     t0, s2, 1b
        addi    s0, s0, -1
        bnez    s0, step
        host.done
        task.end

        .bss
counts: .zero   8                       # the elements of A and of B that this PE has
A:      .zero   A_DEPTH * ROWS * ELEMENT
B:      .zero   B_DEPTH * COLUMNS * ELEMENT
column: .zero   ROWS * ELEMENT
        .balign ALIGNMENT
C:      .zero   ROWS * PITCH
        .zero   SKEW                    # so that C and the row are always read from different banks
row:    .zero   COLUMNS * ELEMENT
