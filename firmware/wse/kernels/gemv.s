# y = A x + b: what one PE does. gemv.py places it, routes the colors and defines the capitals.
#
#               x      x      x         Each PE holds a block of A, column by column.
#               |      |      |         Its part of x comes down from the north, and every
#       b ->  [ A ]->[ A ]->[ A ] -> y  element starts a task that adds one column, times that
#               |      |      |         element, to the PE's partial y. Then the partial sums
#       b ->  [ A ]->[ A ]->[ A ] -> y  are added up along each row, from west to east.
#
# Registers last from one task to the next:
#   s0  the address of the next column
#   s1  the bytes from one column to the next
#   s2  the number of columns left

        .include "elements.inc"

        .equ    X_QUEUE, 0
        .equ    WEST_QUEUE, 1
        .if     GENERATION == 2         # a data task's ID is its color, or later its queue
        .equ    X_TASK, X_COLOR
        .else
        .equ    X_TASK, X_QUEUE
        .endif

        .data_task X_TASK, add_column
        .input_queue X_QUEUE, X_COLOR
        .blocked X_TASK                 # until gemv has set the registers
        .if     FROM_WEST
        .input_queue WEST_QUEUE, WEST_COLOR
        .endif

        .text
# The host launches this on every PE.
gemv:
        la      t0, shape
        lw      t1, 0(t0)               # rows
        lw      s2, 4(t0)
        lw      s1, 8(t0)
        la      s0, A
        la      t0, y
        dsr.mem vd0, t0, t1             # y, as a destination
        dsr.mem va0, t0, t1             # y, as a first source
        dsr.mem vb0, s0, t1             # a column of A
        .if     FROM_WEST
        li      t2, %channel(color=WEST_COLOR, queue=WEST_QUEUE)
        dsr.in  vb1, t2, t1             # the sums of the PEs to the west
        .else
        dsr.mem vb1, t0, t1             # there are none, so the sums start as y
        .endif
        .if     TO_EAST
        li      t2, %channel(color=EAST_COLOR, queue=0)
        dsr.out vd1, t2, t1             # the new sums go east
        .else
        dsr.mem vd1, t0, t1             # or stay in y, at the end of the row
        .endif
        task.unblock X_TASK
        task.end

# Runs once for each element of x, which arrives in a0.
add_column:
        tensor  t.fmach, t.fmacs, vd0, va0, vb0, a0     # y += column * a0
        addi    s2, s2, -1
        beqz    s2, add_row
        add     s0, s0, s1
        dsr.base vb0, s0
        task.end

# Each sum is passed on as soon as it is made, so the whole row works at once.
add_row:
        .if     FROM_WEST
        tensor  t.faddh, t.fadds, vd1, va0, vb1
        .else
        .if     TO_EAST
        tensor  t.mov16, t.mov32, vd1, vb1
        .endif
        .endif
        task.block X_TASK
        host.done
        task.end

        .data
shape:  .word   ROWS, COLUMNS, PITCH

        .bss
        .balign ALIGNMENT
y:      .zero   ROWS * ELEMENT          # the host puts b here at the west end, and zeros elsewhere
        .balign ALIGNMENT
        .zero   SKEW                    # so that y and A are always read from different banks
A:      .zero   COLUMNS * PITCH
