# Tensors that enter or leave a column by its north end.

# address, words, rows: the stream has so many words for each of so many rows, and then the rows
# repeat. A PE keeps those of its own row.
load:   li      t1, PE_Y
        lhu     t1, 0(t1)
        field   t2, 1
        field   t3, 2
        remu    t1, t1, t3
        sub     t3, t3, t1
        addi    t3, t3, -1
        mul     t1, t1, t2              # the words before its own
        mul     t3, t3, t2              # and after them
        li      t0, FROM_STREAM
        li      t4, cache
        field   t5, 0
        dsr.mem vd1, t4, t1
        dsr.stride vd1, zero
        dsr.mem vd0, t5, t2
        dsr.in  vb1, t0, t1
        dsr.in  vb0, t0, t2
        dsr.in  vb2, t0, t3
        t.mov32 vd1, vb1
        t.mov32 vd0, vb0
        t.mov32 vd1, vb2
        next    3

# words, last row: passes on so many words from each row below, down to that one.
relay_north:
        li      t1, PE_Y
        lhu     t1, 0(t1)
        field   t2, 0
        field   t3, 1
        sub     t3, t3, t1
        mul     t3, t3, t2
        li      t0, FROM_SOUTH
        li      t1, TO_NORTH
        dsr.in  vb0, t0, t3
        dsr.out vd0, t1, t3
        t.mov32 vd0, vb0
        next    2
