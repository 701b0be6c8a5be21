# Y = W X: what one PE does. stream_gemm.py places it, routes the colors and defines the capitals.
#
#          W      W      W          Each PE holds a block of X. The non-zero weights of one row of
#          |      |      |          W come down the columns, and each starts a task that adds its
#     .->[ X ]->[ X ]->[ X ]-.      row of X, times itself, to the PE's partial sums. Then a command
#     '----------------------'      has a microthread add those up round the ring, while the next
#                                   row's weights go into the other buffer.
#
# A weight's wavelet has the offset of its row of X in the high half. A command's has bit 31 set,
# its kind in bits 17:16, and for FSUM an offset into Y in the low half. Offsets count halfwords.
#
# Registers last from one task to the next:
#   s0  the sums that the weights go into      s1  the other buffer      s2  the command

        .equ    WEIGHT_QUEUE, 0
        .equ    RING_QUEUE, 1
        .equ    GATE, 20                # blocked while the microthread is live
        .if     GENERATION == 2         # a data task's ID is its color, or later its queue
        .equ    WEIGHTS, WEIGHT_COLOR
        .else
        .equ    WEIGHTS, WEIGHT_QUEUE
        .endif

        .data_task WEIGHTS, on_weight
        .input_queue WEIGHT_QUEUE, WEIGHT_COLOR
        .blocked WEIGHTS
        .task   GATE, on_command
        .if     HAS_RING
        .input_queue RING_QUEUE, IN_COLOR
        .endif

        .macro  in_background instruction:vararg
        task.block GATE
        t.async thread=0, priority=high, unblock=GATE
        \instruction
        .endm

        .text
main:   li      t1, TOKENS
        la      s0, sums
        la      s1, sums + PITCH
        dsr.mem va0, s0, t1             # the sums that grow
        dsr.mem va1, s1, t1             # the finished ones, as either source
        dsr.mem vb1, s1, t1
        la      t0, X
        dsr.mem vb0, t0, t1
        dsr.options vb0, indexed=1
        la      t0, Y
        dsr.mem vd0, t0, t1
        dsr.options vd0, indexed=1
        .if     HAS_RING
        li      t0, %channel(color=IN_COLOR, queue=RING_QUEUE)
        dsr.in  vb2, t0, t1
        dsr.options vb2, wavelets=packed
        li      t0, %channel(color=OUT_COLOR, queue=0)
        dsr.out vd1, t0, t1
        dsr.options vd1, wavelets=packed
        .endif
        j       next_row

on_weight:
        srli    t0, a0, 16
        bltz    a0, 1f
        t.index t0
        t.fmach va0, va0, vb0, a0
        task.end
1:      mv      s2, a0
        task.block WEIGHTS
        task.activate GATE
        task.end

# Runs once the last row's sums have left, so that their buffer is free.
on_command:
        srli    t0, s2, 16
        andi    t0, t0, 3
        li      t1, END
        beq     t0, t1, finish
        dsr.base va1, s0
        dsr.base vb1, s0
        t.index s2
        .if     HAS_RING
        li      t1, PSUM
        beq     t0, t1, 1f
        li      t1, FSUM
        beq     t0, t1, 2f
        in_background t.mov16 vd1, vb1          # FIRST
        j       3f
1:      in_background t.faddh vd1, va1, vb2
        j       3f
2:      in_background t.faddh vd0, va1, vb2
        .else
        t.mov16 vd0, vb1
        .endif
3:      mv      t0, s0
        mv      s0, s1
        mv      s1, t0
        dsr.base va0, s0
next_row:
        t.mov16 va0, zero
        task.unblock WEIGHTS
        task.end

finish: host.done
        task.end

        .bss
        .balign ALIGNMENT
sums:   .zero   2 * PITCH
Y:      .zero   SLOTS * PITCH
        .zero   SKEW                    # so that the sums and X are always read from different banks
X:      .zero   HIDDEN * PITCH
