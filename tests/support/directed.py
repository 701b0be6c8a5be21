"""Short programs that leave their findings in memory."""

from typing import NamedTuple

import numpy as np

from tests.support.traced import MACROS, checked_device, one_pe

# `note` appends a register to `log`, and `numbers` holds the halfwords 0 to 255.
LOG = r"""
.macro note register
    lw t4, logged
    la t5, log
    add t5, t5, t4
    sw \register, 0(t5)
    addi t4, t4, 4
    sw t4, logged, t5
.endm
.macro mark value
    li t3, \value
    note t3
.endm
.macro peek address
    li t3, \address
    lhu t3, 0(t3)
    note t3
.endm
.macro poke address, value
    li t5, \address
    li t6, \value
    sh t6, 0(t5)
.endm
.macro pair instruction, target, first, second
    li t5, \first
    li t6, \second
    \instruction \target, t5, t6
.endm
.macro emit hue, value, control=0, advance=0
    fabric out, vd3, \hue, 0, 1
    dsr.options vd3, control=\control, advance=\advance
    li t3, \value
    t.mov32 vd3, t3
.endm
.data
.balign 32
numbers:
    .set n, 0
    .rept 256
    .half n
    .set n, n + 1
    .endr
.bss
logged: .space 4
log:    .space 256
.balign 32
buffer: .space 1024
spare:  .space 64
.text
"""


def log(device, x=0, y=0):
    count = int(device.read("logged", np.uint32)[y, x, 0]) // 4
    return device.read("log", np.uint32)[y, x, :count].tolist()


class Findings(NamedTuple):
    log: list[int]
    halves: list[int]  # `buffer`, to its last halfword that is not zero
    words: list[int]  # the same


def findings(source, backend, **options):
    """Run `main` on one PE until nothing more happens."""
    with checked_device(one_pe(MACROS + LOG + source, **options), backend) as device:
        device.launch("main")
        buffer = device.read("buffer", np.uint16)[0, 0]
        halves, words = (np.trim_zeros(each, "b").tolist() for each in (buffer, buffer.view("<u4")))
        return Findings(log(device), halves, words)


def tensor_instruction(operation, src0="va0", src1="vb0"):
    """It writes through vd0, and takes any factor from a0."""
    function = operation.function
    operands = ["vd0", *[src0] * function.has_src0, src1, *["a0"] * function.has_factor]
    return f"t.{operation.name} {', '.join(operands)}"
