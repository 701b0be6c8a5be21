# Steps of a seven-point stencil: what one PE does. stencil.py routes it and defines the capitals.
#
# A PE holds a block [y][x][z] of the grid, and a second for the next step. Each of the six
# neighbours is one multiply-add over the cells that have it within the block, and one over the face
# that has it on the next PE. That face is read straight from the fabric, so no halo is stored.
#
# Faces leave on one color, whose switch turns to the next side after each. They arrive on its
# partner, whose route the core points at each side in turn. Until it does, they wait upstream.
#
#   s0  this step's block     s1  the next's     s2  cells     s3  steps left
#   s4  an axis's stride      s5  its period     s6  s2 / s5   s7  the sides that have a PE

        .input_queue 0, IN_COLOR
        .task   SENT, resume
        .equ    SENT, 20

        # The cells of a block that have a neighbour along the axis in it, or else those that do not.
        .macro  cells dsr, block, length, from
        slli    t0, \from, 2
        add     t0, t0, \block
        mul     t1, \length, s6
        dsr.mem \dsr, t0, t1
        sub     t0, s5, \length
        addi    t0, t0, 1
        dsr.loop1 \dsr, \length, t0
        .endm

        .text
main:   la      s0, blocks
        la      s1, blocks + 4 * CELLS
        lw      s2, shape + 8
        lw      s7, shape + 12
        li      s3, STEPS
step:   dsr.mem vd0, s1, s2
        dsr.mem va0, s0, s2
        lw      a0, weights
        t.fmuls vd0, va0, a0
        la      s8, weights + 4
        lw      s4, shape + 4           # y
        mv      s5, s2
        li      a1, NORTH
        li      a2, SOUTH
        jal     s9, axis
        mv      s5, s4                  # x
        lw      s4, shape
        li      a1, WEST
        li      a2, EAST
        jal     s9, axis
        mv      s5, s4                  # z
        li      s4, 1
        li      a1, 0
        li      a2, 0
        jal     s9, axis
        mv      t0, s0
        mv      s0, s1
        mv      s1, t0
        addi    s3, s3, -1
        bnez    s3, step
        host.done
        task.end

# Adds the neighbours on the low side a1, and then those on the high side a2.
axis:   divu    s6, s2, s5
        sub     a3, s5, s4
        mv      a4, s4
        li      a5, 0
        li      a6, 0
        mv      a7, a3
        jal     side
        mv      t0, a1
        mv      a1, a2
        mv      a2, t0
        li      a4, 0
        mv      a5, s4
        mv      a6, a3
        li      a7, 0
        jal     side
        jr      s9

# Within the block, the cells from a4 take those from a5. The face at a6 takes what comes from the
# side a1, while the face at a7 goes to the side a2.
side:   lw      a0, 0(s8)
        addi    s8, s8, 4
        and     t2, a2, s7
        beqz    t2, 1f
        cells   vb0, s0, s4, a7
        li      t0, %channel(color=OUT_COLOR, queue=0)
        dsr.out vd0, t0, t1
        dsr.options vd0, advance=1
        t.async priority=high, activate=SENT
        t.mov32 vd0, vb0
1:      and     t0, a1, s7
        beqz    t0, 2f
        slli    t0, t0, 5
        li      t1, %route(tx=RAMP, swap_ns=1, swap_ew=1)
        or      t0, t0, t1
        li      t3, ROUTES + 2 * IN_COLOR
        sh      t0, 0(t3)
        cells   va0, s1, s4, a6
        li      t0, %channel(color=IN_COLOR, queue=0)
        dsr.in  vb0, t0, t1
        t.fmacs va0, va0, vb0, a0
        sh      zero, 0(t3)             # or that side's next face might come out of turn
2:      cells   va0, s1, a3, a4
        cells   vb0, s0, a3, a5
        t.fmacs va0, va0, vb0, a0
        beqz    t2, resume
        task.end                        # until the face has left
resume: ret

        .bss
shape:  .zero   16                      # the cells in a column, a row and the block; then the sides
weights:
        .zero   28
blocks: .zero   8 * CELLS
