# The functions that the core does, an element at a time. Each command's fields are: result, x,
# and y if it has one. No tensor instruction multiplies two tensors and adds without rounding in
# between, so only the core can give a quotient or a root that is exact whenever it could be.

        .macro  each_element operands           # x is in t1 and y in t2, and the result goes in t1
        slli    a4, s2, 2
        add     a4, a4, a1
1:      lw      t1, 0(a2)
        .if     \operands == 2
        lw      t2, 0(a3)
        addi    a3, a3, 4
        .endif
        addi    a2, a2, 4
        addi    a1, a1, 4
        .endm

        .macro  end_element
        sw      t1, -4(a1)
        bne     a1, a4, 1b
        .endm

        .macro  begin_map operands
        field   a1, 0
        field   a2, 1
        .if     \operands == 2
        field   a3, 2
        .endif
        each_element \operands
        .endm

        .macro  end_map
        end_element
        next    3
        .endm

map_divide:
        begin_map 2
        fdiv.s  t1, t1, t2
        end_map

map_sqrt:
        begin_map 1
        fsqrt.s t1, t1
        end_map

map_equal:
        begin_map 2
        feq.s   t1, t1, t2
        fcvt.s.w t1, t1
        end_map

map_floor:
        li      a5, 0x4B000000                  # from 2^23 up, every f32 is whole
        begin_map 1
        fabs.s  t2, t1
        bgeu    t2, a5, 2f
        fcvt.w.s t2, t1, rdn
        fcvt.s.w t2, t2
        fsgnj.s t1, t2, t1
2:      end_map

# As firmware/graph/reference.py has it.
map_hash:
        li      a5, 0x9E3779B1
        li      a6, 0x85EBCA6B
        li      a7, 0xC2B2AE35
        begin_map 2
        mul     t2, t2, a5
        xor     t1, t1, t2
        srli    t2, t1, 16
        xor     t1, t1, t2
        mul     t1, t1, a6
        srli    t2, t1, 13
        xor     t1, t1, t2
        mul     t1, t1, a7
        srli    t1, t1, 8
        fcvt.s.w t1, t1
        end_map

# For each x at a2, writes at a1 the angle within a quarter turn of zero that has the same sine as
# x and a further a5 / 2^32 turns. An angle is held as 32 bits of a turn, so whole turns overflow
# and are gone, however large x is.
fold_angles:
        li      a6, F32_SIGN
        li      a7, 0x30C90FDB                  # 2 pi / 2^32
        li      a3, turn_bits
        each_element 1
        slli    t2, t1, 1
        srli    t2, t2, 24                      # the exponent
        sltiu   t3, t2, 126
        bltu    a5, t3, 4f                      # the sine of a small x needs all its bits
        slli    t3, t1, 8
        or      t3, t3, a6
        srli    t3, t3, 8                       # the significand
        andi    t4, t2, 7
        sll     t3, t3, t4
        sub     t2, t2, t4
        srli    t2, t2, 1
        add     t2, t2, a3
        lw      t4, 0(t2)
        lw      t2, 16(t2)
        mul     t4, t3, t4
        mulhu   t2, t3, t2
        add     t2, t2, t4
        bgez    t1, 2f
        neg     t2, t2
2:      add     t2, t2, a5
        slli    t3, t2, 1
        xor     t3, t3, t2
        bgez    t3, 3f
        sub     t2, a6, t2                      # sin(pi - x) = sin(x)
3:      fcvt.s.w t2, t2
        fsub.s  t1, t1, t1                      # 0, or NaN if x is not finite
        fmadd.s t1, t2, a7, t1
4:      end_element
        ret

        .rodata
        .balign 4
turn_bits:                                      # word i is 2^(8 i - 118) / (2 pi), modulo 2^32
        .zero   4 * 16
        .word   0x000000A2, 0x0000A2F9, 0x00A2F983, 0xA2F9836E, 0xF9836E4E, 0x836E4E44, 0x6E4E4415
        .word   0x4E441529, 0x441529FC, 0x1529FC27, 0x29FC2757, 0xFC2757D1, 0x2757D1F5, 0x57D1F534
        .word   0xD1F534DD, 0xF534DDC0, 0x34DDC0DB, 0xDDC0DB62, 0xC0DB6295, 0xDB629599
        .text
