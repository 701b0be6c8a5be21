# One tensor instruction on any operands: a command describes each, and then another does it.

        .macro  operand role, dsr, link
# address, elements, stride
\role\()_memory:
        field   t1, 0
        field   t2, 1
        field   t3, 2
        dsr.mem \dsr, t1, t2
        dsr.stride \dsr, t3
        next    3
# count, step: the innermost loop
\role\()_loop:
        field   t1, 0
        field   t2, 1
        dsr.loop1 \dsr, t1, t2
        next    2
# count, step, count, step: the two loops outside that
\role\()_loops:
        field   t1, 0
        field   t2, 1
        field   t3, 2
        field   t4, 3
        dsr.loop2 \dsr, t1, t2
        dsr.loop3 \dsr, t3, t4
        next    4
# channel, elements
\role\()_link:
        field   t1, 0
        field   t2, 1
        \link   \dsr, t1, t2
        next    2
        .endm

        operand dest, vd0, dsr.out
        operand src0, va0, dsr.in
        operand src1, vb0, dsr.in

        .irp    name, mov16, mov32, fs2h, fh2s
\name:  t.\name vd0, vb0
        next    0
        .endr
        .irp    name, fadds, faddhs, fmaxs, fmaxh
\name:  t.\name vd0, va0, vb0
        next    0
        .endr

# bits
fill16: field   t1, 0
        t.mov16 vd0, t1
        next    1
# unused, low bits, high bits
fill32: lw      t1, 4(s0)
        t.mov32 vd0, t1
        next    3

# mov16 to a link and from a link, with two halves in each wavelet.
pack16: dsr.options vd0, wavelets=packed
        j       mov16
unpack16:
        dsr.options vb0, wavelets=packed
        j       mov16

# Keeps t2 words from t3 at the address t1, and passes each on to t4 as it comes. They go through a
# FIFO that just holds them all, and so they are still there afterwards.
        .macro  keep_and_pass out, pop
        slli    t0, t2, 2
        fifo.init fifo0, t1, t0
        fifo.mode fifo0, empty=wait
        dsr.in  vb0, t3, t2
        dsr.fifo vd0, zero, t2
        dsr.fifo \pop, zero, t2
        dsr.out \out, t4, t2
        li      t0, MAIN_PRIORITY       # as equals, so that a pop that waits lets the next push by
        lhu     t1, 0(t0)
        li      t2, 1
        sh      t2, 0(t0)
        t.async thread=0, priority=medium
        t.mov32 vd0, vb0
        t.mov32 \out, \pop
        sh      t1, 0(t0)
        .endm

# address, words, channel in, channel out
tee:    field   t1, 0
        field   t2, 1
        field   t3, 2
        field   t4, 3
        keep_and_pass vd1, vb1
        next    4
