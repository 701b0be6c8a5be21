# One PE's part in a sum, a broadcast, or both. _collective.py routes them and defines the capitals.
#
#       root <- o <- o          root -> o -> o          A sum is passed on as soon as it is made,
#        ^                       |      |    |          so a whole row works at once. The routers
#        o  <-  o <- o           o      o    o          copy a broadcast by themselves.
#
# A color of -1 is a part that this PE does not play. It sleeps whenever it waits.

        .macro  channel op, dsr, color, queue
        li      t0, %channel(color=\color, queue=\queue)
        \op     \dsr, t0, s1
        .endm

        .macro  take color, queue
        .if     \queue < INPUT_QUEUES   # or else the color makes do without one
        .input_queue \queue, \color
        channel dsr.in, vb0, \color, \queue
        .else
        channel dsr.in, vb0, \color, 0
        .endif
        .endm

        # x + the sums that arrive: kept in x, or if these are the last, sent on.
        .macro  add_from color, queue, is_last
        take    \color, \queue
        .if     \is_last && SUM_OUT >= 0
        t.fadds vd0, va0, vb0
        .else
        t.fadds va0, va0, vb0
        .endif
        .endm

        .macro  send_x
        dsr.mem vb0, s0, s1
        t.mov32 vd0, vb0
        .endm

        .text
main:   li      s0, x
        li      s1, WORDS
        dsr.mem va0, s0, s1

        .if     SUM_OUT >= 0
        channel dsr.out, vd0, SUM_OUT, 0
        .endif
        .if     ROW_IN >= 0
        add_from ROW_IN, 0, (COLUMN_IN < 0)
        .endif
        .if     COLUMN_IN >= 0
        add_from COLUMN_IN, 2, 1
        .endif
        .if     SUM_OUT >= 0 && ROW_IN < 0 && COLUMN_IN < 0
        send_x
        .endif

        .if     COPY_OUT >= 0
        channel dsr.out, vd0, COPY_OUT, 0
        send_x
        .endif
        .if     COPY_IN >= 0
        take    COPY_IN, 1
        t.mov32 va0, vb0
        .endif
        host.done
        task.end

        .bss
x:      .zero   4 * WORDS
