"""The toy's RTL."""

from amaranth import Module, Mux, Signal
from amaranth.hdl import MemoryData
from amaranth.lib import memory, stream, wiring
from amaranth.lib.wiring import In, Out

from toy_machine.firmware import CORE, RECEIVE, SEND, STOP, TRACE
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.riscv.core import Core

LINK = stream.Signature(32)


class Tile(Component):
    """A core, its RAM, and a register for one word on its way east."""

    def __init__(self, arch):
        ports = {"x": In(11), "start": In(1), "idle": Out(1), "trace": Out(struct(TRACE))}
        super().__init__(ports | {"west": In(LINK), "east": Out(LINK)})
        self.words = MemoryData(shape=32, depth=arch.ram_bytes // 4, init=[])

    def elaborate(self, platform):
        m = Module()
        m.submodules.core = core = Core(CORE)
        m.submodules.ram = ram = memory.Memory(self.words)
        code, load, store = ram.read_port(), ram.read_port(), ram.write_port(granularity=8)
        data, extension, faulted = core.data, core.extension, Signal()
        lanes = Mux(data.size[1], 15, Mux(data.size[0], 3, 1)) << data.address[:2]
        operation = extension.instruction[12:15]
        m.d.comb += [
            core.start_valid.eq(self.start),
            core.start.argument.eq(self.x),
            core.stall.eq(faulted),
            core.code_end.eq(4 * ram.depth),
            code.addr.eq(core.fetch.address[2:]),
            core.fetch.ready.eq(1),
            core.fetch.data.eq(code.data),
            load.addr.eq(data.address[2:]),
            store.addr.eq(data.address[2:]),
            store.data.eq(data.write_data),
            store.en.eq(Mux(data.valid & data.write & ~data.error, lanes, 0)),
            data.ready.eq(1),
            data.error.eq(data.address >= 4 * ram.depth),
            data.read_data.eq(load.data),
            extension.ready.eq(
                Mux(operation == SEND, ~self.east.valid, (operation == STOP) | self.west.valid)
            ),
            extension.stop.eq(operation == STOP),
            extension.result.eq(self.west.payload),
            self.west.ready.eq(extension.valid & (operation == RECEIVE)),
            self.idle.eq(core.idle),
            self.trace.retire.eq(core.retire),
            self.trace.asleep.eq(core.asleep & ~(self.east.valid & self.east.ready)),
            self.trace.faulted.eq(faulted),
        ]
        m.d.sync += faulted.eq(faulted | core.fault.valid)
        with m.If(self.east.valid):
            m.d.sync += self.east.valid.eq(~self.east.ready)
        with m.Elif(extension.valid & (operation == SEND)):
            m.d.sync += [self.east.valid.eq(1), self.east.payload.eq(extension.rs1)]
        return m


class Row(Component):
    """What the last tile sends is taken at once."""

    def __init__(self, arch, width):
        super().__init__({"start": In(1), "idle": Out(width), "east": Out(32)})
        self.tiles = [Tile(arch) for _ in range(width)]

    def elaborate(self, platform):
        m = Module()
        for x, tile in enumerate(self.tiles):
            m.submodules[f"pe_{x}_0"] = tile
            m.d.comb += [tile.x.eq(x), tile.start.eq(self.start), self.idle[x].eq(tile.idle)]
            if x:
                wiring.connect(m, self.tiles[x - 1].east, tile.west)
        m.d.comb += [tile.east.ready.eq(1), self.east.eq(tile.east.payload)]
        return m
