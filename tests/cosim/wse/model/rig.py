"""A ModelBackend with programs loaded, driven through its `Backend` methods."""

import asyncio

import numpy as np

from waferlab.cosim.wse.backend import Edge, Until
from waferlab.cosim.wse.backends.model import ModelBackend
from waferlab.firmware.wse import registers
from waferlab.firmware.wse.arch import WSE2
from waferlab.firmware.wse.assembly import assemble, register_writes
from waferlab.firmware.wse.fabric import HEADER, REPLY, SPAN, WEST, Command

HOST_EDGE = Edge(0, 0, WEST)
LOG, S0 = 0x800, 8
# `dsr KIND, DSR, BASE, EXTENT` loads a DSR, and `with OPERATION, DSR, X, Y` changes one. `log`
# appends a register to the words from LOG, and `log_register` a memory-mapped one.
MACROS = rf"""
    .macro with operation, dsr, x, y=0
    li t0, \x; li t1, \y; \operation \dsr, t0, t1
    .endm
    .macro dsr kind, dsr, base, extent
    with dsr.\kind, \dsr, \base, \extent
    .endm
    .macro set_register address, value
    li t0, \address; li t1, \value; sh t1, 0(t0)
    .endm
    .macro log register
    addi s0, s0, 4; sw \register, {LOG - 4}(s0)
    .endm
    .macro log_register address
    li t0, \address; lhu t0, 0(t0); log t0
    .endm
"""


class Rig:
    """PEs with a source for each. `launch` starts them all at address 0.

    `x` counts them in reading order, and replies come only from the first row.
    """

    def __init__(self, *sources, seed=0, arch=WSE2, height=1):
        self.arch, self.width = arch, len(sources) // height
        self.backend = ModelBackend(arch, self.width, height, seed=seed)
        self.images = [assemble(MACROS + source, arch=arch) for source in sources]
        for x, image in enumerate(self.images):
            self.poke(0, np.frombuffer(image.data, np.uint8), x)
            writes = {registers.CODE_END.address: image.code_end, **register_writes(image)}
            for address, value in writes.items():
                self.write(address, value, x)
        self.run()

    def run(self, cycles=100_000, **until):
        return asyncio.run(self.backend.run(cycles, Until(**{"fault": False, **until})))

    def send(self, color, words, edge=HOST_EDGE):
        asyncio.run(self.backend.send(edge, color, np.array(words, np.uint32)))

    def take(self):
        return {key: words.tolist() for key, words in asyncio.run(self.backend.take()).items()}

    def hold(self, held):
        asyncio.run(self.backend.hold(held))

    def packet(self, color, action, address, count, words=(), first=0, last=None):
        y, first = divmod(first, self.width)
        last = first if last is None else last
        header = HEADER.pack(first_x=first, last_x=last, action=action)
        self.send(
            color, [header, SPAN.pack(address=address, count=count), *words], Edge(0, y, WEST)
        )

    def write(self, address, value, x=0):
        self.packet(self.arch.command_color, Command.WRITE16, address, 1, [value], x)

    def replies(self):
        return [
            REPLY.unpack(word) for word in self.take().get((HOST_EDGE, self.arch.reply_color), [])
        ]

    def read(self, address, count=1, x=0):
        self.packet(self.arch.command_color, Command.READ16, address, count, first=x)
        self.run()
        return [reply.value for reply in self.replies()]

    def launch(self, cycles=100_000, **until):
        self.hold(True)
        for x in range(len(self.images)):
            self.write(registers.LAUNCH.address, 0, x)
        self.run()
        self.hold(False)
        return self.run(cycles, **until)

    def poke(self, address, array, x=0):
        asyncio.run(
            self.backend.poke(
                x % self.width, x // self.width, address, array.view(np.uint8).reshape(1, 1, -1)
            )
        )

    def peek(self, address, count=1, dtype=np.uint32, x=0):
        shape = 1, 1, count * np.dtype(dtype).itemsize
        return asyncio.run(self.backend.peek(x, 0, address, shape)).ravel().view(dtype)

    def log(self, x=0):
        count = self.backend.mesh.tiles[x, 0].core.registers[S0] // 4
        return self.peek(LOG, count, x=x).tolist()

    def halves(self, address, count, x=0):
        return self.peek(address, count, np.uint16, x).tolist()

    def register(self, register, index=0, x=0):
        return self.read(register.at(index), x=x)[0]

    def address(self, symbol, x=0):
        return self.images[x].symbols[symbol].address

    def fault(self, x=0):
        return tuple(self.read(registers.FAULT_CAUSE.address, 3, x))
