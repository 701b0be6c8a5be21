# What one PE does under full load. traffic.py routes the streams and defines the capitals.
#
# The datapath does one beat a cycle. A PE that only listens spends it on every wavelet of a stream
# that passes by. A PE that starts a stream spends it on that, so of the stream that ends there it
# reads only a sample, and a filter discards the rest.

        .equ    FINISH, 30
        .equ    HALF, 0x3F000000

        .macro  ring dsr, array, first, count
        li      t0, \array
        li      t1, \array + 4 * RING
        addi    t2, t0, 4 * \first
        dsr.mem \dsr, t2, \count
        dsr.ring \dsr, t0, t1
        .endm

        .input_queue 0, IN_COLOR
        .task   FINISH, finish
        .blocked FINISH                 # until all is sent
        .if     SENDS
        .filter 0, IN_COLOR, count_data=1, count=FIRST_COUNT, limit=STEP - 1, max=0
        .endif

        .text
traffic:
        li      a0, HALF
        li      s0, KEPT
        li      t0, %channel(color=IN_COLOR, queue=0)
        dsr.in  vb0, t0, s0
        ring    va0, sums, 0, s0
        t.async thread=0, priority=high, activate=FINISH
        t.fmacs va0, va0, vb0, a0
        .if     SENDS
        li      s0, WORDS
        li      t0, %channel(color=OUT_COLOR, queue=0)
        dsr.out vd0, t0, s0
        ring    va0, values, 0, s0
        ring    vb0, values, SKEW, s0
        t.fmacs vd0, va0, vb0, a0
        .endif
        task.unblock FINISH
        task.end

finish: task.block FINISH
        .if     SENDS
        li      t0, FILTER_COUNT        # ready for another launch
        li      t1, FIRST_COUNT
        sh      t1, 0(t0)
        .endif
        host.done
        task.end

        .bss
        .balign 8
values: .zero   4 * RING
sums:   .zero   4 * RING
