"""Small programs in assembly, for a back end alone."""

from waferlab.cosim.sunway.backend import Memory
from waferlab.firmware.riscv import rv64
from waferlab.firmware.riscv.assembler import assemble
from waferlab.firmware.riscv.isa import InstructionSet
from waferlab.firmware.riscv.rv32 import RV32
from waferlab.firmware.sunway.cores import OWN, Csr
from waferlab.firmware.sunway.memory_map import CODE_BASE, LDM_BASE, MAIN_BASE

# The assembler's aliases are those of RV32, whose encodings serve RV64 too.
ISA = InstructionSet([*RV32, rv64.RV64["csrrs"], *OWN])
# `do join, 5` takes constants for operands. `fork label, mask` spawns those CPEs.
PRELUDE = r"""
.macro do name, first, second
    li t5, \first
    .ifb \second
    \name t5
    .else
    li t6, \second
    \name t5, t6
    .endif
.endm
.macro csrr register, name
    csrrs \register, \name, zero
.endm
.macro fork label, mask
    la t5, \label
    li t6, \mask
    spawn t5, t6
.endm
"""
SYMBOLS = {"LDM": LDM_BASE, "MAIN": MAIN_BASE} | {each.name: int(each) for each in Csr}
A0, S2, S3, S4 = 10, 18, 19, 20


def start(backend, source, groups=(0,), a0=0, a1=0):
    """The MPEs begin at the top of the source. Returns its labels."""
    image = assemble(PRELUDE + source, ISA, defines=SYMBOLS)
    backend.poke([Memory("code", group) for group in groups], CODE_BASE, image.data)
    for group in groups:
        backend.start(group, CODE_BASE, a0, a1)
    return {name: CODE_BASE + symbol.address for name, symbol in image.symbols.items()}


def run_out(backend):
    """Until the chip is asleep. Returns the cycles."""
    cycles = 0
    while True:
        progress = backend.run(10_000)
        cycles += progress.cycles
        assert cycles < 10_000
        if progress.asleep:
            return cycles


def words(backend, memory, address, count=1):
    return [*memoryview(backend.peek(memory, address, 4 * count)).cast("I")]


# Each CPE fetches a word by DMA, passes it round its row and then its column, asks the host to
# change it, and adds it to a sum. The MPE spins until the host sets a flag, and asks about the sum.
RELAY = f"""
    fork work, 15
    do join, 15
    li s0, MAIN
1:  lw t0, 0x204(s0)
    beqz t0, 1b
    lw a0, 0x200(s0)
    li a7, 2
    ecall
    csrr s2, CYCLE
    lw s3, 0x200(s0)
    stop
work:
    csrr s0, ID
    li s1, LDM
    do dma.size, 32, LDM + 64
    slli t0, s0, 5
    li t1, MAIN
    add t0, t0, t1
    dma.get t0, s1
1:  lw t0, 64(s1)
    beqz t0, 1b
    vldd v1, 0(s1)
    li t0, 8
    putr v1, t0
    getr v2
    do sync.array, 15
    putc v2, t0
    getc v3
    vstd v3, 0(s1)
    lw a0, 0(s1)
    li a7, 1
    ecall
    li t1, MAIN + 0x200
    .word {rv64.RV64["amoadd.w"].encode(rd=0, rs1=6, rs2=A0)}  # a0 into (t1)
    csrr s2, CYCLE
    stop
"""
