# One PE's part in a sum, a broadcast, or both. _collective.py routes them and defines the capitals.
#
# In stage n, the PE adds COUNT_n vectors from the color IN_n to its own. It passes the last sum on
# as that is made, so a whole chain of PEs works at once. The routers copy a broadcast by themselves.
#
# A color of -1 is a part that this PE does not play. It sleeps whenever it waits.

        .macro  channel op, dsr, color, queue
        .if     \color || \queue || LAST < 0   # every chain must take as long to start
        li      t0, %channel(color=\color, queue=\queue)
        \op     \dsr, t0, s1
        .else
        \op     \dsr, zero, s1
        .endif
        .endm

        .macro  take color, queue
        .if     \queue < INPUT_QUEUES   # or else the color makes do without one
        .input_queue \queue, \color
        channel dsr.in, vb0, \color, \queue
        .else
        channel dsr.in, vb0, \color, 0
        .endif
        .endm

        # x + the vectors that arrive: kept in x, or if it is the last sum, sent on.
        .macro  add_from color, queue, count, is_last
        take    \color, \queue
        .if     \count > 1
        li      t1, (\count - 1) * WORDS
        li      t0, %channel(color=\color, queue=\queue & (\queue < INPUT_QUEUES))
        dsr.in  vb1, t0, t1
        dsr.mem va1, s0, t1
        li      t1, x + 4 * WORDS
        dsr.ring va1, s0, t1
        t.fadds va1, va1, vb1
        .endif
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

sum:
        .if     SUM_OUT >= 0
        channel dsr.out, vd0, SUM_OUT, 0
        .endif
        .if     ADVANCES > 0            # the sums from farther out follow this one
        dsr.options vd0, advance=1
        .endif
        .irp    n, 0, 1, 2, 3, 4, 5
        .if     IN_\n >= 0
        add_from IN_\n, QUEUE_\n, COUNT_\n, (LAST == \n)
        .endif
        .endr
        .if     SUM_OUT >= 0 && LAST < 0
        send_x
        .endif

copy:
        .if     COPY_OUT >= 0
        channel dsr.out, vd0, COPY_OUT, 0
        send_x
        .endif
        .if     COPY_IN >= 0
        take    COPY_IN, COPY_QUEUE
        t.mov32 va0, vb0
        .endif
        .if     ADVANCES > 0            # every sum has passed: back to position 0, for the next launch
        li      t1, SWITCHES + 2 * SUM_OUT
        lhu     t0, 0(t1)
        slli    t0, t0, 19              # the position is in bits 14:13
        srli    t0, t0, 19
        sh      t0, 0(t1)
        .endif
        host.done
        task.end

        .bss
        .balign ALIGNMENT
x:      .zero   4 * WORDS
