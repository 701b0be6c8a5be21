# What every PE runs under weight streaming: an interpreter of the commands that come down its
# column. firmware.py routes the colors and defines the capitals, and commands.py writes commands.
#
# Commands come in packets: a word that counts the words, and then those words. A PE reads a whole
# packet before it obeys it, so the PEs of a column can talk to each other while they do. A command
# is the address of its code and then its fields, all halfwords, padded to a whole word.
#
# These registers last. A command may use any other, and any DSR.
#   s0  the command      s1  y modulo the period      gp  cycles spent waiting for the stream
#   tp  words of packets read

        .irp    side, STREAM, WEST, EAST, NORTH, SOUTH
        .input_queue FROM_\side\()_QUEUE, FROM_\side\()_COLOR
        .equ    FROM_\side, %channel(color=31, queue=FROM_\side\()_QUEUE)
        .endr
        .irp    side, WEST, EAST, NORTH, SOUTH
        .output_queue TO_\side\()_QUEUE, TO_\side\()_COLOR
        .equ    TO_\side, %channel(color=31, queue=TO_\side\()_QUEUE)
        .endr

        .macro  field register, number          # counted from 0
        lhu     \register, 2 + 2 * (\number)(s0)
        .endm

        .macro  obey                            # the command at s0
        lhu     t0, 0(s0)
        jr      t0
        .endm

        .macro  next fields                     # ends a command that has so many
        lhu     t0, 4 * ((\fields) / 2 + 1)(s0)
        addi    s0, s0, 4 * ((\fields) / 2 + 1)
        jr      t0
        .endm

        .macro  counter register, address       # its low 32 bits
        lhu     \register, \address - 0x10000(t6)
        lhu     t5, \address + 2 - 0x10000(t6)
        slli    t5, t5, 16
        or      \register, \register, t5
        .endm
        .equ    STALLED_CYCLES, EVENTS + 4
        .equ    MULTIPLY_ADDS, EVENTS + 16

        .text
main:
fetch:  lui     t6, 0x10                        # just above the registers
        counter t4, STALLED_CYCLES
        li      t0, FROM_STREAM
        li      t1, 1
        li      s0, packet
        dsr.in  vb0, t0, t1
        dsr.mem vd0, s0, t1
        t.mov32 vd0, vb0
        lw      t1, 0(s0)
        dsr.extent vb0, t1
        t.mov32 vd0, vb0
        add     tp, tp, t1
        sub     gp, gp, t4
        counter t4, STALLED_CYCLES
        add     gp, gp, t4
        obey

# Ends a launch. A cluster never sends it, but a bench that runs single steps does.
finish: host.done
        task.end

# mode: 1 if halves are bf16.
float_mode:
        field   t1, 0
        li      t2, FLOAT_MODE
        sh      t1, 0(t2)
        next    1

# period: what `rows` counts y modulo.
period: li      t2, PE_Y
        lhu     s1, 0(t2)
        field   t1, 0
        bltu    s1, t1, 1f
        remu    s1, s1, t1
1:      next    1

# first, count, bytes: only those rows obey the commands in the next so many bytes.
rows:   field   t1, 0
        field   t2, 1
        field   t3, 2
        sub     t1, s1, t1
        bltu    t1, t2, 1f
        add     s0, s0, t3
1:      next    3

# times, left, bytes: ends a loop over the commands in the last so many bytes.
again:  field   t1, 1
        field   t3, 2
        addi    t1, t1, -1
        beqz    t1, 1f
        sh      t1, 4(s0)
        sub     s0, s0, t3
        obey
1:      field   t1, 0
        sh      t1, 4(s0)
        next    3

# Row 0 tells MemoryX its counts so far, as five words. See Mark in commands.py.
mark:   lui     t6, 0x10
        lhu     t1, PE_Y - 0x10000(t6)
        bnez    t1, 1f
        li      t2, work
        counter t1, CYCLE
        sw      t1, 0(t2)
        counter t1, STALLED_CYCLES
        sw      t1, 4(t2)
        sw      gp, 8(t2)
        sw      tp, 12(t2)
        counter t1, MULTIPLY_ADDS
        sw      t1, 16(t2)
        li      t1, 5
        li      t0, TO_NORTH
        dsr.mem vb0, t2, t1
        dsr.out vd0, t0, t1
        t.mov32 vd0, vb0
1:      next    0

        .include "transfer.s"
        .include "edge.s"
        .include "functions.s"
        .include "products.s"
        .include "spans.s"

        .bss
        .balign 64
work:   .zero   WORK_BYTES
packet: .zero   4 * PACKET_WORDS
        .cache
cache:  .zero   CACHE_BYTES
