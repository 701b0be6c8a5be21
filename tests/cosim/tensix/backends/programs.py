"""Small programs in assembly, for a back end alone."""

from waferlab.cosim.tensix.backend import Memory
from waferlab.firmware.riscv.assembler import assemble
from waferlab.firmware.tensix.cores import CORE, Core
from waferlab.firmware.tensix.flits import TARGET

# `do cb.push, 5, 1` takes constants for operands, and `at` marks the instruction for `places`.
PRELUDE = r"""
.macro do name, first, second=0, at
    li t5, \first
    li t6, \second
    .ifnb \at
\at:
    .endif
    \name t5, t6
.endm
.macro barrier bits
    li t5, \bits
    noc.barrier t5
.endm
"""


def handle(buffer, capacity):
    return capacity << 16 | buffer


def target(x, y, noc=0, **others):
    return TARGET.pack(x=x, y=y, noc=noc, **others)


def start(backend, sources):
    """`sources` has the code of each (PE, core), less its final `stop`. Returns the labels."""
    places, started = {}, {}
    for (pe, core), source in sources.items():
        image = assemble(f"{PRELUDE}{source}\nstop\n", CORE.instructions)
        backend.poke([Memory("code", pe, core)], 0, image.data)
        places |= {name: symbol.address for name, symbol in image.symbols.items()}
        started.setdefault(pe, []).append(core)
    backend.start(started)
    return places


def word_at(backend, pe, address):
    return int.from_bytes(backend.peek(Memory("l1", pe), address, 4), "little")


def relay(floorplan, size):
    """`size` bytes go from DRAM bank 0 to worker (0, 0), on to (1, 1), and into bank 1."""
    (source, _), (sink, base) = floorplan.bank(0), floorplan.bank(1)
    other, page = target(*floorplan.virtual((1, 1)), noc=1), handle(3, 2)
    return {
        ((0, 0), Core.READER): f"""
            do cb.reserve, {page}, 1
            do noc.remote, 0x40, {target(*source)}
            do noc.read, 0x1000, {size}
            barrier 1
            do cb.push, {page}, 1
        """,
        ((0, 0), Core.UNPACK): f"do cb.wait, {page}, 1\ndo cb.pop, {page}, 1",
        ((0, 0), Core.WRITER): f"""
            do cb.reserve, {page}, 0
            do wait.ge, {0x1000 + size - 4}, 1
            do noc.remote, 0x2000, {other}
            do noc.write, 0x1000, {size}
            do noc.remote, 0x100, {other}
            do noc.add, 1
            barrier 0xF0
        """,
        ((1, 1), Core.WRITER): f"""
            do wait.eq, 0x100, 1
            do noc.remote, {base + 0x80}, {target(*sink)}
            do noc.write, 0x2000, {size}
            barrier 4
            cycle t0
            sw t0, 0x104(zero)
        """,
    }
